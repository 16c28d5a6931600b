"""A model's totals over all its life, in a bounded number of steps that widen as it ages."""

import numpy as np

from monitor.columns import Array
from monitor.state.store import Shelf
from monitor.times import DAY
from monitor.windows import tally
from monitor.windows.buckets import Buckets
from monitor.windows.groups import TOTAL

_MOST = 100


class Trend:
    def __init__(self, shelf: Shelf, start: int) -> None:
        self._shelf, self.start = shelf, start
        self.step: int = shelf.get("step") or DAY // 512
        self.buckets = Buckets(shelf, tally.merge)

    def make_room(self, times: Array) -> None:
        numbers, factor = np.union1d(self.buckets.numbers(), times // self.step), 1
        while len(np.unique(numbers // factor)) > _MOST:
            factor *= 2
        if factor > 1:
            for number, held in [(number, self.buckets.pop(number)) for number in self.buckets.numbers()]:
                self.buckets.add(number // factor, held)
            self.step *= factor
            self._shelf.put("step", self.step)

    def add(self, time: int, added: tally.Tally) -> None:
        self.buckets.add(time // self.step, added.of_group(TOTAL))

    def save(self) -> None:
        self.buckets.save()
