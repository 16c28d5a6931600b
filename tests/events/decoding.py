"""Decodes records that are given in place."""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.config.load import parse_config
from monitor.events.decoder import Decoder
from tests.events.formats import Record

NOW = 1_772_323_200  # 2026-03-01T00:00:00Z


@dataclass
class Records:
    records: list[Record]

    def __post_init__(self):
        self.topic = self.records[0].topic if self.records else "p"
        self.values = [record.value for record in self.records]

    @cached_property
    def keys(self):
        return [record.key for record in self.records]

    @cached_property
    def headers(self):
        return [record.headers for record in self.records]

    @cached_property
    def times(self):
        return np.array([-1 if record.time is None else record.time * 1000 for record in self.records], int)


def by_topic(records):
    groups = defaultdict(list)
    for record in records:
        groups[record.topic].append(record)
    return {topic: Records(group) for topic, group in groups.items()}


def model(task="binary", name="m", predictions=None, labels=None, **settings):
    sides = {"predictions": {"topic": "p"} | (predictions or {}), "labels": {"topic": "l"} | (labels or {})}
    return {"name": name, "task": task} | sides | settings


def decoder(*models, **top):
    config = parse_config({"models": list(models or [model()]), **top})
    return Decoder(config.models, config.limits, config.schema_registry)


def record(value, topic="p"):
    """A dict goes as JSON, and the broker's time is NOW."""
    if isinstance(value, Record):
        return value
    return Record(topic, json.dumps(value).encode() if isinstance(value, dict) else value, time=NOW * 1000)


def decode(values, *models, topic="p", **top):
    return decoder(*models, **top).decode(Records([record(value, topic) for value in values]))


def columns(events, **settings):
    """The predictions' columns as lists, with None for NaN. Events get an id if they have none."""
    decoded = decode([{"id": i} | event for i, event in enumerate(events)], model(**settings))
    return as_lists(decoded.batches["m"].predictions)


def as_lists(arrays):
    return {name: [None if x != x else x for x in array.tolist()] for name, array in arrays.items()}


def reasons(decoded):
    return {rejection.record: rejection.reason for rejection in decoded.rejections}
