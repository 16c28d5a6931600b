"""Finds the rows of one file by key, in 8 to 10 bytes a row."""

from functools import cached_property

import numpy as np

from monitor.columns import Array, spread

ROW_BITS = 23
MAX_ROWS = 1 << ROW_BITS
_ROW = np.uint64(MAX_ROWS - 1)
_FILTERED = 1 << 15


def fingerprints(keys: Array) -> Array:
    return keys & ~_ROW


class _Run:
    """Sorted words, each the top 41 bits of a key and then its row's number."""

    def __init__(self, words: Array) -> None:
        self.words = words
        self._shift = np.uint64(61 - (len(words) - 1).bit_length())

    @cached_property
    def _present(self) -> Array:
        """A bit for each value of the leading bits. About one in twelve is set."""
        bits = np.zeros(1 << 64 - int(self._shift), bool)
        bits[(self.words >> self._shift).view(np.int64)] = True
        return np.packbits(bits, bitorder="little")

    def find(self, wanted: Array) -> Array:
        if len(self.words) > _FILTERED:  # A search would miss the cache a dozen times, and this does once.
            bit = (wanted >> self._shift).view(np.int64)
            wanted = wanted[self._present.take(bit >> 3) >> (bit & 7) & 1 == 1]
        starts = self.words.searchsorted(wanted)
        if not len(hits := ((self.words.take(starts, mode="clip") ^ wanted) <= _ROW).nonzero()[0]):
            return self.words[:0]
        starts, ends = starts[hits], self.words.searchsorted(wanted[hits] | _ROW, "right")
        return self.words[spread(starts, ends - starts)[1]] & _ROW


class Index:
    def __init__(self, run: Array | None = None) -> None:
        self._runs = [] if run is None else [_Run(run)]

    def add(self, keys: Array, first_row: int) -> None:
        run = fingerprints(keys) | np.arange(first_row, first_row + len(keys), dtype=np.uint64)
        run.sort()
        # Each run is several times the next, so there are few of them and a row is merged a few times.
        while self._runs and len(self._runs[-1].words) < 4 * len(run) + 4096:
            run = _merge([self._runs.pop().words, run])
        self._runs.append(_Run(run))

    def compact(self) -> Array:
        self._runs = [_Run(_merge([run.words for run in self._runs]))]
        return self._runs[0].words

    def find(self, wanted: Array) -> Array:
        """The rows, in order, that have one of these sorted and distinct fingerprints."""
        found = [run.find(wanted) for run in self._runs]
        return np.sort(np.concatenate(found).astype(np.int64)) if found else np.empty(0, np.int64)


def _merge(runs: list[Array]) -> Array:
    merged = np.concatenate(runs)
    merged.sort(kind="stable")  # Timsort, which takes sorted runs in one pass.
    return merged
