"""Models that stand at the same offsets, and so share one reader and one decoding of each record."""

import time
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from monitor.columns import Array, Columns, concat, length
from monitor.config.model import Model
from monitor.config.root import Config
from monitor.config.secrets import redact
from monitor.events.batch import NO_TIME, Batch, RegistryUnavailable, Rejection
from monitor.events.decoder import Decoder
from monitor.sources.kafka.client import Client, KafkaRecords, Message, Partition, TopicInfo
from monitor.sources.kafka.clock import UNKNOWN, median
from monitor.sources.kafka.fetcher import BATCH_BYTES, Fetcher
from monitor.sources.kafka.lane import Gap, Lane
from monitor.sources.kafka.survey import Survey
from monitor.sources.kafka.wall import WallClock
from monitor.times import FOREVER, HOUR, MINUTE

_PAUSE_SECONDS = 4


@dataclass
class Haul:
    """One round's records. In batches and rejections, `record` is a position in `messages`."""

    messages: list[Message] = field(default_factory=list)
    batches: dict[str, Batch] = field(default_factory=dict)
    rejections: list[Rejection] = field(default_factory=list)
    records: Counter[str] = field(default_factory=Counter)  # By topic.
    unrouted: dict[str, Counter[str]] = field(default_factory=dict)  # By topic and reason.
    gaps: list[Gap] = field(default_factory=list)
    lost_until: dict[str, int] = field(default_factory=dict)  # By topic: the event time where a gap ends.
    runs: list[tuple[int, Partition]] = field(default_factory=list)  # Where each partition's records start.

    def partition(self, record: int) -> Partition:
        return self.runs[bisect_right(self.runs, record, key=lambda run: run[0]) - 1][1]


class Feed:
    def __init__(self, client: Client, wall: WallClock, saved: Iterable[Sequence[Any]] = ()) -> None:
        self.fetcher, self._wall = Fetcher(client), wall
        self.lanes: dict[Partition, Lane] = {(t, n): Lane((t, n), *rest) for t, n, *rest in saved}
        self.models: list[Model] = []
        self.topics: set[str] = set()
        self.paused: dict[str, tuple[str, float]] = {}  # By topic: why, and when to try again.
        self._incomplete: set[str] = set()  # Topics of which the last survey missed some partition.
        self._survey: Survey | None = None
        self.expecting = False  # Records are on their way, so the next round should come at once.

    def serve(self, models: list[Model], config: Config) -> None:
        self.models, self._decoder = models, Decoder(models, config.limits, config.schema_registry)
        self._circles = {tuple(model.topics) for model in models}
        self.topics = {topic for circle in self._circles for topic in circle}
        self.lanes = {key: lane for key, lane in self.lanes.items() if key[0] in self.topics}
        self.paused = {}
        # Each model costs some milliseconds a batch, whatever its size.
        self._batch = min(max(50_000, 1000 * len(models)), 400_000)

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

    def read(self, survey: Survey) -> Haul:
        haul = Haul()
        if survey is not self._survey:
            haul.gaps += self._take_in(survey)
            self._survey = survey
        haul.gaps += filter(None, (self.fetcher.mend(lane) for lane in self.lanes.values() if lane.online))
        if haul.gaps:
            self.fetcher.close()  # Its reader stands at the old offsets.
        open_lanes = self._open_lanes()
        due = self._due(open_lanes)
        self.expecting = not survey.problem and self.fetcher.fill(open_lanes, due, self._batch)
        for topic, shares in self._shares(due).items():
            self._decode(topic, shares, haul)
        for (topic, _), lane in self.lanes.items():
            lane.use(0, self.fetcher.client.fields)
            lane.clock.reach(lane.position)
            if lane.blind and lane.clock.passed != UNKNOWN:  # Nothing follows the gap.
                _see_again(lane, topic, self._wall.now(), haul)
        return haul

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
        size = sum(lane.bytes for lane in due) / max(1, sum(len(lane.buffer) for lane in due))
        room, shares = min(self._batch, int(BATCH_BYTES / max(1, size))), defaultdict(list)
        usable = sorted(((lane.usable(self.fetcher.client.fields), lane) for lane in due), key=lambda x: x[0])
        for i, (count, lane) in enumerate(usable):
            if count := min(count, max(1, room // (len(usable) - i))):
                shares[lane.partition[0]].append((lane, count))
                room -= count
        return shares

    def _decode(self, topic: str, shares: list[tuple[Lane, int]], haul: Haul) -> None:
        fields, base = self.fetcher.client.fields, len(haul.messages)
        records = KafkaRecords(topic, [], fields)
        for lane, count in shares:
            records.messages += lane.buffer[:count]
        try:
            decoded = self._decoder.decode(records)
        except RegistryUnavailable as error:
            self.paused[topic] = redact(str(error)), time.monotonic() + _PAUSE_SECONDS
            return
        self.paused.pop(topic, None)
        start, newest = 0, self._wall.latest() + HOUR
        for lane, count in shares:
            haul.runs.append((base + start, lane.partition))
            times: Array = decoded.times[start : (start := start + count)]
            times = times[(times != NO_TIME) & (times <= newest)]
            lane.use(count, fields)
            lane.clock.observe(times)
            if lane.blind and len(times):
                _see_again(lane, topic, median(times[:21]), haul)
            if not lane.behind and lane.clock.passed != UNKNOWN:
                self._wall.witness(fields.milliseconds(records.messages[start - 1]) * 1000)
        haul.messages += records.messages
        haul.records[topic], haul.unrouted[topic] = len(records.messages), decoded.unrouted
        haul.rejections += [replace(each, record=each.record + base) for each in decoded.rejections]
        for name, batch in decoded.batches.items():
            _add(haul.batches.setdefault(name, Batch()), batch, base)


def _see_again(lane: Lane, topic: str, time: int, haul: Haul) -> None:
    lane.blind = False
    haul.lost_until[topic] = max(time, haul.lost_until.get(topic, time))


def _add(total: Batch, batch: Batch, base: int) -> None:
    """One batch from all its topics costs a model half of what two would."""

    def joined(before: Columns, more: Columns) -> Columns:
        return concat([before, more | {"record": more["record"] + base}]) if length(more) else before

    total.predictions = joined(total.predictions, batch.predictions)
    total.labels = joined(total.labels, batch.labels)
    total.invalid.update(batch.invalid)
    total.spellings = batch.spellings | total.spellings
