"""Where a model's events are, and how to find their fields."""

import re
from typing import Literal

from pydantic import Field, field_validator

from monitor.config.base import Duration, Section
from monitor.times import DAY

Scalar = bool | int | float | str
Envelope = Literal["cloudevents", "kserve", "open_inference", "sagemaker", "connect", "debezium"]


class Input(Section):
    topic: str | list[str]
    """One topic, or several whose events have the same shape."""
    envelope: Envelope | None = None
    """A well-known wrapping, which sets `root` and the usual `where` and `fields`."""
    root: str | None = None
    """The path of the event in each record; `items[*]` makes an event of each item."""
    where: dict[str, Scalar | list[Scalar]] = Field(default_factory=dict)
    """Read only the events that have these values at these paths."""
    fields: dict[str, str | list[str] | dict[str, str]] = Field(default_factory=dict)
    """The path of each field that is not at the top level under its own name."""
    timestamp_format: str | None = None
    """For timestamps that are neither ISO 8601 nor epoch numbers, such as %d/%m/%Y %H:%M; or `epoch`."""

    @property
    def topics(self) -> list[str]:
        return [self.topic] if isinstance(self.topic, str) else list(dict.fromkeys(self.topic))

    @field_validator("topic")
    @classmethod
    def _topic_names(cls, given: str | list[str]) -> str | list[str]:
        for name in [given] if isinstance(given, str) else given or [""]:
            if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
                raise ValueError(f"{name!r} is not a topic's name. Use letters, digits and . _ - only.")
        return given


class Predictions(Input):
    primary: str | None = None
    """A formula: only predictions for which it holds enter the model's totals and money."""


class Labels(Input):
    wait: Duration = Field(7 * DAY, gt=0)
    """How far apart a prediction and its label may be."""
    lateness: Duration = DAY
    """How long after `wait` an event is still taken."""
    default: Scalar | None = None
    """The label that silence for `wait` stands for."""
    observed_when: str | None = None
    """A formula: whose truth can be seen at all."""
    weight: str | None = None
    """A formula: how many predictions a labelled one stands for."""
