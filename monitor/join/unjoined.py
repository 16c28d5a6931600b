"""Counts the events that are still within `wait` and have found no partner."""

import numpy as np

from monitor.columns import Array
from monitor.times import SECOND


class Unjoined:
    """By steps of event time, so that the count falls by itself as the clock moves."""

    def __init__(self, wait: int, saved: dict[int, int] | None) -> None:
        self._wait, self._step = wait, max(SECOND, wait // 200)
        self.counts = saved or {}
        self._recount()

    def _recount(self) -> None:
        self._oldest, self.total = min(self.counts, default=None), sum(self.counts.values())

    def add(self, times: Array, signs: Array) -> None:
        if not len(times):
            return
        steps = times // self._step
        distinct = np.unique(steps, sorted=True) if steps.min() < steps.max() else steps[:1]
        sums = np.bincount(distinct.searchsorted(steps), signs)
        for step, count in zip(distinct[sums != 0].tolist(), sums[sums != 0].tolist(), strict=True):
            self.counts[step] = self.counts.get(step, 0) + int(count)
        self._recount()

    def advance(self, clock: int) -> None:
        first = (clock - self._wait) // self._step
        if self._oldest is not None and self._oldest < first:
            self.counts = {step: count for step, count in self.counts.items() if step >= first}
            self._recount()
