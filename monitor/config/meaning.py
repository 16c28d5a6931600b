"""Checks of a model that need its formulas compiled and its metrics looked up."""

from monitor.alerts.transition import BUILT_IN
from monitor.config.base import KeyProblem
from monitor.config.model import Alert, Model
from monitor.drift.watcher import check_drift
from monitor.errors import suggest
from monitor.events.classes import binary_class, check_classes
from monitor.events.decoder import check_inputs
from monitor.events.formula import ModelFormulas
from monitor.metrics.registry import CLASS_METRICS, METRICS, metrics_of


def check_model(model: Model) -> None:
    """Raises KeyProblem."""
    check_classes(model)
    ModelFormulas(model)
    check_inputs(model)
    check_drift(model)
    for i, alert in enumerate(model.alerts):
        try:
            _check_alert(model, alert)
        except KeyProblem as problem:
            raise KeyProblem(f"alerts[{i}].{problem.key}", str(problem)) from problem


def _check_alert(model: Model, alert: Alert) -> None:
    """An alert that could never fire is worse than none."""
    if alert.name in BUILT_IN:
        raise KeyProblem("name", f"{alert.name} is a built-in alert. Choose another name.")
    if (segment := next(iter(alert.segment or ()), None)) in model.labels.fields:
        if alert.metric in METRICS:
            needs_all = METRICS[alert.metric].samples == "predictions"
        else:
            value = ModelFormulas(model).outcomes.get(alert.outcome or "", {}).get("value")
            needs_all = value is not None and (alert.of == "projected_per_day" or not value.needs_label)
        if needs_all:
            problem = f"{segment} comes with the label, but this figure counts predictions that have none."
            raise KeyProblem("segment", f"{problem} Remove it, or judge a figure of the pairs.")
    if alert.metric is None:
        outcome = next(outcome for outcome in model.outcomes if outcome.name == alert.outcome)
        if alert.class_ is not None:
            raise KeyProblem("class", "narrows a metric, not an outcome. Remove it.")
        if (part := {"ratio": "per", "gain": "without_model"}.get(alert.of, "value")) not in outcome.parts:
            raise KeyProblem("of", f"the outcome has no {alert.of}. Give it a `{part}` formula.")
        return
    if "of" in alert.model_fields_set:
        raise KeyProblem("of", "picks a figure of an outcome, not of a metric. Remove it.")
    if alert.class_ is not None and model.task == "regression":
        raise KeyProblem("class", "a regression model has no classes. Remove it.")
    if alert.class_ is not None and model.task == "binary" and binary_class(model, alert.class_) is None:
        raise KeyProblem("class", f"is not a class. {suggest('', map(str, model.classes or (0, 1)))}")
    known = [metric.name for metric in metrics_of(model)] if alert.class_ is None else list(CLASS_METRICS)
    if alert.metric not in known:
        owner = "a class" if alert.class_ is not None else f"a {model.task} model"
        problem = f"{owner} has no metric" if alert.metric in METRICS else "unknown metric"
        raise KeyProblem("metric", f"{problem} {alert.metric!r}. {suggest(alert.metric, known)}")
    metric = METRICS[alert.metric]
    if not metric.is_seen(model):
        fix = "Alert on false_omission_rate, precision or an outcome, or give `labels.weight`."
        raise KeyProblem("metric", f"{metric.name} is withheld under `labels.observed_when`. {fix}")
    if model.task != "regression" and metric.unit != "count" and metric.name not in ("log_loss", "mae"):
        for key, limit, absurd in (("below", alert.below, 5), ("above", alert.above, 1.5)):
            if limit is not None and limit >= absurd:
                raise KeyProblem(key, f"{metric.name} is at most 1. Write {limit / 100:g} for {limit:g}%.")
