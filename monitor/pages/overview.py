"""A model at a glance: its line in the fleet, in the API's list and in the demo's terminal."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

from monitor.alerts import words
from monitor.alerts.transition import Transition
from monitor.export.snapshot import Snapshot
from monitor.pages.figures import Interval, Window, choose_window

Tone = Literal["critical", "warning", "unknown", "good"]
_URGENCY = get_args(Tone)


class State(NamedTuple):
    name: str
    tone: Tone
    detail: str = ""


def tone_of(alert: Transition) -> Tone:
    """Severities are the user's own words. Any but the mild ones may be what wakes somebody."""
    return "warning" if alert.severity.lower() in ("warning", "info", "none") else "critical"


def worst_first(alerts: Iterable[Transition]) -> list[Transition]:
    return sorted(alerts, key=lambda alert: _URGENCY.index(tone_of(alert)))


def state_of(window: Window) -> State:
    """No alert is good news only where something is able to judge the model."""
    snapshot = window.snapshot
    if snapshot.firing:
        worst = tone_of(worst_first(snapshot.firing)[0])
        return State("alerting" if worst == "critical" else "warning", worst)
    if snapshot.stale:
        return State("behind", "unknown", "Its figures are withheld until the monitor has caught up.")
    if not snapshot.value("monitor_events_total", kind="prediction", result="accepted"):
        return State("no data", "unknown", "No prediction has been accepted.")
    if not window.pairs:
        return State("no labels" if window.predictions else "idle", "unknown", window.why_no("pairs"))
    judges = {"ModelDrift", *(alert.name for alert in snapshot.model.alerts)}
    if any(able and own["alert"] in judges for own, able in snapshot.select("model_alert_evaluable")):
        return State("healthy", "good")
    progress = snapshot.value("model_baseline_progress")
    if progress is not None and progress < 1:
        return State("learning", "unknown", f"Its baseline is {words.share(progress, 2)} learned.")
    return State("not judged", "unknown", "No alert on its quality has enough to go by.")


def _ends(interval: Interval) -> dict[str, float | None]:
    lower, upper = interval or (None, None)
    return {"lower": lower, "upper": upper}


@dataclass(frozen=True)
class Overview:
    window: Window
    state: State

    @classmethod
    def of(cls, window: Window) -> "Overview":
        return cls(window, state_of(window))

    def to_json(self) -> dict[str, Any]:
        window, main = self.window, self.window.headline
        outcomes = [
            {"name": worth.outcome.name, "unit": worth.outcome.unit, "figure": worth.headline or None}
            | {"value": worth.value, **_ends(worth.interval), "note": worth.caveat}
            for worth in window.worths
        ]
        return {
            "name": window.model.name,
            "task": window.model.task,
            "state": self.state.name,
            "firing": [alert.alert for alert in window.snapshot.firing],
            "window": window.name,
            "predictions": window.predictions,
            "pairs": window.pairs,
            "label_coverage": window.coverage,
            "metric": {"name": main.metric.name, "value": main.value, **_ends(main.interval)}
            | {"baseline": main.baseline, "note": main.why_absent},
            "outcomes": outcomes,
        }


def by_urgency(overviews: Iterable[Overview]) -> list[Overview]:
    return sorted(overviews, key=lambda overview: _URGENCY.index(overview.state.tone))


def fleet(snapshots: Iterable[Snapshot], window: str | None = None) -> list[Overview]:
    return [Overview.of(choose_window(snapshot, window)) for snapshot in snapshots]
