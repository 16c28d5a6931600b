"""One process of a cluster, as the service sees it."""

import socket
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress

from monitor.cluster import plan
from monitor.cluster.merger import Addresses
from monitor.cluster.session import Session
from monitor.cluster.site import CHECKPOINT_INTERVALS, Beat
from monitor.config.root import Config
from monitor.service.link import kafka_of
from monitor.service.status import ClusterStatus, Problem
from monitor.service.watch import Watch
from monitor.service.worker import Worker
from monitor.sources.kafka.client import KafkaProblem, Partition
from monitor.sources.kafka.feed import Feed
from monitor.sources.kafka.wall import WallClock
from monitor.state.codec import digest
from monitor.state.store import Store
from monitor.times import SECOND

_RETRY_SECONDS = 3
_PATIENCE = 3  # Session timeouts, for which a change of config may take to reach every member.


def own_address(config: Config) -> str:
    """That of the interface which leads to Kafka, where the other members are too. Nothing is sent."""
    host = kafka_of(config).servers.split(",")[0]
    host = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    with suppress(OSError):
        family, kind, _, _, address = socket.getaddrinfo(host, 9092, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.connect(address)
            return probe.getsockname()[0]
    return socket.gethostname()


class Member(Worker):
    def __init__(
        self,
        config: Config,
        store: Store,
        wall: WallClock,
        url: Callable[[str], str],
        wake: Callable[[], None],
    ) -> None:
        """`url` gives this process's, from the host name to use if it listens on all addresses."""
        assert config.cluster
        super().__init__(config, store, wall, wake)
        self._cluster, self._url = config.cluster, url
        self.pause = min(0.25, config.cluster.interval / SECOND / 10)
        self._saved = store.get("member") or {"token": uuid.uuid4().hex, "shards": []}
        # A copy of the directory must not pass for the same member.
        self._identity = digest([self._saved["token"], socket.gethostname(), str(store.path.resolve())])
        self._session: Session | None = None
        self._obstacle: str | None = None
        self._retry_at, self._replayed = 0.0, 0
        self._cut_off_at: int | None = None
        self._checkpoints = Beat(config.cluster, 0, CHECKPOINT_INTERVALS)
        self._settings = plan.settings(config)
        self._exported_at = self._alike_at = wall.now()

    def reconfigure(self, config: Config) -> None:
        session, self._settings, self._alike_at = self._session, plan.settings(config), self.wall.now()
        if session and (config.kafka != self.link.kafka or plan.terms(config) != session.terms):
            self.finish()
            self._end_session()
        super().reconfigure(config)
        if self._session:
            self._session.reconfigure()

    def _end_session(self) -> None:
        if session := self._session:
            session.close()
            self._session, self._replayed = None, self._replayed + session.replayed

    def step(self) -> bool:
        self.survey = survey = self.link.surveyor.latest
        if self._checkpoints.due():
            self.checkpoint()
        if not survey or survey.problem:
            self._exported_at = self.wall.now()
            self._cut_off_at = self._cut_off_at or self._exported_at
            return False
        if self._cut_off_at and survey.time > self._cut_off_at + self._cluster.session_timeout:
            self._end_session()  # The groups have forgotten us, and the brokers may have other addresses.
        self._cut_off_at = None
        if not self._session and time.monotonic() >= self._retry_at:
            for_members = self._cluster.advertise or self._url(own_address(self.config))
            addresses = Addresses(self._cluster.advertise or self._url(socket.gethostname()), for_members)
            try:
                self._session = Session(self, self._identity, addresses, self._saved["shards"])
                self._obstacle = None
            except KafkaProblem as error:
                self._obstacle, self._retry_at = str(error), time.monotonic() + _RETRY_SECONDS
        return bool(self._session and self._session.step(survey))

    def checkpoint(self) -> None:
        began, session = time.monotonic(), self._session
        if session and session.assigned:
            self._saved["shards"] = sorted(session.assigned)
        if session and session.shards and self.survey and not self.survey.problem:
            session.shards.checkpoint()
        self.store.put("member", self._saved)
        self.store.commit()
        self.checkpointed, self.checkpoint_seconds = self.wall.now(), time.monotonic() - began

    def shown(self) -> Watch | None:
        merger = self._session.merger if self._session else None
        return merger.watch if merger and merger.exporting and self.wall.now() < merger.lease else None

    def reading(self) -> list[Feed]:
        return self._session.router.feeds if self._session and self._session.router else []

    def reads(self, partition: Partition) -> bool:
        return bool(self._session and partition in self._session.inputs)

    def _exporter(self) -> dict[str, str] | None:
        found = self._session.exporter if self._session else None
        fresh = (
            found and self.wall.now() < found["time"] + self._cluster.session_timeout + self._cluster.interval
        )
        return found if fresh else None

    def cluster(self) -> ClusterStatus:
        if not (session := self._session):
            return ClusterStatus(usable=self._obstacle is None, agrees=self._obstacle is None)
        live = (
            {number for number, shard in session.shards.held.items() if shard.live} if session.shards else ()
        )
        assigned, exporter = session.assigned, self._exporter()
        return ClusterStatus(
            agrees=not session.gate.refused,
            exports_until=session.merger.lease if session.merger and self.shown() else None,
            exporter=exporter["url"] if exporter else None,
            inputs=len(session.inputs),
            live=len(assigned.intersection(live)),
            recovering=len(assigned.difference(live)),
            replayed=self._replayed + session.replayed,
        )

    def problems(self) -> Iterator[Problem]:
        if not (self.survey and self.survey.problem):
            yield from (Problem("cluster", message) for message in self._troubles())

    def _troubles(self) -> Iterator[str]:
        if not (session := self._session):
            yield from filter(None, [self._obstacle])
            return
        yield from session.failures()
        if session.merger and (awaited := session.merger.awaited()):
            yield (
                "The figures stand still, as some shards are recovering or behind. They go on by themselves. "
                "`monitor_cluster_shards` shows which member is at it. "
                f"Awaited: {', '.join(map(str, awaited))}."
            )
        now, patience, exporter = self.wall.now(), _PATIENCE * self._cluster.session_timeout, self._exporter()
        if exporter or self.shown():
            self._exported_at = now
        if not exporter or exporter["settings"] == self._settings:
            self._alike_at = now
        if session.gate.refused:
            # The plan may come round to ours a moment before we are let in.
            session.differing = (
                session.plan and session.plan.differences(session.definitions)
            ) or session.differing
            where = (
                f"its models ({', '.join(session.differing)})"
                if session.differing
                else "its release, `limits` or a `lateness`"
            )
            yield (
                f"This member differs from the running ones in {where}, so it does no work. Give all members "
                "the same config and release. A new one takes effect once no member has the old."
            )
        elif exporter and now > self._alike_at + patience:
            yield (
                f"This member's alerts, windows or drift settings differ from those of {exporter['url']}, "
                "which are in force. They would change at a failover. Give all members the same config."
            )
        elif now > self._exported_at + patience:
            yield "No member exports the models. Look for the cause in every member's log."

    def finish(self) -> None:
        if self._session:
            self._session.finish()
        self.checkpoint()

    def close(self) -> None:
        self._end_session()
        super().close()
