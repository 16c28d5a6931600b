"""One model in full. Each task has a dashboard of its own, so that no panel is there for another."""

from collections.abc import Iterator

from monitor.generate.dashboards import business
from monitor.generate.dashboards.board import Board, add, choice, new_board, with_models
from monitor.generate.dashboards.needs import Needs
from monitor.generate.dashboards.panels import (
    UNITS,
    Column,
    Panel,
    Text,
    graph,
    mappings,
    matrix,
    rows,
    settings,
    tiles,
    timeline,
)
from monitor.generate.dashboards.queries import JOB, MODEL, chosen, merged, rate, series, tagged
from monitor.generate.dashboards.state import SILENT, model_state
from monitor.generate.families import all_families
from monitor.metrics.registry import CLASS_METRICS, Metric

_FIRST = {
    "binary": ("accuracy", "precision", "recall", "false_omission_rate", "auroc", "average_precision"),
    "multiclass": ("accuracy", "macro_f1", "log_loss"),
    "regression": ("mae", "rmse", "bias"),
}
_NO_PAIRS = "No labelled predictions in the window: see State"
_NO_TRAFFIC = "No predictions in the window: see State"
_NO_BASELINE = "No baseline yet, or too few predictions to compare"
_DIRECTION = {"lower": " Higher is better.", "higher": " Lower is better.", None: ""}


def _unit(name: str) -> str:
    unit = all_families()[name].unit
    return unit if unit == "outcome" else UNITS.get(unit, "short")


def _text(title: str, name: str, empty: str) -> Text:
    return Text(title, all_families()[name].help, empty)


def _graph(title: str, name: str, legend: str, empty: str, span: int = 12) -> Panel:
    return graph(_text(title, name, empty), series(name), legend, _unit(name), span)


def _top() -> Iterator[Panel]:
    state, states = model_state()
    yield tiles(Text("State", "The first thing to know.", SILENT), state, span=8, states=states)
    for title, name, empty in (
        ("Predictions", "model_predictions", "See State"),
        ("Labelled", "model_pairs", "See State"),
        ("Label coverage", "model_label_coverage", "No predictions"),
        ("Waiting for a label", "model_waiting_predictions", "See State"),
    ):
        yield tiles(_text(title, name, empty), series(name), unit=_unit(name))
    alerts = f"{series('model_alert_firing')} * 2 > 0 or {series('model_alert_evaluable')}"
    text = Text("Alerts", "Too little data neither starts an alert nor ends one.", SILENT)
    yield timeline(
        text, alerts, "{{alert}}", [("Too little data", "gray"), ("Quiet", "green"), ("Firing", "red")]
    )


def _worth(needs: Needs) -> Iterator[Panel]:
    yield business.figures_now()
    yield business.trends()
    yield business.figures_table(needs).height(6)
    if needs.outcomes("without_model"):
        yield business.gains()
    if needs.task == "binary":
        yield from _threshold()
    if needs.task != "regression" and needs.drift:
        name, empty = (
            "model_estimated_outcome_per_day",
            "It takes scores, a learned baseline and one full window",
        )
        yield _graph("A day, estimated from scores", name, "{{outcome}} ({{unit}})", empty, 24)
    if needs.outcomes("per"):
        text = _text(
            "Ratios", "model_outcome_ratio", "No outcome has a `per` formula, or no event is counted"
        )
        lines = tagged(
            "line", {"now": series("model_outcome_ratio"), "baseline": series("model_baseline_outcome_ratio")}
        )
        yield graph(text, lines, "{{outcome}}, {{line}} ({{unit}})", "outcome", 24)


def _why_absent(metric: Metric, task: str) -> str:
    if task not in metric.tasks:
        return "Only for ordered classes, with labels in the window"
    withheld = ", or withheld under observed_when" * (metric.needs != "nothing")
    return f"Undefined for the window's labels and scores{withheld}"


def _metric(metric: Metric, task: str) -> Panel:
    which, estimate = f'metric="{metric.name}"', f"model_estimated_{metric.name}"
    lines = {metric.name: series(metric.family.name), "baseline": series("model_baseline", which)}
    lines |= {side: series("model_bound", which, f'side="{side}"') for side in ("lower", "upper")}
    if estimate in all_families():
        lines["estimated from scores"] = series(estimate)
    # With the baseline alone, the panel would look like a steady model.
    lines["baseline"] += f" and on (model) {lines[metric.name]}"
    about = f"{metric.help}{_DIRECTION[metric.worse]} A band is the 95% interval."
    text = Text(metric.name, about, _why_absent(metric, task))
    panel = graph(text, tagged("line", lines), "{{line}}", _unit(metric.family.name), 8)

    def colour(name: str) -> dict[str, object]:
        return {"color": {"mode": "fixed", "fixedColor": name}}

    edge = colour("blue") | {
        "custom.lineWidth": 0,
        "custom.hideFrom": {"legend": True, "tooltip": False, "viz": False},
    }
    for line, look in {
        metric.name: colour("blue"),
        "lower": edge,
        "upper": edge | {"custom.fillBelowTo": "lower", "custom.fillOpacity": 20},
        "baseline": colour("text") | {"custom.lineStyle": {"fill": "dash", "dash": [10, 10]}},
        "estimated from scores": colour("purple") | {"custom.lineStyle": {"fill": "dot", "dash": [0, 10]}},
    }.items():
        if line in lines:
            panel.override_by_name(line, settings(look))
    return panel


