"""Real pipelines, driven by hand, for the pages to show."""

import itertools
from dataclasses import replace

import yaml
from flask import Flask

from monitor.demo.config import CONFIG
from monitor.demo.traffic import HISTORY, Traffic
from monitor.events.decoder import Decoder
from monitor.pages import blueprint
from monitor.replay import Replayed
from monitor.service.status import Status
from monitor.times import SECOND
from tests.core.driver import Driver, Records

NOW = 1_780_000_020


class Scene:
    """Stands where the service would. `changes` replaces fields of its status."""

    def __init__(self, driver, stale=False, **changes):
        self.driver, self.stale, self.changes = driver, stale, changes
        self.app = Flask(__name__)
        self.app.register_blueprint(blueprint(self))
        self.get = self.app.test_client().get

    def status(self):
        snapshots = tuple(model.snapshot(self.stale) for model in self.driver.pipeline.models.values())
        return replace(Status(self.driver.config, NOW * SECOND, True, snapshots), **self.changes)

    def details(self, name):
        return self.driver.pipeline.models[name].details()

    def replayed(self, notes=()):
        details = {name: self.details(name) for name in self.driver.pipeline.models}
        return Replayed(list(self.status().snapshots), self.driver.transitions, details, list(notes))


def model(name="m", task="binary", labels=(), **more):
    topics = {"predictions": {"topic": "p"}, "labels": {"topic": "l", **dict(labels)}}
    return {"name": name, "task": task, "windows": ["1h"], **topics, **more}


def scene(config, predictions=(), labels=(), **options):
    driver = Driver(*(config if isinstance(config, list) else [config]))
    driver.send(predictions, labels)
    return Scene(driver.advance(NOW), **options)


def play(driver, traffic, end):
    """Feeds the simulated traffic to the pipeline, up to the second `end`."""
    decoder = Decoder(driver.config.models, driver.config.limits)
    events = sorted(traffic.until(end), key=lambda event: event.topic)
    for topic, some in itertools.groupby(events, lambda event: event.topic):
        for name, batch in decoder.decode(Records(topic, [event.value for event in some])).batches.items():
            driver.pipeline.models[name].ingest(batch)
    driver.advance(end)


def simulated(bad_for=60, now=NOW):
    """The demo's models, this many seconds after the bad release."""
    driver = Driver(*yaml.safe_load(CONFIG.read_bytes())["models"])
    traffic = Traffic(driver.config.models, now - bad_for - HISTORY)
    traffic.release = now - bad_for
    for end in [
        *range(traffic.release - HISTORY + 600, traffic.release, 600),
        *range(traffic.release, now + 1, 5),
    ]:
        play(driver, traffic, end)
    return Scene(driver)
