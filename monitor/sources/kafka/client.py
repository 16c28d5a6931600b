"""What the monitor needs of a Kafka client. Each library implements this in one module."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from monitor.config.kafka import Kafka
from monitor.errors import MonitorError
from monitor.events.batch import Headers
from monitor.sources.kafka.messages import Messages

Partition = tuple[str, int]

TIMEOUT = 10  # Seconds, for any one request.
POLL_RECORDS = 10_000


class KafkaProblem(MonitorError):
    """The brokers cannot be reached, or refuse us. Trying again later may work."""


class Fault(NamedTuple):
    """Why a reader cannot go on in a partition. It is then of no more use, and must be closed."""

    kind: Literal["out_of_range", "truncated", "unreadable", "forbidden"]
    offset: int | None = None  # If truncated: where the log now parts from what was read.


class Fetched(NamedTuple):
    partition: Partition
    messages: Messages
    position: int | None  # The next offset. It also steps over markers and aborted or compacted records.
    fault: Fault | None = None


class Span(NamedTuple):
    start: int
    end: int  # After the last committed record.
    hidden: int = 0  # Offsets beyond that, which an open transaction keeps from being read.

    @classmethod
    def of(cls, written: int, start: int, end: int) -> "Span | None":
        """`written` is the end with uncommitted records. Ask for it first, or new ones count as hidden."""
        answered = min(written, start, end) >= 0  # While a leader moves, librdkafka gives -1001 and no error.
        return cls(start, end, max(0, written - end)) if answered else None


@dataclass(frozen=True)
class TopicInfo:
    state: Literal["ok", "missing", "forbidden", "unavailable"]
    id: str | None = None  # Brokers before 2.8 give none.
    spans: Mapping[int, Span | None] = field(default_factory=dict)  # None: the partition has no leader.

    def problem(self, topic: str) -> str | None:
        if self.state == "missing":
            return f"The topic {topic} does not exist. Create it, or correct its name in the config."
        if self.state == "forbidden":
            return f"The monitor may not use the topic {topic}. Grant its Kafka user Describe and Read on it."
        if self.state == "unavailable" or None in self.spans.values():
            return f"A partition of the topic {topic} has no leader. Check the brokers."
        return None


class Reader(Protocol):
    """Reads committed records from given offsets. It joins no group and never skips by itself."""

    def poll(self, awaited: Collection[Partition], seconds: float) -> list[Fetched]:
        """Tells the position of `awaited` partitions even where it has moved with no record."""

    def pause(self, partitions: set[Partition]) -> None:
        """These, and no others, are paused from now on."""

    def close(self) -> None: ...


class Admin(Protocol):
    def topics(self) -> list[str]: ...
    def describe(self, topics: Sequence[str]) -> dict[str, TopicInfo]: ...
    def commit(self, offsets: Mapping[Partition, int]) -> None: ...
    def close(self) -> None: ...


class Letter(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: Headers


class Writer(Protocol):
    def write(self, topic: str, letters: Sequence[Letter]) -> list[str]:
        """Waits for the broker. Gives a cause for each record that it did not take."""

    def close(self) -> None: ...


class Client(Protocol):
    """Whatever talks to a broker raises KafkaProblem, and no error of the library's."""

    def reader(self, positions: Mapping[Partition, int]) -> Reader: ...
    def admin(self) -> Admin: ...
    def writer(self) -> Writer: ...


def client_for(config: Kafka) -> Client:
    """Connects to nothing yet. Raises ConfigError for settings that cannot work."""
    if config.client == "kafka-python":
        from monitor.sources.kafka.python_client import PythonClient

        return PythonClient(config)
    try:
        from monitor.sources.kafka.confluent_client import ConfluentClient
    except ImportError:
        fix = "Install model-monitor with its `confluent` extra."
        raise MonitorError(f"kafka.client: confluent needs confluent-kafka. {fix}") from None
    return ConfluentClient(config)
