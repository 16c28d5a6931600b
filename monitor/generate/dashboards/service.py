"""The monitor's own health."""

from collections.abc import Iterator

from monitor.export.series import Family
from monitor.generate.dashboards.board import Board, add, annotate, new_board
from monitor.generate.dashboards.needs import Needs
from monitor.generate.dashboards.panels import UNITS, Column, Panel, Text, graph, rows, tiles, timeline
from monitor.generate.dashboards.queries import JOB, merged, tagged
from monitor.generate.dashboards.state import SILENT
from monitor.generate.families import all_families
from monitor.generate.promql import select
from monitor.service import series as own

_NO_KAFKA = "The monitor has not reached Kafka"
_NO_TARGET = "The config has no Alertmanager or webhook"


def _now(family: Family | str) -> str:
    return select(family, JOB)


def _rate(family: Family, by: str) -> str:
    return f"sum by ({by}) (rate({_now(family)}[$__rate_interval]))"


def _graph(title: str, family: Family, by: str, empty: str = SILENT) -> Panel:
    expr = _rate(family, by) if family.type == "counter" else merged(_now(family), by)
    return graph(
        Text(title, family.help, empty), expr, f"{{{{{by}}}}}", UNITS.get(family.unit, "short"), 8
    ).min(0)


def _top() -> Iterator[Panel]:
    yield tiles(Text("Processes up", "Those that Prometheus can scrape.", SILENT), f"sum({_now('up')})")
    for title, family, bad, good in (
        ("Reading loop", own.HEALTHY, "Stalled", "Running"),
        ("Kafka", own.BROKER_REACHABLE, "Unreachable", "Reachable"),
        ("Config", own.RELOAD_OK, "Change refused", "Applied"),
    ):
        states = [(bad, "red"), (good, "green")]
        yield tiles(Text(title, family.help, "Not known"), f"min({_now(family)})", states=states)
    for title, family in (("Behind by", own.CLOCK_LAG), ("Last checkpoint", own.CHECKPOINT_AGE)):
        yield tiles(Text(title, family.help, "Not known"), f"max({_now(family)})", unit="s")


def _reading() -> Iterator[Panel]:
    yield _graph("Records a second", own.RECORDS, "topic")
    lag = f"sum by (topic) ({_now(own.LAG)})"
    yield graph(Text("Records to read", own.LAG.help, _NO_KAFKA), lag, "{{topic}}", span=8).min(0)
    yield _graph("Clock lag", own.CLOCK_LAG, "model", "No model has had an event")
    # A reason has no series until it first occurs.
    zero = tagged("reason", {"none": f"{_rate(own.RECORDS, 'topic')} * 0"})
    for title, family in (("Rejected a second", own.REJECTED), ("For no model, a second", own.UNROUTED)):
        expr = f"{_rate(family, 'topic, reason')} or on (topic) {zero}"
        yield graph(Text(title, family.help, SILENT), expr, "{{topic}}: {{reason}}", span=8).min(0)
    missing, paused = (merged(_now(family), "topic") for family in (own.TOPIC_MISSING, own.TOPIC_PAUSED))
    states = [("Readable", "green"), ("Held up", "orange"), ("Missing", "red")]
    gaps = f"sum by (topic) ({_now(own.GAPS)}) or {paused} * 0"
    columns = {
        "State": Column(f"{missing} * 2 > 0 or {paused} + {missing}", states=states),
        "Gaps": Column(gaps),
    }
    yield rows(Text("Topics", f"Gaps: {own.GAPS.help.lower()}", _NO_KAFKA), {"topic": "Topic"}, columns, 8)


def _process() -> Iterator[Panel]:
    cores = Text("CPU", "100% is one core, which is about all that one process can use.", SILENT)
    yield graph(cores, _rate(own.CPU, "instance"), "{{instance}}", "percentunit", 8).min(0)
    yield _graph("Memory", own.MEMORY, "instance", "Reported on Linux only")
    yield _graph("Free disk", own.STATE_FREE, "instance")
    yield _graph("Checkpoint time", own.CHECKPOINT_DURATION, "instance", "No checkpoint yet")
    yield _graph("Events held for the join", all_families()["monitor_remembered_events"], "model")
    series = Text("Series", "Samples in each scrape. Past `limits.series`, segments are left out.", SILENT)
    yield graph(series, merged(_now("scrape_samples_scraped"), "instance"), "{{instance}}", span=8).min(0)
    releases = Text("Releases", "The release that each process runs, while it is scraped.", SILENT)
    running = merged(_now(own.BUILD), "instance", "version", "client")
    yield timeline(
        releases, running, "{{instance}}: {{version}}, {{client}}", [("", "red"), ("Up", "green")]
    ).height(5)


def _delivery() -> Iterator[Panel]:
    results = {"accepted": _rate(own.SENT, "target"), "failed": _rate(own.DELIVERY_FAILURES, "target")}
    text = Text("Requests a second", "Firing alerts are sent again and again.", _NO_TARGET)
    yield graph(text, tagged("result", results), "{{target}}: {{result}}").min(0)
    columns = {
        "Last request": Column(
            f"min by (target) ({_now(own.DELIVERY_OK)})", states=[("Failed", "red"), ("No failure", "green")]
        ),
        "Waiting": Column(f"sum by (target) ({_now(own.WAITING)})"),
        "Given up": Column(f"sum by (target) ({_now(own.DROPPED)})"),
    }
    text = Text("Targets", "Each is named by its place under `alerting` in the config.", _NO_TARGET)
    yield rows(text, {"target": "Target"}, columns, 12)


def board(needs: Needs) -> Board:
    service = new_board("Models: service health", "Whether the monitor itself is well.")
    firing = select("ALERTS", JOB, 'alertname=~"Monitor.+"', 'alertstate="firing"')
    annotate(service, f'label_replace({firing}, "alert", "$1", "alertname", "(.+)")')
    add(service, None, _top())
    add(service, "Reading", _reading())
    if not needs.config or needs.config.alerting.alertmanagers or needs.config.alerting.webhooks:
        add(service, "Alert delivery", _delivery())
    add(service, "Process", _process())
    return service
