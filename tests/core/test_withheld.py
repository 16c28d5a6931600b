"""Figures that would be believable but wrong are absent, and nothing pages on them."""

import numpy as np
import pytest

from monitor.config.load import parse_config
from monitor.errors import ConfigError
from monitor.times import SECOND
from tests.core.streams import NOW, config

HOUR, DAY = 3600, 86400
FEE = {"name": "fee", "unit": "dollars", "value": "1 + label"}


def minutes(start, end, **fields):
    """A prediction a minute, between two hours."""
    times = range(NOW + int(start * HOUR), NOW + int(end * HOUR), 60)
    return [{"id": time, "timestamp": time, "prediction": 0, **fields} for time in times]


def answers(predictions, label=0, delay=0, **fields):
    return [
        {"id": p["id"], "timestamp": p["timestamp"] + delay, "label": label, **fields} for p in predictions
    ]


def test_a_gap_in_the_labels_is_not_lost_money(drive):
    floor = {"name": "Floor", "outcome": "fee", "window": "6h", "below": 1000}
    driver = drive(config("binary", labels={"default": 0, "wait": "10m"}, outcomes=[FEE], alerts=[floor]))
    driver.send(minutes(0, 60))
    driver.model.labels_lost((NOW + 7 * HOUR) * SECOND, (NOW + 10 * HOUR) * SECOND)
    assert driver.advance(NOW + 11 * HOUR).value("outcome_per_day", window="6h") is None
    assert driver.advance(NOW + 20 * HOUR).value("outcome_per_day", window="6h") == 1440
    assert driver.alerts("Floor") == []


def test_where_only_flagged_cases_are_looked_into_precision_is_what_is_known(drive):
    driver = drive(config("binary", labels={"observed_when": "prediction = 1"}))
    passed, flagged = minutes(0, 1), minutes(1, 2, prediction=1)
    driver.send(passed + flagged, answers(passed[:3] + flagged, 1))
    assert driver.advance(NOW + 2 * HOUR).value("false_omission_rate", window="all") is None
    assert driver.value("precision", window="all") == driver.value("info", metric="precision") == 1


def test_a_new_segment_has_no_figure_a_day_while_waiting_predictions_lack_it(drive):
    model = config("binary", labels={"wait": "5h"}, outcomes=[FEE])
    driver, made = drive(model), minutes(0, 12, shop="a")
    driver.send(made[:240])
    driver.advance(NOW + 4 * HOUR).reconfigure(model | {"segments": ["shop"]})
    driver.send(made[240:], answers(made, delay=4 * HOUR))
    for hour, expected in ((6, None), (11, 1440)):
        assert driver.advance(NOW + hour * HOUR).value("segment_outcome_per_day", window="1h") == expected


def test_a_value_that_was_folded_is_not_judged_until_it_has_filled_a_window(drive):
    model = config("binary", segments=["shop"], outcomes=[FEE])
    driver, made = drive(model, limits={"segment_values": 1}), minutes(0, 20, shop="z")
    driver.send(minutes(-1, 0, shop="a", prediction=1) * 2)
    driver.advance(NOW).checkpoint()
    driver.send(made[:300], answers(made[:300]))
    floor = {"name": "Floor", "outcome": "fee", "window": "6h", "segment": {"shop": "z"}, "below": 1000}
    driver.advance(NOW + 5 * HOUR).reconfigure(model | {"alerts": [floor]})
    driver.send(made[300:], answers(made[300:]))
    assert driver.advance(NOW + 20 * HOUR).alerts("Floor") == []
    assert driver.value("alert_evaluable", alert="Floor") == 1


def test_missing_values_and_default_labels_are_one_segment_value(drive):
    labels = {"default": 0, "wait": "1h", "fields": {"team": "team"}}
    driver, made = drive(config("binary", labels=labels, segments=["team"])), minutes(0, 0.1)
    driver.send(made, answers(made[:1], team="(missing)") + answers(made[1:2]))
    assert driver.advance(NOW + 2 * HOUR).series()
    assert driver.value("segment_pairs", window="all", value="(missing)") == 6


def test_min_samples_counts_the_pairs_behind_the_figure(drive):
    alerts = [
        {"name": "Rank", "metric": "auroc", "below": 0.7},
        {"name": "One", "metric": "recall", "class": 1, "below": 0.7},
    ]
    driver, made = drive(config("binary", alerts=alerts)), minutes(0, 1)
    made[0]["score"], made[1]["score"] = 0.1, 0.2
    driver.send(made, answers(made[:1], 1) + answers(made[1:]))
    assert driver.advance(NOW + HOUR).value("auroc") == driver.value("recall") == 0
    assert driver.alerts("Rank") == driver.alerts("One") == []


def test_too_few_pairs_fires_where_there_never_was_one(drive):
    driver = drive(
        config("binary", labels={"wait": "2h"}, alerts=[{"name": "Few", "metric": "pairs", "below": 10}])
    )
    driver.send(minutes(0, 10))
    assert driver.advance(NOW + 10 * HOUR).alerts("Few") == [("firing", NOW + 3 * HOUR)]


def test_a_limit_on_all_time_is_crossed_when_it_is_and_not_when_it_is_looked_at(drive):
    alerts = [
        {"name": "Floor", "outcome": "fee", "window": "all", "below": 720},
        {"name": "Wrong", "metric": "accuracy", "window": "all", "above": 0.5},
    ]
    driver, made = drive(config("binary", outcomes=[FEE], alerts=alerts)), minutes(0, 24)
    driver.send(made, answers(made))
    driver.checkpoint()
    assert driver.advance(NOW + 10 * DAY).alerts("Floor") == [
        ("firing", pytest.approx(NOW + 2 * DAY, abs=HOUR))
    ]
    assert driver.alerts("Wrong") == [("firing", pytest.approx(NOW, abs=HOUR))]


@pytest.mark.parametrize(("spread", "known"), [(1e-5, False), (0, True)])
def test_scores_too_close_to_rank_have_no_auroc_but_ties_do(drive, spread, known):
    driver, made, rng = drive(config("binary")), minutes(0, 5), np.random.default_rng(1)
    driver.send(
        [p | {"score": 0.3 + spread * rng.random()} for p in made],
        answers(made[:100], 1) + answers(made[100:]),
    )
    assert driver.advance(NOW + 5 * HOUR).value("auroc", window="all") == (0.5 if known else None)


@pytest.mark.parametrize(
    ("alert", "fix"),
    [
        ({"metric": "auroc", "below": 70}, "Write 0.7 for 70%"),
        ({"metric": "predictions", "segment": {"team": "x"}, "below": 1}, "comes with the label"),
    ],
)
def test_a_limit_that_could_only_mislead_is_refused(alert, fix):
    model = config(
        "binary", labels={"fields": {"team": "t"}}, segments=["team"], alerts=[{"name": "A", **alert}]
    )
    with pytest.raises(ConfigError, match=fix):
        parse_config({"models": [model]})
