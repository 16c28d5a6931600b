"""Prints the tables of docs/drift.md, and exits with 1 if a target is missed."""

import argparse
import json
import subprocess
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.drift import cost, ours, peers
from benchmarks.drift.streams import DAY, FAULTS, HEALTHY, SEEDS, simulate
from benchmarks.peers import python_with

DETECTORS = {
    "ours": ours.pages,
    "±3σ hourly": partial(peers.three_sigma, chunk=60),
    "±3σ daily": partial(peers.three_sigma, chunk=DAY),
    "static limit": peers.static_limit,
    "oracle": peers.oracle,
}
NAMES = ["ours", *peers.RIVER, *list(DETECTORS)[1:]]
MEAN_FALSE, ONE_PAGE = 0.1, 0.95


def run(case, river):
    """By detector, its pages in each run; and each run's fault."""
    pages, faults = defaultdict(list), []
    for seed in SEEDS:
        faults.append((stream := simulate(case, seed)).fault)
        for name, detector in DETECTORS.items():
            if (found := detector(stream)) is not None:
                pages[name].append(found)
    return pages | {name: river[name][case.title] for name in river}, faults


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def false_pages(river):
    header("false pages a month", *NAMES)
    rates = []
    for case in HEALTHY:
        pages, _ = run(case, river)
        rate = {name: np.mean(list(map(len, runs))) for name, runs in pages.items()}
        row(
            case.title,
            *(f"{rate[name]:.{2 if rate[name] < 10 else 0}f}" if name in rate else "" for name in NAMES),
        )
        if case.target:
            rates.append(rate["ours"])
            yield case.title, rate["ours"] <= case.target
    print(f"\nours, mean of the {len(rates)} streams with a target: {np.mean(rates):.3f}")
    yield "mean false pages", np.mean(rates) <= MEAN_FALSE


def delays(river):
    header("median minutes to page", "target", *NAMES, "ours caught", "paged once")
    caught = once = 0
    for case in FAULTS:
        pages, faults = run(case, river)
        slack = DAY * (case.kind == "burst")  # The fault's last labels come a night later.
        medians = {}
        for name, runs in pages.items():
            waits = [
                min((page - start for page in found if start < page <= end + slack), default=np.inf)
                for found, (start, end) in zip(runs, faults, strict=True)
            ]
            medians[name] = np.median(waits)
            if name == "ours":
                counts = [sum(p > f[0] for p in found) for found, f in zip(runs, faults, strict=True)]
                counts = np.array(counts)[np.isfinite(waits)]
        caught, once = caught + len(counts), once + sum(counts == 1)
        texts = {
            name: f"{median:,.0f}" if np.isfinite(median) else "missed" for name, median in medians.items()
        }
        target = f"{case.target:,}" if case.target else ""
        row(case.title, target, *(texts.get(name, "") for name in NAMES), len(counts), sum(counts == 1))
        yield case.title, not case.target or medians["ours"] <= case.target
    print(f"\nours paged once in {once / caught:.1%} of {caught:,} incidents caught")
    yield "one page an incident", once >= ONE_PAGE * caught


def river_pages(path):
    if path:
        return json.loads(path.read_text())
    command = [python_with("river==0.28.0"), "-m", "benchmarks.drift.peers"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.drift", description=__doc__)
    parser.add_argument("--only", choices=("quiet", "delays", "cost"))
    parser.add_argument("--no-river", action="store_true", help="leave out River, which takes ten minutes")
    parser.add_argument("--river", type=Path, help="the saved output of benchmarks.drift.peers")
    options = parser.parse_args()
    river = {} if options.no_river or options.only == "cost" else river_pages(options.river)
    parts = {"quiet": false_pages(river), "delays": delays(river), "cost": cost.measure()}
    chosen = [parts[options.only]] if options.only else parts.values()
    if missed := [name for part in chosen for name, met in part if not met]:
        raise SystemExit(f"missed: {'; '.join(missed)}")


main()
