"""A broker inside this process, for the demo and for tests: librdkafka's mock cluster."""

from typing import Any, Self

from monitor.errors import MonitorError


class EmbeddedBroker:
    """A topic appears on first use, with 4 partitions, and keeps a few megabytes in each."""

    def __init__(self) -> None:
        try:
            from confluent_kafka import Producer
        except ImportError:
            fix = "Install model-monitor with its `demo` extra, or name a broker with --bootstrap-servers."
            raise MonitorError(f"The embedded broker needs confluent-kafka. {fix}") from None
        self._owner = Producer({"test.mock.num.brokers": 1, "log_level": 3})  # The cluster lives as long.
        [broker] = self._owner.list_topics(timeout=10).brokers.values()
        self.servers = f"{broker.host}:{broker.port}"

    @property
    def config(self) -> dict[str, Any]:
        """The config's `kafka` section. kafka-python cannot work out this broker's version by itself."""
        return {"bootstrap_servers": self.servers, "options": {"api_version": "2.3"}}

    def create_topic(self, name: str) -> None:
        self._owner.list_topics(name, timeout=10)

    def close(self) -> None:
        self._owner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
