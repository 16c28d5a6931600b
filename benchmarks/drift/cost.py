"""The CPU time of the drift and feed watchers: by event, over a year, and when idle."""

import json
import time
from collections import Counter
from types import SimpleNamespace

import numpy as np

from monitor.config.load import parse_config
from monitor.events.batch import Batch
from monitor.events.decoder import Decoder
from monitor.pipeline import Pipeline
from monitor.state.store import Store
from monitor.times import DAY, MINUTE, SECOND

START = 20_458 * DAY
_OUTCOME = {"name": "saved", "unit": "dollars", "value": {"tp": "amount", "fp": -4, "fn": 0, "tn": 0}}
_BATCH, _A_SECOND, _SECONDS = 2500, 10_000, 70


def _pipeline(store, spent, models=1, **settings):
    """Its watchers add the time that they take to `spent`."""

    def timed(method):
        def call(*arguments):
            start, result = time.process_time(), method(*arguments)
            spent["watchers"] += time.process_time() - start
            return result

        return call

    topics = {"predictions": {"topic": "p"}, "labels": {"topic": "l"}}
    config = parse_config(
        {"models": [{"name": f"m{i}", "task": "binary", **topics, **settings} for i in range(models)]}
    )
    pipeline = Pipeline(config, store)
    for model in pipeline.models.values():
        for watcher in model._watchers:
            for name in ("observe", "advance", "save"):
                setattr(watcher, name, timed(getattr(watcher, name)))
    return config, pipeline


def _batch(rng, times):
    keys = rng.integers(2**64, size=(2, len(times)), dtype=np.uint64)
    shared = {"key": keys[0], "key2": keys[1], "time": times, "record": np.arange(len(times))}
    label = rng.random(len(times)) < 0.3
    score = 1 / (1 + np.exp(-rng.normal(np.where(label, 1, -1))))
    given = {"score": score, "prediction": (score >= 0.5) * 1.0, "primary": np.ones(len(times), bool)}
    given["number:amount"] = rng.lognormal(4, 1, len(times))
    return Batch(shared | given, shared | {"label": label * 1.0})


def _records(batch):
    columns = batch.predictions["key"], batch.labels["time"], batch.predictions["score"]
    columns += batch.predictions["number:amount"], batch.labels["label"]
    rows = list(zip(*(column.tolist() for column in columns), strict=True))
    predictions = [{"id": i, "timestamp": t, "score": s, "amount": a} for i, t, s, a, _ in rows]
    labels = [{"id": i, "timestamp": t, "label": y} for i, t, _, _, y in rows]
    for topic, events in (("p", predictions), ("l", labels)):
        values = [json.dumps(event).encode() for event in events]
        yield SimpleNamespace(topic=topic, values=values, times=np.full(len(values), -1))


def by_event(rng):
    """A busy model with a baseline, scores and an outcome, from JSON to checkpoint."""
    spent = Counter()
    with Store() as store:
        config, pipeline = _pipeline(store, spent, outcomes=[_OUTCOME])
        model, decoder = pipeline.models["m0"], Decoder(config.models, config.limits)
        model.ingest(_batch(rng, START - rng.integers(8 * DAY, size=50_000)))
        model.advance(START)
        spent.clear()
        span = _BATCH * SECOND // _A_SECOND
        for now in range(START, START + _SECONDS * SECOND, span):
            records = list(_records(_batch(rng, now + np.sort(rng.integers(span, size=_BATCH)))))
            start = time.process_time()
            for each in records:
                model.ingest(decoder.decode(each).batches["m0"])
            model.advance(now + span)
            if now % (5 * SECOND) == 0:
                pipeline.save()
                store.commit()
            spent["all"] += time.process_time() - start
    return spent["watchers"] / (2 * _A_SECOND * _SECONDS), spent["watchers"] / (
        spent["all"] - spent["watchers"]
    )


def a_year(rng):
    spent = Counter()
    with Store() as store:
        model = _pipeline(store, spent, windows=["all"])[1].models["m0"]
        for now in range(START, START + 365 * DAY, 73 * DAY):
            model.ingest(_batch(rng, np.arange(now, now + 73 * DAY, MINUTE)))
            model.advance(now + 73 * DAY)
    return spent["watchers"]


def idle(rng, models=50, seconds=300):
    spent = Counter()
    with Store() as store:
        _, pipeline = _pipeline(store, spent, models, outcomes=[_OUTCOME])
        for model in pipeline.models.values():
            model.ingest(_batch(rng, START - rng.integers(8 * DAY, size=2000)))
            model.advance(START)
        pipeline.save()
        spent.clear()
        for second in range(1, seconds + 1):
            for model in pipeline.models.values():
                model.advance(START + second * SECOND)
            pipeline.save()
    return spent["watchers"] / seconds / models * 500


def measure():
    rng = np.random.default_rng(0)
    each, share = by_event(rng)
    print(f"\ndetection takes {each * 1e9:.0f} ns an event, and adds {share:.1%} from JSON to checkpoint")
    yield "CPU an event", share < 0.1
    print(f"a year of one-minute steps takes {(year := a_year(rng)):.1f} s")
    yield "a year", year < 30
    print(f"500 idle models take {(core := idle(rng)):.1%} of a core")
    yield "idle", core < 0.1
