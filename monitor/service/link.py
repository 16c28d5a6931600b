"""Everything that is connected to Kafka for as long as the `kafka` section stays the same."""

from collections.abc import Callable

from monitor.config.kafka import Kafka
from monitor.config.root import Config
from monitor.errors import ConfigError
from monitor.sources.kafka.client import client_for
from monitor.sources.kafka.dead_letters import DeadLetters
from monitor.sources.kafka.survey import Committer, Surveyor
from monitor.sources.kafka.wall import WallClock


def topics_of(config: Config) -> list[str]:
    return list(dict.fromkeys(topic for model in config.models for topic in model.topics))


def kafka_of(config: Config) -> Kafka:
    """Raises ConfigError for whatever can be seen to be wrong without connecting."""
    if config.kafka is None:
        raise ConfigError("kafka: is missing. Add it, with `bootstrap_servers: HOST:PORT`.")
    if config.kafka.dead_letter_topic in topics_of(config):
        raise ConfigError("kafka.dead_letter_topic: a model reads this topic. Choose one of its own.")
    client_for(config.kafka)
    return config.kafka


class Link:
    def __init__(self, config: Config, wall: WallClock, wake: Callable[[], None]) -> None:
        self.kafka = kafka = kafka_of(config)
        self.client = client_for(kafka)
        self.surveyor = Surveyor(self.client, topics_of(config), wall, wake)
        self.committer = Committer(self.client)
        self.dead = DeadLetters(self.client, kafka.dead_letter_topic) if kafka.dead_letter_topic else None

    def close(self) -> None:
        for part in (self.surveyor, self.committer, self.dead):
            if part:
                part.close()
