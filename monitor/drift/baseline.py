"""One signal's normal: what to expect of it, how it scatters, and how it wanders while all is well."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.columns import Array, Columns, distinct, length, run_starts
from monitor.drift.profile import Profile, fit_profile
from monitor.drift.record import SLOTS, STEPS_A_DAY, above, day_and_slot, delays, slot_of
from monitor.drift.signals import Kind

LEAST_WANDER = 0.03  # Of the mean size of a loss. Nothing real holds stiller, and nobody wakes for less.
_BLIP = 0.15  # The same, for a single minute.
_UNSEEN_CYCLE = 0.07  # The same, within a day, where the baseline is too short to have shown a daily cycle.
_WANDER_MARGIN = 2.0  # The future wanders more than a short past shows.
_FEWEST_BLOCKS = 6
_FEWEST_FOR_PROFILE = 50  # Losses that are not zero.
_BEYOND = {"outliers": 1, "extremes": 4}  # Times the 99.9th percentile.
_NEIGHBOURS = 48  # Rows.

# The sums that a stretch of losses is judged by.
COUNT, WEIGHT, EXCESS, VARIANCE, DOUBT, RAW, EXPECTED, EVENTS, DELAY = range(SUMS := 9)


@dataclass
class Baseline:
    kind: str
    low: float  # Losses are held between these.
    high: float
    mean: float  # Of the held losses, for each unit of weight.
    raw_mean: float
    size: float  # The mean absolute loss.
    weight: float
    rows: float
    days: int  # With data.
    level: Array  # By slot.
    doubt: Array
    variance: Array  # Of one row, by slot.
    unit_variance: float  # Of one unit of weight.
    jump: float  # The size of the single losses that make up the variance; it sets the length of the tail.
    heft: float  # The sampling weight of the rows that make up the variance.
    clump: float  # How many neighbouring rows say no more than one would, as errors hours apart may.
    scales: Array  # Logarithms of weights, and
    wander: Array  # the variance of the true level over a stretch of that weight.
    worth: Array = field(default_factory=lambda: np.zeros((2, 4)))  # An outcome's, by cell.

    def sums(self, losses: Columns) -> tuple[Array, Array]:
        """The steps that have losses, and a column of sums for each."""
        starts = run_starts(losses["step"]).nonzero()[0]
        x, d, w = losses["x"], losses.get("d"), losses.get("w")
        raw, weight, slot = x, d, slot_of(losses["time"])
        if self.kind in _BEYOND:
            raw = x = x >= self.high
        elif self.kind in ("size", "signed"):
            x = x.clip(self.low, self.high)
            # Keeps running sums exact.
            raw = raw.clip(-1e9 * self.size, 1e9 * self.size) if self.size else raw
            if d is not None:
                weight = d * _shrinking(x, losses["x"])
        variance = self.variance[slot]
        if d is not None and self.kind == "size":
            variance = variance * np.maximum(1, d * self.rows / self.weight)

        n = losses.get("n")
        events = w if n is None else n

        def total(values: Array) -> Array:
            return np.add.reduceat(values if events is None else values * events, starts, dtype=np.float64)

        def weighted(values: Array) -> Array:
            return total(values if weight is None else values * weight)

        sums = np.zeros((SUMS, len(starts)))
        sums[COUNT] = np.append(starts[1:], len(x)) - starts if n is None else np.add.reduceat(n, starts)
        sums[EVENTS] = sums[COUNT] if w is None else np.add.reduceat(w, starts)
        sums[DELAY] = total(delays(losses))
        sums[WEIGHT] = sums[EVENTS] if weight is None else total(weight)
        sums[EXPECTED], sums[RAW] = weighted(self.level[slot]), total(x)
        sums[EXCESS] = sums[RAW] - sums[EXPECTED]
        # Weights often follow the loss, so a few light rows say no more than any other few.
        sums[VARIANCE] = np.add.reduceat(variance if n is None else variance * n, starts)
        if w is not None:  # A row that stands for more than usual brings its own variance.
            expected = self.level[slot] if weight is None else self.level[slot] * weight
            sums[VARIANCE] += total((w - self.heft).clip(min=0) * (x - expected) ** 2)
        if raw is not x:  # A ratio's row was shrunk as a whole, so its figure needs no undoing.
            sums[RAW] = total(raw if d is None else x)
        if self.doubt.any():
            sums[DOUBT] = weighted(self.doubt[slot])
        return losses["step"][starts], sums

    def spread(self, sums: Array, minutes: Array | float) -> Array:
        """The variance of a healthy stretch's excess: chance, the baseline's own error, and wander."""
        weight = np.maximum(sums[WEIGHT], 1e-300)
        if self.days >= 3:  # A burst of labels speaks for the time over which their predictions were made.
            minutes = np.maximum(minutes, weight / self.weight * self.days * STEPS_A_DAY)
        wander = np.interp(np.log(weight), self.scales, self.wander) + (_BLIP * self.size) ** 2 / minutes
        if self.days < 3:
            wander = wander + (_UNSEEN_CYCLE * self.size) ** 2 * np.exp(-minutes / 1440)
        return sums[VARIANCE] * (1 + weight / self.weight) + weight**2 * wander + sums[DOUBT] ** 2

    def evidence(self, sums: Array, minutes: Array | float) -> Array:
        """Minus the log of the chance of such an excess, by a Poisson tail of that variance and skew."""
        excess, spread = sums[EXCESS].clip(min=0), self.spread(sums, minutes)
        jump = self.jump * (1 + 1.3 * (spread / sums[VARIANCE] - 1))
        u = np.maximum(excess * jump / spread, 1e-4)
        return excess**2 / spread * ((1 + u) * np.log1p(u) - u) / u**2

    @property
    def floor(self) -> float:
        """No limit will be set among losses smaller than this."""
        if self.kind in _BEYOND:
            return self.high / _BEYOND[self.kind] / 8
        return self.size / 2 if self.kind in ("size", "signed") else 0.0

    @property
    def blur(self) -> float:
        """How uncertain the level stays however long one looks, relative to the size of a loss."""
        return (
            float(np.sqrt(self.unit_variance / self.weight + self.wander[-1]) / self.size)
            if self.size
            else 0.0
        )


def _shrinking(held: Array, x: Array) -> Array:
    return np.divide(held, x, out=np.ones(len(x)), where=held != x)


def _cap(bins: Array, rows: Array, weight: Array, mean: Array) -> int:
    """The highest bin that is left alone: the 99th percentile's, or higher if rare losses are what counts."""
    beyond = rows.sum() - rows.cumsum()
    highest = int(np.argmax(beyond <= min(10, 0.01 * rows.sum())))
    held = mean.clip(max=mean[highest])
    lost = (weight * held)[::-1].cumsum()[::-1] - held * weight[::-1].cumsum()[::-1]
    # What lies beyond a zero is all that there is to see.
    fits = (beyond <= 0.01 * rows.sum()) & (lost <= 0.05 * (weight @ np.abs(held)))
    chosen = min(int(np.argmax(fits)), highest)
    return int(bins[min(chosen + (mean[chosen] == 0), len(bins) - 1)])


