"""One shard: joins its log, and publishes each stretch of it exactly once."""

import logging
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from monitor.cluster import wire
from monitor.cluster.brokers import Displaced, Writer
from monitor.cluster.joiner import Joiner
from monitor.cluster.plan import Plan
from monitor.cluster.site import Site
from monitor.cluster.table import Takeover
from monitor.cluster.wire import Entry, Loss, Record, Totals
from monitor.config.root import Config
from monitor.state.store import Store

log = logging.getLogger(__name__)

LAST_PIECE, MORE_PIECES = None, b"+"  # The keys of the records that hold one `Totals`.
_BACKLOG_EVENTS = 50_000


class Shard:
    """Its directory is only a head start: never past what has been published, and always dispensable."""

    def __init__(self, site: Site, config: Config, plan: Plan, number: int, path: Path) -> None:
        self._site, self._config, self._plan, self.number, self.path = site, config, plan, number, path
        self.writer, self._key = Writer(site.brokers, f"shard-{number}"), f"shard/{number}"
        self._takeover = Takeover(self.writer, site.marks)
        self._store: Store | None = None
        self._joiners: dict[int, Joiner] = {}
        self.position = self._published = self._saved = self._wall = 0
        self.live = False  # It has replayed all that was published before.
        self.replayed = self._unpublished = 0  # Events.
        self._losses: list[Loss] = []
        self._labels_lost: list[tuple[int, int]] = []
        self._skipped = False  # Entries that nobody had joined are gone, and it is not yet known until when.

    @property
    def opened(self) -> bool:
        return self._store is not None

    def open(self) -> bool:
        """Returns whether it is ready for its log."""
        if self._takeover.done():
            self._began = time.monotonic()
            self._restore()
            self._check_live(self.position)
        return self.opened

    def _restore(self) -> None:
        site, number, topic = self._site, self.number, self._site.topics.events
        mark = site.marks.get(self._key) or {"offset": 0, "needs": 0}
        oldest, self._published = site.brokers.starts(topic, [number])[number], mark["offset"]
        needed = site.brokers.first_since(topic, number, mark["needs"])
        start = max(oldest, min(self._published, self._published if needed is None else needed))
        self._store = store = Store(self.path)
        saved = store.get("shard")
        if not (saved and saved["topics"] == site.topic_ids and start <= saved["offset"] <= self._published):
            store.close()
            shutil.rmtree(self.path)
            self._store = store = Store(self.path)
            saved = {"offset": start, "wall": 0, "models": [], "losses": []}
            if oldest > 0 and start == oldest:
                saved["losses"], self._skipped = [self._loss()], oldest > self._published
        self.position = self._saved = saved["offset"]
        self._wall, self._losses = saved["wall"], saved["losses"]
        shelf = store.shelf("models")
        for retired in set(saved["models"]) - set(self._plan.numbers.values()):
            shelf.shelf(str(retired)).clear()
        for model in self._config.models:
            own = self._plan.numbers[model.name]
            self._joiners[own] = Joiner(own, model, self._config.limits, shelf.shelf(str(own)))
        self._source = "its checkpoint" if saved["models"] else "its log"

    def _loss(self) -> Loss:
        topic = self._site.topics.events
        story = (
            f"Shard {self.number} needed records that {topic} no longer holds, so some of its events are "
            "missing or will find no partner. The cluster was down or behind for more than "
            "`cluster.longest_outage`, or the records were deleted."
        )
        return Loss(topic=topic, reason="retention", story=story, models=list(self._plan.numbers.values()))

    def _check_live(self, offset: int) -> None:
        if self.live or offset < self._published:
            return
        for joiner in self._joiners.values():
            joiner.settle()
            joiner.replaying = False
        self.live = True
        fields = {"shard": self.number, "events": self.replayed}
        fields["seconds"] = round(time.monotonic() - self._began)
        log.info("A shard has been restored from %s.", self._source, extra={"fields": fields})

    def read(self, records: Sequence[Any], position: int) -> None:
        for record in records:
            self._check_live(record.offset)
            self._apply(wire.decode(record.value, self._site.topics.events))
        self._check_live(position)
        self.position = position

    def _apply(self, entry: Entry) -> None:
        if entry["plan"] > self._plan.serial:  # To pass over its models would lose their events for good.
            raise Displaced("The cluster has gone on to another config.")
        joiners, wall = self._joiners, entry["wall"]
        self._wall = max(self._wall, wall)
        if self._skipped:
            self._labels_lost, self._skipped = [(number, wall) for number in joiners], False
        for events in entry.get("events", ()):
            if joiner := joiners.get(events["model"]):
                count = joiner.add(events, wall)
                self.replayed += 0 if self.live else count
                self._unpublished += count if self.live else 0
        for numbers, progress in entry.get("progress", ()):
            for joiner in filter(None, map(joiners.get, numbers)):
                joiner.hear(progress)
        for number, (clock, blind) in entry.get("defaults", {}).items():
            if joiner := joiners.get(number):
                joiner.move(clock, blind)
        if self.live:
            self._losses += entry.get("losses", ())
            self._labels_lost += entry.get("labels_lost", ())

    @property
    def ripe(self) -> bool:
        """In a backlog nobody waits for the totals, and the more events they cover, the less each costs."""
        long_ago = self._wall - self._site.cluster.session_timeout
        return self._unpublished >= _BACKLOG_EVENTS or any(
            joiner.clocks.passed > long_ago for joiner in self._joiners.values()
        )

    def publish(self) -> None:
        """The totals and the offset that they reach go in one transaction. `writer` has its outcome."""
        if not self.live or self.position == self._published:
            return
        totals = Totals(
            wall=self._wall, partials={}, clocks={}, losses=self._losses, labels_lost=self._labels_lost
        )
        for number, joiner in self._joiners.items():
            joiner.settle()
            totals["clocks"][number] = joiner.clocks
            if partial := joiner.model.take():
                totals["partials"][number] = partial
        *more, last = wire.pieces(wire.encode(totals))
        topic, needs = self._site.topics.totals, min(joiner.needs for joiner in self._joiners.values())
        self.writer.send(
            [
                *(Record(topic, self.number, MORE_PIECES, piece) for piece in more),
                Record(topic, self.number, LAST_PIECE, last),
                self._site.marks.record(self._key, {"offset": self.position, "needs": needs}),
            ]
        )
        self._published, self._losses, self._labels_lost = self.position, [], []
        self._unpublished = 0

    def checkpoint(self) -> None:
        """Only of what has been published."""
        if self._store is None or not self._saved < self.position <= self._published:
            return
        self.writer.wait()
        for joiner in self._joiners.values():
            joiner.settle()
            joiner.save()
        place = {"topics": self._site.topic_ids, "offset": self.position, "wall": self._wall}
        self._store.put("shard", place | {"models": list(self._joiners), "losses": self._losses})
        self._store.commit()
        self._saved = self.position

    def close(self) -> None:
        self.writer.close()
        if self._store:
            self._store.close()
