"""Every metric agrees with scikit-learn, and nothing depends on order, batching or restarts."""

import numpy as np
import pytest

from monitor.metrics.registry import METRICS
from tests.core import oracle, streams
from tests.core.streams import NOW

each_stream = pytest.mark.parametrize("make", streams.ALL, ids=lambda make: make.__name__)


def window_gauges(driver):
    """All that must not depend on arrival. The histogram of labels is laid out from the first ones read."""
    series = driver.series()
    return {key: value for key, value in series.items() if "window" in dict(key[1]) and "nmae" not in key[0]}


@each_stream
def test_series_match_the_oracle(drive, make):
    stream = make(np.random.default_rng(1), 1500)
    driver = drive(stream.model)
    driver.send(stream.predictions, stream.labels)
    assert oracle.differences(driver.advance(NOW).series(), stream.expected()) == []


def test_every_registered_metric_has_an_oracle():
    checked = set()
    for make in (streams.payments, streams.storms, streams.loads):
        stream = make(np.random.default_rng(2), 100)
        stream.model |= {"windows": ["all"], "segments": []}
        checked |= {name for (name, _), value in stream.expected().items() if value is not None}
    assert {metric.family.name for metric in METRICS.values()} <= checked


@each_stream
@pytest.mark.parametrize("seed", [3, 4])
def test_any_order_batching_and_crash_gives_the_same_series(drive, tmp_path, make, seed):
    rng = np.random.default_rng(seed)
    stream = make(rng, 400)
    at_once = drive(stream.model | {"drift": False})
    at_once.send(stream.predictions, stream.labels)

    events = [(0, event) for event in stream.predictions] + [(1, event) for event in stream.labels]
    batches = np.split(rng.permutation(len(events)), np.sort(rng.integers(len(events), size=25)))
    clocks = np.sort(rng.uniform(NOW - 25_000, NOW, len(batches)))
    driver, done, saved = drive(stream.model | {"drift": False}, path=tmp_path), 0, 0
    while done < len(batches):
        driver.send(*([events[i][1] for i in batches[done] if events[i][0] == side] for side in (0, 1)))
        driver.advance(clocks[done])
        done += 1
        match rng.choice(["look", "checkpoint", "crash", "nothing"], p=[0.2, 0.4, 0.15, 0.25]):
            case "look":
                driver.model.snapshot()
            case "checkpoint":
                driver.checkpoint()
                saved = done
            case "crash":
                driver.restart()
                done = saved
    assert window_gauges(driver.advance(NOW)) == pytest.approx(window_gauges(at_once.advance(NOW)), rel=1e-12)
    for kind in ("prediction", "label"):
        for result in ("accepted", "duplicate"):
            counts = [d.value("monitor_events_total", kind=kind, result=result) for d in (driver, at_once)]
            assert counts[0] == counts[1] > 0
    for name in ("waiting_predictions", "unmatched_labels"):
        assert driver.value(name) == at_once.value(name)


@pytest.mark.parametrize(
    "make", [streams.payments, streams.defaulted_payments], ids=lambda make: make.__name__
)
def test_windows_roll_and_events_are_forgotten(drive, make):
    stream = make(np.random.default_rng(5), 1500, span=4 * oracle.DAY)
    stream.model |= {"segments": [], "windows": ["6h", "all"]}
    driver = drive(stream.model)
    for clock in range(NOW - 4 * oracle.DAY, NOW + 1, 21_600):
        sides = stream.predictions, stream.labels
        driver.send(*([e for e in side if clock - 21_600 <= e["timestamp"] < clock] for side in sides))
        driver.advance(clock)
        if clock % (2 * oracle.DAY) == NOW % (2 * oracle.DAY):
            assert oracle.differences(driver.series(), stream.expected(clock)) == []
    assert driver.value("monitor_remembered_events") < 0.45 * (len(stream.predictions) + len(stream.labels))
    driver.advance(NOW + 3 * oracle.DAY)
    assert driver.value("monitor_remembered_events") == driver.value("pairs", window="6h") == 0
    assert not len(driver.model.windows.by_name["6h"].total.keys)


@pytest.mark.parametrize("logit, spread", [(-25, 2), (-9, 0.5), (0, 0.1), (14, 1), (-200, 30)])
def test_ranking_holds_where_scores_crowd(drive, logit, spread):
    rng = np.random.default_rng(6)
    truth = (rng.random(5000) < 0.2).astype(int)
    scores = 1 / (1 + np.exp(-(logit + spread * (rng.standard_normal(5000) + truth))))
    events = [
        {"id": i, "timestamp": NOW - 9, "score": s, "label": y}
        for i, (s, y) in enumerate(zip(scores.tolist(), truth.tolist(), strict=True))
    ]
    stream = streams.Stream(streams.config("binary", windows=["1h"]), events, events)
    driver = drive(stream.model)
    driver.send(events, events)
    assert oracle.differences(driver.advance(NOW).series(), stream.expected()) == []
