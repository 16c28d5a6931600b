"""`monitor check`."""

import time
from pathlib import Path

import click

from monitor.cli._options import config_option, parse_inputs
from monitor.times import SECOND


@click.command("check")
@config_option
@click.option("--live", is_flag=True, help="Sample the topics, and say what decodes, routes and joins.")
@click.option(
    "--input",
    "-i",
    "inputs",
    multiple=True,
    metavar="TOPIC=PATH",
    callback=parse_inputs,
    help="As --live, for a file that stands for a topic.",
)
@click.option(
    "--records", type=click.IntRange(1), default=100_000, show_default=True, help="To sample of each topic."
)
def command(config_path: Path, live: bool, inputs: list[tuple[str, Path]], records: int) -> None:
    """Validate a config, and try it on real events."""
    from monitor.config.load import load_config

    if live and inputs:
        raise click.UsageError("Give --live or --input, not both.")
    config = load_config(config_path)
    click.echo(f"{config_path} is valid: {', '.join(model.name for model in config.models)}")
    if not live and not inputs:
        return
    from monitor.alerts.words import count
    from monitor.onboarding.diagnosis import diagnose
    from monitor.onboarding.report import print_sections
    from monitor.onboarding.samples import sample_file, sample_topics
    from monitor.sources.files.ordered import topics_by_file

    topics = list(dict.fromkeys(topic for model in config.models for topic in model.topics))
    if live:
        samples = sample_topics(config, topics, records)
    else:
        samples = [
            sample_file(own, path, config.limits) for path, own in topics_by_file(inputs, topics).items()
        ]
    if problems := print_sections(diagnose(config, samples, round(time.time() * SECOND))):
        click.echo(f"\nFound {count(problems, 'problem')}.")
        raise SystemExit(1)
    click.echo("\nFound no problem.")
