"""What pages, when, and in what words."""

import json

import numpy as np
import pytest

from monitor.columns import take
from tests.drift.world import DAY, HOUR, WEEK, World, arrivals, binary, during, events, micros, model

FAULT, FIX = 8 * DAY + 190, 9 * DAY
ONCE = ["firing", "resolved"]
LOSSES = {
    "name": "losses_prevented",
    "unit": "dollars",
    "value": {"tp": "amount", "fp": -4, "fn": 0, "tn": 0},
}


def test_a_fault_pages_once_says_what_it_costs_and_resolves(rng):
    times = arrivals(rng, 10, 10)
    columns = binary(rng, times)
    columns["prediction"] *= rng.random(len(times)) > during(times, FAULT, FIX, 0.3, 0)
    columns["number:amount"] = rng.uniform(5, 15, len(times))
    audited = rng.random(len(times)) < 0.5
    world = World(model(outcomes=[LOSSES]), *events(times, columns, labelled=audited)).run(10 * DAY)

    assert world.states() == ONCE
    assert not world.told("ModelOutcomeDrift")
    fired, resolved = world.times()
    assert FAULT < fired < FAULT + HOUR
    assert FIX < resolved < FIX + 4 * HOUR
    page = world.told()[0]
    assert abs(page.since - micros(FAULT)) < micros(20) - micros(0)
    assert page.severity == "critical"
    assert page.figures["metric"] == "recall"
    assert page.figures["baseline"] == pytest.approx(0.92, abs=0.01)
    assert page.summary.startswith(
        f"fraud catches {100 * page.figures['value']:.3g}% of positives, down from 9"
    )
    assert f"Based on {page.figures['samples']} actual positives." in page.description
    lost = 10 * DAY * 0.3 * 0.92 * 0.3 * 10  # Of all predictions, not only the audited half.
    assert page.figures["cost_per_day"]["losses_prevented"] == pytest.approx(lost, rel=0.6)
    assert "a day in losses_prevented." in page.description
    json.dumps(page.to_json(), allow_nan=False)


def test_getting_better_does_not_page(rng):
    times = arrivals(rng, 10)
    world = World(model(), *events(times, binary(rng, times, during(times, FAULT, np.inf, 0.01, 0.08))))
    assert not world.run(10 * DAY).told()


def test_no_data_does_not_resolve(rng):
    times = arrivals(rng, 9)
    world = World(model(), *events(times, binary(rng, times, during(times, FAULT, np.inf, 0.3, 0.08))))
    assert world.run(400 * DAY, every=100 * DAY).states() == ["firing"]


def test_half_a_fix_does_not_resolve(rng):
    times = arrivals(rng, 11, 10)
    error = during(times, FAULT, FIX, 0.3, during(times, FIX, np.inf, 0.14, 0.08))
    assert World(model(), *events(times, binary(rng, times, error))).run(11 * DAY).states() == ["firing"]


