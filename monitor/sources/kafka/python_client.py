"""The default client: kafka-python."""

import logging
import traceback
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition, errors
from kafka.admin import OffsetSpec
from kafka.net import KafkaNetClient
from kafka.net.sasl.oauth import AbstractTokenProvider

from monitor.config.kafka import Kafka
from monitor.config.secrets import reveal
from monitor.errors import ConfigError, MonitorError, suggest
from monitor.sources.kafka import parcels, security, tokens
from monitor.sources.kafka.client import (
    POLL_RECORDS,
    TIMEOUT,
    Fault,
    Fetched,
    Letter,
    Partition,
    Span,
    TopicInfo,
)
from monitor.sources.kafka.messages import NO_MESSAGES

_SETTINGS = {
    "client_id": "model-monitor",
    "bootstrap_timeout_ms": 4000,
    "request_timeout_ms": TIMEOUT * 1000,
    "reconnect_backoff_max_ms": 2000,
    "metrics_enabled": False,
    "allow_auto_create_topics": False,
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "isolation_level": "read_committed",
    "fetch_max_wait_ms": 100,
    "max_block_ms": TIMEOUT * 1000,
    "delivery_timeout_ms": 2 * TIMEOUT * 1000,
    "max_request_size": 2**24,
}
_AT_A_TIME = 16  # Few, as each record that the consumer gives may stand for thousands.
_STATES: dict[int, Any] = {0: "ok", 3: "missing", 17: "missing", 29: "forbidden"}

logging.getLogger("kafka").addHandler(logging.NullHandler())


