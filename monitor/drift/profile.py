"""The habits of a loss over the day and the week. A habit is kept only as far as it stands out from noise."""

from typing import NamedTuple

import numpy as np

from monitor.columns import Array, distinct
from monitor.drift.record import SLOTS

_SLOT = np.arange(SLOTS)
_HOUR: Array = _SLOT % 24
_NEIGHBOURS: Array = (np.arange(24)[:, None] + [-3, -2, 2, 3]) % 24
_SATURDAY = 48


def _wave(period: float) -> Array:
    angle = 2 * np.pi * _SLOT / period
    return np.stack([np.sin(angle), np.cos(angle)], 1)


_DAILY = [_wave(24), _wave(12), np.eye(24)[_HOUR]]
_WEEKDAYS = np.eye(7)[_SLOT // 24]
# A smooth week, or a weekend: Saturday and Sunday in any time zone, or Friday and Saturday.
_WEEKLY = [
    _wave(SLOTS),
    *(((_SLOT - _SATURDAY - shift) % SLOTS < 48)[:, None] * 1.0 for shift in (-27, *range(-12, 11))),
]


class Profile(NamedTuple):
    level: Array  # The mean to expect in each slot.
    doubt: Array  # How far off that may be.


class _Fit:
    def __init__(self, day: Array, slot: Array, y: Array, w: Array, scales: bool) -> None:
        self.slot, self.y, self.w = slot, y, w
        self.day = distinct(day)[1]
        self.mean = y.sum() / w.sum()
        self.scales = scales and self.mean > 0  # Effects multiply, rather than add.
        self.slot_y, self.slot_w = np.bincount(slot, y, SLOTS), np.bincount(slot, w, SLOTS)
        self.level, self.doubt = np.full(SLOTS, self.mean), np.zeros(SLOTS)

    def effect(self, basis: Array, weight: Array) -> tuple[Array, float, int]:
        """The least-squares effect in each slot, the sum of squares that it explains, and its freedom."""
        basis = basis - weight @ basis / weight.sum()
        if self.scales:
            basis = basis * (self.level / self.mean)[:, None]
        score = basis.T @ ((self.slot_y - self.level * self.slot_w) * (weight > 0))
        gram = basis.T @ (basis * weight[:, None]) + 1e-9 * weight.sum() * np.eye(len(score))
        fitted = np.linalg.solve(gram, score)
        freedom = int(np.count_nonzero(weight @ np.abs(basis) > 0))
        return basis @ fitted, float(score @ fitted), max(freedom, 1)

    def noise(self, level: Array, by_day: bool, freedom: int) -> float:
        """The variance of a unit of weight, as the cells or the whole days show it."""
        residual = self.y - level[self.slot] * self.w
        if by_day:
            residual = np.bincount(self.day, residual)
        spare = len(residual) - freedom - 1
        return float(residual @ residual / self.w.sum() * len(residual) / spare) if spare > 2 else np.inf

    def daily(self) -> None:
        hour_y, hour_w = (np.bincount(_HOUR, column) for column in (self.slot_y, self.slot_w))
        hourly = np.where(hour_w > 0, hour_y / np.where(hour_w > 0, hour_w, 1), self.mean)
        noise = self.noise(hourly[_HOUR], False, int(np.count_nonzero(hour_w)) - 1)
        if not np.isfinite(noise):
            return
        # An hour far worse than those around it may hide a still worse quarter of an hour.
        rise = hourly - np.median(hourly[_NEIGHBOURS], 1)
        stands_out: Array = (rise > 0.3 * abs(self.mean)) & (rise**2 * hour_w > 14 * noise)
        spike = stands_out[_HOUR]
        weight = self.slot_w * ~spike
        if spike.any() and weight.sum() > 0:
            self.level[:] = self.slot_y[~spike].sum() / weight.sum()
        for basis in _DAILY if weight.sum() > 0 else ():
            effect, explained, freedom = self.effect(basis, weight)
            needed = noise * (freedom + 2 * freedom**0.5)
            if explained > needed:
                self.level += effect * (1 - needed / explained)
        self.level[spike] = hourly[_HOUR][spike]
        self.doubt[spike] = 0.5 * rise[_HOUR][spike]

    def weekly(self, days: int) -> None:
        """Judged against the scatter of whole days, or a slow wander would pass for a weekend."""
        best = max(
            (self.effect(basis, self.slot_w) for basis in _WEEKLY), key=lambda fit: fit[1] / fit[2] ** 0.1
        )
        self._keep(*best, needed=6 + 60 / days)
        if days >= 14:
            self._keep(*self.effect(_WEEKDAYS, self.slot_w), needed=2 + 30 / days)

    def _keep(self, effect: Array, explained: float, freedom: int, needed: float) -> None:
        noise = freedom * self.noise(self.level + effect, True, freedom)
        if explained > needed * noise:
            self.level += effect * (1 - noise / explained)
            self.doubt = np.hypot(self.doubt, effect * np.sqrt(noise / explained))


def fit_profile(day: Array, slot: Array, y: Array, w: Array, *, positive: bool) -> Profile:
    """From each cell's sum of losses `y` and its weight `w`."""
    fit = _Fit(day, slot, y, w, positive)
    days = int(fit.day.max()) + 1
    if days >= 3:
        fit.daily()
    if days >= 7:
        fit.weekly(days)
    level = fit.level.clip(min=0.2 * fit.mean) if positive else fit.level
    return Profile(level + fit.mean - level @ fit.slot_w / w.sum(), fit.doubt)
