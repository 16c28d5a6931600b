"""What a member's roles share."""

import time
from dataclasses import dataclass

from monitor.cluster.brokers import Brokers
from monitor.cluster.table import Table
from monitor.cluster.topics import Topics
from monitor.config.cluster import Cluster
from monitor.sources.kafka.wall import WallClock
from monitor.times import SECOND

SLICE_SECONDS = 1  # Of reading, after which a role lets the others have their turn.
SLICE_BYTES = 64 * 2**20
CHECKPOINT_INTERVALS = 6


@dataclass(frozen=True)
class Site:
    cluster: Cluster
    brokers: Brokers
    topics: Topics
    topic_ids: list[str]
    marks: Table
    wall: WallClock


class Beat:
    """Comes once an interval. Each role has its phase, and finds what the one before has just written."""

    ROUTER, SHARDS, MERGER = 0.0, 0.3, 0.6

    def __init__(self, cluster: Cluster, phase: float, intervals: int = 1) -> None:
        self._seconds, self._phase = cluster.interval / SECOND * intervals, phase
        self._last: float | None = None

    def due(self) -> bool:
        before, self._last = self._last, (time.time() / self._seconds - self._phase) // 1
        return self._last != before
