"""The contract that both clients keep."""

import time
from contextlib import closing

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions

from monitor.config.kafka import Kafka
from monitor.errors import ConfigError
from monitor.sources.kafka.client import KafkaProblem, Letter, Span, client_for
from monitor.sources.kafka.messages import KafkaRecords, Messages
from monitor.sources.kafka.sample import read_sample
from monitor.sources.kafka.unpacking import Unpacked
from tests.support.local import eventually


@pytest.fixture
def config(real_kafka, client_name):
    return Kafka.model_validate(real_kafka.config | {"client": client_name, "group": f"tests-{time.time()}"})


def read(client, topic, start, end):
    messages, deadline = [], time.monotonic() + 60
    with closing(client.reader({(topic, 0): start})) as reader:
        while time.monotonic() < deadline:
            for fetched in reader.poll([(topic, 0)], 0.05):
                messages.append(fetched.messages)
                if fetched.fault or (fetched.position or 0) >= end:
                    return KafkaRecords(topic, Messages.joined(messages)), fetched.fault
    raise AssertionError(f"{topic} was not read to {end}")


def test_every_codec_and_field_is_read(real_kafka, config):
    topic, codecs = real_kafka.topic(partitions=1), ["none", "gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        fields = {"key": codec.encode(), "headers": [("h", b"1")], "timestamp": 1234}
        real_kafka.produce(topic, [b"x" * 999], real_kafka.producer(compression_type=codec), **fields)
    real_kafka.produce(topic, [None], timestamp=1234)
    records, _ = read(client_for(config), topic, 0, 6)
    assert records.values == [b"x" * 999] * 5 + [None]
    assert records.keys == [*map(str.encode, codecs), None]
    assert list(map(list, records.headers)) == [[("h", b"1")]] * 5 + [[]]
    assert records.times.tolist() == [1_234_000] * 6


def test_only_committed_records_count_and_markers_are_stepped_over(real_kafka, config):
    topic, client = real_kafka.topic(partitions=1), client_for(config)
    producer = real_kafka.producer(transactional_id=topic)
    producer.init_transactions()
    for value, end in (
        (b"kept", producer.commit_transaction),
        (b"no", producer.abort_transaction),
        (b"open", None),
    ):
        producer.begin_transaction()
        real_kafka.produce(topic, [value], producer)
        if end:
            end()
    with closing(client.admin()) as admin:
        eventually(lambda: admin.describe([topic])[topic].spans == {0: Span(0, 4, hidden=1)})
    assert read(client, topic, 0, 4)[0].values == [b"kept"]
    producer.abort_transaction()


@pytest.mark.parametrize("aborted", [False, True])
def test_large_transactions_are_read_from_the_middle_of_a_batch(real_kafka, config, aborted):
    topic, values = real_kafka.topic(partitions=1), [b"%40d" % i for i in range(15_000)]
    producer = real_kafka.producer(transactional_id=topic, linger_ms=100)
    producer.init_transactions()
    for start in (0, 5000, 10_000):
        producer.begin_transaction()
        real_kafka.produce(topic, values[start : start + 5000], producer)
        producer.abort_transaction() if aborted and start == 5000 else producer.commit_transaction()
    records, _ = read(client_for(config), topic, 7, 15_003)
    assert records.values == (values[7:5000] + values[10_000:] if aborted else values[7:])
    if config.client == "kafka-python":  # It would be as right, and far slower, if nothing came in parcels.
        assert aborted or isinstance(records.messages._runs[0].block, Unpacked)


def test_an_offset_that_is_gone_is_a_fault(real_kafka, config):
    topic = real_kafka.topic(partitions=1)
    real_kafka.produce(topic, [b"x"] * 5)
    real_kafka.delete_records(topic, 0, 3)
    records, fault = read(client_for(config), topic, 1, 5)
    assert (records.values, fault.kind) == ([], "out_of_range")


def test_topics_are_described_alike_and_none_is_created(real_kafka, config):
    topic, other = real_kafka.topic(partitions=2), client_for(Kafka.model_validate(real_kafka.config))
    with closing(client_for(config).admin()) as admin, closing(other.admin()) as default:
        found = admin.describe([topic, f"{topic}x"])
        assert found[topic] == default.describe([topic])[topic]
        admin.commit({(topic, 1): 7})
    assert found[topic].id
    assert found[f"{topic}x"].state == "missing"
    [offsets] = real_kafka.admin.list_consumer_group_offsets(
        [ConsumerGroupTopicPartitions(config.group)]
    ).values()
    assert [(p.partition, p.offset) for p in offsets.result().topic_partitions] == [(1, 7)]


def test_a_writer_tells_what_was_refused(real_kafka, config):
    topic = real_kafka.topic(partitions=1, max_message_bytes=1000)
    with closing(client_for(config).writer()) as writer:
        assert writer.write(topic, [Letter(b"k", b"v", [("h", b"1")])]) == []
        assert len(writer.write(topic, [Letter(None, b"v" * 5000, [])])) == 1
    assert [(m.key(), m.value(), m.headers()) for m in real_kafka.consume(topic)] == [
        (b"k", b"v", [("h", b"1")])
    ]


def test_a_sample_is_the_newest_of_each_partition(real_kafka, config):
    topic, empty = real_kafka.topic(partitions=2), real_kafka.topic()
    real_kafka.produce(topic, [b"%d" % i for i in range(9)], partition=0)
    real_kafka.produce(topic, [b"lone"], partition=1)
    found = read_sample(config, [topic, empty], 4)
    assert (sorted(found[topic].values), found[topic].whole) == ([b"6", b"7", b"8", b"lone"], False)
    assert (found[empty].values, found[empty].whole) == ([], True)
    with pytest.raises(KafkaProblem, match=f"does not exist.*Did you mean {topic}"):
        read_sample(config, [topic[:-1]], 4)


def test_an_unknown_option_is_refused(client_name):
    with pytest.raises(ConfigError, match=r"kafka\.options.*fetch.mx"):
        client_for(Kafka(bootstrap_servers="127.0.0.1:1", client=client_name, options={"fetch_mx": 1}))
