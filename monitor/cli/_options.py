"""Options that several commands share."""

from pathlib import Path

import click

config_option = click.option(
    "--config", "-c", "config_path", required=True, type=click.Path(path_type=Path), help="The YAML config."
)
