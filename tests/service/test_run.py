"""`monitor run` as its users meet it."""

import json
import resource
import shutil
import signal
import subprocess
import sys
from urllib.error import HTTPError
from urllib.parse import parse_qs, urlsplit

import pytest

from monitor.errors import MonitorError
from monitor.service import service as service_module
from monitor.service.ledger import LINES_A_MINUTE
from tests.service.helpers import FLOOR, model, predictions, send_pairs
from tests.support.local import eventually, get
from tests.support.prometheus import promtool_complaints


def test_from_kafka_to_promql_and_to_a_receiver(kafka, run_monitor, prometheus, alertmanager, receiver):
    name, topics = '<b>"a"\n\\&é', (kafka.topic(), kafka.topic())
    manager = alertmanager(receiver.url)
    config = {"kafka": kafka.config, "models": [model(*topics, name, alerts=[FLOOR], segments=["shop"])]}
    monitor = run_monitor(config | {"alerting": {"alertmanagers": manager.url, "external_url": "http://m/"}})
    server = prometheus([monitor.address])
    kafka.produce(topics[0], [predictions(["odd"])[0] | {"shop": "<i>\ud800"}])
    send_pairs(kafka, topics, range(10), label=0)
    [(series, pairs)] = eventually(lambda: server.query(f"model_pairs{{model={json.dumps(name)}}} == 10"))
    assert (series["model"], pairs) == (name, 10)
    assert promtool_complaints(monitor.get("/metrics")) == ""
    [alert] = eventually(lambda: receiver.bodies)[0]["alerts"]
    assert alert["labels"] == {"alertname": "Floor", "model": name, "severity": "critical"}
    assert alert["annotations"]["runbook_url"] == "http://m/runbooks/Threshold"
    assert parse_qs(urlsplit(alert["generatorURL"]).query) == {"name": [name]}
    send_pairs(kafka, topics, range(10, 40))
    eventually(lambda: [body["status"] for body in receiver.bodies] == ["firing", "resolved"])
    assert monitor.stop() == 0


def test_bad_records_are_counted_logged_and_copied(kafka, run_monitor):
    topics, dead = (kafka.topic(), kafka.topic()), kafka.topic()
    kafka.produce(topics[0], [b"{private"] * 50, partition=1)
    send_pairs(kafka, topics, range(5))
    monitor = run_monitor({"kafka": kafka.config | {"dead_letter_topic": dead}, "models": [model(*topics)]})
    monitor.wait_for("monitor_dead_letters_total", 50, result="written")
    monitor.wait_for("model_pairs", 5)
    assert monitor.value("monitor_records_rejected_total", topic=topics[0], reason="not_json") == 50
    lines = [line for line in map(json.loads, monitor.log.splitlines()) if "offset" in line]
    assert [(x["topic"], x["partition"], x["offset"]) for x in lines] == [
        (topics[0], 1, i) for i in range(LINES_A_MINUTE)
    ]
    assert "private" not in monitor.log
    letters = {(m.value(), dict(m.headers())["monitor.reason"]) for m in kafka.consume(dead)}
    assert letters == {(b"{private", b"not_json")}


def test_reload(kafka, run_monitor, receiver):
    send_pairs(kafka, topics := (kafka.topic(), kafka.topic()), range(10), label=0)
    base, kept = {"kafka": kafka.config, "alerting": {"webhooks": receiver.url}}, model(*topics, "kept")
    monitor = run_monitor(base | {"models": [kept, model(*topics, "gone", alerts=[FLOOR])]})
    monitor.wait_until(lambda: receiver.bodies)
    monitor.configure(base | {"models": [kept | {"task": "binry"}]})
    monitor.wait_for("monitor_config_last_reload_successful", 0)
    assert monitor.value("model_pairs") == 20
    monitor.configure(base | {"models": [kept, model(*topics, "new")]})
    monitor.wait_for("model_pairs", 10, model="new")
    assert 'model="gone"' not in monitor.get("/metrics")
    eventually(lambda: [body["status"] for body in receiver.bodies] == ["firing", "resolved"])
    monitor.wait_until(lambda: "has read its topics' history" in monitor.log)
    monitor.popen.send_signal(signal.SIGHUP)
    monitor.wait_until(lambda: monitor.log.count("was reloaded") == 2)
    monitor.kill()
    send_pairs(kafka, topics, range(10, 15))
    monitor.start().wait_for("model_pairs", 30)
    assert monitor.value("monitor_events_total", result="duplicate") == 0


def test_a_failed_write_ends_it_clearly_and_a_backup_restores(kafka, run_monitor, tmp_path):
    send_pairs(kafka, topics := (kafka.topic(), kafka.topic()), range(10), label=0)
    monitor = run_monitor({"kafka": kafka.config, "models": [model(*topics, alerts=[FLOOR])]})
    monitor.wait_for("model_alert_firing", 1, alert="Floor")  # Which has brought on a checkpoint.
    backup = [sys.executable, "-m", "monitor", "backup", "--state-dir", monitor.state_dir, tmp_path / "copy"]
    subprocess.run(backup, check=True)
    resource.prlimit(monitor.popen.pid, resource.RLIMIT_FSIZE, (20_000, 20_000))
    send_pairs(kafka, topics, range(10, 2000))
    assert monitor.popen.wait(60) == 1
    assert "cannot use the state directory" in monitor.log
    assert "Traceback" not in monitor.log
    shutil.rmtree(monitor.state_dir)
    (tmp_path / "copy").rename(monitor.state_dir)
    monitor.start().wait_for("model_pairs", 2000)
    assert monitor.value("monitor_records_total") < 4000


def test_a_stalled_loop_is_unhealthy_and_a_taken_port_is_named(kafka, service, monkeypatch):
    config = {"kafka": kafka.config, "models": [model(kafka.topic(), kafka.topic())]}
    with service(config) as running:
        assert get(f"{running.url}/-/healthy")
        with pytest.raises(MonitorError, match="Cannot listen"):
            service(config, listen=running.url.removeprefix("http://"))
        eventually(lambda: running.status().broker_reachable)
        monkeypatch.setattr(service_module, "STALL_SECONDS", 0)
        with pytest.raises(HTTPError, match="503"):
            get(f"{running.url}/-/healthy")
        assert "model_predictions" not in get(f"{running.url}/metrics")
