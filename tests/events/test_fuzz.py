"""Damaged records, paths, formulas and configs. FUZZ_ROUNDS makes the run longer, and FUZZ_SEED another."""

import json
import os
import random
import re
from contextlib import suppress

import numpy as np
import pytest
import yaml

from monitor.config.load import load_config
from monitor.errors import ConfigError
from monitor.events.decoder import Decoder
from monitor.events.formula import Formula
from monitor.events.mapping import STANDARD
from monitor.events.sql.functions import NAMES
from tests.events.decoding import NOW, Records, as_lists, by_topic, decoder, model, record
from tests.events.formats import formats, make_requests, model_of, recipes

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 1))
pytestmark = [pytest.mark.timeout(300 * ROUNDS), pytest.mark.filterwarnings("error::RuntimeWarning")]
TIMES = [
    NOW,
    NOW * 10**9,
    "2026-03-01",
    "2026-03-01T00:00:60Z",
    "2026-03-01 00:00:00.5",
    "2026-03-01T00:00:00Z",
]
ODD = [
    *TIMES,
    *(None, True, False, 0, 1, -1, 0.5, 2**63, -(2**63), 10**400, 1e308, float("nan"), float("-inf")),
    *("", " ", "1", "0.5", "1e999", "nan", "٣", "²", "\ud800", "\0", "a\nb", "x" * 2000, "9" * 5000),
    *("{", "[1,", '{"id": 1}', "[*]", "9999-12-31T23:59:59-23:00", "2026-02-30 1:2:3", "-0"),
    *([], {}, [[]], [None, 1], [0.5, 0.5], {"a": 1}, {"a": 0.5, "b": 0.5}),
    *({"shape": [0], "data": []}, {"shape": [-1, -1], "data": [1]}),
]


@pytest.fixture
def rng():
    return random.Random(int(os.environ.get("FUZZ_SEED", 1)))


def damaged(rng, value):
    """With one part, at any depth, replaced."""
    if isinstance(value, dict | list) and value and rng.random() < 0.9:
        key, copy = rng.choice(list(value) if isinstance(value, dict) else range(len(value))), value.copy()
        copy[key] = damaged(rng, value[key])
        return copy
    return rng.choice(ODD)


def damaged_bytes(rng, data):
    if data and rng.random() < 0.6:
        with suppress(ValueError):
            return json.dumps(damaged(rng, json.loads(data))).encode()
    start = rng.randrange(len(data or b"") + 1)
    rest = (data or b"")[start + rng.choice([0, 1, 3, 1000]) :]
    return (data or b"")[:start] + rng.randbytes(rng.randrange(3)) + rest


def events_of(decoded, position):
    """All that was made of one record. A missing value is left out, as its whole column may be."""
    found = [(r.model, r.kind, r.reason) for r in decoded.rejections if r.record == position]
    for name, batch in sorted(decoded.batches.items()):
        for columns in (batch.predictions, batch.labels):
            lists = as_lists(columns)
            for row in (i for i, own in enumerate(lists.pop("record", ())) if own == position):
                cells = {key: cells[row] for key, cells in lists.items() if cells[row] not in (None, b"")}
                found.append((name, {k: v for k, v in cells.items() if v or not k.startswith("p:")}))
    return found


def assert_independent(reader, records):
    together = reader.decode(Records(records))
    for i, one in enumerate(records):
        assert events_of(together, i) == events_of(reader.decode(Records([one])), 0), one


def test_in_every_format_a_record_means_the_same_whatever_its_neighbours(rng, registry):
    requests, page = make_requests(3, NOW * 1000), recipes()
    for title, shape in [*formats(registry).items(), *list(formats(registry, header=True).items())[-3:]]:
        framing = (
            {"schema_registry": {"url": registry.url}} if title in ("Avro", "Protobuf", "JSON Schema") else {}
        )
        reader = decoder(model_of("m", page[title]), **framing)
        sound = [r for request in requests for r in shape.predictions(request) + shape.labels(request)]
        for _ in range(3 * ROUNDS):
            records = [
                rng.choice(
                    [
                        one,
                        one._replace(value=damaged_bytes(rng, one.value)),
                        one._replace(value=damaged_bytes(rng, one.value), key=damaged_bytes(rng, one.key)),
                        one._replace(headers=[(k, damaged_bytes(rng, v)) for k, v in one.headers]),
                    ]
                )
                for one in sound
            ]
            for group in by_topic(records).values():
                assert_independent(reader, group.records)


