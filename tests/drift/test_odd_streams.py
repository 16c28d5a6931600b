"""Streams that nobody would plan for must neither raise nor say something that is no number."""

import json
import re

import numpy as np
import pytest

from monitor.columns import take
from monitor.events.batch import Batch
from tests.drift.world import DAY, World, arrivals, events, micros, model

NUMBERS = [
    lambda rng, n: np.zeros(n),
    lambda rng, n: np.full(n, -5.0),
    lambda rng, n: rng.standard_cauchy(n) ** 5,
    lambda rng, n: rng.normal(size=n) * 1e-200,
    lambda rng, n: rng.normal(size=n) * 1e40,
    lambda rng, n: (rng.random(n) < 0.002) * 1e6,
    lambda rng, n: rng.integers(-2, 3, n) * 1.0,
    lambda rng, n: rng.lognormal(size=n),
]
WATCHED = {
    "binary": ["f1", "precision", "auroc", "log_loss", "brier", "mcc", "false_omission_rate", "worth {x}"],
    "regression": ["mae", "rmse", "mape", "smape", "wape", "rmsle", "worth {x}"],
}


def odd_world(seed):
    rng = np.random.default_rng(seed)
    times = arrivals(rng, 12, rng.choice([0.02, 0.5])) // (grain := rng.choice([0.01, 60, DAY])) * grain
    count, task, late = len(times), str(rng.choice(list(WATCHED))), times > 9 * DAY

    def numbers():
        return np.where(late, *(NUMBERS[i](rng, count) for i in rng.integers(len(NUMBERS), size=2))).clip(
            -1e45, 1e45
        )

    def chances():
        return np.where(late, *rng.choice([0, 0.02, 0.5, 1], 2))

    columns = {name: numbers() for name in ("prediction", "label", "number:a", "number:b")}
    columns["number:a"][rng.random(count) < chances()] = np.nan
    if task == "binary":
        columns |= {name: (rng.random(count) < chances()) * 1.0 for name in ("prediction", "label")}
        columns["score"] = np.where(
            rng.random(count) < chances(), np.nan, rng.random(count).round(rng.integers(3))
        )
    columns["segment:version"] = rng.integers(rng.choice([1, 3, count]) * late + 1).astype("S6")
    more = [{}, {"per": "b"}, {"without_model": "b"}][rng.integers(3)]
    outcome = {"name": "worth {x}", "unit": "dollars", "value": str(rng.choice(["a", "a * label"])), **more}
    labels = [{}, {"weight": "abs(b)"}, {"default": 0, "wait": "2d"}][rng.integers(3)]
    drift = {"baseline": [None, "3d"][rng.integers(2)], "watch": [None, WATCHED[task]][rng.integers(2)]}
    return rng, World(model(task, labels, outcomes=[outcome], drift=drift), *events(times, columns))


@pytest.mark.parametrize("seed", range(24))
def test_odd_streams(seed):
    rng, world = odd_world(seed)
    for day in (4, 8, 10, 12):
        world.run(day * DAY)
        # Other labels, with earlier times: what has been judged is taken back.
        again = take(world.labels, abs(world.labels["time"] - micros(day * DAY)) < micros(600) - micros(0))
        again |= {"time": again["time"] - rng.integers(2), "label": again["label"][::-1].copy()}
        world.pipeline.ingest(Batch(labels=again))
        world.restart()
    assert 0 <= world.value("baseline_progress") <= 1
    for alert in {transition.alert for transition in world.transitions}:
        assert world.states(alert) == (["firing", "resolved"] * 50)[: len(world.states(alert))]
        for transition in world.told(alert):
            assert not re.search(r"\b(nan|inf)\b", json.dumps(transition.to_json(), allow_nan=False))
