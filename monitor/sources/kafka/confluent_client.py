"""The optional client: confluent-kafka, on librdkafka."""

import itertools
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from monitor.config.kafka import Kafka
from monitor.config.secrets import redact, reveal
from monitor.errors import ConfigError
from monitor.events.batch import Headers
from monitor.sources.kafka import security, tokens
from monitor.sources.kafka.client import (
    POLL_RECORDS,
    TIMEOUT,
    Admin,
    Fault,
    Fetched,
    Letter,
    Partition,
    Span,
    TopicInfo,
    client_for,
)
from monitor.sources.kafka.messages import NO_MESSAGES, Messages

_COMMON = {
    "client.id": "model-monitor",
    "log_level": 0,
    "reconnect.backoff.max.ms": 2000,
    "allow.auto.create.topics": False,
    "enable.metrics.push": False,
}
_READING = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    "enable.partition.eof": True,
    "check.crcs": True,
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,
    "queued.min.messages": 50_000,
}
_WRITING = {"enable.idempotence": True, "message.timeout.ms": TIMEOUT * 1000, "message.max.bytes": 2**24}
_STATES: dict[int, Any] = {3: "missing", 17: "missing", 29: "forbidden", 5: "unavailable"}
_UNREADABLE = {KafkaError._BAD_MSG, KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED}


class ConfluentClient:
    def __init__(self, config: Kafka) -> None:
        self.config, self._options = config, security.user_options(config, ".")
        self._api_version = self._options.pop("api.version", None)  # An option of kafka-python's.
        self._tokens = config.sasl and tokens.Tokens(config.sasl)
        if config.encryption:
            security.tls_context(config.encryption)
        try:
            Producer(_COMMON | self._options | {"metadata.broker.list": ""})
        except (KafkaException, TypeError, ValueError) as error:
            cause = error.args[0].str() if isinstance(error, KafkaException) else str(error)
            raise ConfigError(f"kafka.options: {redact(cause)}. Use librdkafka's names and values.") from None

    def settings(self, own: Mapping[str, Any]) -> dict[str, Any]:
        found: dict[str, Any] = {"security.protocol": security.protocol(self.config)}
        if tls := self.config.encryption:
            files = {"ca": tls.ca_file, "certificate": tls.cert_file, "key": tls.key_file or tls.cert_file}
            found |= {f"ssl.{name}.location": str(path) for name, path in files.items() if path}
            found["ssl.endpoint.identification.algorithm"] = "https" if tls.check_hostname else "none"
            if tls.key_password:
                found["ssl.key.password"] = reveal(tls.key_password)
        if (sasl := self.config.sasl) and sasl.password:
            login = {"sasl.username": sasl.username, "sasl.password": reveal(sasl.password)}
            found |= login | {"sasl.mechanism": sasl.mechanism}
        elif sasl and (source := self._tokens):
            source.get()  # Here a failure keeps its message.
            found["sasl.mechanism"] = "OAUTHBEARER"
            found["oauth_cb"] = lambda _: (*source.get(), "", sasl.extensions)
        return {**_COMMON, **own, **found, **self._options, "bootstrap.servers": self.config.servers}

    def reader(self, positions: Mapping[Partition, int]) -> "_Reader":
        return _Reader(self, positions)

    def admin(self) -> Admin:
        if self._api_version:  # The embedded broker names no controller, which librdkafka would wait for.
            options = {"api_version": self._api_version}
            return client_for(
                self.config.model_copy(update={"client": "kafka-python", "options": options})
            ).admin()
        return _Admin(self, AdminClient, {})

    def writer(self) -> "_Writer":
        return _Writer(self, Producer, _WRITING)


class _Connection:
    def __init__(self, client: ConfluentClient, kind: Any, own: Mapping[str, Any]) -> None:
        self._config = client.config
        causes: deque[str] = deque(maxlen=20)  # Why connections failed is told only to this callback.
        self._causes = causes
        with self._explained():
            self._handle = kind(client.settings(own) | {"error_cb": lambda error: causes.append(error.str())})

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            raise security.explain(self._config, [*self._causes, error.args[0].str()]) from None


def _partitions(partitions: Collection[Partition]) -> list[TopicPartition]:
    return list(itertools.starmap(TopicPartition, partitions))


class _Reader(_Connection):
    def __init__(self, client: ConfluentClient, positions: Mapping[Partition, int]) -> None:
        super().__init__(client, Consumer, _READING | {"group.id": client.config.group})
        self._paused: set[Partition] = set()
        self._handle.assign([TopicPartition(*partition, offset) for partition, offset in positions.items()])

    def poll(self, awaited: Collection[Partition], seconds: float) -> list[Fetched]:
        with self._explained():
            # `consume` waits until it has as many as it was asked for.
            messages = self._handle.consume(POLL_RECORDS, 0) or self._handle.consume(1, seconds)
            return list(_by_partition(messages))

    def pause(self, partitions: set[Partition]) -> None:
        if partitions != self._paused:
            with self._explained():
                self._handle.pause(_partitions(partitions - self._paused))
                self._handle.resume(_partitions(self._paused - partitions))
            self._paused = partitions

    def close(self) -> None:
        self._handle.close()


