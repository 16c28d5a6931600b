"""How baselines are learned, kept and changed."""

import numpy as np
import polars as pl
import pytest

from monitor.changes import Changes
from monitor.columns import take
from monitor.config.load import parse_config
from monitor.drift.reference import read_reference
from monitor.drift.summary import summarise
from monitor.drift.watcher import DriftWatcher
from monitor.errors import ConfigError
from monitor.state.codec import pack, unpack
from monitor.state.store import Store
from tests.drift.world import DAY, HOUR, WEEK, World, arrivals, binary, during, events, micros, model

SAVED = {"name": "saved", "unit": "minutes", "value": "CASE WHEN prediction = label THEN 3 ELSE 0 END"}


def healthy(rng, days, settings, a_minute=2, error=0.08):
    times = arrivals(rng, days, a_minute)
    return World(settings, *events(times, binary(rng, times, error(times) if callable(error) else error)))


def evaluable(world):
    return world.value("alert_evaluable", alert="ModelDrift", severity="critical")


def test_a_given_length_is_learned_then_frozen(rng):
    world = healthy(
        rng, 20, model(drift={"baseline": "2d"}), error=lambda t: during(t, 0, 3 * DAY, 0.08, 0.04)
    )
    world.run(DAY)
    assert (world.value("baseline", metric="accuracy"), evaluable(world)) == (None, 0)
    assert world.value("baseline_progress") == pytest.approx(0.5, abs=0.01)
    learned = world.run(2 * DAY).value("accuracy", window="all")
    assert world.run(20 * DAY).value("baseline", metric="accuracy") == pytest.approx(learned, abs=1e-3)
    assert (world.value("baseline_progress"), evaluable(world)) == (1, 1)


def test_too_few_pairs_keep_it_learning(rng):
    world = healthy(rng, 40, model(), a_minute=2 / DAY).run(10 * DAY)
    assert 0.2 < world.value("baseline_progress") < 0.7
    assert evaluable(world) == 0
    assert evaluable(world.run(40 * DAY)) == 1


def test_the_default_lengthens_to_four_weeks_without_its_incidents(rng):
    world = healthy(rng, 60, model(), error=lambda t: during(t, 10 * DAY, 12 * DAY, 0.4, 0.08))
    samples = [world.run(days * DAY).value("baseline_samples", metric="accuracy") for days in (8, 45, 60)]
    assert samples[0] == pytest.approx(2 * WEEK, rel=0.05)
    assert samples[1] == samples[2] > 2 * 4 * WEEK * 0.95
    assert world.value("baseline", metric="accuracy") == pytest.approx(0.92, abs=0.004)


def test_a_slow_decay_is_not_absorbed(rng):
    world = healthy(rng, 90, model(), error=lambda t: 0.08 * (1 + t / (100 * DAY))).run(90 * DAY)
    assert world.states()[-1] == "firing"


def test_since_accepts_a_new_normal_from_what_is_on_record(rng):
    world = healthy(rng, 20, model(), error=lambda t: during(t, 8 * DAY, np.inf, 0.2, 0.08)).run(18 * DAY)
    assert world.states() == ["firing"]
    world.restart(model(drift={"since": "2026-01-14"})).run(18 * DAY + 5)
    assert world.value("baseline", metric="accuracy") == pytest.approx(0.8, abs=0.01)
    assert world.run(20 * DAY).states() == ["firing", "resolved"]


def test_since_leaves_out_what_came_before(rng):
    settings = model(drift={"since": "2026-01-07T12:00Z", "baseline": "1d"})
    world = healthy(rng, 4, settings, error=lambda t: during(t, 0, 2.5 * DAY, 0.5, 0.08)).run(4 * DAY)
    assert world.value("baseline", metric="accuracy") == pytest.approx(0.92, abs=0.015)


def test_a_changed_config_keeps_the_baselines_that_mean_the_same(rng):
    def baselines():
        outcome = world.value("baseline_outcome", outcome="saved", unit="minutes")
        return world.value("baseline", metric="accuracy"), world.value("baseline", metric="f1"), outcome

    world = healthy(rng, 4, model(outcomes=[SAVED], drift={"baseline": "1d"})).run(2 * DAY)
    accuracy, _, saved = baselines()
    assert saved == pytest.approx(3 * accuracy)
    drift = {"baseline": "1d", "watch": ["accuracy", "f1"], "false_pages_per_month": 1}
    world.restart(model(outcomes=[SAVED], segments=["country"], drift=drift))
    assert baselines() == (accuracy, None, saved)
    world.restart(model(outcomes=[SAVED | {"value": SAVED["value"].replace("3", "1")}], drift=drift))
    assert baselines() == (accuracy, None, None)
    world.run(4 * DAY)
    assert baselines() == (accuracy, pytest.approx(0.873, abs=0.03), pytest.approx(0.92, abs=0.02))
    assert not world.told("ModelOutcomeDrift")


def eventful(rng):
    times = arrivals(rng, 24, 1.5).round()  # Many ties.
    new = rng.random(len(times)) < during(times, 16 * DAY, 18 * DAY, 0.1, 0)
    columns = binary(rng, times, np.where(new, 0.5, during(times, 9 * DAY, 10 * DAY, 0.25, 0.08)))
    columns["score"] = (columns["prediction"] + rng.random(len(times)).round(1)) / 2
    columns["segment:version"] = np.where(new, b"2", b"1")
    labelled_at = times + rng.integers(0, 30, len(times))
    return events(times, columns, labelled_at, (labelled_at < 20 * DAY) | (labelled_at > 20.2 * DAY))


