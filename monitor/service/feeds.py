"""Which model reads from which offsets.

A model with no state gets a feed of its own for the topics' history, and joins the others once it is level.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from monitor.config.model import Model
from monitor.config.root import Config
from monitor.model import ModelPipeline
from monitor.sources.kafka.client import Client, Partition
from monitor.sources.kafka.feed import Feed
from monitor.sources.kafka.wall import WallClock
from monitor.state.store import Shelf

log = logging.getLogger(__name__)

_FEED = "feed"  # On the model's own shelf, so that it goes whenever the model starts afresh.


def positions(feeds: Iterable[Feed]) -> dict[Partition, int]:
    """Where the slowest model stands."""
    found: dict[Partition, int] = {}
    for feed in feeds:
        for key, lane in feed.lanes.items():
            if lane.online:
                found[key] = min(lane.position, found.get(key, lane.position))
    return found


class Feeds:
    def __init__(self, shelf: Shelf, client: Client, wall: WallClock) -> None:
        self._shelf, self._wall = shelf, wall
        saved = shelf.get("feeds") or {}
        self._feeds: dict[int, Feed] = {number: Feed(client, wall, lanes) for number, lanes in saved.items()}

    def __iter__(self) -> Iterator[Feed]:
        """The oldest first."""
        return iter(self._feeds.values())

    def configure(self, config: Config, models: Mapping[str, ModelPipeline], client: Client) -> None:
        self._config, self._models = config, models
        fresh, members = max(self._feeds, default=0) + 1, defaultdict[int, list[Model]](list)
        for model in models.values():
            if (number := model.shelf.get(_FEED)) is None:
                model.shelf.put(_FEED, number := fresh)
            members[number].append(model.config)
        for number in self._feeds.keys() - members.keys():
            self._feeds.pop(number).close()
        for number in sorted(members):
            feed = self._feeds[number] = self._feeds.get(number) or Feed(client, self._wall)
            if feed.fetcher.client is not client:
                feed.reconnect(client)
            feed.serve(members[number], config)

    def merge(self) -> None:
        oldest, *others = self._feeds
        for number in others:
            if self._feeds[oldest].level_with(feed := self._feeds[number]):
                self._feeds[oldest].absorb(self._feeds.pop(number), self._config)
                for model in feed.models:
                    self._models[model.name].shelf.put(_FEED, oldest)
                    log.info(
                        "The model has read its topics' history.", extra={"fields": {"model": model.name}}
                    )

    def save(self) -> None:
        self._shelf.put("feeds", {number: feed.to_save() for number, feed in self._feeds.items()})

    def close(self) -> None:
        for feed in self:
            feed.close()