def test_a_fault_that_returns_each_day_stops_paging(rng):
    times = arrivals(rng, 16)
    error = np.where((times > 8 * DAY) & (times % DAY // HOUR == 9), 0.5, 0.08)
    assert World(model(), *events(times, binary(rng, times, error))).run(16 * DAY).states() == [
        *ONCE,
        "firing",
    ]


def regression(rng, times, scale):
    label = rng.normal(1000, 100, len(times))
    return {"label": label, "prediction": label + scale * rng.standard_t(3, len(times))}


@pytest.mark.parametrize("watch", [None, "rmse", "mape", "smape", "wape", "rmsle", "r2"])
def test_regression(rng, watch):
    times = arrivals(rng, 3)
    columns = regression(rng, times, during(times, 2 * DAY, 2.5 * DAY, 30, 10))
    world = World(model("regression", drift={"baseline": "1d", "watch": watch}), *events(times, columns))
    assert world.run(DAY).advance(DAY + 1).value("baseline_progress") == 1
    metric = {None: "mae", "r2": "rmse"}.get(watch, watch)
    assert world.value("baseline", metric=metric) == pytest.approx(world.value(metric, window="all"))
    assert world.run(3 * DAY).states() == ONCE


def test_damage_by_outliers_alone_pages_but_one_huge_error_does_not(rng):
    times = arrivals(rng, 10, 10)
    scale = np.where(rng.random(len(times)) < during(times, FAULT, np.inf, 0.005, 0), 500, 10.0)
    scale[times.searchsorted(7.5 * DAY)] = 1e12
    world = World(model("regression"), *events(times, regression(rng, times, scale))).run(10 * DAY)
    assert world.states() == ["firing"]
    assert FAULT < world.times()[0] < FAULT + 12 * HOUR
    assert world.told()[0].figures["metric"] == "mae"


def test_a_rare_class_that_is_lost_pages(rng):
    times = arrivals(rng, 10, 10)
    label = rng.choice(4, len(times), p=[0.5, 0.3, 0.19, 0.01])
    wrong = rng.random(len(times)) < np.where((label == 3) & (times > FAULT), 1, 0.15)
    names = np.array([b"a", b"b", b"c", b"d"])
    columns = {"label": names[label], "prediction": names[(label + wrong) % 4]}
    world = World(model("multiclass"), *events(times, columns)).run(10 * DAY)
    assert world.states() == ["firing"]
    assert world.told()[0].figures["metric"] == "balanced_accuracy"


@pytest.mark.parametrize("fault", ["shifted", "scrambled"])
def test_auroc_sees_lost_ranking_but_not_a_shift_of_all_scores(rng, fault):
    times = arrivals(rng, 10)
    label = rng.random(len(times)) < 0.3
    margin = rng.normal(size=len(times)) + np.where(label, 1, -1)
    changed = margin + 2 if fault == "shifted" else np.sign(margin) * rng.random(len(times))
    score = np.round(1 / (1 + np.exp(-np.where(times > FAULT, changed, margin))), 1)
    world = World(
        model(), *events(times, {"label": label * 1.0, "prediction": (margin > 0) * 1.0, "score": score})
    )
    world.run(WEEK + 1)
    assert world.value("baseline", metric="auroc") == pytest.approx(
        world.value("auroc", window="all"), abs=0.003
    )
    assert [t.figures["metric"] for t in world.run(10 * DAY).told()] == ["auroc"] * (fault == "scrambled")


def test_a_bad_version_with_little_traffic_pages_until_it_is_withdrawn(rng):
    times = arrivals(rng, 10, 10)
    new = rng.random(len(times)) < during(times, FAULT, FIX, 0.03, 0)
    columns = binary(rng, times, np.where(new, 0.3, 0.08)) | {"segment:version": np.where(new, b"v7", b"v6")}
    world = World(model(), *events(times, columns)).run(10 * DAY)
    assert world.states() == ONCE
    assert world.told()[0].figures["version"] == "v7"
    assert world.told()[1].summary == "fraud version v7 no longer serves."
    assert FIX < world.times()[1] < FIX + 2 * HOUR


def test_a_weaker_version_that_was_always_there_and_a_bad_shadow_do_not_page(rng):
    times = arrivals(rng, 10)
    version = rng.choice(3, len(times), p=[0.7, 0.1, 0.2])
    error = np.array([0.06, 0.25, 0.08])[version] + 0.4 * ((version == 2) & (times > FAULT))
    columns = binary(rng, times, error) | {"segment:version": version.astype("S1"), "primary": version < 2}
    assert not World(model(), *events(times, columns)).run(10 * DAY).told()


@pytest.mark.parametrize(
    ("watch", "alert"), [(None, "ModelOutcomeDrift"), ("losses_prevented", "ModelDrift")]
)
def test_an_outcome_that_worsens_alone_warns_unless_it_is_watched(rng, watch, alert):
    times = arrivals(rng, 10)
    amount = rng.uniform(50, 150, len(times)) * during(times, FAULT, FIX, 0.4, 1)
    settings = model(outcomes=[LOSSES], drift={"watch": watch})
    world = World(settings, *events(times, binary(rng, times) | {"number:amount": amount})).run(10 * DAY)
    told = [t for t in world.transitions if t.alert in ("ModelDrift", "ModelOutcomeDrift")]
    assert [(t.alert, t.state) for t in told] == [(alert, state) for state in ONCE]
    assert told[0].figures["outcome"] == "losses_prevented"
    assert told[0].severity == ("critical" if watch else "warning")


@pytest.mark.parametrize("more", [{}, {"per": "volume"}, {"without_model": "9 * volume"}])
def test_a_cost_that_needs_no_label_is_watched_by_its_own_figure(rng, more):
    times = arrivals(rng, 10)
    volume = rng.uniform(1, 3, len(times))
    cost = volume * rng.uniform(4, 6, len(times)) * during(times, FAULT, FIX, 1.5, 1)
    outcome = {"name": "cost", "unit": "dollars", "value": "cost", "better": "lower", **more}
    predictions, _ = events(times, binary(rng, times) | {"number:cost": cost, "number:volume": volume})
    world = World(model(outcomes=[outcome]), predictions).run(10 * DAY)
    assert world.states("ModelOutcomeDrift") == ONCE
    figures = world.told("ModelOutcomeDrift")[0].figures
    assert figures["of"] == {"": "per_prediction", "per": "ratio", "without_model": "gain"}["".join(more)]
    assert figures["cost_per_day"]["cost"] == pytest.approx(4 * DAY * 5, rel=0.3)
    assert world.value("baseline_outcome", outcome="cost", unit="dollars") == pytest.approx(10, rel=0.02)


def test_a_fraud_wave_pages_in_days_and_not_again_when_the_wait_is_over(rng):
    times = arrivals(rng, 130, 1)
    fraud = rng.random(len(times)) < during(times, 80 * DAY, 86 * DAY, 0.06, 0.01)
    blocked = rng.random(len(times)) < 0.02
    columns = {"prediction": blocked * 1.0, "label": np.ones(len(times))}
    lost = {"name": "lost", "unit": "dollars", "value": "100 * label", "better": "lower"}
    labels = {"wait": "40d", "default": 0, "observed_when": "prediction = 0"}
    reported = times + rng.exponential(8 * DAY, len(times))
    world = World(
        model(labels=labels, outcomes=[lost]), *events(times, columns, reported, fraud & ~blocked)
    ).run(130 * DAY)
    assert world.states() == ONCE
    assert 80 * DAY < world.times()[0] < 85 * DAY
    assert "reported wrong within" in world.told()[0].summary
    assert 0 < world.told()[0].figures["cost_per_day"]["lost"] < 100 * 0.05 * DAY
    assert world.times()[1] < 100 * DAY
    assert not world.told("ModelOutcomeDrift")
    assert world.value("baseline", metric="false_omission_rate") == pytest.approx(0.01, rel=0.2)


def test_weights_make_an_uneven_sample_of_labels_fair(rng):
    times = arrivals(rng, 10, 10)
    columns = binary(rng, times, during(times, 9 * DAY, np.inf, 0.3, 0.08))
    weight = np.where(columns["prediction"] > 0, 1, during(times, WEEK + 1, np.inf, 6, 3))
    sampled = events(
        times, columns | {"number:w": weight * 1.0}, labelled=rng.random(len(times)) < 1 / weight
    )
    world = World(model(labels={"weight": "w"}), *sampled).run(10 * DAY)
    assert world.value("baseline", metric="recall") == pytest.approx(0.92, abs=0.01)
    assert 9 * DAY < world.times()[0] < 9 * DAY + 3 * HOUR


def test_a_nightly_batch_of_corrections_does_not_page(rng):
    times = arrivals(rng, 12)
    world = World(model(), *events(times, binary(rng, times)))
    flipped = take(world.labels, rng.random(len(times)) < 0.1)
    night = micros((times[flipped["record"]] // DAY + 1) * DAY + HOUR)
    world.add_labels(flipped | {"label": 1 - flipped["label"], "time": night})
    assert not world.run(12 * DAY, every=DAY / 2).told()


@pytest.mark.parametrize("arrival", ["ten days later", "each night"])
def test_positives_that_are_labelled_later_than_negatives_do_not_page(rng, arrival):
    times = arrivals(rng, 25, 2)
    label = rng.random(len(times)) < 0.1
    wrong = rng.random(len(times)) < np.where(label, 0.4, 0.02)
    late = times + 10 * DAY if arrival == "ten days later" else (times // DAY + 1) * DAY + HOUR
    columns = {"label": label * 1.0, "prediction": (label ^ wrong) * 1.0}
    world = World(model(labels={"wait": "30d"}), *events(times, columns, np.where(label, late, times)))
    assert not world.run(25 * DAY).told()


def test_more_positives_page_if_labels_are_prompt(rng):
    times = arrivals(rng, 9, 2)
    label = rng.random(len(times)) < during(times, FAULT, np.inf, 0.4, 0.1)
    wrong = rng.random(len(times)) < np.where(label, 0.4, 0.02)
    world = World(model(), *events(times, {"label": label * 1.0, "prediction": (label ^ wrong) * 1.0}))
    assert [page.figures["metric"] for page in world.run(9 * DAY).told()] == ["accuracy"]


def test_learning_waits_for_slow_labels_which_may_be_the_hard_ones(rng):
    times = arrivals(rng, 50, 1)
    days = rng.gamma(2, 2, len(times))
    columns = {"label": days, "prediction": days * rng.normal(1, 0.2, len(times))}
    world = World(model("regression", {"wait": "40d"}), *events(times, columns, times + days * DAY))
    assert not world.run(50 * DAY).told()
    assert world.value("baseline", metric="mae") == pytest.approx(4 * 0.2 * 0.8, rel=0.05)
