"""`monitor run`."""

import gc
import signal
from pathlib import Path

import click

from monitor.cli._options import config_option


@click.command("run")
@config_option
@click.option("--listen", metavar="HOST:PORT", help="Where to serve, in place of the config's `listen`.")
@click.option("--state-dir", type=click.Path(path_type=Path), help="In place of the config's `state_dir`.")
@click.option(
    "--log-format",
    type=click.Choice(["auto", "json", "text"]),
    default="auto",
    help="auto: text at a terminal.",
)
@click.option("--log-level", type=click.Choice(["debug", "info", "warning", "error"]), default="info")
@click.option(
    "--trust-date", is_flag=True, help="Start even if Kafka's records contradict this machine's date."
)
def command(
    config_path: Path,
    listen: str | None,
    state_dir: Path | None,
    log_format: str,
    log_level: str,
    trust_date: bool,
) -> None:
    """Read Kafka, serve /metrics and the pages, and send alerts."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # The config is about to be read anyway.
    gc.disable()  # Until it is tuned: imports make no garbage.
    from monitor.config.load import load_config
    from monitor.config.root import split_address
    from monitor.errors import ConfigError
    from monitor.service import logs
    from monitor.service.memory import tune_collector
    from monitor.service.service import Service

    try:
        split_address(listen or ":0")
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--listen") from None
    logs.configure(log_format, log_level)
    config = load_config(config_path)
    try:
        service = Service(config, config_path, listen=listen, state_dir=state_dir, trust_date=trust_date)
    except ConfigError as error:
        raise ConfigError(f"{config_path}: {error}") from None
    signal.signal(signal.SIGHUP, lambda *_: service.reload())
    for stopping in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stopping, lambda *_: service.stop())
    tune_collector()
    service.run()
