"""Faults of the topics, and what is merely unusual in them."""

import json
import signal
import time

from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from benchmarks.faults.traffic import LABELS, PREDICTIONS, WAIT, pair
from tests.support.local import eventually

COMPACTED = {"cleanup_policy": "compact", "segment_ms": 1000, "min_cleanable_dirty_ratio": 0}


def _poison(traffic):
    """Events that would set off an alert if they were ever read."""
    return pair("canary", traffic.new_id(), 0)


def _transactional(trial):
    producer = trial.broker.producer(transactional_id=trial.topics[0] + trial.traffic.new_id())
    producer.init_transactions()
    return producer


def aborted_transactions(trial, seconds=10):
    """Every other transaction is aborted, the last one too. The monitor is killed among them."""
    traffic, producer, aborted = trial.traffic, _transactional(trial), 0

    def deliver(events):
        nonlocal aborted
        traffic.note(events)
        for some, end in (
            (events, producer.commit_transaction),
            (_poison(traffic), producer.abort_transaction),
        ):
            producer.begin_transaction()
            traffic.write(some, producer)
            producer.flush()
            end()
        aborted += 1

    traffic.deliver = deliver
    with traffic:
        time.sleep(seconds / 2)
        trial.kill()
        trial.page()
        trial.monitor.start().ready()
        time.sleep(seconds / 2)
    traffic.deliver = traffic.produce
    trial.reaches("monitor_consumer_lag_records", 0)
    return f"{aborted} transactions aborted"


def open_transaction(trial, seconds=4 * WAIT):
    """It hides the labels that others write behind it, for longer than `wait`."""
    traffic, producer = trial.traffic, _transactional(trial)
    producer.begin_transaction()
    traffic.write(_poison(traffic)[:1], producer, partition=0)
    producer.flush()
    with traffic:
        trial.page()
        time.sleep(seconds)
        producer.abort_transaction()


def compaction(trial):
    """While the monitor is stopped, the cleaner removes wrong events that later records replaced."""
    traffic, broker, replaced = trial.traffic, trial.broker, 0
    trial.stop()
    for event in traffic.draw(time.time() - 2, 2, rate=1000):
        for side, wrong in _poison(traffic):
            if side == event[0]:
                traffic.write([(side, wrong | {"poison": True})], key=(key := traffic.new_id()))
        traffic.produce([event], key=key)
        replaced += 1
    for side, wrong in _poison(traffic) * 50:  # Whole batches go, and tombstones stay.
        traffic.write([(side, wrong | {"poison": True})], key=(key := traffic.new_id()), partition=0)
        traffic.flush()
        broker.produce(trial.topics[side], [None], key=key, partition=0)

    def cleaned():
        traffic.send(traffic.draw(time.time() - 1, 0.5))  # The cleaner leaves the newest segment alone.
        values = [message.value() for topic in trial.topics for message in broker.consume(topic)]
        return not any("poison" in json.loads(value) for value in values if value)

    eventually(cleaned, 180)
    trial.page()
    trial.monitor.start()
    return f"{replaced + 100:,} records removed by the cleaner"


def added_partitions(trial, seconds=3):
    """Once while the monitor runs, and once while it is stopped."""

    def grow():
        for topic in trial.topics:
            trial.broker.add_partitions(topic, len(trial.broker.partitions(topic)) + 2)
        trial.traffic.reconnect()
        with trial.traffic:
            trial.page()
            time.sleep(seconds)

    grow()
    trial.stop()
    grow()
    trial.monitor.start().ready()


def lagging_partition(trial, backlog=300_000):
    """After a stop, one partition's labels lie behind a heap of other records, for far longer than `wait`."""
    traffic, began = trial.traffic, time.time()
    trial.stop()
    others = [{"model": "another", "id": i, "label": 1, "timestamp": began} for i in range(backlog)]
    trial.broker.produce(trial.topics[LABELS], others, partition=0)
    with traffic:
        trial.page()
        time.sleep(10 * WAIT)
        trial.monitor.start().ready()
        trial.until(lambda: trial.monitor.value("monitor_records_unrouted_total") == backlog)
    return f"{backlog:,} records behind"


def _ends(trial, topic):
    wanted = {TopicPartition(topic, number): OffsetSpec.latest() for number in trial.broker.partitions(topic)}
    return {
        key.partition: end.result().offset for key, end in trial.broker.admin.list_offsets(wanted).items()
    }


def _lose(trial, side, reason, destroy, running):
    """Events are written unseen, and those of one side are destroyed. Then the traffic goes on."""
    traffic, monitor = trial.traffic, trial.monitor
    trial.settle()
    monitor.popen.send_signal(signal.SIGSTOP) if running else trial.stop()
    time.sleep(1.5)  # Fetches that were under way have been answered.
    events = traffic.draw(time.time() - 1.1, 1) + pair("canary", traffic.new_id())
    times = [event["timestamp"] for _, event in events]
    traffic.note([event for event in events if event[0] != side])
    traffic.write(events)
    traffic.flush()
    destroy(trial.topics[side])
    trial.blind += [(min(times), max(times))] * (side == LABELS)
    trial.expect_gap(reason, len(trial.broker.partitions(trial.topics[side])))
    monitor.popen.send_signal(signal.SIGCONT) if running else monitor.start()
    trial.reaches("monitor_gaps_total", trial.gaps[reason], reason=reason)
    trial.logs(f"of {trial.topics[side]}, partition 0")
    trial.settle()
    with traffic:
        trial.page()
        time.sleep(2)


def retention(trial, cases=((LABELS, False), (PREDICTIONS, True), (LABELS, True))):
    def delete(topic):
        for number, end in _ends(trial, topic).items():
            trial.broker.delete_records(topic, number, end)

    for side, running in cases:
        _lose(trial, side, "retention", delete, running)


def recreated_topic(trial):
    """The new topic is longer than the old, so the monitor's offsets are valid in it, and wrong."""

    def recreate(topic):
        ends = _ends(trial, topic)
        trial.broker.delete_topic(topic)
        trial.broker.create_topic(topic, len(ends))
        trial.traffic.reconnect()
        side = trial.topics.index(topic)
        for number, end in ends.items():
            pairs = (pair("during", trial.traffic.new_id()) for _ in range(end + 10))
            trial.traffic.send([e for events in pairs for e in events if e[0] == side], partition=number)

    for side, running in ((LABELS, False), (PREDICTIONS, True), (LABELS, True)):
        _lose(trial, side, "recreated", recreate, running)
