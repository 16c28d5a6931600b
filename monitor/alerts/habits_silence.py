"""When a feed has been silent for longer than is its habit. Times are in minutes since 1970."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from monitor.columns import Array

HOUR, DAY, WEEK = 60, 24 * 60, 7 * 24 * 60
LEAST = 10  # No shorter silence is an alert.
FIRST_DAY = 26 * HOUR  # Allowed until a whole day has shown which hours are quiet.
_NOTICED = 3  # A shorter gap teaches nothing.
_NEAR = 90  # A gap is a habit for this long before and after its time of day.
_RECENT, _LONGEST = 600, 16  # The gaps that are remembered.
_FRIDAY_MORNING = DAY + 4 * HOUR  # The week starts on Thursday. The weekend may, in Asia, start here.
START, LENGTH, ALERTED = range(3)


class Silence(NamedTuple):
    start: int
    at: int  # When it became an alert, or ended.
    over: bool
    usual: int  # The longest gap that is a habit at this time.
    before: Array  # The running totals at `start`.


class Feed:
    def __init__(self, row: int, saved: dict[str, Any] | None) -> None:
        """Its events are counted in this row of the totals."""
        saved, self._row = saved or {}, row
        self.first: int | None = saved.get("first")
        self.last: int = saved.get("last", 0)  # The end of the last minute with events.
        self.totals: Array = saved.get("totals", np.zeros(0))
        self.gaps: Array = saved.get("gaps", np.zeros((3, 0), np.int64))  # The longest to start in each hour.
        self.firing: bool = saved.get("firing", False)
        self.recent = self.gaps  # With all that the last run has seen, which may be more than is remembered.

    def to_save(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("first", "last", "totals", "gaps", "firing")}

    def usual(self, start: int) -> int:
        """The longest gap seen at this time of day or, if it took over a day, of the week."""
        begin, length, alerted = self.gaps
        cycle = np.where(length > FIRST_DAY, WEEK, DAY)
        near = (start - begin + _NEAR) % cycle <= length + 2 * _NEAR
        # An outage teaches nothing, unless it comes again.
        again = np.sort(length[near & (alerted > 0) & (begin > start - 5 * WEEK - 30 * length)])[-2:-1]
        return int(max(length[near & (alerted == 0)].max(initial=0), again.max(initial=0)))

    def _by_chance(self, start: int, totals: Array) -> int:
        """At the mean rate, a silence this long comes once in a million."""
        assert self.first is not None
        return max(LEAST, int(14 * (start - self.first) / max(totals[self._row], 1)))

    def limit(self, start: int, totals: Array, *, knows_days: bool = False) -> int:
        """How long a silence from `start` may last, given the totals then."""
        assert self.first is not None
        age, usual = start - self.first, self.usual(start)
        limit = max(usual + min(3 * usual, max(6 * HOUR, usual // 2)), self._by_chance(start, totals))
        if age >= WEEK or knows_days:
            return limit
        if age < 3 * HOUR:  # One batch, perhaps of a monthly job.
            return 5 * WEEK
        age -= int(self.gaps[LENGTH, self.gaps[LENGTH] > FIRST_DAY].sum())  # A weekend shows no night.
        keeps_hours = age < DAY or self.gaps[LENGTH].max(initial=0) >= 3 * HOUR
        if keeps_hours and (start - _FRIDAY_MORNING) % WEEK < 3 * DAY:
            return max(limit, 4 * DAY)
        return max(limit, FIRST_DAY) if age < DAY else limit

    def run(
        self, minutes: Array, totals: Array, now: int, deadline: Callable[[int, Array], int]
    ) -> Iterator[Silence]:
        """Takes the minutes that had events, and the running totals after each."""
        if self.first is None:
            if not len(minutes):
                return
            self.first = self.last = int(minutes[0])
            self.totals = totals[:, 0]
        starts, ends = np.append(self.last, minutes + 1), np.append(minutes, now)
        known, passed = self.gaps.copy(), []
        for i in (ends - starts >= _NOTICED).nonzero()[0].tolist():
            start, end, before = int(starts[i]), int(ends[i]), totals[:, i - 1] if i else self.totals
            suspect = not self.firing and end - start >= self._by_chance(start, before)
            if suspect and (due := deadline(start, before)) <= end:
                self.firing = True
                yield Silence(start, due, False, self.usual(start), before)
            if i < len(minutes):
                self._remember(start, end - start)
                passed.append((start, end - start, self.firing))
                if self.firing:
                    self.firing = False
                    yield Silence(start, end + 1, True, 0, before)
        self.recent = np.hstack([known, np.array(passed, np.int64).reshape(-1, 3).T])
        if len(minutes):
            self.last, self.totals = int(starts[-1]), totals[:, -1].copy()

    def _remember(self, start: int, length: int) -> None:
        gaps = self.gaps
        if gaps.size and gaps[START, -1] // HOUR == start // HOUR and gaps[ALERTED, -1] == self.firing:
            if length > gaps[LENGTH, -1]:
                gaps[:, -1] = start, length, self.firing
            return
        if gaps.shape[1] >= _RECENT + 100:
            old = gaps[:, :-_RECENT]
            # Seasons and holidays outlast the other gaps.
            longest = np.sort(old[LENGTH].argsort(kind="stable")[-_LONGEST:])
            gaps = np.hstack([old[:, longest[old[LENGTH, longest] > FIRST_DAY]], gaps[:, -_RECENT:]])
        self.gaps = np.hstack([gaps, [[start], [length], [self.firing]]])
