"""Where a model's events are, and how to find their fields."""

from pydantic import Field

from monitor.config.base import Duration, Section
from monitor.times import DAY

Scalar = bool | int | float | str


class Input(Section):
    topic: str
    where: dict[str, Scalar | list[Scalar]] = Field(default_factory=dict)
    """Read only the events that have these values at these paths."""
    fields: dict[str, str | list[str] | dict[str, str]] = Field(default_factory=dict)
    """The path of each field that is not at the top level under its own name."""

    @property
    def topics(self) -> list[str]:
        return [self.topic]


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
