"""`monitor demo` as a process."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time

import pytest

from monitor.config.load import load_config
from monitor.demo.broker import topics_of
from monitor.demo.config import CONFIG
from monitor.demo.traffic import HISTORY, Traffic
from tests.support.local import Process, eventually, free_port, get
from tests.support.service import Series

COMMAND = [sys.executable, "-m", "monitor", "demo"]


def demo(folder, *options, **env):
    (folder / "tmp").mkdir(parents=True)
    env = os.environ | {"TMPDIR": str(folder / "tmp")} | env
    return Process([*COMMAND, *options], folder / "log", env)


def address_of(process):
    return process.wait_until(lambda: re.search(r"Pages +(\S+)", process.log), 120)[1]


def test_history_is_there_and_then_a_bad_version_fires_an_alert(tmp_path):
    with demo(tmp_path, "--listen", "127.0.0.1:0") as process:
        url = address_of(process)
        process.wait_until(lambda: "All is well" in process.log, 120)
        series = Series(get(f"{url}metrics"))
        for name in ("fraud", "ticket-routing", "power-demand"):
            for family in ("outcome_per_day", "baseline", "feature_drift", "segment_pairs", "bound"):
                assert series.total(f"model_{family}", model=name) is not None, (name, family)
        assert series.total("model_estimated_outcome_per_day", model="fraud", window="5m") > 0
        assert series.total("model_predictions", model="fraud", window="1h") == pytest.approx(
            54_000, rel=0.02
        )
        assert not series.total("monitor_gaps_total")

        process.wait_until(lambda: "FIRING PrecisionFloor" in process.log, 120)
        process.wait_until(lambda: "version=v8" in get(f"{url}api/v1/diagnosis?name=fraud"))
        assert "PrecisionFloor" in get(f"{url}model?name=fraud")
        process.popen.send_signal(signal.SIGINT)
        assert process.popen.wait(60) == 0
    assert "\x1b" not in process.log
    assert "Traceback" not in process.log
    assert not list((tmp_path / "tmp").iterdir())


def test_it_runs_twice_on_one_broker_and_removes_its_topics(tmp_path, real_kafka):
    options = "--listen", f"127.0.0.1:{free_port()}", "--bootstrap-servers", real_kafka.servers
    for run in "first", "second":
        with demo(tmp_path / run, *options, FORCE_COLOR="1", TERM="xterm", COLUMNS="160") as process:
            url = address_of(process)
            process.wait_until(lambda: "All is well" in process.log, 120)
            series = Series(get(f"{url}metrics"))
            assert series.total("monitor_events_total", result="accepted") > 150_000
            assert all(series.total("monitor_events_total", result=r) == 0 for r in ("duplicate", "conflict"))
            assert process.stop() == 0
        assert re.search(r"fraud .*\x1b.*precision \d", process.log)
        used = {dict(labels)["topic"] for name, labels in series if name == "monitor_records_total"}
        assert len(used) == 6
        eventually(lambda used=used: not used & real_kafka.admin.list_topics(timeout=10).topics.keys())


def test_the_traffic_alone_goes_on_from_the_history(tmp_path, real_kafka):
    config = load_config(CONFIG)
    if set(topics_of(config)) & real_kafka.admin.list_topics(timeout=10).topics.keys():
        pytest.skip("The broker has the demo's topics already, and they are not this test's to change.")
    options = "--bootstrap-servers", real_kafka.servers
    try:
        subprocess.run([*COMMAND, *options, "--history-only"], check=True, capture_output=True)
        with demo(tmp_path, *options, "--traffic-only") as process:
            process.wait_until(lambda: "All is well" in process.log)
            written = time.time()
            assert process.stop() == 0
        found = [json.loads(message.value()) for message in real_kafka.consume("demo-power-readings")]
    finally:
        for topic in topics_of(config):
            real_kafka.delete_topic(topic)
    found.sort(key=lambda event: event["timestamp"])
    start, end = int(found[0]["id"].partition("-")[0]), found[-1]["timestamp"] // 1000 + 1
    assert end - start >= HISTORY and end > written - 30
    expected = [
        event for event in Traffic(config.models, start).until(end) if event.topic.endswith("readings")
    ]
    assert found == [json.loads(event.value) for event in expected]


def test_what_keeps_it_from_starting_is_one_clear_message():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        for options, message in (
            (["--listen", address], f"Cannot listen on {address}"),
            (["--listen", "9464"], "Write HOST:PORT"),
            (["--traffic-only"], "Add --bootstrap-servers"),
        ):
            ended = subprocess.run([*COMMAND, *options], capture_output=True, text=True, timeout=60)
            assert ended.returncode != 0
            assert message in ended.stderr
            assert "Traceback" not in ended.stderr
