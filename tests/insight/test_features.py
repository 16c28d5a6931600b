import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon

from monitor.insight import sketch
from tests.insight.simulate import COUNTRIES, Run, daily_features, sigmoid


def compared(before, now, kind="feature"):
    """The figures of feature x, and the size of the window's sketch."""
    with Run("regression", windows=["24h"], features=["x"]) as run:
        for days, values in (((0, 7), before), ((7, 8), now)):
            run.feed(*days, {"prediction": np.ones(len(values)), f"{kind}:x": values})
        snapshot = run.model.snapshot()
        found = {labels["measure"]: v for labels, v in snapshot.select("model_feature_drift", feature="x")}
        for share in ("missing", "unseen", "out_of_range"):
            if (value := snapshot.value(f"model_feature_{share}_ratio", feature="x")) is not None:
                found[share] = value
        return found, len(run.model.insight.features.by_name["24h"].total.keys)


@pytest.mark.parametrize("shape", [lambda x: x, np.exp, lambda x: 1.7e9 + 1000 * x, lambda x: -1e-9 * x])
def test_numbers_agree_with_scipy_at_any_scale_and_offset(shape):
    rng = np.random.default_rng(1)
    before, now = shape(rng.normal(0, 1, 10_000)), shape(rng.normal(0.4, 1.2, 4000))
    found, _ = compared(before, now)
    edges = np.quantile(before, np.arange(1, 10) / 10)
    p, q = (np.bincount(edges.searchsorted(x)) / len(x) for x in (before, now))
    assert found["ks"] == pytest.approx(stats.ks_2samp(before, now).statistic, abs=0.005)
    assert found["wasserstein"] == pytest.approx(
        stats.wasserstein_distance(before, now), abs=0.02 * now.std()
    )
    assert found["js"] == pytest.approx(jensenshannon(p, q, base=2), abs=0.01)
    assert found["psi"] == pytest.approx(stats.entropy(p, q) + stats.entropy(q, p), rel=0.1)


def test_a_new_category_and_missing_values_are_told_apart():
    before = np.repeat(COUNTRIES[:3], [1000, 600, 400])
    found, _ = compared(before, np.repeat([*COUNTRIES[:4], b""], [300, 200, 100, 200, 200]), "category")
    js = jensenshannon([0.5, 0.3, 0.2, 0], [0.375, 0.25, 0.125, 0.25], base=2)
    assert found.pop("psi") > 1
    assert found == pytest.approx({"js": js, "missing": 0.2, "unseen": 0.25})


def test_a_constant_is_still_until_it_moves():
    still = {"psi": 0, "js": 0, "ks": 0, "wasserstein": 0, "missing": 0, "out_of_range": 0}
    assert compared(np.full(2000, 5.0), np.full(500, 5.0))[0] == still
    found, _ = compared(np.full(2000, 5.0), np.full(500, 7.0))
    assert [found[name] for name in ("js", "ks", "wasserstein", "out_of_range")] == pytest.approx(
        [1, 1, 2, 1]
    )


def test_a_feature_that_is_always_null_is_only_missing():
    assert compared(np.full(2000, np.nan), np.full(500, np.nan))[0] == {"missing": 1}


def test_one_wild_value_is_out_of_range_and_no_more():
    rng = np.random.default_rng(2)
    before, now = rng.uniform(10, 20, 20_000), rng.uniform(10.5, 19.5, 800)
    (clean, size), (wild, wild_size) = compared(before, now), compared(before, np.append(now[1:], 9e9))
    assert (clean.pop("out_of_range"), wild.pop("out_of_range")) == (0, 1 / 800)
    assert wild == pytest.approx(clean, abs=0.02)
    assert wild_size <= size + 1


def test_a_feature_whose_every_value_is_new_stays_bounded_and_quiet():
    ids = np.arange(60_000).astype("S12")
    found, size = compared(ids[:40_000], ids[40_000:], "category")
    assert size <= sketch.MOST_BINS + 1
    assert found["js"] < 0.01
    assert "unseen" not in found


