"""How far one feature has moved from its baseline."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from monitor.columns import Array
from monitor.insight import sketch
from monitor.insight.sketch import CATEGORY, MISSING, NUMBER, TIES, head
from monitor.windows.tally import Tally

FEWEST = 50  # Values, on either side, for a distance to be shown.
_DECILES, _CATEGORIES, _RARE = 10, 30, 0.005
_LEAST_SHARE = 1e-4  # Keeps PSI finite where a bar is empty.
_TAIL = 0.001
Values = Callable[[Array], Array]  # The numbers that keys stand for.


class Bars:
    """A few ranges of keys, chosen on the baseline: its deciles, its common categories, the rest, missing.

    A value that fills a decile by itself gets a bar of its own, so that a constant can be seen to move.
    """

    def __init__(self, feature: int, numbers: Tally, categories: Tally) -> None:
        total, half = max(numbers.sums.sum(), 1), sketch.marker(numbers)
        decile = (numbers.sums.cumsum() - numbers.sums) * _DECILES // total
        alone = numbers.sums * _DECILES >= total
        cuts = numbers.keys[alone | (np.diff(decile, prepend=0) > 0)] - half, numbers.keys[alone] + half
        ranges = np.unique(np.concatenate([[head(feature, NUMBER)], *cuts]))

        largest = (-categories.sums).argsort(kind="stable")[:_CATEGORIES]
        largest = largest[categories.sums[largest] >= max(5, _RARE * categories.sums.sum())]
        self.common, half = np.sort(categories.keys[largest]), sketch.marker(categories)
        self.ranges, self.other = ranges, len(ranges) + len(largest)
        self.size = self.other + 2  # Missing comes last.
        named = np.column_stack([self.common - half, self.common + half]).ravel()
        own = np.column_stack([len(ranges) + np.arange(len(largest)), np.full(len(largest), self.other)])
        # Each edge is the first key of a stretch that belongs to one bar.
        self.edges = np.concatenate([ranges, [head(feature, CATEGORY)], named, [head(feature, MISSING)]])
        self.owners = np.concatenate([np.arange(len(ranges)), [self.other], own.ravel(), [self.other + 1]])

    def count(self, *parts: Tally) -> Array:
        keys, sums = (np.concatenate(column) for column in zip(*parts, strict=True))
        return np.bincount(self.owners[self.edges.searchsorted(keys, "right") - 1], sums, self.size)


def divergence_terms(p: Array, q: Array) -> Array:
    """What each bar adds to the Jensen-Shannon divergence, in bits. Its root is the distance."""
    middle = np.maximum((p + q) / 2, 1e-300)
    return (p * np.log2(np.maximum(p, 1e-300) / middle) + q * np.log2(np.maximum(q, 1e-300) / middle)) / 2


def chance_distance(bars: ArrayLike, n: Array | float, baseline: Array | float, rarity: float) -> Array:
    """The distance that sampling alone passes once in e^rarity times, by a bound on the tail of χ²."""
    freedom = np.maximum(np.asarray(bars) - 1, 1)
    squared = freedom + 2 * np.sqrt(freedom * rarity) + 2 * rarity
    return np.sqrt(squared / (8 * np.log(2)) * (1 / np.maximum(n, 1e-9) + 1 / baseline))


class Shift:
    """Index 0 is the baseline, and 1 the present. Both are taken at the coarser one's resolution."""

    def __init__(self, feature: int, baseline: Tally, now: Tally, values: Values = sketch.numbers_of) -> None:
        self.values = values
        self._feature, self._ties = feature, sketch.part(baseline, feature, TIES).sums
        self.numbers, self.categories, self._missing = (
            self._alike([sketch.part(side, feature, kind) for side in (baseline, now)])
            for kind in (NUMBER, CATEGORY, MISSING)
        )
        parts = self.numbers, self.categories, self._missing
        self._sizes = np.array([[side.sums.sum() for side in kind] for kind in parts], np.float64)
        self.rows, self.present = self._sizes.sum(axis=0), self._sizes[:2].sum(axis=0)

    @staticmethod
    def _alike(sides: list[Tally]) -> list[Tally]:
        marker = max(map(sketch.marker, sides))
        return [side if sketch.marker(side) == marker else sketch.coarsened(side, marker) for side in sides]

    @cached_property
    def bars(self) -> Bars:
        return Bars(self._feature, self.numbers[0], self.categories[0])

    @cached_property
    def counts(self) -> Array:
        sides = zip(self.numbers, self.categories, self._missing, strict=True)
        return np.array([self.bars.count(*side) for side in sides])

    def missing(self, side: int = 1) -> float:
        return float(self._sizes[MISSING, side] / self.rows[side]) if self.rows[side] else np.nan

    def unseen(self) -> float:
        """Of the values present: categories that the baseline never had. Unknown where there are too many."""
        before, now = self.categories
        if not (self.present.all() and self._sizes[CATEGORY].any()) or sketch.marker(before) > 1:
            return np.nan
        return float(now.sums[~np.isin(now.keys, before.keys, assume_unique=True)].sum() / self.present[1])

    def out_of_range(self) -> float:
        before, now = self.numbers
        if not (self.present.all() and self._sizes[NUMBER].any()):
            return np.nan
        inside = (now.keys >= before.keys[0]) & (now.keys <= before.keys[-1]) if len(before.keys) else []
        return float((now.sums.sum() - now.sums[inside].sum()) / self.present[1])

    @cached_property
    def blurred(self) -> bool:
        """A quarter of the baseline's values differ but share a bin, as a few others lie far and wide."""
        crowd = self.numbers[0].sums.max(initial=0) - self._ties.max(initial=0)
        return bool(len(self._ties) and crowd > self.present[0] / 4)

    def distances(self) -> dict[str, float]:
        """Between the values that are present."""
        if self.present.min() < FEWEST or self.blurred:
            return {}
        p, q = self.counts[:, :-1] / self.present[:, None]
        psi = (q - p) @ np.log(q.clip(_LEAST_SHARE) / p.clip(_LEAST_SHARE))
        found = {"psi": float(psi), "js": float(np.sqrt(max(divergence_terms(p, q).sum(), 0)))}
        if (self._sizes[NUMBER] >= self.present / 2).all():
            keys = np.union1d(*(side.keys for side in self.numbers))
            below = np.array(
                [np.append(0, s.sums.cumsum())[s.keys.searchsorted(keys, "right")] for s in self.numbers]
            )
            totals = self._sizes[NUMBER][:, None]
            gaps, values = np.abs(np.diff(below / totals, axis=0)[0]), self.values(keys)
            # Stray values are pulled in to where the farther of the two tails ends.
            strays = np.maximum(1, _TAIL * totals)
            low, high = (
                values[(below > strays).any(axis=0).argmax()],
                values[(below >= totals - strays).all(axis=0).argmax()],
            )
            found |= {
                "ks": float(gaps.max()),
                "wasserstein": float(gaps[:-1] @ np.diff(values.clip(low, high))),
            }
        return found
