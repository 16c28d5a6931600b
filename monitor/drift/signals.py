"""What is watched for each model, and how each figure is put into words."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from monitor.alerts import words
from monitor.config.base import KeyProblem
from monitor.config.drift import Drift
from monitor.config.identity import column_meanings
from monitor.config.model import Model, Outcome
from monitor.drift import losses
from monitor.errors import suggest
from monitor.events.formula import ModelFormulas
from monitor.metrics.outcomes import Worth
from monitor.metrics.registry import METRICS, metrics_of
from monitor.metrics.view import Facts
from monitor.times import DAY, MINUTE

Kind = Literal[
    "rate",  # Each loss is 0 or 1.
    "bounded",  # A row is a block of pairs, and its loss cannot run away.
    "size",  # Not negative, and capped.
    "outliers",  # A size, of which only the share beyond a high quantile counts.
    "extremes",  # The same, so far beyond that even one run of them is no chance.
    "signed",  # Capped on both sides.
]
REPORT_AGES = (DAY, 3 * DAY, 10 * DAY, 30 * DAY)


def _same(loss: float) -> float:
    return loss


def _complement(loss: float) -> float:
    return 1 - loss


def _negative(loss: float) -> float:
    return -loss


@dataclass(frozen=True)
class Signal:
    name: str  # A metric's, where it is one.
    kind: Kind
    losses: losses.Losses
    phrase: str  # Follows the model's name; {} is the figure.
    figure: Callable[[float], float] = _same  # From the mean loss.
    text: Callable[[float], str] = words.number
    feed: str = "pairs"  # Or "predictions", or the reports of one age.
    lag: int = 0  # Steps from a prediction to its loss, where that is fixed.
    counted: str = "labelled prediction"
    block: int = 0  # If `losses` takes whole blocks of this many pairs.
    needs: str = "label"  # Rows that have no value in this column stay out of the blocks.
    share: float = 1.0  # Of the budget of false pages, relative to the other signals. May be 0.
    pages: bool = True
    outcome: Outcome | None = None
    metric: str = ""  # The nearest one, if the signal is none itself.
    definition: str = ""  # Changes when the same events would give other losses.

    @property
    def key(self) -> str:
        return f"{self.name}:{self.definition}"

    @property
    def fewest(self) -> int:
        """The rows of losses that a baseline takes."""
        return 12 if self.block else 50 if self.kind == "rate" else 100


def _rate(name: str, phrase: str, among: str | None, which: int, counted: str, good: bool) -> Signal:
    loss = partial(losses.wrong, among=among, which=which)
    return Signal(name, "rate", loss, phrase, _complement if good else _same, words.share, counted=counted)


def _size(name: str, loss: losses.Losses, phrase: str, **more: object) -> Signal:
    return replace(Signal(name, "size", loss, phrase), **more)  # type: ignore[arg-type]


_TAILS: dict[str, Kind] = {"large_errors": "outliers", "huge_errors": "extremes"}
# fmt: off
_SIGNALS = {signal.name: signal for signal in (
    _rate("accuracy", "is right on {} of predictions", None, 0, "labelled prediction", True),
    _rate("recall", "catches {} of positives", "label", 1, "actual positive", True),
    _rate("false_positive_rate", "flags {} of negatives", "label", 0, "actual negative", False),
    _rate("precision", "is right on {} of what it flags", "prediction", 1, "predicted positive", True),
    _rate("false_omission_rate", "is wrong on {} of what it passes", "prediction", 0, "predicted negative",
          False),
    Signal("f1", "bounded", losses.f1_shortfall, "has an F1 of {}", _complement, words.share,
           counted="actual or predicted positive"),
    Signal("auroc", "bounded", losses.misranked, "ranks with an AUROC of {}", _complement,
           block=losses.RANKED_TOGETHER, needs="score"),
    Signal("class_recall", "bounded", losses.missed_by_class, "catches {} of the average class", _complement,
           words.share, block=losses.CLASSED_TOGETHER, metric="balanced_accuracy"),
    _size("log_loss", losses.log_loss, "has a log loss of {}"),
    _size("brier", losses.brier, "has a Brier score of {}"),
    _size("mae", losses.absolute_error, "is off by {} on average"),
    _size("rmse", losses.squared_error, "has an RMSE of {}", figure=math.sqrt),
    _size("rmsle", losses.squared_log_error, "has an RMSLE of {}", figure=math.sqrt),
    _size("mape", losses.percentage_error, "is off by {} on average", text=words.share),
    _size("smape", losses.symmetric_error, "has a symmetric error of {}", text=words.share),
    _size("wape", losses.error_by_size, "is off by {} of the total", text=words.share),
    *(Signal(name, kind, losses.absolute_error, "is off by {limit} or more on {} of predictions",
             text=words.share, share=0.25, metric="mae") for name, kind in _TAILS.items()),
)}
# fmt: on
_MAIN = {
    "binary": ("accuracy", "recall", "false_positive_rate", "auroc"),
    "multiclass": ("accuracy", "balanced_accuracy", "log_loss"),
    "regression": ("mae",),
}
_UNWATCHABLE = {"pairs", "predictions", "label_coverage", "positive_rate", "majority_accuracy", "bias"}


def _through(metric: str, model: Model) -> tuple[str, ...]:
    """The signals that watch a metric. One that is no mean of losses is watched through what moves it."""
    by_class = ("recall", "false_positive_rate") if model.task == "binary" else ("class_recall",)
    if metric in ("mae", "nmae"):
        return ("mae", *_TAILS) if model.task == "regression" else ("accuracy",)
    if metric in ("mse", "rmse", "nmse", "r2", "error_variance"):
        return "rmse", *_TAILS
    if metric in ("balanced_accuracy", "macro_recall"):
        return by_class
    if metric in ("mcc", "kappa", "macro_precision", "macro_f1"):
        return "accuracy", *by_class
    others = {
        "specificity": "false_positive_rate",
        "average_precision": "auroc",
        "macro_auroc": "log_loss",
        "calibration_error": "brier",
    }
    return ("accuracy",) if metric.startswith("weighted_") else (others.get(metric, metric),)


def settings(model: Model) -> Drift:
    assert model.drift is not False
    return model.drift


def check_watch(model: Model) -> None:
    outcomes = [outcome.name for outcome in model.outcomes]
    metrics = [metric.name for metric in metrics_of(model) if metric.name not in _UNWATCHABLE]
    for i, name in enumerate(settings(model).watch or ()):
        if name in outcomes:
            continue
        if name in _UNWATCHABLE:
            problem = f"{name} is not a measure of quality. Put a limit on it under `alerts`."
        elif name not in metrics:
            problem = f"the model has no metric or outcome {name!r}. {suggest(name, metrics + outcomes)}"
        elif not METRICS[name].is_seen(model):
            fix = "Watch false_omission_rate, precision or an outcome, or give `labels.weight`."
            problem = f"{name} is withheld under `labels.observed_when`. {fix}"
        else:
            continue
        raise KeyProblem(f"drift.watch[{i}]", problem)


def signals_of(model: Model) -> list[Signal]:
    watch = settings(model).watch
    if watch is not None:
        metrics = [name for name in watch if all(outcome.name != name for outcome in model.outcomes)]
    else:
        metrics = [name for name in _MAIN[model.task] if METRICS[name].is_seen(model)]
        metrics = metrics or ["false_omission_rate"] * (model.task == "binary")
    names = dict.fromkeys(name for metric in metrics for name in _through(metric, model))
    signals = [replace(_SIGNALS[name], lag=_lag(model)) for name in names]
    if watch is None or names.keys() & {"accuracy", "recall", "f1", "false_omission_rate", "class_recall"}:
        signals += _reported_misses(model)
    return [*signals, *_outcomes(model, watch or [])]


def _lag(model: Model) -> int:
    return 0 if model.labels.default is None else model.labels.wait // MINUTE


def report_ages(model: Model) -> list[int]:
    """A wave shows first among young predictions, but some feeds report nothing so soon. So: several ages."""
    if model.labels.default is None or model.task == "regression":
        return []
    return [age for age in REPORT_AGES if 2 * age <= model.labels.wait]


def _reported_misses(model: Model) -> Iterator[Signal]:
    for age in (ages := report_ages(model)):
        yield Signal(
            name := f"reported_wrong_{age // DAY}d",
            "rate",
            losses.reported,
            f"has {{}} of its predictions reported wrong within {words.duration(age)}",
            text=words.share,
            feed=name,
            lag=age // MINUTE,
            counted="prediction",
            share=1 / len(ages),
            metric="accuracy"
            if METRICS["accuracy"].is_seen(model) or model.task != "binary"
            else "false_omission_rate",
        )


def _outcomes(model: Model, watch: list[str]) -> Iterator[Signal]:
    """Each is watched by one figure. Its value a prediction is learned in any case, for dashboards."""
    if not model.outcomes:
        return
    formulas = ModelFormulas(model)
    meanings = column_meanings(model, formulas)
    phrases = {
        "gain": "gains {} a prediction",
        "ratio": "has a ratio of {}",
        "per_prediction": "comes to {} a prediction",
    }
    for outcome in model.outcomes:
        worth = Worth(outcome, model, formulas, meanings, Facts())
        figures = [figure for figure in phrases if figure in worth.figures]
        for figure in figures:
            feed, watched = worth.side(*losses.OUTCOME_PARTS[figure]), figure == figures[0]
            yield Signal(
                figure,
                "signed",
                partial(losses.shortfall, outcome, figure, model.task),
                f"{phrases[figure]} in {{outcome}}",
                _negative if figure == "gain" or outcome.better == "higher" else _same,
                words.number if figure == "ratio" else partial(words.amount, unit=outcome.unit),
                feed,
                _lag(model) if feed == "pairs" else 0,
                "labelled prediction" if feed == "pairs" else "prediction",
                share=watched * (1.0 if outcome.name in watch else 1 / len(model.outcomes)),
                pages=watched and outcome.name in watch,
                outcome=outcome,
                definition=f"{worth.digest}:{outcome.better}",
            )
