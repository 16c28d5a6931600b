"""The first role: decodes this member's input partitions, and writes each event to its shard's log."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from monitor.cluster import wire
from monitor.cluster.brokers import Writer
from monitor.cluster.group import Holding
from monitor.cluster.plan import Plan
from monitor.cluster.site import Beat, Site
from monitor.cluster.table import Takeover
from monitor.cluster.wire import Entry, Events, Loss, Progress, Record
from monitor.columns import Columns, length, take
from monitor.config.model import Model
from monitor.config.root import Config
from monitor.events.batch import Batch
from monitor.service.feeds import positions
from monitor.service.ledger import Ledger
from monitor.service.link import Link
from monitor.sources.kafka.client import Partition
from monitor.sources.kafka.feed import Feed
from monitor.sources.kafka.haul import Haul
from monitor.sources.kafka.survey import Survey

_EVENTS_A_TRANSACTION = 400_000
_Places = dict[Partition, tuple[Any, ...] | None]  # Where a model stands in each partition.


def _key(partition: Partition) -> str:
    return f"input/{partition[0]}/{partition[1]}"


class Router:
    """It lasts for one generation of the group, and keeps nothing that is not in Kafka."""

    def __init__(
        self,
        site: Site,
        config: Config,
        plan: Plan,
        holding: Holding,
        member: str,
        link: Link,
        ledger: Ledger,
    ) -> None:
        self.holding, self._site, self._config, self._plan = holding, site, config, plan
        self._link, self._ledger = link, ledger
        self._writer = Writer(site.brokers, f"router-{member}")
        self._takeover, self._beat = Takeover(self._writer, site.marks), Beat(site.cluster, Beat.ROUTER)
        self.feeds: list[Feed] = []
        self._surveys: tuple[Survey, Survey] | None = None  # Of everything, and of our own partitions.
        self._written: set[Record] = set()
        self._busy, self._opened = False, 0

    def _open(self) -> None:
        """Models that stand at the same offsets share a feed. A new one reads the history by itself."""
        marks = {
            partition: {
                number: tuple(place)
                for numbers, *place in self._site.marks.get(_key(partition)) or ()
                for number in numbers
            }
            for partition in self.holding.partitions
        }
        groups: list[tuple[_Places, list[Model]]] = []
        for model in self._config.models:
            number = self._plan.numbers[model.name]
            own: _Places = {key: marks[key].get(number) for key in marks if key[0] in model.topics}
            for places, models in groups:
                if all(places.get(key, place) == place for key, place in own.items()):
                    places.update(own)
                    models.append(model)
                    break
            else:
                groups.append((own, [model]))
        for places, models in sorted(groups, key=lambda group: None in group[0].values()):
            saved = [(*key, *place) for key, place in places.items() if place]
            self.feeds.append(Feed(self._link.client, self._site.wall, saved))
            self.feeds[-1].serve(models, self._config)

    def step(self, survey: Survey) -> bool:
        """Returns whether there is more to read at once."""
        if not self.feeds:
            if not self._takeover.done():
                return False
            self._open()
            self._opened = self._site.wall.now()
        if survey.time < self._opened:  # Its ends may be short of where our predecessor stopped.
            return False
        if not ((beat := self._beat.due()) or self._busy):
            return False
        own, seen, hauls = self._narrowed(survey), set[str](), []
        self._busy = False
        for feed in self.feeds:
            hauls.append(haul := feed.read(own, _EVENTS_A_TRANSACTION))
            self._ledger.enter(haul, seen, self._link.dead)
            seen |= feed.topics
            self._busy |= feed.behind and bool(haul.records or haul.gaps or feed.expecting)
        news = any(haul.records or haul.gaps or haul.lost_until for haul in hauls)
        if (offsets := positions(self.feeds)) and (beat or news):
            records = [*self._entries(hauls, survey, own), *self._marks()]
            self._writer.send(records, self.holding.generation, offsets)
        for feed in self.feeds[1:]:
            if self.feeds[0].level_with(feed):
                self.feeds[0].absorb(feed, self._config)
                self.feeds.remove(feed)
        return self._busy

    def _narrowed(self, survey: Survey) -> Survey:
        if not self._surveys or self._surveys[0] is not survey:
            ours = self.holding.partitions
            topics = {
                name: replace(info, spans={n: span for n, span in info.spans.items() if (name, n) in ours})
                for name, info in survey.topics.items()
            }
            self._surveys = survey, replace(survey, topics=topics)
        return self._surveys[1]

    def _numbers(self, models: list[Model]) -> list[int]:
        return [self._plan.numbers[model.name] for model in models]

    def _entries(self, hauls: list[Haul], survey: Survey, own: Survey) -> Iterator[Record]:
        shards, base = self._site.cluster.shards, Entry(plan=self._plan.serial, wall=self._site.wall.latest())
        events: list[list[Events]] = [[] for _ in range(shards)]
        progress, losses, labels_lost = [], list[Loss](), list[tuple[int, int]]()
        for feed, haul in zip(self.feeds, hauls, strict=True):
            for name in list(haul.waiting):
                for shard, some in scatter(self._plan.numbers[name], haul.take(name), shards):
                    events[shard].append(some)
            read = {
                topic: Progress(len(survey.topics[topic].spans), list(info.spans), *times)
                for topic, times in feed.times().items()
                if (info := own.topics.get(topic)) and info.spans
            }
            progress.append((self._numbers(feed.models), read))
            for gap in haul.gaps:
                topic = gap.partition[0]
                models = self._numbers([model for model in feed.models if topic in model.topics])
                losses.append(Loss(topic=topic, reason=gap.reason, story=str(gap), models=models))
            for topic, end in haul.lost_until.items():
                models = self._numbers([model for model in feed.models if topic in model.labels.topics])
                labels_lost += [(number, end) for number in models]
        for shard in range(shards):
            entries = [base | Entry(events=some) for some in bundles(events[shard])]
            entries[-1] |= Entry(progress=progress)
            if shard == 0:  # The merger's clock waits for every shard, so one can carry the news.
                entries[-1] |= Entry(losses=losses, labels_lost=labels_lost)
            yield from (Record(self._site.topics.events, shard, None, wire.encode(each)) for each in entries)

    def _marks(self) -> set[Record]:
        places = defaultdict(list)
        for feed in self.feeds:
            for topic, number, *place in feed.to_save():
                places[topic, number].append((self._numbers(feed.models), *place))
        before = self._written
        self._written = {self._site.marks.record(_key(key), value) for key, value in places.items()}
        return self._written - before

    def finish(self) -> None:
        self._writer.wait()

    def close(self) -> None:
        for feed in self.feeds:
            feed.close()
        self._writer.close()


def _row_bytes(columns: Columns) -> int:
    return sum(column.itemsize for column in columns.values())


def scatter(model: int, batch: Batch, shards: int) -> Iterator[tuple[int, Events]]:
    """Each shard's events in the order read, in parts that fit a record."""
    empty = Events(model=model, predictions={}, labels={}, invalid={}, spellings=batch.spellings)
    if batch.invalid:
        yield model % shards, empty | {"invalid": dict(batch.invalid)}
    for side, columns in (("predictions", batch.predictions), ("labels", batch.labels)):
        if not length(columns):
            continue
        # The join's index goes by the other half of the hash.
        owners = (columns["key2"] % np.uint64(shards)).astype(np.uint8)
        kept = {name: column for name, column in columns.items() if name != "record"}
        ordered = take(kept, owners.argsort(kind="stable"))
        edges = [0, *np.bincount(owners, minlength=shards).cumsum().tolist()]
        rows = max(1, wire.RECORD_BYTES // _row_bytes(kept))
        for shard, (start, end) in enumerate(pairwise(edges)):
            for first in range(start, end, rows):
                part = take(ordered, slice(first, min(first + rows, end)))
                yield shard, empty | ({"predictions": part} if side == "predictions" else {"labels": part})


def bundles(events: list[Events]) -> Iterator[list[Events]]:
    """At least one, and each fits a record."""
    bundle: list[Events] = []
    room = wire.RECORD_BYTES
    for some in events:
        columns = some["predictions"] or some["labels"]
        size = length(columns) * _row_bytes(columns) + 50 * (len(columns) + len(some["spellings"]))
        if bundle and size > room:
            yield bundle
            bundle, room = [], wire.RECORD_BYTES
        bundle.append(some)
        room -= size
    yield bundle
