"""The rules of the join, one at a time."""

import numpy as np
import pytest

from monitor.join.index import Index, fingerprints
from monitor.join.rules import MAX_PER_ID
from monitor.times import FOREVER, SECOND
from tests.core.streams import NOW, config

HOUR, DAY = 3600, 86400


def said(id, ago, prediction=1, **more):
    return {"id": id, "timestamp": NOW - ago, "prediction": prediction, **more}


def truth(id, ago, label=1, **more):
    return {"id": id, "timestamp": NOW - ago, "label": label, **more}


def results(driver, kind):
    counts = driver.model.snapshot().select("monitor_events_total", kind=kind)
    return {labels["result"]: count for labels, count in counts if count}


def test_the_first_prediction_read_stands(drive):
    driver = drive(config("binary"))
    driver.send([said("a", 60), said("a", 50), said("a", 70, 0)], [truth("a", 10)])
    driver.send([said("a", 60, 0), said("a", 60, 0, version="v2")])
    driver.advance(NOW)
    assert results(driver, "prediction") == {"accepted": 2, "duplicate": 1, "conflict": 2}
    assert driver.value("accuracy", window="1h") == 0.5


def test_an_id_may_be_used_again_once_it_is_forgotten(drive):
    driver = drive(config("binary", labels={"wait": "1h", "lateness": "1h"}))
    days = range(1, 30)
    driver.send(
        [said("a", day * DAY, day % 2) for day in days], [truth("a", day * DAY - 9, day % 2) for day in days]
    )
    driver.advance(NOW)
    assert (driver.value("pairs", window="all"), driver.value("accuracy", window="all")) == (29, 1)


@pytest.mark.parametrize("gap, pairs", [(HOUR, 1), (-HOUR, 1), (HOUR + 1, 0), (-HOUR - 1, 0)])
def test_a_label_belongs_within_wait_either_way(drive, gap, pairs):
    driver = drive(config("binary", labels={"wait": "1h"}))
    driver.send([said("a", 2 * HOUR)], [truth("a", 2 * HOUR - gap)])
    assert driver.advance(NOW).value("pairs", window="all") == pairs


def test_at_equal_times_the_last_label_read_stands(drive):
    driver = drive(config("binary"))
    driver.send([said("a", 60)])
    for label in (1, 0, 1, 1):
        driver.send(labels=[truth("a", 30, label)])
        assert driver.advance(NOW).value("accuracy", window="1h") == label
    assert results(driver, "label") == {"accepted": 3, "duplicate": 1}


def test_an_earlier_label_moves_the_pair_out_of_the_window(drive):
    driver = drive(config("binary"))
    driver.send([said("a", 3 * HOUR)], [truth("a", 60)])
    assert driver.advance(NOW).value("pairs", window="1h") == 1
    driver.send(labels=[truth("a", 2 * HOUR, 0)])
    driver.advance(NOW)
    assert (driver.value("pairs", window="1h"), driver.value("accuracy", window="6h")) == (0, 1)


def test_a_label_from_before_its_prediction_can_still_be_corrected_at_the_last_moment(drive):
    driver = drive(config("binary", labels={"wait": "1d", "lateness": "1h"}))
    driver.send(labels=[truth("a", 2 * DAY, 0)])
    driver.advance(NOW - DAY).send([said("a", DAY)])
    driver.advance(NOW + 1800).send(labels=[truth("a", 0)])
    driver.advance(NOW + 1800)
    assert (driver.value("pairs", window="all"), driver.value("accuracy", window="all")) == (1, 1)


def test_late_and_future_events_are_set_aside(drive):
    driver = drive(config("binary", labels={"wait": "1h", "lateness": "1h"})).advance(NOW)
    events = [said("late", 2 * HOUR + 1), said("a", 2 * HOUR), said("b", -HOUR), said("future", -HOUR - 1)]
    rejections = driver.send(events, wall=NOW)
    assert [(r.record, r.reason) for r in rejections] == [(0, "late"), (3, "future")]
    assert results(driver, "prediction") == {"accepted": 2, "late": 1, "future": 1}
    assert (driver.value("predictions", window="6h"), driver.value("predictions", window="all")) == (1, 2)


def test_a_huge_error_leaves_no_trace_once_corrected(drive):
    driver = drive(config("regression"))
    driver.send([said("a", 90, 0.3), said("b", 90, 2.1)], [truth("a", 80, 1e90), truth("b", 80, 2.0)])
    assert driver.advance(NOW).value("mse", window="1h") > 1e179
    driver.send(labels=[truth("a", 70, 0.1)])
    driver.advance(NOW)
    assert driver.value("mse", window="1h") == pytest.approx(0.025, rel=1e-12)
    assert driver.value("r2", window="all") == pytest.approx(1 - 0.05 / 1.805, rel=1e-12)


def test_waiting_predictions_and_unmatched_labels(drive):
    driver = drive(config("binary", labels={"wait": "1h"}))
    driver.send([said("a", 600), said("b", 600)], [truth("a", 300), truth("c", 300)])
    driver.advance(NOW)
    assert (driver.value("waiting_predictions"), driver.value("unmatched_labels")) == (1, 1)
    assert driver.value("label_delay_seconds", window="1h", statistic="median") == pytest.approx(
        300, rel=0.05
    )
    driver.send([said("c", 200)])
    assert (driver.value("waiting_predictions"), driver.value("unmatched_labels")) == (1, 0)
    assert driver.advance(NOW + HOUR).value("waiting_predictions") == 0


