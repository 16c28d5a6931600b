"""A look at a topic's newest records, which leaves no trace on the broker."""

import difflib
import time
from collections.abc import Sequence
from contextlib import closing

from monitor.config.kafka import Kafka
from monitor.sources.kafka.client import (
    TIMEOUT,
    Client,
    KafkaProblem,
    Partition,
    Span,
    client_for,
)
from monitor.sources.kafka.messages import KafkaRecords, Messages


class Sample(KafkaRecords):
    def __init__(self, topic: str, messages: Messages, whole: bool) -> None:
        super().__init__(topic, messages)
        self.whole = whole  # The topic holds nothing more.


def read_sample(kafka: Kafka, topics: Sequence[str], limit: int) -> dict[str, Sample]:
    """The newest `limit` offsets of each topic, shared evenly between its partitions."""
    client = client_for(kafka)
    with closing(client.admin()) as admin:
        described = admin.describe(list(dict.fromkeys(topics)))
        for topic in (name for name, info in described.items() if info.state == "missing"):
            close = difflib.get_close_matches(topic, admin.topics())
            hint = f" Did you mean {' or '.join(close)}?" if close else ""
            raise KafkaProblem(f"{described[topic].problem(topic)}{hint}")
    wanted: dict[Partition, Span] = {}
    whole = {}
    for topic, info in described.items():
        if problem := info.problem(topic):
            raise KafkaProblem(problem)
        spans = [(span.end - span.start, number, span.end) for number, span in info.spans.items() if span]
        room, whole[topic] = limit, sum(size for size, _, _ in spans) <= limit
        for i, (size, number, end) in enumerate(sorted(spans)):
            if share := min(size, room // (len(spans) - i)):
                wanted[topic, number] = Span(end - share, end)
                room -= share
    found: dict[str, list[Messages]] = {topic: [] for topic in described}
    for (topic, _), parts in _read(client, wanted).items() if wanted else ():
        found[topic] += parts
    return {topic: Sample(topic, Messages.joined(parts), whole[topic]) for topic, parts in found.items()}


def _read(client: Client, spans: dict[Partition, Span]) -> dict[Partition, list[Messages]]:
    found: dict[Partition, list[Messages]] = {partition: [] for partition in spans}
    unread, deadline = set(spans), time.monotonic() + 3 * TIMEOUT
    with closing(client.reader({partition: span.start for partition, span in spans.items()})) as reader:
        while unread:
            if time.monotonic() > deadline:
                raise KafkaProblem(f"The topic {min(unread)[0]} gave no records in time. Check the brokers.")
            for partition, messages, position, fault in reader.poll(unread, 0.2):
                end = spans[partition].end
                found[partition].append(messages[: messages.before(end)])
                if fault:
                    topic, number = partition
                    raise KafkaProblem(f"Partition {number} of {topic} could not be read ({fault.kind}).")
                if position is not None and position >= end:
                    unread.discard(partition)
            reader.pause(spans.keys() - unread)
    return found
