"""Metrics of the confusion matrix, for two classes or many."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from monitor.columns import Array, Columns
from monitor.metrics.view import View, ratio
from monitor.windows.sums import Addend


def collect(pairs: Columns) -> Iterator[Addend]:
    actual, predicted = pairs["label"].astype(np.int64), pairs["prediction"].astype(np.int64)
    yield Addend({"confusion": pairs["weight"]}, minor=predicted, major=actual)


class Confusion:
    """`actual`, `predicted` and `right` have a row for each row of the view, and a column for each class."""

    def __init__(self, view: View, stat: str = "confusion") -> None:
        self._view = view
        self.cells = row, actual, predicted, weight = view.totals.histogram(stat)
        shape = view.totals.size, max(len(view.classes), 1)
        self.actual, self.predicted, self.right = (
            np.bincount(row * shape[1] + code, values, shape[0] * shape[1]).reshape(shape).astype(np.float64)
            for code, values in (
                (actual, weight),
                (predicted, weight),
                (actual, weight * (actual == predicted)),
            )
        )
        self.total = self.actual.sum(axis=1)

    @cached_property
    def precision(self) -> Array:
        return ratio(self.right, self.predicted)

    @cached_property
    def recall(self) -> Array:
        return ratio(self.right, self.actual)

    @cached_property
    def f1(self) -> Array:
        return ratio(2 * self.right, self.actual + self.predicted)

    def accuracy(self) -> Array:
        return ratio(self.right.sum(axis=1), self.total)

    def majority_accuracy(self) -> Array:
        return ratio(self.actual.max(axis=1), self.total)

    def balanced_accuracy(self) -> Array:
        return _average(self.recall, self.actual > 0)

    def macro(self, by_class: Array) -> Array:
        return _average(by_class, self.actual + self.predicted > 0)

    def weighted(self, by_class: Array) -> Array:
        return _average(by_class, self.actual)

    @cached_property
    def _beyond_chance(self) -> Array:
        return self.right.sum(axis=1) * self.total - (self.actual * self.predicted).sum(axis=1)

    def mcc(self) -> Array:
        spreads = _unlike(self.actual, self.actual) * _unlike(self.predicted, self.predicted)
        return ratio(self._beyond_chance, np.sqrt(spreads))

    def kappa(self) -> Array:
        return ratio(self._beyond_chance, _unlike(self.actual, self.predicted))

    def _mean_distance(self, power: int) -> Array:
        row, actual, predicted, weight = self.cells
        scale = self._view.classes.values()
        distances = weight * np.abs(scale[actual] - scale[predicted]) ** power
        return ratio(self._view.totals.by_row(row, distances), self.total)

    def mae(self) -> Array:
        return self._mean_distance(1)

    def weighted_kappa(self) -> Array:
        """By chance, the mean squared distance is both variances and the square of the means' difference."""
        scale = self._view.classes.values()
        shares = [ratio(side, side.sum(axis=1, keepdims=True)) for side in (self.actual, self.predicted)]
        means = [(share * scale).sum(axis=1) for share in shares]
        variances = [(s * (scale - m[:, None]) ** 2).sum(axis=1) for s, m in zip(shares, means, strict=True)]
        return 1 - ratio(self._mean_distance(2), variances[0] + variances[1] + (means[0] - means[1]) ** 2)


def _average(by_class: Array, weights: Array) -> Array:
    return ratio((np.where(np.isnan(by_class), 0, by_class) * weights).sum(axis=1), weights.sum(axis=1))


def _unlike(a: Array, b: Array) -> Array:
    """The weight of the ways to draw different classes from `a` and from `b`."""
    return (a * (b.sum(axis=1, keepdims=True) - b)).sum(axis=1)
