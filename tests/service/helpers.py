"""A small binary model and its events."""

import time

from tests.support.local import eventually, get
from tests.support.service import Series

DAY = 86400
FLOOR = {"name": "Floor", "metric": "accuracy", "below": 0.5, "min_samples": 5}


def model(scores, verdicts, name="m", labels=None, **more):
    sides = {"predictions": {"topic": scores}, "labels": {"topic": verdicts} | (labels or {})}
    return {"name": name, "task": "binary", "windows": ["all"], "drift": False} | sides | more


def predictions(ids, at=None):
    return [{"id": i, "score": 0.9, "timestamp": at(i) if at else time.time() - 1} for i in ids]


def labels(ids, label=1, at=None):
    return [{"id": i, "label": label, "timestamp": at(i) if at else time.time() - 1} for i in ids]


def send_pairs(broker, topics, ids, label=1):
    broker.produce(topics[0], predictions(ids))
    broker.produce(topics[1], labels(ids, label))


def value(running, name, /, **wanted):
    return Series(get(f"{running.url}/metrics")).total(name, **wanted)


def reaches(running, name, expected, /, **wanted):
    def attempt():
        found = value(running, name, **wanted)
        assert found == expected, f"{name}{wanted} is {found}, not {expected}; {running.status().problems}"
        return True

    eventually(attempt)


def problem(running, kind):
    return eventually(lambda: " ".join(p.message for p in running.status().problems if p.kind == kind))
