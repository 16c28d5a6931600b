"""An alert starting or ending."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from monitor.times import iso

BUILT_IN = (
    "ModelDrift",
    "ModelOutcomeDrift",
    "ModelInputDrift",
    "ModelEstimatedDrop",
    "ModelSilent",
    "ModelLabelsMissing",
    "ModelEventsRejected",
    "ModelDataGap",
)


@dataclass(frozen=True)
class Transition:
    time: int  # On the model's clock.
    model: str
    alert: str
    state: Literal["firing", "resolved"]
    severity: str
    summary: str
    description: str = ""
    figures: dict[str, Any] = field(default_factory=dict)  # JSON values, all finite.
    since: int | None = None  # When the trouble seems to have begun.

    def to_json(self) -> dict[str, Any]:
        since = {} if self.since is None else {"since": iso(self.since)}
        texts = {key: getattr(self, key) for key in ("model", "alert", "state", "severity", "summary")}
        return {"time": iso(self.time), **texts, "description": self.description, **since, **self.figures}


def incidents(transitions: Sequence[Transition]) -> list[tuple[Transition, int | None]]:
    """Each start of an alert, with the time of its end if it has had one."""
    ends: dict[tuple[str, str], int] = {}
    found = []
    for transition in reversed(transitions):
        if transition.state == "resolved":
            ends[transition.model, transition.alert] = transition.time
        else:
            found.append((transition, ends.pop((transition.model, transition.alert), None)))
    return found[::-1]


@dataclass(frozen=True)
class Status:
    """An alert that a model has, firing or not."""

    alert: str
    severity: str
    evaluable: bool  # False: too little data to judge.
