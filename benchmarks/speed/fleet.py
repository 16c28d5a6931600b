"""Many models on shared topics: through a backlog, then live, then idle."""

import gzip
import random
import re
import threading
import time
import urllib.request
from dataclasses import replace
from statistics import median

import numpy as np

from benchmarks.speed import runs
from benchmarks.speed.report import mebibytes, rate, row, table, target
from benchmarks.speed.traffic import Traffic, produce

_EVENTS_A_SECOND, _LIVE_SECONDS, _IDLE_SECONDS, _SCRAPE_SECONDS = 1000, 45, 60, 15
_PREDICTIONS = re.compile(r'^model_predictions\{model="(.*)",window="7d"\} (\S+)$', re.MULTILINE)


def models(broker, size):
    """1, 50 and 500 models on two topics."""
    found = {}
    for count in (1, 50, 500):
        traffic = Traffic(size(5_000_000), span=3600, delay=(0, 60), models=count)
        with (
            runs.topics_with(broker, traffic.frames) as topics,
            runs.scratch() as folder,
            runs.service(broker, folder, traffic.configs(*topics), "kafka-python") as monitor,
        ):
            before = runs.children_cpu()
            runs.check(
                runs.figures(runs.await_events(monitor, traffic.events, 2), traffic), traffic, "monitor"
            )
            peak = runs.peak_memory(monitor.popen.pid)
            assert monitor.stop(300) == 0, monitor.log
            backlog = {"cpu": runs.children_cpu() - before, "peak": peak, "disk": runs.disk_use(folder)}
            runs.await_events(monitor.start(), traffic.events)
            found[count] = (
                backlog | _live(monitor, runs.producer_for(broker), topics, traffic) | _idle(monitor)
            )
    _report(found, traffic.events)


def _report(found, events):
    def line(title, cell, met=lambda _: True):
        row(title, *(target(cell(own), met(own), f"{count} models, {title}") for count, own in found.items()))

    one, live = found[1]["cpu"], f"{_EVENTS_A_SECOND:,} events a second"
    table(f"Many models, {events:,} events in an hour", "Models", *map(str, found))
    line("Backlog: events per CPU-second", lambda own: rate(events, own["cpu"]))
    line("Backlog: of one model's rate", lambda own: f"{one / own['cpu']:.0%}", lambda x: x["cpu"] <= 2 * one)
    line("Backlog: peak memory", lambda own: mebibytes(own["peak"]))
    line("State on disk", lambda own: mebibytes(own["disk"]))
    line("Series", lambda own: f"{own['series']:,}")
    line(f"{live}: peak memory", lambda own: mebibytes(own["memory"]), lambda own: own["memory"] < 2**31)
    line(f"{live}: share of a core", lambda own: f"{own['busy']:.0%}")
    line(
        f"{live}: scrape, median (slowest)",
        lambda x: _spread(x["scrapes"], 2),
        lambda x: max(x["scrapes"]) < 1,
    )
    line(f"{live}: oldest event not shown", lambda own: _spread(own["ages"], 1), lambda x: max(x["ages"]) < 5)
    line("Idle: share of a core", lambda own: f"{own['idle']:.1%}", lambda own: own["idle"] < 0.1)


def _spread(seconds, digits):
    return f"{median(seconds):.{digits}f} s ({max(seconds):.{digits}f})"


def _scrape(monitor):
    """As Prometheus asks. Gives the text, and when it had all arrived."""
    request = urllib.request.Request(f"{monitor.url}/metrics", headers={"Accept-Encoding": "gzip"})
    packed, arrived = runs.DIRECT.open(request, timeout=60).read(), time.time()
    return gzip.decompress(packed).decode(), arrived


def _core_share(first, last):
    used = [runs.total(text, "process_cpu_seconds_total") for text, _ in (first, last)]
    return (used[1] - used[0]) / (last[1] - first[1])


def _live(monitor, producer, topics, history):
    first, end = _scrape(monitor), time.time() + _LIVE_SECONDS + 1
    events = _EVENTS_A_SECOND * _LIVE_SECONDS
    frames = replace(history, events=events, span=_LIVE_SECONDS, delay=(0, 2), end=end, seed=1).frames
    times = [frame["timestamp"].dt.epoch("ms").to_numpy() / 1000 for frame in frames]
    sent = {name: times[0][frames[0]["model"] == name] for name in frames[0]["model"].unique()}

    def send():
        done = 0.0
        while done < end:
            time.sleep(0.05)
            before, done = done, time.time()
            for topic, frame, due in zip(topics, frames, times, strict=True):
                produce(producer, topic, frame[slice(*due.searchsorted([before, done]))])

    (sender := threading.Thread(target=send, daemon=True)).start()
    earlier, scrapes, ages = dict(_PREDICTIONS.findall(first[0])), [], []
    while time.time() < end - 3:
        time.sleep(random.uniform(1, 3))
        asked = time.time()
        last = text, arrived = _scrape(monitor)
        shown = {name: int(float(n) - float(earlier[name])) for name, n in _PREDICTIONS.findall(text)}
        scrapes.append(arrived - asked)
        ages.append(arrived - min(np.append(due, arrived)[shown[name]] for name, due in sent.items()))
    sender.join()
    assert runs.accepted(runs.await_events(monitor, history.events + events)) == history.events + events
    found = {"scrapes": scrapes, "ages": ages, "busy": _core_share(first, last)}
    return found | {
        "memory": runs.peak_memory(monitor.popen.pid),
        "series": text.count("\n") - text.count("\n#"),
    }


def _idle(monitor):
    """For a whole minute, in which every model's shortest window moves once."""
    first = _scrape(monitor)
    for _ in range(_IDLE_SECONDS // _SCRAPE_SECONDS):
        time.sleep(_SCRAPE_SECONDS)
        last = _scrape(monitor)
    return {"idle": _core_share(first, last)}
