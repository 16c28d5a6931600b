"""`monitor init`, then the command that it says to run next, with no edit between them."""

import json
import re
import shlex
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from monitor.config.load import load_config
from monitor.onboarding.writing import scalar
from monitor.times import DAY, HOUR, iso
from tests.events.decoding import NOW, by_topic
from tests.events.formats import formats, make_requests
from tests.events.registry import MockRegistry
from tests.support.service import Series

N = 400
_rng = np.random.default_rng(5)
SCORES = _rng.random(N).round(4).tolist()
TRUTHS = (_rng.random(N) < SCORES).astype(int).tolist()
CHANCES = _rng.dirichlet([1, 1, 1], N)
CLASSES = [int(_rng.choice(3, p=p)) for p in CHANCES]
TIMES = [NOW + 600 * i for i in range(N)]
AUROC = pytest.approx(metrics.roc_auc_score(TRUTHS, SCORES), abs=1e-3)


@pytest.fixture
def init(cli):
    """Gives the first model's config, and a function for the figures of `all`."""

    def init(*arguments, at=()):
        step = shlex.split(cli("init", *arguments).stderr.splitlines()[-1])
        assert step[:2] == ["monitor", "replay"], Path("monitor.yaml").read_text()
        series = Series(cli(*step[1:], "--format", "prometheus", *at).stdout)
        config = load_config(Path("monitor.yaml")).models[0]
        return config, lambda name, **labels: series.total(f"model_{name}", window="all", **labels)

    return init


def flat(**changes):
    columns = {
        "id": [f"r{i}" for i in range(N)],
        "timestamp": TIMES,
        "score": SCORES,
        "label": TRUTHS,
    } | changes
    return pl.DataFrame({name: values for name, values in columns.items() if values is not None})


