"""What the long scenarios rest on, without their waiting."""

import time
from contextlib import closing

import pytest

from monitor.config.kafka import Kafka
from monitor.config.load import parse_config
from monitor.errors import MonitorError
from monitor.service import date
from monitor.sources.kafka import parcels
from monitor.sources.kafka.client import Span, client_for
from monitor.sources.kafka.clock import UNKNOWN
from monitor.sources.kafka.survey import Grace
from monitor.state.store import Store
from monitor.times import DAY, SECOND
from tests.service.helpers import model


@pytest.fixture
def store():
    with Store() as scratch:
        yield scratch


def admitted(grace, seconds):
    return [grace.admit(second, second) for second in seconds]


def test_after_an_outage_time_waits_as_long_again_but_at_most_a_minute():
    grace = Grace(0)
    assert admitted(grace, [1, 2, 7, 8, 9, 10, 11, 12, 13]) == [1, 2, 2, 2, 2, 2, 2, 12, 13]
    assert admitted(grace, range(1000, 1061)) == [13] * 60 + [1060]


def test_surveys_that_are_always_slow_do_not_hold_time_for_ever():
    assert admitted(Grace(0), [5, 10, 15, 20]) == [UNKNOWN, 5, 10, 15]


@pytest.mark.parametrize("missing, first", [(True, 100), (False, UNKNOWN)])
def test_a_topic_that_is_made_late_has_had_no_outage(missing, first):
    grace = Grace(0)
    grace.hold(missing, 99)
    assert grace.admit(100, 100) == first


@pytest.mark.parametrize(
    "saved, system, flowing, refusal",
    [
        (0, 9, True, "ahead of"),
        (0, -9, False, "behind"),
        (0, 9, False, None),  # A long stop, with quiet topics.
        (-9, 0, True, None),  # A long stop.
        (9, 0, True, None),  # The date was wrong before.
        (5, 9, True, None),  # History is being written.
    ],
)
def test_a_date_is_refused_only_if_kafka_and_the_state_agree(
    kafka, store, monkeypatch, saved, system, flowing, refusal
):
    """In days from the time of the records."""
    topic, now = kafka.topic(), int(time.time() * SECOND)
    config = parse_config({"kafka": kafka.config, "models": [model(topic, topic)]})
    kafka.produce(topic, [b"{}"], timestamp=now // 1000 - 5000)

    class Waiting:
        sleep = staticmethod(lambda _: kafka.produce(topic, [b"{}"] * 30 * flowing))

    monkeypatch.setattr(date, "time", Waiting)
    store.shelf("service").put("life", {"time": now + saved * DAY})
    if refusal:
        with pytest.raises(MonitorError, match=f"{refusal} the records"):
            date.check_date(config, store, now + system * DAY)
    else:
        assert date.check_date(config, store, now + system * DAY) is None


def test_records_that_inflate_come_a_few_at_a_time_and_in_order(real_kafka, monkeypatch):
    monkeypatch.setattr(parcels, "PIECE_BYTES", 1_000_000)
    topic, values = real_kafka.topic(partitions=2), [b"%200000d" % i for i in range(80)]
    for partition in (0, 1):
        producer = real_kafka.producer(compression_type="gzip", batch_size=1)
        real_kafka.produce(topic, values, producer, partition=partition)
    client, read = client_for(Kafka.model_validate(real_kafka.config)), {(topic, 0): [], (topic, 1): []}
    with closing(client.reader(dict.fromkeys(read, 0))) as reader:
        for awaited in read:
            while len(read[awaited]) < len(values):
                polled = reader.poll([awaited], 0.05)
                assert sum(len(fetched.messages) for fetched in polled) <= 20
                for fetched in polled:
                    read[fetched.partition] += fetched.messages.values()
    assert all(found == values for found in read.values())


@pytest.mark.parametrize("offsets", [(-1001, 0, 9), (9, -1001, 9), (9, 0, -1001), (9, 0, -1)])
def test_an_offset_that_stands_for_no_answer_is_not_a_shorter_log(offsets):
    assert Span.of(*offsets) is None
