"""The four internal topics: made where that is allowed, and always checked."""

import logging
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from kafka import errors
from kafka.admin import ConfigResource, ConfigResourceType

from monitor.alerts import words
from monitor.cluster.brokers import Brokers
from monitor.config.model import Model
from monitor.config.root import Config
from monitor.errors import ConfigError
from monitor.sources.kafka.client import KafkaProblem
from monitor.sources.kafka.python_client import explained
from monitor.times import DAY, HOUR, MINUTE

log = logging.getLogger(__name__)

_RECORD_LIMIT = 8 * 2**20  # For an event that is larger by itself than a record should be.
_NEEDED_RECORD_LIMIT = 1_000_000


class Topics(NamedTuple):
    events: str  # Each shard's log.
    totals: str  # What each shard has made of it.
    marks: str  # The plan, and how far each input partition and each shard has got.
    state: str  # The merger's state.

    @classmethod
    def of(cls, group: str) -> "Topics":
        if not re.fullmatch(r"[\w.-]{1,200}", group, re.ASCII):
            fix = "Use letters, digits, `.`, `_` and `-`."
            raise ConfigError(f"kafka.group: in a cluster it begins the names of topics. {fix}")
        return cls(*(f"{group}.{name}" for name in cls._fields))


class _Spec(NamedTuple):
    partitions: int
    retention: int | None  # None: compacted.

    def configs(self, copies: int) -> dict[str, str]:
        own: dict[str, Any]
        if self.retention is None:  # Only closed segments are compacted, and a successor reads the rest.
            own = {"cleanup.policy": "compact", "segment.ms": 10 * MINUTE // 1000, "segment.bytes": 2**26}
        else:
            own = {"cleanup.policy": "delete", "retention.ms": self.retention // 1000, "retention.bytes": -1}
            own["segment.ms"] = DAY // 1000
        own |= {"min.insync.replicas": 2 if copies > 2 else 1, "max.message.bytes": _RECORD_LIMIT}
        return {key: str(value) for key, value in own.items()}


def memory(model: Model) -> int:
    """How far behind its clock the log must reach for a join to be rebuilt.

    Labels are kept for `wait` longer than predictions, a repeat is judged by an event up to a lifetime older,
    the join forgets in strides, and an event may be stamped an hour after it was written.
    """
    lifetime = model.labels.wait + model.labels.lateness
    return 2 * lifetime + lifetime // 8 + HOUR


def prepare(brokers: Brokers, topics: Topics, config: Config) -> list[str]:
    """Gives the topics' ids. Raises KafkaProblem, with all that is wrong, unless they are fit for use."""
    cluster, admin = brokers.cluster, brokers.admin
    logged = _Spec(cluster.shards, max(map(memory, config.models)) + cluster.longest_outage)
    specs = dict(zip(topics, (logged, logged, _Spec(1, None), _Spec(1, None)), strict=True))
    with explained(brokers.kafka):
        copies = cluster.replication or min(3, len(admin.describe_cluster()["brokers"]))
        absent = [each["name"] for each in admin.describe_topics(list(topics)) if each["error_code"] == 3]
        faults = list(_create(admin, {name: specs[name] for name in absent}, copies)) if absent else []
        described = {each["name"]: each for each in admin.describe_topics(list(topics))}
        faults = faults or [
            fault for name in topics for fault in _check(admin, described[name], specs[name], copies)
        ]
    if faults:
        raise KafkaProblem(" ".join(dict.fromkeys(faults)))
    return [str(described[name].get("topic_id")) for name in topics]


def _create(admin: Any, specs: dict[str, _Spec], copies: int) -> Iterator[str]:
    asked: dict[str, dict[str, Any]] = {
        name: {
            "num_partitions": spec.partitions,
            "replication_factor": copies,
            "configs": spec.configs(copies),
        }
        for name, spec in specs.items()
    }
    refused = False
    for answer in admin.create_topics(asked, raise_errors=False)["topics"]:
        name, error = answer["name"], errors.for_code(answer["error_code"])
        if error is errors.NoError:
            log.info("An internal topic was created.", extra={"fields": {"topic": name}})
        elif error is not errors.TopicAlreadyExistsError:
            spec, cause = asked[name], (answer.get("error_message") or error.__name__).rstrip(".")
            sizes = f"--partitions {spec['num_partitions']} --replication-factor {copies}"
            configs = " ".join(f"--config {key}={value}" for key, value in spec["configs"].items())
            refused = True
            yield (
                f"The topic {name} could not be created ({cause}). Have it made with "
                f"`kafka-topics.sh --create --topic {name} {sizes} {configs}`."
            )
    if not refused:
        admin.wait_for_topics(list(specs))


def _check(admin: Any, found: dict[str, Any], spec: _Spec, copies: int) -> Iterator[str]:
    name, partitions = found["name"], found["partitions"]
    resource = ConfigResource(ConfigResourceType.TOPIC, name)
    given = admin.describe_configs([resource], config_filter="all")["topic"][name]
    configs = {key: entry["value"] for key, entry in given.items()}
    if found["error_code"] == errors.TopicAuthorizationFailedError.errno or (partitions and not configs):
        rights = "Describe, DescribeConfigs, Read and Write"
        yield f"The monitor may not use the topic {name}. Grant its Kafka user {rights} on it."
    elif found["error_code"] or not partitions:
        yield f"The topic {name} is not available yet. If that lasts, check the brokers."
    elif len(partitions) != spec.partitions and spec.retention is not None:
        yield (
            f"cluster.shards is {spec.partitions} here, but this cluster was made with {len(partitions)}. "
            f"Set it to {len(partitions)}, or start a new cluster under another `kafka.group`."
        )
    elif len(partitions) != spec.partitions:
        yield f"The topic {name} has {len(partitions)} partitions. Make it again with one."
    else:
        if (fewest := min(len(each["replica_nodes"]) for each in partitions)) < copies:
            message = "The topic %s has fewer replicas than it should: %d, not %d."
            log.warning(message, name, fewest, copies)
        yield from _check_configs(admin, name, configs, spec, spec.configs(copies))


def _check_configs(
    admin: Any, name: str, configs: dict[str, str], spec: _Spec, wanted: dict[str, str]
) -> Iterator[str]:
    wrong = [] if configs.get("cleanup.policy") == wanted["cleanup.policy"] else ["cleanup.policy"]
    if int(configs.get("max.message.bytes") or _RECORD_LIMIT) < _NEEDED_RECORD_LIMIT:
        wrong.append("max.message.bytes")
    if spec.retention is not None and int(configs.get("retention.bytes") or -1) >= 0:
        wrong.append("retention.bytes")
    if spec.retention is not None and 0 <= int(configs.get("retention.ms") or -1) < spec.retention // 1000:
        longer = ConfigResource(ConfigResourceType.TOPIC, name, {"retention.ms": wanted["retention.ms"]})
        if admin.alter_configs([longer], raise_on_unknown=False)["topic"][name] == "OK":
            log.info("The topic %s now keeps its records for %s.", name, words.duration(spec.retention))
        else:
            wrong.append("retention.ms")
    for key in wrong:
        yield f"The topic {name} has {key}={configs.get(key)}, which is unsafe. Set it to {wanted[key]}."
