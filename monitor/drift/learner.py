"""One signal's baseline: learned, lengthened while all is well, and frozen. It never rolls."""

from typing import NamedTuple

import numpy as np

from monitor.columns import Array, Columns, length, take
from monitor.drift.baseline import Baseline, fit, how_much_worse
from monitor.drift.mistakes import worth_by_cell
from monitor.drift.record import STEPS_A_DAY, Table, cell_of, day_of, first_settled_day, tabulate, without
from monitor.drift.signals import Signal
from monitor.state.store import Shelf

WEEK = 7 * STEPS_A_DAY
_SHARP = 0.06  # The blur at which four weeks are enough.
_PLENTY = 5000  # Pairs at which a year is enough, however blurred.
# Standard deviations. Worse days than that are not learned from, lest a slow decay become normal.
_SUSPECT = 2.0
_BY_MINUTE = 2 * STEPS_A_DAY  # For so long each minute is recorded, to learn how it flickers.
_KEPT_DAYS = 60  # Of the days outside the baseline, so that `since` can be set to a recent date.


class Plan(NamedTuple):
    """In steps."""

    length: int | None
    since: int | None


class Learner:
    def __init__(self, signal: Signal, plan: Plan, shelf: Shelf, not_before: int) -> None:
        self.signal, self._plan, self._shelf = signal, plan, shelf
        saved = shelf.get("learner") or {}
        self._cells = Table(shelf.shelf("cells"), saved.get("cells", []))
        self._steps = Table(shelf.shelf("steps"), saved.get("steps", []))
        self.not_before: int = saved.get("not_before", not_before)
        self.start: int | None = saved.get("start")
        self.end: int | None = saved.get("end")  # Of the live pairs in the baseline.
        self._first_minute: int | None = saved.get("first_minute")
        self._due: int = saved.get("due", not_before)  # The next review waits for this step,
        self._need: float = saved.get("need", 0)  # and for this many of the feed's rows.
        self._seen: float = saved.get("seen", 0)
        self._rows: float = saved.get("rows", 0)  # Of losses.
        self._worth: Array = saved.get("worth", np.zeros((2, 4)))
        self._left_out: list[list[int]] = saved.get("left_out", [])
        self.learned = Baseline(**fields) if (fields := shelf.get("baseline")) else None
        self.reference: Baseline | None = None
        before = Plan(*saved.get("plan", plan))
        self.restarted = before.since != plan.since
        if self.restarted:
            self._start_again()
        if before != plan and self.start is not None:
            self._due, self._need = self.start + (plan.length or WEEK), 0

    @property
    def baseline(self) -> Baseline | None:
        return self.learned or self.reference

    def _start_again(self) -> None:
        """From the whole days since the new date that are still on record."""
        cells, since = self._cells.read(), self._plan.since
        cells = take(cells, day_of(cells) * STEPS_A_DAY >= since) if cells and since is not None else cells
        self._cells.replace(cells)
        self._steps.replace({})
        self._shelf.delete("baseline")
        self.start = int(day_of(cells).min()) * STEPS_A_DAY if length(cells) else None
        self._rows = float(cells["rows"].sum()) if cells else 0
        self._seen = self._rows * (self.signal.block or 1)
        self.learned, self.end, self._first_minute, self._left_out = None, None, None, []

    def save(self) -> None:
        tables = {"cells": self._cells.sizes, "steps": self._steps.sizes, "first_minute": self._first_minute}
        times = {"not_before": self.not_before, "start": self.start, "end": self.end, "due": self._due}
        counts = {"need": self._need, "seen": self._seen, "rows": self._rows, "worth": self._worth}
        self._shelf.put("learner", tables | times | counts | {"left_out": self._left_out, "plan": self._plan})

    def _from(self, steps: Array) -> int:
        since = self.not_before if self._plan.since is None else max(self._plan.since, self.not_before)
        return int(steps.searchsorted(since))

    def next_review(self, steps: Array) -> int | None:
        """Given the steps of the feed's coming rows. None: not before more rows than these have come."""
        steps = steps[self._from(steps) :]
        if self.start is None:
            if not len(steps):
                return None
            self.start = int(steps[0])
            self._due = self.start + (self._plan.length or WEEK)
            self._need = self.signal.fewest * (self.signal.block or 1)
        if (short := int(self._need - self._seen)) > 0:
            if short > len(steps):
                return None
            self._due, self._need = max(self._due, int(steps[short - 1]) + 1), 0
        return self._due

    def record(self, steps: Array, losses: Columns) -> None:
        self._seen += len(steps) - self._from(steps)
        if not length(losses) or not length(losses := take(losses, slice(self._from(losses["step"]), None))):
            return
        self._cells.add(table := tabulate(losses, cell_of(losses), self.learned.floor if self.learned else 0))
        self._rows += float(table["rows"].sum())
        self._worth = self._worth + worth_by_cell(losses)
        if self._first_minute is None:
            self._first_minute = int(losses["step"][0])
        if early := int(losses["step"].searchsorted(self._first_minute + _BY_MINUTE)):
            self._steps.add(tabulate(take(losses, slice(early)), losses["step"][:early]))

    def leave_out(self, start: int, end: int) -> None:
        self._left_out.append([start, end])

    def review(self, now: int, *, troubled: bool) -> bool:
        """Whether there is a new baseline."""
        frozen = self._is_frozen()
        self._due = now + (4 * WEEK if frozen else WEEK if self.learned else 1)
        self._need = self._seen + 1 + (0 if frozen else self._seen // (4 if self.learned else 8))
        if not length(cells := self._cells.read()):
            return False
        if frozen or troubled:
            self._forget(cells, now)
            return False
        cells = without(cells, self._left_out)
        if cells["rows"].sum() < self.signal.fewest:
            return False
        if not (self.learned or self._plan.length) and self._wait_for_slow_labels(cells):
            return False
        if self.learned and self.end is not None:
            new = take(cells, day_of(cells) > self.end // STEPS_A_DAY)
            if not length(new) or how_much_worse(self.learned, new) > _SUSPECT:
                return False
        if steps := self._steps.read():
            for start, end in self._left_out:
                steps = take(steps, (steps["period"] < start) | (steps["period"] > end))
        if (baseline := fit(self.signal.kind, cells, steps)) is None:
            return False
        baseline.worth = self._worth
        self.learned, self.end, self._due = baseline, now, now + WEEK
        self._shelf.put("baseline", baseline)
        if self._is_frozen():
            self._steps.replace({})
        return True

    def _wait_for_slow_labels(self, cells: Columns) -> bool:
        """Starts later, if the first days held only the quick ones."""
        if (first := first_settled_day(cells)) == day_of(cells).min():
            return False
        self._cells.replace(take(cells, day_of(cells) >= first))
        self._steps.replace({})
        self.start, self._first_minute = first * STEPS_A_DAY, None
        self._due, self._need = max(self._due, self.start + WEEK), 0
        return True

    def _is_frozen(self) -> bool:
        if self.learned is None or self.start is None or self.end is None:
            return False
        span, pairs = self.end - self.start, self.learned.rows * (self.signal.block or 1)
        if self._plan.length:
            return span >= self._plan.length
        sharp = self.learned.days >= 28 and self.learned.blur <= _SHARP
        return sharp or (span >= 52 * WEEK and pairs >= _PLENTY)

    def _forget(self, cells: Columns, now: int) -> None:
        if self.end is not None:
            old = (day_of(cells) > self.end // STEPS_A_DAY) & (
                day_of(cells) < now // STEPS_A_DAY - _KEPT_DAYS
            )
            if old.any():
                self._cells.replace(take(cells, ~old))
            self._left_out = [
                p for p in self._left_out if p[0] <= self.end or p[1] >= now - _KEPT_DAYS * STEPS_A_DAY
            ]

    def progress(self, now: int) -> float:
        if self.baseline or self.start is None:
            return float(self.baseline is not None)
        elapsed = (now - self.start) / (self._plan.length or WEEK)
        return max(0, min(elapsed, self._rows / self.signal.fewest, 0.99))
