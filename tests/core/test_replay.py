import json

import pytest
import yaml
from click.testing import CliRunner

from monitor.cli import main
from tests.core.driver import parse_series
from tests.core.oracle import series_key
from tests.core.streams import NOW, config

FEE = {"name": "fee", "unit": "dollars", "value": "2 * label"}
FLOOR = {"name": "Floor", "metric": "accuracy", "below": 0.5}


@pytest.fixture
def replay(tmp_path):
    """Three hours of a model that is wrong in the second."""
    model = config("binary", "[b]m\x1b[2J", outcomes=[FEE], alerts=[FLOOR])
    (tmp_path / "m.yaml").write_text(yaml.safe_dump({"models": [model]}))
    rows = [f"{i},{NOW + 60 * i},{int(i // 60 != 1)},1" for i in range(180)]

    def run(*options, more=()):
        (tmp_path / "e.csv").write_text("\n".join(["id,timestamp,prediction,label", *rows[::-1], *more]))
        inputs = [f"--input={topic}={tmp_path / 'e.csv'}" for topic in "pl"]
        return CliRunner().invoke(
            main, ["replay", "-c", str(tmp_path / "m.yaml"), *inputs, *options], env={"COLUMNS": "200"}
        )

    return run


def test_the_table_has_money_metrics_and_incidents_and_names_stay_text(replay):
    lines = [" ".join(line.split()) for line in replay().stdout.splitlines()]
    assert lines[0].startswith(r"[b]m\x1b[2J (binary) at 2026-01-01T02:59:00")
    assert {"fee, total $122 $360 $360", "accuracy 98.4% 66.7% 66.7%", "Labels: 180 accepted."} <= set(lines)
    assert any(line.startswith("2026-01-01 01:31 59 minutes Floor") for line in lines)


def test_json_prometheus_and_the_alerts_file_agree(replay, tmp_path):
    at = "--at=2026-01-01T02:00Z"
    found = json.loads(replay(at, "--format=json", f"--alerts={tmp_path / 'a.jsonl'}").stdout)
    assert [(alert["state"], alert["time"]) for alert in found["alerts"]] == [
        ("firing", "2026-01-01T01:31:00Z")
    ]
    assert json.loads((tmp_path / "a.jsonl").read_text()) == found["alerts"][0]
    assert {"labels": {"window": "all"}, "value": 0.5} in found["models"][0]["series"]["model_accuracy"]
    series = parse_series(replay(at, "--format=prometheus").stdout)
    assert series[series_key("model_accuracy", model="[b]m\x1b[2J", window="all")] == 0.5


@pytest.mark.parametrize(("time", "note"), [(0, "far before the rest"), (2 * NOW, "was taken for now")])
def test_a_stray_timestamp_is_pointed_out(replay, time, note):
    assert replay().stderr == ""
    assert note in replay(more=[f"x,{time},1,1"]).stderr


@pytest.mark.parametrize(
    ("option", "fix"),
    [
        ("--at=yesterday", "such as 2026-03-01"),
        ("--input=e.csv", "scores=scores.csv"),
        ("--alerts={}/e.csv", "overwritten"),
    ],
)
def test_a_wrong_option_names_its_fix(replay, tmp_path, option, fix):
    result = replay(option.format(tmp_path))
    assert result.exit_code != 0
    assert fix in result.stderr
