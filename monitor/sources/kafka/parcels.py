"""Takes whole batches past kafka-python's parser, which would spend 3 µs on each record in them.

As a fetch arrives, each run of sound batches is put by as a parcel. In its place the consumer gets one record
at the run's last offset, a ticket for it, and so goes on minding leaders, positions and errors. Whatever is
not put by, it parses as usual.
"""

import os
import struct
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import Any

from kafka.net import KafkaConnectionManager, KafkaNetClient, NetworkSelector
from kafka.protocol.consumer import FetchRequest
from kafka.record import MemoryRecordsBuilder

from monitor.events.batch import Headers
from monitor.sources.kafka.client import Fault, Fetched, Partition
from monitor.sources.kafka.messages import NO_MESSAGES, Block, Messages
from monitor.sources.kafka.unpacking import Batch, Header, Unpacked, inflated, sound_batches

_MARK = os.urandom(16)  # The key of a ticket, which no producer can know.
_FEWEST_BYTES = 8192  # Less is not worth the fixed cost of unpacking.
_PARCEL_RECORDS = 12_000
PIECE_BYTES = 16 * 2**20


class _Parsed:
    """Records that the consumer has parsed itself."""

    def __init__(self, records: Iterable[Any]) -> None:
        self._records = list(records)
        self.size = sum(len(record.value or b"") for record in self._records)

    def __len__(self) -> int:
        return len(self._records)

    def offset(self, row: int) -> int:
        return self._records[row].offset

    def values(self, rows: slice) -> list[bytes | None]:
        return [record.value for record in self._records[rows]]

    def keys(self, rows: slice) -> list[bytes | None]:
        return [record.key for record in self._records[rows]]

    def headers(self, rows: slice) -> list[Headers]:
        return [record.headers for record in self._records[rows]]

    def milliseconds(self, rows: slice) -> list[int]:
        return [record.timestamp for record in self._records[rows]]


class _Gulps:
    """kafka-python reads a socket 4 KiB at a time, and waits for the interpreter's lock after each read."""

    def __init__(self, socket: Any) -> None:
        self._socket = socket

    def recv(self, _: int) -> bytes:
        return self._socket.recv(2**18)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._socket, name)


class _Manager(KafkaConnectionManager):  # type: ignore[misc]
    on_fetch: Callable[[Any], None]

    async def _build_transport(self, *args: Any, **kwargs: Any) -> Any:
        transport = await super()._build_transport(*args, **kwargs)
        transport._sock = _Gulps(transport._sock)
        return transport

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
                parsed = _Parsed(run)
                yield Fetched(partition, _messages(parsed, position), parsed.offset(-1) + 1)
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
            yield Fetched(partition, NO_MESSAGES, None, Fault("unreadable"))
            return
        for batch in batches[done:]:
            yield from _opened(partition, [batch], position)


def _messages(block: Block, position: int) -> Messages:
    messages = Messages.of(block)
    return messages[messages.before(position) :] if messages and block.offset(0) < position else messages
