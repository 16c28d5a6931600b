"""An alert starting or ending."""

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


@dataclass(frozen=True)
class Status:
    """An alert that a model has, firing or not."""

    alert: str
    severity: str
    evaluable: bool  # False: too little data to judge.
