"""Metrics and outcomes from the predictions alone: each counts by its calibrated chance of being right."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from monitor.alerts import words
from monitor.columns import Array, run_starts
from monitor.export.series import Family, Samples
from monitor.insight.calibration import Calibration
from monitor.metrics.confusion import Confusion
from monitor.metrics.gauges import Gauges
from monitor.metrics.outcomes import Worth
from monitor.metrics.registry import METRICS
from monitor.metrics.scores import Ranking
from monitor.metrics.view import View, ratio

_AVERAGED = [f"{mean}_{name}" for mean in ("macro", "weighted") for name in ("precision", "recall", "f1")]
ESTIMATED = {
    name: Family(
        f"model_estimated_{name}",
        f"The {name} that the window's predictions should have, going by their scores.",
        ("window",),
        METRICS[name].unit,
    )
    for name in ("accuracy", "precision", "recall", "f1", "auroc", *_AVERAGED, "macro_auroc")
}
OUTCOME = Family(
    "model_estimated_outcome_per_day",
    "The outcome a day that the window's predictions should have, going by their scores.",
    ("window", "outcome", "unit"),
    "outcome",
)
PARTED = Family(
    "model_estimates_parted",
    "1 if the window's labels contradict the estimates: scores no longer mean what they did.",
    ("window",),
)
_MOST_UNSUPPORTED = 0.25
_SUPPORT_MARGIN = 24  # Cells: one logit.


class _ExpectedConfusion(Confusion):
    def __init__(self, actual: Array, predicted: Array, right: Array) -> None:
        self.actual, self.predicted, self.right, self.total = actual, predicted, right, predicted.sum(axis=1)


class _ExpectedRanking(Ranking):
    def __init__(
        self, positives: Array, scored: Array, curve: Array, bins: Array, n: Array, p: Array
    ) -> None:
        self.positives, self.negatives = positives, scored[:, None] - positives
        self.sound, first = np.zeros(len(scored)), run_starts(curve, bins)
        self.curve, position = curve[first], first.cumsum() - 1
        self.positive, self.negative = np.bincount(position, n * p), np.bincount(position, n * (1 - p))


class Estimates:
    """`expected` is a view in which metrics come out as estimated. `sound` is NaN for rows to withhold."""

    def __init__(self, view: View, calibration: Calibration) -> None:
        self._view, self._calibration = view, calibration
        row, code, cell, n = view.totals.histogram("cells")
        p, flag = calibration.chances(code, cell), cell & 1
        size, classes = view.totals.size, len(view.classes)

        def by_class(values: Array) -> Array:
            return np.bincount(row * classes + code, values, size * classes).reshape(size, classes) * 1.0

        listed, actual, predicted, right = map(by_class, (n, n * p, n * flag, n * p * flag))
        if view.model.task == "binary":
            scored, deciding = listed[:, 1], n
            actual[:, 0], predicted[:, 0] = scored - actual[:, 1], scored - predicted[:, 1]
            right[:, 0] = predicted[:, 0] - (actual - right)[:, 1]
            ranking = _ExpectedRanking(actual[:, 1:], scored, row, cell >> 1, n, p)
        else:
            scored, deciding = predicted.sum(axis=1), n * flag
            unlisted = (scored[:, None] - listed).clip(min=0)
            actual += unlisted * calibration.chances(np.arange(classes), np.zeros(classes, np.int64))
            actual[(actual < 0.5) & (predicted == 0)] = 0  # Too rare to be expected, so it is in no average.
            ranking = _ExpectedRanking(actual, scored, row * classes + code, cell >> 1, n, p)
        self.scored, self.confusion = scored, _ExpectedConfusion(actual, predicted, right)
        self.expected = replace(view, _parts={Confusion: self.confusion, Ranking: ranking})
        low, high = calibration.support
        outside = (cell < low - _SUPPORT_MARGIN) | (cell > high + _SUPPORT_MARGIN)
        self.unsupported = view.totals.by_row(row, deciding * outside) > _MOST_UNSUPPORTED * scored
        self.sound = np.where(self.unsupported | (scored < view.sum("predictions") / 2), np.nan, 0)

    def metric(self, name: str) -> Array:
        return METRICS[name].compute(self.expected) + self.sound

    def outcome_per_day(self, worth: Worth) -> Array:
        view = self._view
        if worth.side("value") == "predictions":
            return worth.figure(view, "per_day")
        row, code, cell, swing = view.totals.histogram(worth.stat("swing"))
        correction = np.array(self._calibration.corrections.get(worth.digest, [1, 1]))[cell & 1]
        swung = view.totals.by_row(row, swing * self._calibration.chances(code, cell) * correction)
        each = ratio(view.sum(worth.stat("missed")) + swung, view.sum(worth.stat("estimated")))
        return each * view.sum("predictions") / view.days("predictions") + self.sound


def parting(view: View, calibration: Calibration) -> tuple[Array, Array, Array]:
    """On the labelled pairs: whether mistakes are off what the scores promised, and both counts of them."""
    row, code, minor, weight = view.totals.histogram("hits")
    flag, chance = minor >> 1 & 1, calibration.chances(code, minor >> 1)
    weight = weight * (1 if view.model.task == "binary" else flag)
    promised = np.where(flag, 1 - chance, chance)
    real, expected, variance = (
        np.bincount(2 * row + flag, weight * values, 2 * view.totals.size).reshape(-1, 2)
        for values in (flag != (minor & 1), promised, promised * (1 - promised))
    )
    pairs = view.sum("pairs")[:, None]
    unit = ratio(view.weight[:, None], pairs)
    variance = (variance + np.abs(real - expected) / 2 + unit) * unit * (1 + pairs / calibration.pairs)
    parted = ((real - expected) ** 2 > 16 * variance) & (np.abs(real - expected) > 0.15 * expected)
    worst = np.where(parted, np.abs(real - expected), 0).argmax(axis=1)[:, None]
    return parted.any(axis=1), *(np.take_along_axis(x, worst, 1)[:, 0] for x in (real, expected))  # type: ignore[return-value]


def parting_text(real: float, expected: float) -> str:
    return (
        f"Labels show {words.count(real, 'mistake')} where the scores promised {expected:,.0f}: the link "
        "between inputs and truth has changed, which no estimate can see."
    )


def samples(gauges: Gauges, calibration: Calibration) -> Iterator[Samples]:
    view, estimates = gauges.view, Estimates(gauges.view, calibration)
    for name, family in ESTIMATED.items():
        if METRICS[name].applies_to(view.model):
            yield gauges.of_totals(family, estimates.metric(name))
    for worth in gauges.measures.outcomes.values():
        names = ("outcome", worth.name), ("unit", worth.outcome.unit)
        yield gauges.of_totals(OUTCOME, estimates.outcome_per_day(worth), *names)
    yield gauges.of_totals(PARTED, np.where(view.sum("pairs") > 0, parting(view, calibration)[0], np.nan))
