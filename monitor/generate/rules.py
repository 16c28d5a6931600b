"""Prometheus rules: alerts on the monitor itself, which it cannot send when it is what has failed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from monitor import runbooks
from monitor.alerts.roster import FIRING
from monitor.alerts.transition import BUILT_IN
from monitor.config.alerting import Alerting
from monitor.config.root import Config
from monitor.export.series import Family
from monitor.export.text import WITHHELD
from monitor.generate.promql import quoted, select
from monitor.service import series as own
from monitor.times import SECOND

OTHER_ALERTS = "ModelThreshold"  # Relays the alerts that were added to the config after the rules were made.
_WHILE_DOWN = ("MonitorDown", "MonitorMemberDown", "MonitorRestarting")


@dataclass(frozen=True)
class Rule:
    alert: str
    severity: str
    held: str
    expr: str
    summary: str


def own_rules(job: str, lag_seconds: float) -> list[Rule]:
    """Each keeps `job`. What all members see alike is one alert, and so is a fault that many models share."""
    ours = f"job={quoted(job)}"

    def s(family: Family | str, *matchers: str) -> str:
        return select(family, ours, *matchers)

    def grew(counter: str) -> str:
        return f"increase({counter}[1h]) > 0"

    some_up, free, lag = f"max by (job) ({s('up')})", s(own.STATE_FREE), s(own.CLOCK_LAG)
    explained = f"unless on (job) ({s(own.BROKER_REACHABLE)} == 0 or {s(own.HEALTHY)} == 0)"
    filling = f"{free} offset 1h and predict_linear({free}[6h], 86400) < 0"  # With an hour to go by.
    dead_letters = s(own.DEAD_LETTERS, 'result="dropped"')
    instance, topic, target = (f"{{{{ $labels.{name} }}}}" for name in ("instance", "topic", "target"))
    models = "{{ $value }} of the models"
    # fmt: off
    return [
        Rule("MonitorDown", "critical", "2m", f"{some_up} == 0 or absent({s('up')})",
             "The model monitor is down: no model is being watched."),
        Rule("MonitorMemberDown", "warning", "10m", f"{s('up')} == 0 and on (job) {some_up} == 1",
             f"The monitor at {instance} is down; others are running."),
        Rule("MonitorMemberRefused", "warning", "15m", f"{s(own.AGREES)} == 0",
             f"The monitor at {instance} takes no part in its cluster."),
        Rule("MonitorRestarting", "warning", "0m", f"changes({s(own.STARTED)}[30m]) > 3",
             f"The monitor at {instance} has restarted {{{{ $value }}}} times in 30 minutes."),
        Rule("MonitorStalled", "critical", "2m", f"{s(own.HEALTHY)} == 0",
             f"The monitor at {instance} has stopped reading events."),
        Rule("MonitorKafkaUnreachable", "critical", "5m", f"min by (job) ({s(own.BROKER_REACHABLE)}) == 0",
             "The monitor cannot reach Kafka."),
        Rule("MonitorTopicMissing", "warning", "10m", f"max by (job, topic) ({s(own.TOPIC_MISSING)}) == 1",
             f"The monitor's config names the topic {topic}, which does not exist."),
        Rule("MonitorTopicPaused", "warning", "10m", f"max by (job, topic) ({s(own.TOPIC_PAUSED)}) == 1",
             f"The monitor cannot read the topic {topic}."),
        Rule("MonitorLagging", "warning", "15m", f"max by (job) ({lag}) > {lag_seconds:g} {explained}",
             "The monitor is {{ $value | humanizeDuration }} behind."),
        Rule("MonitorStale", "critical", "15m",
             f"count by (job) (max by (job, model) ({s(own.STALE)} == 1 unless delta({lag}[10m]) < 0))"
             f" {explained}",
             f"The monitor is not catching up, and has no current figures for {models}."),
        Rule("MonitorExportsNoModels", "critical", "15m",
             f"{some_up} == 1 unless on (job) {s('model_info')} {explained}",
             "The monitor is running, but exports no model."),
        Rule("MonitorExportsTwice", "warning", "15m",
             f"count by (job) (count by (job, model) ({s('model_info')}) > 1)",
             f"Several monitors export {models}."),
        Rule("MonitorCannotCheckpoint", "critical", "5m",
             f"{s(own.CHECKPOINT_AGE)} > 300 unless {s(own.HEALTHY)} == 0",
             f"The monitor at {instance} has not saved its state for {{{{ $value | humanizeDuration }}}}."),
        Rule("MonitorDiskFilling", "warning", "30m",
             f"{free} < 256 * 2^20 or ({free} and {filling})",
             f"The monitor at {instance} has {{{{ $value | humanize1024 }}}}B left for its state."),
        Rule("MonitorCannotDeliver", "critical", "5m", f"min by (job, target) ({s(own.DELIVERY_OK)}) == 0",
             f"The monitor cannot deliver alerts to {target}."),
        Rule("MonitorNotificationsDropped", "warning", "0m", f"sum by (job, target) ({grew(s(own.DROPPED))})",
             f"The monitor has given up on some notifications to {target}."),
        Rule("MonitorReloadFailed", "warning", "5m", f"min by (job) ({s(own.RELOAD_OK)}) == 0",
             "The monitor refused its changed config, and runs on with the old one."),
        Rule("MonitorDeadLettersDropped", "warning", "0m", f"sum by (job) ({grew(dead_letters)})",
             "The monitor could not write some rejected records to the dead-letter topic."),
        Rule("MonitorSeriesWithheld", "warning", "15m",
             f"count by (job) (max by (job, model) ({s(WITHHELD)}) > 0)",
             f"The monitor is past its limit of series, and leaves out the segments of {models}."),
    ]
    # fmt: on


def _literal(text: str) -> str:
    """Prometheus expands labels and annotations as Go templates."""
    return text.replace("{{", '{{ "{{" }}')


def _link(alert: str, runbook: str, copy: str | None, pages: str | None) -> str:
    if copy:
        return _literal(copy.replace("{alert}", runbook))
    if pages and alert not in _WHILE_DOWN:
        return f"{_literal(pages)}/runbooks/{runbook}"
    return "{{ $externalURL }}/alerts?search={{ " + quoted(alert) + " | urlquery }}"


def _entry(rule: Rule, alerting: Alerting, runbook_url: str | None) -> dict[str, Any]:
    """The runbook travels in the rule, so Prometheus and Alertmanager show it while the monitor is down."""
    runbook = rule.alert if rule.alert in runbooks.names() else "Threshold"
    labels = {name: _literal(value) for name, value in alerting.labels.items()}
    return {
        "alert": rule.alert,
        "expr": rule.expr,
        "for": rule.held,
        "labels": labels | {"severity": rule.severity},
        "annotations": {
            "summary": rule.summary,
            "runbook_url": _link(rule.alert, runbook, runbook_url, alerting.external_url),
            "runbook": _literal(runbooks.text(runbook)),
        },
    }


def relay_rules(job: str, names: list[str]) -> Iterator[Rule]:
    """A rule for each name, because a rule's name is the alert's."""
    ours = f"job={quoted(job)}"
    matchers = {name: [f"alert={quoted(name)}"] for name in names if name != OTHER_ALERTS}
    matchers[OTHER_ALERTS] = [f"alert!={quoted(name)}" for name in matchers]
    for name, wanted in matchers.items():
        merged = "max by (job, model, alert, severity)"
        fired = select("ALERTS", ours, f"alertname={quoted(name)}", 'alertstate="firing"')
        # No data never resolves an alert: while nothing is exported, what fired goes on firing.
        held = f"{merged} ({fired}) unless on (job) {select(FIRING, ours)}"
        expr = f"{merged} ({select(FIRING, ours, *wanted)}) == 1 or ({held})"
        summary = "{{ $labels.model }}: {{ $labels.alert }} is firing. The model's page has the figures."
        yield Rule(name, "{{ $labels.severity }}", "0m", expr, summary)


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def rule_files(config: Config | None, job: str, relay: bool, runbook_url: str | None) -> dict[str, str]:
    """The text of each file, by its name."""
    staleness = config.max_staleness if config else Config.model_fields["max_staleness"].default
    alerting = config.alerting if config else Alerting.model_validate({})
    groups = {"model-monitor": own_rules(job, staleness / SECOND / 2)}
    if relay:
        thresholds = [alert.name for model in (config.models if config else ()) for alert in model.alerts]
        groups["model-monitor-relay"] = list(relay_rules(job, [*BUILT_IN, *thresholds]))
    files = {}
    for name, rules in groups.items():
        group = {"name": name, "rules": [_entry(rule, alerting, runbook_url) for rule in rules]}
        text = yaml.dump({"groups": [group]}, Dumper=_Dumper, sort_keys=False, width=float("inf"))
        files[f"{name}.yml"] = f"# Written by `monitor generate rules`.\n{text}"
    return files
