"""The demo's live figures: a table that redraws itself, or plain lines where there is no terminal."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from monitor.alerts import words
from monitor.pages.overview import Overview, fleet, tone_of, worst_first
from monitor.service.status import Status

Show = Callable[[Status, str], None]  # With a sentence on how the story stands.
_COLOURS = {"critical": "bold red", "warning": "yellow", "unknown": "dim", "good": "green"}
_WINDOW = "5m"
_LINES_EVERY = 10  # Seconds.


def _worth(overview: Overview) -> str:
    worth = overview.window.worths[0]
    if worth.value is None:
        return worth.caveat
    projected = f" (projected; {words.share(overview.window.coverage or 0, 2)} labelled)"
    text = f"{worth.outcome.name} {worth.as_headline(worth.value)} {worth.period}"
    return text + projected * (worth.headline == "projected_per_day")


def _quality(overview: Overview) -> str:
    main = overview.window.headline
    if main.value is None:
        return main.why_absent
    baseline = "" if main.baseline is None else f" (baseline {main.metric.text(main.baseline)})"
    return f"{main.metric.name} {main.metric.text(main.value)}{baseline}"


def _screen(status: Status, story: str, url: str) -> Group:
    table = Table("model", "state", f"quality, last {_WINDOW}", "worth", box=box.SIMPLE_HEAD)
    for overview in fleet(status.snapshots, _WINDOW):
        state = Text(overview.state.name, _COLOURS[overview.state.tone])
        table.add_row(overview.window.model.name, state, _quality(overview), _worth(overview))
    alerts = worst_first(alert for snapshot in status.snapshots for alert in snapshot.firing)
    lines = [Text(problem.message, "yellow") for problem in status.problems]
    lines += [Text.assemble((a.alert, _COLOURS[tone_of(a)]), f" {a.summary}") for a in alerts]
    lines += [
        Text(f"Diagnosis: {found['text']}")
        for a in alerts[:1]
        for found in a.figures.get("diagnosis", ())[:1]
    ]
    return Group(table, story, *lines, Text(f"See {url}/", "dim"))


class _Lines:
    def __init__(self) -> None:
        self._due = 0.0
        self._said: dict[object, str] = {}

    def __call__(self, status: Status, story: str) -> None:
        lines = []
        if time.monotonic() >= self._due and not any(snapshot.stale for snapshot in status.snapshots):
            self._due = time.monotonic() + _LINES_EVERY
            for overview in fleet(status.snapshots, _WINDOW):
                figures = f"{_quality(overview)}, {_worth(overview)}"
                lines.append(f"{overview.window.model.name}: {overview.state.name}, {figures}")
        news: dict[object, str] = {text: text for text in (story, *(p.message for p in status.problems))}
        for alert in (alert for snapshot in status.snapshots for alert in snapshot.firing):
            news[alert.model, alert.alert] = f"FIRING {alert.alert}: {alert.summary} {alert.description}"
        lines += [text for key, text in news.items() if key not in self._said]
        ended = [key for key in self._said if key not in news and isinstance(key, tuple)]
        lines += [f"RESOLVED {alert} of {model}." for model, alert in ended]
        self._said = news
        for line in lines:
            print(time.strftime("%H:%M:%S", time.gmtime()), line, flush=True)


@contextmanager
def display(url: str) -> Iterator[Show]:
    console = Console(markup=False, highlight=False)
    if not console.is_interactive:
        yield _Lines()
        return
    with Live(console=console, auto_refresh=False) as live:
        yield lambda status, story: live.update(_screen(status, story, url), refresh=True)
