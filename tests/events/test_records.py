"""Which model gets a record, and why a record is refused."""

import pytest

from monitor.events.parsing import JsonParser
from tests.events.decoding import NOW, decode, model, reasons

GOOD = b'{"id": 1, "score": 0.5}'


def dealt(decoded, side="predictions"):
    found = {name: getattr(batch, side) for name, batch in decoded.batches.items()}
    return {name: columns["record"].tolist() for name, columns in found.items() if columns}


def test_an_event_is_for_the_model_that_it_names_or_else_for_all():
    values = [{"id": 1, "score": 0, "model": name} for name in ("a", None, "b", "other", "a")]
    decoded = decode(values, model(name="a"), model(name="b", threshold=0.2))
    assert dealt(decoded) == {"a": [0, 1, 4], "b": [1, 2]}
    assert decoded.unrouted == {"other_model": 1}


def test_where_takes_any_listed_value_at_every_path_whatever_its_type():
    config = model(predictions={"where": {"env": ["prod", "canary"], "meta.tier": 1, "live": True}})
    base = {"id": 1, "score": 0, "env": "prod", "meta": {"tier": "1"}, "live": "True"}
    decoded = decode([base, base | {"env": "canary"}, base | {"env": "test"}, base | {"meta": 3}], config)
    assert (dealt(decoded), decoded.unrouted) == ({"m": [0, 1]}, {"filtered": 2})


def test_a_where_on_the_model_lets_it_go_by_another_name():
    values = [{"id": 1, "score": 0, "model": name} for name in ("xgb-3", "m")]
    assert dealt(decode(values, model(predictions={"where": {"model": "xgb-3"}}))) == {"m": [0]}


@pytest.mark.parametrize("by", ["model", "shop"])
def test_500_models_parse_each_record_once(by, monkeypatch):
    parsed, parse = [], JsonParser.parse
    monkeypatch.setattr(
        JsonParser, "parse", lambda self, records: parsed.extend(records) or parse(self, records)
    )
    models = [
        model(name=f"m{i}", predictions={"where": {"shop": f"m{i}"} if by == "shop" else {}})
        for i in range(500)
    ]
    decoded = decode([{"id": i, "score": 0, by: f"m{i % 500}"} for i in range(1000)], *models)
    assert dealt(decoded) == {f"m{i}": [i, i + 500] for i in range(500)}
    assert len(parsed) == 1000


def test_a_topic_with_both_kinds_counts_only_what_is_neither():
    config = model(predictions={"where": {"env": "prod"}}, labels={"topic": "p"})
    events = [
        {"score": 1, "env": "prod"},
        {"label": 1},
        {"score": 1, "label": 0, "env": "prod"},
        {"score": 1},
        {},
    ]
    decoded = decode([{"id": 1} | event for event in events], config)
    assert (dealt(decoded), dealt(decoded, "labels")) == ({"m": [0, 2]}, {"m": [1, 2]})
    assert decoded.batches["m"].invalid == {("label", "no_label"): 1}


def test_a_broken_record_costs_only_itself_and_is_never_quoted():
    values = [
        b'{"id": "secret',
        GOOD,
        b"[]",
        b"null",
        b"\xff\xfe",
        None,
        b"",
        GOOD + GOOD,
        b"\xef\xbb\xbf" + GOOD,
    ]
    decoded = decode(values)
    assert dealt(decoded) == {"m": [1, 8]}
    assert reasons(decoded) == {0: "not_json", 2: "not_object", 3: "not_object", 4: "not_json", 7: "not_json"}
    assert decoded.batches["m"].invalid == {("prediction", "not_json"): 3, ("prediction", "not_object"): 2}
    assert decoded.unrouted == {"tombstone": 2}
    assert decoded.times[1] == NOW * 10**6
    assert "secret" not in str(decoded.rejections)


def nested(depth):
    return b'{"id": 1, "score": 0, "x": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


def test_the_limits_on_size_and_nesting_are_exact():
    brackets_in_text = b'{"id": 1, "score": 0, "x": "\\"' + b"[" * 500 + b'"}'
    wide = b'{"id": 1, "score": 0, "x": [' + b"[]," * 500 + b"[]]}"
    values = [nested(64), nested(65), nested(1_000_000), brackets_in_text, wide]
    decoded = decode([*values, GOOD.ljust(4 * 2**20), GOOD.ljust(4 * 2**20 + 1)])
    assert reasons(decoded) == {1: "too_deep", 2: "too_deep", 6: "too_large"}
    assert decoded.batches["m"].invalid == {("prediction", "too_deep"): 2, ("prediction", "too_large"): 1}
    lowered = decode([nested(3), nested(4), GOOD.ljust(51)], limits={"nesting": 3, "record_bytes": 50})
    assert reasons(lowered) == {1: "too_deep", 2: "too_large"}


def test_json_in_a_string_that_is_endlessly_deep_is_no_value():
    decoded = decode([{"body": "[" * 1_000_000}], model(predictions={"root": "body"}))
    assert reasons(decoded) == {0: "no_prediction"}


def test_a_long_text_is_not_copied_for_each_item_of_a_batch():
    config = model(predictions={"fields": {"id": ["id", "$index"], "score": "scores[*]"}})
    decoded = decode([{"id": "x" * 1_000_000, "scores": [0] * 20_000}], config)
    assert decoded.batches["m"].invalid == {("prediction", "no_id"): 20_000}
