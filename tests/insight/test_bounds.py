import numpy as np
import pytest
from scipy import stats

from tests.insight.coverage import CASES, coverage
from tests.insight.simulate import NET, Run, scored


@pytest.mark.parametrize("name", ["binary", "weighted", "multiclass", "regression", "dollars, sigma 1"])
def test_intervals_hold_the_truth_about_95_times_in_100(name):
    case = CASES[name]
    for figure, share in coverage(case, case.sizes[0], 600, np.random.default_rng(3)).items():
        assert 0.92 <= share <= 0.98, figure


def test_a_rate_has_wilsons_interval_and_says_how_many_labels_it_needs():
    with Run("binary", windows=["24h"], tolerance={"error": 0.02, "confidence": 0.99}) as run:
        run.feed(0, 1, {"prediction": np.ones(1000)}, np.arange(1000) < 800)
        wilson = stats.binomtest(800, 1000).proportion_ci(method="wilson")
        found = [run.value("bound", metric="accuracy", side=side) for side in ("lower", "upper")]
        assert found == pytest.approx(list(wilson))
        needed = stats.norm.ppf(0.995) ** 2 * 0.8 * 0.2 / 0.02**2
        assert run.value("labels_needed", metric="accuracy") == pytest.approx(needed, rel=0.01)
        assert run.value("labels_needed_worst_case") == 6623


@pytest.mark.parametrize(("n", "rate", "money"), [(29, False, False), (199, True, False), (1000, True, True)])
def test_intervals_are_withheld_on_too_few_pairs(n, rate, money):
    with Run("binary", windows=["24h"], outcomes=[NET]) as run:
        run.feed(0, 1, *scored(np.random.default_rng(1), n))
        assert (run.value("bound", metric="accuracy") is not None) == rate
        assert (run.value("bound", metric="outcome_per_day", outcome="net") is not None) == money
        if money:
            lower, upper = (run.value("bound", metric="outcome_per_day", side=s) for s in ("lower", "upper"))
            assert lower < run.value("outcome_per_day") < upper


def test_an_outcome_that_has_not_varied_yet_has_no_interval():
    outcome = {"name": "o", "unit": "dollars", "value": {"tp": 0.1, "fp": -500, "fn": 0, "tn": 0}}
    with Run("binary", windows=["24h"], outcomes=[outcome]) as run:
        run.feed(0, 1, {"prediction": np.ones(1000)}, np.ones(1000))
        assert run.value("outcome_per_day") == pytest.approx(100)
        assert run.value("bound", metric="outcome_per_day") is None
