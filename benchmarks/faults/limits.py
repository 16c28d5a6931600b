"""Each limit is crossed by the events of one more model, with the monitor's memory capped."""

import base64
import json
import os
import resource
import time

from benchmarks.faults.trial import PATIENCE

CAP = 2**30


def _victim(trial, task="binary", **more):
    """Adds the model, on a topic of its own, and caps the memory. Gives the topic."""
    topic = trial.broker.topic("victim", max_message_bytes=2**26)
    sides = {"predictions": {"topic": topic}, "labels": {"topic": topic}}
    trial.configure(models=[*trial.config["models"], {"name": "victim", "task": task, **sides, **more}])
    trial.reaches("model_predictions", 0, model="victim")
    resource.prlimit(trial.monitor.popen.pid, resource.RLIMIT_DATA, (CAP, CAP))
    trial.most_memory = CAP / 2**20
    trial.page()
    return topic


def _event(id, **more):
    return {"id": id, "prediction": 1, "label": 1, "timestamp": time.time(), **more}


class _Cost:
    def __init__(self, trial, most_seconds):
        self._trial, self._most, self._before = trial, most_seconds, self._cpu(trial)

    @staticmethod
    def _cpu(trial):
        return trial.monitor.value("process_cpu_seconds_total")

    def report(self):
        seconds = self._cpu(self._trial) - self._before
        assert seconds < self._most, f"that took {seconds:.0f} s of CPU"
        return f"{seconds:.1f} s of CPU"


def _refuses(trial, topic, values, reason, count, **producer):
    """The events are written while the monitor is stopped, so that it meets them all at once."""
    trial.stop()
    settings = {"message_max_bytes": 2**26, "queue_buffering_max_kbytes": 2**17} | producer
    trial.broker.produce(topic, values, trial.broker.producer(**settings))
    trial.broker.produce(topic, [_event("sound")])
    resource.prlimit(trial.monitor.start().popen.pid, resource.RLIMIT_DATA, (CAP, CAP))
    trial.monitor.ready()
    cost = _Cost(trial, 30)
    where = {"model": "victim", "kind": "prediction", "reason": reason}
    trial.monitor.wait_for("monitor_invalid_events_total", count, 3 * PATIENCE, **where)
    trial.reaches("monitor_consumer_lag_records", 0)
    return f"{count:,} refused as {reason}, {cost.report()}"


def large_records(trial, count=250):
    """More bytes than the cap, in records of 5 MiB that hold an image each."""
    topic, image = _victim(trial, windows=["all"]), base64.b64encode(os.urandom(15 * 2**18)).decode()
    record = json.dumps(_event("large", image=image)).encode()
    line = _refuses(trial, topic, [record] * count, "too_large", count)
    trial.reaches("model_pairs", 1, model="victim")
    return line


def compressed_records(trial, count=250):
    """The same, but each takes a few kilobytes in Kafka, so that one fetch could bring them all."""
    if trial.client == "confluent":  # librdkafka inflates all of a fetch at once.
        trial.configure(kafka=trial.config["kafka"] | {"options": {"max_partition_fetch_bytes": 32768}})
    topic, record = (
        _victim(trial, windows=["all"]),
        json.dumps(_event("large", pixels=[0] * 1_750_000)).encode(),
    )
    line = _refuses(trial, topic, [record] * count, "too_large", count, compression_type="gzip")
    trial.reaches("model_pairs", 1, model="victim")
    return line


def deep_records(trial, count=200):
    """From one level too many to a million."""
    topic, head = _victim(trial, windows=["all"]), json.dumps(_event("deep")).encode()[:-1]
    records = [head + b', "x": ' + b"[" * n + b"]" * n + b"}" for n in (64, 1000, 100_000, 1_000_000)]
    line = _refuses(trial, topic, records * (count // 4), "too_deep", count)
    trial.reaches("model_pairs", 1, model="victim")
    return line


def many_classes(trial, count=200_000):
    topic = _victim(trial, "multiclass", windows=["1h", "all"])
    trial.broker.produce(topic, [_event("first")])
    trial.reaches("model_pairs", 1, model="victim", window="all")
    events = (_event(i, prediction=f"c{i}", label=f"c{i}") for i in range(count))
    line = _refuses(trial, topic, events, "too_many_classes", count - 999)
    trial.reaches("model_pairs", 1001, model="victim", window="all")
    return line


def many_segment_values(trial, count=1_000_000):
    """Series and memory after the first fifth, against those at the end."""
    topic, marks = _victim(trial, windows=["1h", "all"], segments=["user"]), []
    cost, where = _Cost(trial, count / 10_000), {"model": "victim", "window": "all"}
    for end in range(step := count // 10, count + 1, step):
        trial.broker.produce(topic, (_event(i, user=f"user-{i}") for i in range(end - step, end)))
        trial.reaches("model_pairs", end, **where)
        marks.append((trial.monitor.get("/metrics").count('segment="user"'), trial.memory("VmRSS")))
    trial.reaches("model_segment_pairs", count - 100, value="(other)", **where)
    (series, memory), (last_series, last_memory) = marks[1], marks[-1]
    assert last_series == series, marks
    assert last_memory < memory + 60, marks
    return f"{series:,} series throughout, {memory:.0f} MiB then {last_memory:.0f} MiB, {cost.report()}"


def many_series(trial, segments=32):
    """Segments of 100 values each, in five windows."""
    names = [f"s{number}" for number in range(segments)]
    topic, cost = _victim(trial, windows=["1h", "6h", "24h", "7d", "all"], segments=names), _Cost(trial, 60)
    events = (
        _event(
            i, score=i % 7 / 7, prediction=i // 100 % 2, label=i // 200 % 2, **dict.fromkeys(names, i % 100)
        )
        for i in range(2000)
    )
    trial.broker.produce(topic, events)
    trial.reaches("model_pairs", 2000, model="victim", window="all")
    series = trial.monitor.series()
    withheld = series.total("monitor_series_withheld", model="victim")
    assert len(series) <= 200_000 < len(series) + withheld
    return f"{withheld:,.0f} series withheld and counted, {cost.report()}"
