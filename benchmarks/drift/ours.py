"""Runs the service's own drift watcher, with default settings, over a simulated stream."""

import numpy as np

from monitor.changes import Changes
from monitor.columns import take
from monitor.config.model import Model
from monitor.drift.watcher import DriftWatcher
from monitor.state.store import Store
from monitor.times import DAY, MINUTE

START = 20_458 * DAY  # A Monday.
_AT_ONCE = 75_000


def model_of(stream):
    money = [{"name": "money", "unit": "dollars", "value": "amount * label"}]
    topics = {"predictions": {"topic": "p"}, "labels": {"topic": "l"}}
    outcomes = money if "value:money" in stream.columns else []
    return Model.model_validate({"name": "m", "task": stream.task, "outcomes": outcomes, **topics})


def transitions(stream):
    columns, count = dict(stream.columns), len(stream.loss)
    time, at = (START + (columns.pop(name) * MINUTE).astype(np.int64) for name in ("made", "known"))
    key = np.random.default_rng(0).integers(2**63, size=count, dtype=np.uint64)
    pairs = columns | {"time": time, "at": at, "known": at, "key": key}
    pairs |= {"sign": np.ones(count), "primary": np.ones(count, bool)}
    found = []
    with Store() as store:
        watcher = DriftWatcher(model_of(stream), store.shelf("drift"))
        for first in range(0, count, _AT_ONCE):
            watcher.observe(Changes(pairs=take(pairs, slice(first, first + _AT_ONCE))))
            found += watcher.advance(int(at[first + _AT_ONCE :].min(initial=START + stream.minutes * MINUTE)))
    return found


def pages(stream, state="firing"):
    """Warnings about outcomes count too."""
    return [(t.time - START) // MINUTE for t in transitions(stream) if t.state == state]
