"""What each field of an event means."""

import json
import random
from datetime import datetime, timedelta

import pytest

from monitor.errors import ConfigError
from monitor.times import SECOND, from_datetime
from tests.events.decoding import NOW, columns, decode, decoder, model, reasons
from tests.events.formats import Record


def keys(*ids, **settings):
    return columns([{"id": id_, "score": 0} for id_ in ids], **settings)["key"]


def test_an_id_is_the_same_as_number_or_text_and_loses_no_digit():
    assert len(set(keys(42, "42", 42.0))) == 1
    assert len(set(keys(42, "042", 0, 2**53, 2**53 + 1, 10**30, 10**30 + 1, "\ud800"))) == 8
    assert keys(10**30 + 1) == keys(str(10**30 + 1))


@pytest.mark.parametrize("id_", [None, "", True, [], {"a": 1}, 1e300, float("nan")])
def test_what_cannot_be_an_id_is_refused(id_):
    assert reasons(decode([{"id": id_, "score": 0}, {"id": 1, "score": 0}])) == {0: "no_id"}


def test_a_composite_id_keeps_its_parts_apart():
    found = keys(
        ["a", "bc"], ["ab", "c"], [1, 2], ["1", "2"], predictions={"fields": {"id": ["id[0]", "id[1]"]}}
    )
    assert (found[0] != found[1], found[2] == found[3]) == (True, True)


SPELLINGS = [
    "2026-03-01T00:00:00Z",
    "2026-03-01T07:00:00+07:00",
    "2026-03-01T07:00:00+0700",
    "2026-02-28T19:00:00.000000000-05:00",
    "2026-03-01 00:00:00",
    "2026-03-01 00:00:00+00",
    "2026-03-01 00:00:00 UTC",
    "2026-03-01T01:00:00+01:00[Europe/Berlin]",
    "2026/3/1 0:00",
    "20260301T000000Z",
    "2026-03-01",
    "Sun, 01 Mar 2026 00:00:00 GMT",
    *(NOW * 1000**i for i in range(4)),
    float(NOW),
    str(NOW * 1000),
]


@pytest.mark.parametrize("first", SPELLINGS)
def test_one_instant_in_every_spelling_whichever_comes_first(first):
    times = columns([{"timestamp": spelling, "score": 0} for spelling in [first] * 20 + SPELLINGS])["time"]
    assert times == [NOW * SECOND] * (20 + len(SPELLINGS))


def test_fractions_and_times_before_1970_are_exact():
    given = [NOW + 0.25, NOW * 10**9 + 1999, "1920-09-26T00:00:00.000001Z", -86400]
    times = columns([{"timestamp": time, "score": 0} for time in given])["time"]
    assert times == [NOW * SECOND + 250_000, NOW * SECOND + 1, -17_994 * 86400 * SECOND + 1, -86400 * SECOND]


@pytest.mark.parametrize("zone", ["", "Z", "-03:30"])
@pytest.mark.parametrize("digits", [0, 3, 6, 9])
def test_many_times_of_one_spelling_are_exact_and_a_day_that_does_not_exist_is_refused(zone, digits):
    rng = random.Random(digits)
    moments = [datetime(1900, 1, 1) + timedelta(seconds=rng.uniform(0, 6e9)) for _ in range(600)]
    texts = [f"{moment:%Y-%m-%dT%H:%M:%S.%f}999"[: 19 + digits + bool(digits)] + zone for moment in moments]
    expected = [from_datetime(datetime.fromisoformat(text)) for text in texts]
    for extra in ([], ["2026-02-30" + texts[0][10:]], ["2026-02-20T25" + texts[0][13:]]):
        assert columns([{"timestamp": text, "score": 0} for text in texts + extra])["time"] == expected


def test_a_time_without_a_zone_is_in_the_models():
    given = ["2026-03-01T01:00:00", "2026-03-01T00:00:00Z", NOW, "2026-03-29T02:30:00", "2026-10-25T02:30:00"]
    times = columns([{"timestamp": time, "score": 0} for time in given], timezone="Europe/Berlin")["time"]
    hours = [(time / SECOND - NOW) / 3600 for time in times]
    assert hours == [
        0,
        0,
        0,
        28 * 24 + 1.5,
        238 * 24 + 0.5,
    ]  # A skipped time, then the first of a repeated one.


