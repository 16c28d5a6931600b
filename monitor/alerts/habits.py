"""Alerts on a model's feeds, judged by its own habits. Inside, times are in minutes since 1970."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from monitor.alerts import habits_words as say
from monitor.alerts.habits_counts import (
    AWAITED,
    DELAY,
    HEIGHT,
    LABELS,
    PAIRS,
    POSITIVE_PAIRS,
    POSITIVES,
    PREDICTIONS,
    Summary,
    summarise,
)
from monitor.alerts.habits_rejected import ACCEPTED, BLOCK, Rejections
from monitor.alerts.habits_silence import DAY, FIRST_DAY, HOUR, LEAST, LENGTH, START, Feed, Silence
from monitor.alerts.habits_words import LABELS_MISSING, REJECTED, SILENT, Note
from monitor.alerts.transition import Status, Transition
from monitor.changes import Changes
from monitor.columns import Array, run_starts
from monitor.config.model import Model
from monitor.drift.buckets import Buckets, by_period
from monitor.export.series import Samples
from monitor.state.store import Shelf
from monitor.times import FOREVER, MINUTE

__all__ = ["HabitWatcher", "Summary", "summarise"]

NEVER = FOREVER // MINUTE
_KINDS = {"prediction": PREDICTIONS, "label": LABELS}
_ENOUGH = 200  # Events of each kind, to say that none will join.
_ENOUGH_UNLABELLED = 1000  # Predictions, to say that no label will come.
_MOST_PAUSES = 500
_DUE_POSITIVES = 12  # Labels that the predicted positives should have had, at the negatives' rate.


class HabitWatcher:
    def __init__(self, model: Model, shelf: Shelf) -> None:
        self._model, self._shelf, self._wait = model, shelf, model.labels.wait // MINUTE
        saved = shelf.get("habits") or {}
        self._now: int = saved.get("now", -NEVER)
        self._counts = Buckets(HEIGHT, saved.get("counts"))
        self._totals: Array = saved.get("totals", np.zeros(HEIGHT))
        self._predictions = Feed(PREDICTIONS, saved.get("predictions"))
        self._pairs = Feed(PAIRS, saved.get("pairs"))
        self._rejections = {kind: Rejections(**saved.get(kind, {})) for kind in _KINDS}
        self._causes: dict[str, list[str]] = saved.get("causes", {})  # Of each alert that is firing.
        # Start, end, and how many of its labels must still turn up late for none to count as lost.
        self._outages: list[list[Any]] = saved.get("outages", [])
        self._changed = False

    def observe(self, changes: Changes) -> None:
        self.absorb(summarise(self._model, changes))

    def absorb(self, summary: Summary | None) -> None:
        if summary is None:
            return
        self._changed = True
        minutes, counts = summary["counts"] or (np.array([self._now]), np.zeros((HEIGHT, 1)))
        for outage in self._outages:
            outage[2] -= counts[PAIRS, (minutes >= outage[0]) & (minutes < min(outage[1], self._now))].sum()
        minutes = np.maximum(minutes, self._now)  # What comes late counts when it comes.
        if summary["counts"]:
            self._counts.add(minutes, counts)
        blocks, accepted = by_period(minutes, BLOCK, 2, dict(enumerate(counts[[*_KINDS.values()]])))
        for rejections, row in zip(self._rejections.values(), accepted, strict=True):
            for block, count in zip(blocks[row > 0].tolist(), row[row > 0].tolist(), strict=True):
                rejections.add(block, ACCEPTED, count)
        # What is set aside has no sound time. It is spread like the events that came with it.
        for kind, reason, count in summary["set_aside"]:
            weights = accepted.sum(0) + 1e-9
            for block, share in zip(blocks.tolist(), (weights / weights.sum()).tolist(), strict=True):
                self._rejections[kind].add(block, reason, count * share)

    def advance(self, clock: int) -> list[Transition]:
        if (now := clock // MINUTE) <= self._now:
            return []
        if self._now == -NEVER:
            for rejections in self._rejections.values():
                for reason, count in rejections.blocks.pop(-NEVER // BLOCK, {}).items():
                    rejections.add((now - 1) // BLOCK, reason, count)
        minutes, counts = self._counts.take(now)
        totals = self._totals[:, None] + counts.cumsum(1)
        notes = [
            *self._judge_predictions(minutes, counts, totals, now),
            *self._judge_first_pair(minutes, totals, now),
            *self._judge_pairs(minutes, counts, totals, now),
            *self._judge_positives(minutes, totals),
            *(
                say.rejected(kind, v)
                for kind, rejections in self._rejections.items()
                for v in rejections.run(now)
            ),
        ]
        # The join has yet to move on from the last clock.
        forgotten = self._now - 2 * self._wait - self._model.labels.lateness // MINUTE
        self._outages = [outage for outage in self._outages if outage[1] >= forgotten]
        self._now, self._changed = now, True
        if len(minutes):
            self._totals = totals[:, -1].copy()
        return [t for note in sorted(notes, key=lambda note: note.at) if (t := self._transition(note))]

    def _judge_predictions(self, minutes: Array, counts: Array, totals: Array, now: int) -> Iterator[Note]:
        def deadline(start: int, before: Array) -> int:
            return start + self._predictions.limit(start, before)

        active = counts[PREDICTIONS] > 0
        for silence in self._predictions.run(minutes[active], totals[:, active], now, deadline):
            yield say.silent(self._model, silence)

    def _judge_first_pair(self, minutes: Array, totals: Array, now: int) -> Iterator[Note]:
        """A feed that has never worked has no habits to be judged by."""
        start = self._predictions.first
        if self._pairs.first is not None or start is None or not len(minutes):
            return
        joined = totals[PAIRS] > 0
        if "pairs" not in self._causes.get(LABELS_MISSING, ()):
            # The first labels may be for predictions that were never read.
            patience = max(
                min(self._wait, FIRST_DAY), self._wait // 4 * ("wait" in self._model.labels.model_fields_set)
            )
            age = minutes + 1 - start
            unmatched = (totals[[AWAITED, LABELS]].min(0) >= _ENOUGH) & (age >= max(patience, LEAST))
            absent = (totals[AWAITED] >= _ENOUGH_UNLABELLED) & (totals[LABELS] == 0)
            absent &= age >= max(self._wait, FIRST_DAY)
            if not (failed := (unmatched | absent) & ~joined).any():
                return
            silence = Silence(start, int(minutes[failed.argmax()]) + 1, False, 0, totals[:, 0])
            self._outages.append([start, NEVER, np.inf])
            yield say.no_pairs(self._model, silence, totals[LABELS, failed.argmax()], ever=False)
        if joined.any():
            end = int(minutes[joined.argmax()])
            self._outages[-1][1:] = end, np.inf if end - start > self._wait else 0
            yield say.no_pairs(self._model, Silence(start, end + 1, True, 0, totals[:, 0]), 0, ever=False)

    def _judge_pairs(self, minutes: Array, counts: Array, totals: Array, now: int) -> Iterator[Note]:
        active = counts[PAIRS] > 0
        for silence in self._pairs.run(minutes[active], totals[:, active], now, self._pairs_deadline):
            assert self._pairs.first is not None
            rate = silence.before[PAIRS] / max(silence.start - self._pairs.first, 1)
            if silence.over:
                self._outages[-1][1] = silence.at - 1
                self._outages[-1][2] += rate * (silence.at - silence.start) / 2
            else:
                self._outages.append([silence.start, NEVER, 0.0])
            seen = minutes.searchsorted(silence.at)
            labels = (totals[:, seen - 1] if seen else self._totals)[LABELS] - silence.before[LABELS]
            # A few strays are no sign of life.
            enough = max(3, 0.1 * rate * (silence.at - silence.start - silence.usual))
            yield say.no_pairs(self._model, silence, labels * (labels >= enough), ever=True)

    def _pairs_deadline(self, start: int, before: Array) -> int:
        assert self._pairs.first is not None
        delay, age = int(_delay(before)), start - self._pairs.first
        # Default labels cannot wait a day to learn that a steady, prompt feed has died.
        steady = (
            self._model.labels.default is not None
            and age >= max(HOUR, 2 * delay)
            and before[PAIRS] >= _ENOUGH
        )
        limit = self._pairs.limit(start, before, knows_days=steady and age < DAY)
        # Labels are not missing if there was nothing to label. They come back as long after as usual.
        feed, due = self._predictions, start + limit
        gaps = feed.recent[:, : feed.recent[START].searchsorted(due)][:, -_MOST_PAUSES:]
        pauses = gaps[:, gaps[START] + gaps[LENGTH] + min(self._wait, 4 * delay) + limit >= start].T.tolist()
        for begin, length, alerted in [*pauses, (feed.last, NEVER, feed.firing)]:
            ran_on = begin + delay // 2 <= start + limit // 2
            if ran_on and length >= limit // 2 and (alerted or length >= delay // 4):
                due = max(due, begin + length + delay + limit)
        return due

    def _judge_positives(self, minutes: Array, totals: Array) -> Iterator[Note]:
        labels, start = self._model.labels, self._predictions.first
        if (
            self._model.task != "binary"
            or labels.observed_when
            or labels.weight
            or start is None
            or not len(minutes)
        ):
            return
        positives, labelled, others = (
            totals[POSITIVES],
            totals[POSITIVE_PAIRS],
            totals[PAIRS] - totals[POSITIVE_PAIRS],
        )
        due = positives * others / np.maximum(totals[PREDICTIONS] - positives, 1)
        waited = minutes - start >= np.minimum(self._wait, np.maximum(FIRST_DAY, 4 * _delay(totals)))
        verdict = (waited & (due >= _DUE_POSITIVES) & (labelled <= due // 100)) * 1 - (labelled > due / 20)
        firing = "positives" in self._causes.get(LABELS_MISSING, ())
        if len(clear := verdict.nonzero()[0]):
            for i in clear[run_starts(verdict[clear])].tolist():
                if firing != (verdict[i] > 0):
                    figures = positives[i], labelled[i], others[i]
                    yield say.positives_unlabelled(start, int(minutes[i]) + 1, firing, *figures)
                    firing = not firing

    def _transition(self, note: Note) -> Transition | None:
        """An alert starts with its first cause and ends with its last."""
        causes = self._causes.setdefault(note.alert, [])
        (causes.remove if note.over else causes.append)(note.cause)
        if len(causes) != (not note.over):
            return None
        return Transition(
            time=note.at * MINUTE,
            model=self._model.name,
            alert=note.alert,
            state="resolved" if note.over else "firing",
            severity="warning",
            summary=f"{self._model.name} {note.summary}",
            description=note.description,
            figures=note.figures or {},
            since=note.since * MINUTE,
        )

    def outages(self) -> list[tuple[int, int]]:
        """When the label feed was dead. An outage whose labels all came later is none."""
        return [
            (start * MINUTE, end * MINUTE) for start, end, owed in self._outages if owed > 0 or end == NEVER
        ]

    def statuses(self) -> Iterator[Status]:
        for alert, feed in ((SILENT, self._predictions), (LABELS_MISSING, self._pairs)):
            known = feed.first is not None and feed.last - feed.first >= DAY
            yield Status(alert, "warning", known or bool(self._causes.get(alert)))
        yield Status(REJECTED, "warning", any(kind.evaluable for kind in self._rejections.values()))

    def samples(self) -> list[Samples]:
        return []

    def save(self) -> None:
        if self._changed:
            feeds = {"predictions": self._predictions.to_save(), "pairs": self._pairs.to_save()}
            counts = {"now": self._now, "counts": self._counts.all(), "totals": self._totals}
            alerts = {"causes": self._causes, "outages": self._outages}
            self._shelf.put("habits", feeds | counts | alerts | self._rejections)
            self._changed = False


def _delay(totals: Array) -> Array:
    """The labels' mean delay so far, in minutes."""
    return totals[DELAY] / np.maximum(totals[PAIRS], 1) / 60
