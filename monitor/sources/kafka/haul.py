"""What a feed has read and decoded, until its models have taken it."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

from monitor.columns import Columns, concat, length
from monitor.events.batch import Batch, Decoded, Rejection
from monitor.sources.kafka.client import Partition
from monitor.sources.kafka.lane import Gap
from monitor.sources.kafka.messages import NO_MESSAGES, Messages


class Haul:
    """In batches and rejections, `record` is a position in `messages`."""

    def __init__(self, last: "Haul | None" = None) -> None:
        """The events of the `last` haul that no model has taken yet are carried over."""
        last = last if last and last.waiting else None
        self.messages: Messages = last.messages if last else NO_MESSAGES
        # Where each partition's records start, each model's events, and the records that were set aside.
        self._runs: list[tuple[int, Partition]] = last._runs if last else []
        self._pieces: dict[str, list[tuple[int, Batch]]] = last._pieces if last else defaultdict(list)
        self.refused: set[int] = last.refused if last else set()
        # The rest is of this round alone.
        self.rejections: list[Rejection] = []
        self.records: Counter[str] = Counter()  # By topic.
        self.unrouted: dict[str, Counter[str]] = defaultdict(Counter)  # By topic and reason.
        self.gaps: list[Gap] = []
        self.lost_until: dict[str, int] = {}  # By topic: the event time where a gap ends.

    def add(self, topic: str, parts: Mapping[Partition, Messages], decoded: Decoded) -> None:
        base = end = len(self.messages)
        for partition, part in parts.items():
            self._runs.append((end, partition))
            end += len(part)
        self.messages = Messages.joined([self.messages, *parts.values()])
        self.records[topic] += end - base
        self.unrouted[topic].update(decoded.unrouted)
        self.rejections += [replace(each, record=each.record + base) for each in decoded.rejections]
        for name, batch in decoded.batches.items():
            self._pieces[name].append((base, batch))

    def partition(self, record: int) -> Partition:
        return self._runs[bisect_right(self._runs, record, key=lambda run: run[0]) - 1][1]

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