def test_one_id_on_every_event_is_refused_past_the_limit(drive):
    driver = drive(config("binary"))
    for _ in range(2):
        driver.send([said("same", 9)], [truth("same", 5000 - i, i % 2) for i in range(3000)])
    assert results(driver, "label")["accepted"] == MAX_PER_ID
    assert driver.value("monitor_invalid_events_total", reason="id_overused") == 2 * (3000 - MAX_PER_ID)


def test_classes_past_the_limit_cost_only_their_events(drive):
    driver = drive(config("multiclass"), limits={"classes": 2})
    driver.send([said(1, 9, "Cat"), said(2, 9, "dog")], [truth(1, 5, " CAT"), truth(2, 5, "eel")])
    driver.advance(NOW)
    assert driver.value("class_recall", **{"class": "Cat"}) == driver.value("pairs") == 1
    assert driver.value("monitor_invalid_events_total", reason="too_many_classes") == 1


class TestDefaultLabels:
    model = config("binary", labels={"wait": "1h", "default": 0})

    def test_the_open_step_does_not_hold_a_cohort_early(self, drive):
        driver = drive(self.model)
        driver.send([said("a", HOUR - 20), said("b", HOUR - 20)], [truth("a", 60)])
        assert driver.advance(NOW + 20).value("pairs", window="6h") == 0
        assert driver.advance(NOW + 21).value("precision", window="6h") == 0.5

    def test_a_label_that_arrives_late_replaces_the_default(self, drive):
        driver = drive(self.model)
        driver.send([said("a", 2 * HOUR)])
        assert driver.advance(NOW).value("precision", window="6h") == 0
        driver.send(labels=[truth("a", HOUR + 5)])
        assert (driver.value("precision", window="6h"), driver.value("pairs", window="6h")) == (1, 1)

    @pytest.mark.parametrize("told_in_time", [True, False])
    def test_none_is_given_where_labels_may_be_lost(self, drive, told_in_time):
        driver = drive(self.model)
        events = [
            said("before", 5 * HOUR),
            said("lost", 4 * HOUR),
            said("seen", 4 * HOUR),
            said("after", 2 * HOUR),
        ]
        driver.send(events, [truth("seen", 4 * HOUR - 1)])
        if not told_in_time:
            assert driver.advance(NOW - 60).value("pairs", window="all") == 4
        driver.model.labels_lost((NOW - 3 * HOUR - 600) * SECOND, (NOW - 3 * HOUR) * SECOND)
        driver.advance(NOW)
        assert (driver.value("pairs", window="all"), driver.value("defaults_withheld")) == (2, 2)
        assert driver.value("precision", window="all") == 0

    def test_none_is_given_before_a_truncated_topic_starts(self, drive):
        driver = drive(self.model)
        driver.model.labels_lost(-FOREVER, (NOW - 3 * HOUR) * SECOND)
        driver.send([said("old", 4 * HOUR), said("new", 2 * HOUR)])
        assert driver.advance(NOW).value("pairs", window="all") == 1


class TestUnseenTruth:
    def test_only_those_contacted_can_respond(self, drive):
        outcome = {"name": "net", "unit": "dollars", "value": "50 * label - 2"}
        labels = {"wait": "1h", "default": 0, "observed_when": "prediction = 1"}
        driver = drive(config("binary", labels=labels, outcomes=[outcome], windows=["6h"]))
        old = [said("old", 8 * HOUR)]
        driver.send([*old, *(said(i, 2 * HOUR, int(i < 2)) for i in range(10))], [truth(0, 2 * HOUR)])
        driver.advance(NOW)
        assert (driver.value("pairs"), driver.value("precision")) == (2, 0.5)
        assert {driver.value(name) for name in ("recall", "accuracy", "f1", "mcc", "class_recall")} == {None}
        assert driver.value("outcome_per_day") == driver.value("outcome_projected_per_day") == 4 * 46

    def test_a_weighted_holdout_makes_up_for_the_blocked(self, drive):
        labels = {
            "wait": "1h",
            "default": 0,
            "observed_when": "prediction = 0 OR holdout",
            "weight": "1 / rate",
        }
        driver = drive(config("binary", labels=labels))
        events = [said(i, 2 * HOUR, int(i < 10), holdout=i == 0, rate=1 if i else 0.1) for i in range(20)]
        driver.send(
            [*events, said("no weight", 2 * HOUR, 0, holdout=False)], [truth(i, 2 * HOUR) for i in (0, 10)]
        )
        driver.advance(NOW)
        assert driver.value("recall", window="6h") == pytest.approx(10 / 11)
        assert driver.value("pairs_without_weight", window="6h") == 1


def test_a_large_index_finds_every_row_of_a_key_and_no_other():
    keys = np.random.default_rng(1).integers(0, 2**64, 700_000, np.uint64)
    keys[-1] = keys[7]
    index = Index()
    index.add(keys[1000:], 1000)
    index.add(keys[:500], 0)
    assert index.find(np.sort(fingerprints(keys[:2000]))).tolist() == [
        *range(500),
        *range(1000, 2000),
        699_999,
    ]
