"""Puts the simulated traffic on a broker."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from kafka import KafkaAdminClient, KafkaProducer
from kafka.errors import KafkaError

from monitor.config.kafka import Kafka
from monitor.config.root import Config
from monitor.demo.traffic import HISTORY, Traffic
from monitor.errors import MonitorError
from monitor.sources.kafka.python_client import PythonClient
from monitor.sources.kafka.sample import read_sample
from monitor.times import SECOND

# Compressed, the history fits in what the embedded broker keeps.
_PACKING = {"compression_type": "zstd", "batch_size": 2**18, "linger_ms": 200}


def topics_of(config: Config) -> list[str]:
    return [topic for model in config.models for topic in model.topics]


@contextmanager
def _trying(to: str) -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise MonitorError(f"The demo could not {to}: {error}. Check the broker.") from None


def create_topics(kafka: Kafka, topics: list[str]) -> None:
    with closing(PythonClient(kafka).open(KafkaAdminClient)) as admin, _trying("create its topics"):
        if absent := sorted(set(topics) - set(admin.list_topics())):
            admin.create_topics(absent, wait_for_metadata=True)


def remove_traces(kafka: Kafka, topics: list[str]) -> None:
    """If the broker has gone, whatever ended the demo has said so already."""
    with suppress(KafkaError, MonitorError), closing(PythonClient(kafka).open(KafkaAdminClient)) as admin:
        admin.delete_topics(topics, raise_errors=False)
        admin.delete_groups([kafka.group])


def fresh_traffic(config: Config) -> Traffic:
    return Traffic(config.models, int(time.time()) - HISTORY)


def resumed_traffic(kafka: Kafka, config: Config) -> Traffic:
    """Goes on from where the topics end."""
    samples = read_sample(kafka, topics_of(config), 64).values()
    last = max((int(records.times.max()) // SECOND for records in samples if records.values), default=0)
    if last < time.time() - HISTORY:
        return fresh_traffic(config)
    return Traffic(config.models, last + 1, resumed=True)


class Feeder:
    def __init__(self, kafka: Kafka, traffic: Traffic) -> None:
        self.traffic = traffic
        packed = kafka.model_copy(update={"options": kafka.options | _PACKING})
        self._producer = PythonClient(packed).open(KafkaProducer)

    def catch_up(self) -> int:
        """Sends all that has happened by now, and gives the number of events."""
        failures: list[KafkaError] = []
        count = 0
        with _trying("send its events"):
            for topic, milliseconds, value in self.traffic.until(int(time.time())):
                self._producer.send(topic, value, timestamp_ms=milliseconds).add_errback(failures.append)
                count += 1
            self._producer.flush(60)
            if failures:
                raise failures[0]
        return count

    def close(self) -> None:
        with suppress(KafkaError):
            self._producer.close(timeout=1)
