"""Many tracks, one incident: it opens with the first track in trouble and closes with the last."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from monitor.alerts.transition import Transition
from monitor.drift.baseline import DELAY, EVENTS, Baseline
from monitor.drift.learner import Learner
from monitor.drift.message import DRIFT, OUTCOME_DRIFT, WHOLE, Messages
from monitor.drift.record import STEPS_A_DAY
from monitor.drift.track import Track

_VERSION_BUDGET = 0.1  # Of the whole model's.
_RELAPSE = (4 * 60, 3 * STEPS_A_DAY)
_STILL_BAD, _CONFIRMED = 1.5, 6.0  # Evidence.
_BY_CLASS = ("recall", "false_positive_rate")
_PROMPT = 30  # Steps of delay.


class _Judged(NamedTuple):
    version: bytes
    track: Track
    baseline: Baseline
    budget: float


def _alert_of(track: Track) -> str:
    return DRIFT if track.signal.pages else OUTCOME_DRIFT


class Incidents:
    def __init__(
        self, learners: list[Learner], budget: float, messages: Messages, saved: dict[str, Any]
    ) -> None:
        self._learners, self._messages = learners, messages
        self._budget = budget / max(sum(each.signal.share for each in learners if each.signal.pages), 1)
        self.open: dict[str, int] = saved.get("open", {})  # Each firing alert's `since`.
        self._ended: dict[str, int] = saved.get("ended", {})
        self._holds: dict[str, int] = saved.get("holds", {})  # How long each must be calm to end.
        self.tracks: dict[bytes, dict[str, Track]] = {}  # By version and signal.
        for version, tracks in saved.get("tracks", {WHOLE: {}}).items():
            self.watch(version, tracks)

    def to_save(self) -> dict[str, Any]:
        tracks = {
            v: {key: track.to_save() for key, track in tracks.items()} for v, tracks in self.tracks.items()
        }
        return {"open": self.open, "ended": self._ended, "holds": self._holds, "tracks": tracks}

    def watch(self, version: bytes, saved: dict[str, Any]) -> None:
        self.tracks[version] = {
            signal.key: Track(signal, None if learner.restarted else saved.get(signal.key))
            for learner in self._learners
            if (signal := learner.signal).feed == "pairs" or version == WHOLE
        }

    def _each(self) -> Iterator[_Judged]:
        for version, tracks in self.tracks.items():
            for learner in self._learners:
                if learner.baseline and (track := tracks.get(learner.signal.key)):
                    share = track.signal.share * (
                        1 if version == WHOLE else _VERSION_BUDGET * track.signal.pages
                    )
                    yield _Judged(version, track, learner.baseline, self._budget * share)

    def _troubled(self, *, pages: bool) -> list[_Judged]:
        return [each for each in self._each() if each.track.trouble and each.track.signal.pages == pages]

    def _next(self, judged: _Judged, before: int) -> int | None:
        _, track, baseline, budget = judged
        if not track.trouble:
            return track.next_alarm(baseline, budget, before) if budget else None
        return track.next_recovery(baseline, before, self._holds.get(_alert_of(track), 0))

    def _warning_due(self, track: Track) -> int:
        """An outcome often shows a fault just before quality does, so it waits as long again."""
        assert track.trouble
        return track.trouble.found + min(
            max(2 * (track.trouble.found - track.trouble.since), 15), STEPS_A_DAY
        )

    def judge(self, before: int) -> Iterator[Transition]:
        while every := [
            each for each in self._each() if len(each.track.steps) and each.track.steps[0] < before
        ]:
            events = [self._next(each, before) for each in every]
            waiting = [] if self.open else [each.track for each in self._troubled(pages=False)]
            warnings = [track.next_step(self._warning_due(track), before) for track in waiting]
            now = min((step for step in events + warnings if step is not None), default=None)
            for each in every:
                each.track.move(each.baseline, before if now is None else now)
            if now is None:
                return
            changing = [
                (each, each.track.trouble) for each, at in zip(every, events, strict=True) if at == now
            ]
            for each, trouble in changing:
                if not trouble:
                    each.track.begin_trouble(each.baseline, now)
                    if self._is_only_the_mix(each):
                        each.track.reset()
                        each.track.skip(now, now + STEPS_A_DAY)
            endings = {}
            for each, trouble in changing:
                if trouble and each.track.trouble:
                    endings[_alert_of(each.track)] = self._messages.recovery(
                        each.version, each.track, each.baseline
                    )
                    self._end_with_followers(each)
            yield from self.settle(now, endings, warn=now in warnings)

    def _is_only_the_mix(self, judged: _Judged) -> bool:
        """Where one class is labelled later than the other, accuracy moves with whose labels are arriving."""
        version, track, *_ = judged
        if track.signal.name != "accuracy" or track.signal.lag or not track.trouble:
            return False
        since = track.trouble.since
        whole = track.since(since)
        classes = [e for e in self._each() if e.version == version and e.track.signal.name in _BY_CLASS]
        if not classes or not whole or whole.sums[DELAY] < _PROMPT * whole.sums[EVENTS]:
            return False
        found = [(each.baseline, stretch) for each in classes if (stretch := each.track.since(since))]
        return sum(float(baseline.evidence(s.sums, s.minutes)) for baseline, s in found) < _CONFIRMED

    def withdraw(self, version: bytes, now: int) -> Iterator[Transition]:
        for track in self.tracks.pop(version).values():
            if track.trouble:
                self._end_trouble(track, now)
        yield from self.settle(now, {DRIFT: self._messages.withdrawal(version)})

    def _end_with_followers(self, leader: _Judged) -> None:
        """A signal that was slower to show a fault is slower to show the fix. It is not waited for."""
        trouble = leader.track.trouble
        assert trouble
        for version, track, baseline, _ in self._troubled(pages=leader.track.signal.pages):
            alike = version == leader.version and track.signal.lag == leader.track.signal.lag
            if alike and track is not leader.track and track.trouble and track.trouble.found >= trouble.found:
                after = track.since(trouble.calm_since)
                if after is None or baseline.evidence(after.sums, after.minutes) < _STILL_BAD:
                    self._end_trouble(track, trouble.calm_since)
        self._end_trouble(leader.track, trouble.calm_since)

    def _end_trouble(self, ended: Track, end: int) -> None:
        """No baseline learns from the trouble, and no slower signal pages for the same predictions again."""
        assert ended.trouble
        start = ended.trouble.since
        for learner in self._learners:
            later = learner.signal.lag - ended.signal.lag
            if not (ended.signal.pages or learner.signal is ended.signal):
                continue
            learner.leave_out(start + later, end + later)
            margin = min(later // 2, STEPS_A_DAY + (end - start) // 4)
            for tracks in self.tracks.values() if later > 0 else ():
                if track := tracks.get(learner.signal.key):
                    track.skip(start + later - margin, end + later + margin)
                    if track.trouble and track.trouble.found >= start + later:
                        track.reset()
        ended.reset()

    def settle(self, now: int, endings: dict[str, str], *, warn: bool = False) -> Iterator[Transition]:
        """Brings the alerts into line with the tracks."""
        if DRIFT in self.open and not self._troubled(pages=True):
            for each in self._each():  # What they remember of the incident must not open another.
                if not (each.track.trouble and OUTCOME_DRIFT in self.open):
                    each.track.reset()
        for alert in (DRIFT, OUTCOME_DRIFT):
            troubled = self._troubled(pages=alert == DRIFT)
            if alert in self.open and not troubled:
                self._ended[alert] = now
                yield self._messages.resolved(alert, self.open.pop(alert), now, endings.get(alert))
            if alert == OUTCOME_DRIFT:
                troubled = [
                    e for e in troubled if warn and not self.open and self._warning_due(e.track) <= now
                ]
            if troubled and alert not in self.open:
                version, track, *_ = troubled[0]
                assert track.trouble
                self.open[alert] = track.trouble.since
                # A fault that comes back each day is one incident, not one a day.
                lull = now - self._ended.get(alert, now)
                self._holds[alert] = lull + STEPS_A_DAY // 2 if _RELAPSE[0] <= lull <= _RELAPSE[1] else 0
                yield self._messages.firing(alert, now, version, track, self.tracks[version])
