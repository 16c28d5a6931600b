"""What every dashboard has: variables, annotations, links and a layout."""

import json
from collections.abc import Iterable

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as models

from monitor.generate.dashboards.panels import SOURCE, Panel
from monitor.generate.dashboards.queries import JOB, merged, raw
from monitor.generate.promql import quoted, select

Board = dashboard.Dashboard
TAG = "model-monitor"
UNQUOTABLE = "`\n"  # A value that holds one of these could not be put into a query, so no list offers it.


def uid(name: str) -> str:
    return f"{TAG}-{name}"


def choice(label: str, family: str, *matchers: str, default: str | None = None) -> dashboard.QueryVariable:
    """A variable named after the label whose values it lists."""
    quotable = f"{label}!~{quoted(f'(?s).*[{UNQUOTABLE}].*')}"
    variable = (
        dashboard.QueryVariable(label)
        .label(label.title())
        .datasource(SOURCE)
        .query({"query": f"label_values({select(family, *matchers, quotable)}, {label})", "refId": label})
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.NATURAL_ASC)
        .allow_custom_value(False)
    )
    return variable.current(models.VariableOption(text=default, value=default)) if default else variable


def several(label: str, family: str, *matchers: str) -> dashboard.QueryVariable:
    everything = models.VariableOption(text="All", value="$__all")
    return choice(label, family, *matchers).multi(True).include_all(True).all_value(".*").current(everything)


def new_board(title: str, about: str) -> Board:
    others = dashboard.DashboardLink("Dashboards").type(models.DashboardLinkType.DASHBOARDS).tags([TAG])
    return (
        Board(title)
        .description(about)
        .tags([TAG])
        .time("now-6h", "now")
        .refresh("1m")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .link(others.as_dropdown(True).keep_time(True))
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(choice("job", "monitor_build_info").label("Installation"))
    )


def with_models(board: Board, models_variable: dashboard.QueryVariable, matcher: str) -> Board:
    """Adds the choice of model and window, and marks the chosen models' alerts on every graph."""
    window = choice("window", "model_pairs", JOB, matcher, default="24h").label("Figures over the last")
    firing = f"max_over_time({raw('model_alert_firing')}[$__rate_interval])"
    board.with_variable(models_variable).with_variable(window)
    return annotate(board, f"{merged(firing, 'model', 'alert', 'severity')} > 0")


def annotate(board: Board, expr: str) -> Board:
    marks = dashboard.AnnotationQuery().name("Alerts").datasource(SOURCE).enable(True).icon_color("red")
    return board.annotation(marks.expr(expr))


def add(board: Board, title: str | None, panels: Iterable[Panel], folded: bool = False) -> None:
    row, given = dashboard.Row(title or ""), list(panels)
    if title and given and not folded:
        board.with_row(row)
    for panel in given:
        (row if folded else board).with_panel(panel)
    if given and folded:
        board.with_row(row)


def to_json(board: Board, name: str) -> str:
    document = json.loads(JSONEncoder().encode(board.uid(uid(name)).build()))
    panels = [panel for top in document["panels"] for panel in (top, *top.get("panels", ()))]
    for number, panel in enumerate(panels, 1):
        panel["id"] = number
    for marks in document["annotations"]["list"]:  # The builder has no words for Prometheus's own keys.
        marks |= {"titleFormat": "{{alert}}", "tagKeys": "model,severity"}
    return json.dumps(document, indent=1) + "\n"
