"""Every model at a glance."""

from monitor.generate.dashboards import business
from monitor.generate.dashboards.board import Board, add, new_board, several, uid, with_models
from monitor.generate.dashboards.needs import Needs
from monitor.generate.dashboards.panels import Column, Panel, Text, graph, rows, settings, tiles, timeline
from monitor.generate.dashboards.queries import JOB, MODEL, across, in_some_window, merged, rate, raw
from monitor.generate.dashboards.state import SILENT, model_state
from monitor.generate.promql import select
from monitor.metrics.registry import METRICS


def _main(expr: str) -> str:
    return merged(f"{expr} and on (model, metric) {raw('model_info')}", "model", "metric")


def _main_metric() -> str:
    every = select("", f'__name__=~"model_({"|".join(METRICS)})"', JOB, MODEL)
    return _main(in_some_window(f'label_replace({every}, "metric", "$1", "__name__", "model_(.+)")'))


def _models(needs: Needs) -> Panel:
    state, states = model_state()
    named = merged(raw("model_info"), "model", "task", "metric")
    columns = {
        "State": Column(f"({state}) * on (model) group_left (task, metric) {named}", states=states),
        "Now": Column(merged(_main_metric(), "model")),
        "Baseline": Column(merged(_main(raw("model_baseline")), "model")),
        "Predictions": Column(across("model_predictions")),
        "Labelled": Column(across("model_pairs")),
        "Label coverage": Column(across("model_label_coverage"), "percentunit"),
    }
    if not needs.drift:
        del columns["Baseline"]
    text = Text("Models", "Now and Baseline are of the main metric. Click a name for its dashboard.", SILENT)
    labels = {"model": "Model", "task": "Task", "window": "Window", "metric": "Main metric"}
    url = (
        f"/d/{uid('model-')}${{__data.fields.Task}}?var-model=${{__value.raw:percentencode}}"
        "&${datasource:queryparam}&${job:queryparam}&${window:queryparam}&${__url_time_range}"
    )
    return rows(text, labels, columns).override_by_name(
        "Model", settings({"links": [{"title": "Open", "url": url}]})
    )


def _against_baseline() -> Panel:
    baseline = _main(raw("model_baseline"))
    change = f"({_main_metric()} - {baseline}) / (abs({baseline}) > 0)"
    errors = "|".join(name for name, metric in METRICS.items() if metric.worse == "higher")
    lower_is_better = raw("model_info", f'metric=~"{errors}"')
    text = Text(
        "Main metric against its baseline",
        "The change as a share of the baseline. Below zero is worse, whatever the metric.",
        "No model has both a baseline and labelled predictions",
    )
    expr = f"(-({change}) and on (model) {lower_is_better}) or {change}"
    return graph(text, expr, "{{model}}: {{metric}}", "percentunit")


def board(needs: Needs) -> Board:
    fleet = new_board("Models: fleet", "The state, quality and worth of every model.")
    with_models(fleet, several("model", "model_info", JOB), MODEL)
    firing = merged(raw("model_alert_firing"), "model", "alert")
    counts = {
        ("Models", "Models that the monitor exports."): f"count({merged(raw('model_info'), 'model')})",
        ("Alerts firing", "Of any severity."): f"sum({firing})",
        ("Models withheld", "The monitor is too far behind to show their figures."): (
            f"sum({merged(raw('monitor_model_stale'), 'model')})"
        ),
    }
    add(fleet, None, [tiles(Text(*text, SILENT), expr, span=8) for text, expr in counts.items()])
    add(fleet, None, [_models(needs), *([business.figures_table(needs)] if needs.outcomes() else [])])

    state, states = model_state()
    accepted = rate("monitor_events_total", 'kind="prediction"', 'result="accepted"')
    traffic = Text(
        "Predictions a second", "As the monitor reads them, so a backlog shows as a surge.", SILENT
    )
    panels: list[Panel] = [
        timeline(
            Text("State", "A gap means that the monitor was not scraped.", SILENT), state, "{{model}}", states
        ),
        graph(traffic, merged(accepted, "model"), "{{model}}", span=12 if needs.drift else 24),
        *([_against_baseline()] if needs.drift else []),
    ]
    add(fleet, "Over time", panels)
    return fleet
