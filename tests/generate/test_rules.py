"""The rules, through `promtool test rules`. Each fault raises its own alert, and no other."""

import re
import subprocess
from dataclasses import dataclass

import pytest
import yaml

from monitor import runbooks
from monitor.alerts.transition import BUILT_IN
from monitor.config.load import parse_config
from monitor.generate.families import all_families
from monitor.generate.rules import own_rules, rule_files
from tests.support.needs import program

A, B = 'job="model-monitor",instance="a"', 'job="model-monitor",instance="b"'
FRAUD, TOPIC, TARGET = 'model="fraud"', 'topic="scores"', 'target="webhooks[0]"'
GONE = "_x9 stale"
# A sample a minute for three hours. A case replaces some of these.
HEALTHY = {
    f"up{{{A}}}": "1x180",
    f"process_start_time_seconds{{{A}}}": "5x180",
    f"monitor_healthy{{{A}}}": "1x180",
    f"monitor_broker_reachable{{{A}}}": "1x180",
    f"monitor_topic_missing{{{A},{TOPIC}}}": "0x180",
    f"monitor_topic_paused{{{A},{TOPIC}}}": "0x180",
    f"monitor_clock_lag_seconds{{{A},{FRAUD}}}": "1x180",
    f"monitor_model_stale{{{A},{FRAUD}}}": "0x180",
    f"model_info{{{A},{FRAUD}}}": "1x180",
    f"monitor_series_withheld{{{A},{FRAUD}}}": "0x180",
    f"monitor_checkpoint_age_seconds{{{A}}}": "4x180",
    f"monitor_state_free_bytes{{{A}}}": "9000000000-1000x180",
    f"monitor_delivery_ok{{{A},{TARGET}}}": "1x180",
    f"monitor_notifications_dropped_total{{{A},{TARGET}}}": "0x180",
    f'monitor_dead_letters_total{{{A},result="dropped"}}': "0x180",
    f"monitor_config_last_reload_successful{{{A}}}": "1x180",
    'up{job="other",instance="c"}': "0x180",
    'monitor_healthy{job="other",instance="c"}': "0x180",
}


def changed(**values):
    """HEALTHY, with other values for these families."""
    return {s: values.get(s.partition("{")[0], v) if A in s else v for s, v in HEALTHY.items()}


@dataclass
class Case:
    series: dict
    firing: dict  # By minute: the names of all the alerts that fire.


