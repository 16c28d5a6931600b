"""The snapshots on show, and which of them are made anew.

A model's totals, outcomes and alerts are shown as soon as they change. Its breakdown costs several times as
much, and the counters of a model in a backlog change all the time, so those share an allowance of CPU time.
A few models never use it up. Many take turns.
"""

import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from monitor.alerts.gaps import GAP_ALERT
from monitor.alerts.roster import Roster
from monitor.alerts.transition import Transition
from monitor.export.snapshot import Snapshot
from monitor.model import ModelPipeline

_SHARE_OF_A_CORE, _SHARE_FOR_A_FEW, _A_FEW = 0.02, 0.15, 25  # Many models must cost little when idle.
_MOST_SECONDS = 0.5  # That can be saved up.
_SECONDS_AT_A_TIME = 0.7  # Then Kafka is read again, so that the next models show fresher totals.


class _Shown(NamedTuple):
    own: Snapshot
    gap: Transition | None
    both: Snapshot


class Showcase:
    def __init__(self) -> None:
        self._shown: dict[str, _Shown] = {}
        self._changed: OrderedDict[str, None] = OrderedDict()  # Whose totals are due.
        self._waiting: OrderedDict[str, None] = OrderedDict()  # For the allowance.
        self._allowance, self._allowed_at = _MOST_SECONDS, time.monotonic()

    def prefer(self, name: str) -> None:
        """Someone is looking at this model."""
        if name in self._waiting:
            self._waiting.move_to_end(name, last=False)

    def refresh(
        self,
        models: Mapping[str, ModelPipeline],
        touched: Collection[str],
        stale: Collection[str],
        gaps: Mapping[str, Transition],
    ) -> tuple[Snapshot, ...]:
        def show(name: str, brief: bool) -> None:
            own, gap = models[name].snapshot(name in stale, brief), gaps.get(name)
            if not (before := self._shown.get(name)) or before.own is not own or before.gap is not gap:
                self._shown[name] = _Shown(own, gap, _with_gap(own, gap))

        now = time.monotonic()
        share = _SHARE_FOR_A_FEW if len(models) <= _A_FEW else _SHARE_OF_A_CORE
        earned, self._allowed_at = (now - self._allowed_at) * share, now
        self._allowance = min(self._allowance + earned, _MOST_SECONDS)
        for name in (name for name in models if name in touched):
            self._waiting[name] = None
            if name not in stale:
                self._changed[name] = None
        self._allowance -= _in_turn(self._waiting, models, partial(show, brief=False), self._allowance)
        _in_turn(self._changed, models, partial(show, brief=True), _SECONDS_AT_A_TIME)
        for name, model in models.items():
            before = self._shown.get(name)
            same = before and before.own.model is model.config and before.gap is gaps.get(name)
            if not (before and same and before.own.stale == (name in stale)):
                self._waiting[name] = None
                show(name, brief=True)
        self._shown = {name: self._shown[name] for name in models}
        return tuple(shown.both for shown in self._shown.values())


def _in_turn(
    queue: OrderedDict[str, None], known: Collection[str], show: Callable[[str], None], seconds: float
) -> float:
    """Shows the longest waiting for about so much CPU time, and gives how much it took."""
    began, used = time.thread_time(), 0.0
    while queue and used < seconds:
        if (name := queue.popitem(last=False)[0]) in known:
            show(name)
        used = time.thread_time() - began
    return used


def _with_gap(own: Snapshot, gap: Transition | None) -> Snapshot:
    roster = Roster(None)
    roster.apply([gap] if gap else [])
    samples, firing = (*own.samples, *roster.samples([GAP_ALERT])), (*own.firing, *roster.firing.values())
    return replace(own, samples=samples, firing=firing)
