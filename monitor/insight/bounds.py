"""95% intervals of the main metrics and the outcomes, and how many labels a given precision takes."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from statistics import NormalDist

import numpy as np

from monitor.columns import Array, Columns
from monitor.export.series import Family, Samples
from monitor.insight import means
from monitor.insight.means import Z
from monitor.metrics.confusion import Confusion
from monitor.metrics.gauges import Gauges
from monitor.metrics.measures import Measures
from monitor.metrics.outcomes import Side, Worth
from monitor.metrics.registry import Metric, metrics_of
from monitor.metrics.scores import Ranking
from monitor.metrics.view import View, ratio
from monitor.windows.sums import Addend

FEWEST = 30  # Pairs behind a rate, and of each class behind an AUROC.
BOUND = Family(
    "model_bound",
    "The 95% interval of the series `model_<metric>`. Absent where there are too few pairs.",
    ("window", "metric", "outcome", "unit", "side"),
)
NEEDED = Family(
    "model_labels_needed",
    "Pairs like the window's that it takes to know the metric within `tolerance`.",
    ("window", "metric"),
    "count",
)
WORST_CASE = Family(
    "model_labels_needed_worst_case",
    "Pairs that suffice to know any share of them within `tolerance`, by Hoeffding's inequality.",
    (),
    "count",
)
OUTCOME_FIGURES = ("per_prediction", "per_day", "projected_per_day")
_SIDES = np.array([[-1], [1]])


def collect(measures: Measures, side: Side, events: Columns) -> Iterator[Addend]:
    weight = events["weight"] if side == "pairs" and measures.formulas.weight else None
    for worth in measures.outcomes.values():
        if worth.side("value") == side:
            counted = worth.counted(events, "value")
            values = np.where(counted, events[f"value:{worth.name}"], 0)
            yield from means.collect(
                worth.stat("value"), values, None if weight is None else weight * counted
            )
    if side == "pairs" and measures.model.task == "regression":
        error = events["prediction"] - events["label"]
        yield from means.collect("|error|", np.abs(error), weight)
        yield from means.collect("error", error, weight, by_segment=False)
        yield from means.collect("error²", error * error, weight, by_segment=False)
    elif weight is not None:
        actual, predicted = events["label"].astype(np.int64), events["prediction"].astype(np.int64)
        yield Addend({"confusion²": weight * weight}, predicted, actual, by_segment=False)


def _squared(view: View) -> Confusion:
    """The confusion matrix with each weight squared, which is what variances add up."""
    return Confusion(view, "confusion²") if view.model.labels.weight else view.part(Confusion)


def _wilson(parts: Callable[[Confusion], tuple[Array, Array]], view: View) -> Array:
    (hits, total), (hits2, total2) = parts(view.part(Confusion)), parts(view.part(_squared))
    p, even = ratio(hits, total), ratio(total * total, total2)
    # As many unweighted pairs as would give this variance.
    n = ratio(p * (1 - p) * total * total, (1 - p) ** 2 * hits2 + p * p * (total2 - hits2))
    n = np.where(n > 0, n, even)
    bounds = (p + Z * Z / (2 * n) + _SIDES * Z * np.sqrt(p * (1 - p) / n + (Z / (2 * n)) ** 2)) / (
        1 + Z * Z / n
    )
    return np.where(even >= FEWEST - 1e-9, bounds.clip(0, 1), np.nan)


def _f1(view: View) -> Array:
    """F1 rises with the share of true positives among all but the true negatives, which is a plain rate."""
    share = _wilson(lambda c: (c.right[:, 1], (c.actual + c.predicted - c.right)[:, 1]), view)
    return 2 * share / (1 + share)


def _on_logits(value: Array, variance: Array, enough: Array) -> Array:
    odds = value / (1 - value) * np.exp(_SIDES * Z * np.sqrt(variance) / (value * (1 - value)))
    return np.where(enough, odds / (1 + odds), np.nan)


def _by_class(f1: bool, view: View) -> Array:
    """The delta method for macro F1 or balanced accuracy."""
    c, squared = view.part(Confusion), view.part(_squared)
    size, each = (c.actual + c.predicted, c.f1) if f1 else (c.actual, c.recall)
    row, actual, predicted, weight = squared.cells
    right = actual == predicted
    slope = (right - each[row, actual]) / size[row, actual]
    if f1:
        slope += (right - each[row, predicted]) / size[row, predicted]
    classes = (size > 0).sum(axis=1)
    variance = view.totals.by_row(row, weight * slope**2) / classes**2
    value = c.macro(c.f1) if f1 else c.balanced_accuracy()
    rarest = np.where(size > 0, ratio(c.actual**2, squared.actual), np.inf).min(axis=1)
    return _on_logits(value, variance, (rarest >= FEWEST / 3) & (view.sum("pairs") >= FEWEST))


def _auroc(view: View) -> Array:
    """DeLong's variance, from each bin's share of the other class that it outranks."""
    r, c, squared = view.part(Ranking), view.part(Confusion), view.part(_squared)
    auroc, positives, negatives = r.aurocs[:, 0], r.positives[:, 0], r.negatives[:, 0]
    above = (r.caught - r.positive / 2) / positives[r.curve]
    below = 1 - (r.at_or_above(r.negative) - r.negative / 2) / negatives[r.curve]
    n = np.column_stack([negatives, positives]) * ratio(c.actual, squared.actual)
    variance = sum(
        r.by_curve(weight * (place - auroc[r.curve]) ** 2)[:, 0] / total / (n[:, label] - 1)
        for label, weight, place, total in (
            (0, r.negative, above, negatives),
            (1, r.positive, below, positives),
        )
    )
    return _on_logits(auroc, np.asarray(variance), n.min(axis=1) >= FEWEST)


def _error(name: str, view: View) -> Array:
    weighted = bool(view.model.labels.weight)
    bounds = means.interval(view, name, view.sum(name), view.weight, view.sum("pairs"), weighted)
    return bounds if name == "error" else bounds.clip(min=0)


_INTERVALS: dict[str, Callable[[View], Array]] = {
    "accuracy": partial(_wilson, lambda c: (c.right.sum(axis=1), c.total)),
    "precision": partial(_wilson, lambda c: (c.right[:, 1], c.predicted[:, 1])),
    "recall": partial(_wilson, lambda c: (c.right[:, 1], c.actual[:, 1])),
    "specificity": partial(_wilson, lambda c: (c.right[:, 0], c.actual[:, 0])),
    "false_positive_rate": partial(_wilson, lambda c: ((c.actual - c.right)[:, 0], c.actual[:, 0])),
    "false_omission_rate": partial(_wilson, lambda c: ((c.predicted - c.right)[:, 0], c.predicted[:, 0])),
    "f1": _f1,
    "macro_f1": partial(_by_class, True),
    "balanced_accuracy": partial(_by_class, False),
    "auroc": _auroc,
    "mae": partial(_error, "|error|"),
    "bias": partial(_error, "error"),
    "mse": partial(_error, "error²"),
    "rmse": lambda view: np.sqrt(view.part(_INTERVALS["mse"])),
}


def of_metric(view: View, metric: Metric, values: Array) -> Array:
    """The lower and upper bounds of the metric's values, for each row."""
    if metric.name not in _INTERVALS or np.isnan(values).all():
        return np.full((2, len(values)), np.nan)
    with np.errstate(all="ignore"):
        bounds = view.part(_INTERVALS[metric.name]) + 0 * values
    return np.array([np.minimum(bounds[0], values), np.maximum(bounds[1], values)])  # Against rounding.


