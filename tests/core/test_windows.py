"""Steps, exact sums, segments and their limits, outcomes."""

import math

import numpy as np
import pytest

from monitor.times import SECOND
from monitor.windows import tally
from monitor.windows.window import step_of
from tests.core.streams import NOW, config
from tests.core.test_join import DAY, HOUR, said, truth


@pytest.mark.parametrize(
    "length, step", [(30, 1), (HOUR, 60), (DAY, 1440), (7 * DAY, 9600), (365 * DAY, DAY), (6007, 1)]
)
def test_a_step_divides_the_window_and_a_day(length, step):
    assert step_of(length * SECOND) == step * SECOND


def test_a_window_is_half_open_and_takes_in_the_open_step(drive):
    driver = drive(config("binary"))
    driver.send([said(i, ago) for i, ago in enumerate([HOUR + 1, HOUR, 1, 0, -59, -60])])
    assert driver.advance(NOW).value("predictions", window="1h") == 2
    assert driver.advance(NOW + 1).value("predictions", window="1h") == 4
    assert driver.advance(NOW + 60).value("predictions", window="1h") == 3


def test_limbs_add_up_to_the_number():
    rng = np.random.default_rng(1)
    values = rng.standard_normal((3, 200)) * 10.0 ** rng.integers(-200, 200, (3, 200))
    total = np.zeros_like(values)
    for rows, limb, digits in tally.limbs(values.copy()):
        assert np.abs(digits).max() < 2**32
        total[rows] += digits * tally.SCALES[limb][:, None]
    assert (total == values).all()


def test_a_limb_carries_before_it_overflows():
    big = tally.Tally(np.array([tally.UNITS]), np.array([2**60 + 5]))
    total = big
    for _ in range(99):
        total = tally.merge([total, big])
    assert sum(int(s) << 32 * (tally.UNITS - int(k)) for k, s in zip(*total, strict=True)) == 100 * (
        2**60 + 5
    )


def segments(driver, window):
    found = driver.model.snapshot().select("model_segment_pairs", window=window)
    return {labels["value"]: pairs for labels, pairs in found}


def test_values_past_the_limit_fold_and_idle_ones_free_their_place(drive):
    driver = drive(config("binary", segments=["shop"], windows=["1h", "all"]), limits={"segment_values": 2})
    events = [said(i, 60, shop=shop) for i, shop in enumerate("aaabbc")]
    driver.send(events, [truth(i, 60) for i in range(6)])
    assert segments(driver.advance(NOW), "1h") == {"a": 3, "b": 2, "(other)": 1}

    driver.send(
        [said(6, -2 * HOUR, shop="a"), said(7, -2 * HOUR, shop="c")], [truth(i, -2 * HOUR) for i in (6, 7)]
    )
    assert segments(driver.advance(NOW + 2 * HOUR + 60), "1h") == {"a": 1, "c": 1}
    # Corrections find the group that holds their pair, whatever has become of its value.
    driver.send(labels=[truth(i, -2 * HOUR, 0) for i in (3, 5)])
    assert segments(driver, "all") == {"a": 4, "c": 1, "(other)": 3}
    assert driver.value("segment_accuracy", window="all", value="(other)") == 1 / 3
    assert driver.value("segment_accuracy", window="all", value="c") == 1


def test_events_without_the_field_are_a_value_of_their_own(drive):
    driver = drive(config("binary", segments=["shop"]))
    driver.send([said(0, 9)], [truth(0, 5), truth(1, 5), truth(2, 5)])
    driver.send([said(1, 9, shop="a rather long name"), said(2, 9, shop=None)])
    assert segments(driver.advance(NOW), "1h") == {"a rather long name": 1, "(missing)": 2}


def test_segments_give_way_to_the_series_limit(drive):
    models = config("binary", "wide", segments=["shop"]), config("binary", "narrow", segments=["kind"])
    driver = drive(*models, limits={"series": 700})
    driver.send([said(i, 9, shop=i, kind="k") for i in range(50)], [truth(i, 5) for i in range(50)])
    series = driver.advance(NOW).series()
    assert len(series) <= 700
    assert {dict(labels)["model"] for name, labels in series if name == "model_segment_pairs"} == {"narrow"}
    assert {dict(labels)["model"] for name, labels in series if name == "model_accuracy"} == {
        "narrow",
        "wide",
    }
    assert series["monitor_series_withheld", frozenset({("model", "wide")})] > 1000


def test_awkward_text_stays_text(drive):
    name, value = 'a"b\\c\n<i>', '}\n# "\\n\ud800'
    driver = drive(config("multiclass", name, segments=["shop"]))
    driver.send([said(0, 9, name, shop=value)], [truth(0, 5, name)])
    labels = [dict(labels) for _, labels in driver.advance(NOW).series()]
    assert (
        {found["model"] for found in labels}
        == {found["class"] for found in labels if "class" in found}
        == {name}
    )
    assert {found["value"] for found in labels if "value" in found} == {'}\n# "\\n\\ud800'}


def test_stale_snapshots_keep_counters_and_withhold_window_gauges(drive):
    driver = drive(config("binary"))
    driver.send([said(0, 9)])
    stale = driver.advance(NOW).model.snapshot(stale=True)
    assert stale.value("monitor_events_total", kind="prediction", result="accepted") == 1
    assert stale.value("model_predictions") is None


class TestOutcomes:
    model = config(
        "regression", outcomes=[{"name": "fee", "unit": "dollars", "value": "fee", "per": "label"}]
    )

    def test_per_day_waits_for_a_full_window_and_divides_by_its_span(self, drive):
        driver = drive(self.model)
        driver.send([said(0, HOUR - 1, fee=1), said(1, 9, fee=0.1)])
        assert driver.advance(NOW).value("outcome_per_day", window="1h") is None
        driver.send([said(2, -5, fee=0.2)])
        assert driver.advance(NOW + 30).value("outcome", window="1h") == math.fsum([1, 0.1, 0.2])
        assert driver.value("outcome_per_day", window="1h") == pytest.approx(1.3 * DAY / (HOUR + 30))
        assert driver.value("outcome_per_day", window="all") is None
        driver.advance(NOW + 2 * DAY - HOUR + 1)
        assert driver.value("outcome_per_day", window="all") == pytest.approx(0.65)
        assert driver.value("outcome_per_day", window="1h") == 0

    def test_a_ratio_uses_the_events_that_have_both_values(self, drive):
        driver = drive(self.model)
        driver.send([said(0, 9, fee=6), said(1, 9, fee=100), said(2, 9)], [truth(0, 5, 3), truth(2, 5, 50)])
        driver.advance(NOW)
        assert [driver.value(f"outcome{figure}") for figure in ("", "_ratio", "_skipped")] == [106, 2, 1]

    def test_a_field_that_no_event_has_is_not_zero_dollars(self, drive):
        driver = drive(self.model)
        driver.send([said(0, 9)])
        assert driver.advance(NOW).value("outcome") is None


def test_a_brief_snapshot_has_fresh_totals_and_owes_the_segments(drive):
    driver = drive(config("binary", segments=["region"]))
    for i in range(2):
        event = {"id": i, "timestamp": NOW + i, "prediction": 1, "region": "north"}
        driver.send([event])
        shown = driver.advance(NOW + 5).model.snapshot(brief=bool(i))
    assert (shown.value("model_predictions"), shown.value("model_segment_predictions")) == (2, 1)
    assert driver.model.owes_breakdown
    assert driver.value("segment_predictions") == 2
    assert not driver.model.owes_breakdown
