"""The `monitor` command. Each subcommand is a module here that imports the heavy parts only when it runs."""

import importlib
import os
import pkgutil
from typing import Any

import click

from monitor.errors import MonitorError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"{__name__}.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MonitorError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="model-monitor")
def main() -> None:
    """Rolling model metrics, their worth and drift alerts, from Kafka to Prometheus."""
    # Batches are too small for thread pools to help, and their idle threads spin.
    for pool in ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(pool, "1")
