"""Fills the templates. They escape everything that they are given."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from monitor import runbooks
from monitor.alerts import words
from monitor.config.model import window_length
from monitor.export.details import Details, History, WindowDetails
from monitor.join.intake import RESULTS
from monitor.metrics.registry import CLASS_METRICS, METRICS, metrics_of
from monitor.pages import charts, tables
from monitor.pages.figures import Window
from monitor.pages.flow import Flow, tally
from monitor.pages.overview import Overview, by_urgency, state_of, tone_of, worst_first
from monitor.service.status import Status
from monitor.times import FOREVER, SECOND, to_datetime

STYLES = ("uplot/uPlot.min.css", "pages.css")
SCRIPTS = ("uplot/uPlot.iife.min.js", "pages.js")
POLICY = "default-src 'none'; base-uri 'none'; form-action 'none'"

_CAPITALS = re.compile(r"\b(auroc|f1|mcc|r2|[nr]?mse|n?mae|[sw]?m?ape|rmsle)\b")
_NO_DETAILS = WindowDetails(
    history=History(start=[], step=0, metrics={}, outcomes={}),
    curves=None,
    thresholds={},
    errors=None,
    features={},
    diagnosis=[],
)


@dataclass(frozen=True)
class ModelPage:
    window: Window
    details: Details | None  # None: the service could not make them in time.
    incidents: Sequence[charts.Incident]
    status: Status | None = None

    @property
    def detail(self) -> WindowDetails:
        return self.details["windows"].get(self.window.name, _NO_DETAILS) if self.details else _NO_DETAILS

    @property
    def flow(self) -> Flow:
        return Flow(self.window, self.status)

    @property
    def notes(self) -> list[str]:
        """They speak of the main window, and of why there are no estimates."""
        window = self.window
        estimated = window.value("model_estimated_accuracy") is not None
        if not self.details or (estimated and window.name != window.model.main_window):
            return []
        found = [finding["text"] for finding in self.detail["diagnosis"]]
        return [note for note in self.details["notes"] if note not in found]

    def why_undrawn(self, reason: str = "") -> str:
        if why := self.window.why_no("pairs") or reason:
            return why
        return (
            "There is too little to draw." if self.details else "The monitor is busy. This follows shortly."
        )

    @property
    def why_no_baseline(self) -> str:
        """Empty if there is one."""
        snapshot = self.window.snapshot
        if snapshot.model.drift is False:
            return "There is no baseline to compare with: the config has drift: false."
        if (progress := snapshot.value("model_baseline_progress") or 0) >= 1:
            return ""
        return f"There is no baseline to compare with yet: it is {words.share(progress, 2)} learned."


def caption(name: str) -> str:
    """`macro_f1` is Macro F1."""
    text = _CAPITALS.sub(lambda found: found[0].upper(), name.replace("_", " "))
    return text[:1].upper() + text[1:]


def with_code(text: str) -> Markup:
    """Alerts put the names of fields in backticks."""
    return Markup(re.sub(r"`([\w. -]+)`", r"<code>\1</code>", str(escape(text))))


def window_names(overviews: Sequence[Overview]) -> list[str]:
    names = dict.fromkeys(name for overview in overviews for name in overview.window.model.windows)
    return sorted(names, key=lambda name: window_length(name) or FOREVER)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("monitor.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "caption": caption,
        "tally": tally,
        "tone": tone_of,
        "utc": lambda time: f"{to_datetime(time):%Y-%m-%d %H:%M:%S} UTC",
        "with_code": with_code,
        "whole": lambda number: f"{number:,.0f}",
    }
    environment.tests["lacking"] = lambda row: None in row
    modules = {"words": words, "charts": charts, "tables": tables}
    helpers = {f.__name__: f for f in (by_urgency, metrics_of, state_of, window_names, worst_first)}
    constants = {"METRICS": METRICS, "CLASS_METRICS": CLASS_METRICS, "RESULTS": RESULTS, "SECOND": SECOND}
    environment.globals |= {**modules, **helpers, **constants, "STYLES": STYLES, "SCRIPTS": SCRIPTS}
    environment.globals["RUNBOOKS"] = runbooks.names()
    return environment


def render(template: str, **values: Any) -> bytes:
    """A lone surrogate, which UTF-8 cannot carry, is spelled out."""
    return _environment().get_template(template).render(values).encode(errors="backslashreplace")
