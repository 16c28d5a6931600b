"""Kafka records become each model's columns."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from monitor.config.model import Model
from monitor.config.registry import SchemaRegistry
from monitor.config.root import Limits
from monitor.events.batch import NO_TIME, Decoded, Records
from monitor.events.mapping import Reading, readings
from monitor.events.records import RecordParser, open_registry
from monitor.events.topic import Topic


def check_inputs(model: Model) -> None:
    """Raises KeyProblem for a path, field or formula that cannot work."""
    readings(model)


def readings_by_topic(models: Sequence[Model]) -> dict[str, list[Reading]]:
    by_topic: dict[str, list[Reading]] = defaultdict(list)
    for reading in (reading for model in models for reading in readings(model)):
        for name in reading.topics:
            by_topic[name].append(reading)
    return dict(by_topic)


class Decoder:
    def __init__(
        self, models: Sequence[Model], limits: Limits, registry: SchemaRegistry | None = None
    ) -> None:
        self.topics = {name: Topic(group, limits) for name, group in readings_by_topic(models).items()}
        schemas = open_registry(registry, limits)
        self._parsers = {
            name: RecordParser(topic.paths, limits, schemas, topic.grpc)
            for name, topic in self.topics.items()
        }

    def decode(self, records: Records) -> Decoded:
        """The batches' arrays may be shared between models, and must not be changed.

        Raises RegistryUnavailable, and nothing for any content of a record.
        """
        if records.topic not in self.topics:
            count = len(records.values)
            return Decoded({}, [], Counter(other_model=count), np.full(count, NO_TIME))
        return self.topics[records.topic].read(self._parsers[records.topic].parse(records))