def test_any_value_in_any_field_of_any_task(rng):
    outcome = {"name": "o", "unit": "u", "value": "x * (s = 'a')"}
    common = {"segments": ["s"], "features": ["x"], "outcomes": [outcome], "labels": {"topic": "p"}}
    reader = decoder(
        model("binary", "b", {"primary": "x > 0"}, timezone="Asia/Tokyo", **common),
        model("regression", "r", {"where": {"s": ["a", 1]}}, **common),
        model("multiclass", "m", classes=["a", "b"], **common),
        model("multiclass", "o", {"timestamp_format": "%Y-%m-%d"}, ordered=True, **common),
    )
    names = [*STANDARD["prediction"], "label", "x", "s"]
    for _ in range(60 * ROUNDS):
        base = {
            "id": "a",
            "timestamp": rng.choice(TIMES),
            "prediction": 1,
            "label": 1,
            "x": 1,
            "s": "a",
        }
        chosen, values = rng.sample(names, 2), rng.sample(ODD, rng.randint(1, 4))
        events = [
            base | {name: rng.choice(values) for name in chosen if rng.random() < 0.7} for _ in range(6)
        ]
        assert_independent(reader, list(map(record, events)))


def test_a_damaged_timestamp_means_the_same_whatever_its_neighbours(rng):
    reader = decoder(model(timezone="Europe/Berlin"))
    for _ in range(40 * ROUNDS):
        sound = str(
            rng.choice([*TIMES, NOW + 0.5, "2026-03-29T02:30:00", "2026-10-25T02:30:00.123456789+0100"])
        )
        cuts = [rng.randrange(len(sound) + 1) for _ in range(8)]
        texts = [
            sound[:i] + rng.choice(["", *"0369 +-:.,TtZze"]) + sound[i + rng.randrange(2) :] for i in cuts
        ]
        assert_independent(reader, [record({"id": 1, "score": 1, "timestamp": t}) for t in [sound, *texts]])


def test_a_path_is_refused_or_can_be_followed_in_anything(rng):
    steps = [".a", ".b", ".0", "[0]", "[-1]", "[*]", "[a=1]", ".'", '."a"', ".remove('a')", ".remove("]
    steps += [".base64()", ".connect()", ".captured()", ".positive()", ".lower()", ".number()"]
    steps += [" | a", " | $", "[", "]", "..", " ", "$", ".\\", ".é", ".payload", ".schema", "[99999999999]"]
    starts, accepted = ["a", "b", "$", "$key", "$headers", "$index", "$topic", "", "$x"], 0

    def path():
        return rng.choice(starts) + "".join(rng.choices(steps, k=rng.randrange(4)))

    for _ in range(400 * ROUNDS):
        side = {
            "fields": {name: path() for name in rng.sample(["id", "score", "timestamp", "x", "model"], 2)}
        }
        side |= rng.choice(
            [{}, {"root": path()}, {"where": {path(): 1}}, {"envelope": rng.choice(["connect", "kserve"])}]
        )
        with suppress(ConfigError):
            reader = decoder(model(predictions=side, features=["x"]))
            sound = {
                "id": 1,
                "score": 1,
                "a": {"a": [{"a": 1}], "b": 1},
                "b": [1, 0],
                "payload": {"a": 1},
                "schema": {},
            }
            assert_independent(reader, [record(json.dumps(damaged(rng, sound)).encode()) for _ in range(4)])
            accepted += 1
    assert accepted > 30 * ROUNDS


