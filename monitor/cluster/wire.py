"""What members write to the internal topics. Every value begins with the number of its format."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypedDict

from monitor.cluster.shard_model import Partial
from monitor.columns import Columns
from monitor.errors import MonitorError
from monitor.events.batch import Kind
from monitor.join.join import Interval
from monitor.state import store
from monitor.state.codec import pack, unpack

FORMAT = store.FORMAT  # The merger's state is among the values, so the two numbers move together.
RECORD_BYTES = 768 * 1024  # What a record aims at. Brokers take 1 MiB by default.


class Record(NamedTuple):
    topic: str
    partition: int
    key: bytes | None
    value: bytes | None


class Events(TypedDict):
    """One shard's part of a `Batch`."""

    model: int
    predictions: Columns
    labels: Columns
    invalid: dict[tuple[Kind, str], int]
    spellings: dict[tuple[Kind, bytes], str]


class Progress(NamedTuple):
    """How far a member has read its partitions of one topic."""

    partitions: int  # Of the whole topic.
    numbers: list[int]
    clock: int
    passed: int


class Loss(TypedDict):
    """Records that were gone before they could be read."""

    topic: str
    reason: str
    story: str
    models: list[int]


class Entry(TypedDict, total=False):
    """A record of a shard's log. Models go by their numbers in the plan."""

    plan: int  # The serial number of the writer's plan.
    wall: int
    events: list[Events]
    progress: list[tuple[list[int], dict[str, Progress]]]  # Of these models, by topic. It follows `events`.
    losses: list[Loss]
    labels_lost: list[tuple[int, int]]  # Of this model, until this time.
    defaults: dict[int, tuple[int, list[Interval]]]  # From the merger: the clock and the blind periods.


class Clocks(NamedTuple):
    reached: int  # The model's input is whole up to here.
    passed: int  # All that was written before this wall time has been joined.
    joined: int  # The join's own clock, which waits for the merger where labels have a default.


class Totals(TypedDict):
    """What a stretch of a shard's log adds."""

    wall: int  # Of the newest entry.
    partials: dict[int, Partial]
    clocks: dict[int, Clocks]
    losses: list[Loss]
    labels_lost: list[tuple[int, int]]


class Unreadable(MonitorError):
    """An internal topic holds what this release did not write."""


def encode(value: Any) -> bytes:
    return bytes([FORMAT]) + pack(value, compress=False)  # The producer does that.


def decode(data: bytes | None, topic: str) -> Any:
    try:
        if data and data[0] == FORMAT:
            return unpack(data[1:])
        cause = f"of format {data[0]}" if data else "that is empty"
    except ValueError:
        cause = "that is damaged"
    raise Unreadable(
        f"The topic {topic} holds a record {cause}, and this release reads format {FORMAT}. "
        "Run the release that wrote it, and let nothing else write there; or start anew under another "
        "`kafka.group`."
    )


def pieces(data: bytes) -> Iterator[bytes]:
    return (data[start : start + RECORD_BYTES] for start in range(0, len(data), RECORD_BYTES))
