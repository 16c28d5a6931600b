"""Which of a model's alerts are firing."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from monitor.alerts.transition import Status, Transition
from monitor.export.series import Family, Samples

FIRING = Family("model_alert_firing", "1 while the alert fires.", ("alert", "severity"))
EVALUABLE = Family(
    "model_alert_evaluable", "0 while there is too little data to judge.", ("alert", "severity")
)


class Roster:
    def __init__(self, saved: list[dict[str, Any]] | None) -> None:
        self.firing = {fields["alert"]: Transition(**fields) for fields in saved or ()}
        self.retired: list[Transition] = []  # Ended by a change of config, and not yet announced.

    def apply(self, transitions: Iterable[Transition]) -> None:
        for transition in transitions:
            if transition.state == "firing":
                self.firing[transition.alert] = transition
            else:
                self.firing.pop(transition.alert, None)

    def retire(self, keep: Collection[str], time: int | None) -> None:
        for name in [name for name in self.firing if name not in keep]:
            began = self.firing.pop(name)
            summary = f"{began.model}: {name} has ended, because the config no longer has it in this form."
            ended = replace(began, state="resolved", summary=summary, description="", figures={})
            self.retired.append(replace(ended, time=max(time or began.time, began.time)))

    def samples(self, statuses: Iterable[Status]) -> Iterator[Samples]:
        known = list(statuses)
        yield FIRING.of(((status.alert, status.severity), status.alert in self.firing) for status in known)
        yield EVALUABLE.of(((status.alert, status.severity), status.evaluable) for status in known)
