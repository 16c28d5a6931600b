"""One window of one model, read from its snapshot. A figure that is absent comes with the reason."""

import math
from dataclasses import dataclass
from functools import cached_property

from monitor.alerts import words
from monitor.config.model import Outcome, window_length
from monitor.export.snapshot import Snapshot
from monitor.metrics import outcomes
from monitor.metrics.registry import METRICS, Metric, main_metric
from monitor.times import FOREVER

Interval = tuple[float, float] | None
FEW = 30  # Pairs. A window with fewer is not the one to show first.
_COMPLETE = 0.99  # Coverage. Above this, the rest are labels on their way.
_MAIN = {
    "binary": ("recall", "precision", "auroc", "accuracy"),
    "multiclass": ("accuracy", "macro_f1", "log_loss"),
    "regression": ("mae", "rmse", "bias"),
}
_OF_SCORES = ("auroc", "macro_auroc", "average_precision", "log_loss", "brier", "calibration_error")
_UNDEFINED = {
    "precision": "Nothing was predicted positive.",
    "false_omission_rate": "Nothing was predicted negative.",
    **dict.fromkeys(("recall", "f1", "average_precision"), "No label is positive."),
    **dict.fromkeys(("specificity", "false_positive_rate"), "No label is negative."),
    **dict.fromkeys(("auroc", "macro_auroc", "mcc", "kappa", "weighted_kappa"), "Only one class occurs."),
    **dict.fromkeys(("mape", "wape"), "Every label is zero."),
    **dict.fromkeys(("r2", "nmse", "nmae"), "The labels do not vary."),
    "rmsle": "Some values are negative.",
}


@dataclass(frozen=True)
class Reading:
    metric: Metric
    value: float | None
    interval: Interval
    baseline: float | None
    estimate: float | None
    labels_needed: float | None
    why_absent: str


@dataclass(frozen=True)
class Worth:
    outcome: Outcome
    figures: dict[str, float]
    headline: str  # Which of the figures to show first.
    interval: Interval
    baseline: float | None  # Of `per_prediction`.
    baseline_ratio: float | None
    estimate: float | None
    caveat: str

    @property
    def value(self) -> float | None:
        return self.figures.get(self.headline)

    @property
    def period(self) -> str:
        return "so far" if self.headline == "total" else "a day"

    def say(self, value: float) -> str:
        return words.amount(value, self.outcome.unit)

    def roughly(self, value: float) -> str:
        return self.say(words.rounded(value, 3))

    def as_headline(self, value: float) -> str:
        """A projection should not look exact."""
        return self.roughly(value) if self.headline == "projected_per_day" else self.say(value)


