"""The single process's work, a round at a time: read, ingest, move the clocks, checkpoint, notify."""

import time
from collections.abc import Callable

from monitor.config.root import Config
from monitor.service.feeds import Feeds, positions
from monitor.service.watch import Watch
from monitor.service.worker import Worker
from monitor.sources.kafka.feed import Feed
from monitor.sources.kafka.haul import Haul
from monitor.sources.kafka.wall import WallClock
from monitor.state.store import Store

_CHECKPOINT_SECONDS = 5
_CHECKPOINT_SHARE = 0.05  # Slow checkpoints come more rarely, up to the limit below.
_IDLE_CHECKPOINT_SHARE = 0.005  # While nothing is read, a crash would lose only some moves of the clock.
_LONGEST_CHECKPOINT_SECONDS = 60
_SKIPPED_IN_A_BACKLOG = 5  # Checkpoints, of every six: there they store sums that are about to expire.


class Loop(Worker):
    def __init__(
        self, config: Config, store: Store, wall: WallClock, own_url: str, wake: Callable[[], None]
    ) -> None:
        self._shelf = shelf = store.shelf("service")
        self.watch = Watch(config, store, wall, own_url)
        self.watch.recounting.update((shelf.get("life") or {}).get("recounting", ()))
        super().__init__(config, store, wall, wake)
        self.feeds, self._saved_at, self._has_read = Feeds(shelf, self.link.client, wall), 0.0, False
        self.feeds.configure(config, self.watch.pipeline.models, self.link.client)

    def reconfigure(self, config: Config) -> None:
        self.watch.reconfigure(config)
        super().reconfigure(config)
        self.feeds.configure(config, self.watch.pipeline.models, self.link.client)
        self.checkpoint()

    def shown(self) -> Watch:
        return self.watch

    def reading(self) -> Feeds:
        return self.feeds

    def step(self) -> bool:
        level = not any(lane.behind for feed in self.feeds for lane in feed.lanes.values())
        if level and self.link.surveyor.latest is not self.survey:
            self.link.surveyor.renew()  # After a long round, what came since the sample would wait another.
        survey, busy, turn = self.link.surveyor.latest, False, set[str]()
        if survey is not self.survey:
            self.survey, turn = survey, self.watch.turn()
        seen: set[str] = set()
        for feed in self.feeds if survey else ():
            assert survey
            haul = feed.read(survey)
            self._ingest(feed, haul)
            self._advance(feed, turn.union(haul.batches))
            self.ledger.enter(haul, seen, self.link.dead)
            seen |= feed.topics
            self._has_read |= bool(haul.messages or haul.gaps)
            busy |= bool(haul.messages or haul.gaps) or feed.expecting
        self.feeds.merge()
        self.watch.expire_gaps()
        share = _CHECKPOINT_SHARE if self._has_read else _IDLE_CHECKPOINT_SHARE
        pause = min((self.checkpoint_seconds or 0) / share, _LONGEST_CHECKPOINT_SECONDS)
        now, due = self.wall.now(), self._saved_at + max(_CHECKPOINT_SECONDS, pause)
        if busy and any(self.watch.stale(name, now) for name in self.watch.clocks):
            due += _SKIPPED_IN_A_BACKLOG * _CHECKPOINT_SECONDS
        if self.watch.notifier.urgent or time.monotonic() >= due:
            self.checkpoint()
        return busy

    def _ingest(self, feed: Feed, haul: Haul) -> None:
        for gap in haul.gaps:
            topic = gap.partition[0]
            names = [model.name for model in feed.models if topic in model.topics]
            self.watch.record_gap(topic, gap.reason, str(gap), names)
        for topic, end in haul.lost_until.items():
            for name in (model.name for model in feed.models if topic in model.labels.topics):
                self.watch.labels_lost(name, end)
        wall = self.wall.latest()
        for name, batch in haul.batches.items():
            haul.rejections += self.watch.pipeline.models[name].ingest(batch, wall)
        self.watch.touched.update(haul.batches)

    def _advance(self, feed: Feed, wanted: set[str]) -> None:
        times = feed.times()
        for model in feed.models:
            clock, passed = map(min, zip(*map(times.__getitem__, model.topics), strict=True))
            self.watch.advance(model.name, clock, passed, model.name in wanted)

    def checkpoint(self, *, last: bool = False) -> None:
        began = time.monotonic()
        recounting = list(self.watch.recounting if last else self.watch.pipeline.models)
        self._shelf.put("life", {"recounting": recounting, "time": self.wall.now()})
        # 1. Models, offsets and what is to be told go into one commit.
        self.watch.save()
        self.feeds.save()
        self.store.commit()
        # 2. Only what a crash can no longer undo leaves the process.
        self.watch.notifier.release()
        self.link.committer.offsets = positions(self.feeds)
        self.checkpointed, self.checkpoint_seconds = self.wall.now(), time.monotonic() - began
        self._saved_at, self._has_read = time.monotonic(), False

    def finish(self) -> None:
        self.checkpoint()
        self.watch.notifier.close()
        self.checkpoint(last=True)  # What has just been delivered is not sent again.

    def close(self) -> None:
        self.watch.notifier.close()
        self.feeds.close()
        super().close()
