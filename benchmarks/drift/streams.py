"""Seeded streams of labelled predictions, healthy or with one fault. Needs only NumPy."""

import zlib
from dataclasses import dataclass

import numpy as np

DAY = 1440  # Minutes.
BASELINE, MONTH = 7 * DAY, 30 * DAY
SEEDS = range(1000, 1100)  # For reporting. Tune on others.


@dataclass(frozen=True)
class Case:
    title: str
    kind: str
    factor: float = 1.0  # What the fault multiplies the loss by.
    days: int = 0  # How long it lasts.
    target: float | None = None  # False pages a month, or the median delay in minutes.


HEALTHY = [
    Case("steady 8% error", "steady", target=0.3),
    Case("daily cycle", "daily", target=0.3),
    Case("weekly cycle", "weekly", target=0.3),
    Case("wander, sd 0.7 point over 12 hours", "wander", target=0.3),
    Case("heavy-tailed errors, Student's t", "t3", target=0.3),
    Case("heavy-tailed errors, log-normal", "lognormal", target=0.3),
    Case("heavy-tailed dollars", "dollars", target=0.3),
    Case("signed dollars", "signed", target=0.3),
    Case("0.5% positives", "rare", target=0.3),
    Case("500 labels a day", "sparse", target=0.3),
    Case("labels in one nightly burst", "burst", target=0.3),
    Case("scores, all shifting from day to day", "scored", target=0.3),
    Case("ten classes", "classes", target=0.3),
    Case("one bad hour each night", "spike"),
    Case("wander, sd 0.7 point over a week", "slow"),
]
FAULTS = [
    Case("error 8→25%", "steady", 3.125, 1, 15),
    Case("error 8→12%", "steady", 1.5, 1, 150),
    Case("error 8→12%, daily cycle", "daily", 1.5, 1, 150),
    Case("error 8→12%, weekly cycle", "weekly", 1.5, 1, 150),
    Case("error 8→10%", "steady", 1.25, 3, 600),
    Case("MAE +25%", "t3", 1.25, 1, 120),
    Case("MAE +25% from outliers alone", "outliers", 1.25, 2, 360),
    Case("recall 0.8→0.6 at 0.5% positives", "rare", 2, 6, 2160),
    Case("error 8→12%, nightly burst", "burst", 1.5, 4),
    Case("error 8→25% in a version with 5% of traffic", "canary", 3.125, 2),
    Case("AUROC 0.92→0.86, decisions unchanged", "ranking", 2, 2),
    Case("dollars lost +50%, quality unchanged", "dollars", 1.5, 3),
]


@dataclass
class Stream:
    task: str
    minutes: int
    fault: tuple[int, int] | None
    columns: dict  # `made` and `known` are in minutes.
    loss: np.ndarray  # The figure that shows the fault best, for detectors that take one. NaN: none.
    odds: np.ndarray | None = None  # For the oracle: each event's log likelihood ratio of fault to health.

    def losses(self):
        counted = ~np.isnan(self.loss)
        return self.columns["known"][counted].astype(int), self.loss[counted]


def _wander(rng, minutes, memory):
    hours, keep = minutes // 60 + 2, np.exp(-60 / memory)
    level = np.empty(hours)
    level[0] = rng.normal()
    for hour in range(1, hours):
        level[hour] = keep * level[hour - 1] + rng.normal() * np.sqrt(1 - keep**2)
    return 1 + 0.7 / 8 * np.interp(np.arange(minutes) / 60, np.arange(hours), level)


def _habits(rng, kind, minutes):
    """Each minute's traffic, and what its loss is multiplied by while all is well."""
    minute, traffic, level = np.arange(minutes), np.full(minutes, 10.0), np.ones(minutes)
    if kind == "sparse":
        traffic[:] = 500 / DAY
    elif kind == "daily":
        traffic *= 1 + 0.6 * np.sin(2 * np.pi * minute / DAY)
        level += 0.25 * np.sin(2 * np.pi * (minute / DAY + rng.random()))
    elif kind == "weekly":  # The stream starts on a Monday, in some time zone.
        weekend = (minute + 60 * rng.integers(-8, 10)) // DAY % 7 >= 5
        traffic, level = np.where(weekend, 7.0, 11.2), np.where(weekend, 1.25, 0.94)
    elif kind == "spike":
        level += (minute - rng.integers(DAY)) % DAY < 60
    elif kind in ("wander", "slow"):
        level = _wander(rng, minutes, 720 if kind == "wander" else 7 * DAY)
    return traffic, level


