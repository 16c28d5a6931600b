"""One partition as it is being read: what has been fetched, what has been used, and what was lost."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from monitor.sources.kafka.client import Fault, Fetched, Partition, Span
from monitor.sources.kafka.clock import UNKNOWN, PartitionClock
from monitor.sources.kafka.messages import NO_MESSAGES, Messages

GapReason = Literal["retention", "recreated", "truncated", "unreadable"]
_CAUSES = {
    "retention": "retention or a deletion removed them before they were read",
    "recreated": "the topic was deleted and made again",
    "truncated": "the broker's log was cut back, as after an unclean leader election",
    "unreadable": "their batch is damaged and cannot be decoded",
}


class Gap(NamedTuple):
    partition: Partition
    reason: GapReason
    offset: int
    resumed: int

    def __str__(self) -> str:
        topic, number = self.partition
        known = self.reason in ("retention", "unreadable")
        what = f"Offsets {self.offset} to {self.resumed - 1}" if known else "Records"
        return (
            f"{what} of {topic}, partition {number}, {'were' if known else 'may have been'} lost: "
            f"{_CAUSES[self.reason]}. Reading goes on from offset {self.resumed}."
        )


class Lane:
    """Records are used only up to the last sampled end, so all who keep up stand at the same offsets."""

    def __init__(self, partition: Partition, topic_id: str | None, position: int, blind: bool) -> None:
        self.partition, self.topic_id = partition, topic_id
        self.position = position  # Everything before this has been used.
        self.blind = blind  # Records just before `position` are gone, and it is not yet known until when.
        self.fetched = self.end = position
        self.online = False  # The last survey found it, with a leader.
        self.blocked_since: int | None = None  # One open transaction has held `end` since then.
        self.fault: Fault | None = None
        self.buffer = NO_MESSAGES
        self.clock = PartitionClock()

    @property
    def behind(self) -> bool:
        return self.position < self.end

    def surveyed(self, time: int, topic_id: str | None, span: Span) -> Gap | None:
        gap = None
        if topic_id and self.topic_id and topic_id != self.topic_id:
            gap = self.skip("recreated", span.start)
        elif span.end < self.position:  # With no id to go by, a shorter log is most likely a new one.
            gap = self.skip("truncated", span.end) if topic_id else self.skip("recreated", span.start)
        elif self.position < span.start and not self.buffer and (self.fault or not self.online):
            gap = self.skip("retention", span.start)
        elif self.fault and self.fault.kind == "out_of_range" and not self.buffer:
            self.fault, self.fetched = None, self.position
        if not span.hidden or span.end != self.end or self.blocked_since is None:
            self.blocked_since = time if span.hidden and time != UNKNOWN else None
        self.topic_id, self.end, self.online = topic_id or self.topic_id, span.end, True
        self.clock.sample(time, span.end + span.hidden)  # Committed labels may lie behind a transaction.
        return gap

    def skip(self, reason: GapReason, offset: int) -> Gap:
        gap = Gap(self.partition, reason, self.position, offset)
        self.position, self.blind, self.clock = offset, True, PartitionClock()
        self.rewind()
        return gap

    def rewind(self) -> None:
        """Forgets what has been fetched but not used."""
        self.fetched, self.buffer, self.fault = self.position, NO_MESSAGES, None

    def receive(self, fetched: Sequence[Fetched]) -> None:
        self.buffer = Messages.joined([self.buffer, *(each.messages for each in fetched)])
        self.fetched = max(self.fetched, *(each.position or 0 for each in fetched))
        self.fault = fetched[-1].fault

    def usable(self) -> int:
        return len(self.buffer) if self.fetched <= self.end else self.buffer.before(self.end)

    def use(self, count: int) -> None:
        if count:
            self.buffer = self.buffer[count:]
        following = self.buffer.offset(0) if self.buffer else self.fetched
        self.position = max(self.position, min(following, self.end))
