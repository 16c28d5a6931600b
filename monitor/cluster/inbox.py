"""The shards' totals, handed on in step: none is taken before every shard has got as far."""

import time
from collections import deque
from collections.abc import Iterator

from monitor.cluster import wire
from monitor.cluster.brokers import Tail
from monitor.cluster.shard import LAST_PIECE
from monitor.cluster.site import SLICE_SECONDS, Site
from monitor.cluster.wire import Totals


class Inbox:
    def __init__(self, site: Site, saved: list[list[int]] | None) -> None:
        self._brokers, self._topic, shards = site.brokers, site.topics.totals, range(site.cluster.shards)
        self._tail = Tail(site.brokers, self._topic)
        # Of each shard: the offset after the last totals taken, and their wall time.
        self.taken = saved or [[0, 0] for _ in shards]
        starts = site.brokers.starts(self._topic, shards)
        self.lost = [shard for shard in shards if self.taken[shard][0] < starts[shard]]
        for shard in self.lost:
            self.taken[shard][0] = starts[shard]
        self._positions = {shard: self.taken[shard][0] for shard in shards}
        self._walls = [wall for _, wall in self.taken]
        self._pieces: list[list[bytes]] = [[] for _ in shards]
        self._queues: list[deque[tuple[int, Totals]]] = [deque() for _ in shards]
        self.drained = False  # The last `read` took all that could be taken.

    def read(self) -> Iterator[tuple[int, Totals]]:
        ends, deadline = self._brokers.ends(self._topic, self._positions), time.monotonic() + SLICE_SECONDS
        while True:
            wanted = [n for n, at in self._positions.items() if at < ends[n] and not self._queues[n]]
            self.drained = not wanted
            if self.drained or time.monotonic() > deadline:
                return
            self._fetch(wanted)
            horizon = min(self._walls)
            for shard, queue in enumerate(self._queues):
                while queue and queue[0][1]["wall"] <= horizon:
                    offset, totals = queue.popleft()
                    self.taken[shard] = [offset, totals["wall"]]
                    yield shard, totals

    def _fetch(self, wanted: list[int]) -> None:
        for shard, records, position in self._tail.poll(self._positions, wanted):
            for record in records:
                self._pieces[shard].append(record.value or b"")
                if record.key is LAST_PIECE:
                    totals: Totals = wire.decode(b"".join(self._pieces[shard]), self._topic)
                    self._queues[shard].append((record.offset + 1, totals))
                    self._pieces[shard], self._walls[shard] = [], max(self._walls[shard], totals["wall"])
            self._positions[shard] = position

    def behind(self, time: int) -> list[int]:
        """The shards that have sent nothing of a later wall time, though others have."""
        return [shard for shard, wall in enumerate(self._walls) if wall < min(time, max(self._walls))]

    def close(self) -> None:
        self._tail.close()
