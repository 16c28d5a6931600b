"""One rolling window: its total in memory, and on disk the buckets that will leave it."""

from collections import defaultdict
from collections.abc import Iterable

from monitor.config.model import window_length
from monitor.state.store import Shelf
from monitor.times import DAY, FOREVER, MINUTE, SECOND
from monitor.windows.tally import EMPTY, Tally, merge

_STEPS = [seconds * SECOND for seconds in range(1, 86401) if 86400 % seconds == 0]
_UNSAVED = 500_000  # Entries that may wait in memory for a checkpoint.


def step_of(length: int) -> int:
    """The longest step, of at most a sixtieth of the window, that divides both it and a day."""
    return max(s for s in _STEPS if s <= min(max(length // 60, SECOND), DAY) and length % s == 0)


class Window:
    """Bucket b holds the times [b * step, (b + 1) * step). The window holds the buckets `first` to `last`."""

    def __init__(self, name: str, shelf: Shelf, since: int) -> None:
        """A window that is new holds nothing from before `since`."""
        self.name, self._shelf = name, shelf
        self.length = window_length(name)
        self.step = step_of(self.length) if self.length else MINUTE
        saved = shelf.get("window") or {}
        self.since: int = saved.get("since", since)
        self.first, self.last = saved.get("reach", (-FOREVER // self.step, -FOREVER // self.step))
        self._stored = set(saved.get("buckets", ()))
        self._total = [Tally(*total) if (total := shelf.get("total")) else EMPTY]
        self._added: defaultdict[int, list[Tally]] = defaultdict(list)
        self._unsaved = 0
        self._moved, self._changed = not saved, False

    @property
    def start(self) -> int:
        """Nothing before this is held, or ever will be."""
        return max(self.since, self.first * self.step)

    @property
    def total(self) -> Tally:
        if len(self._total) > 1:
            self._total = [merge(self._total)]
        return self._total[0]

    def buckets(self) -> list[int]:
        return sorted(self._stored | self._added.keys())

    def bucket(self, number: int) -> Tally:
        stored = [Tally(*self._shelf.get(str(number)))] if number in self._stored else []
        return merge([*stored, *self._added.get(number, ())])

    def add(self, time: int, tally: Tally) -> None:
        if time < self.start:
            return
        number = time // self.step
        if self.length is None or number <= self.last:
            self._change([tally])
        if self.length is not None:
            self._added[number].append(tally)
            self._unsaved += len(tally.keys) + 50

    def _change(self, tallies: Iterable[Tally]) -> None:
        self._total += tallies
        self._changed = True

    def settle(self) -> None:
        """Bounds the memory that unmerged additions take."""
        if sum(len(tally.keys) + 50 for tally in self._total[1:]) > len(self._total[0].keys) + 20_000:
            self._total = [self.total]
        if self._unsaved > _UNSAVED:
            self._store_buckets()

    def advance(self, clock: int) -> bool:
        """Returns whether it moved. At a step boundary no step is open."""
        if self.length is None:
            return False
        first, last = (clock - self.length) // self.step, (clock - 1) // self.step
        if (first, last) == (self.first, self.last):
            return False
        if anew := first > self.last:
            self._total, self._changed = [EMPTY], True
        for number in self.buckets():
            if number < first:
                if number <= self.last and not anew:
                    self._change([self.bucket(number).negated()])
                self._forget(number)
            elif self.last < number <= last:
                self._change([self.bucket(number)])
        self.first, self.last, self._moved = first, last, True
        self.settle()
        return True

    def replace_total(self, total: Tally) -> None:
        self._total, self._changed = [total], True

    def _forget(self, number: int) -> None:
        self._added.pop(number, None)
        if number in self._stored:
            self._stored.remove(number)
            self._shelf.delete(str(number))

    def _store_buckets(self) -> None:
        for number in self._added:
            self._shelf.put(str(number), self.bucket(number))
            self._stored.add(number)
            self._moved = True
        self._added.clear()
        self._unsaved = 0

    def save(self) -> None:
        self._store_buckets()
        if self._changed:
            self._shelf.put("total", self.total)
        if self._moved:
            reach = self.first, self.last
            self._shelf.put("window", {"since": self.since, "reach": reach, "buckets": sorted(self._stored)})
        self._moved = self._changed = False
