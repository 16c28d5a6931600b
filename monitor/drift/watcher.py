"""Judges one model against its baseline."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from monitor.alerts.transition import Status, Transition
from monitor.changes import Changes
from monitor.columns import length, take
from monitor.config.base import KeyProblem
from monitor.config.model import Model
from monitor.drift.cohorts import Cohorts
from monitor.drift.incidents import Incidents
from monitor.drift.learner import Learner, Plan
from monitor.drift.message import DRIFT, OUTCOME_DRIFT, SEVERITY, WHOLE, Messages
from monitor.drift.pending import CROWD, Feeds, Pending
from monitor.drift.record import STEPS_A_DAY
from monitor.drift.reference import reference_baselines
from monitor.drift.series import PROGRESS, baseline_samples
from monitor.drift.signals import check_watch, report_ages, settings, signals_of
from monitor.drift.summary import Summary, summarise
from monitor.drift.versions import Versions, rows_of
from monitor.errors import MonitorError
from monitor.export.series import Samples
from monitor.state.codec import digest
from monitor.state.store import Shelf
from monitor.times import FOREVER, MINUTE, SECOND, from_datetime

_LONG_AGO = -FOREVER // MINUTE
_NO_STEPS = np.zeros(0, np.int64)


def check_drift(model: Model) -> None:
    """Raises KeyProblem."""
    if model.drift is False:
        return
    check_watch(model)
    if model.drift.reference:
        try:
            reference_baselines(model, signals_of(model))
        except MonitorError as error:
            raise KeyProblem("drift.reference", str(error)) from None


class DriftWatcher:
    def __init__(self, model: Model, shelf: Shelf) -> None:
        self._model, self._shelf, drift = model, shelf, settings(model)
        saved = shelf.get("watcher") or {}
        self._clock: int = shelf.get("clock") if saved else -FOREVER
        self._pending = Pending(shelf.shelf("pending"))
        self._cohorts = Cohorts(report_ages(model), shelf.get("cohorts"))
        self._versions = Versions(saved.get("versions"))
        self._learners = self._restore_learners(saved.get("signals", []))
        # A baseline that is new to its track, such as another file's, has no past to be judged by.
        self._references = {
            each.signal.key: digest(each.reference and [each.reference.mean, each.reference.rows])
            for each in self._learners
        }
        for each in self._learners:
            known = saved.get("references", {}).get(each.signal.key)
            each.restarted |= not each.learned and known != self._references[each.signal.key]
        messages = Messages(model, self._learners, self._cohorts, self._versions)
        self._incidents = Incidents(self._learners, drift.false_pages_per_month, messages, saved)
        if saved.get("since") != (since := drift.since and from_datetime(drift.since)):
            self._versions.accept([*self._versions.watched])
            self._incidents.tracks = {WHOLE: self._incidents.tracks[WHOLE]}
        self._since = since
        self._fresh = True  # The config may have changed under an alert.
        self._unsaved = {"watcher"}
        self._saved_clock, self._baselines = self._clock, list(baseline_samples(self._learners))

    def _restore_learners(self, before: list[str]) -> list[Learner]:
        drift, signals = settings(self._model), signals_of(self._model)
        since = None if drift.since is None else -(-from_datetime(drift.since) // MINUTE)
        plan = Plan(drift.baseline and drift.baseline // MINUTE, since)
        for key in set(before) - {signal.key for signal in signals}:
            self._shelf.shelf("signals").shelf(key).clear()
        # Rows that are already waiting were valued by the outcomes as they were.
        valued = self._pending.latest // MINUTE + 1
        learners = [
            Learner(s, plan, self._shelf.shelf("signals").shelf(s.key), valued if s.outcome else _LONG_AGO)
            for s in signals
        ]
        if drift.reference and since is None and not all(each.learned for each in learners):
            references = reference_baselines(self._model, signals)
            for learner in learners:
                learner.reference = references.get(learner.signal.key)
        return learners

    @property
    def learned(self) -> tuple[int, int] | None:
        """The time that the baseline was learned from."""
        spans = ((each.start, each.end) for each in self._learners)
        return next(((a * MINUTE, b * MINUTE) for a, b in spans if a is not None and b is not None), None)

    def observe(self, changes: Changes) -> None:
        self.absorb(summarise(self._model, changes))

    def absorb(self, summary: Summary | None) -> None:
        if summary:
            self._pending.add(summary["rows"], self._clock)
            for hours, sums in summary["hours"]:
                self._cohorts.hours.add(hours, sums)
                self._unsaved.add("cohorts")

    def advance(self, clock: int) -> list[Transition]:
        clock, before = max(clock // SECOND * SECOND, self._clock), self._clock
        self._clock = clock
        if clock // MINUTE == before // MINUTE and self._pending.added < CROWD and not self._fresh:
            return []
        transitions = (
            list(self._incidents.settle(max(before, _LONG_AGO * MINUTE) // MINUTE, {})) if self._fresh else []
        )
        self._fresh = False
        with np.errstate(all="ignore"):
            for until, feeds in self._pending.release(clock):
                if ripe := self._cohorts.ripen(until):
                    self._unsaved.add("cohorts")
                feeds = {
                    name: rows | {"step": rows["at"] // MINUTE}
                    for name, rows in (feeds | ripe).items()
                    if length(rows)
                }
                transitions += self._run(feeds, until // MINUTE)
        if transitions:
            self._unsaved.add("watcher")
        return transitions

    def _run(self, feeds: Feeds, now: int) -> Iterator[Transition]:
        """Takes the rows in stretches, between the moments at which a baseline or the versions change."""
        while True:
            steps = {name: rows["step"] for name, rows in feeds.items()}
            reviews = [each.next_review(steps.get(each.signal.feed, _NO_STEPS)) for each in self._learners]
            review = min((step for step in reviews if step is not None and step <= now), default=None)
            ends = {
                name: len(s) if review is None else int(s.searchsorted(review)) for name, s in steps.items()
            }
            change = None
            if ends.get("pairs") and self._is_judging():
                change = self._versions.next_change(take(feeds["pairs"], slice(ends["pairs"])))
            if change:
                stop = int(steps["pairs"][change[0]])
                ends = {name: int(s.searchsorted(stop)) for name, s in steps.items()} | {"pairs": change[0]}
            else:
                stop = now if review is None else review
            self._take({name: take(feeds[name], slice(end)) for name, end in ends.items() if end})
            feeds = {name: take(feeds[name], slice(end, None)) for name, end in ends.items()}
            yield from self._incidents.judge(stop)
            if change:
                yield from self._toggle(change[1], stop)
            elif review is not None:
                self._review(
                    [e for e, step in zip(self._learners, reviews, strict=True) if step == review], review
                )
            else:
                return

    def _is_judging(self) -> bool:
        return any(each.baseline for each in self._learners if each.signal.feed == "pairs")

    def _take(self, feeds: Feeds) -> None:
        if feeds or any(len(track.steps) for track in self._incidents.tracks[WHOLE].values()):
            self._unsaved.add("watcher")
        by_version = {WHOLE: feeds}
        if pairs := feeds.get("pairs"):
            if "version" in pairs and not self._is_judging():
                names = pairs["version"]
                self._versions.accept(np.unique(names[:1] if (names == names[0]).all() else names).tolist())
            self._versions.count(pairs)
            by_version |= {
                name: {"pairs": take(pairs, rows_of(pairs, name))} for name in self._versions.watched
            }
        for learner in self._learners:
            signal, whole = learner.signal, None
            for version, mine in by_version.items():
                if not length(rows := mine.get(signal.feed, {})) or (version and not learner.baseline):
                    continue
                track = self._incidents.tracks[version][signal.key]
                if whole and length(rows) == length(feeds[signal.feed]) and not signal.block:
                    track.add(*whole)
                    continue
                if rows["step"][0] < learner.not_before:
                    rows = take(rows, rows["step"] >= learner.not_before)
                losses = track.losses(rows) if length(rows) else {}
                if version == WHOLE:
                    learner.record(rows["step"], losses)
                if learner.baseline and length(losses):
                    track.add(*(sums := learner.baseline.sums(losses)))
                    whole = sums if version == WHOLE else whole

    def _toggle(self, version: bytes, now: int) -> Iterator[Transition]:
        self._unsaved.add("watcher")
        self._versions.toggle(version, now)
        if version in self._versions.watched:
            self._incidents.watch(version, {})
        else:
            yield from self._incidents.withdraw(version, now)

    def _review(self, learners: list[Learner], now: int) -> None:
        self._unsaved.add("watcher")
        for learner in learners:
            tracks = [
                each[key] for each in self._incidents.tracks.values() if (key := learner.signal.key) in each
            ]
            was_live = learner.learned is not None
            if learner.review(now, troubled=DRIFT in self._incidents.open or any(t.trouble for t in tracks)):
                for track in tracks:  # Older steps were measured against the old baseline.
                    track.forget(now - 2 * STEPS_A_DAY * was_live)
        self._baselines = list(baseline_samples(self._learners))

    def statuses(self) -> Iterator[Status]:
        for alert, pages in ((DRIFT, True), (OUTCOME_DRIFT, False)):
            if mine := [each for each in self._learners if each.signal.share and each.signal.pages == pages]:
                yield Status(alert, SEVERITY[alert], any(each.baseline for each in mine))

    def samples(self) -> Iterator[Samples]:
        paging = [each for each in self._learners if each.signal.pages] or self._learners
        progress = max((each.progress(self._clock // MINUTE) for each in paging), default=0)
        return chain(self._baselines, [PROGRESS.one(progress)])

    def save(self) -> None:
        self._pending.save()
        if self._saved_clock != self._clock or self._unsaved:
            self._shelf.put("clock", self._clock)
            self._saved_clock = self._clock
        if "cohorts" in self._unsaved:
            self._shelf.put("cohorts", self._cohorts.to_save())
        if "watcher" in self._unsaved:
            for learner in self._learners:
                learner.save()
            config = {"signals": list(self._references), "references": self._references, "since": self._since}
            self._shelf.put(
                "watcher", config | self._incidents.to_save() | {"versions": self._versions.to_save()}
            )
        self._unsaved.clear()
