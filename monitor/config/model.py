"""One monitored model: its task, windows, outcomes and alerts."""

import math
from functools import cached_property
from typing import Annotated, Any, Literal
from zoneinfo import available_timezones

from pydantic import AfterValidator, Field, field_validator, model_validator

from monitor.config.base import Duration, KeyProblem, Section, parse_duration
from monitor.config.drift import Drift
from monitor.config.inputs import Labels, Predictions, Scalar
from monitor.errors import suggest
from monitor.times import DAY, SECOND

Task = Literal["binary", "multiclass", "regression"]
Figure = Literal["total", "per_day", "projected_per_day", "per_prediction", "ratio", "gain"]


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


Name = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_printable)]


class Cells(Section):
    """A formula for each cell of the confusion matrix."""

    tp: str
    """Predicted positive, and it was."""
    fp: str
    """Predicted positive, but it was not."""
    fn: str
    """Predicted negative, but it was positive."""
    tn: str
    """Predicted negative, and it was."""


class Outcome(Section):
    name: Name
    """The `outcome` label of its series."""
    unit: Name
    """Such as dollars or minutes."""
    value: str | Cells
    """What one event is worth: a SQL expression, or one for each confusion cell."""
    per: str | Cells | None = None
    """The denominator of `ratio`."""
    without_model: str | Cells | None = None
    """What the event would have been worth with no model; gives `gain`."""
    better: Literal["higher", "lower"] = "higher"
    """`lower` for a cost."""

    @property
    def parts(self) -> dict[str, str | Cells]:
        given = {"value": self.value, "per": self.per, "without_model": self.without_model}
        return {part: formula for part, formula in given.items() if formula is not None}


class Alert(Section):
    name: Name
    """The `alertname` that Alertmanager sees."""
    metric: str | None = None
    """The metric to judge, such as recall."""
    outcome: str | None = None
    """The outcome to judge, in place of a metric."""
    of: Figure = "per_day"
    """Which of the outcome's figures to judge."""
    window: str | None = None
    """By default the model's first."""
    class_: Scalar | None = Field(None, alias="class")
    """Judges the precision, recall or f1 of this class alone."""
    segment: dict[str, Scalar] | None = Field(None, min_length=1, max_length=1)
    """One segment and its value, such as {country: DE}."""
    below: float | None = None
    """Fires when the figure is under this."""
    above: float | None = None
    """Fires when the figure is over this."""
    for_: Duration = Field(0, alias="for")
    """How long the limit must stay crossed."""
    min_samples: int = Field(30, ge=0)
    """With fewer pairs or predictions than this, the alert neither fires nor resolves."""
    severity: Name = "critical"
    """The `severity` label, for routing."""

    @field_validator("segment", mode="before", json_schema_input_type=dict[str, Scalar] | str)
    @classmethod
    def _name_equals_value(cls, given: Any) -> Any:
        return dict([given.split("=", 1)]) if isinstance(given, str) and "=" in given else given

    @model_validator(mode="after")
    def _complete(self) -> "Alert":
        if (self.metric is None) == (self.outcome is None):
            raise ValueError("give either `metric` or `outcome`.")
        if self.below is None and self.above is None:
            raise ValueError("there is no limit. Add `below` or `above`.")
        if self.below is not None and self.above is not None and self.below > self.above:
            raise ValueError("`below` is greater than `above`, so it would always fire. Swap them.")
        return self


def window_length(name: str) -> int | None:
    """Microseconds; None for `all`."""
    if name == "all":
        return None
    length = parse_duration(name)
    if length < SECOND or length % SECOND:
        raise ValueError(f"{name!r} is not a window. Use whole seconds, at least 1s, or `all`.")
    return length


class Tolerance(Section):
    error: float = Field(0.01, gt=0, lt=1)
    """How far off a figure may be: absolute for classifiers, as a share of the figure for regression."""
    confidence: float = Field(0.95, ge=0.5, lt=1)
    """How sure one wants to be of that."""


