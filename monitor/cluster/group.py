"""Membership of a consumer group. It says what is ours; the reading is done elsewhere."""

import threading
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, TopicPartition, errors
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor
from kafka.structs import MemberState

from monitor.cluster.brokers import Brokers
from monitor.errors import MonitorError
from monitor.sources.kafka.client import KafkaProblem, Partition
from monitor.sources.kafka.python_client import explained
from monitor.times import SECOND

_RETRY_SECONDS = 1


@dataclass(frozen=True, eq=False)
class Holding:
    """What one generation of the group gave to this member."""

    partitions: frozenset[Partition]
    generation: Any  # For `Writer.send`.

    @property
    def numbers(self) -> set[int]:
        return {number for _, number in self.partitions}


def evenly() -> Any:
    return RoundRobinPartitionAssignor()


def sticky(before: Collection[Partition] = ()) -> Any:
    """Moves as little as it can, and by preference gives back what was held `before`."""
    assignor = StickyPartitionAssignor()
    assignor.member_assignment = [TopicPartition(*partition) for partition in before] or None
    return assignor


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """Work goes on during a rebalance: it is fencing, not this, that keeps a former owner from writing."""

    def __init__(
        self,
        brokers: Brokers,
        group: str,
        topics: Sequence[str],
        assignor: Any,
        terms: str,
        instance: str | None = None,
    ) -> None:
        """With `instance`, it keeps its partitions through a restart that is shorter than a session."""
        # Kafka admits only those who share an assignor's name with the group, and so only those on its terms.
        assignor.name = f"{assignor.name}-{terms}"
        self._brokers, self._group, self._topics = brokers, group, topics
        session = brokers.cluster.session_timeout // 1000
        self._settings = {
            "group_id": group,
            "group_instance_id": instance,
            "partition_assignment_strategy": [assignor],
            "session_timeout_ms": session,
            "max_poll_interval_ms": session,
            "heartbeat_interval_ms": min(2000, session // 10),
            "metadata_max_age_ms": min(5000, session // 6),
            "retry_backoff_ms": min(500, session // 30),  # Also how often an idle poll wakes.
        }
        self.holding: Holding | None = None
        self.refused = False  # The group is on other terms.
        self.problem: str | None = None
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name=group, daemon=True)
        self._thread.start()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        for partition in assigned:
            self._consumer.seek(partition, 0)
        self.holding = Holding(frozenset(assigned), self._consumer.group_metadata())
        self.refused, self.problem = False, None

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        """Most will come back in a moment."""
        # If new partitions set this off and a poll ends before it does, kafka-python forgets to finish it.
        self._consumer._coordinator.request_rejoin()

    def on_partitions_lost(self, lost: Collection[TopicPartition]) -> None:
        self.holding = None

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                with explained(self._brokers.kafka):
                    self._take_part()
            except MonitorError as error:
                self.problem = str(error)
            self.holding = None
            self._stopped.wait(_RETRY_SECONDS)

    def _take_part(self) -> None:
        self._consumer = self._brokers.client.open(KafkaConsumer, **self._settings)
        try:
            self._consumer.subscribe(self._topics, listener=self)
            if self._settings["group_instance_id"]:
                # Fetches the topic's metadata. A leader without it assigns nothing, and forgets who had what.
                self._consumer.beginning_offsets([TopicPartition(self._topics[0], 0)])
            settled_at, patience = time.monotonic(), 3 * self._brokers.cluster.session_timeout / SECOND
            while not self._stopped.is_set():
                self._consumer.poll(500)
                if self._consumer.group_metadata().state == MemberState.STABLE:
                    settled_at = time.monotonic()
                elif time.monotonic() > settled_at + patience:
                    raise KafkaProblem(f"The group {self._group} does not settle. Check the brokers.")
        except errors.InconsistentGroupProtocolError:
            self.refused, self.problem = True, None
        except errors.GroupAuthorizationFailedError:
            fix = "Grant its Kafka user Read on it."
            raise KafkaProblem(f"The monitor may not join the group {self._group}. {fix}") from None
        except errors.InvalidSessionTimeoutError:
            fix = "By default they allow 6s to 30m."
            raise KafkaProblem(f"cluster.session_timeout: the brokers refuse it. {fix}") from None
        finally:
            with suppress(errors.KafkaError):
                self._consumer.close(autocommit=False, timeout_ms=2000)

    def leave(self) -> None:
        self._stopped.set()

    def wait(self) -> None:
        self._thread.join(4)
