"""A bad config names the file, the key and the fix."""

from pathlib import Path

import pytest
import yaml

from monitor.config.load import load_config
from monitor.errors import ConfigError
from tests.core.streams import config

CELLS = {"tp": 1, "fp": 1, "fn": 1}


def load(tmp_path, text):
    (path := tmp_path / "m.yaml").write_text(text if isinstance(text, str) else yaml.safe_dump(text))
    return load_config(path)


def alert(**given):
    return {"alerts": [{"name": "A", "metric": "recall", "below": 0.5} | given]}


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"window": ["1h"]}, "models.m.window: unknown key. Did you mean 'windows'?"),
        ({"task": "binar"}, "models.m.task: should be 'binary', 'multiclass' or 'regression'."),
        ({"labels": {"topic": "l", "wait": 30}}, "models.m.labels.wait: '30' is not a length of time. Write"),
        ({"labels": None}, "models.m.labels: is missing."),
        ({"windows": ["1h", "1h"]}, "models.m.windows[1]: '1h' is given twice."),
        ({"drift": {"basline": "7d"}}, "models.m.drift.basline: unknown key. Did you mean 'baseline'?"),
        (
            {"outcomes": [{"name": "o", "unit": "u", "value": CELLS}]},
            "models.m.outcomes[0].value.tn: is missing.",
        ),
        ({"outcomes": [{"name": "o", "unit": "u", "value": "SUM(x)"}]}, "models.m.outcomes[0].value: "),
        (alert(metric="recal"), "models.m.alerts[0].metric: unknown metric 'recal'. Did you mean 'recall'?"),
        (alert(metric="mae"), "models.m.alerts[0].metric: a binary model has no metric 'mae'."),
        (alert(window="2h"), "models.m.alerts[0].window: the model has no window '2h'."),
        (alert(below=70), "models.m.alerts[0].below: recall is at most 1. Write 0.7 for 70%."),
        (alert(below=None), "models.m.alerts[0]: there is no limit."),
        (alert(name="ModelDrift"), "models.m.alerts[0].name: ModelDrift is a built-in alert."),
        (alert() | {"labels": {"topic": "l", "observed_when": "prediction = 0"}}, "recall is withheld"),
        ({"timezone": "${NO_SUCH_NAME}"}, "timezone: the environment has no NO_SUCH_NAME."),
    ],
)
def test_the_message(tmp_path, changes, message):
    with pytest.raises(ConfigError) as raised:
        load(tmp_path, {"models": [config("binary") | changes]})
    assert str(raised.value).startswith(str(tmp_path / "m.yaml")) and message in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "holds no settings"),
        ("models:\n\t- a", "line 2"),
        ("listen: a:1\nlisten: b:2", "line 2: 'listen' is given twice"),
        (
            "a: &a [x, x]\n"
            + "".join(f"a{'a' * i}a: &a{'a' * i}a [{('*a' + 'a' * i + ', ') * 9}]\n" for i in range(12)),
            "too large",
        ),
    ],
)
def test_a_broken_file(tmp_path, text, message):
    with pytest.raises(ConfigError, match=message):
        load(tmp_path, text)


def test_codes_stay_text_and_the_environment_cannot_add_keys(tmp_path, monkeypatch):
    monkeypatch.setenv("ENV", "a\nlisten: b")
    sides = "predictions: {topic: p, where: {a: NO, b: 007, c: '${ENV}'}}, labels: {topic: '${UNSET:-l}'}"
    [model] = load(tmp_path, f"models: [{{name: m, task: binary, {sides}}}]").models
    assert model.predictions.where == {"a": "NO", "b": "007", "c": "a\nlisten: b"}
    assert model.topics == ["p", "l"]


def test_a_missing_file():
    with pytest.raises(ConfigError, match=r"nowhere\.yaml: No such file"):
        load_config(Path("nowhere.yaml"))
