"""What a feed has read and decoded in one round."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from monitor.columns import Columns, concat, length
from monitor.events.batch import Batch, Decoded, Rejection
from monitor.sources.kafka.client import Partition
from monitor.sources.kafka.lane import Gap
from monitor.sources.kafka.messages import NO_MESSAGES, Messages


class Haul:
    """In batches and rejections, `record` is a position in `messages`."""

    def __init__(self) -> None:
        self.messages = NO_MESSAGES
        self.rejections: list[Rejection] = []
        self.records: Counter[str] = Counter()  # By topic.
        self.unrouted: dict[str, Counter[str]] = defaultdict(Counter)  # By topic and reason.
        self.gaps: list[Gap] = []
        self.lost_until: dict[str, int] = {}  # By topic: the event time where a gap ends.
        self._runs: list[tuple[int, Partition]] = []  # Where each partition's records start.
        self._pieces: dict[str, list[tuple[int, Batch]]] = defaultdict(list)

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

    @cached_property
    def batches(self) -> dict[str, Batch]:
        """One for each model, once all has been added."""
        return {name: _joined(self._pieces.pop(name)) for name in list(self._pieces)}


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
