"""`monitor replay`."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import click

from monitor.cli._options import config_option, parse_inputs
from monitor.errors import MonitorError
from monitor.times import from_datetime

_OUTPUT = click.Path(path_type=Path, dir_okay=False, writable=True)


def _time(ctx: click.Context, param: click.Parameter, given: str | None) -> int | None:
    try:
        return None if given is None else from_datetime(datetime.fromisoformat(given.strip()))
    except ValueError:
        raise click.BadParameter("write a date or time such as 2026-03-01 or 2026-03-01T14:00Z") from None


@contextmanager
def _progress() -> Iterator[Callable[[str, float], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting")
        yield lambda name, share: bar.update(task, description=escape(name), completed=100 * share)


@click.command("replay")
@config_option
@click.option(
    "--input",
    "-i",
    "inputs",
    required=True,
    multiple=True,
    metavar="TOPIC=PATH",
    callback=parse_inputs,
    help="A JSON Lines, CSV or Parquet file that stands for a topic. Give one for each.",
)
@click.option("--at", metavar="TIME", callback=_time, help="Now. By default just after the last event.")
@click.option("--format", "form", type=click.Choice(["table", "prometheus", "json"]), default="table")
@click.option("--alerts", type=_OUTPUT, help="Write each alert's start and end here, as JSON Lines.")
@click.option("--report", type=_OUTPUT, help="Write the pages here, as one HTML file.")
def command(
    config_path: Path,
    inputs: list[tuple[str, Path]],
    at: int | None,
    form: str,
    alerts: Path | None,
    report: Path | None,
) -> None:
    """Run the pipeline on files, as if their events had come live."""
    from monitor.config.load import load_config
    from monitor.export.text import render
    from monitor.replay import replay

    config = load_config(config_path)
    read = {path.resolve() for path in (config_path, *(path for _, path in inputs))}
    for path in filter(None, (alerts, report)):
        if path.resolve() in read:
            raise MonitorError(f"{path}: is also an input, and would be overwritten. Choose another name.")
        if not path.parent.is_dir():
            raise MonitorError(f"{path}: there is no folder {path.parent}. Make it first.")
    with _progress() as progress:
        replayed = replay(config, inputs, at, progress, detailed=bool(report) or form != "prometheus")

    transitions = [transition.to_json() for transition in replayed.transitions]
    try:
        if alerts:
            alerts.write_text("".join(f"{json.dumps(transition)}\n" for transition in transitions))
        if report:
            from monitor.pages.report import write_report

            write_report(report, replayed)
    except OSError as error:
        raise MonitorError(f"{error.filename}: cannot be written ({error.strerror}).") from error
    if form == "prometheus":
        click.echo(render(replayed.snapshots, config.limits.series), nl=False)
    elif form == "json":
        models = [s.to_json() | {"details": replayed.details[s.model.name]} for s in replayed.snapshots]
        click.echo(json.dumps({"models": models, "alerts": transitions, "notes": replayed.notes}))
    else:
        from monitor.export.table import print_tables

        print_tables(replayed)
    for note in replayed.notes:
        click.echo(f"note: {note}", err=True)
