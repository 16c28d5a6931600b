"""One shard's half of a model: it joins, and hands on what that adds to the model's sums."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, TypedDict

import numpy as np

from monitor.alerts import habits_counts
from monitor.changes import Changes
from monitor.columns import Array, Columns, concat, length, take
from monitor.config.identity import column_meanings, join_identity, outcome_identity
from monitor.config.model import Model, window_length
from monitor.config.root import Limits
from monitor.drift import summary
from monitor.drift.signals import report_ages
from monitor.events.batch import Batch, Rejection
from monitor.events.formula import ModelFormulas
from monitor.insight.collect import collectors
from monitor.insight.features import Features
from monitor.join.classes import Classes
from monitor.join.intake import Intake
from monitor.join.join import Interval
from monitor.metrics.measures import Measures
from monitor.metrics.outcomes import Side
from monitor.metrics.view import Facts
from monitor.state.codec import digest
from monitor.state.store import Shelf
from monitor.times import FOREVER, MINUTE
from monitor.windows.baseline import baseline_step
from monitor.windows.groups import Groups
from monitor.windows.rolling import Collect, Rows
from monitor.windows.sums import Entries, summed
from monitor.windows.window import step_of

ANCHOR = 0.0  # Shards have no way to agree on a typical label.
_ROWS, _GROUPS = 1 << 17, 60_000  # In one piece.
_WORTH_SUMMING = 1000  # Rows in a cell. The sums of fewer are more work for the merger than the rows are.
_ONLY_FOR_THE_JOIN = {"key", "key2", "record"}


class Piece(TypedDict):
    times: Array  # The start of each cell.
    entries: Entries  # Keys have the partial's own numbers for statistics and classes, and these for groups:
    groups: dict[int, tuple[str, bytes]]


class Partial(TypedDict):
    stats: list[str]
    classes: list[Any]
    rows: dict[Side, Columns]  # Those of thin cells, with the partial's own codes for classes.
    sums: list[Piece]
    sketches: list[Piece]
    category_names: dict[int, dict[int, str]]
    first: dict[str, int]
    unobserved: list[int]
    counts: list[Any]  # Of events, by kind, result and reason.
    withheld: int
    levels: tuple[int, int, int]  # Not increments.
    habits: habits_counts.Summary | None
    drift: summary.Summary | None


def grain(model: Model) -> int:
    """The length of time that no window's step cuts."""
    steps = [step_of(length) for name in model.windows if (length := window_length(name))]
    return math.gcd(MINUTE, *steps, baseline_step(model.drift) if model.drift else 0)


def definition(model: Model) -> str:
    """Changes whenever the same events would give another partial."""
    formulas = ModelFormulas(model)
    outcomes = list(map(outcome_identity, model.outcomes))
    drift = model.drift and list(report_ages(model))
    meanings = column_meanings(model, formulas)
    return digest([join_identity(model, formulas), meanings, outcomes, model.features, grain(model), drift])


