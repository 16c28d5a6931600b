"""What the models are worth, in words that need no training."""

from grafana_foundation_sdk.models.dashboard import VariableHide

from monitor.generate.dashboards import queries
from monitor.generate.dashboards.board import Board, add, new_board, several, with_models
from monitor.generate.dashboards.needs import Needs
from monitor.generate.dashboards.panels import Column, Panel, Text, graph, rows, tiles
from monitor.generate.dashboards.queries import JOB, MODEL, across, chosen, merged, series, tagged
from monitor.generate.dashboards.state import SILENT, model_state

_NAME = "{{model}}: {{outcome}}"
_KEYS = ("model", "window", "outcome", "unit")
_NOT_YET = "No figure yet: it takes one full period, and some results"
_SCALED = (
    "Where the real result is known for only some cases, the figure is projected: "
    "it assumes that the other cases went the same way."
)


def each_outcome(board: Board) -> None:
    """A hidden variable, by which a panel is repeated."""
    outcomes = several("outcome", "model_outcome_skipped", JOB, MODEL)
    board.with_variable(outcomes.hide(VariableHide.HIDE_VARIABLE))


def figures_now() -> Panel:
    projected = queries.projected()
    expr = tagged(
        "basis", {"projected": projected, "measured": f"({queries.confirmed()}) unless ({projected})"}
    )
    text = Text("Each day", f"The daily rate over the period. {_SCALED}", _NOT_YET)
    return tiles(text, expr, _NAME + ", {{basis}} ({{unit}})", "outcome", 24).height(5)


def trends() -> Panel:
    text = Text(
        "$outcome, each day", f"Each point is the daily rate over the period before it. {_SCALED}", _NOT_YET
    )
    panel = graph(text, queries.per_day(chosen("outcome")), "{{model}} ({{unit}})", "outcome", 24)
    return panel.repeat("outcome").repeat_direction("h").max_per_row(3)


def _bound(side: str) -> str:
    def of(figure: str) -> str:
        return merged(across("model_bound", f'metric="outcome_{figure}"', f'side="{side}"'), *_KEYS)

    projected = queries.projected()
    return f"({of('projected_per_day')} and ({projected})) or ({of('per_day')} unless ({projected}))"


def figures_table(needs: Needs) -> Panel:
    shown = queries.per_day()
    coverage = across("model_label_coverage")
    columns = {
        "Each day": Column(shown),
        "Likely at least": Column(f"({_bound('lower')}) and ({shown})"),
        "Likely at most": Column(f"({_bound('upper')}) and ({shown})"),
        "Each day, before projecting": Column(queries.confirmed()),
        "Results known": Column(
            f"({across('model_outcome_skipped')} * 0) + on (model, window) group_left {coverage}",
            "percentunit",
        ),
        "Each case": Column(across("model_outcome_per_prediction")),
    }
    if needs.drift:
        usual = series("model_baseline_outcome")
        each = across("model_outcome_per_prediction")
        columns["Each case, usually"] = Column(f"{each} * 0 + on (model, outcome) group_left {usual}")
    about = f"{_SCALED} Chance alone could put the true figure anywhere in the likely range."
    labels = {"model": "Model", "outcome": "What", "unit": "In", "window": "Over the last"}
    return rows(Text("Savings and costs", about, _NOT_YET), labels, columns)


def gains() -> Panel:
    text = Text(
        "Better than without the model by",
        "The total over the period, for the cases whose result is known. Below zero, the model does harm.",
        "Nobody has said what would happen without the model, or no result is in yet",
    )
    return tiles(text, across("model_outcome_gain"), _NAME + ", last {{window}} ({{unit}})", "outcome", 24)


def by_segment() -> Panel:
    """Each part is projected if its whole is, so that the two can be compared."""
    keys, projected = f"on ({', '.join(_KEYS)})", queries.projected()
    guess, known = (across(f"model_segment_outcome_{figure}") for figure in ("projected_per_day", "per_day"))
    each = across("model_segment_outcome_per_prediction")
    columns = {
        "Each day": Column(
            f"({guess} and {keys} ({projected})) or ({known} and {each} unless {keys} ({projected}))"
        ),
        "Each case": Column(each),
    }
    text = Text(
        "Where it comes from",
        "Each way of splitting covers the same cases, so do not add up different splits. "
        "A version on trial is shown here, and is not in the totals.",
        "The models' cases are not split into groups, or no result is in yet",
    )
    labels = {"model": "Model", "outcome": "What", "unit": "In", "segment": "Split by", "value": "Group"}
    return rows(text, labels, columns).height(10).filterable(True)


def board(needs: Needs) -> Board:
    business = new_board("Models: business outcomes", "What each model saves or costs a day.")
    with_models(business, several("model", "model_info", JOB), MODEL).time("now-7d", "now")
    each_outcome(business)
    state, states = model_state(plain=True)
    working = Text(
        "Is each model working?", "The team that runs a model is told when it has a problem.", SILENT
    )
    known = Text(
        "Cases whose real result is known",
        "The lower this is, the more of the figures above is projected.",
        "No cases in this period",
    )
    panels = [
        figures_now(),
        tiles(known, across("model_label_coverage"), "{{model}}", "percentunit", 12).decimals(1),
        tiles(working, state, "{{model}}", span=12, states=states),
        *([gains()] if needs.outcomes("without_model") else []),
    ]
    add(business, None, panels)
    add(business, "Over time", [trends()])
    add(
        business,
        "In detail",
        [figures_table(needs), *([by_segment()] if needs.some(lambda m: m.segments) else [])],
    )
    return business