def _classes() -> Iterator[Panel]:
    text = _text("Actual (down) against predicted (across)", "model_confusion", _NO_PAIRS)
    yield matrix(text, series("model_confusion"), "actual", "predicted").unit("locale").decimals(0)
    columns = {name: Column(series(family.name), "percentunit") for name, family in CLASS_METRICS.items()}
    yield rows(
        Text("Each class", "One class against all the rest.", _NO_PAIRS), {"class": "Class"}, columns, 12
    )


def _segments(metrics: list[Metric], needs: Needs) -> Iterator[Panel]:
    empty = "No segment has labelled predictions in the window"
    columns = {"Labelled": Column(series("model_segment_pairs"))}
    columns |= {m.name: Column(series(m.by_segment.name), _unit(m.family.name)) for m in metrics}
    text = Text("Each segment", "A value with few labelled predictions has noisy figures.", empty)
    yield rows(text, {"segment": "Segment", "value": "Value"}, columns).height(10).filterable(True)
    for metric in metrics[:3]:
        expr = series(metric.by_segment.name, chosen("segment"))
        yield graph(
            Text(f"{metric.name} by $segment", metric.help, empty),
            expr,
            "{{value}}",
            _unit(metric.family.name),
            8,
        )
    if needs.outcomes():
        yield business.by_segment()


def _inputs(task: str, needs: Needs) -> Iterator[Panel]:
    if needs.drift:
        about = "Jensen-Shannon distance: 0 is the same as the baseline, and 1 has nothing in common."
        distance = series("model_feature_drift", 'measure="js"')
        yield graph(Text("Distance from the baseline", about, _NO_BASELINE), distance, "{{feature}}").min(0)
        novel = {kind: series(f"model_feature_{kind}_ratio") for kind in ("unseen", "out_of_range")}
        text = Text(
            "Values that the baseline never had", "New categories, and numbers out of range.", _NO_BASELINE
        )
        yield graph(text, tagged("kind", novel), "{{feature}}: {{kind}}", "percentunit")
    yield _graph("Missing values", "model_feature_missing_ratio", "{{feature}}", _NO_TRAFFIC)
    if task == "binary":
        yield _graph("Predicted positive", "model_positive_rate", "positive", _NO_TRAFFIC)


def _threshold() -> Iterator[Panel]:
    none = f"{series('model_outcome_skipped')} * 0 - 1"  # Having no advice is the usual, good case.
    for title, name, legend in (
        ("A better threshold", "model_best_threshold", "{{outcome}}"),
        ("What it would gain a day", "model_best_threshold_gain_per_day", "{{outcome}} ({{unit}})"),
    ):
        panel = tiles(_text(title, name, "See State"), f"{series(name)} or {none}", legend, _unit(name), 12)
        yield panel.mappings(mappings([("No advice", "text")], start=-1))


def _flow() -> Iterator[Panel]:
    events = merged(rate("monitor_events_total"), "kind", "result")
    text = Text(
        "Events a second", "By what became of them. The model's page says why any are invalid.", SILENT
    )
    accepted = merged(rate("monitor_events_total", 'result="accepted"'), "kind", "result")
    yield graph(text, f"{events} > 0 or {accepted}", "{{kind}}: {{result}}")
    unjoined = {
        "predictions": series("model_waiting_predictions"),
        "labels": series("model_unmatched_labels"),
    }
    text = Text("Not joined yet", "If both grow, the ids of labels and predictions do not match.", SILENT)
    yield graph(text, tagged("kind", unjoined), "{{kind}}")
    yield _graph("Label coverage", "model_label_coverage", "coverage", _NO_TRAFFIC, 8)
    yield _graph("Label delay", "model_label_delay_seconds", "{{statistic}}", _NO_PAIRS, 8)
    yield _graph("Labels needed", "model_labels_needed", "{{metric}}", _NO_PAIRS, 8)


def board(task: str, needs: Needs) -> Board:
    model = new_board(f"Model: {task}", f"One {task} model's worth, quality, segments, inputs and events.")
    with_models(model, choice("model", "model_info", JOB, f'task="{task}"'), MODEL)
    first = [metric for metric in needs.metrics if metric.name in _FIRST[task]]
    add(model, None, _top())
    if needs.outcomes():
        business.each_outcome(model)
        add(model, "What it is worth", _worth(needs))
    add(model, "Quality", (_metric(metric, task) for metric in first))
    add(
        model,
        "More metrics",
        (_metric(metric, task) for metric in needs.metrics if metric not in first),
        folded=True,
    )
    if task != "regression":
        add(model, "Classes", _classes())
    model.with_variable(choice("segment", "model_segment_pairs", JOB, MODEL, default="version"))
    add(model, "Segments", _segments(first, needs))
    add(model, "Inputs", _inputs(task, needs))
    add(model, "Events and labels", _flow())
    return model
