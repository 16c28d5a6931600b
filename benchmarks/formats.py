"""Events per CPU-second in each format, from bytes to columns. Run: python -m benchmarks.formats

No broker is involved. Each figure is the median of several rounds, and each share is of flat JSON as it ran
just before, so that a busy machine slows both alike.
"""

import os
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

os.environ.setdefault("POLARS_MAX_THREADS", "1")  # As the `monitor` command does.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import polars as pl

from monitor.columns import length
from monitor.config.load import parse_config
from monitor.pipeline import Pipeline
from monitor.service.memory import tune_collector
from monitor.sources.files import read_in_time_order
from monitor.state.store import Store
from monitor.times import to_datetime
from tests.events.decoding import NOW, Records, by_topic, decoder
from tests.events.formats import ROWS, Record, formats, make_requests, model_of, prediction, recipes, text
from tests.events.registry import MockRegistry

EVENTS, BATCH, ROUNDS, MODELS = 20_000, 10_000, 15, 500
FLAT, NESTED, BROKEN = "Flat JSON", "Nested JSON", "Flat JSON, 1% broken"
FLOOR = 0.7  # For the last two, as a share of the first, with the join and the windows.
FRAMED = ("Avro", "Protobuf", "JSON Schema")
CONFIG = parse_config({"models": [model_of("m", recipes()[FLAT])]})


def decoding(reader, records, size=BATCH):
    """A job: it gives each model's batch, for one batch of records after another."""
    groups = [group.records for group in by_topic(records).values()]
    batches = [Records(group[i : i + size]) for group in groups for i in range(0, len(group), size)]
    return lambda: (reader.decode(batch).batches for batch in batches)


def kafka_jobs(requests, registry):
    page, jobs = recipes(), {}
    for title, shape in formats(registry).items():
        if title not in ("Several topics", "One topic", "Debezium"):  # Their predictions are flat JSON.
            framing = {"schema_registry": {"url": registry.url}} if title in FRAMED else {}
            reader = decoder(model_of("m", page[title], shape.has_inputs), **framing)
            jobs[title] = decoding(reader, [r for request in requests for r in shape.predictions(request)])

    events = [prediction(event) for request in requests for event in request]
    flat = [Record("scores", text(event)) for event in events]
    one = partial(model_of, recipe=page["Flat JSON"])
    changes = [
        Record("scores", text({"op": "c", "after": event, "source": {"ts_ms": 1}})) for event in events
    ]
    wrapped = page["Flat JSON"] | {"predictions": {"topic": "scores", "envelope": "debezium"}}
    jobs["Debezium"] = decoding(decoder(model_of("m", wrapped)), changes)
    broken = [r if i % 100 else r._replace(value=r.value[:70]) for i, r in enumerate(flat)]
    jobs[BROKEN] = decoding(decoder(one("m")), broken)
    dated = [event | {"timestamp": f"{to_datetime(event['timestamp'] * 1000):%FT%T.%f}Z"} for event in events]
    jobs["Flat JSON, ISO times"] = decoding(decoder(one("m")), [Record("scores", text(e)) for e in dated])
    jobs["Flat JSON, batches of 100"] = decoding(decoder(one("m")), flat, 100)
    for key in ("model", "shop"):
        models = [one(f"m{i}") for i in range(MODELS)]
        for i, model in enumerate(models if key == "shop" else ()):
            model["predictions"] = {"topic": "scores", "where": {"shop": f"m{i}"}}
        routed = [Record("scores", text(event | {key: f"m{i % MODELS}"})) for i, event in enumerate(events)]
        by = "model" if key == "model" else "where"
        jobs[f"Flat JSON, {MODELS} models by `{by}`"] = decoding(decoder(*models), routed)
    return jobs


def file_jobs(requests, folder):
    """These include the sort by time."""
    frame = pl.DataFrame([prediction(event) for request in requests for event in request])

    def read(path):
        return (piece.batches for piece in read_in_time_order(CONFIG, [("scores", path)]))

    writers = {"JSON Lines": frame.write_ndjson, "CSV": frame.write_csv, "Parquet": frame.write_parquet}
    for name, write in writers.items():
        write(folder / name)
    return {f"{name} file": partial(read, folder / name) for name in writers}


def rate_of(job, model=None):
    list(job())  # Fills the caches, as a steady stream does.
    start, count = time.process_time(), 0
    for batches in job():
        for batch in batches.values():
            count += length(batch.predictions)
            if model:
                model.ingest(batch)
    if model:
        model.snapshot()  # Until then, the windows put off their work.
    assert count >= 0.99 * EVENTS, f"only {count} of {EVENTS} predictions were read"
    return count / (time.process_time() - start)


def joined_rate_of(job):
    with Store() as store:
        return rate_of(job, Pipeline(CONFIG, store).models["m"])


def compare(heading, jobs, measure):
    """Prints a table, and returns the shares."""
    rounds = [
        {title: (measure(jobs[FLAT]), measure(job)) for title, job in jobs.items()} for _ in range(ROUNDS)
    ]
    shares = {title: statistics.median(own[title][1] / own[title][0] for own in rounds) for title in jobs}
    shares[FLAT] = 1
    print(f"| {heading} | Predictions per CPU-second | Of flat JSON |\n|---|--:|--:|")
    for title, share in shares.items():
        rate = statistics.median(own[title][1] for own in rounds)
        print(f"| {title} | {round(rate, -4):,.0f} | {share:.0%} |")
    print()
    return shares


def main():
    requests = make_requests(EVENTS // ROWS, NOW * 1000)
    with MockRegistry() as registry, tempfile.TemporaryDirectory() as folder:
        jobs = kafka_jobs(requests, registry) | file_jobs(requests, Path(folder))
        tune_collector()
        compare("Decoding alone", jobs, rate_of)
        shares = compare(
            "With the join and windows",
            {title: jobs[title] for title in (FLAT, NESTED, BROKEN)},
            joined_rate_of,
        )
    if missed := [title for title, share in shares.items() if share < FLOOR]:
        sys.exit(f"Below {FLOOR:.0%} of flat JSON: {', '.join(missed)}")


if __name__ == "__main__":
    main()