class _Causes(logging.Handler):
    """The library logs why a connection failed, and raises only that it timed out."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.seen: list[object] = []

    def emit(self, record: logging.LogRecord) -> None:
        for error in (arg for arg in record.args or () if isinstance(arg, Exception)):
            # It drops the broker's refusal if the end of the connection comes in the same read.
            steps = {frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)}
            cut_off = "_sasl_authenticate" in steps and isinstance(error, errors.KafkaConnectionError)
            self.seen.append(f"Authentication failed ({error})" if cut_off else error)


@contextmanager
def explained(config: Kafka) -> Iterator[None]:
    logger, causes = logging.getLogger("kafka.net"), _Causes()
    logger.addHandler(causes)
    try:
        yield
    except MonitorError:
        raise
    except Exception as error:  # Not all that it raises is a KafkaError.
        raise security.explain(config, [*causes.seen, error]) from None
    finally:
        logger.removeHandler(causes)


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, source: tokens.Tokens, extensions: dict[str, str]) -> None:
        self._source, self._extensions = source, extensions

    def token(self) -> str:
        return self._source.get().text

    def extensions(self) -> dict[str, str]:
        return self._extensions


class PythonClient:
    def __init__(self, config: Kafka) -> None:
        self.config, self._options = config, security.user_options(config, "_")
        self._tokens = config.sasl and tokens.Tokens(config.sasl)
        known = KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG
        for key in self._options.keys() - known.keys():
            raise ConfigError(f"kafka.options.{key}: kafka-python has no such option. {suggest(key, known)}")
        if config.encryption:
            security.tls_context(config.encryption)

    def _security(self) -> dict[str, Any]:
        settings: dict[str, Any] = {"security_protocol": security.protocol(self.config)}
        if tls := self.config.encryption:
            settings |= {"ssl_context": security.tls_context(tls), "ssl_check_hostname": tls.check_hostname}
        if (sasl := self.config.sasl) and sasl.password:
            login = {"sasl_plain_username": sasl.username, "sasl_plain_password": reveal(sasl.password)}
            settings |= login | {"sasl_mechanism": sasl.mechanism}
        elif sasl and self._tokens:
            self._tokens.get()  # Here a failure keeps its message.
            provider = _TokenProvider(self._tokens, sasl.extensions)
            settings |= {"sasl_mechanism": "OAUTHBEARER", "sasl_oauth_token_provider": provider}
        return settings

    def open(self, kind: Any, connect: Any = KafkaNetClient, **own: Any) -> Any:
        """A connected KafkaConsumer, KafkaProducer or KafkaAdminClient."""
        networks = []

        def network(**settings: Any) -> Any:
            networks.append(connect(**settings))
            return networks[-1]

        own |= {"bootstrap_servers": self.config.servers.split(","), "kafka_client": network}
        settings = _SETTINGS | self._security() | self._options | own
        with explained(self.config):
            try:
                return kind(**{key: value for key, value in settings.items() if key in kind.DEFAULT_CONFIG})
            except Exception:
                for made in networks:  # A constructor that fails leaves its thread running.
                    made.close()
                raise

    def reader(self, positions: Mapping[Partition, int]) -> "_Reader":
        return _Reader(self, positions)

    def admin(self) -> "_Admin":
        return _Admin(self)

    def writer(self) -> "_Writer":
        return _Writer(self)


class _Reader:
    def __init__(self, client: PythonClient, positions: Mapping[Partition, int]) -> None:
        self._config, self._parcels = client.config, parcels.Parcels()
        self._consumer = client.open(KafkaConsumer, self._parcels.network)
        self._positions, self._paused = dict(positions), set[Partition]()
        self._unopened: dict[Partition, Iterator[Fetched]] = {}  # Too large for one poll; kept until awaited.
        self._stopped: set[Partition] = set()
        self._consumer.assign([TopicPartition(*partition) for partition in positions])
        for partition, offset in positions.items():
            self._consumer.seek(TopicPartition(*partition), offset)

    def poll(self, awaited: Collection[Partition], seconds: float) -> list[Fetched]:
        fetched: list[Fetched] = []
        room, self._bytes = POLL_RECORDS, 0
        with explained(self._config):
            for partition in self._unopened.keys() & awaited:
                fetched += self._open(partition)
            full = bool(fetched)
            while not full and (some := self._some(0 if fetched else seconds)):
                fetched += some
                room -= sum(len(each.messages) for each in some)
                full = room <= 0 or self._bytes >= parcels.PIECE_BYTES or any(each.fault for each in some)
            for partition in () if fetched else awaited:
                position = self._consumer.position(TopicPartition(*partition), timeout_ms=0)
                fetched.append(Fetched(partition, NO_MESSAGES, position))
        # A fault tells where the consumer stands, which is past what has yet to be opened.
        return [
            x._replace(position=None) if x.fault and x.partition in self._unopened else x for x in fetched
        ]

    def _open(self, partition: Partition) -> list[Fetched]:
        opened, size = [], 0
        for fetched in self._unopened[partition]:
            opened.append(fetched)
            size += fetched.messages.size
            if size >= parcels.PIECE_BYTES:
                break
        else:
            del self._unopened[partition]
        self._bytes += size
        return opened

    def _some(self, seconds: float) -> list[Fetched]:
        if (stopped := self._paused | self._unopened.keys()) != self._stopped:
            self._consumer.pause(*map(TopicPartition._make, stopped - self._stopped))
            self._consumer.resume(*map(TopicPartition._make, self._stopped - stopped))
            self._stopped = stopped
        try:
            polled = self._consumer.poll(seconds * 1000, _AT_A_TIME)
        except Exception as error:
            return self._faults(error)
        fetched: list[Fetched] = []
        for partition, records in polled.items():
            self._unopened[partition] = self._parcels.claim(partition, records, self._positions[partition])
            fetched += self._open(partition)
            self._positions[partition] = records[-1].offset + 1
        # An error met after some records is kept for the next poll, and lost if we pause first.
        kept = self._consumer._fetcher._next_in_line_exception_metadata
        return fetched + (self._faults(kept.exception) if kept else [])

    def _faults(self, error: Exception) -> list[Fetched]:
        if isinstance(error, errors.LogTruncationError):
            ends = {key: getattr(end, "offset", None) for key, end in error.divergent_offsets.items()}
            return [Fetched(key, NO_MESSAGES, None, Fault("truncated", end)) for key, end in ends.items()]
        if isinstance(error, errors.OffsetOutOfRangeError):
            return [
                Fetched(partition, NO_MESSAGES, None, Fault("out_of_range")) for partition in error.args[0]
            ]
        if isinstance(error, errors.TopicAuthorizationFailedError):
            refused = [key for key in self._consumer.assignment() if key.topic in error.args[0]]
            return [Fetched(partition, NO_MESSAGES, None, Fault("forbidden")) for partition in refused]
        # Only here does the library tell which batch it failed on. Another poll would never return.
        if not isinstance(error, MemoryError) and (batch := self._consumer._fetcher._next_partition_records):
            return [Fetched(batch.topic_partition, NO_MESSAGES, batch.next_fetch_offset, Fault("unreadable"))]
        raise error

    def pause(self, partitions: set[Partition]) -> None:
        self._paused = partitions

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=1000)
        self._parcels.clear()  # The consumer itself is freed only by the garbage collector.


class _Admin:
    def __init__(self, client: PythonClient) -> None:
        self._config, self._admin = client.config, client.open(KafkaAdminClient)

    def topics(self) -> list[str]:
        with explained(self._config):
            return self._admin.list_topics()

    def describe(self, topics: Sequence[str]) -> dict[str, TopicInfo]:
        with explained(self._config):
            described = self._admin.describe_topics(list(topics))
            led = [
                TopicPartition(topic["name"], partition["partition_index"])
                for topic in described
                for partition in topic["partitions"]
                if partition["leader_id"] >= 0
            ]
            marks = [
                self._admin.list_partition_offsets(dict.fromkeys(led, spec), isolation)
                for spec, isolation in (
                    (OffsetSpec.LATEST, "read_uncommitted"),
                    (OffsetSpec.EARLIEST, "read_committed"),
                    (OffsetSpec.LATEST, "read_committed"),
                )
            ]
        spans = {key: Span.of(*(mark[key].offset for mark in marks)) for key in led}
        found = {}
        for topic in described:
            name, given = topic["name"], uuid.UUID(str(topic.get("topic_id") or uuid.UUID(int=0)))
            numbers = [partition["partition_index"] for partition in topic["partitions"]]
            found[name] = TopicInfo(
                _STATES.get(topic["error_code"], "unavailable"),
                given.hex if given.int else None,
                {number: spans.get((name, number)) for number in sorted(numbers)},
            )
        return found

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        marks = {TopicPartition(*key): OffsetAndMetadata(offset, "", -1) for key, offset in offsets.items()}
        with explained(self._config):
            for result in self._admin.alter_group_offsets(self._config.group, marks).values():
                if result is not errors.NoError:
                    raise result()

    def close(self) -> None:
        self._admin.close()


class _Writer:
    def __init__(self, client: PythonClient) -> None:
        self._config, self._producer = client.config, client.open(KafkaProducer)

    def write(self, topic: str, letters: Sequence[Letter]) -> list[str]:
        causes, sent = [], []
        with explained(self._config):
            for key, value, headers in letters:
                try:
                    filled = [(name, content or b"") for name, content in headers]
                    sent.append(self._producer.send(topic, value, key, filled))
                except errors.MessageSizeTooLargeError as error:
                    causes.append(str(error))
            self._producer.flush(3 * TIMEOUT)
        return causes + [str(future.exception) for future in sent if not future.succeeded()]

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._producer.close(timeout=1)