def test_only_an_absent_timestamp_takes_the_records():
    given = [None, "yesterday", "01/03/2026", True, "0001-01-01T00:00:00Z", [NOW]]
    values = [{"id": 1, "score": 0, "timestamp": time} for time in given]
    decoded = decode([*values, Record("p", b'{"id": 1, "score": 0}')])
    assert decoded.batches["m"].predictions["time"].tolist() == [NOW * SECOND]
    assert reasons(decoded) == dict.fromkeys(range(1, 6), "bad_timestamp") | {6: "no_timestamp"}


def test_a_timestamp_format_reads_what_would_be_ambiguous():
    found = columns(
        [{"timestamp": "01/03/2026 00:00", "score": 0}], predictions={"timestamp_format": "%d/%m/%Y %H:%M"}
    )
    assert found["time"] == [NOW * SECOND]


def test_a_binary_prediction_comes_from_the_score_only_if_it_is_absent():
    events = [
        {"score": 0.7},
        {"score": "0.69"},
        {"score": 0.1, "prediction": "TRUE "},
        {"score": 7, "prediction": 0.0},
    ]
    found = columns([*events, {"score": float("nan"), "prediction": "1"}], threshold=0.7)
    assert (found["prediction"], found["score"]) == ([1, 0, 1, 0, 1], [0.7, 0.69, 0.1, None, None])
    bad = [{"prediction": 2, "score": 0.9}, {"prediction": 0.9}, {"score": -0.1}, {"score": "high"}, {}]
    found = reasons(decode([{"id": 1} | event for event in bad]))
    assert list(found.values()) == ["bad_prediction"] * 4 + ["no_prediction"]


@pytest.mark.parametrize(("value", "path"), [(0.9, "prediction"), ({"p": 0.9}, "prediction.p")])
def test_a_field_named_prediction_may_be_or_hold_the_score(value, path):
    assert columns([{"prediction": value}], predictions={"fields": {"score": path}})["prediction"] == [1]


def test_classes_match_whatever_their_case_spaces_or_type():
    named = columns(
        [{"prediction": p} for p in ("Fraud ", "OK", "pending")], classes=["ok", "fraud"], positive="FRAUD"
    )
    assert named["prediction"] == [1, 0]
    given = [1, 1.0, "1", True, " 1.0", "007", 7, "É", "e\u0301"]
    found = columns([{"prediction": p} for p in given], task="multiclass")["prediction"]
    assert found == [b"1"] * 5 + [b"007", b"7"] + ["é".encode()] * 2


def test_ordered_classes_and_regression_values_are_finite_numbers():
    events = [{"prediction": p} for p in ("3", 2.0, "high", float("inf"), 1e200, "1_0")]
    assert columns(events, task="multiclass", ordered=True)["prediction"] == [b"3", b"2"]
    assert columns(events, task="regression")["prediction"] == [3, 2]


@pytest.mark.parametrize(
    ("event", "settings"),
    [
        ({"probabilities": {"Cat": 0.25, "dog": "0.75"}}, {}),
        ({"probabilities": '{"dog": 0.75, "cat": 0.25}'}, {}),
        ({"probabilities": [0.75, 0.25]}, {"classes": ["dog", "cat"]}),
        (
            {"a": 0.25, "b": {"c": 0.75}},
            {"predictions": {"fields": {"probabilities": {"cat": "a", "dog": "b.c"}}}},
        ),
    ],
)
def test_probabilities_in_each_form(event, settings):
    found = columns([event], task="multiclass", **settings)
    assert (found["prediction"], found["p:cat"], found["p:dog"]) == ([b"dog"], [0.25], [0.75])


def test_probabilities_that_are_no_distribution_give_only_a_class():
    given = [{"a": 0.5, "b": 0.5}, {"a": 0.2, "b": 0.3}, {"a": 3, "b": -2}, [1, 0]]
    found = columns([{"probabilities": p} for p in given], task="multiclass")
    assert (found["prediction"], found["p:a"]) == ([b"a", b"b"], [0.5, None])


