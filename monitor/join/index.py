"""Finds the rows of one file by key, in 8 bytes a row."""

import numpy as np

from monitor.columns import Array, spread

ROW_BITS = 23
MAX_ROWS = 1 << ROW_BITS
_ROW = np.uint64(MAX_ROWS - 1)


def fingerprints(keys: Array) -> Array:
    return keys & ~_ROW


class Index:
    """Sorted runs of words, each the top 41 bits of a key and then its row's number."""

    def __init__(self, run: Array | None = None) -> None:
        self._runs = [] if run is None else [run]

    def add(self, keys: Array, first_row: int) -> None:
        run = fingerprints(keys) | np.arange(first_row, first_row + len(keys), dtype=np.uint64)
        run.sort()
        # Each run is several times the next, so there are few of them and a row is merged a few times.
        while self._runs and len(self._runs[-1]) < 4 * len(run) + 4096:
            run = _merge([self._runs.pop(), run])
        self._runs.append(run)

    def compact(self) -> Array:
        self._runs = [_merge(self._runs)]
        return self._runs[0]

    def find(self, wanted: Array) -> Array:
        """The rows, in order, that have one of these sorted and distinct fingerprints."""
        found = []
        for run in self._runs:
            starts = run.searchsorted(wanted)
            hits = ((run.take(starts, mode="clip") ^ wanted) <= _ROW).nonzero()[0]
            if len(hits):
                starts = starts[hits]
                ends = run.searchsorted(wanted[hits] | _ROW, "right")
                found.append(run[spread(starts, ends - starts)[1]] & _ROW)
        return np.sort(np.concatenate(found).astype(np.int64)) if found else np.empty(0, np.int64)


def _merge(runs: list[Array]) -> Array:
    merged = np.concatenate(runs)
    merged.sort(kind="stable")  # Timsort, which takes sorted runs in one pass.
    return merged
