"""docker-compose.yml, and its services run as plain processes on the shipped configs."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from deploy.generated import CHART, ROOT
from monitor.config.load import load_config
from monitor.generate.dashboards import dashboard_files
from tests.support.grafana import Viewer
from tests.support.local import Process, eventually, get
from tests.support.needs import program
from tests.support.prometheus import Alertmanager, Prometheus
from tests.support.service import Monitor

COMPOSE = ROOT / "deploy/compose"
DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()
ALWAYS = {"name": "AlwaysFires", "metric": "precision", "below": 1}  # The demo's own incident takes a minute.


@pytest.fixture(scope="module")
def services():
    command = [program("docker-compose"), "--file", ROOT / "docker-compose.yml", "config", "--format", "json"]
    return json.loads(subprocess.check_output(command))["services"]


def test_every_port_is_on_loopback_and_every_server_is_checked(services):
    assert services.keys() == {
        "kafka",
        "history",
        "traffic",
        "monitor",
        "prometheus",
        "alertmanager",
        "grafana",
    }
    for name, service in services.items():
        assert {port["host_ip"] for port in service.get("ports", ())} <= {"127.0.0.1"}
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"])
        if "ports" in service:
            assert "HEALTHCHECK" in DOCKERFILE if "build" in service else service["healthcheck"]["test"], name


def on_host(service, path):
    """The file that a container has at this path."""
    binds = [volume for volume in service["volumes"] if volume["type"] == "bind"]
    (found,) = (
        Path(v["source"], os.path.relpath(path, v["target"])) for v in binds if path.startswith(v["target"])
    )
    assert found.exists(), found
    return found


def test_each_service_is_given_the_files_that_it_names(services):
    on_host(services["monitor"], re.search(r'"--config", "(.*?)"', DOCKERFILE)[1])
    for name in ("prometheus", "alertmanager"):
        on_host(services[name], services[name]["command"][0].removeprefix("--config.file="))
    for rules in yaml.safe_load((COMPOSE / "prometheus.yml").read_text())["rule_files"]:
        on_host(services["prometheus"], f"/etc/prometheus/{rules}")
    grafana = services["grafana"]
    on_host(grafana, grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    provider = on_host(grafana, "/etc/grafana/provisioning/dashboards/model-monitor.yml")
    assert (
        on_host(grafana, yaml.safe_load(provider.read_text())["providers"][0]["options"]["path"])
        == CHART / "dashboards"
    )


@pytest.mark.parametrize(("severity", "receiver"), [("critical", "pager"), ("warning", "chat")])
def test_only_critical_alerts_page(severity, receiver):
    command = [program("amtool"), "config", "routes", "test", f"--config.file={COMPOSE / 'alertmanager.yml'}"]
    assert subprocess.check_output([*command, f"severity={severity}"], text=True).strip() == receiver


@pytest.fixture(scope="module")
def stack(services, own_kafka, tmp_path_factory):
    """Containers' addresses become loopback ones. The demo's topic names are fixed, hence a new Kafka."""
    folder, addresses = tmp_path_factory.mktemp("stack"), {}

    def local(text):
        return re.sub(r"\b(kafka|monitor|alertmanager):\d+", lambda found: addresses[found[0]], text)

    with ExitStack() as running:
        start = running.enter_context
        addresses["kafka:19092"] = start(own_kafka(folder / "kafka")).servers
        history, traffic = (
            [sys.executable, "-m", "monitor", *map(local, services[name]["command"])]
            for name in ("history", "traffic")
        )
        subprocess.run(history, check=True)
        start(Process(traffic, folder / "traffic.log"))
        alertmanager = start(Alertmanager(folder / "alertmanager", config=COMPOSE / "alertmanager.yml"))
        addresses["alertmanager:9093"] = alertmanager.address

        config = yaml.safe_load(local((COMPOSE / "monitor/monitor.yaml").read_text()))
        config["models"][0]["alerts"].append(ALWAYS)
        env = {name: local(value) for name, value in services["monitor"]["environment"].items()}
        monitor = start(Monitor(folder / "monitor", config, env))
        addresses["monitor:9464"] = monitor.address

        shutil.copytree(CHART / "rules", folder / "rules")
        (folder / "prometheus.yml").write_text(local((COMPOSE / "prometheus.yml").read_text()))
        prometheus = start(Prometheus(folder / "prometheus", config=folder / "prometheus.yml"))
        yield SimpleNamespace(monitor=monitor.ready(), prometheus=prometheus, alertmanager=alertmanager)


def test_an_alert_reaches_the_pagers_route_and_links_to_its_runbook(stack):
    (alert,) = eventually(
        lambda: [a for a in stack.alertmanager.alerts() if a["labels"]["alertname"] == ALWAYS["name"]], 120
    )
    assert alert["receivers"] == [{"name": "pager"}]
    assert "Mitigation" in stack.monitor.get(
        alert["annotations"]["runbook_url"].removeprefix("http://localhost:9464")
    )


def test_every_panels_every_query_has_data(stack):
    texts = dashboard_files(load_config(stack.monitor.config_path))
    assert len(texts) == 6

    def all_answered():
        viewers = {name: Viewer(stack.prometheus, text) for name, text in texts.items()}
        empty = [
            (name, query) for name, v in viewers.items() for query, _, answer in v.answers() if not answer
        ]
        assert not empty, str(empty)
        return viewers

    viewers = eventually(all_answered, 120)
    (marks,) = viewers["fleet.json"].dashboard["annotations"]["list"]
    assert ALWAYS["name"] in [labels["alert"] for labels, _ in viewers["fleet.json"].answer(marks)]


def test_the_shipped_dashboards_differ_only_by_what_the_demo_has_no_use_for(stack):
    def only_unused_are_empty():
        viewers = [Viewer(stack.prometheus, path.read_text()) for path in CHART.glob("dashboards/*.json")]
        empty = {query.partition(" #")[0] for v in viewers for query, _, answer in v.answers() if not answer}
        assert empty == unused
        return True

    unused = {"mae", "weighted_kappa", "Ratios", "Better than without the model by"}
    eventually(only_unused_are_empty, 120)


def test_prometheus_shows_the_runbooks_and_none_of_them_is_needed(stack):
    def rules():
        (group,) = json.loads(get(f"{stack.prometheus.url}/api/v1/rules"))["data"]["groups"]
        assert {(rule["health"], rule["state"]) for rule in group["rules"]} == {("ok", "inactive")}
        return group["rules"]

    assert all("## Mitigation" in rule["annotations"]["runbook"] for rule in eventually(rules, 120))


def test_the_images_health_check_tells_a_running_monitor_from_none(stack):
    code = json.loads(re.search(r"CMD (\[\"python.*)", DOCKERFILE)[1])[-1]
    check = [sys.executable, "-c", code.replace("9464", stack.monitor.address.partition(":")[2])]
    assert subprocess.run(check).returncode == 0
    stack.monitor.stop()
    assert subprocess.run(check, capture_output=True).returncode == 1
    stack.monitor.start().ready()
