"""What the service runs: the loop of a single process, or a member of a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

from monitor.config.root import Config
from monitor.service.ledger import Ledger
from monitor.service.link import Link, topics_of
from monitor.service.status import ClusterStatus, Problem
from monitor.service.watch import Watch
from monitor.sources.kafka.client import Partition
from monitor.sources.kafka.feed import Feed
from monitor.sources.kafka.survey import Survey
from monitor.sources.kafka.wall import WallClock
from monitor.state.store import Store


class Worker(ABC):
    pause = 1.5  # Seconds between rounds with nothing to do, unless something wakes it.

    def __init__(self, config: Config, store: Store, wall: WallClock, wake: Callable[[], None]) -> None:
        self.config, self.configured = config, wall.now()
        self.store, self.wall, self._wake = store, wall, wake
        self.link, self.ledger = Link(config, wall, wake), Ledger()
        self.survey: Survey | None = None
        self.checkpointed, self.checkpoint_seconds = wall.now(), 0.0

    def reconfigure(self, config: Config) -> None:
        if config.kafka != self.link.kafka:
            self.link.close()
            self.link, self.survey = Link(config, self.wall, self._wake), None
        self.config, self.configured = config, self.wall.now()
        self.link.surveyor.topics = topics_of(config)

    @abstractmethod
    def step(self) -> bool:
        """Returns whether there is more to read at once."""

    @abstractmethod
    def shown(self) -> Watch | None:
        """The models, if they are this process's to export."""

    @abstractmethod
    def reading(self) -> Iterable[Feed]: ...

    @abstractmethod
    def checkpoint(self) -> None: ...

    @abstractmethod
    def finish(self) -> None:
        """Saves what a clean stop should save."""

    def reads(self, partition: Partition) -> bool:
        return True

    def cluster(self) -> ClusterStatus | None:
        return None

    def problems(self) -> Iterable[Problem]:
        return ()

    def close(self) -> None:
        self.link.close()
