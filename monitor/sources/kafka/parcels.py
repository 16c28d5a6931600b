"""Takes whole batches past kafka-python's parser, which would spend 3 µs on each record in them.

As a fetch arrives, each run of sound batches is put by as a parcel. In its place the consumer gets one record
at the run's last offset, a ticket for it, and so goes on minding leaders, positions and errors. Whatever is
not put by, it parses as usual.
"""

import os
import struct
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, islice, repeat
from operator import itemgetter
from typing import Any, NamedTuple

from kafka.net import KafkaConnectionManager, KafkaNetClient, NetworkSelector
from kafka.protocol.consumer import FetchRequest
from kafka.record import MemoryRecordsBuilder

from monitor.events.batch import Headers
from monitor.sources.kafka.client import Fault, Fetched, Fields, Message, Partition
from monitor.sources.kafka.unpacking import Batch, Header, Unpacked, inflated, sound_batches

_MARK = os.urandom(16)  # The key of a ticket, which no producer can know.
_FEWEST_BYTES = 8192  # Less is not worth the fixed cost of unpacking.
_PARCEL_RECORDS = 4000
PIECE_BYTES = 16 * 2**20

# A message is its value, the columns that hold the rest of it, and its row in them.
FIELDS = Fields(
    value=itemgetter(0),
    key=lambda message: message[1].keys[message[2]],
    headers=lambda message: message[1].headers[message[2]],
    milliseconds=lambda message: message[1].times[message[2]],
    offset=lambda message: message[1].offsets[message[2]],
)


class _Parsed(NamedTuple):
    """The columns of records that the consumer has parsed itself."""

    values: Sequence[bytes | None]
    keys: Sequence[bytes | None]
    headers: Sequence[Headers]
    times: Sequence[int]
    offsets: Sequence[int]


class _Manager(KafkaConnectionManager):  # type: ignore[misc]
    on_fetch: Callable[[Any], None]

    def send(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        future = super().send(request, *args, **kwargs)
        return future.add_callback(self.on_fetch) if isinstance(request, FetchRequest) else future


class Parcels:
    """Those of one consumer. Its network thread puts them by, and the thread that polls claims them."""

    def __init__(self) -> None:
        self._kept: defaultdict[Partition, deque[tuple[bytes, list[Batch]]]] = defaultdict(deque)

    def network(self, **settings: Any) -> Any:
        """For the consumer's `kafka_client`."""
        selector = NetworkSelector(**settings)
        manager = _Manager(selector, **settings)
        manager.on_fetch = self._on_fetch
        return KafkaNetClient(selector, manager)

    def _on_fetch(self, response: Any) -> None:
        for topic in response.responses:
            for part in topic.partitions:
                if len(part.records or b"") >= _FEWEST_BYTES and not part.aborted_transactions:
                    part.records = self.put_by((topic.topic, part.partition_index), part.records)

    def put_by(self, partition: Partition, data: bytes) -> bytes:
        """Gives what the consumer is to read instead."""
        (batches, rest), tickets, start, records = sound_batches(data), [], 0, 0
        for end, (header, _) in enumerate(batches, 1):
            if (records := records + header.records) >= _PARCEL_RECORDS or end == len(batches):
                self._kept[partition].append((number := os.urandom(8), batches[start:end]))
                tickets.append(_ticket(number, header))
                start, records = end, 0
        return b"".join([*tickets, rest])

    def claim(self, partition: Partition, records: Sequence[Any], position: int) -> Iterator[Fetched]:
        """Takes what the consumer gave for a partition. A parcel may begin before `position`."""
        for tickets, run in groupby(records, lambda record: record.key == _MARK):
            if not tickets:
                rows = ((r.value, r.key, r.headers, r.timestamp, r.offset) for r in run)
                parsed = _Parsed(*zip(*rows, strict=True))
                yield Fetched(partition, _messages(parsed, position), parsed.offsets[-1] + 1)
                continue
            for ticket in run:
                number = None
                while number != ticket.value:  # Any before it are of fetches that the consumer dropped.
                    number, batches = self._kept[partition].popleft()
                for fetched in _opened(partition, batches, position):
                    yield fetched
                    if fetched.fault:
                        return

    def clear(self) -> None:
        self._kept.clear()


def _ticket(number: bytes, last: Header) -> bytes:
    builder = MemoryRecordsBuilder(magic=2, compression_type=0, batch_size=0)
    builder.append(0, _MARK, number)
    builder.close()
    batch = builder.buffer()
    # As a broker does, this fills in the two fields that the checksum leaves out.
    return struct.pack(">q4si", last.last_offset, batch[8:12], last.leader_epoch) + batch[16:]


def _opened(partition: Partition, batches: list[Batch], position: int) -> Iterator[Fetched]:
    """A piece at a time, as a few compressed kilobytes may be megabytes."""
    done = 0
    try:
        while done < len(batches):
            piece, size = [], 0
            for batch in islice(batches, done, None):
                piece.append(inflated(batch))
                if (size := size + len(piece[-1][1])) >= PIECE_BYTES:
                    break
            yield Fetched(partition, _messages(Unpacked(piece), position), piece[-1][0].last_offset + 1)
            done += len(piece)
    except MemoryError:  # That says nothing against the batch.
        raise
    except Exception:  # Each codec has its own.
        if len(batches) == 1:
            yield Fetched(partition, [], None, Fault("unreadable"))
            return
        for batch in batches[done:]:
            yield from _opened(partition, [batch], position)


def _messages(columns: Unpacked | _Parsed, position: int) -> list[Message]:
    messages = zip(columns.values, repeat(columns), range(len(columns.values)))
    return list(islice(messages, bisect_left(columns.offsets, position), None))
