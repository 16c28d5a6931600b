"""Metrics of scores and probabilities. Ranking comes from a sparse histogram over the logit."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from monitor.columns import Array, Columns, run_starts
from monitor.metrics.view import View, ratio
from monitor.windows.sums import Addend

# Bins are 1/128 of a logit wide in the middle, 1/64 out to 16, and go on to the smallest float.
_LOGITS = np.array([-746.0, -37, -16, -4, 4, 16, 37])
_BINS = np.cumsum([1, *(np.diff(_LOGITS) * [2, 48, 64, 128, 64, 48])])
_CALIBRATION_EDGES = np.linspace(0, 1, 11)[1:-1]


def score_bins(scores: Array) -> Array:
    """Bin 0 is for a score of exactly 0."""
    with np.errstate(divide="ignore"):
        logits = np.log(scores / (1 - scores))
    return np.interp(logits, _LOGITS, _BINS, left=0).astype(np.int64)


def bin_edges(bins: Array) -> Array:
    """The lowest score of each bin."""
    return np.where(bins > 0, np.exp(-np.logaddexp(0, -np.interp(bins, _BINS, _LOGITS))), 0)


def probabilities(events: Columns) -> tuple[Array, Array, Array]:
    """A multiclass model's probabilities as a matrix, each column's class, and which rows have any."""
    names = [name for name in events if name.startswith("p:")]
    matrix = np.column_stack([events[name] for name in names] or [np.full(len(events["time"]), np.nan)])
    absent = np.isnan(matrix)
    matrix[absent] = 0
    return matrix, np.array([int(name[2:]) for name in names] or [0]), ~absent.all(axis=1)


def _log_loss(given: Array) -> Array:
    return -np.log(given.clip(1e-15))


def _coarse(values: Array) -> Array:
    """Drops digits below 2^-64, which mean nothing in a loss but would each have to be summed."""
    return np.rint(values * 2.0**64) * 2.0**-64


def collect_binary(pairs: Columns) -> Iterator[Addend]:
    if "score" not in pairs:
        return
    label, scored = pairs["label"].astype(np.int64), ~np.isnan(pairs["score"])
    weight, score = pairs["weight"] * scored, np.where(scored, pairs["score"], 0.5)
    loss, error = _log_loss(np.where(label, score, 1 - score)), score - label
    yield Addend({"log_loss": weight * _coarse(loss), "brier": weight * _coarse(error**2)})
    yield Addend({"scored": weight}, minor=label)
    yield Addend({"ranking": weight}, minor=2 * score_bins(score) + label)
    hashes = (score + 0.0).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(59)
    yield Addend({"ties": weight}, minor=hashes.view(np.int64))
    yield Addend({"calibration": weight * _coarse(error)}, minor=_CALIBRATION_EDGES.searchsorted(score))


def collect_multiclass(pairs: Columns) -> Iterator[Addend]:
    matrix, codes, scored = probabilities(pairs)
    if not scored.any():
        return
    label, weight = pairs["label"].astype(np.int64), pairs["weight"] * scored
    yield Addend({"log_loss": weight * _coarse(_log_loss((matrix * (codes == label[:, None])).sum(axis=1)))})
    yield Addend({"scored": weight}, minor=label)
    # A probability of 0 is not stored, so it does not matter when its class was first heard of.
    rows, columns = matrix.nonzero()
    minor = 2 * score_bins(matrix[rows, columns]) + (codes[columns] == label[rows])
    yield Addend({"ranking": weight[rows]}, minor=minor, major=codes[columns], rows=rows)


def blurred(view: View, rows: Array, bins: Array) -> Array:
    """The chance that two of a binary model's scores differ but share one of these bins, given their weights.

    Scores that are equal also share a hash, which others do one time in 32.
    """
    hashes = view.totals.histogram("ties")
    binned, hashed = (view.totals.by_row(r, w * w) for r, w in ((rows, bins), (hashes.row, hashes.weight)))
    total = view.totals.by_row(hashes.row, hashes.weight) ** 2
    return np.nan_to_num(ratio(binned - (hashed - total / 32).clip(min=0) * 32 / 31, total))


class Ranking:
    """One curve for each row of the view and each scored class; a binary model scores one.

    `curve`, `bin`, `positive` and `negative` have an entry for each bin in use, from low scores to high.
    """

    def __init__(self, view: View, stat: str = "ranking", labels: str = "scored") -> None:
        binary = view.model.task == "binary"
        size, classes = view.totals.size, max(len(view.classes), 1)
        row, _, label, weight = view.totals.histogram(labels)
        by_class = np.bincount(row * classes + label, weight, size * classes).reshape(size, classes)
        self.weight = by_class.sum(axis=1).astype(np.float64)
        self.positives = (by_class[:, 1:] if binary else by_class).astype(np.float64)
        self.negatives = self.weight[:, None] - self.positives

        row, code, minor, weight = view.totals.histogram(stat)
        curve, bins = row * self.positives.shape[1] + code, minor >> 1
        first = run_starts(curve, bins)
        position = first.cumsum() - 1
        self.curve, self.bin = curve[first], bins[first]
        self.positive = np.bincount(position, weight * (minor & 1))
        self.negative = np.bincount(position, weight) - self.positive
        self._view = view

    @cached_property
    def _unit(self) -> Array:
        """For each bin, the mean weight of a pair."""
        return np.nan_to_num(ratio(self._view.weight, self._view.sum("pairs")), nan=1)[self.curve]

    @cached_property
    def sound(self) -> Array:
        """NaN where scores crowd so closely that the bins cannot rank them; otherwise 0."""
        crowded = blurred(self._view, self.curve, self.positive + self.negative) > 0.1
        return np.where(crowded & (self._view.sum("pairs") >= 100), np.nan, 0)

    def by_curve(self, values: Array) -> Array:
        return (
            np.bincount(self.curve, values, self.positives.size)
            .astype(np.float64)
            .reshape(self.positives.shape)
        )

    def at_or_above(self, values: Array) -> Array:
        """For each bin, the sum over it and the higher bins of its curve."""
        running = values.cumsum()
        return self.by_curve(values).cumsum()[self.curve] - running + values

    @cached_property
    def caught(self) -> Array:
        return self.at_or_above(self.positive)

    @cached_property
    def aurocs(self) -> Array:
        ranked = self.by_curve(self.negative * (self.caught - self.positive / 2))
        # What has no bin had a probability of 0.
        unranked = self.negatives - self.by_curve(self.negative)
        ranked += unranked * (self.positives + self.by_curve(self.positive)) / 2
        return ratio(ranked, self.positives * self.negatives).clip(0, 1)

    def macro_auroc(self) -> Array:
        defined = ~np.isnan(self.aurocs)
        return ratio(np.where(defined, self.aurocs, 0).sum(axis=1), defined.sum(axis=1))

    def average_precision(self) -> Array:
        """A bin with neighbours of its size holds a spread of scores. One that stands out holds a tie."""
        size = self.positive + self.negative
        flagged = self.at_or_above(size)
        beside = (np.diff(self.bin) == 1) & (np.diff(self.curve) == 0)
        neighbours = np.zeros(len(size))
        neighbours[1:] += size[:-1] * beside
        neighbours[:-1] += size[1:] * beside
        # In a spread, a positive has on average half of the rest of its bin below it.
        below = np.minimum(neighbours / size, 1) / 2
        caught = self.caught - below * (self.positive - self._unit).clip(0)
        precision = caught / (flagged - below * (size - self._unit).clip(0))
        return ratio(self.by_curve(self.positive * precision), self.positives)[:, 0].clip(0, 1)


def mean_loss(view: View, stat: str) -> Array:
    return ratio(view.sum(stat), view.sum("scored"))


def calibration_error(view: View) -> Array:
    row, _, _, gaps = view.totals.histogram("calibration")
    return ratio(view.totals.by_row(row, np.abs(gaps)), view.sum("scored"))