def simulate(case, seed):
    """A week of baseline, then a healthy month, or else a fault and as long again to recover."""
    rng, kind = np.random.default_rng([seed, zlib.crc32(case.title.encode())]), case.kind
    start = BASELINE + int(rng.integers(7 * DAY))
    fault = (start, start + case.days * DAY) if case.days else None
    minutes = fault[1] + (case.days + 1) * DAY if fault else BASELINE + MONTH
    traffic, level = _habits(rng, kind, minutes)
    minute = np.repeat(np.arange(minutes), rng.poisson(traffic))
    made, level, count = minute + rng.random(len(minute)), level[minute], len(minute)
    columns = {"made": made, "known": made}
    faulty = (minute >= fault[0]) & (minute < fault[1]) if fault else np.zeros(count, bool)
    if kind == "burst":  # Yesterday's labels, in ten minutes from 02:00.
        columns["known"] = (minute // DAY + 1) * DAY + 120 + made % DAY / DAY * 10
    if kind == "canary":
        faulty &= rng.random(count) < 0.05
        columns["segment:version"] = np.where(faulty, b"v2", b"v1")
    if kind in ("t3", "lognormal", "outliers"):
        return Stream("regression", minutes, fault, *_errors(rng, case, columns, faulty))
    worse = np.where(faulty, case.factor, 1.0)
    if kind == "classes":
        label = rng.choice(10, count, p=0.6 ** np.arange(10) / (0.6 ** np.arange(10)).sum())
        wrong = rng.random(count) < 0.08 * worse
        columns |= {"label": label, "prediction": (label + wrong * rng.integers(1, 10, count)) % 10}
        return Stream("multiclass", minutes, fault, columns, wrong * 1.0)
    return Stream("binary", minutes, fault, *_decisions(rng, case, columns, level, worse))


def _errors(rng, case, columns, faulty):
    count, factor = len(faulty), max(case.factor, 1.25)
    error = rng.lognormal(0, 1, count) if case.kind == "lognormal" else rng.standard_t(3, count)

    def density(x):
        return -(np.log(x) ** 2) / 2 - np.log(x) if case.kind == "lognormal" else -2 * np.log1p(x**2 / 3)

    if case.kind == "outliers":  # One error in 200 is fifty times as large.
        error *= np.where(faulty & (rng.random(count) < 0.005), 51, 1)
        odds = np.log(0.995 + 0.005 * np.exp(density(error / 51) - density(error)) / 51)
    else:
        error *= np.where(faulty, factor, 1)
        odds = density(error / factor) - density(error) - np.log(factor)
    label = rng.normal(1000, 100, count)
    return columns | {"label": label, "prediction": label + 10 * error}, np.abs(error), odds


def _decisions(rng, case, columns, level, worse):
    count, kind = len(level), case.kind
    label = rng.random(count) < (0.005 if kind == "rare" else 0.3)
    if kind in ("scored", "ranking"):
        margin = rng.normal(size=count) + np.where(label, 1, -1)
        prediction, shift = margin > 0, rng.normal(0, 0.5, 60)[columns["made"].astype(int) // DAY]
        margin = np.where(worse > 1, np.sign(margin) * np.abs(rng.normal(1, 1, count)), margin)
        columns |= {"label": label, "prediction": prediction, "score": 1 / (1 + np.exp(-margin - shift))}
        return columns, (label != prediction) * 1.0
    chance = np.where(label, 0.2, 0.002) if kind == "rare" else 0.08 * level
    hit = label if kind == "rare" else np.full(count, kind != "dollars")
    wrong = rng.random(count) < chance * np.where(hit, worse, 1)
    columns |= {"label": label, "prediction": label ^ wrong}
    if kind in ("dollars", "signed"):
        amount = rng.lognormal(4, 1.5, count) * label
        lost, saved = amount * wrong * worse, amount * ~wrong - 4 * (wrong & ~label)
        columns["value:money"] = -lost if kind == "dollars" else saved - lost
        return columns, -columns["value:money"]
    factor = case.factor if case.days else 1.5
    odds = np.where(wrong, np.log(factor), np.log((1 - factor * chance) / (1 - chance))) * hit
    if kind == "canary":
        odds *= columns["segment:version"] == b"v2"
    return columns, np.where(hit, wrong, np.nan), odds
