"""What the state costs: with very many predictions waiting, and as the days go by."""

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl

from benchmarks.peers import python_with
from benchmarks.speed import runs
from benchmarks.speed.report import mebibytes, rate, row, table, target
from benchmarks.speed.traffic import DAY, Traffic, json_lines
from monitor.columns import concat, length, take
from monitor.config.load import parse_config
from monitor.events.decoder import Decoder
from monitor.pipeline import Pipeline
from monitor.state.store import Store
from tests.core.driver import Records

_BATCH = 100_000


class _Direct:
    """One model's pipeline on a state directory, with no broker before it."""

    def __init__(self, models, store):
        config = parse_config({"models": models})
        self._decoder, self._store = Decoder(config.models, config.limits), store
        [self.model] = Pipeline(config, store).models.values()

    def decode(self, topic, frame):
        return self._decoder.decode(Records(topic, json_lines(frame))).batches[self.model.config.name]

    def settle(self, clock):
        self.model.advance(clock)
        self.model.save()
        self._store.commit()


def _fill(path, models, topic, real, count):
    """Stores `count` predictions: the real ones, evenly among copies of them that have other ids."""
    random, copies = np.random.default_rng(0), count // len(real) - 1
    with Store(path) as store:
        direct = _Direct(models, store)
        for frame in real.iter_slices(max(1, 5 * _BATCH // (copies + 1))):
            batch = direct.decode(topic, frame)
            rows = length(batch.predictions) * copies
            ids = {name: random.integers(2**64, size=rows, dtype=np.uint64) for name in ("key", "key2")}
            events = concat(
                [batch.predictions, *([concat([batch.predictions] * copies) | ids] if copies else [])]
            )
            direct.model.ingest(replace(batch, predictions=take(events, events["time"].argsort())))
            direct.settle(int(events["time"].max()))


def waiting(broker, size):
    """5 and 50 million predictions waiting for labels."""
    new = Traffic(size(1_600_000), span=3600)
    old = Traffic(size(400_000), span=5 * DAY, end=time.time() - DAY, seed=1)
    # A fifth of the labels are for old predictions, in random order, so each is a read of its own.
    stamps = new.frames[1]["timestamp"].sample(old.events // 2, seed=0)
    labels = pl.concat([new.frames[1], old.frames[1].with_columns(timestamp=stamps)]).sort("timestamp")
    events, least, found = new.events + old.events // 2, old.events // 2, {}
    with runs.topics_with(broker, (new.frames[0], labels)) as topics:
        for count in (least, 25 * least, 250 * least):
            with runs.scratch() as folder:
                monitor = runs.service(broker, folder, models := new.configs(*topics), "kafka-python")
                _fill(monitor.state_dir, models, topics[0], old.frames[0], count)
                disk, before, began = runs.disk_use(monitor.state_dir), runs.children_cpu(), time.monotonic()
                with monitor:
                    monitor.ready()
                    ready = time.monotonic() - began
                    text = runs.await_events(monitor, count + events)
                    peak = runs.peak_memory(monitor.popen.pid)
                    assert monitor.stop(300) == 0, monitor.log
            assert runs.figures(text, new)["pairs"] == len(labels)
            assert runs.total(text, "model_waiting_predictions") == count - least
            found[count] = disk / count, ready, peak, runs.children_cpu() - before
    columns = "Bytes each on disk", "Ready after", "Peak memory", "Events per CPU-second", "Of the first"
    table(f"Waiting predictions, then {events:,} more events", "Waiting", *columns)
    for count, (disk, ready, peak, cpu) in found.items():
        name, share = f"{count:,} waiting", found[least][-1] / cpu
        row(
            f"{count:,}",
            target(f"{disk:.0f}", disk < 100 or count == least, name),
            target(f"{ready:.1f} s", ready < 10, name),
            target(mebibytes(peak), peak < 2**30, name),
            rate(events, cpu),
            target(f"{share:.0%}", share >= 0.5, name),
        )


def _month(events_a_day):
    """The peak memory and the disk in use at the end of each day."""
    start, found = time.time() - 30 * DAY, []
    with runs.scratch() as folder, Store(folder) as store:
        direct = _Direct(Traffic(0).configs(), store)
        for part in range(1, 30 * 8 + 1):
            traffic = Traffic(events_a_day // 8, span=DAY / 8, end=start + part * DAY / 8, seed=part)
            for topic, frame in zip(("predictions", "labels"), traffic.frames, strict=True):
                direct.model.ingest(direct.decode(topic, frame))
            direct.settle(int(traffic.end * 1e6))
            direct.model.snapshot()
            found.append((runs.peak_memory(), runs.disk_use(folder)))
    return np.array(found).reshape(30, 8, 2).max(axis=1)


def month(_broker, size):
    """Memory and disk over 30 simulated days."""
    table("30 simulated days", "Events a day", "", "Days 1 to 10", "11 to 20", "21 to 25", "26 to 30")
    for events in map(size, (40_000, 400_000)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            days = fresh.submit(_month, events).result()
        peaks = np.maximum.reduceat(days, [0, 10, 20, 25]).T
        for name, (*early, before, last) in zip(("Peak memory", "Peak disk"), peaks, strict=True):
            flat = target(mebibytes(last), last < 1.05 * max(*early, before), f"{name} at {events:,} a day")
            row(f"{events:,}", name, *map(mebibytes, (*early, before)), flat)


def store(_broker, size):
    """The join's store beside RocksDB."""
    table("Probe and insert, in ids per CPU-second", "Ids", "Row files", "RocksDB", "Times")
    pythons = {"rows": sys.executable, "rocksdb": python_with(*runs.PEER)}
    for count in map(size, (500_000, 5_000_000)):
        cpu = {}
        for kind, python in pythons.items():
            with runs.scratch() as folder:
                cpu[kind] = float(
                    runs.finish(python, runs.HERE / "probe_and_insert.py", kind, folder, count)[1]
                )
        row(
            f"{count:,}", *(rate(count, used) for used in cpu.values()), f"{cpu['rocksdb'] / cpu['rows']:.1f}"
        )
