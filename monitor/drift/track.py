"""One signal's recent past against its baseline: when trouble starts, and when it is over.

Time goes in steps: the minutes that have losses. So a century of rare events costs no more than its events.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from monitor.columns import Array, Columns, concat, length, run_starts, spread, take
from monitor.drift.baseline import EXCESS, SUMS, VARIANCE, WEIGHT, Baseline
from monitor.drift.record import STEPS_A_DAY
from monitor.drift.signals import Signal

# Windows of these many steps, each looked at once in its stride. Only a few running sums need be kept.
_LENGTHS = np.array([1, 2, 3, 4, 6, 8, *(n << k for k in range(12) for n in (12, 16))])
_STRIDES = np.array([1] * 6 + [1 << k for k in range(12) for _ in range(2)])
_STEPS_AT_ONCE = 2048
_MONTH = 30 * STEPS_A_DAY
_MARGIN = 1.0  # Calibrated by benchmarks/drift: windows overlap, and baselines are estimates.
_RECOVERED = 8.0  # The log likelihood ratio, of the baseline against the trouble, that ends it.
_SETBACK = 12.0
_CALM_RUNS, _CALM_PAIRS = 40, 72  # The least that a recovery is judged on.


@dataclass
class Trouble:
    since: int  # Steps.
    found: int
    onset: Array  # The running sums at `since`.
    excess: float  # For each unit of weight, when it was found.
    weight: float
    variance: float  # Of a unit of weight, with the wander of a stretch that is long enough to judge.
    calm_since: int
    calm: float = 0.0  # The CUSUM of recovery.
    peak: float = 0.0


class Stretch(NamedTuple):
    since: int
    minutes: int
    sums: Array


class Track:
    def __init__(self, signal: Signal, saved: dict[str, Any] | None = None) -> None:
        saved = saved or {}
        self.signal = signal
        # Marks are the steps, counted from the last reset, at which a window may start.
        self._marks: Array = saved.get("marks", np.zeros(0, np.int64))
        self._times: Array = saved.get("times", np.zeros(0, np.int64))  # When each mark's step ended.
        self._totals: Array = saved.get("totals", np.zeros((SUMS, 0)))  # The running sums at each.
        self.steps: Array = saved.get("steps", np.zeros(0, np.int64))  # Those not yet judged,
        self.sums: Array = saved.get("sums", np.zeros((SUMS, 0)))  # and their own sums.
        self._spare: Columns = saved.get("spare", {})  # Pairs short of a whole block.
        self._skipped: list[list[int]] = saved.get("skipped", [])
        self.trouble = Trouble(**saved["trouble"]) if saved.get("trouble") else None

    def to_save(self) -> dict[str, Any]:
        marks = {"marks": self._marks, "times": self._times, "totals": self._totals}
        waiting = {"steps": self.steps, "sums": self.sums, "spare": self._spare, "skipped": self._skipped}
        return marks | waiting | {"trouble": self.trouble}

    def losses(self, rows: Columns) -> Columns:
        signal = self.signal
        if not signal.block:
            return signal.losses(rows)
        if signal.needs not in rows:
            return {}
        names = ("step", "time", "prediction", "label", "weight", signal.needs)
        known = take({name: rows[name] for name in names if name in rows}, ~np.isnan(rows[signal.needs]))
        rows = concat([self._spare, known])
        whole = length(rows) // signal.block * signal.block
        self._spare = {name: column[whole:].copy() for name, column in rows.items()}
        return signal.losses(take(rows, slice(whole))) if whole else {}

    def add(self, steps: Array, sums: Array) -> None:
        """Steps wait here until they are judged. The first may be the rest of the last one given."""
        if len(self.steps):
            steps = np.concatenate([self.steps, steps])
            starts = run_starts(steps).nonzero()[0]
            steps, sums = steps[starts], np.add.reduceat(np.hstack([self.sums, sums]), starts, 1)
        self._skipped = [period for period in self._skipped if period[1] >= steps[0]]
        self.steps, self.sums = steps, sums
        self._drop_skipped()

    def skip(self, start: int, end: int) -> None:
        """These steps repeat what a quicker signal has already told."""
        self._skipped.append([start, end])
        self._drop_skipped()

    def _drop_skipped(self) -> None:
        for start, end in self._skipped:
            kept = (self.steps < start) | (self.steps > end)
            self.steps, self.sums = self.steps[kept], self.sums[:, kept]

    def _extended(self, count: int) -> tuple[Array, Array, Array]:
        """The marks, times and totals, with one for each of the next `count` steps."""
        marks, times, totals = self._marks, self._times, self._totals
        if not len(marks):
            marks, times, totals = np.zeros(1, np.int64), self.steps[:1], np.zeros((SUMS, 1))
        totals = np.hstack([totals, self.sums[:, :count]])
        np.cumsum(totals[:, len(marks) - 1 :], 1, out=totals[:, len(marks) - 1 :])
        marks = np.concatenate([marks, marks[-1] + 1 + np.arange(count)])
        return marks, np.concatenate([times, self.steps[:count] + 1]), totals

    def next_alarm(self, baseline: Baseline, budget: float, before: int) -> int | None:
        """The end of the first waiting step at which some window is too bad for a healthy model."""
        if not (count := int(self.steps.searchsorted(before))):
            return None
        marks, times, totals = self._extended(count)
        old, now = len(marks) - count, int(marks[-1]) - count
        least = 2 * max(np.log(_MONTH / (2 * STEPS_A_DAY * budget)) + _MARGIN, 1)
        for done in range(now, now + count, _STEPS_AT_ONCE):
            upto = min(done + _STEPS_AT_ONCE, now + count)
            window, end = spread(done // _STRIDES + 1, upto // _STRIDES - done // _STRIDES)
            end *= _STRIDES[window]
            start = end - _LENGTHS[window]
            first, last = start + (old - 1 - now), end + (old - 1 - now)
            earlier = (start < now).nonzero()[0]
            first[earlier] = marks.searchsorted(start[earlier])
            excess, variance = (row[last] - row[first] for row in (totals[EXCESS], totals[VARIANCE]))
            # Chance alone explains nearly every window, and is cheap to work out.
            if not len(odd := (excess * np.abs(excess) > least * variance).nonzero()[0]):
                continue
            first, last = first[odd], last[odd]
            minutes = times[last] - times[first]
            evidence = baseline.evidence(totals[:, last] - totals[:, first], minutes)
            if (over := evidence > _threshold(minutes, marks[last] - marks[first], budget)).any():
                return int(times[last[over].min()])
        return None

    def _calm(self, baseline: Baseline, count: int) -> tuple[Array, Array, Array]:
        """After each of the next steps: the CUSUM of recovery, its peak, and when it last had a setback."""
        trouble = self.trouble
        assert trouble
        sums, ends = self.sums[:, :count], self.steps[:count] + 1
        so_far = (self._totals[:, -1] - trouble.onset)[:, None] + sums.cumsum(1)
        # What set off the alarm was in part bad luck, and overstates the fault.
        shift = (so_far[EXCESS] - trouble.excess * trouble.weight / 2) / so_far[WEIGHT].clip(min=1e-300)
        shift = np.maximum(shift, trouble.excess / 4)
        # Half mended is not mended: test against less than the whole drop, where that does not take long.
        hourly = 60 * trouble.weight / max(trouble.found - trouble.since, 1)
        plain = np.sqrt(2 * _RECOVERED * baseline.unit_variance / hourly + 16 * baseline.wander[-1])
        shift = np.minimum(shift, np.maximum(shift / 8, plain))
        shift = np.maximum(shift, 3 * baseline.blur * baseline.size)  # Less than that is no fault.
        variance = trouble.variance + baseline.jump * shift / 2
        walk = trouble.calm + (shift * (shift / 2 * sums[WEIGHT] - sums[EXCESS]) / variance).cumsum()
        calm = walk - np.minimum.accumulate(walk.clip(max=0))
        # Complex numbers order by both parts, which gives the peak since the last zero.
        zeros = (calm == 0).cumsum()
        peak = np.maximum.accumulate(zeros + 1j * np.maximum(calm, trouble.peak * (zeros == 0))).imag
        steady = (calm > 0) & (peak - calm < _SETBACK)
        return calm, peak, np.maximum.accumulate(np.where(steady, trouble.calm_since, ends))

    def next_recovery(self, baseline: Baseline, before: int, least: int) -> int | None:
        assert self.trouble
        if not (count := int(self.steps.searchsorted(before))):
            return None
        (calm, _, since), ends = self._calm(baseline, count), self.steps[:count] + 1
        # A long incident has lulls, and so have errors that come in runs.
        rows = max(_CALM_RUNS * (baseline.clump - 1), _CALM_PAIRS / (self.signal.block or 1))
        runs = max(rows * baseline.days * STEPS_A_DAY / baseline.rows, least)
        hold = np.maximum((since - self.trouble.since) / 16, runs).clip(5, 14 * STEPS_A_DAY)
        over = (calm > _RECOVERED) & (ends - since >= hold)
        return int(ends[over.argmax()]) if over.any() else None

    def move(self, baseline: Baseline, before: int) -> None:
        """Takes the waiting steps before this one into the past."""
        if not (count := int(self.steps.searchsorted(before))):
            return
        if self.trouble:
            calm, peak, since = self._calm(baseline, count)
            self.trouble.calm, self.trouble.peak = float(calm[-1]), float(peak[-1])
            self.trouble.calm_since = int(since[-1])
        marks, times, totals = self._extended(count)
        # A mark is needed for as long as the longest window that can start on it.
        kept = (
            marks[-1] - marks < 16 * np.where(marks, marks & -marks, _STRIDES[-1]).clip(max=_STRIDES[-1]) + 1
        )
        self._marks, self._times, self._totals = marks[kept], times[kept], totals[:, kept]
        self.steps, self.sums = self.steps[count:].copy(), self.sums[:, count:].copy()

    def begin_trouble(self, baseline: Baseline, now: int) -> None:
        """It began at the mark from which the evidence is strongest."""
        sums, minutes = self._totals[:, -1:] - self._totals[:, :-1], self._times[-1] - self._times[:-1]
        evidence = baseline.evidence(sums, minutes)
        # Wander makes all long stretches look alike. Among those that will do, chance alone picks the start.
        sharpness = sums[EXCESS] ** 2 / sums[VARIANCE] * (evidence >= 0.7 * evidence.max())
        found = sums[:, (best := int(sharpness.argmax()))]
        weight = max(found[WEIGHT], 1e-300)
        part = found * min(1, STEPS_A_DAY / minutes[best])
        dispersion = float(baseline.spread(part, min(minutes[best], STEPS_A_DAY)) / part[VARIANCE])
        self.trouble = Trouble(
            since=int(self._times[best]),
            found=now,
            onset=self._totals[:, best].copy(),
            excess=float(found[EXCESS] / weight),
            weight=float(weight),
            variance=float(found[VARIANCE] / weight * dispersion),
            calm_since=now,
        )

    def since(self, step: int) -> Stretch | None:
        """From the mark that is nearest to this step, until now."""
        if self.trouble and self.trouble.since == step:
            return Stretch(step, int(self._times[-1]) - step, self._totals[:, -1] - self.trouble.onset)
        if len(self._marks) < 2 or self._times[-1] <= step:
            return None
        mark = int(np.abs(self._times[:-1] - step).argmin())
        since = int(self._times[mark])
        return Stretch(since, int(self._times[-1]) - since, self._totals[:, -1] - self._totals[:, mark])

    def next_step(self, earliest: int, before: int) -> int | None:
        """The first end of a waiting step from `earliest` on."""
        first = self.steps.searchsorted(earliest - 1)
        return int(self.steps[first]) + 1 if first < self.steps.searchsorted(before) else None

    def forget(self, before: int) -> None:
        """No window starts before this step any more."""
        kept = slice(min(int(self._times.searchsorted(before)), len(self._times) - 1), None)
        self._marks, self._times, self._totals = self._marks[kept], self._times[kept], self._totals[:, kept]

    def reset(self) -> None:
        """Forgets the past, so that an incident that is over cannot page again."""
        self._marks, self._times, self._totals = self._marks[:0], self._times[:0], self._totals[:, :0]
        self.trouble = None


def _threshold(minutes: Array, steps: Array, budget: float) -> Array:
    """A window that is looked at more often must be rarer. Sparse or long ones get no more than their due."""
    looks = _MONTH / np.minimum(minutes, 60 * steps).clip(1, 2 * STEPS_A_DAY)
    return np.maximum(np.log(looks / budget) + _MARGIN, 1)
