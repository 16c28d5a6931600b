"""Events per CPU-second from bytes to columns, in each format. Run: python -m benchmarks.formats

No broker and no join are involved. Each figure is the best of several rounds, taken in turns.
"""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

os.environ.setdefault("POLARS_MAX_THREADS", "1")  # As the `monitor` command does.

import polars as pl

from monitor.columns import length
from monitor.config.load import parse_config
from monitor.service.service import tune_collector
from monitor.sources.files import read_in_time_order
from tests.events.decoding import NOW, Records, by_topic, decoder
from tests.events.formats import ROWS, Record, formats, make_requests, model_of, prediction, recipes, text
from tests.events.registry import MockRegistry

EVENTS, BATCH, ROUNDS, MODELS = 40_000, 10_000, 7, 500
FLOORS = {"Nested JSON": 0.7, "Flat JSON, 1% broken": 0.7}  # As shares of flat JSON.
FRAMED = ("Avro", "Protobuf", "JSON Schema")


def predictions_in(batches):
    return sum(length(batch.predictions) for batch in batches.values())


def decoding(reader, records, size=BATCH):
    """A function that decodes the records, and returns how many predictions they gave."""
    groups = [group.records for group in by_topic(records).values()]
    batches = [Records(group[i : i + size]) for group in groups for i in range(0, len(group), size)]
    return lambda: sum(predictions_in(reader.decode(batch).batches) for batch in batches)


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
    jobs["Flat JSON, 1% broken"] = decoding(decoder(one("m")), broken)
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
    config = parse_config({"models": [model_of("m", recipes()["Flat JSON"])]})

    def read(path):
        return sum(predictions_in(piece.batches) for piece in read_in_time_order(config, [("scores", path)]))

    writers = {"JSON Lines": frame.write_ndjson, "CSV": frame.write_csv, "Parquet": frame.write_parquet}
    for name, write in writers.items():
        write(folder / name)
    return {f"{name} file": partial(read, folder / name) for name in writers}


def main():
    requests = make_requests(EVENTS // ROWS, NOW * 1000)
    with MockRegistry() as registry, tempfile.TemporaryDirectory() as folder:
        jobs = kafka_jobs(requests, registry) | file_jobs(requests, Path(folder))
        tune_collector()
        rates = dict.fromkeys(jobs, 0.0)
        for _ in range(ROUNDS):
            for title, job in jobs.items():
                start = time.process_time()
                count = job()
                rates[title] = max(rates[title], count / (time.process_time() - start))
                assert count >= 0.99 * EVENTS, f"{title} gave {count} of {EVENTS} predictions"
    shares = {title: rate / rates["Flat JSON"] for title, rate in rates.items()}
    print("| Format | Predictions per CPU-second | Of flat JSON |\n|---|--:|--:|")
    for title, rate in rates.items():
        print(f"| {title} | {round(rate, -4):,.0f} | {shares[title]:.0%} |")
    if missed := [title for title, floor in FLOORS.items() if shares[title] < floor]:
        sys.exit(f"Below the floor: {', '.join(missed)}")


if __name__ == "__main__":
    main()
