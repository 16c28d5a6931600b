"""All that is shown of one model at one moment. Nothing in it changes once it is made."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from monitor.alerts.transition import Transition
from monitor.config.model import Model
from monitor.export.series import Samples
from monitor.times import iso


@dataclass(frozen=True, eq=False)
class Breakdown:
    """The series that cost most to make: segments, intervals, estimates and features."""

    samples: tuple[Samples, ...] = ()


@dataclass(frozen=True, eq=False)
class Snapshot:
    model: Model
    clock: int | None
    samples: tuple[Samples, ...]
    firing: tuple[Transition, ...]
    stale: bool = False  # The clock is too far behind for the window gauges to be shown.
    breakdown: Breakdown = field(default_factory=Breakdown)  # Under load, several snapshots share one.

    @cached_property
    def _by_family(self) -> dict[str, list[Samples]]:
        found = defaultdict(list)
        for samples in (*self.samples, *self.breakdown.samples):
            found[samples.family.name].append(samples)
        return found

    def select(self, family: str, /, **wanted: str) -> Iterator[tuple[dict[str, str], float]]:
        """The series of a family that have these labels."""
        for samples in self._by_family.get(family, ()):
            for labels, value in samples:
                if all(pair in labels for pair in wanted.items()):
                    yield dict(labels), value

    def value(self, family: str, /, **labels: str) -> float | None:
        return next((value for _, value in self.select(family, **labels)), None)

    def to_json(self) -> dict[str, Any]:
        series = {
            family: [{"labels": labels, "value": value} for labels, value in self.select(family)]
            for family in self._by_family
        }
        return {
            "name": self.model.name,
            "task": self.model.task,
            "clock": None if self.clock is None else iso(self.clock),
            "stale": self.stale,
            "firing": [transition.to_json() for transition in self.firing],
            "series": {family: rows for family, rows in series.items() if rows},
        }
