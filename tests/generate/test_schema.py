import json

import pytest
import yaml
from jsonschema import Draft202012Validator

from deploy.generated import ROOT
from monitor.config.load import parse_config
from monitor.errors import ConfigError
from monitor.generate.schema import config_schema

SCHEMA = json.loads(config_schema())
MODEL = {"name": "m", "task": "binary", "predictions": {"topic": "p"}, "labels": {"topic": "l"}}


def complaints(document):
    return [error.message for error in Draft202012Validator(SCHEMA).iter_errors(document)]


def document(model, **top):
    return {"models": [MODEL | model], **top}


def test_it_is_a_schema_that_explains_every_key():
    Draft202012Validator.check_schema(SCHEMA)
    sections = {"top": SCHEMA, **SCHEMA["$defs"]}
    keys = {
        f"{n}.{key}": about for n, s in sections.items() for key, about in s.get("properties", {}).items()
    }
    assert [key for key, about in keys.items() if "description" not in about] == []
    assert (keys["Labels.wait"]["default"], keys["Model.windows"]["default"]) == ("7d", ["1h", "24h", "7d"])


@pytest.mark.parametrize("path", sorted((ROOT / "config").glob("*.yaml")), ids=lambda path: path.stem)
def test_the_examples_fit(path):
    assert complaints(yaml.safe_load(path.read_text())) == []


@pytest.mark.parametrize(
    "given",
    [
        document({"threshold": "${LIMIT:-0.5}", "labels": {"topic": "l", "wait": "${WAIT:-1d}"}}),
        document({"segments": None, "drift": False, "name": 7}),
        document({"drift": True}),
        document({"drift": {"watch": "recall", "since": "2026-03-01"}}),
        document(
            {"alerts": [{"name": "A", "metric": "recall", "below": 0.5, "segment": "version=2", "for": 0}]}
        ),
        document(
            {}, alerting={"alertmanagers": "http://localhost:9093", "webhooks": [{"url": {"file": "u"}}]}
        ),
    ],
)
def test_what_the_monitor_takes_fits(given):
    parse_config(given)
    assert complaints(given) == []


@pytest.mark.parametrize(
    "given",
    [
        document({"treshold": 0.5}),
        document({"threshold": 2}),
        document({"task": "ranking"}),
        document({"labels": {"topic": "l", "wait": "soon"}}),
        document({"labels": {"topic": "l", "wait": 30}}),
        document({"labels": None}),
        document({"outcomes": [{"name": "o", "unit": "dollars", "value": {"tp": 1}}]}),
        {"models": []},
    ],
)
def test_what_the_monitor_refuses_does_not_fit(given):
    with pytest.raises(ConfigError):
        parse_config(given)
    assert complaints(given)
