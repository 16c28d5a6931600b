"""Kafka's record batches become columns, at a tenth of what kafka-python spends on each record.

The layout is that of https://kafka.apache.org/42/implementation/message-format.
"""

import struct
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from kafka import codec
from kafka.record.util import calc_crc32c, decode_varint

from monitor.columns import Array
from monitor.events.batch import Headers

_HEADER = struct.Struct(">qiibIhiqq14xi")
_LENGTH_ENDS, _CHECKSUM_ENDS = 12, 21  # Each covers the rest of its batch.
_CODEC, _BROKER_TIME, _CONTROL = 0x07, 0x08, 0x20
_DECOMPRESS = {1: codec.gzip_decode, 2: codec.snappy_decode, 3: codec.lz4_decode, 4: codec.zstd_decode}
# By a record's first two bytes, its length with those that state it; 0 if that takes more than two.
_HIGH, _LOW = np.divmod(np.arange(2**16), 256)
_STEPS = np.select([_LOW < 128, _HIGH < 128], [1 + (_LOW >> 1), 2 + (_LOW - 128 >> 1) + (_HIGH << 6)])


class Header(NamedTuple):
    first_offset: int
    length: int
    leader_epoch: int
    version: int
    checksum: int
    flags: int
    last_offset_delta: int
    first_time: int
    last_time: int
    records: int

    @property
    def last_offset(self) -> int:
        return self.first_offset + self.last_offset_delta


Batch = tuple[Header, memoryview]  # The records that follow the header.


def sound_batches(data: bytes) -> tuple[list[Batch], bytes]:
    """Up to one that is cut short, damaged or of a version other than 2. Also gives the bytes from there."""
    found, view, start = [], memoryview(data), 0
    while start + _HEADER.size <= len(data):
        header = Header._make(_HEADER.unpack_from(data, start))
        body, end = start + _HEADER.size, start + _LENGTH_ENDS + header.length
        whole = header.version == 2 and body <= end <= len(data)
        if not whole or calc_crc32c(view[start + _CHECKSUM_ENDS : end]) != header.checksum:
            break
        found.append((header, view[body:end]))
        start = end
    return found, data[start:]


def inflated(batch: Batch) -> Batch:
    header, body = batch
    return (header, _DECOMPRESS[header.flags & _CODEC](bytes(body))) if header.flags & _CODEC else batch


class Unpacked:
    """The records of inflated batches, without transaction markers. Raises if any batch is malformed."""

    def __init__(self, batches: Sequence[Batch]) -> None:
        kept = [(header, body) for header, body in batches if not header.flags & _CONTROL]
        bodies = [body for _, body in kept]
        self._body = body = b"".join(bodies)
        heads = Header._make(np.array([h for h, _ in kept], np.int64).reshape(-1, len(Header._fields)).T)
        bounds = np.cumsum([0, *map(len, bodies)])
        edges = _edges(body, bounds[:-1], np.asarray(heads.records))

        octets = np.frombuffer(body, np.uint8)
        _, at = _varints(octets, edges[:-1])
        time_deltas, at = _varints(octets, at + 1)
        offset_deltas, at = _varints(octets, at)
        self._key_sizes, self._key_starts = _varints(octets, at)
        self._sizes, self._starts = _varints(octets, self._key_starts + self._key_sizes.clip(0))
        self._header_counts, self._header_starts = _varints(octets, self._starts + self._sizes.clip(0))
        whole = np.array_equal(edges[np.cumsum(heads.records)], bounds[1:])
        if not whole or (np.sign(edges[1:] - self._header_starts) != (self._header_counts != 0)).any():
            raise ValueError("A record does not have the length that it states.")

        own = partial(np.repeat, repeats=heads.records)
        self.size = len(body)
        self._offsets = own(heads.first_offset) + offset_deltas
        self._times = np.where(
            own(heads.flags & _BROKER_TIME), own(heads.last_time), own(heads.first_time) + time_deltas
        )

    def __len__(self) -> int:
        return len(self._offsets)

    def offset(self, row: int) -> int:
        return int(self._offsets[row])

    def values(self, rows: slice) -> list[bytes | None]:
        return _slices(self._body, self._starts[rows], self._sizes[rows])

    def keys(self, rows: slice) -> list[bytes | None]:
        return _slices(self._body, self._key_starts[rows], self._key_sizes[rows])

    def headers(self, rows: slice) -> list[Headers]:
        places = zip(self._header_starts[rows].tolist(), self._header_counts[rows].tolist(), strict=True)
        return [_headers(self._body, at, count) if count else () for at, count in places]

    def milliseconds(self, rows: slice) -> list[int]:
        return self._times[rows].tolist()


def _edges(body: bytes, starts: Array, counts: Array) -> Array:
    """Where each record starts, and the last ends. Many batches of short records are walked side by side."""
    total = int(counts.sum())
    if total > 24 * (longest := int(counts.max(initial=0))):
        pairs: Array = np.ndarray(len(body) - 1, "<u2", body, strides=1)
        ends = np.empty((longest, len(counts)), np.int64)
        for row in ends:
            starts = np.add(starts, _STEPS[pairs[np.minimum(starts, len(body) - 2)]], out=row)
        edges = np.append(0, ends.T[np.arange(longest) < counts[:, None]])
        if np.diff(edges).all():
            return edges
    return np.array(_edges_in_turn(body, total))


def _edges_in_turn(body: bytes, count: int) -> list[int]:
    edges, at = [0], 0
    for _ in range(count):
        if (low := body[at]) < 128:
            at += 1 + (low >> 1)
        elif (high := body[at + 1]) < 128:
            at += 2 + ((low - 128) >> 1) + (high << 6)
        else:
            size, at = decode_varint(body, at)
            at += abs(size)
        edges.append(at)
    return edges


def _varints(octets: Array, at: Array) -> tuple[Array, Array]:
    """The zigzag number at each of these places, and the place after it."""
    octet = octets.take(at, mode="clip")
    numbers, at = (octet & 127).astype(np.uint64), at + 1
    for shift in range(7, 64, 7):
        if not (more := octet >= 128).any():
            break
        octet = octets.take(at, mode="clip") * more
        numbers |= (octet & 127).astype(np.uint64) << shift
        at += more
    return ((numbers >> 1) ^ -(numbers & 1)).view(np.int64), at


def _slices(body: bytes, starts: Array, sizes: Array) -> list[bytes | None]:
    places = zip(starts.tolist(), (starts + sizes).tolist(), strict=True)
    return [body[start:end] if start <= end else None for start, end in places]


def _headers(body: bytes, at: int, count: int) -> Headers:
    """Read on demand, so it is too late to refuse the batch: malformed ones are left out."""
    found = []
    with suppress(IndexError, ValueError):
        for _ in range(count):
            size, at = decode_varint(body, at)
            name = body[at : at + size].decode(errors="replace")
            size, at = decode_varint(body, at + abs(size))
            found.append((name, body[at : at + size] if size >= 0 else None))
            at += max(size, 0)
    return found
