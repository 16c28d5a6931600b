"""Takes whole batches through kafka-python's consumer, which would spend 3 µs on each record in them.

As a fetch arrives, each run of sound batches is wrapped in one record, a parcel, at the run's last offset.
The consumer goes on minding leaders, positions and errors. Whatever is not wrapped, it parses as usual.
"""

import os
import struct
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby, islice, repeat
from operator import itemgetter
from typing import Any, NamedTuple

from kafka.net import KafkaConnectionManager, KafkaNetClient, NetworkSelector
from kafka.protocol.consumer import FetchRequest
from kafka.record import MemoryRecordsBuilder
from kafka.record.util import calc_crc32c

from monitor.events.batch import Headers
from monitor.sources.kafka.client import Fault, Fetched, Fields, Message, Partition
from monitor.sources.kafka.unpacking import Header, Unpacked, batches

_MARK = os.urandom(16)  # The key of a parcel, which no producer can know.
_FEWEST_BYTES = 8192  # Less is not worth the fixed cost of unpacking.
_PARCEL_RECORDS = 4000
_CHECKED_FROM = 21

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
    def send(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        future = super().send(request, *args, **kwargs)
        return future.add_callback(_wrap_response) if isinstance(request, FetchRequest) else future


def wrapping_network(**settings: Any) -> Any:
    """For a consumer's `kafka_client`."""
    selector = NetworkSelector(**settings)
    return KafkaNetClient(selector, _Manager(selector, **settings))


def _wrap_response(response: Any) -> None:
    for partition in (partition for topic in response.responses for partition in topic.partitions):
        if len(partition.records or b"") >= _FEWEST_BYTES and not partition.aborted_transactions:
            partition.records = wrap(bytes(partition.records))


def wrap(data: bytes) -> bytes:
    parcels, start, end, records, last = [], 0, 0, 0, None
    for header, batch in batches(data):
        if calc_crc32c(batch[_CHECKED_FROM:]) != header.checksum:
            break
        if last and records >= _PARCEL_RECORDS:
            parcels.append(_parcel(data[start:end], last))
            start, records = end, 0
        end, records, last = end + len(batch), records + header.records, header
    return b"".join([*parcels, _parcel(data[start:end], last), data[end:]]) if last else data


def _parcel(content: bytes, last: Header) -> bytes:
    builder = MemoryRecordsBuilder(magic=2, compression_type=0, batch_size=len(content))
    builder.append(0, _MARK, content)
    builder.close()
    batch = builder.buffer()
    # As a broker does, this fills in the two fields that the checksum leaves out.
    offset = last.first_offset + last.last_offset_delta
    return struct.pack(">q4si", offset, batch[8:12], last.leader_epoch) + batch[16:]


def unwrap(partition: Partition, records: Sequence[Any], position: int) -> Iterator[Fetched]:
    """What the consumer gave for a partition. A parcel may begin before `position`."""
    for wrapped, run in groupby(records, lambda record: record.key == _MARK):
        if not wrapped:
            rows = ((r.value, r.key, r.headers, r.timestamp, r.offset) for r in run)
            parsed = _Parsed(*zip(*rows, strict=True))
            yield Fetched(partition, _messages(parsed, position), parsed.offsets[-1] + 1)
            continue
        for parcel in run:
            try:
                messages = _messages(Unpacked(parcel.value), position)
            except MemoryError:  # That says nothing against the batch.
                raise
            except Exception:  # Each codec has its own.
                yield from _up_to_the_fault(partition, parcel.value, position)
                return
            yield Fetched(partition, messages, parcel.offset + 1)


def _up_to_the_fault(partition: Partition, content: bytes, position: int) -> Iterator[Fetched]:
    for header, batch in batches(content):
        try:
            messages = _messages(Unpacked(batch), position)
        except MemoryError:
            raise
        except Exception:
            break
        yield Fetched(partition, messages, header.first_offset + header.last_offset_delta + 1)
    yield Fetched(partition, [], None, Fault("unreadable"))


def _messages(columns: Unpacked | _Parsed, position: int) -> list[Message]:
    messages = zip(columns.values, repeat(columns), range(len(columns.values)))
    return list(islice(messages, bisect_left(columns.offsets, position), None))
