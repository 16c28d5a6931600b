"""Models that stand at the same offsets, and so share one reader and one decoding of each record."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from monitor.columns import Array
from monitor.config.model import Model
from monitor.config.root import Config
from monitor.config.secrets import redact
from monitor.events.batch import NO_TIME, RegistryUnavailable
from monitor.events.decoder import Decoder
from monitor.sources.kafka.client import Client, Partition, TopicInfo
from monitor.sources.kafka.clock import UNKNOWN, median
from monitor.sources.kafka.fetcher import BATCH_BYTES, Fetcher
from monitor.sources.kafka.haul import Haul
from monitor.sources.kafka.lane import Gap, Lane
from monitor.sources.kafka.messages import KafkaRecords, Messages
from monitor.sources.kafka.survey import Survey
from monitor.sources.kafka.wall import WallClock
from monitor.times import FOREVER, HOUR, MINUTE

_PAUSE_SECONDS = 4
_PIECE = 50_000  # Records that are decoded at a time.
_EVENTS_A_MODEL, _HAUL_BYTES, _HAUL_SECONDS = 3000, 256 * 2**20, 10
_MOST_REJECTED = 10_000  # They wait for the end of the haul to be logged, and to go to the dead letters.


class Feed:
    def __init__(self, client: Client, wall: WallClock, saved: Iterable[Sequence[Any]] = ()) -> None:
        self.fetcher, self._wall = Fetcher(client), wall
        self.lanes: dict[Partition, Lane] = {(t, n): Lane((t, n), *rest) for t, n, *rest in saved}
        self.models: list[Model] = []
        self.topics: set[str] = set()
        self.paused: dict[str, tuple[str, float]] = {}  # By topic: why, and when to try again.
        self._incomplete: set[str] = set()  # Topics of which the last survey missed some partition.
        self._survey: Survey | None = None
        self.haul = Haul()
        self.expecting = False  # Records are on their way, so the next round should come at once.

    def serve(self, models: list[Model], config: Config) -> None:
        self.models, self._decoder = models, Decoder(models, config.limits, config.schema_registry)
        self._circles = {tuple(model.topics) for model in models}
        self.topics = {topic for circle in self._circles for topic in circle}
        self.lanes = {key: lane for key, lane in self.lanes.items() if key[0] in self.topics}
        self.paused = {}

    @property
    def behind(self) -> bool:
        return any(lane.behind for lane in self.lanes.values())

    def to_save(self) -> list[Sequence[Any]]:
        return [(*key, lane.topic_id, lane.position, lane.blind) for key, lane in self.lanes.items()]

    def close(self) -> None:
        self.fetcher.close()

    def reconnect(self, client: Client) -> None:
        self.close()
        self.fetcher = Fetcher(client)
        for lane in self.lanes.values():
            lane.rewind()  # The messages are the old client's.
            lane.online = False

    def times(self) -> dict[str, tuple[int, int]]:
        """For each topic: its clock, and the wall time before which all has been read. Or UNKNOWN."""
        found: dict[str, tuple[int, int]] = {}
        for (topic, _), lane in self.lanes.items():
            clock, passed = found.get(topic, (FOREVER, FOREVER))
            own = (UNKNOWN, UNKNOWN) if lane.blind else (lane.clock.time, lane.clock.passed)
            found[topic] = min(clock, own[0]), min(passed, own[1])
        return dict.fromkeys(self.topics, (UNKNOWN, UNKNOWN)) | {
            topic: times for topic, times in found.items() if topic not in self._incomplete
        }

    def level_with(self, other: "Feed") -> bool:
        """Whether both have caught up, to the same offsets."""
        if self._survey is None or self._survey is not other._survey or self._survey.problem:
            return False
        if any(lane.behind or lane.blind for feed in (self, other) for lane in feed.lanes.values()):
            return False
        shared = self.topics & other.topics
        mine, theirs = ({row for row in feed.to_save() if row[0] in shared} for feed in (self, other))
        return mine == theirs

    def absorb(self, other: "Feed", config: Config) -> None:
        other.close()
        self.lanes = other.lanes | self.lanes
        self._incomplete |= other._incomplete
        self.serve(self.models + other.models, config)

    def read(self, survey: Survey, most: int = 1_500_000) -> Haul:
        """What the models have not taken must not be left behind by a checkpoint or a change of config."""
        haul = self.haul = Haul(self.haul)
        if survey is not self._survey:
            haul.gaps += self._take_in(survey)
            self._survey = survey
        haul.gaps += filter(None, (self.fetcher.mend(lane) for lane in self.lanes.values() if lane.online))
        if haul.gaps:
            self.fetcher.close()  # Its reader stands at the old offsets.
        # Each model costs some milliseconds a haul, whatever its size, so many models need a large one.
        wanted, deadline = min(_EVENTS_A_MODEL * len(self.models), most), time.monotonic() + _HAUL_SECONDS
        while True:
            before = haul.count
            self._read_piece(survey, haul)
            enough = max(haul.count, haul.events) + _PIECE > wanted or time.monotonic() > deadline
            heavy = haul.bytes >= _HAUL_BYTES or len(haul.rejections) >= _MOST_REJECTED
            if enough or heavy or haul.count == before or not self.behind:
                return haul

    def _read_piece(self, survey: Survey, haul: Haul) -> None:
        open_lanes = self._open_lanes()
        due = self._due(open_lanes)
        self.expecting = not survey.problem and self.fetcher.fill(open_lanes, due, _PIECE)
        for topic, shares in self._shares(due).items():
            self._decode(topic, shares, haul)
        for (topic, _), lane in self.lanes.items():
            lane.use(0)
            lane.clock.reach(lane.position)
            if lane.blind and lane.clock.passed != UNKNOWN:  # Nothing follows the gap.
                _see_again(lane, topic, self._wall.now(), haul)

    def _take_in(self, survey: Survey) -> list[Gap]:
        gaps: list[Gap | None] = []
        for topic in self.topics & survey.topics.keys():
            info = survey.topics[topic]
            known = (topic, 0) in self.lanes and topic not in self._incomplete
            for number, span in info.spans.items():
                if span and (topic, number) not in self.lanes:
                    # In a partition that was added, whatever is gone already is a gap.
                    start = 0 if known else span.start
                    self.lanes[topic, number] = Lane((topic, number), info.id, start, blind=start > 0)
                if span:
                    gaps.append(self.lanes[topic, number].surveyed(survey.time_of(topic), info.id, span))
            whole = info.spans and all((topic, number) in self.lanes for number in info.spans)
            (self._incomplete.discard if whole else self._incomplete.add)(topic)
        for (topic, number), lane in list(self.lanes.items()):
            if (found := survey.topics.get(topic)) and not found.spans.get(number):
                lane.online = False
                if found.spans and number not in found.spans and (found.id != lane.topic_id or not found.id):
                    del self.lanes[topic, number]  # The topic was made again with fewer partitions.
        return [gap for gap in gaps if gap]

    def _open_lanes(self) -> list[Lane]:
        """Those that are neither offline nor paused."""
        now = time.monotonic()
        for (topic, _), lane in self.lanes.items():
            if lane.fault and lane.fault.kind == "forbidden":
                self.paused[topic] = str(TopicInfo("forbidden").problem(topic)), now + _PAUSE_SECONDS
                lane.rewind()
        paused = {topic for topic, (_, until) in self.paused.items() if now < until}
        return [lane for (topic, _), lane in self.lanes.items() if lane.online and topic not in paused]

    def _due(self, lanes: list[Lane]) -> list[Lane]:
        """The lanes to read now: those that are not far ahead of the slowest one of some model."""
        behind = defaultdict(list)
        for lane in lanes:
            if lane.behind:
                behind[lane.partition[0]].append(lane)
        reach = {t: min(x.clock.time + 2 * x.clock.stride for x in some) for t, some in behind.items()}
        horizons = dict.fromkeys(behind, UNKNOWN)
        for circle in self._circles:
            horizon = min(reach.get(topic, FOREVER) for topic in circle) + MINUTE
            horizons.update({topic: max(horizons[topic], horizon) for topic in circle if topic in behind})
        return [lane for topic, some in behind.items() for lane in some if lane.clock.time <= horizons[topic]]

    def _shares(self, due: Collection[Lane]) -> dict[str, list[tuple[Lane, int]]]:
        """By topic, how many records each lane gives. What one cannot fill goes to the others."""
        size = sum(lane.buffer.size for lane in due) / max(1, sum(len(lane.buffer) for lane in due))
        room, shares = min(_PIECE, int(BATCH_BYTES / max(1, size))), defaultdict(list)
        usable = sorted(((lane.usable(), lane) for lane in due), key=lambda x: x[0])
        for i, (count, lane) in enumerate(usable):
            if count := min(count, max(1, room // (len(usable) - i))):
                shares[lane.partition[0]].append((lane, count))
                room -= count
        return shares

    def _decode(self, topic: str, shares: list[tuple[Lane, int]], haul: Haul) -> None:
        parts = {lane.partition: lane.buffer[:count] for lane, count in shares}
        messages = Messages.joined(parts.values())
        try:
            decoded = self._decoder.decode(KafkaRecords(topic, messages))
        except RegistryUnavailable as error:
            self.paused[topic] = redact(str(error)), time.monotonic() + _PAUSE_SECONDS
            return
        self.paused.pop(topic, None)
        start, newest = 0, self._wall.latest() + HOUR
        for lane, count in shares:
            times: Array = decoded.times[start : (start := start + count)]
            times = times[(times != NO_TIME) & (times <= newest)]
            lane.use(count)
            lane.clock.observe(times)
            if lane.blind and len(times):
                _see_again(lane, topic, median(times[:21]), haul)
            if not lane.behind and lane.clock.passed != UNKNOWN:
                self._wall.witness(messages[start - 1 : start].milliseconds()[0] * 1000)
        haul.add(topic, parts, decoded)


def _see_again(lane: Lane, topic: str, time: int, haul: Haul) -> None:
    lane.blind = False
    haul.lost_until[topic] = max(time, haul.lost_until.get(topic, time))
