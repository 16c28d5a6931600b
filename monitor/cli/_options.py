"""Options that several commands share."""

from pathlib import Path

import click

config_option = click.option(
    "--config", "-c", "config_path", required=True, type=click.Path(path_type=Path), help="The YAML config."
)


def parse_inputs(
    ctx: click.Context, param: click.Parameter, given: tuple[str, ...]
) -> list[tuple[str, Path]]:
    parts = [text.partition("=") for text in given]
    if not all(topic and path for topic, _, path in parts):
        raise click.BadParameter("write the topic that the file stands for, then its path: scores=scores.csv")
    return [(topic, Path(path).expanduser()) for topic, _, path in parts]
