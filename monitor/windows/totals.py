"""Reads sums out of tallies, many rows at once: every group of every window, or one group over time."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from monitor.columns import Array, run_starts
from monitor.windows import tally
from monitor.windows.tally import Tally, field


class Found(NamedTuple):
    """The entries of one statistic, in order of row and key."""

    rows: Array
    keys: Array
    sums: Array


class Histogram(NamedTuple):
    """In order of row, major and minor. Empty bins are left out."""

    row: Array
    major: Array
    minor: Array
    weight: Array


NOTHING = Found(*[np.empty(0, np.int64)] * 3)


class Totals:
    def __init__(self, size: int, find: Callable[[str], Found]) -> None:
        self.size, self._find = size, find
        self._sums: dict[str, Array] = {}

    @classmethod
    def of_groups(cls, tallies: Sequence[Tally], groups: Sequence[int], stats: Mapping[str, int]) -> "Totals":
        """A row for each of the sorted `groups` in the first tally, then in the second, and so on."""
        position = np.full(max(groups) + 2, -1)
        position[list(groups)] = np.arange(len(groups))
        keys, sums = (np.concatenate(part) for part in zip(*tallies, strict=True))
        ends = np.cumsum([len(part.keys) for part in tallies])
        edges = np.arange(len(stats) + 1) << tally.STAT_SHIFT
        cuts = [
            (part.keys.searchsorted(edges) + end - len(part.keys)).tolist()
            for part, end in zip(tallies, ends, strict=True)
        ]
        rows = position.take(field(keys, tally.GROUP_SHIFT, tally.GROUP_BITS), mode="clip")
        all_wanted = rows.min(initial=0) >= 0
        rows = np.where(
            rows < 0, -1, rows + np.repeat(np.arange(len(tallies)) * len(groups), np.diff(ends, prepend=0))
        )

        def find(name: str) -> Found:
            if (stat := stats.get(name, len(edges))) >= len(edges) - 1:
                return NOTHING
            spans = [slice(cut[stat], cut[stat + 1]) for cut in cuts]
            found = Found(
                *(np.concatenate([column[span] for span in spans]) for column in (rows, keys, sums))
            )
            return found if all_wanted else Found(*(column[found.rows >= 0] for column in found))

        return cls(len(tallies) * len(groups), find)

    def by_row(self, rows: Array, values: Array) -> Array:
        return np.bincount(rows, values, self.size).astype(np.float64, copy=False)

    def sum(self, stat: str) -> Array:
        if stat not in self._sums:
            rows, keys, sums = self._find(stat)
            self._sums[stat] = self.by_row(rows, sums * tally.SCALES[field(keys, 0, tally.LIMB_BITS)])
        return self._sums[stat]

    def histogram(self, stat: str) -> Histogram:
        rows, keys, sums = self._find(stat)
        weights = sums * tally.SCALES[field(keys, 0, tally.LIMB_BITS)]
        keys = keys >> tally.LIMB_BITS
        if not (first := run_starts(rows, keys)).all():
            rows, keys, weights = rows[first], keys[first], np.bincount(first.cumsum() - 1, weights)
        major = field(keys, tally.MINOR_BITS, tally.MAJOR_BITS)
        return Histogram(rows, major, field(keys, 0, tally.MINOR_BITS), weights)

    def spread(self, weight: str, first: str, second: str) -> Array:
        """The sum of squares about the mean, from the sums of the weights, the values and their squares."""
        with np.errstate(all="ignore"):
            spread = self.sum(second) - self.sum(first) * (self.sum(first) / self.sum(weight))
        # Where the mean dwarfs the spread, floats have cancelled away the answer: take the exact sums.
        if len(rows := (spread < 1e-6 * self.sum(second)).nonzero()[0]):
            sums = zip(*(self._exact(stat, rows) for stat in (weight, first, second)), strict=True)
            spread[rows] = [max(0.0, float(s2 - s1 * s1 / w)) for w, s1, s2 in sums]
        return spread

    def _exact(self, stat: str, wanted: Array) -> list[Fraction]:
        found = self._find(stat)
        rows, keys, sums = (column[np.isin(found.rows, wanted)] for column in found)
        limbs = field(keys, 0, tally.LIMB_BITS)
        finest = int(limbs.max(initial=tally.UNITS))
        totals = dict.fromkeys(wanted.tolist(), 0)
        for row, limb, digits in zip(rows.tolist(), limbs.tolist(), sums.tolist(), strict=True):
            totals[row] += digits << 32 * (finest - limb)
        return [Fraction(total, 1 << 32 * (finest - tally.UNITS)) for total in totals.values()]
