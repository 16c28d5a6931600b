import json

import numpy as np
import pytest

from tests.insight.simulate import CAUSES, NET, Run, blames, incident, names, routed, scored, shop

TASKS = ("binary", "multiclass", "regression")


def kinds(run):
    return [finding["kind"] for finding in run.details("24h")["diagnosis"]]


@pytest.mark.parametrize(("cause", "task"), list(zip(CAUSES, [*TASKS, "binary"], strict=True)))
def test_the_planted_cause_comes_first_in_the_page_and_in_the_details(cause, task):
    (page, *_), day = incident(2, task, cause)
    assert names(day, cause)
    assert names(page.figures["diagnosis"], cause)
    assert {"segment": "FR", "version": "v7", "missing_feature": "device", "mix": "BR"}[cause] in (
        page.summary + page.description
    )


@pytest.mark.parametrize("task", TASKS)
def test_nothing_is_named_when_nothing_stands_out(task):
    assert incident(1, task, None)[1] == []
    assert not blames(incident(1, task, "everything")[1])


def test_a_bad_shadow_version_is_not_blamed_for_the_totals():
    rng = np.random.default_rng(1)
    with Run("binary", windows=["24h"]) as run:
        run.feed(0, 8, *shop(rng, "binary", 20_000))
        columns, label = shop(rng, "binary", 6000, "everything")
        shadow = np.arange(6000) % 2 == 0
        columns["segment:version"], columns["primary"] = np.where(shadow, b"v7", b"v6"), ~shadow
        columns["prediction"] = np.where(shadow, 1.0 - label, columns["prediction"])
        assert "version" not in kinds(run.feed(8, 9, columns, label))


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda e, rng: e + 15, ["bias", "many_errors"]),
        (lambda e, rng: 2 * e, ["variance", "many_errors"]),
        (lambda e, rng: e * np.where(rng.random(len(e)) < 0.03, 25, 1), ["variance", "large_errors"]),
        (lambda e, rng: 40 * e, ["variance", "many_errors", "moved_output", "no_skill"]),
    ],
)
def test_regression_errors_are_described(spoil, expected):
    rng = np.random.default_rng(2)
    label, error = rng.normal(1000, 200, 24_000), rng.normal(0, 10, 24_000)
    with Run("regression", windows=["24h"]) as run:
        run.feed(0, 7, {"prediction": (label + error)[3000:]}, label[3000:])
        assert (
            kinds(run.feed(7, 8, {"prediction": label[:3000] + spoil(error[:3000], rng)}, label[:3000]))
            == expected
        )


def test_the_pair_of_classes_now_confused_is_named():
    rng = np.random.default_rng(3)
    with Run("multiclass", windows=["24h"]) as run:
        run.feed(0, 7, *routed(rng, 20_000))
        columns, label = routed(rng, 3000)
        columns["prediction"][(label == b"refund") & (rng.random(3000) < 0.6)] = b"login"
        texts = [finding["text"] for finding in run.feed(7, 8, columns, label).details("24h")["diagnosis"]]
        assert texts[0].startswith("refund is now taken for login in 6")


def test_changes_in_the_labels_are_named():
    rng = np.random.default_rng(4)
    with Run("binary", windows=["24h"]) as run:
        run.feed(0, 7, *shop(rng, "binary", 20_000))
        columns, label = shop(rng, "binary", 3000)
        assert kinds(run.feed(7, 8, columns, label, label | (rng.random(3000) < 0.2))) == [
            "coverage",
            "class_balance",
        ]


def test_a_threshold_alert_on_money_says_where_it_went():
    rng = np.random.default_rng(5)
    floor = {"name": "Floor", "outcome": "net", "of": "per_prediction", "below": 4.5, "min_samples": 2000}
    with Run("binary", windows=["24h"], segments=["shop"], outcomes=[NET], alerts=[floor]) as run:
        for days, n in (((0, 8), 40_000), ((8, 10), 10_000)):
            columns, label = scored(rng, n)
            columns["segment:shop"] = np.array([b"a", b"b", b"c"])[rng.integers(3, size=n)]
            columns["prediction"] = (
                (columns["score"] >= 0.5) * ((columns["segment:shop"] != b"b") | (n > 10_000)) * 1.0
            )
            run.feed(*days, columns, label)
        assert (
            "Most of the drop is in shop=b: its net a prediction is $0" in run.fired("Floor")[0].description
        )


@pytest.mark.parametrize("task", TASKS)
def test_details_are_plain_json_with_or_without_events(task):
    with Run(task, segments=["country"], features=["device", "age"]) as run:
        assert (
            json.loads(json.dumps(run.model.details(), allow_nan=False))["windows"]["all"]["diagnosis"] == []
        )
        run.feed(0, 400, *shop(np.random.default_rng(6), task, 20_000))
        whole = json.loads(json.dumps(run.model.details(), allow_nan=False))["windows"]["all"]
        assert 30 <= len(whole["history"]["start"]) <= 60
        assert sum(whole["history"]["metrics"]["pairs"]["value"]) == 20_000
        assert whole["features"]["device"]["bars"][-1] == "(missing)"
        assert sum(whole["features"]["age"]["now"]) == pytest.approx(1)


def test_a_baseline_that_is_still_growing_leaves_out_an_incident():
    rng = np.random.default_rng(7)
    label = rng.normal(1000, 200, 7000)
    error = rng.normal(0, 10, 7000) + 60 * (np.arange(7000) >= 1000)
    with Run("regression", windows=["24h"]) as run:
        run.feed(0, 70, {"prediction": label + error}, label)
        assert run.states("ModelDrift") == ["firing"]
        assert abs(run.details("24h")["diagnosis"][0]["figures"]["baseline"]) < 2
