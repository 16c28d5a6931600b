"""State that a release stored opens whole in every later one. These tests and their directories must stay."""

import gzip
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from monitor.state.store import FORMAT
from tests.core import oracle
from tests.core.driver import Driver, parse_series
from tests.state.record import MAKERS, series_in


@pytest.fixture(params=range(1, FORMAT + 1))
def known(request, tmp_path):
    """What was put in and what came out. A copy of the directory is at `state` in `tmp_path`."""
    folder = Path(__file__).with_name(f"format-{request.param}")
    shutil.copytree(folder / "state", tmp_path / "state")
    return json.loads(gzip.decompress((folder / "known.json.gz").read_bytes()))


def test_it_gives_every_series_that_it_gave(known, tmp_path):
    expected, found = (
        parse_series(known["series"]),
        parse_series(series_in(tmp_path / "state", known["models"])),
    )
    assert {"model_feature_drift", "model_bound", "model_alert_firing"} <= {name for name, _ in expected}
    assert {key: found.get(key) for key in expected} == pytest.approx(expected, rel=1e-9)


def test_its_join_and_windows_go_on_as_if_they_had_never_stopped(known, tmp_path):
    now = (known["now"] // 60 + 30) * 60
    driver = Driver(*known["models"], path=tmp_path / "state")
    with driver.store:
        wanted = {}
        for model in known["models"]:
            events = known["events"][model["name"]]
            # Repeats, first labels and corrections, for predictions that only the state knows.
            ids = [event["id"] for event in events["predictions"][:80]]
            labels = [{"id": i, "timestamp": now - 600, "label": events["labels"][0]["label"]} for i in ids]
            driver.send(events["predictions"][:10], labels, topics=[model[s]["topic"] for s in events])
            stream = MAKERS[model["name"]](np.random.default_rng(0), 1)
            stream = replace(
                stream, model=model, predictions=events["predictions"], labels=events["labels"] + labels
            )
            wanted |= stream.expected(now)
        assert oracle.differences(driver.advance(now).series(), wanted) == []
        assert not [transition for transition in driver.transitions if transition.alert == "Floor"]


def test_the_service_starts_on_it_with_its_events_and_alerts(known, tmp_path, kafka, run_monitor):
    config = {"kafka": kafka.config, "models": known["models"], "state_dir": str(tmp_path / "state")}
    monitor = run_monitor(config).ready()
    counted = sum(
        value
        for (name, _), value in parse_series(known["series"]).items()
        if name == "monitor_remembered_events"
    )
    monitor.wait_for("monitor_remembered_events", counted)
    monitor.wait_for("model_alert_firing", len(known["models"]), alert="Floor")
