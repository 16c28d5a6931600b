"""The second role: all the shards that this member holds, read through one consumer."""

import logging
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from monitor.cluster.brokers import Tail
from monitor.cluster.plan import Plan
from monitor.cluster.shard import Shard
from monitor.cluster.site import SLICE_BYTES, SLICE_SECONDS, Beat, Site
from monitor.cluster.wire import Unreadable
from monitor.config.root import Config
from monitor.errors import MonitorError, StateError
from monitor.sources.kafka.client import KafkaProblem

log = logging.getLogger(__name__)

_KEPT_SECONDS = 3600  # A shard that was given up may come back, and its checkpoint saves a rebuild.


class Shards:
    def __init__(
        self,
        site: Site,
        config: Config,
        plan: Plan,
        folder: Path,
        failed: Callable[[str, MonitorError], None],
    ) -> None:
        self._site, self._config, self._plan, self._folder, self._failed = site, config, plan, folder, failed
        self.held: dict[int, Shard] = {}
        self._tail = Tail(site.brokers, site.topics.events)
        self._beat = Beat(site.cluster, Beat.SHARDS)
        self._last_held = dict.fromkeys(range(site.cluster.shards), time.monotonic())
        self._retry_at: dict[int, float] = {}
        self._busy, self.replayed = False, 0

    @contextmanager
    def _minding(self, shard: Shard) -> Iterator[None]:
        """After any failure a shard begins again, from what Kafka says has been published."""
        replayed = shard.replayed
        try:
            yield
        except (KafkaProblem, Unreadable, StateError) as error:
            self._drop(shard)
            if not isinstance(error, StateError):
                self._retry_at[shard.number] = time.monotonic() + 1
                self._failed(f"shard {shard.number}", error)
            elif isinstance(error.__cause__, OSError | sqlite3.OperationalError):
                raise
            else:
                message = "A shard's checkpoint cannot be read, so it will be rebuilt from Kafka."
                log.warning(message, extra={"fields": {"shard": shard.number}})
                shutil.rmtree(shard.path)
        self.replayed += shard.replayed - replayed

    def _drop(self, shard: Shard) -> None:
        self.held.pop(shard.number, None)
        shard.close()

    def hold(self, numbers: set[int]) -> None:
        now = time.monotonic()
        for shard in [shard for number, shard in self.held.items() if number not in numbers]:
            with self._minding(shard):
                shard.checkpoint()
                self._drop(shard)
        for number in numbers - self.held.keys():
            if now >= self._retry_at.get(number, 0):
                path = self._folder / str(number)
                self.held[number] = Shard(self._site, self._config, self._plan, number, path)
        self._last_held |= dict.fromkeys(numbers, now)
        for number in [number for number, then in self._last_held.items() if now > then + _KEPT_SECONDS]:
            shutil.rmtree(self._folder / str(number), ignore_errors=True)
            del self._last_held[number]

    def _each(self, work: Callable[[Shard], object]) -> None:
        for shard in list(self.held.values()):
            with self._minding(shard):
                work(shard)

    def step(self) -> bool:
        """Returns whether there is more to read at once."""
        ready, deadline = [], time.monotonic() + SLICE_SECONDS
        for shard in list(self.held.values()):
            with self._minding(shard):
                if shard.opened or (time.monotonic() < deadline and shard.open()):
                    ready.append(shard)
        if not ready or not (self._beat.due() or self._busy):
            return False
        self._busy = self._read(ready)
        self._each(lambda shard: shard.publish() if shard.ripe else None)
        self._each(lambda shard: shard.writer.wait() if shard.opened else None)
        return self._busy

    def _read(self, shards: list[Shard]) -> bool:
        ends = self._site.brokers.ends(self._site.topics.events, [shard.number for shard in shards])
        deadline, room = time.monotonic() + SLICE_SECONDS, SLICE_BYTES
        while wanted := [shard.number for shard in shards if shard.position < ends[shard.number]]:
            if room <= 0 or time.monotonic() > deadline:
                return True
            for number, records, position in self._tail.poll({s.number: s.position for s in shards}, wanted):
                room -= sum(len(record.value or b"") for record in records)
                with self._minding(shard := self.held[number]):
                    shard.read(records, position)
            shards = [shard for shard in shards if shard.number in self.held]
        return False

    def checkpoint(self) -> None:
        self._each(Shard.publish)
        self._each(Shard.checkpoint)

    def close(self) -> None:
        self._tail.close()
        for shard in list(self.held.values()):
            self._drop(shard)
