"""A set of windows and baselines that are fed from the same rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from monitor.columns import Array, Columns, concat, length, run_starts, take
from monitor.config.model import Model, window_length
from monitor.state.store import Shelf
from monitor.times import FOREVER
from monitor.windows.baseline import Baseline
from monitor.windows.buckets import Combine
from monitor.windows.sums import Addend
from monitor.windows.tally import Tally, by_cell
from monitor.windows.trend import Trend
from monitor.windows.window import Window

Collect = Callable[[Columns], Iterator[Addend]]
CHUNK = 32_768  # Rows summed at a time: their digits fit in the processor's cache.


class Rows(NamedTuple):
    """Events with `at` and `known`, `sign` if any is taken back, and what they add to the sums."""

    events: Columns
    collect: tuple[Collect, ...] = ()  # The first gives all that a threshold alert can read.

    def addends(self) -> Iterator[Addend]:
        return (addend for collect in self.collect for addend in collect(self.events))


class Rolling(ABC):
    def __init__(self, model: Model, shelf: Shelf, combine: Combine) -> None:
        self._shelf, self._combine = shelf, combine
        saved = shelf.get("rolling") or {}
        self.latest: int = saved.get("latest", -FOREVER)  # Nothing later has been summed.
        # By length, so that `24h` renamed to `1d` keeps what it holds; the second of two alike by its name.
        self._keys: dict[str, str] = {}
        for name in model.windows:
            key = str(window_length(name))
            self._keys[name] = name if key in self._keys.values() else key
        for gone in set(saved.get("keys", ())) - set(self._keys.values()):
            shelf.shelf(gone).clear()
        self.by_name = {
            name: Window(name, shelf.shelf(key), self.latest + 1, combine) for name, key in self._keys.items()
        }
        finite = [window for window in self.by_name.values() if window.length]
        self.finite = sorted(finite, key=lambda window: window.length or 0)
        self.baselines: list[Baseline] = []
        self.trend: Trend | None = None
        self.pending: list[Rows] = []
        self.version = 0  # Grows whenever a total may have changed.
        self._saved = -1
        self._due: int | None = None

    @abstractmethod
    def tallies(self, rows: Rows, cells: Array, count: int) -> Iterator[tuple[int, Tally]]:
        """What the rows add to each of `count` cells, given each row's cell."""

    @abstractmethod
    def begins_a_baseline(self, events: Columns) -> bool: ...

    @property
    def _takers(self) -> list[Window | Baseline | Trend]:
        learning = [baseline for baseline in self.baselines if baseline.start < FOREVER]
        return [*self.by_name.values(), *learning, *([self.trend] if self.trend else ())]

    def backdate(self, baseline: Baseline) -> None:
        """A new baseline whose `since` is in the past starts with what the windows still hold of that."""
        if baseline.is_new and self.finite and -FOREVER < baseline.asked <= self.latest:
            source = self._reaching(baseline.asked)
            baseline.start = baseline.asked
            for number in source.buckets.numbers():
                baseline.add(number * source.step, source.buckets.get(number))

    def add(self, events: Columns, *collect: Collect) -> None:
        """Rows wait until the clock is known, as most of a backlog has left the short windows by then."""
        if length(events):
            self.pending.append(Rows(events, collect))
            self._due = None

    def due(self) -> int:
        """When a baseline next grows. The clock must stop there."""
        if self._due is not None:
            return self._due
        ends = [FOREVER]
        for baseline in (baseline for baseline in self.baselines if baseline.start < FOREVER):
            firsts = (
                int(e["known"].min(where=e["primary"] & (e["at"] >= baseline.start), initial=FOREVER))
                for e, _ in self.pending
                if self.begins_a_baseline(e)
            )
            ends.append(baseline.due(min(firsts, default=FOREVER)))
        self._due = min(ends)
        return self._due

    def advance(self, clock: int, patience: int = 0) -> None:
        """Moves the windows, and sums the rows known before `clock` once there are more than `patience`."""
        if any([window.advance(clock) for window in self.finite]):  # noqa: C419
            self.version += 1
            self._moved()
        if (due := self.due() <= clock) or sum(length(rows.events) + 50 for rows in self.pending) > patience:
            self.flush(clock)
        self.version += sum(baseline.advance(clock) for baseline in self.baselines)
        self._due = None if due else self._due

    def _moved(self) -> None:  # noqa: B027
        """Called when a window has moved, before the pending rows are summed."""

    def flush(self, until: int = FOREVER) -> None:
        pending, self.pending = self.pending, []
        start = min(taker.start for taker in self._takers) if pending else 0
        for collect in dict.fromkeys(rows.collect for rows in pending):
            events = concat(rows.events for rows in pending if rows.collect == collect)
            ready = events["known"] < until
            if not ready.all():
                self.pending.append(Rows(take(events, ~ready), collect))
            for chunk in chunks(take(events, ready & (events["at"] >= start))):
                starts, cells = self._cells(chunk["at"])
                self._absorb(starts, self.tallies(Rows(chunk, collect), cells, len(starts)))
                self.latest = max(self.latest, int(chunk["at"].max()))

    def _absorb(self, starts: list[int], cells: Iterable[tuple[int, Tally]]) -> None:
        """Each taker gets one tally for each of its steps, for its bucket and its total alike."""
        filled = [(starts[cell], tally) for cell, tally in cells]
        for taker in self._takers:
            step = FOREVER if isinstance(taker, Window) and not taker.length else taker.step
            steps: dict[int, list[tuple[int, Tally]]] = {}
            for time, tally in filled:
                if time >= taker.start:
                    steps.setdefault(time // step, []).append((time, tally))
            for parts in steps.values():
                taker.add(parts[0][0], self._combine(t for _, t in parts) if parts[1:] else parts[0][1])
        self.version, self._due = self.version + 1, None

    def absorb_entries(self, times: Array, cells: Array, keys: Array, sums: Array) -> None:
        """Takes what was summed elsewhere, by cells that begin at `times` and that no window's step cuts."""
        starts, ours = self._cells(times)
        tallies = by_cell(ours[cells], keys, sums, len(starts))
        self._absorb(starts, ((cell, self._combine([tally])) for cell, tally in tallies))
        self.latest = max(self.latest, int(times.max()))

    def _cells(self, at: Array) -> tuple[list[int], Array]:
        """Cuts time wherever some window needs it cut. Returns each cell's start, and each row's cell."""
        low, high = int(at.min()), int(at.max())
        edges, ordered = {low}, np.sort(at)
        if self.trend:
            self.trend.make_room(ordered[run_starts(ordered // self.trend.step)])
        for taker in self._takers:
            if low < taker.start <= high:
                edges.add(taker.start)
            timeless = isinstance(taker, Window) and not taker.length
            if not timeless and high // taker.step > max(low, taker.start) // taker.step:
                buckets = ordered[ordered.searchsorted(taker.start) :] // taker.step
                edges.update(np.maximum(buckets[run_starts(buckets)] * taker.step, low).tolist())
        starts = sorted(edges)
        if len(starts) == 1:
            return starts, np.zeros(len(at), np.int64)
        return starts, np.searchsorted(starts, at, "right") - 1

    def _reaching(self, time: int) -> Window:
        return next((window for window in self.finite if window.start <= time), self.finite[-1])

    def between(self, start: int, end: int) -> Tally:
        """The sums of about this stretch, as far as the windows and the pending rows still hold it."""
        parts = []
        if self.finite:
            window = self._reaching(start)
            wanted = range((start + window.step // 2) // window.step, (end - 1) // window.step + 1)
            wanted = wanted or range(wanted.stop - 1, wanted.stop)
            parts = [window.buckets.get(number) for number in window.buckets.numbers() if number in wanted]
        rows = [
            Rows(take(e, (e["at"] >= start) & (e["known"] < end)), collect) for e, collect in self.pending
        ]
        return self._combine([*parts, self.whole(rows)])

    def whole(self, rows: list[Rows]) -> Tally:
        """What these rows add up to, whatever their times."""
        pieces = (Rows(chunk, collect) for events, collect in rows for chunk in chunks(events))
        return self._combine(
            t for p in pieces for _, t in self.tallies(p, np.zeros(length(p.events), int), 1)
        )

    def save(self) -> bool:
        """Returns whether anything had changed."""
        self.flush()
        for baseline in self.baselines:
            baseline.save()
        if self._saved == self.version:
            return False
        for taker in self._takers:
            taker.save()
        self._shelf.put("rolling", {"latest": self.latest, "keys": list(self._keys.values())})
        self._saved = self.version
        return True


def chunks(events: Columns) -> Iterator[Columns]:
    return (take(events, slice(first, first + CHUNK)) for first in range(0, length(events), CHUNK))