class ShardModel:
    def __init__(self, model: Model, limits: Limits, shelf: Shelf) -> None:
        self.config, self._shelf, self._grain = model, shelf, grain(model)
        self._definition, formulas = definition(model), ModelFormulas(model)
        if (saved := shelf.get("shard") or {}).get("definition") != self._definition:
            shelf.clear()
            saved = {}
        meanings, classes = (
            column_meanings(model, formulas),
            Classes(model, saved.get("classes"), limits.classes),
        )
        self._segments: Mapping[str, str] = dict.fromkeys(model.segment_names, "")
        self._measures = Measures(model, formulas, meanings, classes, Facts(anchor=ANCHOR))
        self._measures.start_outcomes(-FOREVER + 1, set())
        # So that reading the log again gives the same, wherever its batches are cut.
        self.stride = max(1, (model.labels.wait + model.labels.lateness) // 16)
        self._intake = Intake(self._measures, shelf.shelf("join"), meanings, self.stride)
        self._features = Features(
            model.model_copy(update={"drift": False}), classes, shelf.shelf("features"), meanings
        )
        self._changes: list[Changes] = []
        self._told: tuple[int, ...] | None = None
        self.discard()

    def ingest(self, batch: Batch, wall: int | None = None) -> list[Rejection]:
        changes, rejections = self._intake.take(batch, wall)
        self._changes.append(changes)
        return rejections

    def advance(self, clock: int, blind: list[Interval]) -> None:
        self._changes += self._intake.advance(clock, sorted(blind))

    def discard(self) -> None:
        self._changes, self._intake.counts = [], Counter()
        self._withheld = self._intake.levels().withheld

    def take(self) -> Partial | None:
        """None if nothing has changed."""
        if (levels := self._intake.levels()) == self._told and not self._changes:
            return None
        parts = ("predictions", "labels", "pairs", "reports")
        changes = Changes(*(concat(getattr(c, part) for c in self._changes) for part in parts))  # type: ignore[arg-type]
        for each in self._changes:
            changes.set_aside.update(each.set_aside)
        stats: dict[str, int] = {}
        collect = collectors(self._measures)
        rows, crowded = {}, {}
        for side in collect:
            rows[side], crowded[side] = self._split(getattr(changes, side))
        sums = [piece for side in collect for piece in self._sum(crowded[side], collect[side], stats)]
        sketches = list(self._sketch(crowded["predictions"]))
        partial = Partial(
            stats=list(stats),
            classes=self._measures.classes.to_save(),
            rows=rows,
            sums=sums,
            sketches=sketches,
            category_names=self._features.names if self._features.named else {},
            first=dict(self._measures.facts.first),
            unobserved=self._measures.facts.unobserved,
            counts=[(*key, count) for key, count in self._intake.counts.items()],
            withheld=levels.withheld - self._withheld,
            levels=levels[:3],
            habits=habits_counts.summarise(self.config, changes),
            drift=summary.summarise(self.config, changes) if self.config.drift else None,
        )
        self._told, self._features.named = levels, False
        self.discard()
        return partial

    def _cells(self, events: Columns) -> tuple[Array, Array]:
        steps, cells = np.unique(events["at"] // self._grain, return_inverse=True)
        return steps * self._grain, cells

    def _split(self, events: Columns) -> tuple[Columns, Columns]:
        """The rows of thin cells, and the others."""
        if not length(events):
            return {}, {}
        _, cells = self._cells(events)
        thin = (np.bincount(cells) < _WORTH_SUMMING)[cells]
        needed = {name: column for name, column in events.items() if name not in _ONLY_FOR_THE_JOIN}
        return take(needed, thin) if thin.any() else {}, take(events, ~thin)

    def _sum(self, events: Columns, collect: tuple[Collect, ...], stats: dict[str, int]) -> Iterator[Piece]:
        """Every segment value has a group of its own here. Which ones are folded is for the merger to say."""
        if not (size := length(events)):
            return
        groups = Groups(None, self._segments, -FOREVER, _GROUPS, set())
        members = groups.members(events, events["at"]) if size <= _ROWS else None
        if members is None or len(values := groups.values()) >= _GROUPS:
            for half in (slice(size // 2), slice(size // 2, None)):
                yield from self._sum(take(events, half), collect, stats)
            return
        times, cells = self._cells(events)
        addends = Rows(events, collect).addends()
        if parts := list(
            summed(addends, events.get("sign"), cells, members, lambda s: stats.setdefault(s, len(stats)))
        ):
            cells, keys, sums = map(np.concatenate, zip(*parts, strict=True))
            yield Piece(times=times, entries=Entries(cells.astype(np.int32), keys, sums), groups=values)

    def _sketch(self, predictions: Columns) -> Iterator[Piece]:
        if not length(predictions) or not length(events := take(predictions, predictions["primary"])):
            return
        keyed = self._features.keyed(events)
        times, cells = self._cells(keyed)
        sketches = self._features.tallies(Rows(keyed), cells, len(times))
        parts = [(np.full(len(keys), cell), keys, counts) for cell, (keys, counts) in sketches]
        cells, keys, counts = map(np.concatenate, zip(*parts, strict=True))
        yield Piece(times=times, entries=Entries(cells.astype(np.int32), keys, counts), groups={})

    def save(self) -> None:
        """What has been neither taken nor discarded is not saved."""
        self._intake.save()
        self._shelf.put(
            "shard", {"definition": self._definition, "classes": self._measures.classes.to_save()}
        )
