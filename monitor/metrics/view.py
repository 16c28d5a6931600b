"""What a metric is computed from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from monitor.columns import Array
from monitor.config.model import Model
from monitor.join.classes import Classes
from monitor.times import DAY, FOREVER
from monitor.windows.totals import Totals

T = TypeVar("T")


@dataclass
class Facts:
    """What a model has met in all its life."""

    first: dict[str, int] = field(default_factory=dict)  # By statistic: the earliest time that it counted.
    since: dict[str, int] = field(default_factory=dict)  # By outcome's digest: it counts nothing earlier.
    unobserved: list[int] = field(default_factory=list)  # Predicted classes whose truth was not always seen.
    blind: list[list[int]] = field(default_factory=list)  # Stretches whose pairs were given no default.
    anchor: float | None = None  # A typical label, from which the histogram of labels is laid out.

    def note(self, stat: str, times: Array) -> None:
        if len(times):
            self.first[stat] = min(self.first.get(stat, FOREVER), int(times.min()))


@dataclass
class View:
    """Rows of sums. Each row is one group in one window at one time; each array here has a value a row."""

    model: Model
    classes: Classes
    facts: Facts
    totals: Totals
    clock: Array
    length: Array  # Of the window; 0 for `all`.
    span: Array  # The time that it covers, the open step included.
    since: Array  # When the window and the segment were added to the config.
    _parts: dict[Any, Any] = field(default_factory=dict)

    def part(self, make: Callable[["View"], T]) -> T:
        """What several metrics share, made once."""
        if make not in self._parts:
            self._parts[make] = make(self)
        return self._parts[make]

    def sum(self, stat: str) -> Array:
        return self.totals.sum(stat)

    @property
    def weight(self) -> Array:
        return self.sum("weight" if self.model.labels.weight else "pairs")

    def days(self, stat: str, not_before: int = -FOREVER) -> Array:
        """The days that a sum of `stat` was made over; NaN until the window is full."""
        age = self.clock - np.maximum(max(self.facts.first.get(stat, FOREVER), not_before), self.since)
        finite = self.length > 0
        return np.where(
            age >= np.where(finite, self.length, DAY), np.where(finite, self.span, age) / DAY, np.nan
        )


def ratio(top: Array, bottom: Array) -> Array:
    return np.divide(top, bottom, out=np.full(np.broadcast(top, bottom).shape, np.nan), where=bottom != 0)
