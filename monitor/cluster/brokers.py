"""Reading and writing the internal topics. Records are few and large, so kafka-python always does it."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition, errors
from kafka.admin import OffsetSpec

from monitor.cluster.wire import Record
from monitor.config.cluster import Cluster
from monitor.config.kafka import Kafka
from monitor.sources.kafka.client import POLL_RECORDS, TIMEOUT, KafkaProblem, Partition
from monitor.sources.kafka.python_client import PythonClient, explained
from monitor.times import SECOND

# A dead member's open transaction holds everybody up until the broker ends it.
_SHORTEST_TRANSACTION, _LONGEST_TRANSACTION = 10 * SECOND, 20 * SECOND
_DISPLACED = (errors.ProducerFencedError, errors.InvalidProducerEpochError, errors.CommitFailedError)


class Displaced(KafkaProblem):
    """The work has gone to another member, or the group has moved on. Nothing was written."""


class Brokers:
    def __init__(self, kafka: Kafka, cluster: Cluster) -> None:
        self.kafka, self.cluster = kafka, cluster
        own_options = kafka.client == "kafka-python"
        self.client = PythonClient(kafka if own_options else kafka.model_copy(update={"options": {}}))
        self.admin = self.client.open(KafkaAdminClient)

    def _offsets(self, topic: str, numbers: Iterable[int], spec: int, isolation: str) -> dict[int, int]:
        wanted = {TopicPartition(topic, number): spec for number in numbers}
        with explained(self.kafka):
            try:
                found = self.admin.list_partition_offsets(wanted, isolation)
            except errors.KafkaError:  # A leader may have just moved, which is not worth a role's restart.
                time.sleep(0.5)
                self.admin.describe_topics([topic])
                found = self.admin.list_partition_offsets(wanted, isolation)
        return {key.partition: found[key].offset for key in wanted}

    def starts(self, topic: str, numbers: Iterable[int]) -> dict[int, int]:
        return self._offsets(topic, numbers, OffsetSpec.EARLIEST, "read_committed")

    def ends(self, topic: str, numbers: Iterable[int]) -> dict[int, int]:
        """As far as can be read now."""
        return self._offsets(topic, numbers, OffsetSpec.LATEST, "read_committed")

    def written(self, topic: str) -> int:
        """The end of a topic of one partition, with the transactions that are still open."""
        return self._offsets(topic, [0], OffsetSpec.LATEST, "read_uncommitted")[0]

    def first_since(self, topic: str, number: int, time: int) -> int | None:
        offset = self._offsets(topic, [number], max(0, time // 1000), "read_committed")[number]
        return offset if offset >= 0 else None

    def trim(self, topic: str, before: Mapping[int, int]) -> None:
        """Only saves space, so it may be refused."""
        with suppress(errors.KafkaError):
            self.admin.delete_records({TopicPartition(topic, n): offset for n, offset in before.items()})

    def close(self) -> None:
        self.admin.close()


class Stretch(NamedTuple):
    number: int  # Of the partition.
    records: list[Any]
    position: int  # The next offset. It also steps over markers and aborted records.


class Tail:
    """Reads committed records of one topic, from positions that its caller keeps."""

    def __init__(self, brokers: Brokers, topic: str) -> None:
        self._brokers, self._topic = brokers, topic
        self._consumer: Any = None
        self._positions: dict[int, int] = {}

    def poll(self, positions: Mapping[int, int], wanted: Collection[int]) -> list[Stretch]:
        """Gives one fetch at most, which bounds its memory."""
        keys = {number: TopicPartition(self._topic, number) for number in positions}
        with explained(self._brokers.kafka):
            if self._consumer is None or positions != self._positions:
                self.close()
                self._consumer = self._brokers.client.open(KafkaConsumer)
                self._consumer.assign(list(keys.values()))
                for number, key in keys.items():
                    self._consumer.seek(key, positions[number])
                self._positions = dict(positions)
            self._consumer.pause(*(key for number, key in keys.items() if number not in wanted))
            self._consumer.resume(*(keys[number] for number in wanted))
            try:
                polled = self._consumer.poll(20, POLL_RECORDS)
            except errors.KafkaError as error:
                self.close()  # After some errors, another poll would never return.
                cause = type(error).__name__
                raise KafkaProblem(f"The topic {self._topic} cannot be read ({cause}). Check it.") from None
            for number in wanted:
                self._positions[number] = self._consumer.position(keys[number], timeout_ms=0) or (
                    records[-1].offset + 1 if (records := polled.get(keys[number])) else positions[number]
                )
        return [Stretch(number, polled.get(keys[number], []), self._positions[number]) for number in wanted]

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close(autocommit=False, timeout_ms=1000)
        self._consumer = None


class Writer:
    """Writes transactions, in the background. Its creation fences every earlier writer of the same name.

    After a failure it is of no more use, and whether its last transaction counts is for a successor to read.
    """

    def __init__(self, brokers: Brokers, name: str) -> None:
        self._kafka, self._client = brokers.kafka, brokers.client
        self._id = f"{brokers.kafka.group}.{name}"
        self._limit = min(max(brokers.cluster.session_timeout, _SHORTEST_TRANSACTION), _LONGEST_TRANSACTION)
        self._producer: Any = None
        self._start(self._open)

    def _start(self, work: Callable[[], None]) -> None:
        """The library's waits have no end, so they are left to a thread that can be given up."""
        future: Future[None] = Future()

        def run() -> None:
            try:
                with explained(self._kafka):
                    self._translate(work)
                future.set_result(None)
            except Exception as error:
                future.set_exception(error)

        self._future, self._deadline = future, time.monotonic() + self._limit / SECOND + TIMEOUT
        threading.Thread(target=run, name=self._id, daemon=True).start()

    def _translate(self, work: Callable[[], None]) -> None:
        try:
            work()
        except errors.KafkaError as error:
            said = f"{error!r} {error.__cause__!r}"
            if any(kind.__name__ in said for kind in _DISPLACED):
                raise Displaced(f"{self._id} was overtaken by a rebalance.") from None
            if "AuthorizationFailed" in said:
                fix = f"Grant its Kafka user Write on the topics and transactional ids {self._kafka.group}.*."
                raise KafkaProblem(f"The monitor may not write as {self._id}. {fix}") from None
            raise

    def _open(self) -> None:
        self._producer = self._client.open(
            KafkaProducer,
            transactional_id=self._id,
            transaction_timeout_ms=self._limit // 1000,
            compression_type="lz4",
            retry_backoff_ms=20,
        )
        self._producer.init_transactions()

    @property
    def idle(self) -> bool:
        """Raises if the last thing that it did has failed."""
        return self._future.done() and self._future.result() is None

    def wait(self) -> None:
        if not wait([self._future], max(0, self._deadline - time.monotonic())).done:
            raise KafkaProblem(f"A transaction of {self._id} did not end in time. Check the brokers.")
        self._future.result()

    def send(
        self, records: list[Record], group: Any = None, offsets: Mapping[Partition, int] | None = None
    ) -> None:
        """Given `group` and `offsets`, it commits only if that generation of the group is the current one."""

        def transact() -> None:
            producer = self._producer
            producer.begin_transaction()
            try:
                fill(producer)
                producer.commit_transaction()
            except errors.KafkaError:
                with suppress(errors.KafkaError):
                    producer.abort_transaction()  # Or readers would wait for it to time out.
                raise

        def fill(producer: Any) -> None:
            for topic, partition, key, value in records:
                producer.send(topic, value, key, partition=partition)
            if offsets:
                # Whoever comes after this generation must find these records, and so wait for the outcome.
                producer.flush()
                marks = {TopicPartition(*key): OffsetAndMetadata(at, "", -1) for key, at in offsets.items()}
                producer.send_offsets_to_transaction(marks, group)

        self.wait()
        self._start(transact)

    def close(self) -> None:
        def close() -> None:
            wait([self._future], TIMEOUT)
            if producer := self._producer:
                try:
                    producer.close(timeout=2)
                except errors.KafkaError:
                    producer._sender.force_close()

        threading.Thread(target=close, name=self._id, daemon=True).start()
