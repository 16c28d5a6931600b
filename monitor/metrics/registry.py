"""Every metric, once. The exporter, alerts, pages, dashboards and docs read this list."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from monitor.alerts import words
from monitor.columns import Array
from monitor.config.model import Model
from monitor.export.series import Family, Unit
from monitor.metrics import scores, volume
from monitor.metrics.confusion import Confusion
from monitor.metrics.regression import Errors
from monitor.metrics.scores import Ranking
from monitor.metrics.view import View, ratio

Value = Callable[[View], Array]
Worse = Literal["lower", "higher"] | None
BINARY, MULTICLASS, REGRESSION = ("binary",), ("multiclass",), ("regression",)
ORDERED = ("ordered",)  # Multiclass, on a scale.
CLASSES = BINARY + MULTICLASS
ANY = CLASSES + REGRESSION


@dataclass(frozen=True)
class Metric:
    name: str
    help: str
    tasks: tuple[str, ...]
    worse: Worse
    compute: Value
    unit: Unit = "ratio"
    needs: Literal["nothing", "every label", "labels of positives", "labels of negatives"] = "every label"
    samples: str = "pairs"  # The statistic that counts what it rests on.
    family: Family = field(init=False)
    by_segment: Family = field(init=False)

    def __post_init__(self) -> None:
        labels = ("window", "segment", "value")
        object.__setattr__(self, "family", Family(f"model_{self.name}", self.help, labels[:1], self.unit))
        object.__setattr__(
            self, "by_segment", Family(f"model_segment_{self.name}", self.help, labels, self.unit)
        )

    def applies_to(self, model: Model) -> bool:
        return model.task in self.tasks or (model.ordered and "ordered" in self.tasks)

    def is_seen(self, model: Model) -> bool:
        """False if `observed_when` can be expected to withhold it."""
        return self.needs != "every label" or bool(model.labels.weight) or not model.labels.observed_when

    def text(self, value: float, digits: int = 4) -> str:
        return words.share(value, digits - 1) if self.unit == "ratio" else words.number(value, digits)

    def value(self, view: View) -> Array:
        """A number for each row of the view; NaN where there is none."""
        unseen = unseen_classes(view)
        return np.full(view.totals.size, np.nan) if self.is_hidden_by(unseen) else self.compute(view)

    def is_hidden_by(self, unseen: list[int]) -> bool:
        """Negatives are unseen alone where only flagged cases are looked into."""
        hidden = {
            "every label": unseen,
            "labels of positives": 1 in unseen,
            "labels of negatives": unseen == [0],
        }
        return bool(hidden.get(self.needs))


def unseen_classes(view: View) -> list[int]:
    """The predicted classes for which truth goes unseen, with no weight to make up for it."""
    return [] if view.model.labels.weight else view.facts.unobserved


def _c(compute: Callable[[Confusion], Array]) -> Value:
    return lambda view: compute(view.part(Confusion))


def _r(compute: Callable[[Ranking], Array]) -> Value:
    return lambda view: compute(view.part(Ranking))


def _e(compute: Callable[[Errors], Array]) -> Value:
    return lambda view: compute(view.part(Errors))


def _mae(view: View) -> Array:
    return view.part(Confusion).mae() if view.model.ordered else view.part(Errors).mean("|error|")


def _averages(name: str) -> list[Metric]:
    macro, weighted = (lambda c: c.macro(getattr(c, name))), (lambda c: c.weighted(getattr(c, name)))
    return [
        Metric(
            f"macro_{name}",
            f"Mean {name} of the classes, each counting alike.",
            MULTICLASS,
            "lower",
            _c(macro),
        ),
        Metric(
            f"weighted_{name}",
            f"Mean {name} of the classes, by their labels.",
            MULTICLASS,
            "lower",
            _c(weighted),
        ),
    ]


# fmt: off
_ALL = [
    Metric("pairs", "Predictions joined to a label in the window.", ANY, None,
           lambda v: v.sum("pairs"), "count", "nothing"),
    Metric("predictions", "Predictions made in the window.", ANY, None,
           lambda v: v.sum("predictions"), "count", "nothing", "predictions"),
    Metric("label_coverage", "Pairs for each prediction in the window, at most 1.", ANY, "lower",
           volume.coverage, "ratio", "nothing", "predictions"),
    Metric("positive_rate", "Share of predictions that are positive.", BINARY, None,
           lambda v: ratio(v.sum("positives"), v.sum("predictions")), "ratio", "nothing", "predictions"),

    Metric("accuracy", "Share of pairs predicted right.", CLASSES, "lower", _c(Confusion.accuracy)),
    Metric("balanced_accuracy", "Mean recall of the classes that occur.", CLASSES, "lower",
           _c(Confusion.balanced_accuracy)),
    Metric("majority_accuracy", "Accuracy of always answering the commonest class.", CLASSES, None,
           _c(Confusion.majority_accuracy)),
    Metric("precision", "Share of predicted positives that are positive.", BINARY, "lower",
           _c(lambda c: c.precision[:, 1]), needs="labels of positives"),
    Metric("recall", "Share of actual positives caught.", BINARY, "lower", _c(lambda c: c.recall[:, 1])),
    Metric("specificity", "Share of actual negatives passed.", BINARY, "lower", _c(lambda c: c.recall[:, 0])),
    Metric("false_positive_rate", "Share of actual negatives flagged.", BINARY, "higher",
           _c(lambda c: 1 - c.recall[:, 0])),
    Metric("false_omission_rate", "Share of predicted negatives that are positive.", BINARY, "higher",
           _c(lambda c: 1 - c.precision[:, 0]), needs="labels of negatives"),
    Metric("f1", "Harmonic mean of precision and recall.", BINARY, "lower", _c(lambda c: c.f1[:, 1])),
    Metric("mcc", "Matthews correlation of predictions and labels, from -1 to 1.", CLASSES, "lower",
           _c(Confusion.mcc), "number"),
    Metric("kappa", "Cohen's agreement beyond chance, at most 1.", CLASSES, "lower",
           _c(Confusion.kappa), "number"),
    *_averages("precision"), *_averages("recall"), *_averages("f1"),
    Metric("weighted_kappa", "Agreement beyond chance, by squared distance.", ORDERED, "lower",
           _c(Confusion.weighted_kappa), "number"),

    Metric("auroc", "Chance that a positive scores above a negative.", BINARY, "lower",
           _r(lambda r: r.aurocs[:, 0] + r.sound), "number"),
    Metric("macro_auroc", "Mean AUROC of each class against the rest.", MULTICLASS, "lower",
           _r(Ranking.macro_auroc), "number"),
    Metric("average_precision", "Area under the precision-recall curve.", BINARY, "lower",
           _r(lambda r: r.average_precision() + r.sound), "number"),
    Metric("log_loss", "Mean negative log of the probability given to the truth.", CLASSES, "higher",
           lambda v: scores.mean_loss(v, "log_loss"), "number"),
    Metric("brier", "Mean squared gap between score and label.", BINARY, "higher",
           lambda v: scores.mean_loss(v, "brier"), "number"),
    Metric("calibration_error", "Mean gap between score and actual rate, in ten bins.", BINARY, "higher",
           scores.calibration_error, "number"),

    Metric("mse", "Mean squared error.", REGRESSION, "higher", _e(lambda e: e.mean("error²")), "number"),
    Metric("rmse", "Root of the mean squared error.", REGRESSION, "higher",
           _e(lambda e: np.sqrt(e.mean("error²"))), "number"),
    Metric("mae", "Mean absolute error.", REGRESSION + ORDERED, "higher", _mae, "number"),
    Metric("mape", "Mean absolute error relative to the label, without zero labels.", REGRESSION, "higher",
           _e(Errors.mape)),
    Metric("smape", "Mean absolute error over the mean size of label and prediction.", REGRESSION, "higher",
           _e(lambda e: e.mean("symmetric"))),
    Metric("wape", "Total absolute error over the total size of the labels.", REGRESSION, "higher",
           lambda v: ratio(v.sum("|error|"), v.sum("|label|"))),
    Metric("rmsle", "Root mean squared error of log(1 + value).", REGRESSION, "higher",
           _e(Errors.rmsle), "number"),
    Metric("r2", "Share of the labels' variance that is explained.", REGRESSION, "lower",
           _e(lambda e: 1 - e.nmse()), "number"),
    Metric("nmse", "MSE relative to predicting the window's mean label.", REGRESSION, "higher",
           _e(Errors.nmse), "number"),
    Metric("nmae", "MAE relative to predicting the window's mean label.", REGRESSION, "higher",
           _e(Errors.nmae), "number"),
    Metric("bias", "Mean of prediction minus label.", REGRESSION, None,
           _e(lambda e: e.mean("error")), "number"),
    Metric("error_variance", "Variance of the error: MSE less the square of the bias.", REGRESSION, "higher",
           _e(Errors.variance), "number"),
]
# fmt: on
METRICS = {metric.name: metric for metric in _ALL}
OF_SCORES = ("auroc", "macro_auroc", "average_precision", "log_loss", "brier", "calibration_error")

CLASS_METRICS = {
    name: Family(
        f"model_class_{name}", f"The {name} of one class against the rest.", ("window", "class"), "ratio"
    )
    for name in ("precision", "recall", "f1")
}


def metrics_of(model: Model) -> list[Metric]:
    return [metric for metric in METRICS.values() if metric.applies_to(model)]


def main_metric(model: Model, unseen: list[int] | None = None) -> Metric:
    """The one figure that stands for the model's quality."""
    watched = [name for name in (model.drift and model.drift.watch) or () if name in METRICS]
    if watched or model.task != "binary":
        return METRICS[watched[0] if watched else "mae" if model.task == "regression" else "accuracy"]
    choices = (METRICS[name] for name in ("recall", "false_omission_rate", "precision"))
    return next(
        m for m in choices if m.is_seen(model) and (model.labels.weight or not m.is_hidden_by(unseen or []))
    )


def by_class(view: View, name: str) -> Array:
    """One of `CLASS_METRICS`, with a column for each class."""
    values = getattr(view.part(Confusion), name).copy()
    if unseen := unseen_classes(view):
        values[:, unseen if name == "precision" else slice(None)] = np.nan
    return values
