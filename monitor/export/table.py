"""A replay's result, for a person at a terminal."""

from collections.abc import Callable, Iterator
from functools import partial

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from monitor.alerts import words
from monitor.alerts.transition import Transition, incidents
from monitor.config.model import Outcome
from monitor.export.details import Details
from monitor.export.snapshot import Snapshot
from monitor.metrics.registry import metrics_of
from monitor.replay import Replayed
from monitor.times import iso, to_datetime

_FIGURES = {
    "": "total",
    "_per_day": "a day",
    "_projected_per_day": "a day, projected",
    "_ratio": "ratio",
    "_gain": "over no model",
}


def print_tables(replayed: Replayed) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    for snapshot in replayed.snapshots:
        name = snapshot.model.name
        own = [transition for transition in replayed.transitions if transition.model == name]
        for part in (*_model(snapshot, replayed.details[name]), _incidents(own)):
            console.print(part)


def plain(text: str, style: str = "") -> Text:
    """Control characters in a user's text would command the terminal."""
    return Text("".join(c if c.isprintable() else ascii(c)[1:-1] for c in text), style)


def _table(*headers: str, numbers: bool = False) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for i, header in enumerate(headers):
        table.add_column(header, justify="right" if numbers and i else "left", overflow="fold")
    return table


def _model(snapshot: Snapshot, details: Details) -> Iterator[RenderableType]:
    model = snapshot.model
    yield plain(f"{model.name} ({model.task}) at {iso(snapshot.clock or 0)}", "bold")
    table = _table("", *model.windows, numbers=True)

    def row(title: str, family: str, show: Callable[[float], str], **labels: str) -> None:
        values = [snapshot.value(family, window=window, **labels) for window in model.windows]
        if any(value is not None for value in values):
            table.add_row(plain(title), *(plain("-" if v is None else show(v)) for v in values))

    partly_labelled = any(share < 0.99 for _, share in snapshot.select("model_label_coverage"))
    for outcome in model.outcomes:
        for suffix, title in _FIGURES.items():
            if partly_labelled or suffix != "_projected_per_day":
                show = partial(_worth, outcome, suffix)
                row(f"{outcome.name}, {title}", f"model_outcome{suffix}", show, outcome=outcome.name)
    table.add_section()
    for metric in metrics_of(model):
        row(metric.name, metric.family.name, metric.text)
    yield table
    yield from map(plain, (*_events(snapshot), *details["notes"]))


def _worth(outcome: Outcome, suffix: str, value: float) -> str:
    return words.number(value, 4) if suffix == "_ratio" else words.amount(value, outcome.unit)


def _events(snapshot: Snapshot) -> Iterator[str]:
    for kind, alone in (("prediction", "model_waiting_predictions"), ("label", "model_unmatched_labels")):
        results = snapshot.select("monitor_events_total", kind=kind)
        counts = [f"{n:,.0f} {labels['result']}" for labels, n in results if n]
        reasons = snapshot.select("monitor_invalid_events_total", kind=kind)
        why = ", ".join(f"{labels['reason']}: {n:,.0f}" for labels, n in reasons)
        text = f"{kind.title()}s: {', '.join(counts) or 'none'}{f' ({why})' if why else ''}."
        yield f"{text} {n:,.0f} still wait to be joined." if (n := snapshot.value(alone)) else text
    for labels, n in snapshot.select("model_outcome_skipped", window=snapshot.model.windows[-1]):
        if n:
            yield f"{labels['outcome']} has no value for {words.count(n, 'event')}: check its fields."


def _incidents(transitions: list[Transition]) -> RenderableType:
    table = _table("from (UTC)", "lasted", "alert", "what it said")
    for transition, end in incidents(transitions):
        lasted = "still firing" if end is None else words.duration(end - transition.time)
        began, said = f"{to_datetime(transition.time):%Y-%m-%d %H:%M}", transition.summary
        table.add_row(*map(plain, (began, lasted, transition.alert, f"{said} {transition.description}")))
    for column in table.columns[:3]:
        column.no_wrap = True
    return table if table.rows else "No alert would have fired.\n"
