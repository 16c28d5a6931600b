"""Sorts streams of events by time in bounded memory: sorted runs go to a temporary file and are merged."""

import tempfile
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import IO, Generic, TypeVar

import numpy as np

from monitor.columns import Array, Columns, concat, length, take
from monitor.times import FOREVER

Stream = TypeVar("Stream", bound=Hashable)

RUN_BYTES = 64 * 2**20
SLICE_EVENTS = 150_000  # And a thousand more for each stream, as each has a fixed cost in every slice.
_STRIDE = 512  # Of a spilled run, one time in this many stays in memory.


def _sorted(parts: list[Columns]) -> Columns:
    columns = concat(parts)
    times = columns["time"]
    return columns if (times[1:] >= times[:-1]).all() else take(columns, times.argsort(kind="stable"))


class _Run:
    """One stream's events in time order, which are taken from the front."""

    def __init__(self, columns: Columns, file: IO[bytes] | None) -> None:
        self._columns, self._file = columns, file
        self._taken, self._count = 0, length(columns)
        self._next, self._marks = columns["time"][0], columns["time"][::_STRIDE].copy()
        if file is not None:
            rows = np.rec.fromarrays(
                list(columns.values()), [(f"f{i}", c.dtype) for i, c in enumerate(columns.values())]
            )
            self._start, self._dtype = file.seek(0, 2), rows.dtype
            self._columns = dict.fromkeys(columns, self._marks)  # Only the names stay.
            file.write(rows.view(np.uint8).data)

    def before(self, end: int, limit: int = FOREVER) -> Columns:
        if self._next >= end:
            return {}
        stop = min(int(self._marks.searchsorted(end)) * _STRIDE + 1, self._count, self._taken + limit + 1)
        if self._file is None:
            columns = take(self._columns, slice(self._taken, stop))
        else:
            self._file.seek(self._start + self._taken * self._dtype.itemsize)
            rows = np.frombuffer(self._file.read((stop - self._taken) * self._dtype.itemsize), self._dtype)
            columns = {name: rows[f"f{i}"].copy() for i, name in enumerate(self._columns)}
        count = min(int(columns["time"].searchsorted(end)), limit)
        self._taken += count
        self._next = columns["time"][count] if self._taken < self._count else FOREVER
        return take(columns, slice(count))


class Sorter(Generic[Stream]):
    """Events with equal times keep the order in which they were added."""

    def __init__(self) -> None:
        self._pending: dict[Stream, list[Columns]] = defaultdict(list)
        self._bytes = 0
        self._runs: dict[Stream, list[_Run]] = defaultdict(list)
        self._marks: list[Array] = []
        self._file: IO[bytes] | None = None

    def add(self, stream: Stream, columns: Columns) -> None:
        if length(columns):
            self._pending[stream].append(columns)
            self._bytes += sum(column.nbytes + 200 for column in columns.values())
        if self._bytes > RUN_BYTES:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._finish_runs(self._file)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def slices(self, first: int, last: int) -> Iterator[tuple[dict[Stream, Columns], int]]:
        """Each slice with its end. No end is before `first`; the last, `last` + 1, takes all the rest."""
        self._finish_runs(None)
        size = min(SLICE_EVENTS + 1000 * len(self._runs), 5 * SLICE_EVENTS)
        step = max(size // _STRIDE, 1)
        marks = np.sort(np.concatenate(self._marks))[step::step]
        cuts, repeats = np.unique(marks[(marks >= first) & (marks <= last)], return_counts=True)
        for end, crowded in zip(cuts.tolist(), repeats > 1, strict=True):
            yield self._before(end), end
            # More than a slice share this instant.
            for stream, runs in self._runs.items() if crowded else ():
                for run in runs:
                    while columns := run.before(end + 1, size):
                        yield {stream: columns}, end
        yield self._before(FOREVER), last + 1

    def _before(self, end: int) -> dict[Stream, Columns]:
        parts = {
            stream: [part for run in runs if (part := run.before(end))] for stream, runs in self._runs.items()
        }
        return {stream: _sorted(found) for stream, found in parts.items() if found}

    def _finish_runs(self, file: IO[bytes] | None) -> None:
        times = [np.zeros(0, int)]
        while self._pending:
            stream, parts = self._pending.popitem()
            times.append((columns := _sorted(parts))["time"])
            self._runs[stream].append(_Run(columns, file))
        self._marks.append(np.sort(np.concatenate(times))[::_STRIDE].copy())
        self._bytes = 0