class Model(Section):
    name: Name
    """The `model` label of its series. Events that have a `model` field must match it."""
    task: Task
    """What the model predicts: one of two classes, one of many, or a number."""
    predictions: Predictions
    """Where its predictions are."""
    labels: Labels
    """Where the truth arrives, and how complete it is."""
    threshold: float = Field(0.5, ge=0, le=1)
    """Binary: a score at or above this is a positive, where the event has no `prediction`."""
    classes: list[Scalar] | None = None
    """Binary: the two classes. Multiclass: the order of a `probabilities` array."""
    positive: Scalar | None = None
    """Binary: which of `classes` is the positive one."""
    ordered: bool = False
    """Multiclass: the classes are numbers on a scale."""
    timezone: str = "UTC"
    """The zone of timestamps that name none."""
    windows: list[str] = Field(default_factory=lambda: ["1h", "24h", "7d"], min_length=1, max_length=16)
    """The lengths of time over which figures are kept; `all` holds everything."""
    segments: list[Name] = Field(default_factory=list, max_length=32)
    """Fields by whose values every metric is broken down."""
    features: list[Name] = Field(default_factory=list, max_length=500)
    """Fields whose distribution is compared with the baseline."""
    outcomes: list[Outcome] = Field(default_factory=list, max_length=32)
    """What the model is worth, in money, time or anything else."""
    alerts: list[Alert] = Field(default_factory=list)
    """Fixed limits, beside the built-in alerts."""
    drift: Drift | Literal[False] = Field(default_factory=lambda: Drift.model_validate({}))
    """How the baseline is learned and judged. `false` turns off all that needs one."""
    tolerance: Tolerance = Field(default_factory=lambda: Tolerance.model_validate({}))
    """The precision for which `model_labels_needed` is worked out."""

    @cached_property
    def main_window(self) -> str:
        """The one nearest to a day."""
        return min(self.windows, key=lambda name: abs(math.log((window_length(name) or DAY**2) / DAY)))

    @cached_property
    def segment_names(self) -> list[str]:
        return list(dict.fromkeys(["version", "variant", *self.segments]))

    @cached_property
    def topics(self) -> list[str]:
        return list(dict.fromkeys(self.predictions.topics + self.labels.topics))

    @field_validator("drift", mode="before", json_schema_input_type=Drift | bool)
    @classmethod
    def _true_is_default(cls, given: Any) -> Any:
        return {} if given is True else given

    @field_validator("windows")
    @classmethod
    def _lengths(cls, names: list[str]) -> list[str]:
        for name in names:
            window_length(name)
        return names

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if name != "UTC" and name not in available_timezones():
            raise ValueError(f"unknown time zone {name!r}. Use an IANA name such as Europe/Berlin.")
        return name

    @model_validator(mode="after")
    def _consistent(self) -> "Model":
        for key, task in (("threshold", "binary"), ("positive", "binary"), ("ordered", "multiclass")):
            if key in self.model_fields_set and self.task != task:
                raise KeyProblem(key, f"is for {task} models only. Remove it.")
        for key in ("windows", "segments", "features", "outcomes", "alerts"):
            refuse_repeats(key, [getattr(item, "name", item) for item in getattr(self, key)])
        for i, alert in enumerate(self.alerts):
            names = {
                "window": (alert.window, self.windows),
                "outcome": (alert.outcome, [outcome.name for outcome in self.outcomes]),
                "segment": (next(iter(alert.segment or ()), None), self.segment_names),
            }
            for key, (name, known) in names.items():
                if name is not None and name not in known:
                    problem = f"the model has no {key} {name!r}. {suggest(name, known)}"
                    raise KeyProblem(f"alerts[{i}].{key}", problem)
        return self


def refuse_repeats(key: str, names: list[str]) -> None:
    seen = set()
    for i, name in enumerate(names):
        if name in seen:
            raise KeyProblem(f"{key}[{i}]", f"{name!r} is given twice. Remove or rename one.")
        seen.add(name)