class Window:
    def __init__(self, snapshot: Snapshot, name: str) -> None:
        self.snapshot, self.model, self.name = snapshot, snapshot.model, name
        self.pairs, self.predictions = self.value("model_pairs"), self.value("model_predictions")
        self.coverage = self.value("model_label_coverage")

    def value(self, family: str, **labels: str) -> float | None:
        return self.snapshot.value(family, window=self.name, **labels)

    def rows(self, family: str, *key: str, **labels: str) -> dict[tuple[str, ...], float]:
        """A family's values, by the labels named in `key`."""
        found = self.snapshot.select(family, window=self.name, **labels)
        return {tuple(own[name] for name in key): value for own, value in found}

    def _interval(self, metric: str, **labels: str) -> Interval:
        ends = self.rows("model_bound", "side", metric=metric, **labels)
        return (ends["lower",], ends["upper",]) if len(ends) == 2 else None

    @property
    def span(self) -> str:
        return "the whole history" if self.name == "all" else f"the last {self.name}"

    @property
    def censored(self) -> bool:
        return bool(self.model.labels.observed_when) and not self.model.labels.weight

    def why_no(self, samples: str) -> str:
        """Why there are no `pairs` or no `predictions` to go by; empty if there are some."""
        if self.snapshot.stale:
            return "Withheld until the monitor has caught up."
        if samples == "pairs" and self.pairs:
            return ""
        if not self.predictions:
            return f"No predictions in {self.span}."
        return f"No labelled predictions in {self.span}." if samples == "pairs" else ""

    def why_absent(self, metric: Metric) -> str:
        if why := self.why_no(metric.samples):
            return why
        if self.censored and metric.needs != "nothing" and self.value("model_accuracy") is None:
            return "Withheld: the truth of some predictions is never seen."
        if self.value("model_pairs_without_weight") == self.pairs:
            return "No pair has a weight. Check labels.weight."
        if metric.name in _OF_SCORES and self.value("model_log_loss") is None:
            return f"The predictions have no {'score' if self.model.task == 'binary' else 'probabilities'}."
        return _UNDEFINED.get(metric.name, "Undefined for these predictions.")

    def reading(self, metric: Metric) -> Reading:
        value = self.value(metric.family.name)
        return Reading(
            metric,
            value,
            self._interval(metric.name),
            self.snapshot.value("model_baseline", metric=metric.name),
            self.value(f"model_estimated_{metric.name}"),
            self.value("model_labels_needed", metric=metric.name),
            self.why_absent(metric) if value is None else "",
        )

    @cached_property
    def main_metrics(self) -> list[Metric]:
        """Those that page, then the task's usual ones; the ones that have a value first."""
        watched = (self.model.drift and self.model.drift.watch) or ()
        names = dict.fromkeys((main_metric(self.model).name, *watched, *_MAIN[self.model.task]))
        metrics = [METRICS[name] for name in names if name in METRICS]
        return sorted(metrics, key=lambda metric: self.value(metric.family.name) is None)

    @cached_property
    def headline(self) -> Reading:
        return self.reading(self.main_metrics[0])

    @cached_property
    def worths(self) -> list[Worth]:
        return [self._worth(outcome) for outcome in self.model.outcomes]

    def _worth(self, outcome: Outcome) -> Worth:
        found = {
            f: self.value(whole.name, outcome=outcome.name) for f, (whole, _) in outcomes.FAMILIES.items()
        }
        figures = {figure: value for figure, value in found.items() if value is not None}
        headline, caveat = self._headline(figures)
        return Worth(
            outcome,
            figures,
            headline,
            self._interval(f"outcome_{headline}", outcome=outcome.name),
            self.snapshot.value("model_baseline_outcome", outcome=outcome.name),
            self.snapshot.value("model_baseline_outcome_ratio", outcome=outcome.name),
            self.value("model_estimated_outcome_per_day", outcome=outcome.name),
            caveat,
        )

    def _headline(self, figures: dict[str, float]) -> tuple[str, str]:
        if "per_prediction" not in figures:
            if figures.get("skipped"):
                return "", "Its formula has no value for any event. Check the fields that it names."
            if self.predictions or "total" not in figures:  # With no labels, a total of 0 says nothing.
                return "", self.why_no("pairs") or "It has counted no event yet."
        partial = self.coverage is not None and self.coverage < _COMPLETE
        labelled = f"{words.share(self.coverage or 0, 2)} of predictions that have a label"
        if "per_day" not in figures:
            full = "a day has passed" if self.name == "all" else "the window is full"
            return "total", f"No figure a day until {full}." + f" Of the {labelled}." * partial
        projected = figures.get("projected_per_day", figures["per_day"])
        if not partial or math.isclose(projected, figures["per_day"]):
            return "per_day", ""
        scope = ", to those whose truth can be seen" * self.censored
        return "projected_per_day", f"Projected from the {labelled}{scope}."


def choose_window(snapshot: Snapshot, wanted: str | None = None) -> Window:
    """By default that of a firing alert, or else the main one; but only if it has enough to show."""
    if wanted in snapshot.model.windows:
        return Window(snapshot, wanted)

    def merit(window: Window) -> tuple[float, ...]:
        alerting = any(alert.figures.get("window") == window.name for alert in snapshot.firing)
        full = bool(window.rows("model_outcome_per_day"))
        return min(window.pairs or 0, FEW), alerting, full, window.name == snapshot.model.main_window

    return max((Window(snapshot, name) for name in snapshot.model.windows), key=merit)


def longest_window(snapshot: Snapshot) -> Window:
    return Window(snapshot, max(snapshot.model.windows, key=lambda name: window_length(name) or FOREVER))
