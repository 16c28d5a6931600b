"""The single process's work, a round at a time: read, ingest, move the clocks, checkpoint, notify."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable

from monitor.alerts.gaps import GAP_ALERT, GapAlerts
from monitor.alerts.notifier import Notifier
from monitor.config.root import Config
from monitor.model import ModelPipeline
from monitor.pipeline import Pipeline
from monitor.service.feeds import Feeds
from monitor.service.ledger import Ledger
from monitor.service.link import Link, topics_of
from monitor.sources.kafka.clock import UNKNOWN
from monitor.sources.kafka.feed import Feed, Haul
from monitor.sources.kafka.survey import Survey
from monitor.sources.kafka.wall import WallClock
from monitor.state.store import Store

log = logging.getLogger(__name__)

_CHECKPOINT_SECONDS = 5
_CHECKPOINT_SHARE = 0.05  # Slow checkpoints come more rarely, up to the limit below.
_LONGEST_CHECKPOINT_SECONDS = 60
_IDLE_MODELS_A_SURVEY = 25


class Loop:
    def __init__(
        self, config: Config, store: Store, wall: WallClock, own_url: str, wake: Callable[[], None]
    ) -> None:
        self.store, self.wall, self._own_url, self._wake = store, wall, own_url, wake
        shelf = store.shelf("service")
        self.pipeline = Pipeline(config, store)
        self.gaps, self.notifier, self.ledger = GapAlerts(shelf), Notifier(shelf, wall.now), Ledger()
        self.link = Link(config, wall, wake)
        self.feeds = Feeds(shelf, self.link.client, wall)
        self.survey: Survey | None = None
        self.clocks: dict[str, int | None] = {}  # Those of idle models are ahead of their pipelines'.
        self.touched: set[str] = set()  # Models that may look different; for the caller to clear.
        self.checkpointed, self.checkpoint_seconds, self._checkpoint_due = wall.now(), 0.0, 0.0
        self._passed: dict[str, int] = {}
        self._shelf, last_life = shelf, shelf.get("life") or {}
        # After a crash, these may stand behind what they have shown, until they have read it again.
        self.recounting: set[str] = set(last_life.get("recounting", ()))
        self._apply(config)

    def reconfigure(self, config: Config) -> None:
        self.pipeline.reconfigure(config)
        if config.kafka != self.link.kafka:
            self.link.close()
            self.link, self.survey = Link(config, self.wall, self._wake), None
        self._apply(config)
        self.checkpoint()

    def _apply(self, config: Config) -> None:
        self.config, self.configured, models = config, self.wall.now(), self.pipeline.models
        self.link.surveyor.topics = topics_of(config)
        self.feeds.configure(config, models, self.link.client)
        self.clocks = {name: model.clock for name, model in models.items()}
        self.touched, self._untold, self._rota = set(models), set(models), deque(models)
        self.gaps.firing = {name: began for name, began in self.gaps.firing.items() if name in models}
        self.notifier.note(retired := self.pipeline.take_retired())
        self.notifier.configure(config.alerting, config.alerting.external_url or self._own_url, models)
        for each in retired:
            self.notifier.tell(
                each.model, [t for t in self.notifier.told(each.model) if t.alert != each.alert]
            )

    def stale(self, name: str, now: int) -> bool:
        clock = self.clocks[name]
        return clock is None or name in self.recounting or abs(now - clock) > self.config.max_staleness

    def step(self) -> bool:
        """Returns whether there is more to read at once."""
        survey, busy, turn = self.link.surveyor.latest, False, set[str]()
        if survey is not self.survey:
            self.survey = survey
            for _ in range(min(_IDLE_MODELS_A_SURVEY, len(self._rota))):
                turn.add(self._rota[0])
                self._rota.rotate(-1)
        seen: set[str] = set()
        for feed in self.feeds if survey else ():
            assert survey
            haul = feed.read(survey)
            self._ingest(feed, haul)
            self._advance(feed, turn.union(haul.batches))
            self.ledger.enter(haul, seen, self.link.client.fields, self.link.dead)
            seen |= feed.topics
            busy |= bool(haul.messages or haul.gaps) or feed.expecting
        self.feeds.merge()
        self.notifier.note(ended := self.gaps.expire(self.wall.now()))
        self._tell_of_gaps(each.model for each in ended)
        if self.notifier.urgent or time.monotonic() >= self._checkpoint_due:
            self.checkpoint()
        return busy

    def _ingest(self, feed: Feed, haul: Haul) -> None:
        models = self.pipeline.models
        for gap in haul.gaps:
            topic, number = gap.partition
            log.error(str(gap), extra={"fields": {"topic": topic, "partition": number, "reason": gap.reason}})
            names = [model.name for model in feed.models if topic in model.topics]
            self.gaps.record(topic, gap.reason, str(gap), names, self.wall.now())
            self._tell_of_gaps(names)
        for topic, end in haul.lost_until.items():
            for model in (models[each.name] for each in feed.models if topic in each.labels.topics):
                start = UNKNOWN if model.clock is None else model.clock  # The gap has held the clock.
                model.labels_lost(start, max(start, end))
        wall = self.wall.latest()
        for name, batch in haul.batches.items():
            haul.rejections += models[name].ingest(batch, wall)
        self.touched.update(haul.batches)

    def _advance(self, feed: Feed, wanted: set[str]) -> None:
        """Moving a clock has a cost, so among many idle models each waits its turn."""
        times, now = feed.times(), self.wall.now()
        for config in feed.models:
            name, model = config.name, self.pipeline.models[config.name]
            clock, passed = map(min, zip(*map(times.__getitem__, config.topics), strict=True))
            if clock == UNKNOWN:
                continue
            self.clocks[name] = clock = max(clock, self.clocks[name] or clock)
            if passed != UNKNOWN:
                self.recounting.discard(name)
            # Only at the end of a backlog does a model stand where its alerts are worth telling.
            level = passed > self._passed.get(name, UNKNOWN) and not self.stale(name, now)
            overdue = model.clock is None or clock - model.clock > self.config.max_staleness / 4
            self._passed[name] = passed
            if name in wanted or overdue or (level and name in self._untold):
                self.notifier.note(model.advance(clock, passing=not level))
                self.touched.add(name)
                self._untold.add(name)
                if level:
                    self._tell(model)

    def _tell(self, model: ModelPipeline) -> None:
        name, firing = model.config.name, list(model.firing.values())
        self._untold.discard(name)
        self.notifier.tell(name, [*firing, self.gaps.firing[name]] if name in self.gaps.firing else firing)

    def _tell_of_gaps(self, names: Iterable[str]) -> None:
        """These are on wall time, and wait for no backlog."""
        for name in names:
            others = [told for told in self.notifier.told(name) if told.alert != GAP_ALERT.alert]
            self.notifier.tell(
                name, [*others, self.gaps.firing[name]] if name in self.gaps.firing else others
            )
            self.touched.add(name)

    def checkpoint(self, *, last: bool = False) -> None:
        began = time.monotonic()
        recounting = list(self.recounting if last else self.pipeline.models)
        self._shelf.put("life", {"recounting": recounting, "time": self.wall.now()})
        # 1. Models, offsets and what is to be told go into one commit.
        for part in (self.pipeline, self.feeds, self.gaps, self.notifier):
            part.save()
        self.store.commit()
        # 2. Only what a crash can no longer undo leaves the process.
        self.notifier.release()
        self.link.committer.offsets = self.feeds.positions()
        self.checkpointed, self.checkpoint_seconds = self.wall.now(), time.monotonic() - began
        pause = min(self.checkpoint_seconds / _CHECKPOINT_SHARE, _LONGEST_CHECKPOINT_SECONDS)
        self._checkpoint_due = time.monotonic() + max(_CHECKPOINT_SECONDS, pause)

    def close(self) -> None:
        for part in (self.notifier, self.feeds, self.link):
            part.close()
