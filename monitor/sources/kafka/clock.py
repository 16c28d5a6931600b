"""How far in time a partition has been read. A model's clock is the least of its partitions'."""

from collections import deque

import numpy as np

from monitor.columns import Array
from monitor.times import FOREVER

UNKNOWN = -FOREVER
_RECENT = 1000  # Events in the median.
_ENOUGH = 9  # With fewer, a stray timestamp or two could be the median.
_SAMPLES = 600


class PartitionClock:
    def __init__(self) -> None:
        self.passed = UNKNOWN  # All that was written before this wall time has been read.
        self.stride = 0  # How far the last read moved the event time.
        self._sampled = self._median = UNKNOWN
        self._samples: deque[tuple[int, int]] = deque()
        self._recent: Array = np.empty(0, np.int64)

    @property
    def time(self) -> int:
        """Never past the last sample: of later times the broker has told us nothing."""
        return max(self.passed, min(self._median, self._sampled))

    def sample(self, wall: int, end: int) -> None:
        self._sampled = wall
        while self._samples and (self._samples[-1][1] >= end or len(self._samples) >= _SAMPLES):
            self._samples.pop()
        self._samples.append((wall, end))

    def reach(self, position: int) -> None:
        while self._samples and self._samples[0][1] <= position:
            self.passed = self._samples.popleft()[0]

    def observe(self, times: Array) -> None:
        self._recent = np.concatenate([self._recent, times[-_RECENT:]])[-_RECENT:]
        if len(self._recent) >= _ENOUGH:
            before, self._median = self._median, median(self._recent)
            if before == UNKNOWN:  # With no stride, each partition would in turn be read far ahead alone.
                quartile = median(self._recent[self._recent <= self._median])
                before = self._median - 4 * (self._median - quartile)
            self.stride = max(0, self._median - before)


def median(times: Array) -> int:
    middle = (len(times) - 1) // 2
    return int(np.partition(times, middle)[middle])
