"""Formulas, from the event's JSON to their value."""

import random
import re
import sqlite3
from pathlib import Path

import numpy as np
import pytest

from monitor.config.load import parse_config
from monitor.errors import ConfigError
from monitor.events.formula import Formula, ModelFormulas
from monitor.events.sql.functions import NAMES
from tests.events.decoding import decode, decoder, model

EVENT = {
    "prediction": 1,
    "a": 7,
    "b": "2",
    "zero": 0,
    "country": "DE",
    "vip": True,
    "order": {"total": 5},
    "two words": 3,
}


def value_of(formula, event=EVENT, label=0, **settings):
    config = model(outcomes=[{"name": "o", "unit": "u", "value": formula}], **settings)
    pair = decode([{"id": 1} | event], config).batches["m"].predictions
    pair |= decode([{"id": 1, "label": label}], config, topic="l").batches["m"].labels
    formulas = ModelFormulas(parse_config({"models": [config]}).models[0])
    (value,) = formulas.outcomes["o"]["value"].evaluate(pair, 1)
    return None if np.isnan(value) else value


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a / b", 3.5),
        ("7 / 2", 3.5),
        ("-a % b + 2 * (a - 1)", 11),
        ("PREDICTION - label", 1),
        ('order.total + `two words` + "two words"', 11),
        ("CASE WHEN country = 'DE' AND vip THEN 1 ELSE 2 END", 1),
        ("CASE country WHEN 'de' THEN 1 WHEN 'DE' THEN 2 END", 2),
        ("country IN ('AT', 'DE') AND a NOT IN (1, 2) AND a BETWEEN 7 AND 8", 1),
        ("country LIKE 'D_' AND country ILIKE 'd%' AND country NOT LIKE '%x%'", 1),
        ("LOWER(country) || b = 'de2'", 1),
        ("vip = TRUE AND vip IS TRUE AND zero IS NOT TRUE", 1),
        ("ROUND(2.5) + ROUND(-0.125, 2)", 2.87),
        ("LOG(2, 8) + POWER(b, 3) + CAST(7.9 AS INTEGER)", 18),
        ("IF(a > 9, 1, LENGTH(SUBSTR(country, 2)))", 1),
        ("COALESCE(missing, 4) + a", 11),
        ("CASE WHEN missing IS NULL THEN 0 ELSE missing END", 0),
        ("GREATEST(missing, 1)", None),
        ("CASE WHEN a > 0 THEN 1 ELSE missing END", None),
        ("CASE WHEN missing > 0 THEN 1 ELSE 2 END", None),
        ("country + 1", None),
        ("LEAST(a / zero, 5)", None),
        ("CASE WHEN zero = 0 THEN 3 ELSE a / zero END", 3),
        ("a / NULLIF(b, 2)", None),
        ("EXP(1000)", None),
        ("SQRT(-a)", None),
        ({"tp": "missing", "fp": "-a", "fn": 0, "tn": 0}, -7),
    ],
)
def test_values(formula, expected):
    assert value_of(formula) == pytest.approx(expected)


def test_classes_in_a_formula_match_as_they_do_in_events():
    formula = "(prediction = label) + 2 * (label = 'BILLING') + 4 * (prediction IN ('Bug', 'Billing'))"
    assert value_of(formula, {"prediction": "Billing "}, "billing", task="multiclass") == 7


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("SUM(a)", "see one event at a time"),
        ("read_csv('x')", "is not a function"),
        ("(SELECT a FROM t)", "cannot be read|not an expression"),
        ("a; b", "has no meaning"),
        ("a ^ 2", r"POW\(x, 2\)"),
        ("a ** 2", r"POW\(x, 2\)"),
        ("a[0]", "under `fields`"),
        ("a b", "not an expression"),
        ("a--1", "starts a comment"),
        ("LOG(a)", "differ on the base"),
        ('country = "DE"', "could be a text or a field"),
        ("label = 'fraud'", "prediction and label are 1 or 0"),
        ("'text'", "gives text"),
        ("(" * 500 + "1" + ")" * 500, "nested too deeply"),
    ],
)
def test_what_is_no_formula_is_refused_with_the_key_and_the_fix(formula, message):
    with pytest.raises(ConfigError, match=rf"models.m.outcomes\[0\].value: .*({message})"):
        decoder(model(outcomes=[{"name": "o", "unit": "u", "value": formula}]))


def test_a_formula_that_is_decided_before_the_label_cannot_read_it():
    with pytest.raises(ConfigError, match="observed_when: is decided before the label comes"):
        decoder(model(labels={"observed_when": "label = 1"}))


def expression(rng, depth):
    if not depth:
        return rng.choice(["a", "b", "c", "2.0", "0.5", "0.0", "COALESCE(gap, b)"])
    form = rng.choice(
        [
            "@ + @",
            "@ - @ * @",
            "- (@)",
            "@ / NULLIF(b, 0.0)",
            "ABS(@)",
            "GREATEST(@, @)",
            "LEAST(@, @, @)",
            "COALESCE(@, @)",
            "CASE WHEN @ < @ OR NOT @ >= @ AND @ <> 1.0 THEN @ ELSE @ END",
            "CASE WHEN @ BETWEEN @ AND @ THEN @ WHEN @ IN (1.0, 2.0) THEN @ END",
            "(@)",
        ]
    )
    return re.sub("@", lambda _: expression(rng, rng.randrange(depth)), form)


def test_random_formulas_agree_with_sqlite():
    rng = random.Random(3)
    rows = [[*(float(rng.randint(-2, 3)) for _ in "abc"), rng.choice([None, 1.0])] for _ in range(30)]
    columns = dict(zip((f"number:{n}" for n in ("a", "b", "c", "gap")), np.array(rows, float).T, strict=True))
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE t (a, b, c, gap)").executemany("INSERT INTO t VALUES (?, ?, ?, ?)", rows)
    for _ in range(300):
        text = expression(rng, 3)
        query = f"SELECT {text.replace('GREATEST', 'MAX').replace('LEAST', 'MIN')} FROM t"
        expected = np.array(database.execute(query).fetchall(), float).ravel()
        np.testing.assert_allclose(Formula(text).evaluate(columns, len(rows)), expected, err_msg=text)
    database.close()


def test_the_manual_lists_every_function():
    page = (Path(__file__).parents[2] / "docs" / "formulas.md").read_text()
    assert [name for name in NAMES if not re.search(rf"`{name}\b", page)] == []
