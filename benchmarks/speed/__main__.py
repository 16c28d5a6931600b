"""python -m benchmarks.speed [PART...]"""

import os
import platform
import re
import sys
from contextlib import ExitStack
from pathlib import Path

import click

from benchmarks.speed import files, fleet, report, runs, state, throughput
from tests.support.apache_kafka import ApacheKafka, unavailable
from tests.support.broker import Broker

PARTS = {
    part.__name__: part
    for part in (
        throughput.peer,
        throughput.inputs,
        throughput.features,
        files.replay,
        state.store,
        state.month,
        state.waiting,
        fleet.models,
    )
}
_LIST = "\b\nParts:\n" + "\n".join(f"  {name:9} {part.__doc__}" for name, part in PARTS.items())


@click.command(epilog=_LIST)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)), metavar="[PART]...")
@click.option(
    "--scale", type=click.FloatRange(0.01), default=1.0, help="Of the numbers of events. Targets are for 1."
)
def main(parts, scale):
    """Measure speed, memory and disk: every part, or those named. Exits with 1 if a target is missed.

    It starts Apache Kafka on the local Java, unless KAFKA_BOOTSTRAP_SERVERS names a broker.
    """
    if sys.platform != "linux":
        raise click.ClickException("The benchmarks read /proc, so they need Linux.")
    processor = (
        re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1] or platform.machine()
    )
    print(f"{os.cpu_count()} cores of {processor}, Python {platform.python_version()}")
    with ExitStack() as stack:
        if not (servers := os.environ.get("KAFKA_BOOTSTRAP_SERVERS")):
            if why := unavailable():
                raise click.ClickException(f"Apache Kafka cannot run here: {why}.")
            servers = stack.enter_context(ApacheKafka(stack.enter_context(runs.scratch()), heap="1g")).servers
        broker = Broker(servers)
        for name in parts or PARTS:
            PARTS[name](broker, lambda events: int(events * scale) // 2 * 2)
    if report.missed:
        sys.exit("\nMissed:\n" + "\n".join(report.missed))


if __name__ == "__main__":
    main()
