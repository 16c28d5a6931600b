import numpy as np
import pytest
from sklearn import metrics

from tests.insight.simulate import NET, Run, scored

COST = {
    "name": "net",
    "unit": "dollars",
    "better": "lower",
    "value": {"tp": 0, "fp": 8, "fn": "amount", "tn": 0},
}


def advice(columns, label, labelled=True, outcome=NET, **settings):
    with Run("binary", windows=["24h"], outcomes=[outcome], **settings) as run:
        run.feed(0, 1, columns, label, labelled)
        return run.value("best_threshold"), run.value("best_threshold_gain_per_day"), run.details("24h")


@pytest.mark.parametrize("outcome", [NET, COST])
def test_the_best_threshold_is_within_a_hundredth_of_brute_force(outcome):
    columns, label = scored(np.random.default_rng(1), 20_000, centre=-3)
    score, value = columns["score"], np.where(label, columns["number:amount"], -8)
    best, gain, details = advice(columns, label, outcome=outcome)
    assert value[score >= best].sum() >= 0.99 * value[(-score).argsort()].cumsum().max()
    assert gain == pytest.approx(value[score >= best].sum() - value[score >= 0.5].sum())
    assert f"At a threshold of {best:.3g}" in details["thresholds"]["net"]["advice"]


def test_the_curves_are_those_of_the_raw_events():
    columns, label = scored(np.random.default_rng(2), 5000)
    details, score = advice(columns, label)[2], columns["score"]
    curves, worth = details["curves"], details["thresholds"]["net"]
    for i in range(0, len(curves["threshold"]), 40):
        flagged = score >= curves["threshold"][i]
        assert curves["recall"][i] == pytest.approx(metrics.recall_score(label, flagged))
        assert curves["precision"][i] == pytest.approx(metrics.precision_score(label, flagged))
        assert curves["false_positive_rate"][i] == pytest.approx(flagged[~label].mean())
    for threshold, total in zip(worth["threshold"], worth["total"], strict=True):
        expected = np.where(label, columns["number:amount"], -8)[score >= threshold].sum()
        assert total == pytest.approx(expected, abs=0.01)


def test_no_advice_where_the_gain_is_within_noise():
    columns, label = scored(np.random.default_rng(3), 5000)
    best, gain, details = advice(columns | {"prediction": (columns["score"] >= 0.195) * 1.0}, label)
    assert (best, gain) == (None, None)
    assert "by more than chance" in details["thresholds"]["net"]["advice"]


@pytest.mark.parametrize(
    ("labels", "share_of_flagged"), [({"observed_when": "prediction = 0"}, 0), ({}, 0), ({}, 0.2)]
)
def test_no_advice_where_decisions_decide_which_labels_exist(labels, share_of_flagged):
    rng = np.random.default_rng(4)
    columns, label = scored(rng, 20_000)
    labelled = (columns["score"] < 0.5) | (rng.random(len(label)) < share_of_flagged)
    best, _, details = advice(columns, label, labelled, labels=labels)
    assert best is None
    assert "decisions decide which labels exist" in details["thresholds"]["net"]["advice"]
