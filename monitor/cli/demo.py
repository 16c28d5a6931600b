"""`monitor demo`."""

import signal
from contextlib import suppress

import click


@click.command("demo")
@click.option(
    "--listen", default="127.0.0.1:9464", show_default=True, metavar="HOST:PORT", help="Where to serve."
)
@click.option(
    "--bootstrap-servers", "servers", metavar="HOST:PORT", help="Use this Kafka, not an embedded one."
)
@click.option(
    "--traffic-only", is_flag=True, help="Only feed the topics of config/demo.yaml, with no monitor."
)
@click.option("--history-only", is_flag=True, help="As --traffic-only, but stop on reaching the present.")
def command(listen: str, servers: str | None, traffic_only: bool, history_only: bool) -> None:
    """Monitor three simulated models, one of which goes bad."""
    if (traffic_only or history_only) and not servers:
        raise click.UsageError("The traffic needs a broker to go to. Add --bootstrap-servers.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        from monitor.demo.run import run_demo, send_traffic

        if servers and (traffic_only or history_only):
            send_traffic(servers, live=not history_only)
        else:
            run_demo(listen, servers)