BEHIND = {"monitor_clock_lag_seconds": "0+60x180", "monitor_model_stale": "0x5 1x175"}
CASES = {
    "all is well": Case(HEALTHY, {5: "", 170: ""}),
    "scrapes fail": Case({f"up{{{A}}}": "1x9 0x30"}, {11: "", 12: "MonitorDown", 35: "MonitorDown"}),
    "one scrape fails": Case(changed(up="1x9 0 1x30"), {10: "", 13: ""}),
    "there is no target": Case({'up{job="other"}': "1x30"}, {5: "MonitorDown"}),
    "a member disagrees": Case(
        HEALTHY | {f"monitor_cluster_agrees{{{A}}}": "0x30"}, {14: "", 15: "MonitorMemberRefused"}
    ),
    "one member is down": Case(HEALTHY | {f"up{{{B}}}": "0x30"}, {9: "", 10: "MonitorMemberDown"}),
    "one restart": Case(changed(process_start_time_seconds="5x9 600x60"), {20: ""}),
    "a crash loop": Case(
        changed(process_start_time_seconds="5+60x5 305x60"), {6: "MonitorRestarting", 40: ""}
    ),
    "the loop stalls": Case(
        changed(monitor_healthy="0x180", monitor_checkpoint_age_seconds="0+60x180", **BEHIND),
        {1: "", 60: "MonitorStalled"},
    ),
    "Kafka is down": Case(
        changed(monitor_broker_reachable="0x180", **BEHIND), {4: "", 60: "MonitorKafkaUnreachable"}
    ),
    "a topic is missing": Case(changed(monitor_topic_missing="1x180"), {9: "", 10: "MonitorTopicMissing"}),
    "a topic is held up": Case(changed(monitor_topic_paused="1x180"), {10: "MonitorTopicPaused"}),
    "it falls behind": Case(
        changed(**BEHIND), {15: "", 19: "MonitorLagging", 30: "MonitorLagging MonitorStale"}
    ),
    "it works through a backlog": Case(
        changed(monitor_clock_lag_seconds="90000-400x180", monitor_model_stale="1x180"),
        {60: "MonitorLagging"},
    ),
    "nobody exports": Case(changed(model_info=GONE), {14: "", 15: "MonitorExportsNoModels"}),
    "another member takes over": Case(
        changed(model_info="1x20 stale")
        | {f"up{{{B}}}": "1x180", f"model_info{{{B},{FRAUD}}}": "_x19 1x160"},
        {20: "", 40: ""},
    ),
    "two export": Case(HEALTHY | {f"model_info{{{B},{FRAUD}}}": "1x180"}, {15: "MonitorExportsTwice"}),
    "no checkpoint": Case(
        changed(monitor_checkpoint_age_seconds="0+60x180"), {10: "", 11: "MonitorCannotCheckpoint"}
    ),
    "the disk is nearly full": Case(
        changed(monitor_state_free_bytes="1000000x180"), {30: "MonitorDiskFilling"}
    ),
    "the disk fills fast": Case(
        changed(monitor_state_free_bytes="9000000000-10000000x180"), {60: "", 95: "MonitorDiskFilling"}
    ),
    "deliveries fail": Case(changed(monitor_delivery_ok="0x180"), {4: "", 5: "MonitorCannotDeliver"}),
    "a notification is dropped": Case(
        changed(monitor_notifications_dropped_total="0x9 1x170"), {11: "MonitorNotificationsDropped", 80: ""}
    ),
    "a reload is refused": Case(
        changed(monitor_config_last_reload_successful="0x180"), {4: "", 5: "MonitorReloadFailed"}
    ),
    "dead letters are dropped": Case(
        changed(monitor_dead_letters_total="0+1x180"), {5: "MonitorDeadLettersDropped"}
    ),
    "too many series": Case(changed(monitor_series_withheld="900x180"), {15: "MonitorSeriesWithheld"}),
}