def test_a_formula_is_refused_or_gives_numbers(rng):
    leaves = ["a", "b.c", "score", "0", "2", "-1", "1e308", "1e999"]
    leaves += ["'1'", "''", "'a%'", "NULL", "TRUE", '"a"', "*", ""]
    forms = [f"{name}({arguments})" for name in NAMES for arguments in ("@", "@, @")] + [
        "PI()",
        "IF(@, @, @)",
    ]
    forms += 3 * [
        f"@ {operator} @"
        for operator in ("+", "/", "%", "=", "<", "||", "AND", "LIKE", "IS", "IS NOT", ",", "::", ".", "")
    ]
    forms += 4 * ["(@)", "-@", "NOT @", "@ IN (@, @)", "@ BETWEEN @ AND @", "CAST(@ AS TEXT)"]
    forms += 4 * ["CASE @ WHEN @ THEN @ END", "CASE WHEN @ THEN @ ELSE @ END"]
    numbers, texts, accepted = (
        np.array([0, -1.5, 1e300, np.nan]),
        np.array([b"a", b"", b"1", "é".encode()]),
        0,
    )

    def formula(depth):
        return (
            re.sub("@", lambda _: formula(rng.randrange(depth)), rng.choice(forms))
            if depth
            else rng.choice(leaves)
        )

    for _ in range(2000 * ROUNDS):
        text = formula(3)
        try:
            compiled = Formula(text)
        except ValueError:
            continue
        columns = {
            f"{kind}:{name}": texts if kind == "text" else numbers for name, kind in compiled.inputs.items()
        }
        assert not np.isinf(compiled.evaluate(columns | {"score": numbers}, 4)).any(), text
        accepted += 1
    assert accepted > 200 * ROUNDS


def test_a_config_is_refused_by_its_file_name_or_can_decode(rng, tmp_path):
    outcome = {"name": "o", "unit": "u", "value": {"tp": "x", "fp": 1, "fn": 0, "tn": 0}, "per": "x"}
    alert = {"name": "A", "metric": "recall", "below": 0.5, "for": "1m", "segment": {"s": "a"}, "class": "a"}
    sides = {
        "where": {"s": "a"},
        "root": "$",
        "primary": "x > 0",
        "timestamp_format": "%Y",
        "fields": {"id": ["id", "s"]},
    }
    labels = {"wait": "1h", "default": "a", "weight": "x", "envelope": "connect", "topic": ["l"]}
    settings = {
        "classes": ["a", "b"],
        "windows": ["1h"],
        "segments": ["s"],
        "features": ["x"],
        "timezone": "UTC",
    }
    binary = model("binary", "b", sides, labels, positive="a", outcomes=[outcome], alerts=[alert], **settings)
    spread = model(
        "multiclass", "m", {"fields": {"probabilities": {"a": "x", "b": "y"}}}, drift={"watch": ["accuracy"]}
    )
    sound = {
        "models": [binary, spread],
        "limits": {"nesting": 9, "record_bytes": 999, "classes": 9},
        "listen": "127.0.0.1:1",
    }
    sound["kafka"] = {"bootstrap_servers": "localhost:9092", "options": {}}
    path, accepted = tmp_path / "monitor.yaml", 0
    for i in range(120 * ROUNDS):
        part = rng.choice([sound, binary, binary, binary, spread])
        document = damaged(rng, sound) if part is sound else sound | {"models": [damaged(rng, part)]}
        text = yaml.dump(document if i % 4 else sound).encode()
        path.write_bytes(text if i % 4 else damaged_bytes(rng, text))
        try:
            config = load_config(path)
        except ConfigError as error:
            assert str(error).startswith(f"{path}: ")
            continue
        event = record({"id": 1, "s": "a", "x": 1, "prediction": "a", "timestamp": "2026"})
        assert len(Decoder(config.models, config.limits).decode(Records([event])).times) == 1
        accepted += 1
    assert accepted > 10 * ROUNDS
