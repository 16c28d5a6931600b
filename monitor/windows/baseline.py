"""The sums of a model's first days, which estimates, input drift and diagnosis compare with."""

from bisect import bisect_right
from collections.abc import Callable

import xxhash

from monitor.config.drift import Drift
from monitor.state.store import Shelf
from monitor.times import DAY, FOREVER, SECOND, from_datetime
from monitor.windows.buckets import Buckets, Combine
from monitor.windows.tally import EMPTY, Tally
from monitor.windows.window import step_of

STEPS = 7 * 24  # So the default baseline goes by hours.
_LONGEST_PERIOD = 32  # Times the first.
_STEPS_KEPT = 4 * STEPS  # Enough to show a daily and a weekly rhythm.


def _length(drift: Drift) -> int:
    return (drift.baseline or 7 * DAY) // SECOND * SECOND


def baseline_step(drift: Drift) -> int:
    return step_of(_length(drift), STEPS)


def checksum(total: Tally) -> str:
    return xxhash.xxh3_64_hexdigest(total.keys.tobytes() + total.sums.tobytes())


class Baseline:
    """It grows by whole periods, each begun by the first row that counts, until it has enough."""

    def __init__(
        self, drift: Drift, shelf: Shelf, combine: Combine, since: int, progress: Callable[[Tally], float]
    ) -> None:
        """`progress` says what share of enough a tally holds; 0 if none of its rows count."""
        self._shelf, self._combine, self._progress = shelf, combine, progress
        self.length, self.step = _length(drift), baseline_step(drift)
        asked = from_datetime(drift.since) if drift.since else -FOREVER
        self._definition = [self.length, asked]
        saved = shelf.get("baseline") or {}
        if new := saved.get("definition") != self._definition:
            shelf.clear()
            saved = {}
        self.is_new, self.asked = new, asked
        self.start: int = saved.get("start", max(since, asked))  # Of the rows that it still takes.
        self.periods: list[list[int]] = saved.get("periods", [])
        self._first: int = saved.get("first", FOREVER)  # The time of the next period's first row.
        self._tainted: bool = saved.get("tainted", False)
        self.total = Tally(*total) if (total := shelf.get("total")) else EMPTY
        self.buckets = Buckets(shelf, combine)
        self._changed, self.grew = new, False
        self._seed = checksum(self.total)

    @property
    def edition(self) -> list[int | str]:
        """Changes whenever the total does."""
        return [*self._definition, len(self.periods) or self._seed]

    def seed(self, total: Tally) -> None:
        """Stands in until the first period is over."""
        if not self.periods and checksum(total) != self._seed:
            self.set_total(total)
            self._seed = checksum(total)

    def add(self, time: int, tally: Tally) -> None:
        if time >= self.start:
            self.buckets.add(time // self.step, tally)
            if time < self._first and self._progress(tally) > 0:
                self._first, self._changed = time, True

    def due(self, coming: int = FOREVER) -> int:
        """When the next period ends, if a row that counts is `coming` at that time."""
        so_far = sum(end - start for start, end in self.periods)
        length = min(max(so_far, self.length), _LONGEST_PERIOD * self.length)
        return min(self._first, coming) // self.step * self.step + length

    def taint(self) -> None:
        """The model is in trouble, so the period that is open must not join those before it."""
        if self.periods and self.start < FOREVER and not self._tainted:
            self._tainted = self._changed = True

    def advance(self, clock: int) -> bool:
        """Returns whether the total grew. Its steps can be read until the next call."""
        self.grew = False
        if (end := self.due()) > clock:
            self._prune(clock)
            return False
        numbers = self.buckets.numbers()
        period = [number for number in numbers if self._first // self.step <= number < end // self.step]
        kept = 0 if self._tainted else max(0, _STEPS_KEPT - len(self._folded()))
        if not self._tainted:
            before = [self.total] if self.periods else []
            self.periods.append([self._first // self.step * self.step, end])
            self.set_total(self._combine([*before, *map(self.buckets.get, period)]))
        for number in (
            *period[kept:],
            *(n for n in numbers if self.start <= n * self.step < self._first - self.step),
        ):
            self.buckets.forget(number)
        self.grew, self._tainted, self._changed = not self._tainted, False, True
        self.start = FOREVER if self._progress(self.total) >= 1 else end
        later = (number for number in self.buckets.numbers() if number * self.step >= self.start)
        self._first = next((n * self.step for n in later if self._progress(self.buckets.get(n)) > 0), FOREVER)
        return self.grew

    def _prune(self, clock: int) -> None:
        """A model that gets no labels must not fill the disk while it waits for them."""
        if self._first == FOREVER:
            frozen, oldest = self.start == FOREVER, clock - self.length
            for number in self.buckets.numbers():
                if frozen or self.start <= number * self.step < oldest:
                    self.buckets.forget(number)

    def _folded(self) -> list[int]:
        edges = [time // self.step for period in self.periods for time in period]
        return [number for number in self.buckets.numbers() if bisect_right(edges, number) % 2]

    def steps(self) -> list[tuple[int, Tally]]:
        """The first of those that the total holds."""
        return [(number, self.buckets.get(number)) for number in self._folded()]

    def set_total(self, total: Tally) -> None:
        self.total, self._changed = total, True
        self._shelf.put("total", total)

    def save(self) -> None:
        self.buckets.save()
        if self._changed:
            times = {"start": self.start, "periods": self.periods, "first": self._first}
            self._shelf.put("baseline", times | {"definition": self._definition, "tainted": self._tainted})
            self._changed = False
