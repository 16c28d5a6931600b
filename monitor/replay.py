"""Runs the pipeline over files, as if their events had come live."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from monitor.alerts.transition import Transition
from monitor.columns import Array, length
from monitor.config.root import Config
from monitor.events.batch import Batch
from monitor.export.details import Details
from monitor.export.snapshot import Snapshot
from monitor.pipeline import Pipeline
from monitor.sources.files import read_in_time_order
from monitor.state.store import Store
from monitor.times import DAY, iso

_UNSAVED = 2_000_000  # Events whose sums may stay in memory.
_FEW = 20


@dataclass(frozen=True)
class Replayed:
    snapshots: list[Snapshot]
    transitions: list[Transition]
    details: dict[str, Details]  # By model; empty unless asked for.
    notes: list[str]  # What the user should know of the files.


def replay(
    config: Config,
    inputs: Sequence[tuple[str, Path]],
    at: int | None = None,
    progress: Callable[[str, float], None] | None = None,
    *,
    detailed: bool = True,
) -> Replayed:
    """`at` is "now"; by default just after the last event."""
    transitions: list[Transition] = []
    notes: list[str] = []
    ends = np.empty(0, np.int64)
    with Store() as store:
        pipeline, end, unsaved = Pipeline(config, store), at, 0
        models = pipeline.models
        for piece in read_in_time_order(config, list(inputs), at, progress):
            end = piece.end
            notes += piece.notes
            ends = _ends(ends, piece.batches.values())
            for name, model in models.items():
                if name in piece.batches:
                    model.ingest(piece.batches[name])
                transitions += model.advance(end, passing=True)
            unsaved += sum(length(b.predictions) + length(b.labels) for b in piece.batches.values())
            if unsaved > _UNSAVED:
                pipeline.save()
                unsaved = 0
        if (now := end if at is None else at) is not None:
            for model in models.values():
                transitions += model.advance(now)
        transitions.sort(key=lambda transition: transition.time)
        snapshots = [model.snapshot() for model in models.values()]
        details = {name: model.details() for name, model in models.items() if detailed}
        return Replayed(snapshots, transitions, details, [*notes, *_strays(ends)])


def _ends(known: Array, batches: Iterable[Batch]) -> Array:
    """The few earliest and latest times so far, in order."""
    sides = [side["time"] for batch in batches for side in (batch.predictions, batch.labels) if length(side)]
    times = np.sort(np.concatenate([known, *sides]))
    return np.delete(times, slice(_FEW, -_FEW))


def _strays(ends: Array) -> Iterator[str]:
    if len(ends) == 2 * _FEW:
        far = max(10 * int(ends[_FEW] - ends[_FEW - 1]), 30 * DAY)
        if ends[_FEW - 1] - ends[0] > far:
            yield f"an event of {iso(ends[0])} is far before the rest: figures a day count from it."
        if ends[-1] - ends[_FEW] > far:
            yield f"an event of {iso(ends[-1])} is far after the rest, and was taken for now. Give --at."
