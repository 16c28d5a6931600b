"""Each hour's predictions, and how many of them have been reported wrong by a given age."""

from typing import Any

import numpy as np

from monitor.columns import Columns, take
from monitor.drift.buckets import Buckets
from monitor.drift.signals import REPORT_AGES
from monitor.times import DAY, FOREVER, HOUR, MINUTE

# REPORTS are by their own hour. WRONG has a row for each age.
PREDICTIONS, OBSERVED, REPORTS, WRONG = range(4)
HEIGHT = WRONG + len(REPORT_AGES)
_WEEK = 7 * 24


class Cohorts:
    def __init__(self, ages: list[int], saved: dict[str, Any] | None) -> None:
        saved = saved or {}
        self._ages = ages
        self.hours = Buckets(HEIGHT, saved.get("hours"))
        self._first: list[int] = saved.get("first", [FOREVER] * 2)  # Hours: of a prediction, of a report.
        self._now: int = saved.get("now", -FOREVER // HOUR)

    def to_save(self) -> dict[str, Any]:
        return {"hours": self.hours.all(), "first": self._first, "now": self._now}

    def ripen(self, clock: int) -> dict[str, Columns]:
        """By feed, the cohorts that have come of age: a row for those reported wrong, one for the rest."""
        if (now := clock // HOUR) == self._now:
            return {}
        self.hours.take(self._now - max([_WEEK, *(age // HOUR for age in self._ages)]) - 1)
        hours, sums = self.hours.all()
        for i, row in enumerate((PREDICTIONS, REPORTS)):
            self._first[i] = int(hours[sums[row] > 0].min(initial=self._first[i]))
        # Before the first report, the label topic may not have been there to read.
        feeds, first = {}, max(self._first[0] + 1, self._first[1])
        for i, age in enumerate(self._ages):
            ripe = (hours >= max(self._now - age // HOUR, first)) & (hours < now - age // HOUR)
            start, wrong = (hours[ripe] * HOUR).repeat(2), sums[WRONG + i, ripe]
            counts = np.column_stack([wrong, sums[OBSERVED, ripe] - wrong]).ravel()
            rows = {"at": start + HOUR + age - MINUTE, "time": start, "wrong": np.arange(len(start)) % 2 == 0}
            feeds[f"reported_wrong_{age // DAY}d"] = take(rows | {"n": counts}, counts > 0)
        self._now = now
        return feeds

    def a_day(self, row: int, time: int) -> float | None:
        """The predictions a day, over the last week's whole days, or else the whole hours so far."""
        now = time // HOUR
        span = min(now - self._first[0] - 1, _WEEK)
        if span < 1:
            return None
        span -= span % 24 if span > 24 else 0
        hours, sums = self.hours.all()
        return float(sums[row, (hours >= now - span) & (hours < now)].sum()) * 24 / span or None
