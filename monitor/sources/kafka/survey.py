"""The requests that go to Kafka at a steady pace, each kind on a thread of its own."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from monitor.errors import MonitorError
from monitor.sources.kafka.client import Admin, Client, Partition, TopicInfo
from monitor.sources.kafka.clock import UNKNOWN
from monitor.sources.kafka.wall import WallClock
from monitor.times import SECOND

log = logging.getLogger(__name__)

_FRESH = SECOND // 5

_OUTAGE_SECONDS, _LONGEST_GRACE = 3, 60


@dataclass(frozen=True, eq=False)
class Survey:
    """Every record committed before `time` lies within the topics' spans."""

    time: int
    topics: Mapping[str, TopicInfo] = field(default_factory=dict)
    problem: str | None = None  # Kafka did not answer.
    held: Mapping[str, int] = field(default_factory=dict)  # By topic: an earlier time, after an outage.

    def time_of(self, topic: str) -> int:
        return self.held.get(topic, self.time)


class Grace:
    """When a topic comes back, its producers have yet to write what they kept meanwhile.

    Its time waits for them for as long as it was away, up to a minute. Otherwise their labels would be
    late, or taken for absent.
    """

    def __init__(self, began: float) -> None:
        self._time, self._seen = UNKNOWN, began
        self._waiting: deque[tuple[float, int]] = deque()

    def admit(self, time: int, now: float) -> int:
        """Takes the time of a survey that found the whole topic. `now` is steady, in seconds."""
        away, self._seen = now - self._seen, now
        self._waiting.append((now + min(away, _LONGEST_GRACE) * (away > _OUTAGE_SECONDS), time))
        while self._waiting and self._waiting[0][0] <= now:
            self._time = self._waiting.popleft()[1]
        return self._time

    def hold(self, missing: bool, now: float) -> int:
        """The topic is away. A grace that had begun will not do, as the producers may have missed it."""
        self._waiting.clear()
        if missing and self._time == UNKNOWN:  # It has yet to be made, which is no outage.
            self._seen = now
        return self._time


class _Errand:
    """Connects afresh after each failure, which also finds moved brokers and renewed secrets."""

    def __init__(self, client: Client, seconds: float) -> None:
        self._client, self._seconds = client, seconds
        self._admin: Admin | None = None
        self._stopped, self._roused = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name=type(self).__name__, daemon=True)
        self._thread.start()

    def _connected(self) -> Admin:
        self._admin = self._admin or self._client.admin()
        return self._admin

    def _disconnect(self) -> None:
        if self._admin:
            self._admin.close()
        self._admin = None

    def _attempt(self) -> None:
        raise NotImplementedError

    def _finish(self) -> None:
        self._disconnect()

    def _run(self) -> None:
        while not self._stopped.is_set():
            due = time.monotonic() + self._seconds
            try:
                self._attempt()
            except Exception:  # Were the thread to end, nothing would be read ever again.
                log.exception("A request to Kafka failed in a way that was not foreseen.")
                self._disconnect()
                self._stopped.wait(10)
            self._roused.wait(max(0.0, due - time.monotonic()))
            self._roused.clear()
        self._finish()

    def close(self) -> None:
        self._stopped.set()
        self._roused.set()
        self._thread.join(1)  # A request that hangs must not hold up a shutdown.


class Surveyor(_Errand):
    """Samples the topics' partitions and offsets every second."""

    def __init__(
        self, client: Client, topics: Sequence[str], wall: WallClock, done: Callable[[], None]
    ) -> None:
        self.topics, self._wall, self._done = topics, wall, done
        self.latest: Survey | None = None
        self._graces: dict[str, Grace] = {}
        self._answered = threading.Event()
        super().__init__(client, 1)

    def renew(self) -> None:
        """Takes a sample now unless `latest` is fresh, but waits only a moment for it."""
        if (old := self.latest) and not old.problem and self._wall.now() - old.time > _FRESH:
            self._answered.clear()
            self._roused.set()
            self._answered.wait(_FRESH / SECOND)

    def _attempt(self) -> None:
        now, topics = self._wall.now(), self.topics
        self._graces = {topic: self._graces.get(topic) or Grace(time.monotonic()) for topic in topics}
        # One request may fail because a leader has just moved, or an idle connection was closed.
        for last in (False, True) if self._admin else (True,):
            try:
                found = self._connected().describe(topics)
                self.latest = Survey(now, found, held=self._held(now, found))
                break
            except MonitorError as error:
                self._disconnect()
                if last:
                    self.latest = Survey(now, problem=str(error))
        self._answered.set()
        self._done()

    def _held(self, now: int, found: Mapping[str, TopicInfo]) -> dict[str, int]:
        times, steady = {}, time.monotonic()
        for topic, grace in self._graces.items():
            away, missing = found[topic].problem(topic), found[topic].state == "missing"
            times[topic] = grace.hold(missing, steady) if away else grace.admit(now, steady)
        return {topic: held for topic, held in times.items() if held < now}


class Committer(_Errand):
    """Shows `offsets` to lag tools. Nothing ever reads them back."""

    def __init__(self, client: Client) -> None:
        self.offsets: Mapping[Partition, int] = {}
        self._committed: Mapping[Partition, int] = {}
        self._committed_at, self._failing = 0.0, False
        super().__init__(client, 2)

    def _attempt(self) -> None:
        offsets = self.offsets
        expiring = time.monotonic() > self._committed_at + 3600  # Brokers drop offsets that are not renewed.
        if not offsets or (offsets == self._committed and not expiring):
            return
        try:
            self._connected().commit(offsets)
            self._committed, self._committed_at, self._failing = offsets, time.monotonic(), False
        except MonitorError as error:
            self._disconnect()
            if not self._failing:
                log.warning("Offsets could not be committed, which affects only lag tools. %s", error)
            self._failing = True
            self._stopped.wait(10)

    def _finish(self) -> None:
        if not self._failing:
            self._attempt()
        self._disconnect()