def test_probabilities_make_no_more_columns_than_the_limit_on_classes():
    values = [{"id": i, "probabilities": {f"c{i}": 1.0}} for i in range(50)]
    found = decode(values, model("multiclass"), limits={"classes": 10}).batches["m"].predictions
    assert (sum(name.startswith("p:") for name in found), len(found["key"])) == (10, 50)


def test_shadows_and_other_variants_are_not_primary():
    events = [{"h": 24}, {"h": 24, "shadow": "false"}, {"h": 24, "shadow": True}, {"h": 48.0}, {}]
    sides = {"fields": {"variant": "h"}, "primary": "h = 24"}
    found = columns([{"score": 0} | event for event in events], predictions=sides)
    assert found["primary"] == [True, True, False, False, False]
    assert found["segment:variant"] == [b"24", b"24", b"24", b"48", b""]


def test_a_name_under_the_labels_fields_comes_from_the_label():
    outcomes = [{"name": "net", "unit": "dollars", "value": "refund - fee"}]
    config = model(labels={"fields": {"refund": "money.refund"}}, outcomes=outcomes)
    event = {"id": 1, "score": 1, "label": 1, "fee": 2, "refund": 99, "money": {"refund": "12.50"}}
    predictions = decode([event], config).batches["m"].predictions
    assert (predictions["number:fee"], "number:refund" in predictions) == (2, False)
    assert decode([event], config, topic="l").batches["m"].labels["number:refund"] == 12.5


def test_a_feature_is_a_number_or_a_category_and_long_values_stay_apart():
    found = columns(
        [{"score": 0, "x": x} for x in (1.5, "2", "ios", None, "y" * 999, "y" * 1000)], features=["x"]
    )
    assert found["feature:x"] == [1.5, 2, None, None, None, None]
    assert found["category:x"][:4] == [b"", b"", b"ios", b""]
    assert len({text for text in found["category:x"] if len(text) == 128}) == 2


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("a.b[1]", 2),
        ("a.b[-1]", 3),
        ("a.b.0", 1),
        ('"x.y"', 4),
        ("a['two words']", 5),
        ("list[name=second].v", 7),
        ("missing | a.b[9] | a.b[0]", 1),
        ("text.deep[0]", 8),
        ("csv[1]", 9),
        ("encoded.base64().n", 10),
        ("code.lower().remove('no. ').number()", 11),
        ("a.b.c.d", None),
    ],
)
def test_paths(path, expected):
    event = {
        "score": 0,
        "a": {"b": [1, 2, 3], "two words": 5},
        "x.y": 4,
        "code": "No. 011",
        "text": json.dumps({"deep": [8]}),
    }
    event |= {
        "list": [{"name": "first", "v": 6}, {"name": "second", "v": 7}],
        "csv": "a,9",
        "encoded": "eyJuIjoxMH0=",
    }
    found = columns([event], predictions={"fields": {"x": path}}, features=["x"])
    assert found.get("feature:x", [None]) == [expected]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"predictions": {"fields": {"id": "a..b"}}},
            r"predictions.fields.id: the path 'a..b' cannot be read",
        ),
        ({"predictions": {"fields": {"id": "$header.x"}}}, r"Did you mean '\$headers'"),
        (
            {"predictions": {"fields": {"scor": "p"}}},
            r"fields.scor: nothing reads this name. Did you mean 'score'",
        ),
        ({"predictions": {"fields": {"label": "y"}}}, "belongs to labels"),
        ({"predictions": {"fields": {"id": "ids[*]"}}}, "each record holds one prediction"),
        ({"predictions": {"root": "a[*]", "fields": {"score": "b[*]"}}}, r"has two \[\*\]"),
        ({"predictions": {"where": {"env": []}}}, "lists no value"),
        ({"labels": {"timestamp_format": "dd/mm/yyyy"}}, "labels.timestamp_format: gives no date"),
        ({"classes": ["ok", "fraud"]}, "positive: is missing"),
        ({"labels": {"default": "no"}}, "labels.default: 'no' is not a class"),
    ],
)
def test_a_mapping_that_cannot_work_is_refused_with_its_key(settings, message):
    with pytest.raises(ConfigError, match=message):
        decoder(model(**settings))
