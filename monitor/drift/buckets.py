"""Sums by period of time, which may come in any order and are taken out from the front."""

from collections.abc import Sequence

import numpy as np

from monitor.columns import Array, distinct

Part = Sequence[Array]  # Periods, and a matrix with a column of sums for each.
_MOST_PARTS = 32


def by_period(times: Array, period: int, height: int, values: dict[int, Array | None]) -> Part:
    """Sums `values` into the rows that they are given for; None counts events."""
    first, last = int(times.min()) // period, int(times.max()) // period
    if first == last:
        sums = np.zeros((height, 1))
        for row, column in values.items():
            sums[row] = len(times) if column is None else column.sum()
        return np.array([first]), sums
    periods, number = distinct(times // period)
    sums = np.zeros((height, len(periods)))
    for row, column in values.items():
        sums[row] = np.bincount(number, column)
    return periods, sums


def added(parts: Sequence[Part]) -> Part:
    periods, number = distinct(np.concatenate([part[0] for part in parts]))
    return periods, np.array([np.bincount(number, row) for row in np.hstack([part[1] for part in parts])])


class Buckets:
    def __init__(self, height: int, saved: Part | None) -> None:
        self._parts: list[Part] = [saved or (np.zeros(0, np.int64), np.zeros((height, 0)))]

    def add(self, periods: Array, sums: Array) -> None:
        self._parts.append((periods, sums))
        if len(self._parts) > _MOST_PARTS:
            self.all()

    def all(self) -> Part:
        if len(self._parts) > 1:
            self._parts = [added(self._parts)]
        return self._parts[0]

    def take(self, before: int) -> Part:
        periods, sums = self.all()
        count = periods.searchsorted(before)
        self._parts = [(periods[count:].copy(), sums[:, count:].copy())]
        return periods[:count], sums[:, :count]
