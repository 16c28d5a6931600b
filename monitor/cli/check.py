"""`monitor check`."""

from pathlib import Path

import click

from monitor.cli._options import config_option


@click.command("check")
@config_option
def command(config_path: Path) -> None:
    """Validate a config."""
    from monitor.config.load import load_config

    config = load_config(config_path)
    click.echo(f"{config_path} is valid: {', '.join(model.name for model in config.models)}")
