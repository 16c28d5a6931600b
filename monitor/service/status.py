"""All that the service shows at one moment. HTTP threads read it, and nothing changes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

from monitor.alerts.courier import TargetStatus as TargetStatus
from monitor.config.root import Config
from monitor.export.details import Details
from monitor.export.snapshot import Snapshot

ProblemKind = Literal["broker", "topic", "gap", "delivery", "dead_letters", "config", "clock", "cluster"]


@dataclass(frozen=True)
class Problem:
    kind: ProblemKind
    message: str  # What is wrong and what to do, in whole sentences, with no secret in it.
    topic: str | None = None  # None: it concerns every model.


@dataclass(frozen=True)
class TopicStatus:
    """Gaps are counted for the life of the state; the other counts begin with the process."""

    partitions: int | None = None  # 0: the topic does not exist. None: not known.
    lag: int | None = None  # Offsets still to read. None: not known.
    paused: bool = False  # It cannot be read or decoded just now.
    records: int = 0
    unrouted: Mapping[str, int] = field(default_factory=dict)  # Sound, but for no model; by reason.
    rejected: Mapping[str, int] = field(default_factory=dict)  # Records with something set aside; by reason.
    gaps: Mapping[str, int] = field(default_factory=dict)  # By reason.
    last_gap: int | None = None


@dataclass(frozen=True)
class ClusterStatus:
    """This member's part in a cluster."""

    usable: bool = True  # The internal topics are as they must be.
    agrees: bool = True  # Its config lets it work with the others.
    exports_until: int | None = None  # After this, another member may have the models.
    exporter: str | None = None  # The URL of the member that has them.
    inputs: int = 0  # Partitions.
    live: int = 0  # Shards.
    recovering: int = 0
    replayed: int = 0  # Events.


@dataclass(frozen=True)
class Status:
    """Times are wall times, in microseconds."""

    config: Config
    time: int
    ready: bool = False  # The state has been restored.
    snapshots: tuple[Snapshot, ...] = ()
    clocks: Mapping[str, int | None] = field(default_factory=dict)  # By model; newer than the snapshots'.
    # Models whose counters may be behind those shown before a crash.
    recounting: frozenset[str] = frozenset()
    broker_reachable: bool | None = None  # None: the first attempt is not over.
    topics: Mapping[str, TopicStatus] = field(default_factory=dict)
    problems: tuple[Problem, ...] = ()
    targets: tuple[TargetStatus, ...] = ()
    dead_letters: Mapping[str, int] = field(default_factory=dict)  # `written` and `dropped`.
    checkpointed: int | None = None
    checkpoint_seconds: float | None = None
    state_free_bytes: int | None = None
    reload_ok: bool = True
    config_loaded: int | None = None
    cluster: ClusterStatus | None = None


class Source(Protocol):
    """What HTTP serves from. Any thread may call it."""

    def status(self) -> Status: ...
    def details(self, name: str) -> Details | None: ...
