"""python -m benchmarks.faults [--client NAME] [--seed N] [NAME...]"""

import argparse
import random
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks.faults import brokers, crashes, limits, outside, state, topics
from benchmarks.faults.trial import Trial
from tests.support import apache_kafka
from tests.support.broker import Broker

CLIENTS = ("kafka-python", "confluent")
_BROKER = {"log.cleaner.backoff.ms": 500, "auto.leader.rebalance.enable": "false"}


class Scenario(NamedTuple):
    fault: Callable
    clients: tuple = CLIENTS
    nodes: int = 1
    options: dict = {}  # noqa: RUF012


def _once(fault, **options):
    """For a fault in which the Kafka client has no part."""
    return Scenario(fault, CLIENTS[:1], options=options)


SCENARIOS = {
    scenario.fault.__name__.replace("_", "-"): scenario
    for scenario in (
        _once(crashes.kills, lateness="30s"),
        Scenario(crashes.frozen),
        Scenario(crashes.clock_jumps),
        _once(crashes.wrong_date),
        Scenario(brokers.restart),
        Scenario(brokers.outage, options={"lateness": "10s"}),
        Scenario(brokers.lost_log),
        Scenario(brokers.damaged_batch),
        Scenario(topics.aborted_transactions),
        Scenario(topics.open_transaction),
        Scenario(topics.compaction, options=topics.COMPACTED),
        Scenario(topics.added_partitions),
        Scenario(topics.lagging_partition, options={"lateness": "10s"}),
        Scenario(topics.retention),
        Scenario(topics.recreated_topic),
        *map(_once, (state.full_disk, state.damaged_state, state.second_process)),
        _once(state.backup, lateness="10s"),
        *map(_once, (outside.alertmanager_down, outside.alertmanager_slow, outside.alertmanager_refusing)),
        _once(outside.stalled_scrapers),
        *map(Scenario, (limits.large_records, limits.compressed_records)),
        *map(
            _once, (limits.deep_records, limits.many_classes, limits.many_segment_values, limits.many_series)
        ),
        Scenario(brokers.leader_changes, nodes=3, options={"min_insync_replicas": 2}),
    )
}


def _attempt(scenario, folder, cluster, client, seed):
    broker = Broker(cluster.servers)
    with Trial(folder, broker, client, cluster, seed, **scenario.options) as trial:
        line = "; ".join(filter(None, [scenario.fault(trial), trial.verify()]))
    broker.clean_up()
    return line


def run(names, clients, seed, folder):
    """Gives the number of failures. A cluster serves one trial after another, unless one fails."""
    trials = [
        (n, c) for n in names for c in SCENARIOS[n].clients if c in clients or not SCENARIOS[n].clients[1:]
    ]
    failed, cluster = 0, None
    with ExitStack() as running:
        for number, (name, client) in enumerate(trials):
            scenario, began = SCENARIOS[name], time.monotonic()
            if not cluster or len(cluster.nodes) != scenario.nodes:
                running.close()
                cluster = apache_kafka.ApacheKafka(
                    folder / f"kafka-{number}", scenario.nodes, properties=_BROKER
                )
                running.enter_context(cluster)
            try:
                verdict, line = "ok", _attempt(scenario, folder / f"{name}-{client}", cluster, client, seed)
            except Exception as error:
                verdict, line, failed, cluster = (
                    "FAILED",
                    f"{type(error).__name__}: {error}",
                    failed + 1,
                    None,
                )
            print(f"{verdict:6} {name:22} {client:12} {time.monotonic() - began:4.0f} s  {line}", flush=True)
    print(f"{len(trials) - failed} passed, {failed} failed")
    return failed


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.faults", epilog=f"Names: {' '.join(SCENARIOS)}"
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default, all")
    parser.add_argument("--client", choices=CLIENTS, help="by default, each one that matters")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    given = parser.parse_args()
    if unknown := [name for name in given.names if name not in SCENARIOS]:
        parser.error(f"there is no fault {unknown[0]!r}. {parser.epilog}")
    if why := apache_kafka.unavailable():
        sys.exit(f"Apache Kafka cannot run here: {why}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that its brokers end with it.
    folder = Path(tempfile.mkdtemp(prefix="faults-"))
    print(f"Seed {given.seed}. Logs are in {folder}, and stay there if a trial fails.", flush=True)
    if run(given.names or SCENARIOS, [given.client] if given.client else CLIENTS, given.seed, folder):
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
