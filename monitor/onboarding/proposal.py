"""One model's settings, as they are put together from samples of its predictions and labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from monitor.config.model import Task
from monitor.errors import MonitorError
from monitor.events.batch import Kind
from monitor.onboarding import roles
from monitor.onboarding.survey import Column, Survey


@dataclass(frozen=True)
class Hints:
    """What the user has said."""

    name: str | None = None
    task: Task | None = None
    fields: Mapping[str, str] = field(default_factory=dict)


class Proposal:
    """`predictions` and `labels` are one survey if each event is of both kinds."""

    def __init__(self, name: str, predictions: Survey, labels: Survey, hints: Hints) -> None:
        self.predictions, self.labels, self.hints = predictions, labels, hints
        self.surveys: dict[Kind, Survey] = {"prediction": predictions, "label": labels}
        self.settings: dict[str, Any] = {"name": name}
        self.sides: dict[Kind, dict[str, Any]] = {
            kind: {"topic": None, "envelope": survey.envelope, "root": survey.root, "where": {}, "fields": {}}
            for kind, survey in self.surveys.items()
        }
        self.comments: dict[str, str] = {}  # By dotted key.
        self.taken: set[Column] = set()
        self.amount: str | None = None  # The field that looks like money.

    @cached_property
    def label(self) -> Column:
        alone = self.labels is not self.predictions
        if column := self.hinted("label", "label") or roles.find_label(self.labels, alone):
            return column
        raise self.missing("label", "label")

    def hinted(self, kind: Kind, name: str) -> Column | None:
        return self.surveys[kind].at(self.hints.fields.get(name, ""))

    def map(self, kind: Kind, name: str, column: Column) -> None:
        self.taken.add(column)
        overrides = name in ("id", "timestamp") and self.surveys[kind].envelope
        if not column.preset and (column.path != name or overrides):
            self.sides[kind]["fields"][name] = column.path

    def missing(self, kind: Kind, name: str) -> MonitorError:
        survey = self.surveys[kind]
        return MonitorError(
            f"{survey.sample.name}: it is not clear which field is the {name}. "
            f"Name it with --field {name}=PATH. The fields are: {survey.field_list}."
        )
