"""What a feed has read and decoded, until its models have taken it."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from monitor.columns import Columns, concat, length
from monitor.events.batch import Batch, Decoded, Rejection
from monitor.sources.kafka.client import Partition
from monitor.sources.kafka.lane import Gap
from monitor.sources.kafka.messages import Messages


class _Run(NamedTuple):
    start: int
    partition: Partition
    messages: Messages


class Haul:
    """In batches and rejections, `record` is a position among all its records."""

    def __init__(self, last: "Haul | None" = None) -> None:
        """The events of the `last` haul that no model has taken yet are carried over."""
        last = last if last and last.waiting else None
        self._runs: list[_Run] = last._runs if last else []
        self._pieces: dict[str, list[tuple[int, Batch]]] = last._pieces if last else defaultdict(list)
        self.refused: set[int] = last.refused if last else set()  # Records that the ledger has entered.
        self.count: int = last.count if last else 0
        self.bytes: int = last.bytes if last else 0
        # The rest is of this round alone.
        self.events = 0  # One that several models read counts for each.
        self.rejections: list[Rejection] = []
        self.records: Counter[str] = Counter()  # By topic.
        self.unrouted: dict[str, Counter[str]] = defaultdict(Counter)  # By topic and reason.
        self.gaps: list[Gap] = []
        self.lost_until: dict[str, int] = {}  # By topic: the event time where a gap ends.

    def add(self, topic: str, parts: Mapping[Partition, Messages], decoded: Decoded) -> None:
        base = self.count
        for partition, part in parts.items():
            self._runs.append(_Run(self.count, partition, part))
            self.count, self.bytes = self.count + len(part), self.bytes + part.size
        self.records[topic] += self.count - base
        self.unrouted[topic].update(decoded.unrouted)
        self.rejections += [replace(each, record=each.record + base) for each in decoded.rejections]
        for name, batch in decoded.batches.items():
            self._pieces[name].append((base, batch))
            self.events += length(batch.predictions) + length(batch.labels)

    def partition(self, record: int) -> Partition:
        return self._run_of(record).partition

    def message(self, record: int) -> Messages:
        start, _, messages = self._run_of(record)
        return messages[record - start : record - start + 1]

    def _run_of(self, record: int) -> _Run:
        return self._runs[bisect_right(self._runs, record, key=lambda run: run.start) - 1]

    @property
    def waiting(self) -> Collection[str]:
        """The models that have events to take, the longest waiting first."""
        return self._pieces.keys()

    def take(self, model: str) -> Batch:
        return _joined(self._pieces.pop(model))


def _joined(pieces: list[tuple[int, Batch]]) -> Batch:
    def stacked(parts: list[tuple[int, Columns]]) -> Columns:
        return concat(part | {"record": part["record"] + base} for base, part in parts if length(part))

    whole = Batch(
        stacked([(base, batch.predictions) for base, batch in pieces]),
        stacked([(base, batch.labels) for base, batch in pieces]),
    )
    for _, batch in pieces:
        if batch.invalid or batch.spellings:
            whole.invalid.update(batch.invalid)
            whole.spellings = batch.spellings | whole.spellings
    return whole