def of_outcome(view: View, worth: Worth) -> dict[str, Array]:
    """By figure. The amount of traffic is taken as given."""
    total, weight = view.sum(worth.stat("total")), worth.weight(view)
    weighted = bool(view.model.labels.weight) and worth.side("value") == "pairs"
    with np.errstate(all="ignore"):
        each = means.interval(view, worth.stat("value"), total, weight, worth.samples(view), weighted)
    scales = 1, weight / worth.days(view), worth.population(view)
    return {figure: each * scale for figure, scale in zip(OUTCOME_FIGURES, scales, strict=True)}


def samples(gauges: Gauges) -> Iterator[Samples]:
    view, model = gauges.view, gauges.measures.model
    error, confidence = model.tolerance.error, model.tolerance.confidence
    z = NormalDist().inv_cdf((1 + confidence) / 2)

    def both(bounds: Array, *labels: tuple[str, str]) -> Iterator[Samples]:
        for side, values in zip(("lower", "upper"), bounds, strict=True):
            yield gauges.of_totals(BOUND, values, *labels, ("side", side))

    for metric in (metric for metric in metrics_of(model) if metric.name in _INTERVALS):
        values = view.part(metric.value)
        bounds = of_metric(view, metric, values)
        yield from both(bounds, ("metric", metric.name))
        if metric.worse:
            allowed = error * (values if model.task == "regression" else np.ones(len(values)))
            needed = view.sum("pairs") * ratio((bounds[1] - bounds[0]) / 2 * z / Z, allowed) ** 2
            yield gauges.of_totals(NEEDED, np.ceil(needed), ("metric", metric.name))
    for worth in gauges.measures.outcomes.values():
        names = ("outcome", worth.name), ("unit", worth.outcome.unit)
        for figure, bounds in of_outcome(view, worth).items():
            yield from both(bounds, ("metric", f"outcome_{figure}"), *names)
    if model.task != "regression":
        yield WORST_CASE.one(math.ceil(math.log(2 / (1 - confidence)) / (2 * error**2)))
