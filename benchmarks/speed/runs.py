"""Whole processes, from their start to their exit: each reads the same topics, and is checked."""

import json
import math
import re
import resource
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from contextlib import contextmanager
from pathlib import Path

from benchmarks.peers import python_with
from benchmarks.speed.traffic import produce
from tests.support.service import Monitor, Series

PEER = ("quixstreams==3.28.0", "river==0.28.0", "orjson")
CLIENTS = ("kafka-python", "confluent")
HERE = Path(__file__).parent
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_JAVA_DEFAULTS = {"batch_size": 16384, "linger_ms": 5, "partitioner": "murmur2_random"}


def children_cpu():
    """User and system time, in all threads, of the child processes that have ended."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def finish(*command):
    """Gives the CPU-seconds that a command took, and what it printed."""
    before = children_cpu()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return children_cpu() - before, done.stdout


def peak_in(status):
    """In bytes, from a process's status in /proc. The peak that getrusage gives includes its parent's."""
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024


def peak_memory(pid="self"):
    return peak_in(Path(f"/proc/{pid}/status").read_text())


def disk_use(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="monitor-bench-") as folder:
        yield Path(folder)


def producer_for(broker, **settings):
    return broker.producer(**_JAVA_DEFAULTS | settings)


@contextmanager
def topics_with(broker, frames, partitions=6, **settings):
    """A topic of predictions and one of labels. `settings` are the producer's."""
    names = [broker.topic(f"bench-{kind}", partitions) for kind in ("predictions", "labels")]
    producer = producer_for(broker, **settings)
    for name, frame in zip(names, frames, strict=False):
        produce(producer, name, frame)
    try:
        yield names
    finally:
        for name in names:
            broker.delete_topic(name)


def check(found, traffic, who):
    for name, value in found.items():
        expected = traffic.expected[name]
        assert math.isclose(value, expected, rel_tol=1e-6), f"{who}: {name} is {value}, not {expected}"


def figures(text, traffic, window="7d"):
    """The first model's, from the text of /metrics."""
    series = Series(
        "\n".join(re.findall(rf'^\w+\{{model="model-0",window="{window}".*$', text, re.MULTILINE))
    )
    quality = "mae" if traffic.task == "regression" else "accuracy"
    found = {name: series.total(f"model_{name}") for name in ("pairs", quality)}
    return found | {"money": series.total("model_outcome", outcome="money")}


def total(text, name, having=""):
    """A sum over the text of /metrics, which at 500 models is too long to parse whole each time."""
    return sum(map(float, re.findall(rf"^{name}\b\S*{having}\S* (\S+)$", text, re.MULTILINE)))


def accepted(text):
    return total(text, "monitor_events_total", 'result="accepted"')


def service(broker, folder, models, client):
    kafka = broker.config | {"client": client, "group": f"bench-{uuid.uuid4().hex}"}
    return Monitor(folder, {"kafka": kafka, "models": models})


def await_events(monitor, events, pause=0.5):
    """Scrapes until every event is in, and no model's figures are withheld. Gives the last scrape."""

    def caught_up():
        time.sleep(pause)
        text = monitor.get("/metrics")
        return accepted(text) >= events and not total(text, "monitor_model_stale") and text

    return monitor.ready().wait_until(caught_up, 1800)


def monitor_cpu(broker, topics, traffic, client):
    with scratch() as folder, service(broker, folder, traffic.configs(*topics), client) as monitor:
        before = children_cpu()
        text = await_events(monitor, traffic.events)
        assert monitor.stop(300) == 0, monitor.log
    check(figures(text, traffic), traffic, f"monitor with {client}")
    return children_cpu() - before


def peer_cpu(broker, topics, traffic, lean=False):
    with scratch() as folder:
        job = {"task": traffic.task, "events": traffic.events, "lean": lean, "state_dir": str(folder)}
        job |= {"servers": broker.servers, "topics": topics, "group": f"bench-{uuid.uuid4().hex}"}
        cpu, printed = finish(python_with(*PEER), HERE / "quix_river.py", json.dumps(job))
    check(json.loads(printed), traffic, "Quix Streams and River")
    return cpu


def poll_cpu(broker, topics, traffic):
    return finish(sys.executable, HERE / "bare_poll.py", broker.servers, traffic.events, *topics)[0]