def _limits(kind: str, table: Columns, is_ratio: bool) -> tuple[float, float]:
    if kind in ("rate", "bounded"):
        return -np.inf, np.inf
    bins, number = distinct(table["bin"])
    rows, weight, total = (np.bincount(number, table[name]) for name in ("rows", "w", "wx"))
    mean = total / weight
    if kind in _BEYOND:
        beyond = rows.sum() - rows.cumsum()
        return 0.0, _BEYOND[kind] * above(int(bins[np.argmax(beyond <= max(0.001 * rows.sum(), 2))]))
    high = above(_cap(bins, rows, weight, mean) + 1)
    low = -above(_cap(-bins[::-1], rows[::-1], weight[::-1], -mean[::-1]) + 1) if kind == "signed" else 0.0
    size = max(abs(low), abs(high))
    if size < 1e-300:  # Only zeros so far, which give no scale. One is as good as any.
        return -1.0 * (kind == "signed"), 1.0
    if is_ratio:
        return -size, size
    # A loss that was always on one side of zero may yet cross it, as when a saving stops.
    return min(low, 0.0), high if high > 1e-300 else size / 2 * (high >= 0)


class _Held(NamedTuple):
    """A table's sums once the losses are held between their limits."""

    y: Array
    w: Array
    q: Array
    xx: Array
    xd: Array
    dd: Array

    def squares(self, level: Array | float) -> Array:
        return (self.xx - 2 * level * self.xd + level**2 * self.dd).clip(min=0)


def _hold(table: Columns, kind: str, low: float, high: float, is_ratio: bool) -> _Held:
    mean, q = table["wx"] / table["w"], table["ww"]
    held = (mean >= high) * 1.0 if kind in _BEYOND else mean.clip(low, high)
    if is_ratio:
        s = _shrinking(held, mean)
        return _Held(
            held * table["w"], table["wd"] * s, q, *(table[n] * s**2 for n in ("wwxx", "wwxd", "wwdd"))
        )
    moved = (held != mean) | (kind in _BEYOND)
    xx, xd = np.where(moved, held**2 * q, table["wwxx"]), np.where(moved, held * q, table["wwxd"])
    return _Held(held * table["w"], table["w"], q, xx, xd, q)


def _wander(excess: Array, variance: Array, weight: Array, sizes: list[int]) -> list[tuple[float, float]]:
    """For blocks of each size: their weight, and the variance of their means that chance does not explain."""
    found = []
    for size in sizes:
        starts = np.arange(0, len(excess), size)
        d, v, w = (np.add.reduceat(column, starts) for column in (excess, variance, weight))
        unexplained = d @ d * len(d) / max(len(d) - 1, 1) - v.sum() - 0.5 * np.sqrt(2 * v @ v)
        found.append((float(w @ w / w.sum()), max(float(unexplained / (w @ w)), 0.0)))
    return found


