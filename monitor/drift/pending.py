"""Rows that wait for the clock. They leave in one order, however they came."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from monitor.columns import Array, Columns, concat, length, run_starts, take
from monitor.state.store import Shelf
from monitor.times import FOREVER, SECOND

Feeds = dict[str, Columns]
CROWD = 50_000  # So many rows do not wait for the end of their minute.
_AT_ONCE = 500_000
_TIE_BITS = 28  # Leaves 2^35 seconds: a thousand years.


@dataclass
class _Part:
    first: int
    size: int
    name: str | None  # On the shelf. Only a part that has no name is in memory.
    feeds: Feeds | None = None


class Pending:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        saved = shelf.get("parts") or {}
        self._parts = [_Part(**part) for part in saved.get("parts", ())]
        self._serial: int = saved.get("serial", 0)
        self.latest: int = saved.get("latest", -FOREVER)
        self.added = 0  # Rows since the last release.
        self._changed = False

    def add(self, feeds: Feeds, clock: int) -> None:
        """What comes late counts when it comes."""
        if feeds:
            feeds = {feed: rows | {"at": np.maximum(rows["at"], clock)} for feed, rows in feeds.items()}
            self.latest = max(self.latest, *(int(rows["at"].max()) for rows in feeds.values()))
            self.added += self._keep(feeds).size

    def _keep(self, feeds: Feeds) -> _Part:
        first = min(int(rows["at"].min()) for rows in feeds.values())
        self._parts.append(_Part(first, sum(map(length, feeds.values())), None, feeds))
        self._changed = True
        return self._parts[-1]

    def release(self, clock: int) -> Iterator[tuple[int, Feeds]]:
        """Whole seconds, up to the clock's, with the rows before each that have not yet left."""
        self.added, until = 0, -FOREVER
        while until < clock:
            self._parts.sort(key=lambda part: part.first)
            sizes = np.cumsum([part.size for part in self._parts])
            beyond = self._parts[int(sizes.searchsorted(_AT_ONCE)) + 1 :]
            until = min(clock, (beyond[0].first // SECOND + 1) * SECOND) if beyond else clock
            due = [self._load(part) for part in self._parts if part.first < until]
            del self._parts[: len(due)]
            leaving, staying = split(_joined(due), until)
            if staying:
                self._keep(staying)
            yield until, {feed: in_order(_settled(rows)) for feed, rows in leaving.items()}

    def _load(self, part: _Part) -> Feeds:
        self._changed = True
        if part.name is None:
            return part.feeds or {}
        feeds = self._shelf.get(part.name)
        self._shelf.delete(part.name)
        return feeds

    def save(self) -> None:
        if not self._changed:
            return
        if fresh := [part.feeds for part in self._parts if part.feeds]:
            self._parts = [part for part in self._parts if part.name]
            part = self._keep(_joined(fresh))
            self._serial += 1
            self._shelf.put(name := str(self._serial), part.feeds)
            part.name, part.feeds = name, None
        self._shelf.put("parts", {"parts": self._parts, "serial": self._serial, "latest": self.latest})
        self._changed = False


def _joined(parts: list[Feeds]) -> Feeds:
    feeds = {feed for part in parts for feed in part}
    return {feed: concat(part[feed] for part in parts if feed in part) for feed in feeds}


def split(feeds: Feeds, time: int) -> tuple[Feeds, Feeds]:
    """The rows before this time, and the others. A feed with no rows is left out."""
    halves: tuple[Feeds, Feeds] = {}, {}
    for feed, rows in feeds.items():
        early = rows["at"] < time
        for half, mask in zip(halves, (early, ~early), strict=True):
            if mask.any():
                half[feed] = take(rows, mask)
    return halves


def in_order(rows: Columns) -> Columns:
    """By second. Pairs within one are shuffled by their ids, so that neighbours are a fair sample."""
    if not length(rows):
        return rows
    seconds = rows["at"] // SECOND
    order = (seconds - seconds.min()) << _TIE_BITS
    if "key" in rows:
        order |= rows["key"].view(np.int64) & (2**_TIE_BITS - 1)
    order = order.argsort()
    kept = {name: column[order] for name, column in rows.items() if name not in ("at", "key", "taken_back")}
    return kept | {"at": seconds[order] * SECOND}


def _settled(rows: Columns) -> Columns:
    """Cancels what was taken back. If that has already been judged it stands, and its successor goes."""
    if "taken_back" not in rows:
        return rows
    touched = np.isin(rows["key"], rows["key"][rows["taken_back"]]).nonzero()[0]
    content = [_bits(column[touched]) for name, column in rows.items() if name != "taken_back"]
    order = np.lexsort([rows["taken_back"][touched], *content])
    starts = run_starts(*(column[order] for column in content)).nonzero()[0]
    touched = touched[order]
    net, first = (
        np.add.reduceat(1 - 2 * rows["taken_back"][touched], starts) if len(starts) else starts,
        touched[starts],
    )
    kept = np.ones(length(rows), bool)
    kept[touched] = False
    kept[first[(net > 0) & ~np.isin(rows["key"][first], rows["key"][first[net < 0]])]] = True
    return take(rows, kept)


def _bits(column: Array) -> Array:
    return np.nan_to_num(column, nan=-np.inf) if column.dtype.kind == "f" else column
