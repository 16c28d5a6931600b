"""All the windows of one model, fed from the same rows."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from monitor.columns import Array, Columns, length, run_starts, take
from monitor.config.model import Model, window_length
from monitor.errors import StateError
from monitor.state.store import Shelf
from monitor.times import FOREVER
from monitor.windows import tally
from monitor.windows.groups import Groups
from monitor.windows.sums import Addend, Entries, summed
from monitor.windows.window import Window

Collect = Callable[[Columns], Iterator[Addend]]
CHUNK = 32_768  # Rows summed at a time: their digits fit in the processor's cache.


class Rows(NamedTuple):
    """Events with `at` and `known`, `sign` if any is taken back, and what they add to the sums."""

    events: Columns
    collect: Collect


class Windows:
    def __init__(
        self,
        model: Model,
        shelf: Shelf,
        meanings: Mapping[str, str],
        limit: int,
        pinned: set[tuple[str, bytes]],
    ) -> None:
        self._shelf = shelf
        saved = shelf.get("windows") or {}
        self.stats: dict[str, int] = saved.get("stats", {})
        self.latest: int = saved.get("latest", -FOREVER)  # Nothing later has been summed.
        segments = {name: meanings[f"segment:{name}"] for name in model.segment_names}
        self.groups = Groups(saved.get("groups"), segments, self.latest + 1, limit, pinned)
        # By length, so that `24h` renamed to `1d` keeps what it holds; the second of two alike by its name.
        self._keys: dict[str, str] = {}
        for name in model.windows:
            key = str(window_length(name))
            self._keys[name] = name if key in self._keys.values() else key
        for gone in set(saved.get("keys", ())) - set(self._keys.values()):
            shelf.shelf(gone).clear()
        self.by_name = {
            name: Window(name, shelf.shelf(key), self.latest + 1) for name, key in self._keys.items()
        }
        self.pending: list[Rows] = []
        self.version = 0  # Grows whenever a total may have changed.
        self._saved = -1

    def number(self, stat: str) -> int:
        """A statistic gets its number on first use, and no other ever gets the same."""
        if stat not in self.stats and len(self.stats) + 1 >= 1 << tally.STAT_BITS:
            raise StateError("a model has been changed too many times to keep its windows. Rename it.")
        return self.stats.setdefault(stat, len(self.stats))

    def add(self, events: Columns, collect: Collect) -> None:
        """Rows wait until the clock is known, as most of a backlog has left the short windows by then."""
        if length(events):
            self.pending.append(Rows(events, collect))

    def advance(self, clock: int) -> None:
        """Moves the windows, and sums the rows that were known before `clock`."""
        if any([window.advance(clock) for window in self.by_name.values()]):  # noqa: C419
            self.version += 1
            self._release_idle_values()
        self.flush(clock)

    def flush(self, until: int = FOREVER) -> None:
        pending, self.pending = self.pending, []
        start = min(window.start for window in self.by_name.values()) if pending else 0
        for events, collect in pending:
            ready = events["known"] < until
            if not ready.all():
                self.pending.append(Rows(take(events, ~ready), collect))
            events = take(events, ready & (events["at"] >= start))
            for first in range(0, length(events), CHUNK):
                self._sum(take(events, slice(first, first + CHUNK)), collect)

    def _sum(self, events: Columns, collect: Collect) -> None:
        at = events["at"]
        starts, cells = self._cells(at)
        members = self.groups.members(events, at)
        if parts := list(summed(collect(events), events.get("sign"), cells, members, self.number)):
            for cell, part in _by_cell(parts, len(starts)):
                for window in self.by_name.values():
                    window.add(starts[cell], part)
        for window in self.by_name.values():
            window.settle()
        self.latest = max(self.latest, int(at.max()))
        self.version += 1

    def _cells(self, at: Array) -> tuple[list[int], Array]:
        """Cuts time wherever some window needs it cut. Returns each cell's start, and each row's cell."""
        low, high = int(at.min()), int(at.max())
        edges = {low}
        for window in self.by_name.values():
            if low < window.start <= high:
                edges.add(window.start)
            if window.length and high // window.step > max(low, window.start) // window.step:
                buckets = np.sort(at[at >= window.start] // window.step)
                edges.update((buckets[run_starts(buckets)] * window.step).clip(low).tolist())
        starts = sorted(edges)
        if len(starts) == 1:
            return starts, np.zeros(len(at), np.int64)
        return starts, np.searchsorted(starts, at, "right") - 1

    def _release_idle_values(self) -> None:
        reach = min(window.first * window.step for window in self.by_name.values() if window.length)
        if not (moves := self.groups.release(reach, [rows.events for rows in self.pending])):
            return
        target = np.arange(1 << tally.GROUP_BITS)
        target[list(moves)] = list(moves.values())
        for window in self.by_name.values():
            if window.length is None:
                keys, sums = window.total
                groups = tally.field(keys, tally.GROUP_SHIFT, tally.GROUP_BITS)
                window.replace_total(
                    tally.gather(keys + (target[groups] - groups << tally.GROUP_SHIFT), sums)
                )

    def save(self) -> None:
        self.flush()
        if self._saved == self.version:
            return
        for window in self.by_name.values():
            window.save()
        numbering = {"stats": self.stats, "groups": self.groups.to_save()}
        self._shelf.put("windows", numbering | {"latest": self.latest, "keys": list(self._keys.values())})
        self._saved = self.version


def _by_cell(parts: list[Entries], count: int) -> Iterator[tuple[int, tally.Tally]]:
    cells, keys, sums = (np.concatenate(column) for column in zip(*parts, strict=True))
    if count == 1:
        yield 0, tally.gather(keys, sums)
        return
    order = cells.astype(np.uint16).argsort(
        kind="stable"
    )  # There are no more cells than CHUNK and the edges.
    keys, sums, ends = keys[order], sums[order], np.bincount(cells).cumsum().tolist()
    for cell, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
        if start < end:
            yield cell, tally.gather(keys[start:end], sums[start:end])