def _sizes(periods: int, most: int) -> list[int]:
    return [2**k for k in range(30) if 2**k <= min(most, periods // _FEWEST_BLOCKS)]


def _within_hours(table: Columns, held: _Held, variance: float) -> list[tuple[float, float]]:
    """Wander from minute to minute, around the level of the hour."""
    step = distinct(table["period"])[1]
    y, w, q = (np.bincount(step, column) for column in held[:3])
    hour = np.arange(len(y)) // 64
    level = np.bincount(hour, y) / np.bincount(hour, w).clip(min=1e-300)
    return _wander(y - level[hour] * w, variance * q, w, _sizes(len(y), 16)) if w.sum() > 0 else []


def fit(kind: Kind, cells: Columns, steps: Columns, *, timed: bool = True) -> Baseline | None:
    """None if there is nothing to judge by. Unless the pairs are `timed`, their order means nothing."""
    is_ratio = not np.array_equal(cells["w"], cells["wd"])
    low, high = _limits(kind, cells, is_ratio)
    held = _hold(cells, kind, low, high, is_ratio)
    weight, rows = float(held.w.sum()), float(cells["rows"].sum())
    if not weight > 0:
        return None
    mean, size = float(held.y.sum() / weight), float(np.abs(held.y).sum() / weight)
    periods, cell = distinct(cells["period"])
    day, slot = day_and_slot(periods)
    y, w, q = (np.bincount(cell, column) for column in held[:3])

    flat = Profile(np.full(SLOTS, mean), np.zeros(SLOTS))
    shaped = timed and cells["rows"][held.y != 0].sum() >= _FEWEST_FOR_PROFILE
    level, doubt = fit_profile(day, slot, y, w, positive=kind != "signed") if shaped else flat
    # One made-up loss of the worst kind keeps a baseline that has seen none from being sure there are none.
    worst = high if kind in ("size", "signed") else 1.0 if kind != "bounded" else weight / rows
    surprise = (worst - mean * weight / cells["w"].sum()) * cells["w"].sum() / rows
    squares = held.squares(level[slot][cell])
    total = float(squares.sum() + surprise**2)
    if not 0 < total < np.inf:  # As bad as can be, always.
        return None
    variance = np.full(SLOTS, total / q.sum())
    if shaped and squares.any():
        shape = fit_profile(day, slot, np.bincount(cell, squares), q, positive=True).level
        variance *= (shape * q.sum() / squares.sum()).clip(min=0.5)

    jumps = (held.y - mean * held.w) * held.q / cells["w"] ** 2
    third, fourth = squares @ jumps + surprise**3, squares @ jumps**2 + surprise**4
    jump = max(third / total, 0.8 * np.sqrt(max(fourth / total - 3 * total / rows, 0)), 0)

    found = _wander(y - level[slot] * w, variance[slot] * q, w, _sizes(len(y), len(y))) if timed else []
    if timed and length(steps):
        first, slow = found[0] if found else (np.inf, 0.0)
        quick = _within_hours(steps, _hold(steps, kind, low, high, is_ratio), total / q.sum())
        found = [(scale, wander + slow) for scale, wander in quick if scale < first / 2] + found
    scales, wander = np.array(found or [(1.0, 0.0)]).T
    near = scales <= _NEIGHBOURS * weight / rows
    clump = 1 + float((scales * wander)[near].max(initial=0)) * weight / total
    # Outliers are too few to show that they come in runs. The errors as a whole show it.
    if kind == "outliers" and (errors := fit("size", cells, steps, timed=timed)):
        clump = max(clump, errors.clump)
        variance, jump = variance * clump, jump * clump
    wander = np.maximum.accumulate(wander[::-1])[::-1]
    return Baseline(
        kind=kind,
        low=low,
        high=high,
        mean=mean,
        raw_mean=mean if kind in _BEYOND else float(cells["wx"].sum() / cells["wd"].sum()),
        size=size,
        weight=weight,
        rows=rows,
        days=len(np.unique(day)) if timed else 0,
        level=level,
        doubt=doubt,
        variance=variance * q.sum() / rows,
        unit_variance=total / weight,
        jump=float(jump),
        heft=total / float(squares @ (cells["w"] / cells["ww"]) + surprise**2 * rows / cells["w"].sum()),
        clump=clump,
        scales=np.maximum.accumulate(np.log(scales)),
        wander=np.maximum(_WANDER_MARGIN * wander, (LEAST_WANDER * size) ** 2),
    )


def how_much_worse(baseline: Baseline, cells: Columns) -> float:
    """How far some later cells lie above the baseline, in standard deviations."""
    is_ratio = not np.array_equal(cells["w"], cells["wd"])
    held = _hold(cells, baseline.kind, baseline.low, baseline.high, is_ratio)
    slot = day_and_slot(cells["period"])[1]
    sums = np.zeros(SUMS)
    sums[WEIGHT], sums[VARIANCE] = held.w.sum(), cells["rows"] @ baseline.variance[slot]
    return float((held.y.sum() - held.w @ baseline.level[slot]) / np.sqrt(baseline.spread(sums, np.inf)))
