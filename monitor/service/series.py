"""The service's own series."""

import platform
import time
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from typing import Any

from prometheus_client import PROCESS_COLLECTOR, Metric, generate_latest

from monitor.export.series import Family, Samples
from monitor.service.status import ClusterStatus, Status
from monitor.times import SECOND


class ServiceFamily(Family):
    """It has no `model` label unless `labels` names one."""


_TOPIC, _REASON, _TARGET = ("topic",), ("topic", "reason"), ("target",)

BUILD = ServiceFamily("monitor_build_info", "Always 1; names the release.", ("version", "python", "client"))
HEALTHY = ServiceFamily("monitor_healthy", "0 while the loop that reads Kafka has stalled.")
BROKER_REACHABLE = ServiceFamily("monitor_broker_reachable", "1 if Kafka answered when last asked.")
TOPIC_MISSING = ServiceFamily("monitor_topic_missing", "1 if the topic does not exist.", _TOPIC)
TOPIC_PAUSED = ServiceFamily(
    "monitor_topic_paused",
    "1 while a permission, a leader or the schema registry holds up the topic.",
    _TOPIC,
)
LAG = ServiceFamily("monitor_consumer_lag_records", "Offsets of the topic still to read.", _TOPIC, "count")
CLOCK_LAG = ServiceFamily(
    "monitor_clock_lag_seconds", "How far the model's clock is behind wall time.", ("model",), "seconds"
)
STALE = ServiceFamily(
    "monitor_model_stale",
    "1 while the model's window gauges are withheld, as its clock is behind.",
    ("model",),
)
RECORDS = ServiceFamily("monitor_records_total", "Records read from the topic.", _TOPIC, "count")
UNROUTED = ServiceFamily(
    "monitor_records_unrouted_total", "Sound records that were for no model.", _REASON, "count"
)
REJECTED = ServiceFamily(
    "monitor_records_rejected_total", "Records of which some or all was set aside.", _REASON, "count"
)
GAPS = ServiceFamily(
    "monitor_gaps_total", "Times that records were lost before they could be read.", _REASON, "count"
)
LAST_GAP = ServiceFamily(
    "monitor_last_gap_timestamp_seconds", "When the topic's latest gap was found.", _TOPIC, "timestamp"
)
DEAD_LETTERS = ServiceFamily(
    "monitor_dead_letters_total",
    "Records written to the dead-letter topic, or dropped.",
    ("result",),
    "count",
)
CHECKPOINT_AGE = ServiceFamily(
    "monitor_checkpoint_age_seconds", "Time since the state last reached the disk.", (), "seconds"
)
CHECKPOINT_DURATION = ServiceFamily(
    "monitor_checkpoint_duration_seconds", "How long the last checkpoint took.", (), "seconds"
)
STATE_FREE = ServiceFamily(
    "monitor_state_free_bytes", "Space left on the state directory's disk.", (), "bytes"
)
SENT = ServiceFamily("monitor_deliveries_total", "Requests that the target accepted.", _TARGET, "count")
DELIVERY_FAILURES = ServiceFamily(
    "monitor_delivery_failures_total", "Requests to the target that failed.", _TARGET, "count"
)
DELIVERY_OK = ServiceFamily("monitor_delivery_ok", "0 if the last request to the target failed.", _TARGET)
WAITING = ServiceFamily(
    "monitor_notifications_waiting", "Alert transitions not yet delivered to the target.", _TARGET, "count"
)
DROPPED = ServiceFamily(
    "monitor_notifications_dropped_total", "Alert transitions given up for the target.", _TARGET, "count"
)
RELOAD_OK = ServiceFamily(
    "monitor_config_last_reload_successful", "0 while the config file is refused and the old one runs."
)
CONFIG_LOADED = ServiceFamily(
    "monitor_config_loaded_timestamp_seconds", "When the running config was applied.", (), "timestamp"
)
AGREES = ServiceFamily(
    "monitor_cluster_agrees", "0 while this member's config or the internal topics keep it from working."
)
EXPORTER = ServiceFamily("monitor_cluster_exporter", "1 on the member that exports the models and notifies.")
INPUTS = ServiceFamily("monitor_cluster_input_partitions", "Partitions that this member reads.", (), "count")
SHARDS = ServiceFamily(
    "monitor_cluster_shards", "Shards that this member holds: live, or recovering.", ("state",), "count"
)
REPLAYED = ServiceFamily(
    "monitor_cluster_replayed_events_total", "Events read again from the log to restore shards.", (), "count"
)
CPU = ServiceFamily("process_cpu_seconds_total", "CPU time that the process has used.", (), "seconds")
MEMORY = ServiceFamily("process_resident_memory_bytes", "Memory that the process holds.", (), "bytes")
STARTED = ServiceFamily("process_start_time_seconds", "When the process started.", (), "timestamp")


