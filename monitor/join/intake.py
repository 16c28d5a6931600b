"""The way into a model's join, where every event is either taken or counted with the reason why not."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple, get_args

import numpy as np

from monitor.changes import Changes
from monitor.columns import Array, Columns, length, take
from monitor.events.batch import Batch, Kind, Rejection
from monitor.export.series import Family, Samples
from monitor.join import rules
from monitor.join.join import Interval, Join
from monitor.metrics.measures import Measures
from monitor.state.store import Shelf
from monitor.times import FOREVER, HOUR
from monitor.windows.groups import MISSING, WITH_SHADOWS

RESULTS = ("accepted", "duplicate", "conflict", "late", "future", "invalid")
EVENTS = Family("monitor_events_total", "Events read, by what became of them.", ("kind", "result"), "count")
INVALID = Family("monitor_invalid_events_total", "Invalid events, by reason.", ("kind", "reason"), "count")
WAITING = Family(
    "model_waiting_predictions", "Predictions within `wait` that have no label yet.", (), "count"
)
UNMATCHED = Family("model_unmatched_labels", "Labels within `wait` that have no prediction yet.", (), "count")
WITHHELD = Family(
    "model_defaults_withheld",
    "Predictions given no default label, as labels may have been lost.",
    (),
    "count",
)
REMEMBERED = Family(
    "monitor_remembered_events", "Predictions and labels that the join holds on disk.", (), "count"
)
_DETAILS = {
    "late": "its timestamp is more than `wait` + `lateness` behind the clock",
    "future": "its timestamp is over an hour ahead of wall time",
    "too_many_classes": "its class is past `limits.classes`",
    "id_overused": f"{rules.MAX_PER_ID} other events have its id; check the path of `id`",
}


class Levels(NamedTuple):
    waiting: int
    unmatched: int
    remembered: int
    withheld: int


class Intake:
    def __init__(
        self, measures: Measures, shelf: Shelf, meanings: Mapping[str, str], stride: int = 1
    ) -> None:
        self._measures, self._shelf = measures, shelf
        self._join = Join(measures.model.labels, measures.classes.default(), shelf, meanings)
        self._join.stride = stride
        saved = shelf.get("counts") or ()
        self.counts: Counter[tuple[Kind, str, str]] = Counter({tuple(key): n for *key, n in saved})
        self._aside: Counter[tuple[Kind, str, str]] = Counter()
        self._rejections: list[Rejection] = []

    def take(self, batch: Batch, wall: int | None) -> tuple[Changes, list[Rejection]]:
        self._aside = Counter({(kind, "invalid", reason): n for (kind, reason), n in batch.invalid.items()})
        self._rejections = []
        newest = FOREVER if wall is None else wall + HOUR
        predictions = self._in_time("prediction", batch.predictions, newest)
        labels = self._in_time("label", batch.labels, newest)
        if self._measures.model.task == "multiclass":
            predictions, labels, refused = self._measures.classes.encode(predictions, labels, batch.spellings)
            for kind, records in refused.items():
                self._set_aside(kind, "invalid", "too_many_classes", records)
        changes = (
            self._join_events(predictions, labels) if length(predictions) or length(labels) else Changes()
        )
        changes.set_aside = +self._aside
        self.counts.update(changes.set_aside)
        self.counts["prediction", "accepted", ""] += length(changes.predictions)
        self.counts["label", "accepted", ""] += length(changes.labels)
        return changes, self._rejections

    def _in_time(self, kind: Kind, events: Columns, newest: int) -> Columns:
        if not length(events):
            return {}
        late, future = events["time"] < self._join.late_before, events["time"] > newest
        if not (late.any() or future.any()):
            return dict(events)  # Models share what the decoder gave them.
        self._set_aside(kind, "late", "late", events["record"][late])
        self._set_aside(kind, "future", "future", events["record"][future])
        return take(events, ~late & ~future)

    def _join_events(self, predictions: Columns, labels: Columns) -> Changes:
        if length(predictions):
            predictions = predictions | {"observed": self._measures.observed(predictions)}
        self._mark_missing(predictions, from_label=False)
        self._mark_missing(labels, from_label=True)
        changes, verdicts = self._join.add(predictions, labels)
        for kind, verdict in verdicts.items():
            if verdict.any():
                counts = np.bincount(verdict, minlength=4).tolist()
                self._aside[kind, "duplicate", "duplicate"] += counts[rules.DUPLICATE]
                self._aside[kind, "conflict", "conflict"] += counts[rules.CONFLICT]
                records = (predictions if kind == "prediction" else labels)["record"]
                self._set_aside(kind, "invalid", "id_overused", records[verdict == rules.TOO_MANY])
        changes.predictions = self._measures.prepare(changes.predictions, "predictions")
        changes.pairs = self._pairs(changes.pairs)
        changes.reports = self._measures.prepare(changes.reports, "pairs", counts=False)
        return changes

    def _mark_missing(self, events: Columns, from_label: bool) -> None:
        model = self._measures.model
        for name in set(model.segments) - set(WITH_SHADOWS) if length(events) else ():
            if (name in model.labels.fields) == from_label:
                values = events.get(f"segment:{name}", np.zeros(length(events), "S1"))
                events[f"segment:{name}"] = np.where(
                    (values == b"") | (values == b"(missing)"), MISSING, values
                )

    def _pairs(self, pairs: Columns) -> Columns:
        if self._measures.model.labels.default is not None:  # A default label has no fields.
            self._mark_missing(pairs, from_label=True)
        return self._measures.prepare(pairs, "pairs")

    def _set_aside(self, kind: Kind, result: str, reason: str, records: Array) -> None:
        self._aside[kind, result, reason] += len(records)
        model, detail = self._measures.model.name, f"{kind}: {_DETAILS[reason]}"
        self._rejections += [Rejection(record, reason, detail, model) for record in records.tolist()]

    def advance(self, clock: int, blind: list[Interval]) -> Iterator[Changes]:
        """The pairs whose wait has ended. `blind` is when labels may have been lost."""
        for pairs in self._join.advance(clock, blind):
            yield Changes(pairs=self._pairs(pairs))

    def levels(self) -> Levels:
        join = self._join
        return Levels(join.waiting.total, join.unmatched.total, join.remembered, join.withheld)

    def samples(self, levels: Levels) -> Iterator[Samples]:
        results = dict.fromkeys(((kind, result) for kind in get_args(Kind) for result in RESULTS), 0)
        for (kind, result, _), count in self.counts.items():
            results[kind, result] += count
        yield EVENTS.of(results.items())
        yield INVALID.of(
            ((kind, why), n) for (kind, result, why), n in self.counts.items() if result == "invalid"
        )
        yield WAITING.one(levels.waiting)
        yield UNMATCHED.one(levels.unmatched)
        yield REMEMBERED.one(levels.remembered)
        if self._measures.model.labels.default is not None:
            yield WITHHELD.one(levels.withheld)

    def save(self) -> None:
        self._join.save()
        self._shelf.put("counts", [(*key, count) for key, count in self.counts.items()])
