"""Drives a pipeline by hand, as the service does, with no broker and no wall clock."""

import json
from dataclasses import dataclass

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from monitor.config.load import parse_config
from monitor.events.decoder import Decoder
from monitor.export.text import render
from monitor.pipeline import Pipeline
from monitor.state.store import Store
from monitor.times import SECOND
from tests.core.oracle import series_key


@dataclass
class Records:
    topic: str
    values: list

    @property
    def keys(self):
        return [None] * len(self.values)

    @property
    def headers(self):
        return [()] * len(self.values)

    @property
    def times(self):
        return np.full(len(self.values), -1)


def parse_series(text):
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    series = {series_key(sample.name, **sample.labels): sample.value for sample in samples}
    assert len(series) == len(samples), "a series is printed twice"
    return series


class Driver:
    """Times are in seconds."""

    def __init__(self, *models, path=None, **top):
        self._path, self._top, self.transitions = path, top, []
        self.store = Store(path)
        self.pipeline = Pipeline(self._configure(models), self.store)

    def _configure(self, models):
        self.config = parse_config({"models": list(models), **self._top})
        self._decoder = Decoder(self.config.models, self.config.limits)
        return self.config

    @property
    def model(self):
        return next(iter(self.pipeline.models.values()))

    def send(self, predictions=(), labels=(), wall=None, topics="pl"):
        rejections = []
        for topic, events in zip(topics, (predictions, labels), strict=True):
            if values := [json.dumps(event).encode() for event in events]:
                for name, batch in self._decoder.decode(Records(topic, values)).batches.items():
                    rejections += self.pipeline.models[name].ingest(batch, wall and wall * SECOND)
        return rejections

    def advance(self, clock, **options):
        for model in self.pipeline.models.values():
            self.transitions += model.advance(round(clock * SECOND), **options)
        return self

    def checkpoint(self):
        self.pipeline.save()
        self.store.commit()

    def restart(self, *models):
        """Loses whatever came after the last checkpoint."""
        self.store.close()
        self.store = Store(self._path)
        self.pipeline = Pipeline(self._configure(models) if models else self.config, self.store)

    def reconfigure(self, *models):
        self.pipeline.reconfigure(self._configure(models))

    def text(self):
        return render(
            [model.snapshot() for model in self.pipeline.models.values()], self.config.limits.series
        ).decode()

    def series(self):
        return parse_series(self.text())

    def value(self, name, /, **labels):
        family = name if name.startswith("monitor_") else f"model_{name}"
        return self.model.snapshot().value(family, **labels)

    def alerts(self, name):
        return [(t.state, t.time / SECOND) for t in self.transitions if t.alert == name]
