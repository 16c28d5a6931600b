"""One rolling window: its total in memory, and on disk the buckets that will leave it."""

from collections.abc import Iterable

from monitor.config.model import window_length
from monitor.state.store import Shelf
from monitor.times import FOREVER, MINUTE, SECOND
from monitor.windows.buckets import Buckets, Combine
from monitor.windows.tally import EMPTY, Tally, merge

_STEPS = [seconds * SECOND for seconds in range(1, 86401) if 86400 % seconds == 0]


def step_of(length: int, parts: int = 60) -> int:
    """The longest step that divides both the length, into at least so many parts, and a day."""
    return max(s for s in _STEPS if s == SECOND or (s <= length // parts and length % s == 0))


class Window:
    """Bucket b holds the times [b * step, (b + 1) * step). The window holds the buckets `first` to `last`."""

    def __init__(self, name: str, shelf: Shelf, since: int, combine: Combine) -> None:
        """A window that is new holds nothing from before `since`."""
        self.name, self._shelf, self._combine = name, shelf, combine
        self.length = window_length(name)
        self.step = step_of(self.length) if self.length else MINUTE
        self.buckets = Buckets(shelf, combine)
        saved = shelf.get("window") or {}
        self.since: int = saved.get("since", since)
        self.first, self.last = saved.get("reach", (-FOREVER // self.step, -FOREVER // self.step))
        self._stored = Buckets(shelf.shelf("total"), combine)  # As its only bucket.
        self._total = self._stored.get(0)
        self._unmerged: list[Tally] = []
        self._unsaved: list[Tally] | None = []  # None: it is cheaper to store the total anew.
        self._waiting, self._moved = 0, not saved

    @property
    def start(self) -> int:
        """Nothing before this is held, or ever will be."""
        return max(self.since, self.first * self.step)

    @property
    def total(self) -> Tally:
        if self._unmerged:
            added = self._combine(self._unmerged)
            self._total, self._unmerged, self._waiting = self._combine([self._total, added]), [], 0
            if self._unsaved is not None:
                unsaved = self._combine([*self._unsaved, added])
                self._unsaved = [unsaved] if 4 * len(unsaved.keys) < len(self._total.keys) else None
        return self._total

    def add(self, time: int, tally: Tally) -> None:
        if time < self.start:
            return
        number = time // self.step
        if self.length is None or number <= self.last:
            self._change([tally])
        if self.length is not None:
            self.buckets.add(number, tally)

    def _change(self, tallies: Iterable[Tally]) -> None:
        for tally in tallies:
            self._unmerged.append(tally)
            self._waiting += len(tally.keys) + 50
            if self._waiting > 2 * len(self._total.keys) + 50_000:
                self.replace_total(self.total)

    def advance(self, clock: int) -> bool:
        """Returns whether it moved. At a step boundary no step is open."""
        if self.length is None:
            return False
        first, last = (clock - self.length) // self.step, (clock - 1) // self.step
        if (first, last) == (self.first, self.last):
            return False
        numbers = self.buckets.numbers()
        leaving = [number for number in numbers if number < first]
        if first > self.last or (leaving and self._combine is not merge):  # Only exact sums can be undone.
            self.replace_total(EMPTY)
            self._change(self.buckets.get(number) for number in numbers if first <= number <= last)
        else:
            self._change(self.buckets.get(number).negated() for number in leaving)
            self._change(self.buckets.get(number) for number in numbers if self.last < number <= last)
        for number in leaving:
            self.buckets.forget(number)
        self.first, self.last, self._moved = first, last, True
        return True

    def replace_total(self, total: Tally) -> None:
        self._total, self._unmerged, self._waiting, self._unsaved = total, [], 0, None

    def save(self) -> None:
        self.buckets.save()
        total = self.total
        if self._unsaved is None:
            self._stored.forget(0)
        for tally in [total] if self._unsaved is None else self._unsaved:
            self._stored.add(0, tally)
        self._stored.save()
        if self._moved:
            self._shelf.put("window", {"since": self.since, "reach": (self.first, self.last)})
        self._moved, self._unsaved = False, []
