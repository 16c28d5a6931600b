"""A model's traffic as columns, fed to its whole pipeline. Times are in minutes from a Monday's midnight."""

import numpy as np

from monitor.columns import concat, take
from monitor.config.load import parse_config
from monitor.events.batch import Batch
from monitor.model import ModelPipeline
from monitor.state.store import Store
from monitor.times import MINUTE

HOUR, DAY, WEEK = 60, 1440, 7 * 1440
START = 20_458 * DAY * MINUTE


def micros(minutes):
    return START + np.rint(np.asarray(minutes) * MINUTE).astype(np.int64)


def arrivals(rng, days, a_minute=4):
    return np.sort(rng.random(round(days * DAY * a_minute))) * days * DAY


def during(times, start, end, inside, outside):
    return np.where((times >= start) & (times < end), inside, outside)


def binary(rng, times, error=0.08, positives=0.3):
    label = rng.random(len(times)) < positives
    return {"prediction": (label ^ (rng.random(len(times)) < error)) * 1.0, "label": label * 1.0}


def events(times, columns, labelled_at=None, labelled=None):
    """Predictions and labels. `labelled` masks those that get a label."""
    count, columns = len(times), dict(columns)
    keys = np.random.default_rng(count).integers(2**64, size=(2, count), dtype=np.uint64)
    shared = {"key": keys[0], "key2": keys[1], "record": np.arange(count)}
    labels = shared | {
        "time": micros(times if labelled_at is None else labelled_at),
        "label": columns.pop("label"),
    }
    predictions = shared | {"time": micros(times), "primary": np.ones(count, bool)} | columns
    return predictions, labels if labelled is None else take(labels, labelled)


def model(task="binary", labels=(), **settings):
    topics = {"predictions": {"topic": "p"}, "labels": {"topic": "l", **dict(labels)}}
    return {"name": "fraud", "task": task, "windows": ["all"], **topics, **settings}


class World:
    opened = []  # noqa: RUF012

    def __init__(self, settings, predictions=None, labels=None, path=None):
        self._path, self.store, self.now, self.transitions = path, Store(path), 0, []
        self.predictions, self.labels = predictions or {}, labels or {}
        self._open(settings)
        self.opened.append(self)

    def _open(self, settings):
        self.settings, config = settings, parse_config({"models": [settings]})
        self.pipeline = ModelPipeline(config.models[0], config.limits, self.store.shelf("model"))
        self.transitions += self.pipeline.roster.retired

    def restart(self, settings=None):
        self.pipeline.save()
        self.store.commit()
        if self._path:
            self.store.close()
            self.store = Store(self._path)
        self._open(settings or self.settings)
        return self

    def add_labels(self, labels):
        self.labels = concat([self.labels, labels])

    def run(self, until, every=WEEK, ahead=0):
        """Events are read `ahead` of the clock."""
        while self.now < until:
            end = min(self.now + every, until)
            first, last = micros([self.now + ahead * (self.now > 0), end + ahead])
            sides = (
                take(side, (side["time"] >= first) & (side["time"] < last)) if side else {}
                for side in (self.predictions, self.labels)
            )
            self.pipeline.ingest(Batch(*sides))
            self.advance(end)
        return self

    def advance(self, now):
        self.now = now
        self.transitions += self.pipeline.advance(int(micros(now)))
        return self

    def told(self, alert="ModelDrift"):
        return [transition for transition in self.transitions if transition.alert == alert]

    def states(self, alert="ModelDrift"):
        return [transition.state for transition in self.told(alert)]

    def times(self, alert="ModelDrift"):
        return [(transition.time - START) / MINUTE for transition in self.told(alert)]

    def value(self, name, /, **labels):
        return self.pipeline.snapshot().value(f"model_{name}", **labels)
