"""Kafka records become each model's columns."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from monitor.config.model import Model
from monitor.config.registry import SchemaRegistry
from monitor.config.root import Limits
from monitor.events.batch import NO_TIME, Decoded, Records
from monitor.events.mapping import Reading, readings
from monitor.events.parsing import JsonParser
from monitor.events.paths import Origin
from monitor.events.steps import load_json
from monitor.events.table import Table
from monitor.events.topic import Topic
from monitor.events.values import Values

if TYPE_CHECKING:
    from monitor.events.registry import Registry


def check_inputs(model: Model) -> None:
    """Raises KeyProblem for a path, field or formula that cannot work."""
    readings(model)


class Decoder:
    def __init__(self, models: Sequence[Model], limits: Limits, registry: SchemaRegistry | None = None) -> None:
        by_topic: dict[str, list[Reading]] = defaultdict(list)
        for reading in (reading for model in models for reading in readings(model)):
            for name in reading.topics:
                by_topic[name].append(reading)
        self.topics = {name: Topic(group, limits) for name, group in by_topic.items()}
        self._parsers = {name: JsonParser(topic.paths, limits) for name, topic in self.topics.items()}
        self._registry: Registry | None = None
        if registry is not None:
            from monitor.events.registry import Registry

            self._registry = Registry(registry, limits)

    def decode(self, records: Records) -> Decoded:
        """The batches' arrays may be shared between models, and must not be changed.

        Raises RegistryUnavailable, and nothing for any content of a record.
        """
        count = len(records.values)
        if records.topic not in self.topics:
            return Decoded({}, [], Counter(other_model=count), np.full(count, NO_TIME))
        table, unreadable = self.table(records)
        decoded = self.topics[records.topic].read(table, count, unreadable)
        if tombstones := count - len(table) - len(unreadable):
            decoded.unrouted["tombstone"] = tombstones
        return decoded

    def table(self, records: Records) -> tuple[Table, dict[int, str]]:
        """The records that could be parsed, and the reasons of those that could not."""
        values: Sequence[Any] = records.values
        rows = np.arange(len(values))
        if not all(values):
            rows, values = np.flatnonzero(list(map(bool, values))), list(filter(None, values))
        parser = self._parsers[records.topic]
        if self._registry is None:
            items, faults = parser.parse(values)
        else:
            items, faults = self._registry.parse(records, rows.tolist(), parser)
        unreadable = {int(rows[i]): reason for i, reason in faults.items()}
        rows = np.delete(rows, list(faults)) if faults else rows

        def origin(name: Origin) -> Values:
            if name is Origin.KEY:
                return Values([self._key(records, i) for i in rows.tolist()])
            if name is Origin.HEADERS:
                headers = records.headers
                return Values([{k: v and v.decode(errors="replace") for k, v in headers[i] or ()} for i in rows.tolist()])
            return Values([records.topic] * len(rows)) if name is Origin.TOPIC else parser.values(items)

        return Table(rows, origin, lambda: np.asarray(records.times)[rows]), unreadable

    def _key(self, records: Records, i: int) -> Any:
        key = records.keys[i]
        if not key:
            return None
        if self._registry is not None and (decoded := self._registry.key(records, i)) is not None:
            return decoded
        try:
            return load_json(key) if key[0] == key[-1] == ord('"') else key.decode()
        except ValueError:
            return key
