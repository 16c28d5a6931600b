"""The third role, which one member has: adds up the shards' totals, judges alerts, notifies and exports."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, cast

from monitor.cluster import plan, wire
from monitor.cluster.brokers import Writer
from monitor.cluster.group import Holding
from monitor.cluster.inbox import Inbox
from monitor.cluster.merged_model import MergedModel
from monitor.cluster.mirror import Mirror
from monitor.cluster.plan import Plan
from monitor.cluster.site import CHECKPOINT_INTERVALS, Beat, Site
from monitor.cluster.table import Table, Takeover
from monitor.cluster.wire import Clocks, Entry, Loss, Record, Totals
from monitor.config.root import Config
from monitor.service.watch import Watch
from monitor.sources.kafka.client import KafkaProblem
from monitor.sources.kafka.clock import UNKNOWN

log = logging.getLogger(__name__)

EXPORTER = "exporter"
_TRIM_INTERVALS = 120
_UNHEARD = Clocks(UNKNOWN, UNKNOWN, UNKNOWN)


class Addresses(NamedTuple):
    for_people: str
    for_members: str


def check_topics(site: Site, recorded: list[str]) -> None:
    if made_again := [
        name for name, a, b in zip(site.topics, recorded, site.topic_ids, strict=True) if a != b
    ]:
        raise KafkaProblem(
            f"The topic {made_again[0]} was deleted and made again, so the cluster's state is not whole. To "
            f"start again from what the input topics retain, stop all members and delete "
            f"{', '.join(site.topics)}."
        )


class Merger:
    def __init__(
        self, site: Site, config: Config, path: Path, addresses: Addresses, cut_off: Callable[[], bool]
    ) -> None:
        """`cut_off` says whether Kafka is out of reach."""
        self._site, self._config, self._path = site, config, path
        self._addresses, self._cut_off = addresses, cut_off
        self._table = Table(site.brokers, site.topics.state)
        self._writer = Writer(site.brokers, "merger")
        self._takeover = Takeover(self._writer, site.marks, self._table)
        self._beat = Beat(site.cluster, Beat.MERGER)
        self._checkpoints = Beat(site.cluster, 0, CHECKPOINT_INTERVALS)
        self._trims = Beat(site.cluster, 0, _TRIM_INTERVALS)
        self._store: Mirror | None = None
        self._inbox: Inbox | None = None
        self.watch: Watch | None = None
        self.exporting = False  # It has caught up with its predecessor, so no figure goes back.
        self._confirmed = site.wall.now()  # When Kafka last showed that the role was still ours.
        self._delivered = 0  # At the last checkpoint.

    @property
    def lease(self) -> int:
        """Until this wall time, no other member can have taken over."""
        return self._confirmed + self._site.cluster.session_timeout

    def _couriers_time(self) -> int:
        """After a stall, time stands still for them, or they would repeat an alert that may have ended.

        While Kafka is away they go on, so that Alertmanager does not take silence for recovery.
        """
        now = self._site.wall.now()
        return now if now < self.lease or self._cut_off() else self._confirmed

    def _open(self, holding: Holding) -> None:
        site = self._site
        self._table.close()
        self._store = store = Mirror(self._path, self._table)
        saved, before = store.get("merger") or {}, Plan.read(site.marks)
        check_topics(site, saved.get("topics") or (before.topic_ids if before else site.topic_ids))
        wanted = plan.definitions(self._config)
        self._plan = (before or Plan(0, {}, {}, site.topic_ids)).revised(wanted, site.wall.now())
        self._names = {number: name for name, number in self._plan.numbers.items()}
        self._clocks: list[dict[int, Clocks]] = saved.get("clocks") or [
            {} for _ in range(site.cluster.shards)
        ]
        self._inbox = Inbox(site, saved.get("taken"))
        self._settings, self._confirmed = plan.settings(self._config), site.wall.now()
        self.watch = Watch(
            self._config, store, site.wall, self._addresses.for_people, MergedModel, self._couriers_time
        )
        if self._inbox.lost:
            topic = site.topics.totals
            story = f"Totals were removed from {topic} before any member had added them up."
            self._lose(Loss(topic=topic, reason="retention", story=story, models=list(self._names)))
        # A member that stalled just after it was given the role must not bring back an old config.
        self._commit([site.marks.record(plan.KEY, self._plan)], True, holding)

    def reconfigure(self, config: Config) -> None:
        """For a config on the same terms."""
        self._config, self._settings = config, plan.settings(config)
        if self.watch:
            self.watch.reconfigure(config)

    def _model(self, number: int) -> MergedModel:
        assert self.watch
        return cast(MergedModel, self.watch.pipeline.models[self._names[number]])

    def step(self, holding: Holding) -> bool:
        """Returns whether there is more to read at once."""
        if not (self.watch and self._inbox):
            if self._takeover.done():
                self._open(holding)
            return self.watch is not None
        if not self._beat.due() and self._inbox.drained:
            return False
        heard = self.watch.turn()
        for shard, totals in self._inbox.read():
            heard |= self._absorb(shard, totals)
        records = list(self._advance(heard))
        self.watch.expire_gaps()
        news = self.watch.notifier.urgent or self._deliveries() != self._delivered
        if exporting := self.exporting or self._inbox.drained:
            about = {"url": self._addresses.for_members, "settings": self._settings}
            records.append(self._site.marks.record(EXPORTER, about | {"time": self._site.wall.now()}))
        self._commit(records, self._checkpoints.due() or news)
        if exporting and not self.exporting:
            log.info("This member now exports the models and sends their alerts.")
        self.exporting = exporting
        return not self._inbox.drained

    def awaited(self) -> list[int]:
        """The shards that have held everything up for longer than a failover takes."""
        if not (self._inbox and self._inbox.drained):
            return []
        return self._inbox.behind(self._site.wall.now() - 2 * self._site.cluster.session_timeout)

    def _deliveries(self) -> int:
        return sum(target.sent for target in self.watch.notifier.targets()) if self.watch else 0

    def _absorb(self, shard: int, totals: Totals) -> set[str]:
        assert self.watch
        for loss in totals["losses"]:
            self._lose(loss)
        for number, end in totals["labels_lost"]:
            if number in self._names:
                self.watch.labels_lost(self._names[number], end)
        self._clocks[shard] = totals["clocks"]
        current = totals["partials"].keys() & self._names.keys()
        for number in current:
            self._model(number).absorb(shard, totals["partials"][number])
        names = {self._names[number] for number in current}
        self.watch.touched |= names
        return names

    def _lose(self, loss: Loss) -> None:
        assert self.watch
        names = [self._names[number] for number in loss["models"] if number in self._names]
        log.error(loss["story"], extra={"fields": {"topic": loss["topic"], "reason": loss["reason"]}})
        self.watch.record_gap(loss["topic"], loss["reason"], loss["story"], names)

    def _advance(self, wanted: set[str]) -> Iterator[Record]:
        """Moves each model to its slowest shard. Yields what lets the shards give default labels."""
        assert self.watch
        defaults = {}
        for number, name in self._names.items():
            each = (clocks.get(number, _UNHEARD) for clocks in self._clocks)
            reached, passed, joined = map(min, zip(*each, strict=True))
            if (model := self._model(number)).config.labels.default is not None and reached != UNKNOWN:
                defaults[number] = reached, model.foresee(reached)
            self.watch.advance(name, joined, passed, name in wanted)
        if defaults:
            entry = wire.encode(
                Entry(plan=self._plan.serial, wall=self._site.wall.latest(), defaults=defaults)
            )
            for shard in range(self._site.cluster.shards):
                yield Record(self._site.topics.events, shard, None, entry)

    def _commit(self, records: list[Record], checkpoint: bool, holding: Holding | None = None) -> None:
        """Between checkpoints nothing need be saved: a successor takes the same totals again."""
        assert self.watch and self._store and self._inbox
        site, began = self._site, self._site.wall.now()
        if checkpoint:
            # 1. Models, offsets and what is to be told go into one transaction.
            self._delivered = self._deliveries()
            self.watch.save()
            own = {"topics": site.topic_ids, "taken": self._inbox.taken, "clocks": self._clocks}
            self._store.put("merger", own)
            records += self._store.take_changes()
        if not records:
            return
        fence = (holding.generation, dict.fromkeys(holding.partitions, 0)) if holding else (None, None)
        self._writer.send(records, *fence)
        self._writer.wait()
        self._confirmed = began
        if checkpoint:
            # 2. Only what a successor will know of leaves the process.
            self._store.commit()
            self.watch.notifier.release()
            if self._trims.due():
                site.brokers.trim(site.topics.totals, {n: at for n, (at, _) in enumerate(self._inbox.taken)})

    def finish(self) -> None:
        if self.watch:
            self.exporting = False
            self._commit([], True)
            self.watch.notifier.close()
            self._commit([], True)  # What has just been delivered is not sent again.

    def close(self) -> None:
        for part in (self.watch and self.watch.notifier, self._inbox, self._table, self._writer, self._store):
            if part:
                part.close()
