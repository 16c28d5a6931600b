"""The single process's work, a round at a time: read, ingest, move the clocks, checkpoint, notify."""

import time
from collections.abc import Callable, Collection
from itertools import islice

from monitor.config.root import Config
from monitor.service.feeds import Feeds, positions
from monitor.service.watch import Watch
from monitor.service.worker import Worker
from monitor.sources.kafka.feed import Feed
from monitor.sources.kafka.fetcher import BATCH_BYTES
from monitor.sources.kafka.haul import Haul
from monitor.sources.kafka.wall import WallClock
from monitor.state.store import Store

_CHECKPOINT_SECONDS = 5
_CHECKPOINT_SHARE = 0.05  # Slow checkpoints come more rarely, up to the limit below.
_IDLE_CHECKPOINT_SHARE = 0.005  # While nothing is read, a crash would lose only some moves of the clock.
_LONGEST_CHECKPOINT_SECONDS = 60
_SKIPPED_IN_A_BACKLOG = 5  # Checkpoints, of every six: there they store sums that are about to expire.
_MODELS_A_ROUND = 75
_CARRIED = 200_000  # Records that may be kept for models that wait for their turn.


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
        self._serve_the_rest()
        self.watch.reconfigure(config)
        super().reconfigure(config)
        self.feeds.configure(config, self.watch.pipeline.models, self.link.client)
        self.checkpoint()

    def shown(self) -> Watch:
        return self.watch

    def reading(self) -> Feeds:
        return self.feeds

    def step(self) -> bool:
        if not any(feed.behind for feed in self.feeds) and self.link.surveyor.latest is not self.survey:
            self.link.surveyor.renew()  # After a long round, what came since the sample would wait another.
        survey, busy, idle = self.link.surveyor.latest, False, set[str]()
        if survey is not self.survey:
            self.survey, idle = survey, self.watch.turn()
        seen: set[str] = set()
        for feed in self.feeds if survey else ():
            assert survey
            haul = feed.read(survey)
            self._record_gaps(feed, haul)
            self._serve(feed, haul, self._whose_turn(feed, haul), idle, seen)
            seen |= feed.topics
            self._has_read |= bool(haul.records or haul.gaps)
            if haul.waiting:
                self._wake()  # Those served are shown first.
            else:
                busy |= bool(haul.records or haul.gaps) or feed.expecting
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

    def _record_gaps(self, feed: Feed, haul: Haul) -> None:
        for gap in haul.gaps:
            topic = gap.partition[0]
            names = [model.name for model in feed.models if topic in model.topics]
            self.watch.record_gap(topic, gap.reason, str(gap), names)
        for topic, end in haul.lost_until.items():
            for name in (model.name for model in feed.models if topic in model.labels.topics):
                self.watch.labels_lost(name, end)

    def _whose_turn(self, feed: Feed, haul: Haul) -> list[str]:
        """A turn costs milliseconds however few its events, so many live models go a few to a round."""
        live = len(list(self.feeds)) == 1 and not (feed.behind or haul.gaps or haul.lost_until)
        light = haul.count < _CARRIED and haul.bytes < BATCH_BYTES
        return list(islice(haul.waiting, _MODELS_A_ROUND if live and light else None))

    def _serve(self, feed: Feed, haul: Haul, names: list[str], idle: Collection[str], seen: set[str]) -> None:
        wall = self.wall.latest()
        for name in names:
            haul.rejections += self.watch.pipeline.models[name].ingest(haul.take(name), wall)
        self.watch.touched.update(names)
        times, wanted = feed.times(), {*names, *idle}
        for model in feed.models:
            if model.name not in haul.waiting:  # Its clock must not pass events that it has yet to take.
                clock, passed = map(min, zip(*map(times.__getitem__, model.topics), strict=True))
                self.watch.advance(model.name, clock, passed, model.name in wanted)
        self.ledger.enter(haul, seen, self.link.dead)

    def _serve_the_rest(self) -> None:
        for feed in self.feeds:
            if (haul := Haul(feed.haul)).waiting:
                self._serve(feed, haul, list(haul.waiting), (), set())

    def checkpoint(self, *, last: bool = False) -> None:
        self._serve_the_rest()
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
