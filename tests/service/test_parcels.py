"""The quick way through kafka-python gives what its own parser gives."""

import random
import struct

import pytest
from crc32c import crc32c
from kafka.consumer.fetcher import ConsumerRecord
from kafka.record import MemoryRecords, MemoryRecordsBuilder

from monitor.sources.kafka import unpacking
from monitor.sources.kafka.messages import Messages
from monitor.sources.kafka.parcels import Parcels

PARTITION = ("events", 0)
BROKER_TIME, CONTROL = 0x08, 0x20


def sealed(batch, offset, flags=0):
    batch = bytearray(batch)
    batch[22] |= flags
    struct.pack_into(">q", batch, 0, offset)
    struct.pack_into(">I", batch, 17, crc32c(batch[21:]))
    return bytes(batch)


def batch_of(dice, count, codec=0, long=0.02):
    def blob():
        return dice.choice([None, b"", *(dice.randbytes(size) for size in (5, 60, 64, 200))])

    builder = MemoryRecordsBuilder(2, codec, 2**24)
    for _ in range(count):
        builder.skip(dice.choice([0, 0, 0, 70]))  # As compaction leaves it.
        headers = [(f"naïve-{i}", blob()) for i in range(dice.choice([0, 0, 1, 3]))]
        value = b"x" * 9000 if dice.random() < long else blob()
        builder.append(dice.choice([0, 10**12, 10**12 + dice.randrange(10**7)]), blob(), value, headers)
    builder.close()
    return builder.buffer()


def log_of(dice, sizes, kinds=(0,), long=0.02):
    """Consecutive batches, of any codec."""
    found, offset = [], 2**40
    for count in sizes:
        found.append(sealed(batch_of(dice, count, dice.randrange(5), long), offset, dice.choice(kinds)))
        offset = MemoryRecords(found[-1]).next_batch().next_offset
    return found


def parsed(data):
    batches = (batch for batch in MemoryRecords(data) if not batch.is_control_batch)
    return [(r.value, r.key, r.headers, r.timestamp, r.offset) for batch in batches for r in batch]


def tickets(data):
    return len(parsed(Parcels().put_by(PARTITION, data)))


def carried(data, position=0):
    """The rows, the last position and the fault, through parcels as the consumer would hand them over."""
    parcels = Parcels()
    parcels.put_by(PARTITION, sealed(batch_of(random.Random(0), 5), 0))  # The consumer dropped this fetch.
    empty = ConsumerRecord(*[None] * len(ConsumerRecord._fields))
    names = "value", "key", "headers", "timestamp", "offset"
    records = [
        empty._replace(**dict(zip(names, row, strict=True)))
        for row in parsed(parcels.put_by(PARTITION, data))
    ]
    fetched = list(parcels.claim(PARTITION, records, position))
    got = Messages.joined(each.messages for each in fetched)
    offsets = map(got.offset, range(len(got)))
    rows = list(
        zip(got.values(), got.keys(), map(list, got.headers()), got.milliseconds(), offsets, strict=True)
    )
    return rows, max(each.position or 0 for each in fetched), fetched[-1].fault


@pytest.mark.parametrize("seed", range(20))
def test_every_field_equals_the_librarys(seed):
    dice = random.Random(seed)
    log = log_of(dice, dice.choices([1, 2, 40, 150], k=dice.randint(1, 8)), (0, 0, BROKER_TIME, CONTROL))
    data, end = b"".join(log), MemoryRecords(log[-1]).next_batch().next_offset
    position = dice.randrange(2**40, end)
    expected = [row for row in parsed(data) if row[-1] >= position]
    assert tickets(data) == 1
    assert carried(data + log[0][:-1], position) == (expected, end, None)  # A fetch may end in mid-batch.


@pytest.mark.parametrize("long", [0, 0.02])
def test_many_small_batches_are_walked_side_by_side_unless_a_record_is_long(long, monkeypatch):
    dice = random.Random(3)
    data = b"".join(log_of(dice, dice.choices([1, 9, 12], k=90), (0, 0, 0, CONTROL), long))
    if not long:
        monkeypatch.delattr(unpacking, "_edges_in_turn")
    assert carried(data)[0] == parsed(data)


def test_a_long_fetch_makes_several_parcels():
    data = b"".join(log_of(random.Random(0), [4500] * 4))
    assert tickets(data) == 2
    assert carried(data)[0] == parsed(data)


def test_from_a_wrong_checksum_on_the_consumer_gets_the_bytes_as_they_came():
    first, second, third = log_of(random.Random(1), [30] * 3)
    rest = second[:-1] + bytes([second[-1] ^ 1]) + third
    instead = Parcels().put_by(PARTITION, first + rest)
    assert instead.endswith(rest) and len(parsed(instead.removesuffix(rest))) == 1
    assert Parcels().put_by(PARTITION, rest) == rest


@pytest.mark.parametrize("before", [1, 60])
@pytest.mark.parametrize(("place", "change"), [(22, 1), (22, 7), (60, 1), (60, -1), (61, 2)])
def test_a_malformed_batch_with_a_right_checksum_is_a_fault_after_the_records_before_it(
    place, change, before
):
    """The codec, the number of records, or a record's length is wrong."""
    dice = random.Random(2)
    good = b"".join(sealed(batch_of(dice, 30, long=0), 1000 * i) for i in range(before))
    bad = bytearray(batch_of(dice, 30, long=0))
    bad[place] += change
    rows, position, fault = carried(good + sealed(bad, 75_000) + sealed(batch_of(dice, 30, long=0), 79_000))
    assert (rows, position, fault.kind) == (parsed(good), parsed(good)[-1][-1] + 1, "unreadable")
