"""`monitor check` names the likely cause, and the setting that it proposes mends it."""

import re
import time
from pathlib import Path

import pytest
import yaml

from tests.events.decoding import NOW, model

PREDICTIONS = [{"id": f"a{i}", "timestamp": NOW + i, "score": i / 100, "amount": 5} for i in range(100)]
LABELS = [{"id": f"a{i}", "timestamp": NOW + i + 3600, "label": i % 2} for i in range(100)]


def changed(events, **changes):
    """A change is a value, a function of the event's number, or None to leave the field out."""
    rows = [
        event | {k: v(i) if callable(v) else v for k, v in changes.items()} for i, event in enumerate(events)
    ]
    return [{key: value for key, value in row.items() if value is not None} for row in rows]


@pytest.fixture
def check(cli, save):
    def check(predictions, labels, config, status):
        Path("c.yaml").write_text(yaml.safe_dump({"models": [config]}))
        inputs = ["-i", f"p={save('p.jsonl', predictions)}", "-i", f"l={save('l.jsonl', labels)}"]
        return cli("check", "-c", "c.yaml", *inputs, status=status).stdout

    return check


def test_a_sound_config_shows_what_joins(check):
    said = check(PREDICTIONS, LABELS, model(), 0)
    assert "100 predictions in p.jsonl, from 2026-03-01 00:00 to 2026-03-01 00:01 UTC." in said
    assert "100 of 100 labels join a prediction, typically 1 hour after it." in said


MENDABLE = {
    "only the labels' ids have the prefix 'txn:'": (PREDICTIONS, changed(LABELS, id="txn:a{}".format)),
    "only the predictions' ids have the prefix 'a'": (PREDICTIONS, changed(LABELS, id=int)),
    "only the labels' ids have the suffix '-eu'": (PREDICTIONS, changed(LABELS, id="a{}-eu".format)),
    "letter case": (PREDICTIONS, changed(LABELS, id="A{}".format)),
    "their spaces": (PREDICTIONS, changed(LABELS, id="a{} ".format)),
    "their dashes": (changed(PREDICTIONS, id="{0}-{0}".format), changed(LABELS, id="{0}{0}".format)),
    "as text with zeros": (changed(PREDICTIONS, id="{:05d}".format), changed(LABELS, id=int)),
    "like 007 or 7.0": (changed(PREDICTIONS, id=int), changed(LABELS, id="{}.0".format)),
    "the labels' `order.ref` matches the predictions' `id`": (
        PREDICTIONS,
        changed(LABELS, id=lambda i: 7000 + i * i, order=lambda i: {"ref": f"a{i}"}),
    ),
    "are up to 20 days away from it, and `wait` is 7 days": (
        PREDICTIONS,
        changed(LABELS, timestamp=lambda i: NOW + i + 20 * 86400),
    ),
    "there is no text or number at `id`": (changed(PREDICTIONS, id=None, requestId="a{}".format), LABELS),
    "there is no `timestamp`": (PREDICTIONS, changed(LABELS, timestamp=None, created_at=NOW)),
    "there is no `label`": (PREDICTIONS, changed(LABELS, label=None, churned=lambda i: i % 2 == 0)),
    "there is no `prediction` or `score`": (
        changed(PREDICTIONS, score=None, out={"proba": [0.3, 0.7]}),
        LABELS,
    ),
    "It holds probabilities": (changed(PREDICTIONS, score=None, prediction=lambda i: i / 101), LABELS),
    "The records are wrapped": (
        PREDICTIONS,
        [{"op": "c", "after": row, "source": {"ts_ms": 1}} for row in LABELS],
    ),
    "Each record holds several": ([{"rows": PREDICTIONS}], LABELS),
    "No prediction has a usable `amount`": (changed(PREDICTIONS, amount=None, order={"Amount": 3}), LABELS),
}


@pytest.mark.parametrize("cause", MENDABLE)
def test_the_proposed_setting_mends_it(check, cause):
    config = model(features=["amount"])
    said = check(*MENDABLE[cause], config, 1)
    assert cause in said
    for keys, value in re.findall(r"`((?:predictions|labels)\.[\w.]+): ([^`]+)`", said):
        *above, key = keys.split(".")
        section = config
        for name in above:
            section = section.setdefault(name, {})
        section[key] = yaml.safe_load(value)
    assert "100 of 100 labels join" in check(*MENDABLE[cause], config, 0)


EXPLAINED = {
    "they look unlike. A prediction has 'a0' and such a label '\\x1b[2J0'": (
        {},
        {"id": "\x1b[2J{0}".format, "label": 0},
        {"predictions": {"fields": {"id": ["id", "$index"]}}},
    ),
    "Their predictions are older than the input": ({}, {"id": lambda i: f"a{i + 500}"}, {}),
    "`model` is 'xgb'. Give the model that name": ({"model": "xgb"}, {}, {}),
    "`where` wants 'prod', but `env` is 'production'": (
        {"env": "production"},
        {},
        {"predictions": {"where": {"env": "prod"}}},
    ),
    "but `env` is never there": ({}, {}, {"labels": {"where": {"env": "prod"}}}),
    "is not 0 or 1 (see `classes` and `positive`). It holds 'yes'": ({}, {"label": "yes"}, {}),
    "Every label is positive": ({}, {"label": 1}, {}),
    "No prediction is primary": ({"shadow": True}, {}, {}),
    "The labels are from 1970": ({}, {"timestamp": 20260301}, {}),
}


@pytest.mark.parametrize("cause", EXPLAINED)
def test_the_cause_is_named(check, cause):
    predictions, labels, settings = EXPLAINED[cause]
    assert cause in check(
        changed(PREDICTIONS, **predictions), changed(LABELS, **labels), model(**settings), 1
    )


def test_an_id_that_every_event_shares(check):
    assert "1,100 predictions have the id 'shop'" in check(
        changed(PREDICTIONS, id="shop") * 11, LABELS, model(), 1
    )


def test_live_topics(cli, kafka):
    scores, verdicts, now = kafka.topic(partitions=1), kafka.topic(partitions=1), time.time()

    def check(*more, status, labels=verdicts):
        config = {
            "kafka": kafka.config,
            "models": [model(predictions={"topic": scores}, labels={"topic": labels})],
        }
        Path("c.yaml").write_text(yaml.safe_dump(config))
        return cli("check", "-c", "c.yaml", "--live", *more, status=status).output

    assert f"There is no prediction in topic {scores}" in check(status=1)
    kafka.produce(scores, [b"{broken", None, *changed(PREDICTIONS, timestamp=None)], partition=0)
    kafka.produce(verdicts, changed(LABELS, timestamp=now + 60)[:10], partition=0)
    said = check(status=0)
    assert "100 of all 102 records can be read; 1 have no value" in said
    assert "1 of 102 cannot be read: the record is not JSON" in said
    assert "10 of 10 labels join a prediction" in said
    assert "Their predictions may be outside the sample" in check("--records", "20", status=0)
    kafka.produce(verdicts, changed(LABELS, timestamp=now + 5 * 3600), partition=0)
    assert "100 labels are over an hour in the future" in check(status=1)
