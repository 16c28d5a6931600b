"""The user's alerts."""

import numpy as np
import pytest

from tests.core.streams import NOW, config
from tests.core.test_join import DAY, HOUR, said, truth

FLOOR = {"name": "Floor", "metric": "accuracy", "window": "10m", "below": 0.5, "min_samples": 5}


def model(**alert):
    return config("binary", windows=["10m", "all"], segments=["shop"], alerts=[FLOOR | alert], drift=False)


def events(right_at, seconds, **fields):
    """One pair every ten seconds from NOW."""
    times = range(5, seconds, 10)
    return [said(t, -t, **fields) for t in times], [truth(t, -t, int(right_at(t))) for t in times]


def run(driver, sides, seconds, stride):
    for clock in range(NOW + stride, NOW + seconds + 1, stride):
        driver.send(*([e for e in side if clock - stride <= e["timestamp"] < clock] for side in sides))
        driver.advance(clock, passing=True)
    return [(state, time - NOW) for state, time in driver.alerts("Floor")]


@pytest.mark.parametrize("stride", [40, 600, 7200])
def test_fires_after_for_and_resolves_at_the_same_times_in_any_batching(drive, stride):
    sides = events(lambda t: not (1200 < t < 1600 or HOUR < t < 5000), 7200)
    assert run(drive(model(**{"for": "10m"})), sides, 7200, stride) == [("firing", 4510), ("resolved", 5300)]


def test_no_data_never_resolves_and_too_little_never_fires(drive):
    driver = drive(model())
    assert run(driver, events(lambda t: False, 600), 7200, 600) == [("firing", 50)]
    driver.advance(NOW + 7200)
    assert (driver.value("alert_firing", alert="Floor"), driver.value("alert_evaluable", alert="Floor")) == (
        1,
        0,
    )
    assert run(drive(model()), events(lambda t: False, 40), 7200, 600) == []


def test_a_correction_counts_from_when_it_came(drive):
    predictions, labels = events(lambda t: False, 100)
    labels += [truth(label["id"], -305) for label in labels]
    assert run(drive(model()), (predictions, labels), HOUR, HOUR) == [("firing", 50), ("resolved", 310)]


def test_the_open_step_is_judged_live_and_the_wait_survives_a_restart(drive, tmp_path):
    driver = drive(model(window="all", **{"for": "20s"}), path=tmp_path).advance(NOW)
    driver.send([said(i, -1) for i in range(9)], [truth(i, -1, 0) for i in range(9)])
    driver.advance(NOW + 2).checkpoint()
    driver.restart()
    assert driver.advance(NOW + 21).alerts("Floor") == []
    assert driver.advance(NOW + 23).alerts("Floor") == [("firing", NOW + 22)]
    assert driver.transitions[0].summary == "m: accuracy is 0% over all time, below the limit of 50%."
    driver.checkpoint()
    driver.restart()
    assert len(driver.advance(NOW + 200).alerts("Floor")) == driver.value("alert_firing", alert="Floor") == 1


@pytest.mark.parametrize(
    "narrowed, fires",
    [
        ({"segment": {"shop": "a"}}, True),
        ({"segment": "shop=b"}, False),
        ({"metric": "recall", "class": 0}, True),
        ({"metric": "recall", "class": 1}, False),
        ({"metric": "auroc", "below": None, "above": 0.4}, True),
    ],
)
def test_a_segment_or_class_narrows_the_metric(drive, narrowed, fires):
    sides = events(lambda t: t % 30 == 5, 600, shop="a", score=0.7)
    assert bool(run(drive(model(**narrowed)), sides, 600, 300)) == fires


def test_an_outcome_is_judged_per_day_from_when_its_window_is_full(drive):
    outcomes = [{"name": "saved", "unit": "dollars", "value": "2 * label"}]
    driver = drive(model(metric=None, outcome="saved", below=20_000) | {"outcomes": outcomes})
    assert run(driver, events(lambda t: True, 1200), 1200, 1200) == [("firing", 610)]
    assert "$17,280 a day" in driver.transitions[0].summary


def test_a_floor_on_volume_needs_no_samples(drive):
    driver = drive(model(metric="predictions", below=1))
    assert run(driver, events(lambda t: True, 1200), HOUR, HOUR) == [("firing", 1800)]


def test_a_century_of_silence_is_skipped(drive):
    driver, years = drive(model()), np.arange(100) * 365 * DAY
    pairs = [(f"{year}-{i}", int(year), int(year // DAY % 2)) for year in years for i in range(5)]
    driver.send([said(id, ago) for id, ago, _ in pairs], [truth(*pair) for pair in pairs])
    assert len(driver.advance(NOW + HOUR).alerts("Floor")) == 99
