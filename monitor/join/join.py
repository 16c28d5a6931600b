"""One model's join.

Nothing stored is ever changed. For the ids in a batch, the pairs are worked out from the remembered events,
and again with the new ones; the difference is the change. So the order of arrival cannot matter.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from monitor.changes import Changes
from monitor.columns import Array, Columns, concat, length, missing, run_starts, take
from monitor.config.inputs import Labels
from monitor.events.batch import Kind
from monitor.join import rules
from monitor.join.index import fingerprints
from monitor.join.memory import Memory
from monitor.join.unjoined import Unjoined
from monitor.state.store import Shelf
from monitor.times import FOREVER

Interval = tuple[int, int]
_NOT_KEPT = ("record", "feature:", "category:")
_NOT_IN_PAIRS = {"id", "key2"}
_NO_EVENTS: Columns = {"id": np.empty(0, np.int64), "time": np.empty(0, np.int64)}


class Joined(NamedTuple):
    changes: Changes
    verdicts: dict[Kind, Array]  # One of `rules` for each event given.


class _Ids:
    """Numbers the distinct ids of some events, and finds the remembered events that share them."""

    def __init__(self, *parts: Columns) -> None:
        key, key2 = (np.concatenate([p[name] for p in parts if length(p)]) for name in ("key", "key2"))
        order = key.argsort()
        key, key2 = key[order], key2[order]
        first = run_starts(key, key2)
        self.numbers = np.empty(len(order), np.int64)
        self.numbers[order] = first.cumsum() - 1
        self._key, self._key2 = key[first], key2[first]
        short = fingerprints(self._key)
        self._fingerprints = short[run_starts(short)]

    def recall(self, memory: Memory, since: int) -> Columns:
        if not length(events := memory.find(self._fingerprints)):
            return {}
        order = events["key"].argsort()  # A search in order stays in the cache.
        ids = np.empty(len(order), np.int64)
        ids[order] = self._key.searchsorted(events["key"][order]).clip(max=len(self._key) - 1)
        same = (self._key[ids] == events["key"]) & (self._key2[ids] == events["key2"])
        return take(events | {"id": ids}, same & (events["time"] >= since))


class Join:
    def __init__(
        self, config: Labels, default: float | None, shelf: Shelf, meanings: Mapping[str, str]
    ) -> None:
        self._shelf, self._default, self._wait = shelf, default, config.wait
        self._lifetime = config.wait + config.lateness
        self._predictions = Memory(shelf.shelf("predictions"), self._lifetime, meanings)
        # A label stays for as long as any prediction that it belongs to, or its pair could not be restated.
        self._labels = Memory(shelf.shelf("labels"), self._lifetime + self._wait, meanings)
        self.stride = 1  # What is late changes only when the clock passes a multiple of this.
        saved = shelf.get("join") or {}
        self._clock: int = saved.get("clock", -FOREVER)
        self.late_before: int = saved.get("late_before", -FOREVER)
        self._blind: list[Interval] = [(start, end) for start, end in saved.get("blind", [])]
        # Predictions left unpaired as labels may have been lost.
        self.withheld: int = saved.get("withheld", 0)
        self.waiting = Unjoined(self._wait, saved.get("waiting"))
        self.unmatched = Unjoined(self._wait, saved.get("unmatched"))

    @property
    def remembered(self) -> int:
        return len(self._predictions) + len(self._labels)

    def add(self, predictions: Columns, labels: Columns) -> Joined:
        """Takes events, at least one, of which none is late."""
        ids = _Ids(predictions, labels)
        ids_p, ids_l = np.split(ids.numbers, [length(predictions)])
        known_p = ids.recall(self._predictions, self.late_before)
        known_l = ids.recall(self._labels, self.late_before - self._wait)
        old_p, old_l = length(known_p), length(known_l)
        p, verdicts_p = self._admit("prediction", known_p, predictions, ids_p)
        lb, verdicts_l = self._admit("label", known_l, labels, ids_l)

        now = rules.match(p, lb, self._wait)
        was = (now[0] < old_p) & (now[1] < old_l)
        then = now[0][was], now[1][was]
        pairs = rules.difference(rules.labelled_pairs(p, lb, *now), rules.labelled_pairs(p, lb, *then))
        matched = self._count_unjoined(p, lb, old_p, old_l, now, then)

        changes = Changes(
            predictions=take(predictions, verdicts_p == rules.ACCEPTED),
            labels=take(labels, verdicts_l == rules.ACCEPTED)
            | ({"matched": matched} if len(matched) else {}),
        )
        if self._default is None:
            changes.pairs = self._columns(p, lb, pairs)
        elif length(p):
            changes.reports = self._columns(p, lb, pairs)
            due = self._due(p, self._clock, self._blind)
            self.withheld += int((self._due(p, self._clock, [])[old_p:] & ~due[old_p:]).sum())
            after = rules.defaulted_pairs(p, *now, due, self._wait)
            before = rules.defaulted_pairs(p, *then, due & (np.arange(len(due)) < old_p), self._wait)
            changes.pairs = self._columns(p, lb, rules.difference(after, before))
        return Joined(changes, {"prediction": verdicts_p, "label": verdicts_l})

    def _admit(self, kind: Kind, known: Columns, new: Columns, ids: Array) -> tuple[Columns, Array]:
        """Remembers the new events that are no repeats. Returns the known, then those, and the verdicts."""
        if not len(ids):
            return known or _NO_EVENTS, np.empty(0, np.int8)
        memory, judge = {
            "prediction": (self._predictions, rules.judge_predictions),
            "label": (self._labels, rules.judge_labels),
        }[kind]
        new = {name: column for name, column in new.items() if not name.startswith(_NOT_KEPT)}
        old, events = length(known), concat([known, new | {"id": ids}])
        verdicts = judge(events, old, self._lifetime)
        memory.add(take(new, verdicts[old:] == rules.ACCEPTED))
        return take(events, verdicts == rules.ACCEPTED), verdicts[old:]

    def _count_unjoined(
        self, p: Columns, lb: Columns, old_p: int, old_l: int, now: Sequence[Array], then: Sequence[Array]
    ) -> Array:
        """Returns whether each new label has a prediction."""
        for side, events, old, counter in ((0, p, old_p, self.waiting), (1, lb, old_l, self.unmatched)):
            alone, was_alone = np.ones(length(events), np.int8), np.zeros(length(events), np.int8)
            was_alone[:old] = 1
            alone[now[side]] = was_alone[then[side]] = 0
            change = (alone - was_alone) * events.get("observed", 1)
            rows = change.nonzero()[0]
            counter.add(events["time"][rows], change[rows])
        return alone[old_l:] == 0

    def _due(self, predictions: Columns, clock: int, blind: list[Interval]) -> Array:
        """Whose wait is over, and was not at a time when labels may have been lost.

        Those are left out even if they have a label: positives must not count without their negatives.
        """
        time = predictions["time"]
        due = time + self._wait < clock
        for start, end in blind:
            due &= (time + self._wait < start) | (time > end)
        return due

    def _columns(self, predictions: Columns, labels: Columns, pairs: rules.Pairs) -> Columns:
        if not len(pairs.at):
            return {}
        columns = {name: c[pairs.prediction] for name, c in predictions.items() if name not in _NOT_IN_PAIRS}
        for name in labels.keys() - _NOT_IN_PAIRS - {"time", "key"}:
            columns[name] = np.concatenate([labels[name], missing(1, labels[name].dtype)])[pairs.label]
        if self._default is not None:
            default = np.array(self._default, columns["prediction"].dtype)
            columns["label"] = np.where(pairs.label < 0, default, columns.get("label", default))
        return columns | {"at": pairs.at, "known": pairs.known, "sign": pairs.sign}

    def advance(self, clock: int, blind: list[Interval]) -> Iterator[Columns]:
        """Yields the pairs whose wait has ended. `blind` is when labels may have been lost."""
        if self._default is not None:
            start = self._clock - self._wait
            if changed := set(blind) ^ set(self._blind):
                start = min(start, min(begin for begin, _ in changed) - self._wait)
            for predictions in self._predictions.between(max(start, self.late_before), clock - self._wait):
                if pairs := self._mature(predictions, clock, blind):
                    yield pairs
        self._clock, self._blind = clock, blind
        self.late_before = max(self.late_before, clock // self.stride * self.stride - self._lifetime)
        self._predictions.forget(self.late_before)
        self._labels.forget(self.late_before - self._wait)
        self.waiting.advance(clock)
        self.unmatched.advance(clock)

    def _mature(self, predictions: Columns, clock: int, blind: list[Interval]) -> Columns:
        ids = _Ids(predictions)
        predictions = predictions | {"id": ids.numbers}
        labels = ids.recall(self._labels, self.late_before - self._wait) or _NO_EVENTS
        due, was_due = self._due(predictions, clock, blind), self._due(predictions, self._clock, self._blind)
        self.withheld += int((~due & (was_due | ~self._due(predictions, self._clock, []))).sum())
        matches = rules.match(predictions, labels, self._wait)
        pairs = rules.defaulted_pairs(predictions, *matches, due != was_due, self._wait)
        return self._columns(
            predictions, labels, pairs._replace(sign=np.where(due[pairs.prediction], 1.0, -1.0))
        )

    def save(self) -> None:
        self._predictions.save()
        self._labels.save()
        times = {"clock": self._clock, "late_before": self.late_before, "blind": self._blind}
        counts = {
            "waiting": self.waiting.counts,
            "unmatched": self.unmatched.counts,
            "withheld": self.withheld,
        }
        self._shelf.put("join", times | counts)