def test_a_spreadsheet_with_its_own_names(init):
    days = [time.strftime("%d.%m.%Y %H:%M", time.gmtime(NOW + 7200 * i)) for i in range(N)]
    columns = {
        "Order No": range(N),
        "Date": days,
        "Fraud Probability": SCORES,
        "Is Fraud": TRUTHS,
        "Year": np.linspace(2000, 2020, N),
    }
    frame = pl.DataFrame(columns | {"Country": ["NA", "DE"] * (N // 2), "Amount": SCORES[::-1]})
    frame.write_csv("my scores.csv", separator=";", decimal_comma=True)
    config, figure = init("my scores.csv")
    assert (figure("auroc"), figure("segment_pairs", value="NA")) == (AUROC, N / 2)
    assert (config.name, config.features, config.windows) == (
        "my-scores",
        ["Amount"],
        ["7d", "30d", "90d", "all"],
    )


def test_nested_predictions_and_late_labels_that_number_their_own_rows(init, save):
    predictions = [
        {
            "request": {"id": 1000 + i, "userId": i % 9, "device": "ab"[i % 2]},
            "servedAt": iso(t * 10**6),
            "modelVersion": "v7",
            "output": {"probabilities": [1 - s, s]},
        }
        for i, (t, s) in enumerate(zip(TIMES, SCORES, strict=True))
    ]
    labels = [
        {
            "id": 1000 + (i * 7) % N,
            "request_id": 1000 + i,
            "created_at": (t + 20 * 86400) * 1000,
            "outcome": ["kept", "left"][y],
        }
        for i, (t, y) in enumerate(zip(TIMES, TRUTHS, strict=True))
    ]
    config, figure = init(f"scores={save('p.jsonl', predictions)}", save("l.jsonl", labels))
    assert (figure("auroc"), figure("segment_pairs", segment="version", value="v7")) == (AUROC, N)
    assert (config.positive, config.labels.wait, config.segments, config.topics) == (
        "left",
        30 * DAY,
        ["device"],
        ["scores", "l"],
    )


def test_labels_that_are_all_positive_get_a_default(init):
    flat(label=None).write_parquet("p.parquet")
    flat(score=None, timestamp=[t + 1200 for t in TIMES]).filter(label=1).write_csv("l.csv")
    config, figure = init("p.parquet", "l.csv", at=("--at", "2026-04-01"))
    assert (figure("pairs"), figure("auroc"), config.labels.wait) == (N, AUROC, HOUR)


@pytest.mark.parametrize("spell", ["txn-r{}".format, "R{}".format, "r{}/eu".format])
def test_ids_that_are_spelled_differently_are_mended(init, spell):
    flat(label=None).write_csv("p.csv")
    flat(score=None, id=list(map(spell, range(N)))).write_csv("l.csv")
    assert init("p.csv", "l.csv")[1]("auroc") == AUROC


def test_a_label_is_known_by_the_scores_name_and_never_picked_from_equals(cli, init):
    both = {"score": None, "label": None, "is_mobile": TRUTHS[::-1]}
    flat(**both, is_late=TRUTHS, risk=SCORES).write_csv("e.csv")
    assert "not clear which field is the label" in cli("init", "e.csv", status=1).output
    flat(**both, churned=TRUTHS, churn_score=SCORES).write_csv("e.csv")
    assert init("e.csv")[1]("auroc") == AUROC


def test_labels_that_are_no_class_leave_a_model_binary(init):
    flat(label=[*map(str, TRUTHS[:-9]), *["pending"] * 9]).write_csv("e.csv")
    config, figure = init("e.csv")
    assert (config.task, figure("pairs")) == ("binary", N - 9)


def test_rows_with_no_id_and_probabilities_named_prediction(init):
    flat(id=None, score=None, timestamp=[NOW] * N, prediction=SCORES).write_csv("both.csv")
    assert init("both.csv")[1]("auroc") == AUROC


def test_one_file_with_events_of_each_kind_and_batches(init, save):
    events = flat(label=None).to_dicts() + flat(score=None, timestamp=[t + 60 for t in TIMES]).to_dicts()
    assert init(save("mixed.jsonl", events))[1]("auroc") == AUROC
    rows = flat(label=None, timestamp=None).to_dicts()
    batches = [{"timestamp": TIMES[i], "items": rows[i : i + 4]} for i in range(0, N, 4)]
    assert (
        init(save("batches.jsonl", batches), save("l.jsonl", flat(score=None).to_dicts()), "--force")[1](
            "auroc"
        )
        == AUROC
    )


@pytest.mark.parametrize("form", ["columns", "object", "array"])
def test_multiclass_probabilities(init, save, form):
    names = ["bug", "other", "refund ${X}"]
    shapes = {
        "columns": lambda p: {f"p_{name}": x for name, x in zip(names, p, strict=True)},
        "object": lambda p: {"probs": dict(zip(names, p, strict=True))},
        "array": lambda p: {"proba": p},
    }
    events = flat(score=None, label=[names[i] for i in CLASSES]).to_dicts()
    path = save(
        "e.jsonl", [event | shapes[form](p) for event, p in zip(events, CHANCES.tolist(), strict=True)]
    )
    assert init(path)[1]("log_loss") == pytest.approx(metrics.log_loss(CLASSES, CHANCES))


def test_forecasts_by_store_and_horizon(init):
    days = [iso((NOW + 86400 * (i // 4)) * 10**6)[:10] for i in range(N)]
    actuals = pl.DataFrame(
        {
            "sku_id": [i // 4 for i in range(N)],
            "store": list("abcd") * (N // 4),
            "date": days,
            "actual": range(N),
        }
    )
    actuals.write_csv("l.csv")
    actuals.with_columns(forecast=pl.col("actual") + 2.5).drop("actual").write_csv("p.csv")
    config, figure = init("p.csv", "l.csv")
    assert (config.task, figure("pairs"), figure("mae")) == ("regression", N, 2.5)

    forecasts = [flat(score=None, label=None, horizon=[h] * N, y_pred=np.arange(N) + h / 2) for h in (24, 1)]
    pl.concat(forecasts).write_csv("p.csv")
    flat(score=None, label=range(N)).write_csv("l.csv")
    _, figure = init("p.csv", "l.csv", "--force")
    assert (figure("pairs"), figure("mae"), figure("segment_mae", value="24")) == (N, 0.5, 12)


def test_each_model_that_the_events_name_gets_its_own_task(init, save):
    churn = flat(model=["churn"] * N)
    eta = flat(id=range(N), model=["eta: v2"] * N, score=None, prediction=SCORES, label=np.array(SCORES) + 3)
    events = churn.to_dicts() + eta.to_dicts()
    predictions = [{k: v for k, v in event.items() if k != "label"} for event in events]
    labels = [{k: event[k] for k in ("id", "timestamp", "label", "model")} for event in events]
    _, figure = init(save("p.jsonl", predictions), save("l.jsonl", labels))
    assert (figure("auroc", model="churn"), figure("mae", model="eta: v2")) == (AUROC, pytest.approx(3))
    assert (
        init(save("one.jsonl", churn.to_dicts()), "--name", "mine", "--force")[1]("auroc", model="mine")
        == AUROC
    )


@pytest.mark.parametrize(
    "columns",
    [
        {"amount": range(N)},
        {"label": CLASSES, "prediction": CLASSES},
        {"label": SCORES, "prediction": SCORES},
    ],
)
def test_the_commented_examples_work_once_uncommented(cli, columns):
    flat(**columns).write_csv("e.csv")
    text = re.sub(r"(?m)^( *)# (?=outcomes:|alert|  )", r"\1", cli("init", "e.csv", "-o", "-").stdout)
    Path("full.yaml").write_text(text)
    config = load_config(Path("full.yaml"))
    assert (
        len(config.models[0].outcomes),
        len(config.models[0].alerts),
        len(config.alerting.alertmanagers),
    ) == (1, 1, 1)


@pytest.mark.parametrize(
    "name",
    ["007", "1e3", "true", "Null", "a: b #c", '"\\', "two\nlines", "${HOME}", "東京", "24h", "- x", "a:1"],
)
def test_any_text_reads_back_as_it_is(tmp_path, name):
    (path := tmp_path / "c.yaml").write_text(
        f"models: [{{task: binary, predictions: {{topic: p}}, labels: {{topic: l}}, name: {scalar(name)}}}]"
    )
    assert load_config(path).models[0].name == name


def test_what_cannot_be_guessed_is_asked_for_and_nothing_is_overwritten(cli, init):
    flat(label=None, z=TRUTHS).write_csv("e.csv")
    assert (
        "--field label=PATH. The fields are: id, timestamp, score, z."
        in cli("init", "e.csv", status=1).output
    )
    assert "For a topic, add --bootstrap-servers" in cli("init", "scores", status=1).output
    assert init("e.csv", "--field", "label=z")[1]("auroc") == AUROC
    assert "exists already" in cli("init", "e.csv", status=1).output
    assert "is also a sample" in cli("init", "e.csv", "-o", "e.csv", "--force", status=1).output


def test_topics_in_each_wrapping_need_no_edit(cli, kafka):
    requests = make_requests(15, round(time.time() - 600) * 1000)
    with MockRegistry() as registry:
        shapes = formats(registry)
        alike = {
            "Flat JSON",
            "Nested JSON",
            "Batches",
            "One topic",
            "Protobuf",
            "JSON Schema",
        }  # As files or Avro.
        for title in sorted(shapes.keys() - alike - {"Several topics", "Parallel arrays"}):
            records = [
                r
                for request in requests
                for r in shapes[title].predictions(request) + shapes[title].labels(request)
            ]
            topics, producer = (
                {name: kafka.topic(partitions=1) for name in by_topic(records)},
                kafka.producer(),
            )
            for topic, value, key, headers, at in records:
                producer.produce(topics[topic], value, key, headers=list(headers), timestamp=at or 0)
            assert producer.flush(60) == 0
            Path("top.yaml").write_text(
                json.dumps({"kafka": kafka.config})[1:-1] + f"\nschema_registry: {{url: '{registry.url}'}}"
            )
            said = cli("init", *topics.values(), "--connection", "top.yaml", "--force").stderr
            assert "60 of 60 labels join a prediction" in said, title + Path("monitor.yaml").read_text()
            assert said.endswith("monitor run --config monitor.yaml\n"), title
