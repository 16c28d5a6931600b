"""A member's groups and the roles that they give, for as long as its terms stay the same."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from monitor.cluster import group, plan
from monitor.cluster.brokers import Brokers, Displaced
from monitor.cluster.group import Holding, Membership
from monitor.cluster.merger import EXPORTER, Addresses, Merger, check_topics
from monitor.cluster.plan import Plan
from monitor.cluster.router import Router
from monitor.cluster.shards import Shards
from monitor.cluster.site import Beat, Site
from monitor.cluster.table import Table
from monitor.cluster.topics import Topics, prepare
from monitor.cluster.wire import Unreadable
from monitor.errors import MonitorError
from monitor.service.link import topics_of
from monitor.service.worker import Worker
from monitor.sources.kafka.client import KafkaProblem, Partition
from monitor.sources.kafka.survey import Survey
from monitor.times import SECOND

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1
_TOLD_SECONDS = 15  # A failure is shown for this long, as the next attempt may take a while to fail.


class Session:
    def __init__(self, worker: Worker, identity: str, addresses: Addresses, held: list[int]) -> None:
        """`held` are the shards that this member had last, and so has on its disk."""
        self._worker, self._identity, self._addresses = worker, identity, addresses
        config, kafka = worker.config, worker.link.kafka
        assert config.cluster
        self.terms, self.definitions, topics = (
            plan.terms(config),
            plan.definitions(config),
            Topics.of(kafka.group),
        )
        with ExitStack() as cleanup:
            brokers = Brokers(kafka, config.cluster)
            cleanup.callback(brokers.close)
            ids = prepare(brokers, topics, config)
            self.site = Site(config.cluster, brokers, topics, ids, Table(brokers, topics.marks), worker.wall)
            cleanup.pop_all()
        # The group of the shards decides whose terms hold. Only those whom it admits join the other two.
        assignor = group.sticky([(topics.events, number) for number in held])
        self.gate = Membership(
            brokers, f"{kafka.group}.shards", [topics.events], assignor, self.terms, identity
        )
        self._inputs: Membership | None = None
        self._merging: Membership | None = None
        self._left: list[Membership] = []
        self.router: Router | None = None
        self.shards: Shards | None = None
        self.merger: Merger | None = None
        self.plan: Plan | None = None
        self.exporter: dict[str, Any] | None = None
        self._failures: dict[str, tuple[float, str]] = {}
        self._failed_at: dict[str, int] = {}  # By role, in wall time.
        self._beat = Beat(config.cluster, 0.9)
        self.replayed = 0
        self.differing: list[str] = []  # The models for which it was last refused.

    def _fail(self, role: str, error: MonitorError) -> None:
        self._failed_at[role] = self._worker.wall.now()
        if isinstance(error, Displaced):
            log.info("The %s starts again from what Kafka has. %s", role, error)
        else:
            self._failures[role] = time.monotonic() + _TOLD_SECONDS, str(error)

    @contextmanager
    def _minding(self, role: str) -> Iterator[None]:
        try:
            yield
        except (KafkaProblem, Unreadable) as error:
            self._fail(role, error)

    def step(self, survey: Survey) -> bool:
        """Returns whether there is more to do at once."""
        self._join()
        busy = False
        roles: dict[str, Callable[[], bool]] = {
            "plan": self._follow,
            "merger": self._merge,
            "router": lambda: self._route(survey),
            "shards": self._hold,
        }
        for role, work in roles.items():
            # Only once Kafka has answered again is it worth another try. Until then a merger still notifies.
            if role in self._failed_at:
                if survey.time < self._failed_at[role] + _RETRY_SECONDS * SECOND:
                    continue
                del self._failed_at[role]
                self._drop(role)
            with self._minding(role):
                busy |= work()
        return busy

    def _join(self) -> None:
        brokers, name = self.site.brokers, self.site.brokers.kafka.group
        if self.gate.refused:
            self._leave(self._inputs, self._merging)
            self._inputs = self._merging = None
        elif self.gate.holding and not self._inputs:
            self._inputs = Membership(
                brokers, name, topics_of(self._worker.config), group.evenly(), self.terms
            )
            state = [self.site.topics.state]
            self._merging = Membership(brokers, f"{name}.merger", state, group.sticky(), self.terms)

    def _leave(self, *memberships: Membership | None) -> None:
        if leaving := list(filter(None, memberships)):
            self._left = leaving
            for membership in leaving:
                membership.leave()

    def _follow(self) -> bool:
        if self._beat.due() or not self.planned or not self.exporter:
            self.site.marks.follow()
            self.exporter = self.site.marks.get(EXPORTER)
            if (found := Plan.read(self.site.marks)) != self.plan:
                self.plan = None
                self._drop("router", "shards")
                if found:
                    check_topics(self.site, found.topic_ids)
                self.plan = found
        return False

    @property
    def planned(self) -> bool:
        return self.plan is not None and self.plan.definitions == self.definitions

    def _merge(self) -> bool:
        if not (holding := _holding(self._merging)):
            self._drop("merger")
            return False
        worker = self._worker
        self.merger = self.merger or Merger(
            self.site, worker.config, self._folder("merger"), self._addresses, self._cut_off
        )
        return self.merger.step(holding)

    def _cut_off(self) -> bool:
        survey = self._worker.link.surveyor.latest
        return bool(survey and survey.problem)

    def _route(self, survey: Survey) -> bool:
        holding, worker = _holding(self._inputs), self._worker
        if self.router and self.router.holding is not holding:
            self._drop("router")
        if not (holding and self.plan and self.planned):
            return False
        self.router = self.router or Router(
            self.site, worker.config, self.plan, holding, self._identity, worker.link, worker.ledger
        )
        return self.router.step(survey)

    def _hold(self) -> bool:
        if not (self.plan and self.planned):
            return False
        self.shards = shards = self.shards or Shards(
            self.site, self._worker.config, self.plan, self._folder("shards"), self._fail
        )
        try:
            shards.hold(self.assigned)
            return shards.step()
        finally:
            self.replayed, shards.replayed = self.replayed + shards.replayed, 0

    def _folder(self, name: str) -> Path:
        return self._worker.store.path / name

    @property
    def assigned(self) -> set[int]:
        return holding.numbers if (holding := self.gate.holding) else set()

    @property
    def inputs(self) -> frozenset[Partition]:
        return holding.partitions if (holding := _holding(self._inputs)) else frozenset()

    def failures(self) -> Iterator[str]:
        for membership in filter(None, (self.gate, self._inputs, self._merging)):
            if membership.problem:
                yield membership.problem
        yield from (message for until, message in self._failures.values() if time.monotonic() < until)

    def reconfigure(self) -> None:
        """For a config on the same terms."""
        self._drop("router")
        if self.merger:
            self.merger.reconfigure(self._worker.config)

    def _drop(self, *roles: str) -> None:
        for role in {"router", "shards", "merger"}.intersection(roles):
            if part := getattr(self, role):
                part.close()
            setattr(self, role, None)

    def finish(self) -> None:
        for role, part in (("merger", self.merger), ("router", self.router)):
            if part and role not in self._failed_at and not self._cut_off():
                with self._minding(role):
                    part.finish()

    def close(self) -> None:
        self._drop("merger", "router", "shards")
        self._leave(self._merging, self._inputs, self.gate)
        self.site.marks.close()
        self.site.brokers.close()
        for membership in self._left:
            membership.wait()


def _holding(membership: Membership | None) -> Holding | None:
    holding = membership.holding if membership else None
    return holding if holding and holding.partitions else None