class _Consumed:
    def __init__(self, messages: list[Any]) -> None:
        self._messages = messages
        self.size = sum(map(len, messages))

    def __len__(self) -> int:
        return len(self._messages)

    def offset(self, row: int) -> int:
        return self._messages[row].offset()

    def values(self, rows: slice) -> list[bytes | None]:
        return list(map(Message.value, self._messages[rows]))

    def keys(self, rows: slice) -> list[bytes | None]:
        return list(map(Message.key, self._messages[rows]))

    def headers(self, rows: slice) -> list[Headers]:
        return [message.headers() or () for message in self._messages[rows]]

    def milliseconds(self, rows: slice) -> list[int]:
        return [message.timestamp()[1] for message in self._messages[rows]]


def _by_partition(messages: list[Any]) -> Iterator[Fetched]:
    """Errors come among the records. What follows a fault in its partition is not to be used."""
    topics, numbers, errors = (
        map(part, messages) for part in (Message.topic, Message.partition, Message.error)
    )
    marks: Iterator[Any] = zip(topics, numbers, map(bool, errors), strict=True)
    faulty, start = set(), 0
    for (topic, number, failed), run in itertools.groupby(marks):
        some, partition = messages[start : (start := start + len(list(run)))], (topic, number)
        if not failed and partition not in faulty:
            yield Fetched(partition, Messages.of(_Consumed(some)), some[-1].offset() + 1)
        for message in some if failed else ():
            if partition in faulty:
                break
            if message.error().code() == KafkaError._PARTITION_EOF:
                yield Fetched(partition, NO_MESSAGES, message.offset())
            elif (fault := _fault(message.error())) and topic and number is not None:
                faulty.add(partition)
                yield Fetched(partition, NO_MESSAGES, None, fault)


def _fault(error: KafkaError) -> Fault | None:
    if error.code() == KafkaError._LOG_TRUNCATION or "truncation" in error.str():
        return Fault("truncated")
    if error.code() == KafkaError._AUTO_OFFSET_RESET:
        return Fault("out_of_range")
    if error.code() in _UNREADABLE:
        return Fault("unreadable")
    if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
        return Fault("forbidden")
    if error.fatal():
        raise KafkaException(error)
    return None  # librdkafka tries again by itself.


class _Admin(_Connection):
    def _result(self, future: Any) -> Any:
        future.exception()
        self._handle.poll(0)  # Serves the callbacks for errors and tokens.
        return future.result()

    def topics(self) -> list[str]:
        with self._explained():
            return list(self._handle.list_topics(timeout=TIMEOUT).topics)

    def describe(self, topics: Sequence[str]) -> dict[str, TopicInfo]:
        found, described = {}, []
        with self._explained():
            futures = self._handle.describe_topics(TopicCollection(list(topics)), request_timeout=TIMEOUT / 2)
            for name, future in futures.items():
                try:
                    described.append(self._result(future))
                except KafkaException as error:
                    if error.args[0].code() not in _STATES:
                        raise
                    found[name] = TopicInfo(_STATES[error.args[0].code()])
            led = [(t.name, p.id) for t in described for p in t.partitions if p.leader and p.leader.id >= 0]
            first, last = OffsetSpec.earliest(), OffsetSpec.latest()  # type: ignore[no-untyped-call]
            written = self._offsets(led, last, IsolationLevel.READ_UNCOMMITTED)
            starts, ends = (self._offsets(led, spec, IsolationLevel.READ_COMMITTED) for spec in (first, last))
        spans = {key: Span.of(written[key], starts[key], ends[key]) for key in led}
        for topic in described:
            halves = topic.topic_id.get_most_significant_bits(), topic.topic_id.get_least_significant_bits()
            found[topic.name] = TopicInfo(
                "ok",
                "".join(f"{half % 2**64:016x}" for half in halves) if any(halves) else None,
                {n: spans.get((topic.name, n)) for n in sorted(p.id for p in topic.partitions)},
            )
        return found

    def _offsets(
        self, partitions: list[Partition], spec: OffsetSpec, isolation: IsolationLevel
    ) -> dict[Partition, int]:
        if not partitions:
            return {}
        futures = self._handle.list_offsets(
            dict.fromkeys(_partitions(partitions), spec),
            isolation_level=isolation,
            request_timeout=TIMEOUT,
        )
        return {(key.topic, key.partition): self._result(future).offset for key, future in futures.items()}

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        marks = [TopicPartition(*partition, offset) for partition, offset in offsets.items()]
        request = [ConsumerGroupTopicPartitions(self._config.group, marks)]
        with self._explained():
            [future] = self._handle.alter_consumer_group_offsets(request, request_timeout=TIMEOUT).values()
            for mark in self._result(future).topic_partitions:
                if mark.error:
                    raise KafkaException(mark.error)

    def close(self) -> None:
        del self._handle


class _Writer(_Connection):
    def write(self, topic: str, letters: Sequence[Letter]) -> list[str]:
        causes: list[str] = []

        def delivered(error: KafkaError | None, _: Message) -> None:
            if error:
                causes.append(error.str())

        for key, value, headers in letters:
            try:
                self._handle.produce(topic, value, key, headers=list(headers), on_delivery=delivered)
            except (KafkaException, BufferError) as error:
                causes.append(str(error))
        with self._explained():
            self._handle.flush()
        return causes

    def close(self) -> None:
        del self._handle