@pytest.mark.parametrize("labels", [{}, {"default": 0, "wait": "2d"}])
def test_results_depend_on_neither_batching_nor_restarts(rng, tmp_path, labels):
    def results(world):
        alerts = ("ModelDrift", "ModelOutcomeDrift", "ModelLabelsMissing", "ModelSilent")
        told = [(t.time, t.since, t.summary) for alert in alerts for t in world.told(alert)]
        return told, [round(world.value("baseline", metric=name), 9) for name in ("accuracy", "auroc")]

    stream, settings = eventful(rng), model(outcomes=[SAVED], labels=labels)
    end = 24 * DAY if not labels else 20 * DAY  # An outage takes back pairs that were already judged.
    whole = World(settings, *stream).run(end, every=end)
    assert whole.states()[:3] == ["firing", "resolved", "firing"]
    pieces = World(settings, *stream, path=tmp_path)
    while pieces.now < end:
        pieces.run(min(pieces.now + rng.choice([0.3, 7, 200, 1100]), end), ahead=5 * HOUR).restart()
    assert results(pieces) == results(whole)


def test_summaries_of_shards_give_what_the_whole_does(rng):
    times = arrivals(rng, 9)
    predictions, labels = events(times, binary(rng, times, during(times, 8 * DAY, np.inf, 0.2, 0.08)))
    pairs = (
        predictions | labels | {"at": labels["time"], "known": labels["time"], "sign": np.ones(len(times))}
    )
    config = parse_config({"models": [model()]}).models[0]
    with Store() as store:
        whole, merged = (DriftWatcher(config, store.shelf(name)) for name in ("whole", "merged"))
        whole.observe(Changes(pairs=pairs))
        for shard in range(4):
            merged.absorb(
                unpack(pack(summarise(config, Changes(pairs=take(pairs, pairs["key"] % 4 == shard)))))
            )
        (page,) = whole.advance(int(micros(9 * DAY)))
        assert merged.advance(int(micros(9 * DAY))) == [page]


@pytest.mark.parametrize("name", ["test.csv", "test.parquet"])
def test_a_reference_file_covers_the_first_day(rng, tmp_path, name):
    frame = pl.DataFrame(binary(rng, np.zeros(3000))).sort("label")
    frame = frame.with_columns(score=(pl.col("prediction") + rng.random(3000)) / 2)
    (frame.write_csv if name.endswith("csv") else frame.write_parquet)(tmp_path / name)
    settings = model(outcomes=[SAVED], drift={"reference": str(tmp_path / name)})
    settings["predictions"] |= {"where": {"env": "prod"}, "fields": {"prediction": "output.decision"}}
    world = healthy(rng, 1, settings, error=lambda t: during(t, 6 * HOUR, 12 * HOUR, 0.3, 0.08))
    accuracy = (frame["label"] == frame["prediction"]).mean()
    assert world.value("baseline", metric="accuracy") == pytest.approx(accuracy)
    assert world.value("baseline", metric="auroc") == pytest.approx(0.92, abs=0.02)
    assert world.run(9 * HOUR).states() == ["firing"]
    assert world.restart().run(11 * HOUR).states() == ["firing"]
    assert world.run(DAY).states() == ["firing", "resolved"]


def test_a_reference_file_may_be_shaped_like_the_events(tmp_path, caplog):
    rows = [f'{{"out": {{"class": "Cat"}}, "truth": "{"cat" if i % 4 else "dog"}"}}' for i in range(200)]
    (tmp_path / "test.jsonl").write_text("\n".join([*rows, '{"out": {"class": "Cat"}, "truth": {}}']))
    settings = model(
        "multiclass", {"fields": {"label": "truth"}}, drift={"reference": str(tmp_path / "test.jsonl")}
    )
    settings["predictions"]["fields"] = {"prediction": "out.class"}
    world = World(settings)
    assert world.value("baseline", metric="accuracy") == 0.75
    assert len(read_reference(world.pipeline.config).labels["label"]) == 200
    assert caplog.text.count("1 event left out of the baseline. Line 201") == 1


@pytest.mark.parametrize(
    ("drift", "content", "message"),
    [
        ({"watch": ["recal"]}, "", r"drift.watch\[0\].*Did you mean 'recall'"),
        ({"watch": "pairs"}, "", "not a measure of quality"),
        ({"watch": []}, "", "drift: false"),
        ({"since": "last week"}, "", "is not a date"),
        ({"baseline": "5s"}, "", "too short"),
        ({"reference": "absent.csv"}, "", "there is no file"),
        ({}, "prediction,label\n1,1\n0,0\n", "drift.reference.*2 rows are too few"),
        ({}, "prediction,truth\n1,1\n0,0\n", "drift.reference.*no row has both"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, drift, content, message):
    (path := tmp_path / "test.csv").write_text(content)
    with pytest.raises(ConfigError, match=message):
        parse_config({"models": [model(drift=drift or {"reference": str(path)})]})
