"""A compacted topic as a dictionary, and the wait with which every takeover begins."""

import time
from typing import Any

from monitor.cluster import wire
from monitor.cluster.brokers import Brokers, Tail, Writer

_SLICE_SECONDS = 0.3


class Table:
    def __init__(self, brokers: Brokers, topic: str) -> None:
        self.topic, self._brokers, self._tail = topic, brokers, Tail(brokers, topic)
        self.values: dict[bytes, bytes] = {}
        self._position = brokers.starts(topic, [0])[0]

    def end(self) -> int:
        return self._brokers.written(self.topic)

    def reach(self, end: int) -> bool:
        """Reads for a moment. It gets past an open transaction only when that ends."""
        deadline = time.monotonic() + _SLICE_SECONDS
        while self._position < end and time.monotonic() < deadline:
            for stretch in self._tail.poll({0: self._position}, [0]):
                for record in stretch.records:
                    if record.value is None:
                        self.values.pop(record.key, None)
                    else:
                        self.values[record.key] = record.value
                self._position = stretch.position
        return self._position >= end

    def follow(self) -> None:
        self.reach(self._brokers.ends(self.topic, [0])[0])

    def get(self, key: str) -> Any:
        return wire.decode(data, self.topic) if (data := self.values.get(key.encode())) else None

    def record(self, key: str, value: Any) -> wire.Record:
        return wire.Record(self.topic, 0, key.encode(), wire.encode(value))

    def close(self) -> None:
        self._tail.close()


class Takeover:
    """First the predecessor is fenced; then all that it may have written is read."""

    def __init__(self, writer: Writer, *tables: Table) -> None:
        self._writer, self._tables = writer, tables
        self._ends: list[int] = []

    def done(self) -> bool:
        if not self._writer.idle:
            return False
        self._ends = self._ends or [table.end() for table in self._tables]
        return all(map(Table.reach, self._tables, self._ends))
