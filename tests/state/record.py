"""Records a state directory of today's format, for every later release to open: python -m tests.state.record

Run it once for each new format, and never again for one that has been released.
"""

import gzip
import json
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from monitor.config.load import parse_config
from monitor.export.text import render
from monitor.pipeline import Pipeline
from monitor.state.store import DATABASE, FORMAT, Store
from tests.core import streams
from tests.support.broker import open_broker
from tests.support.service import Monitor

MAKERS = {make.__name__: make for make in (streams.defaulted_payments, streams.tickets, streams.loads)}


def series_in(folder, models):
    """At the clocks that were stored."""
    with Store(folder) as store:
        pipeline = Pipeline(parse_config({"models": models}), store)
        assert pipeline.take_retired() == []
        return render([model.snapshot() for model in pipeline.models.values()], 10**6).decode()


def record(target):
    now, models, events = int(time.time()), [], {}
    with open_broker() as broker, tempfile.TemporaryDirectory() as folder:
        for name, make in MAKERS.items():
            stream = make(np.random.default_rng(1), 120, span=9000, end=now - 60)
            events[name] = {"predictions": stream.predictions, "labels": stream.labels}
            floor = {"name": "Floor", "metric": "pairs", "window": "1h", "below": 10_000}
            model = stream.model | {"name": name, "windows": ["1h", "all"], "features": ["region"]}
            model |= {"alerts": [floor], "drift": {"baseline": "1h"}}
            for side, own in events[name].items():
                model[side] = model[side] | {"topic": broker.topic(side, 2)}
                broker.produce(model[side]["topic"], own)
            models.append(model)
        with Monitor(Path(folder), {"kafka": broker.config, "models": models}) as monitor:
            monitor.ready().wait_for("model_alert_firing", len(models), alert="Floor")
        shutil.copytree(monitor.state_dir, target / "state", ignore=shutil.ignore_patterns("lock"))
        known = {
            "now": now,
            "models": models,
            "events": events,
            "series": series_in(monitor.state_dir, models),
        }
    with closing(sqlite3.connect(target / "state" / DATABASE)) as database:
        database.execute("VACUUM")
    (target / "known.json.gz").write_bytes(gzip.compress(json.dumps(known).encode()))


if __name__ == "__main__":
    record(Path(__file__).with_name(f"format-{FORMAT}"))