@cache
def _release() -> tuple[str, str]:
    return version("model-monitor"), platform.python_version()


def _seconds(microseconds: int | None) -> float | None:
    return None if microseconds is None else microseconds / SECOND


def _known(family: Family, *rows: tuple[tuple[str, ...], float | None]) -> Samples:
    return family.of((labels, value) for labels, value in rows if value is not None)


def _of_topics(status: Status) -> Iterator[Samples]:
    topics = [((name,), topic) for name, topic in status.topics.items()]
    yield TOPIC_MISSING.of((name, not t.partitions) for name, t in topics if t.partitions is not None)
    yield TOPIC_PAUSED.of((name, t.paused) for name, t in topics)
    yield _known(LAG, *((name, t.lag) for name, t in topics))
    yield RECORDS.of((name, t.records) for name, t in topics)
    yield _known(LAST_GAP, *((name, _seconds(t.last_gap)) for name, t in topics))
    for family, field in ((UNROUTED, "unrouted"), (REJECTED, "rejected"), (GAPS, "gaps")):
        yield family.of(((*name, why), n) for name, t in topics for why, n in getattr(t, field).items())


def _of_targets(status: Status) -> Iterator[Samples]:
    fields = {SENT: "sent", DELIVERY_FAILURES: "failures", WAITING: "waiting", DROPPED: "dropped"}
    for family, field in fields.items():
        yield family.of(((target.name,), getattr(target, field)) for target in status.targets)
    yield DELIVERY_OK.of(((target.name,), target.problem is None) for target in status.targets)


def _of_cluster(member: ClusterStatus) -> Iterator[Samples]:
    yield AGREES.one(member.agrees)
    yield EXPORTER.one(member.exports_until is not None)
    yield INPUTS.one(member.inputs)
    yield SHARDS.of([(("live",), member.live), (("recovering",), member.recovering)])
    yield REPLAYED.one(member.replayed)


def _of_process() -> Iterator[Samples]:
    yield CPU.one(time.process_time())
    found = {sample.name: sample.value for metric in PROCESS_COLLECTOR.collect() for sample in metric.samples}
    for family in (MEMORY, STARTED):
        yield _known(family, ((), found.get(family.name)))


def samples(status: Status, now: int, healthy: bool) -> Iterator[Samples]:
    client = status.config.kafka.client if status.config.kafka else ""
    yield BUILD.of([((*_release(), client), 1)])
    yield CLOCK_LAG.of(((m,), max(0, now - t) / SECOND) for m, t in status.clocks.items() if t is not None)
    yield STALE.of(((snapshot.model.name,), snapshot.stale) for snapshot in status.snapshots)
    yield DEAD_LETTERS.of(((result,), count) for result, count in status.dead_letters.items())
    for family, value in {
        HEALTHY: healthy,
        BROKER_REACHABLE: status.broker_reachable,
        CHECKPOINT_AGE: _seconds(status.checkpointed and max(0, now - status.checkpointed)),
        CHECKPOINT_DURATION: status.checkpoint_seconds,
        STATE_FREE: status.state_free_bytes,
        RELOAD_OK: status.reload_ok,
        CONFIG_LOADED: _seconds(status.config_loaded),
    }.items():
        yield _known(family, ((), value))
    yield from _of_topics(status)
    yield from _of_targets(status)
    yield from _of_cluster(status.cluster) if status.cluster else ()
    yield from _of_process()


class _Collector:
    def __init__(self, all_samples: Iterator[Samples]) -> None:
        self._samples = all_samples

    def collect(self) -> Iterator[Any]:
        for some in self._samples:
            family = some.family
            metric = Metric(family.name.removesuffix("_total"), family.help, family.type)
            for labels, value in some:
                metric.add_sample(family.name, dict(labels), value)
            if metric.samples:
                yield metric


def render(status: Status, now: int, healthy: bool) -> bytes:
    return generate_latest(_Collector(samples(status, now, healthy)))
