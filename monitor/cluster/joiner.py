"""One model in one shard, steered by the shard's log alone.

Its state after an entry does not depend on how the entries were batched, so a replay ends where the first
reading did: an event is late by the clock at its own entry, and the join forgets only between entries.
"""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from monitor.cluster.shard_model import ShardModel
from monitor.cluster.topics import memory
from monitor.cluster.wire import Clocks, Events, Progress
from monitor.columns import Columns, concat, length
from monitor.config.model import Model
from monitor.config.root import Limits
from monitor.events.batch import Batch
from monitor.join.join import Interval
from monitor.sources.kafka.clock import UNKNOWN
from monitor.state.store import Shelf
from monitor.times import FOREVER, HOUR

_BATCH = 200_000
_ANY_WALL = FOREVER - 2 * HOUR  # By this, only an event that has been marked is from the future.


class Joiner:
    def __init__(self, number: int, config: Model, limits: Limits, shelf: Shelf) -> None:
        self.model, self._shelf = ShardModel(config, limits, shelf.shelf("model")), shelf
        self._number, self._topics = number, config.topics
        self._lifetime = config.labels.wait + config.labels.lateness
        self._waits = config.labels.default is not None  # Only the merger knows when labels were missing.
        saved = shelf.get("clocks") or {}
        self._reached, self._passed, self._clock = saved.get("model", [UNKNOWN] * 3)
        self._blind: list[Interval] = [(start, end) for start, end in saved.get("blind", ())]
        # By topic: each partition's clock, and the wall time that it has passed.
        self._lanes: dict[str, list[list[int]]] = saved.get("lanes") or {
            topic: [[UNKNOWN], [UNKNOWN]] for topic in self._topics
        }
        self._waiting: list[Events] = []
        self._rows, self._applied = 0, (self._clock, self._blind)
        self.replaying = True

    @property
    def clocks(self) -> Clocks:
        return Clocks(self._reached, self._passed, self._clock)

    @property
    def needs(self) -> int:
        """Entries written before this wall time have no bearing on it."""
        return max(self._clock - memory(self.model.config), self._number - HOUR)

    def add(self, events: Events, wall: int) -> int:
        """Returns how many there are."""
        rows = 0
        for columns in filter(None, (events["predictions"], events["labels"])):
            times = columns["time"]
            if times.min() < self._reached - self._lifetime or times.max() > wall + HOUR:
                times[times < self._reached - self._lifetime] = -FOREVER - 1
                times[times > wall + HOUR] = FOREVER
            rows += len(times)
        self._waiting.append(events)
        self._rows += rows
        if self._rows >= _BATCH:
            self.settle()
        return rows

    def hear(self, progress: Mapping[str, Progress]) -> None:
        for topic in progress.keys() & self._lanes.keys():
            partitions, numbers, *told = progress[topic]
            for times, time in zip(self._lanes[topic], told, strict=True):
                if len(times) != partitions:
                    times[:] = (times + [UNKNOWN] * partitions)[:partitions]
                for number in numbers:
                    times[number] = max(times[number], time)
        self._reached = max(self._reached, min(min(clocks) for clocks, _ in self._lanes.values()))
        self._passed = min(min(passed) for _, passed in self._lanes.values())
        if not self._waits:
            self.move(self._reached, [])

    def move(self, clock: int, blind: list[Interval]) -> None:
        if clock < self._clock:  # A new merger is going over old ground.
            return
        forgets = clock // self.model.stride != self._clock // self.model.stride
        self._clock, self._blind = clock, [(start, end) for start, end in blind]
        if forgets:
            self.settle()

    def settle(self) -> None:
        """Brings the join up to the last entry."""
        if waiting := self._waiting:
            batch = Batch(
                _stacked([each["predictions"] for each in waiting]),
                _stacked([each["labels"] for each in waiting]),
                sum((Counter(each["invalid"]) for each in waiting if each["invalid"]), Counter()),
                {key: text for each in reversed(waiting) for key, text in each["spellings"].items()},
            )
            self._waiting, self._rows = [], 0
            self.model.ingest(batch, _ANY_WALL)
        if self._applied != (self._clock, self._blind):
            self.model.advance(self._clock, self._blind)
            self._applied = self._clock, self._blind
        if self.replaying:
            self.model.discard()

    def save(self) -> None:
        self.model.save()
        self._shelf.put("clocks", {"model": self.clocks, "blind": self._blind, "lanes": self._lanes})


def _stacked(parts: list[Columns]) -> Columns:
    return columns | {"record": np.arange(length(columns))} if (columns := concat(parts)) else {}
