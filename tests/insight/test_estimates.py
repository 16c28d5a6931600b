import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from tests.insight.simulate import NET, Run, routed, scored, sigmoid


@pytest.mark.parametrize("warp", ["none", "overconfident", "bent"])
def test_estimates_follow_a_shift_of_the_inputs_before_any_label(warp):
    rng = np.random.default_rng(1)
    columns, label = scored(rng, 40_000, spread=1.2, centre=0, warp=warp)
    with Run("binary", windows=["24h"], outcomes=[NET]) as run:
        run.feed(0, 7, *scored(rng, 40_000, warp=warp)).feed(7, 8, columns)
        flagged = columns["score"] >= 0.5
        for name in ("accuracy", "precision", "recall", "f1"):
            realised = getattr(metrics, f"{name}_score")(label, flagged)
            assert run.value(f"estimated_{name}") == pytest.approx(realised, abs=0.012)
        assert run.value("estimated_auroc") == pytest.approx(
            metrics.roc_auc_score(label, columns["score"]), abs=0.01
        )
        money = np.where(label, columns["number:amount"], -8)[flagged].sum()
        assert run.value("estimated_outcome_per_day") == pytest.approx(money, rel=0.04)
        assert run.value("accuracy") is None
        assert "going by its scores" in run.fired("ModelEstimatedDrop")[0].summary


def test_multiclass_estimates_undo_overconfidence():
    rng = np.random.default_rng(2)
    columns, label = routed(rng, 20_000, spread=1.3, sharpness=1.7)
    value = "CASE WHEN prediction = label THEN 4 WHEN label = 'refund' THEN -10 ELSE -2 END"
    with Run(
        "multiclass", windows=["24h"], outcomes=[{"name": "o", "unit": "minutes", "value": value}]
    ) as run:
        run.feed(0, 7, *routed(rng, 20_000, sharpness=1.7)).feed(7, 8, columns, label)
        for name in ("accuracy", "macro_f1", "weighted_recall", "macro_auroc"):
            assert run.value(f"estimated_{name}") == pytest.approx(run.value(name), abs=0.02)
        assert run.value("estimated_outcome_per_day") == pytest.approx(run.value("outcome_per_day"), abs=4000)


def test_money_is_estimated_right_where_positives_are_the_larger_amounts():
    def draw(rng):
        columns, label = scored(rng, 30_000)
        return columns | {"number:amount": columns["number:amount"] * (1 + 3 * label)}, label

    rng = np.random.default_rng(3)
    with Run("binary", windows=["24h"], outcomes=[NET]) as run:
        run.feed(0, 7, *draw(rng)).feed(7, 8, *draw(rng))
        assert run.value("estimated_outcome_per_day") == pytest.approx(run.value("outcome_per_day"), rel=0.03)


def test_a_changed_link_is_named_because_no_estimate_can_see_it():
    rng = np.random.default_rng(4)
    with Run("binary", windows=["24h"]) as run:
        run.feed(0, 7, *scored(rng, 20_000)).feed(7, 8, *scored(rng, 5000))
        assert (run.value("estimates_parted"), run.model.details()["notes"]) == (0, [])
        columns, label = scored(rng, 5000)
        run.feed(8, 9, columns, label ^ (rng.random(5000) < 0.15))
        assert run.value("estimates_parted") == 1
        assert "link between inputs and truth has changed" in run.model.details()["notes"][0]
        assert not run.fired("ModelEstimatedDrop")


@pytest.mark.parametrize(
    ("labels", "chance", "why"),
    [
        ({}, lambda score, label: label, "too few"),
        ({}, lambda score, label: np.where(score >= 0.5, 1, 0.1), "depends on what it said"),
        ({}, lambda score, label: np.where(label, 1, 0.1), "depends on what it said"),
        ({"observed_when": "prediction = 0"}, lambda score, label: score < 0.5, "observed_when"),
        ({}, lambda score, label: 0.3, None),
        (
            {"weight": "CASE WHEN prediction = 1 THEN 1 ELSE 10 END"},
            lambda s, _: np.where(s >= 0.5, 1, 0.1),
            None,
        ),
        ({"default": 0, "wait": "1h"}, lambda score, label: label, None),
    ],
)
def test_partial_labels_give_a_right_estimate_or_the_reason_for_none(labels, chance, why):
    rng = np.random.default_rng(5)
    (before, label), (after, truth) = scored(rng, 60_000), scored(rng, 20_000)
    with Run("binary", windows=["24h"], labels=labels) as run:
        run.feed(0, 8, before, label, rng.random(len(label)) < chance(before["score"], label)).feed(
            8, 9, after
        )
        if why:
            assert run.value("estimated_accuracy") is None
            assert why in run.model.details()["notes"][0]
        else:
            assert run.value("estimated_accuracy") == pytest.approx(
                np.mean((after["score"] >= 0.5) == truth), abs=0.012
            )


def test_scores_where_the_baseline_had_no_labels_get_no_estimate():
    rng = np.random.default_rng(6)
    with Run("binary", windows=["24h"]) as run:
        run.feed(0, 7, *scored(rng, 5000, spread=0.5)).feed(7, 8, {"score": sigmoid(rng.normal(8, 1, 2000))})
        assert run.value("estimated_accuracy") is None
        assert "where the baseline had no labels" in run.model.details()["notes"][0]


def test_the_warning_survives_a_restart_and_resolves_after_a_fix(tmp_path):
    rng = np.random.default_rng(7)
    with Run("binary", tmp_path, windows=["24h"]) as run:
        run.feed(0, 7, *scored(rng, 35_000)).feed(7, 10, scored(rng, 15_000)[0])
        assert not run.fired("ModelEstimatedDrop")
        run.feed(10, 11, scored(rng, 5000, spread=0.7)[0])
        estimate = run.value("estimated_accuracy")
        run.restart()
        assert run.value("estimated_accuracy") == estimate
        run.feed(11, 12, scored(rng, 5000, spread=0.7)[0]).advance(20)
        assert run.states("ModelEstimatedDrop") == ["firing"]
        run.feed(20, 23, scored(rng, 15_000)[0])
        assert run.states("ModelEstimatedDrop") == ["firing", "resolved"]


def test_a_reference_file_gives_estimates_and_input_drift_from_day_one(tmp_path):
    rng = np.random.default_rng(8)
    columns, label = scored(rng, 20_000, warp="overconfident")
    table = {"score": columns["score"], "label": label, "age": rng.normal(40, 10, len(label))}
    pl.DataFrame(table).write_csv(tmp_path / "test.csv")
    with Run(
        "binary", windows=["24h"], features=["age"], drift={"reference": str(tmp_path / "test.csv")}
    ) as run:
        columns, label = scored(rng, 20_000, warp="overconfident")
        run.feed(0, 1, columns | {"feature:age": rng.normal(50, 10, len(label))}, label)
        assert run.value("estimated_accuracy") == pytest.approx(run.value("accuracy"), abs=0.01)
        assert run.value("feature_drift", feature="age", measure="wasserstein") == pytest.approx(10, abs=0.4)
        assert run.fired("ModelInputDrift")[0].figures["features"] == ["age"]
