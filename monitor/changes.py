"""What the join reports, and what it takes to listen to it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

from monitor.alerts.transition import Status, Transition
from monitor.columns import Columns
from monitor.events.batch import Kind
from monitor.export.series import Samples


@dataclass
class Changes:
    """What a batch, or the passing of time, did to one model. Any of the columns may be `{}`.

    `predictions` and `labels` are the events just accepted, with the columns of `Batch`. Multiclass
    `prediction` and `label` are class codes here, and `p:<code>` is that class's probability.

    `pairs` has the columns of a prediction (no features) and of its label, and these:
      sign            +1.0 adds a pair; -1.0 takes back one that was added before, exactly as it was
      time            the prediction's time
      at              when the pair counts; it may be behind or ahead of the clock
      known           when this change could first have been known; never before `at`
      weight          1.0 unless the model has `weight`; 0.0 where that has no value
      value:<outcome> and `per:<outcome>`, `without_model:<outcome>`: NaN where the formula has no value
    Predictions have the outcome columns whose formulas need no label, and both have `observed` (bool).

    `reports` is for models with a default label, whose pairs come only after `wait`: the pairs as they
    would be without a default, so each real label as it arrives.
    """

    predictions: Columns = field(default_factory=dict)
    labels: Columns = field(default_factory=dict)  # With `matched` (bool): it found a prediction at once.
    pairs: Columns = field(default_factory=dict)
    reports: Columns = field(default_factory=dict)
    set_aside: Counter[tuple[Kind, str, str]] = field(default_factory=Counter)  # Kind, result, reason.


class Watcher(Protocol):
    """Judges one model. It is built from the model's config and a shelf, and restores itself from that."""

    def observe(self, changes: Changes) -> None:
        """Takes note. Changes come in any order of time, and may lie far ahead of the clock."""

    def advance(self, clock: int) -> list[Transition]:
        """Judges every moment since the last call, each by what lies before it."""

    def statuses(self) -> Iterable[Status]: ...

    def samples(self) -> Iterable[Samples]: ...

    def save(self) -> None:
        """Puts on the shelf all that a restart needs."""
