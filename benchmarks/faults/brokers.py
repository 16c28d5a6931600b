"""Faults of the brokers. These need a cluster of the trial's own."""

import os
import signal
import time

from confluent_kafka import ElectionType, KafkaException

from benchmarks.faults.traffic import LABELS, PREDICTIONS, WAIT, pair
from tests.support.local import eventually


def restart(trial):
    """Once in good order, and once by `kill -9`."""
    [node] = trial.cluster.nodes
    with trial.traffic:
        for end in (node.stop, node.kill):
            time.sleep(3)
            end()
            trial.page()
            node.start()
            trial.cluster.wait()
            trial.keeps_up()


def _leaders(trial):
    try:
        topics = trial.broker.admin.list_topics(timeout=5).topics
    except KafkaException as error:
        raise OSError(error) from None
    return [partition for name in trial.topics for partition in topics[name].partitions.values()]


def leader_changes(trial):
    """Of three brokers, one is stopped, one killed and one frozen. Each then takes its partitions back."""
    moved = 0
    with trial.traffic:
        for number, (node, how) in enumerate(
            zip(trial.cluster.nodes, ("stop", "kill", "freeze"), strict=True), 1
        ):
            led = eventually(lambda n=number: sum(p.leader == n for p in _leaders(trial)), 120)
            node.popen.send_signal(signal.SIGSTOP) if how == "freeze" else getattr(node, how)()
            trial.page()
            eventually(lambda n=number: all(p.leader not in (n, -1) for p in _leaders(trial)), 120)
            trial.keeps_up()
            node.popen.send_signal(signal.SIGCONT) if how == "freeze" else node.start()
            eventually(lambda: all(len(p.isrs) == 3 for p in _leaders(trial)), 180)
            trial.broker.admin.elect_leaders(ElectionType.PREFERRED).result()
            moved += led
    return f"{moved} partitions changed leader, and back"


def outage(trial, seconds=30):
    """Labels that were on their way when Kafka went away are written five seconds after it is back."""
    monitor, [node] = trial.monitor, trial.cluster.nodes
    trial.configure(max_staleness="15s")
    trial.logs("was reloaded")
    trial.settle()
    events = [event for _ in range(50) for event in pair("canary", trial.traffic.new_id())]
    trial.traffic.send([event for event in events if event[0] == PREDICTIONS])
    node.kill()
    ended = time.time()
    trial.reaches("monitor_broker_reachable", 0)
    trial.reaches("model_pairs", None)
    time.sleep(max(0, ended + seconds - time.time()))
    assert trial.clock() < ended, "the clock has moved on without Kafka"
    assert monitor.get("/-/healthy")
    node.start()
    trial.reaches("monitor_broker_reachable", 1)
    time.sleep(5)
    trial.traffic.reconnect()
    trial.page()
    trial.traffic.send([event for event in events if event[0] == LABELS])
    return f"away for {seconds / WAIT:.0f} times `wait`"


def _first_segment(trial):
    [segment] = trial.cluster.folder.glob(f"data-1/{trial.topics[PREDICTIONS]}-0/*.log")
    return segment


def lost_log(trial):
    """The broker comes back without the end of a log that the monitor had read, as after a power cut."""
    [node] = trial.cluster.nodes
    with trial.traffic:
        time.sleep(3)
    trial.settle()
    node.kill()
    os.truncate(segment := _first_segment(trial), segment.stat().st_size // 2)
    node.start()
    trial.expect_gap("truncated", 1)
    trial.reaches("monitor_gaps_total", 1, reason="truncated")
    trial.traffic.reconnect()
    with trial.traffic:
        trial.page()
        time.sleep(3)


def damaged_batch(trial):
    """A byte changes on the broker's disk: in a plain batch, and in one of each codec."""
    codecs, traffic = ("none", "gzip", "snappy", "lz4", "zstd"), trial.traffic
    trial.settle()
    trial.stop()
    for codec in codecs:
        producer = trial.broker.producer(compression_type=codec, linger_ms=5000)
        producer.list_topics(trial.topics[PREDICTIONS])
        traffic.write([pair("during", traffic.new_id())[1] for _ in range(100)], producer, partition=0)
        producer.flush()
        with _first_segment(trial).open("r+b") as file:
            file.seek(-20, 2)
            byte = file.read(1)[0]
            file.seek(-20, 2)
            file.write(bytes([byte ^ 1]))
        traffic.send(traffic.draw(time.time() - 1, 0.5), partition=0)
    trial.expect_gap("unreadable", len(codecs))
    trial.page()
    trial.monitor.start()
    trial.settle()
    before = trial.monitor.value("process_cpu_seconds_total")
    time.sleep(5)
    share = (trial.monitor.value("process_cpu_seconds_total") - before) / 5
    assert share < 0.4, f"it still uses {share:.0%} of a core"
    return f"{len(codecs)} batches lost and no other"
