"""The merger's store, whose every change goes to a compacted topic."""

import shutil
from collections import defaultdict
from pathlib import Path
from typing import Any

from monitor.cluster import wire
from monitor.cluster.table import Table
from monitor.state.store import Store

_CHECK = slice(1, 9)  # Where an encoded value has its checksum.


class Mirror(Store):
    """Kafka has the truth, and the directory is scratch. A large value takes several records."""

    def __init__(self, path: Path, table: Table) -> None:
        shutil.rmtree(path, ignore_errors=True)
        super().__init__(path)
        self._topic = table.topic
        self._changed: dict[str, bytes] = {}
        self._written: dict[str, tuple[bytes, int]] = {}  # By key: its checksum, and how many records.
        parts = defaultdict(list)
        for name in sorted(table.values):
            parts[name[2:].decode()].append(table.values.pop(name))
        for key, pieces in parts.items():
            super().put(key, wire.decode(b"".join(pieces), self._topic))
            self._written[key] = pieces[0][_CHECK], len(pieces)

    def put(self, key: str, value: Any) -> None:
        super().put(key, value)
        self._changed[key] = wire.encode(value)

    def delete(self, key: str) -> None:
        super().delete(key)
        self._changed[key] = b""

    def take_changes(self) -> list[wire.Record]:
        records = []
        for key, data in self._changed.items():
            check, count = self._written.pop(key, (b"", 0))
            pieces: list[bytes | None] = list(wire.pieces(data))
            if data:
                self._written[key] = data[_CHECK], len(pieces)
            if data[_CHECK] != check:
                for i, piece in enumerate(pieces + [None] * (count - len(pieces))):
                    records.append(wire.Record(self._topic, 0, i.to_bytes(2) + key.encode(), piece))
        self._changed = {}
        return records
