"""Kafka records become a table, whatever their encoding."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from monitor.config.registry import SchemaRegistry
from monitor.config.root import Limits
from monitor.events.batch import Headers, Records
from monitor.events.binary import extra_needed
from monitor.events.parsing import JsonParser
from monitor.events.paths import Origin, Path, Step
from monitor.events.steps import load_json
from monitor.events.table import Parsed, Table
from monitor.events.values import Values

if TYPE_CHECKING:
    from monitor.events.binary.registry import Registry


def open_registry(config: SchemaRegistry | None, limits: Limits) -> "Registry | None":
    if config is None:
        return None
    with extra_needed("`schema_registry`"):
        from monitor.events.binary.registry import Registry
    return Registry(config, limits)


class RecordParser:
    """Only `paths` can be followed in its tables. With `grpc`, records may be bare inference responses."""

    def __init__(
        self, paths: Collection[Path], limits: Limits, registry: "Registry | None", grpc: bool = False
    ) -> None:
        self._json, self._registry = JsonParser(paths, limits, grpc), registry

    def parse(self, records: Records) -> Parsed:
        """Raises RegistryUnavailable."""
        data: Sequence[Any] = records.values
        rows = np.arange(count := len(data))
        if not all(data):
            rows, data = np.flatnonzero(list(map(bool, data))), list(filter(None, data))
        if self._registry is None:
            values, faults = self._json.parse(data)
        else:
            headers = records.headers
            values, faults = self._framed(self._registry, data, [headers[i] for i in rows.tolist()])
        unreadable = {int(rows[i]): reason for i, reason in faults.items()}
        rows = np.delete(rows, list(faults)) if faults else rows

        def origin(name: Origin) -> Values:
            if name is Origin.KEY:
                keys = records.keys
                return Values([self._key(keys[i], records, i) for i in rows.tolist()])
            if name is Origin.HEADERS:
                headers = records.headers
                return _HeaderValues([dict(headers[i] or ()) for i in rows.tolist()])
            if name is Origin.VALUE:
                return values
            return Values([records.topic if name is Origin.TOPIC else None] * len(rows))

        return Parsed(Table(rows, origin, lambda: np.asarray(records.times)[rows]), count, unreadable)

    def _framed(
        self, registry: "Registry", data: Sequence[bytes], headers: list[Headers]
    ) -> tuple[Values, dict[int, str]]:
        from monitor.events.binary.registry import Refused, Text

        items = [
            registry.open(value, own, "__value_schema_id") for value, own in zip(data, headers, strict=True)
        ]
        texts = [i for i, item in enumerate(items) if type(item) is Text]
        values, refused = self._json.parse([items[i].data for i in texts])
        if len(texts) == len(items):
            return values, refused
        parsed = iter(values.items)
        for position, i in enumerate(texts):
            items[i] = Refused(refused[position]) if position in refused else next(parsed)
        faults = {i: item.reason for i, item in enumerate(items) if type(item) is Refused}
        return Values([item for item in items if type(item) is not Refused]), faults

    def _key(self, key: bytes | None, records: Records, i: int) -> Any:
        if key and self._registry is not None:
            from monitor.events.binary.registry import Refused, Text

            value = self._registry.open(key, records.headers[i], "__key_schema_id")
            if type(value) not in (Text, Refused):
                return value
            key = value.data if type(value) is Text else key
        if not key:
            return None
        try:
            return load_json(key) if key[0] == key[-1] == ord('"') else key.decode()
        except ValueError:
            return key


class _HeaderValues(Values):
    """Only the headers that some path names become text."""

    def step(self, step: Step) -> Values:
        found = (headers.get(step) for headers in self.items)
        return Values([value.decode(errors="replace") if value else None for value in found])