@pytest.fixture
def promtool(tmp_path):
    def run(files, series, **checks):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        inputs = [{"series": name, "values": values} for name, values in series.items()]
        test = {"interval": "1m", "input_series": inputs, "external_url": "http://prometheus", **checks}
        (tmp_path / "test.yml").write_text(yaml.safe_dump({"rule_files": list(files), "tests": [test]}))
        command = [program("promtool"), "test", "rules", "test.yml"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def firing(minute, by, *labels):
    samples = [{"labels": f"{{{one}}}", "value": 1} for one in labels]
    expr = f'count by ({by}) (ALERTS{{alertstate="firing"}})'
    return {"eval_time": f"{minute}m", "expr": expr, "exp_samples": samples}


def config(**more):
    alert = {"name": more.pop("alert", "RecallFloor"), "metric": "recall", "below": 0.7}
    model = {"name": "m", "task": "binary", "predictions": {"topic": "p"}, "labels": {"topic": "l"}}
    return parse_config({"models": [model | {"alerts": [alert]}], **more})


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_own_alerts(case, promtool):
    checks = [
        firing(minute, "alertname", *(f'alertname="{name}"' for name in names.split()))
        for minute, names in case.firing.items()
    ]
    promtool(rule_files(None, "model-monitor", False, None), case.series, promql_expr_test=checks)


def test_every_rule_has_a_case_and_reads_real_series():
    rules = own_rules("job", 60)
    assert {rule.alert for rule in rules} == {
        name for case in CASES.values() for names in case.firing.values() for name in names.split()
    }
    assert {name for rule in rules for name in re.findall(r"(\w+)\{job", rule.expr)} <= {
        "up",
        *all_families(),
    }


def test_every_alert_has_a_whole_runbook():
    assert set(runbooks.names()) == {*BUILT_IN, "Threshold", *(rule.alert for rule in own_rules("job", 60))}
    for name in runbooks.names():
        text = runbooks.text(name)
        headings = [f"# {name}", "## Meaning", "## Impact", "## Diagnosis", "## Mitigation"]
        assert re.findall(r"(?m)^#.*", text) == headings
        assert set(re.findall(r"\b(?:model|monitor|process)_[a-z_]*[a-z]", text)) <= set(all_families()), name
        assert set(re.findall(r"\bM(?:onitor|odel)[A-Z]\w+", text)) <= set(runbooks.names()), name
    assert runbooks.text("../rules") == runbooks.text("Threshold")


def test_the_lag_that_alerts_follows_max_staleness(promtool):
    files = rule_files(config(max_staleness="1h"), "model-monitor", False, None)
    series = changed(monitor_clock_lag_seconds="1700x30 1900x30")
    checks = [firing(30, "alertname"), firing(50, "alertname", 'alertname="MonitorLagging"')]
    promtool(files, series, promql_expr_test=checks)


@pytest.mark.parametrize(
    ("given", "url"),
    [
        (None, "http://prometheus/alerts?search=MonitorDown"),
        ("http://w/{{x}}/{alert}", "http://w/{{x}}/MonitorDown"),
    ],
)
def test_an_alert_carries_its_runbook_and_the_users_text_stays_text(given, url, promtool):
    text = 'a"b\\c {{ $value }} $1 .* `é`'
    files = rule_files(config(alerting={"labels": {"team": text}}), text, False, given)
    alert = {
        "exp_labels": {"job": text, "team": text, "severity": "critical"},
        "exp_annotations": {
            "summary": "The model monitor is down: no model is being watched.",
            "runbook_url": url,
            "runbook": runbooks.text("MonitorDown"),
        },
    }
    check = {"eval_time": "5m", "alertname": "MonitorDown", "exp_alerts": [alert]}
    promtool(files, {'up{job="other"}': "1x9"}, alert_rule_test=[check])


def test_a_link_leads_to_the_monitor_only_if_the_monitor_can_answer():
    files = rule_files(config(alerting={"external_url": "https://models/"}), "job", True, None)
    rules = [rule for text in files.values() for rule in yaml.safe_load(text)["groups"][0]["rules"]]
    links = {rule["alert"]: rule["annotations"]["runbook_url"] for rule in rules}
    assert links["MonitorLagging"] == "https://models/runbooks/MonitorLagging"
    assert links["RecallFloor"] == "https://models/runbooks/Threshold"
    assert links["MonitorDown"].startswith("{{ $externalURL }}")


def test_relayed_alerts_keep_their_names_and_outlast_an_outage(promtool):
    odd = r"Floor \"{{x}}\" \\ .*"  # As PromQL writes it.
    files = rule_files(config(alert='Floor "{{x}}" \\ .*'), "model-monitor", True, None)
    del files["model-monitor.yml"]

    def alert(member, name, severity):
        return f'model_alert_firing{{{member},{FRAUD},alert="{name}",severity="{severity}"}}'

    series = {  # a exports for 10 minutes, nobody for 30, and then b.
        alert(A, "ModelDrift", "critical"): "0 0 1x7 stale",
        alert(A, "ModelSilent", "warning"): "1 1 0x7 stale",
        alert(A, odd, "page"): "1x9 stale",
        alert(A, "AddedLater", "warning"): "1x9 stale",
        alert(B, "ModelDrift", "critical"): "_x40 1x4 0x9",
    }
    drift = 'alertname="ModelDrift",severity="critical"'
    own = [f'alertname="{odd}",severity="page"', 'alertname="ModelThreshold",severity="warning"']
    expected = {
        1: ['alertname="ModelSilent",severity="warning"', *own],
        5: [drift, *own],
        35: [drift, *own],
        42: [drift],
        50: [],
    }
    checks = [firing(minute, "alertname, severity", *labels) for minute, labels in expected.items()]
    promtool(files, series, promql_expr_test=checks)