def test_a_sketch_does_not_depend_on_how_its_values_were_split():
    rng = np.random.default_rng(3)
    keys = sketch.keys_of(3, rng.standard_cauchy(9000), None, 9000)
    parts = [sketch.combine([sketch.counted(np.sort(part))]) for part in np.split(keys, [5, 700, 4000])]
    whole, pieced = sketch.combine([sketch.counted(np.sort(keys))]), sketch.combine(parts[::-1])
    assert np.array_equal(whole, pieced)


def feed(run, rng, start, end, moved=0.0):
    times, columns = daily_features(rng, (start, end), 3000, 10, moved)
    run.feed(start, end, columns, times=times)


def test_a_daily_cycle_is_no_drift_and_a_real_move_warns_once(tmp_path):
    rng = np.random.default_rng(4)
    with Run("binary", tmp_path, features=[f"f{i}" for i in range(10)]) as run:
        feed(run, rng, 0, 30)
        assert run.states("ModelInputDrift") == []
        assert run.value("alert_evaluable", alert="ModelInputDrift") == 1
        feed(run, rng, 30, 32, moved=0.8)
        run.restart()
        feed(run, rng, 32, 34, moved=0.8)
        feed(run, rng, 34, 50)
        assert run.states("ModelInputDrift") == ["firing", "resolved"]
        (alert,) = run.fired("ModelInputDrift")
        assert (alert.severity, alert.summary) == ("warning", "m: f0 has moved away from the baseline.")
        assert "`f0` is now over" in alert.description


def test_part_of_a_day_is_not_held_to_the_standard_of_a_whole_one():
    rng = np.random.default_rng(7)
    with Run("binary", windows=["1h"], features=[f"f{i}" for i in range(4)]) as run:
        for days in ((0, 7), (7, 9), (9.9, 12)):
            times, columns = daily_features(rng, days, 20_000, 4)
            run.feed(*days, columns, times=times)
        assert run.states("ModelInputDrift") == []


def test_a_feature_added_later_learns_its_own_baseline_and_the_others_keep_theirs():
    rng = np.random.default_rng(5)
    with Run("binary", windows=["24h"], features=["f0"]) as run:
        feed(run, rng, 0, 8)
        run.pipeline.save()
        run.configure(features=["f0", "f1"])
        feed(run, rng, 8, 10, moved=1)
        assert run.value("feature_drift", feature="f1") is None
        feed(run, rng, 10, 17, moved=1)
        assert run.value("feature_drift", feature="f1", measure="ks") < 0.05
        assert run.value("feature_drift", feature="f0", measure="ks") > 0.3
        assert run.states("ModelInputDrift") == ["firing"]


def test_since_accepts_a_new_normal_from_what_the_windows_hold():
    rng = np.random.default_rng(6)
    with Run("binary", windows=["24h", "7d"], features=["f0"]) as run:
        feed(run, rng, 0, 8)
        feed(run, rng, 8, 12, moved=1)
        run.pipeline.save()
        run.configure(drift={"since": "2026-01-10"})
        feed(run, rng, 12, 19, moved=1)
        assert run.value("feature_drift", window="24h", feature="f0", measure="ks") < 0.05
        assert run.states("ModelInputDrift") == ["firing", "resolved"]


def test_a_confident_models_scores_are_seen_to_move():
    rng = np.random.default_rng(8)
    before, now = (sigmoid(np.append(rng.normal(-10, 8, 3000), rng.normal(top, 0.5, 3000))) for top in (7, 4))
    with Run("binary", windows=["24h"]) as run:
        run.feed(0, 7, {"score": before}).feed(7, 8, {"score": now})
        found = [
            run.value("feature_drift", feature="score", measure=measure) for measure in ("ks", "wasserstein")
        ]
    expected = stats.ks_2samp(before, now).statistic, stats.wasserstein_distance(before, now)
    assert found == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(("spread", "shown"), [(0.01, False), (0, True)])
def test_a_crowd_within_one_bin_gives_no_distance_but_one_common_value_does(spread, shown):
    rng = np.random.default_rng(9)
    values = np.append(rng.normal(40.75, spread, 18_000), rng.uniform(-90, 90, 2000))
    assert ("ks" in compared(rng.permutation(values), values)[0]) == shown
