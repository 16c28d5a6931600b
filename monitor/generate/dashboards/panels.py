"""Kinds of panel. Each has a description, and a reason to show when it is empty."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Any, TypeVar

from grafana_foundation_sdk.builders import (
    common,
    dashboard,
    prometheus,
    stat,
    statetimeline,
    table,
    timeseries,
)
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from monitor.alerts.words import SIGNS

SOURCE = models.DataSourceRef("prometheus", "${datasource}")
UNITS = {"ratio": "percentunit", "bytes": "bytes", "seconds": "s"}  # Grafana's ids; for the rest, "short".
_CURRENCIES = {"$": "currencyUSD", "€": "currencyEUR", "£": "currencyGBP"}

Panel = stat.Panel | statetimeline.Panel | table.Panel | timeseries.Panel
_P = TypeVar("_P", stat.Panel, statetimeline.Panel, table.Panel, timeseries.Panel)
States = Sequence[tuple[str, str]]  # The text and the colour of 0, 1, 2 and so on.


@dataclass(frozen=True)
class Text:
    title: str
    about: str
    empty: str


@dataclass(frozen=True)
class Column:
    expr: str
    unit: str = "short"
    states: States = field(default_factory=tuple)


def settings(given: Mapping[str, Any]) -> list[models.DynamicConfigValue]:
    return [models.DynamicConfigValue(key, value) for key, value in given.items()]


def mappings(states: States, start: int = 0) -> list[Any]:
    return [
        models.ValueMap({str(i): models.ValueMappingResult(*state) for i, state in enumerate(states, start)})
    ]


def _query(expr: str, legend: str = "", i: int = 0) -> prometheus.Dataquery:
    return (
        prometheus.Dataquery().datasource(SOURCE).ref_id(ascii_uppercase[i]).expr(expr).legend_format(legend)
    )


def _colour(mode: str, name: str | None = None) -> dashboard.FieldColor:
    colour = dashboard.FieldColor().mode(models.FieldColorModeId(mode))
    return colour.fixed_color(name) if name else colour


def _described(panel: _P, text: Text, unit: str, span: int, height: int) -> _P:
    panel.title(text.title).description(text.about).no_value(text.empty).datasource(SOURCE)
    if unit == "outcome":  # Each line's name ends in its unit, in brackets.
        for sign, currency in _CURRENCIES.items():
            names = "|".join(re.escape(name) for name, its in SIGNS.items() if its == sign)
            panel.override_by_regexp(rf"/\(({names})\)$/i", settings({"unit": currency}))
    return panel.unit("short" if unit == "outcome" else unit).span(span).height(height)


def graph(text: Text, expr: str, legend: str, unit: str = "short", span: int = 12) -> timeseries.Panel:
    """A gap stays a gap: an absent figure is not joined over."""
    below = common.VizLegendOptions().show_legend(True).placement(options.LegendPlacement.BOTTOM)
    return (
        _described(timeseries.Panel(), text, unit, span, 8)
        .with_target(_query(expr, legend).range())
        .color_scheme(_colour("palette-classic"))
        .legend(below.display_mode(options.LegendDisplayMode.LIST))
        .tooltip(common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI))
        .line_width(2)
    )


def tiles(
    text: Text, expr: str, legend: str = "", unit: str = "short", span: int = 4, states: States = ()
) -> stat.Panel:
    """The value now, and never the last one that there was."""
    panel = _described(stat.Panel(), text, unit, span, 4).with_target(_query(expr, legend).instant())
    panel.reduce_options(common.ReduceDataOptions().calcs(["last"])).graph_mode(
        options.BigValueGraphMode.NONE
    )
    panel.text_mode(options.BigValueTextMode("value_and_name" if legend else "value"))
    panel.color_scheme(_colour("fixed", "text"))
    return panel.mappings(mappings(states)) if states else panel


def timeline(text: Text, expr: str, legend: str, states: States, span: int = 24) -> statetimeline.Panel:
    return (
        _described(statetimeline.Panel(), text, "none", span, 8)
        .with_target(_query(expr, legend).range())
        .color_scheme(_colour("fixed", "text"))
        .mappings(mappings(states))
        .legend(common.VizLegendOptions().show_legend(False))
        .per_page(20)
    )


def _table(text: Text, exprs: list[str], span: int) -> table.Panel:
    queries = [_query(expr, i=i).instant() for i, expr in enumerate(exprs)]
    panel = _described(table.Panel(), text, "none", span, 8).override_by_regexp(
        "/.*/", settings({"noValue": "–"})
    )
    return panel.targets([query.format(PromQueryFormat.TABLE) for query in queries])


def _then(panel: table.Panel, step: str, **given: Any) -> None:
    panel.with_transformation(models.DataTransformerConfig(step, options=given))


def rows(text: Text, labels: Mapping[str, str], columns: Mapping[str, Column], span: int = 24) -> table.Panel:
    """A row for each set of labels. `labels` gives the headings of those to show."""
    panel = _table(text, [column.expr for column in columns.values()], span)
    values = {f"Value #{ref}": heading for ref, heading in zip(ascii_uppercase, columns, strict=False)}
    names = {**labels, **values}
    _then(panel, "merge")
    _then(panel, "filterFieldsByName", include={"names": list(names)})
    _then(panel, "organize", renameByName=names, indexByName={name: i for i, name in enumerate(names)})
    for heading, column in columns.items():
        coloured = {"mappings": mappings(column.states), "custom.cellOptions": {"type": "color-text"}}
        panel.override_by_name(heading, settings(coloured if column.states else {"unit": column.unit}))
    return panel


def matrix(text: Text, expr: str, row: str, column: str, span: int = 12) -> table.Panel:
    panel = _table(text, [expr], span)
    _then(panel, "groupingToMatrix", rowField=row, columnField=column, valueField="Value", emptyValue="null")
    return panel
