"""Files in any row order become slices in time order, as if their events were arriving live."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from monitor.columns import Array, Columns, length, take
from monitor.config.root import Config
from monitor.errors import MonitorError, suggest
from monitor.events.batch import NO_TIME, Batch, Decoded, Kind
from monitor.events.mapping import Reading, readings
from monitor.events.reader import absent_fields
from monitor.sources.files.events import decode_file
from monitor.sources.files.sorting import Sorter
from monitor.times import FOREVER, iso

MAX_NOTES = 5


@dataclass
class Slice:
    """No event in it is after `end`, and no later slice's is before it. `record` is the line."""

    batches: dict[str, Batch]
    end: int
    notes: list[str] = field(default_factory=list)  # In the first slice: the first rejections, and the like.


def read_in_time_order(
    config: Config,
    inputs: list[tuple[str, Path]],
    until: int | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> Iterator[Slice]:
    """At least one slice. `progress` hears of each file, then of "replay". Raises MonitorError."""
    report = progress or (lambda name, share: None)
    every = [reading for model in config.models for reading in readings(model)]
    files = topics_by_file(inputs, dict.fromkeys(topic for model in config.models for topic in model.topics))
    with closing(Sorter[tuple[str, Kind, str]]()) as sorter:
        intake = _Intake(sorter, FOREVER if until is None else until, config.limits.classes)
        try:
            for path, topics in files.items():
                mine = [reading for reading in every if not set(topics).isdisjoint(reading.topics)]
                for decoded, lines in decode_file(
                    path, topics[0], mine, config.limits, partial(report, str(path))
                ):
                    intake.add(decoded, lines, path, mine)
        except OSError as error:
            raise MonitorError(f"cannot sort the events on disk: {error.strerror}. Set TMPDIR.") from None
        if intake.earliest == FOREVER:
            raise MonitorError(f"there are no events in {', '.join(map(str, files))}. Check the paths.")
        yield from intake.slices(partial(report, "replay"))


def topics_by_file(inputs: Sequence[tuple[str, Path]], known: Collection[str]) -> dict[Path, list[str]]:
    """A file that is given for two topics is read once, like a topic that carries both kinds."""
    files: dict[Path, list[str]] = defaultdict(list)
    names: dict[Path, Path] = {}
    for topic, path in inputs:
        if topic not in known:
            raise MonitorError(f"no model reads the topic {topic!r}. {suggest(topic, known)}")
        if not path.exists():
            raise MonitorError(f"{path}: there is no such file. Check the path.")
        files[names.setdefault(path.resolve(), path)].append(topic)
    return files


class _Intake:
    """Each model's predictions, its labels, and its rejections by reason are streams to be sorted."""

    def __init__(self, sorter: Sorter[tuple[str, Kind, str]], until: int, class_limit: int) -> None:
        self._sorter, self._until, self._class_limit = sorter, until, class_limit
        self._spellings: dict[str, dict[tuple[Kind, bytes], str]] = defaultdict(dict)
        self._notes: dict[tuple[Path, str], str] = {}
        self._counts: Counter[tuple[str, Kind]] = Counter()
        self._unseen: dict[Reading, set[str]] = {}
        self._last = NO_TIME
        self.earliest = FOREVER

    def add(self, decoded: Decoded, lines: Array, path: Path, mine: list[Reading]) -> None:
        for reading in mine:
            unseen = absent_fields(reading, decoded.batches.get(reading.model, Batch()))
            self._unseen[reading] = self._unseen.get(reading, unseen) & unseen
        for model, batch in decoded.batches.items():
            self._add_events(model, "prediction", batch.predictions, lines)
            self._add_events(model, "label", batch.labels, lines)
            if len(known := self._spellings[model]) < 4 * self._class_limit:
                self._spellings[model] = batch.spellings | known
        if decoded.rejections:
            self._add_rejections(decoded, lines, path, mine)

    def _add_events(self, model: str, kind: Kind, columns: Columns, lines: Array) -> None:
        if length(columns):
            self._counts[model, kind] += length(columns)
            self.earliest = min(self.earliest, int(columns["time"].min()))
            columns = take(columns | {"record": lines[columns["record"]]}, columns["time"] < self._until)
            self._last = int(columns["time"].max(initial=self._last))
            self._sorter.add((model, kind, ""), columns)

    def _add_rejections(self, decoded: Decoded, lines: Array, path: Path, mine: list[Reading]) -> None:
        """A rejection counts at its event's time or, if that has none, at that of the record before it."""
        own = decoded.times
        timed = np.maximum.accumulate(
            np.where(own != NO_TIME, np.arange(len(own)), (own != NO_TIME).argmax())
        )
        times = np.minimum(own[timed], self._until - 1)
        records: dict[tuple[str | None, Kind | None, str], list[int]] = defaultdict(list)
        for rejection in decoded.rejections:
            if own[rejection.record] < self._until:
                records[rejection.model, rejection.kind, rejection.reason].append(rejection.record)
                if len(self._notes) < MAX_NOTES:
                    note = f"{path}: line {lines[rejection.record]}: {rejection.detail}"
                    self._notes.setdefault((path, rejection.detail), note)
        for (model, kind, reason), found in records.items():
            for name, side in [(model, kind)] if model and kind else [(r.model, r.layout.kind) for r in mine]:
                self._sorter.add((name, side, reason), {"time": times[found]})

    def _gaps(self) -> Iterator[str]:
        for reading, unseen in self._unseen.items():
            model, kind = reading.model, reading.layout.kind
            if not self._counts[model, kind]:
                yield f"model {model} has no usable {kind} in these files"
            elif unseen:
                yield f"model {model}: no {kind} has a usable `{'` or `'.join(sorted(unseen))}`"

    def slices(self, progress: Callable[[float], None]) -> Iterator[Slice]:
        notes = [*self._notes.values(), *itertools.islice(self._gaps(), MAX_NOTES)]
        if self._last == NO_TIME:
            notes.append(f"no event is before {iso(self._until)}: the first is at {iso(self.earliest)}")
            self._last = self._until - 1
        done = 0
        for streams, end in self._sorter.slices(self.earliest, self._last):
            batches: dict[str, Batch] = {}
            for (model, kind, reason), columns in streams.items():
                batch = batches.get(model) or batches.setdefault(
                    model, Batch(spellings=self._spellings[model])
                )
                if reason:
                    batch.invalid[kind, reason] += length(columns)
                else:
                    setattr(batch, f"{kind}s", columns)
                    done += length(columns)
            yield Slice(batches, end, notes)
            progress(1.0 if end > self._last else done / self._counts.total())
            notes = []
