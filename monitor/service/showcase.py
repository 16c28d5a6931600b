"""The snapshots on show, and which of them are made anew.

A model's totals, outcomes and alerts are shown as soon as they change. Its breakdown costs several times as
much, and the counters of a model in a backlog change all the time, so those share an allowance of CPU time.
A few models never use it up. Many take turns.
"""

import time
from collections import OrderedDict
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from monitor.alerts.gaps import GAP_ALERT
from monitor.alerts.roster import Roster
from monitor.alerts.transition import Transition
from monitor.export.snapshot import Snapshot
from monitor.model import ModelPipeline

_SHARE_OF_A_CORE = 0.03
_MOST_SECONDS = 0.5  # That can be saved up.


class _Shown(NamedTuple):
    own: Snapshot
    gap: Transition | None
    both: Snapshot


class Showcase:
    def __init__(self) -> None:
        self._shown: dict[str, _Shown] = {}
        self._waiting: OrderedDict[str, None] = OrderedDict()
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
        earned, self._allowed_at = (now - self._allowed_at) * _SHARE_OF_A_CORE, now
        self._allowance = min(self._allowance + earned, _MOST_SECONDS)
        self._waiting.update((name, None) for name in models if name in touched)
        while self._waiting and self._allowance > 0:
            began, (name, _) = time.thread_time(), self._waiting.popitem(last=False)
            if name in models:
                show(name, brief=False)
            self._allowance -= time.thread_time() - began
        for name, model in models.items():
            before = self._shown.get(name)
            if not before or before.own.stale != (name in stale) or before.own.model is not model.config:
                self._waiting[name] = None
                show(name, brief=True)
            elif name in touched and (name not in stale or before.gap is not gaps.get(name)):
                show(name, brief=True)
        self._shown = {name: self._shown[name] for name in models}
        return tuple(shown.both for shown in self._shown.values())


def _with_gap(own: Snapshot, gap: Transition | None) -> Snapshot:
    roster = Roster(None)
    roster.apply([gap] if gap else [])
    samples, firing = (*own.samples, *roster.samples([GAP_ALERT])), (*own.firing, *roster.firing.values())
    return replace(own, samples=samples, firing=firing)
