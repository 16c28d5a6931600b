"""The broker that tests share, wherever it comes from."""

import json
import os
import tempfile
import uuid
from contextlib import ExitStack, contextmanager, suppress

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

from monitor.sources.kafka.embedded import EmbeddedBroker
from tests.support import apache_kafka
from tests.support.local import eventually


class Broker:
    """`config` is the `kafka` section that reaches it."""

    def __init__(self, servers, embedded=None):
        self.servers, self.embedded = servers, embedded
        self.config = embedded.config if embedded else {"bootstrap_servers": servers}
        self.settings = {"bootstrap.servers": servers, "log_level": 2}
        self.admin = AdminClient(self.settings)
        self._producer = self.producer()
        self._topics = set()

    def producer(self, **settings):
        """Settings are librdkafka's, with `_` for `.`."""
        own = {key.replace("_", "."): value for key, value in settings.items()}
        return Producer(self.settings | {"enable.idempotence": True, "message.max.bytes": 2**24} | own)

    def topic(self, prefix="events", partitions=3, **configs):
        """Makes a topic with a new name. On the embedded broker it has 4 partitions and no `configs`."""
        return self.create_topic(f"{prefix}-{uuid.uuid4().hex[:8]}", partitions, **configs)

    def create_topic(self, name, partitions=3, **configs):
        if self.embedded:
            self.embedded.create_topic(name)
            return name
        config = {key.replace("_", "."): str(value) for key, value in configs.items()}
        self.admin.create_topics([NewTopic(name, partitions, config=config)])[name].result()
        self._topics.add(name)
        self._await_partitions(name, partitions)
        return name

    def add_partitions(self, topic, total):
        self.admin.create_partitions([NewPartitions(topic, total)])[topic].result()
        self._await_partitions(topic, total)

    def partitions(self, topic):
        found = self.admin.list_topics(timeout=10).topics.get(topic)
        return [number for number, p in found.partitions.items() if p.leader >= 0] if found else []

    def _await_partitions(self, topic, count):
        eventually(lambda: len(self.partitions(topic)) == count)
        self._producer = self.producer()  # The old one would take minutes to hear of the change.

    def delete_topic(self, name):
        self.admin.delete_topics([name])[name].result()
        self._topics.discard(name)
        self._await_partitions(name, 0)

    def delete_records(self, topic, partition, before):
        """As retention would."""
        for deleted in self.admin.delete_records([TopicPartition(topic, partition, before)]).values():
            deleted.result()

    def produce(self, topic, values, producer=None, **fields):
        """Dicts and lists go as JSON. `fields` may be key, headers, partition and timestamp (ms)."""
        producer = self._producer if producer is None else producer
        failures = []
        for value in values:
            data = json.dumps(value).encode() if isinstance(value, dict | list) else value
            while True:
                try:
                    producer.produce(topic, data, on_delivery=lambda e, _: e and failures.append(e), **fields)
                    break
                except BufferError:
                    producer.poll(0.1)
        assert producer.flush(60) == 0, "the broker did not take every record"
        assert not failures, failures[0]

    def consume(self, topic):
        """Every committed record that the topic holds now, as confluent-kafka's messages."""
        settings = {"group.id": "tests", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer(self.settings | settings | {"fetch.wait.max.ms": 20})
        try:
            unread = set(self.partitions(topic))
            consumer.assign([TopicPartition(topic, partition, -2) for partition in unread])
            found = []
            while unread:
                message = consumer.poll(30)
                assert message is not None, f"{topic} could not be read"
                if message.error():
                    unread.discard(message.partition())
                else:
                    found.append(message)
            return found
        finally:
            consumer.close()

    def clean_up(self):
        if self._topics:
            for deleted in self.admin.delete_topics(list(self._topics), request_timeout=10).values():
                with suppress(KafkaException):
                    deleted.result()


def _docker_answers():
    import docker

    try:
        return docker.from_env(timeout=5).ping()
    except (docker.errors.DockerException, OSError):
        return False


@contextmanager
def open_broker():
    """The first there is of: KAFKA_BOOTSTRAP_SERVERS, a container, Kafka on local Java, the embedded one."""
    with ExitStack() as stack:
        if servers := os.environ.get("KAFKA_BOOTSTRAP_SERVERS"):
            broker = Broker(servers)
            stack.callback(broker.clean_up)
        elif _docker_answers():
            from testcontainers.community.kafka import KafkaContainer

            container = KafkaContainer().with_kraft()
            container.with_env("KAFKA_AUTO_CREATE_TOPICS_ENABLE", "false")
            container.with_env("KAFKA_LOG_RETENTION_MS", "-1")
            container.with_env("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1")
            container.with_env("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1")
            broker = Broker(stack.enter_context(container).get_bootstrap_server())
        elif not apache_kafka.unavailable():
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="kafka-"))
            broker = Broker(stack.enter_context(apache_kafka.ApacheKafka(folder)).servers)
        else:
            embedded = stack.enter_context(EmbeddedBroker())
            broker = Broker(embedded.servers, embedded)
        yield broker
