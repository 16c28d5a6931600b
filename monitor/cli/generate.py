"""`monitor generate`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from monitor.errors import MonitorError

if TYPE_CHECKING:
    from monitor.config.root import Config

_config_option = click.option(
    "--config",
    "-c",
    "config_path",
    type=click.Path(path_type=Path),
    help="The YAML config. Without one, the files suit any config.",
)
_out_option = click.option(
    "--out",
    "-o",
    required=True,
    type=click.Path(path_type=Path, file_okay=False),
    help="The folder to write to.",
)


def _load(path: Path | None) -> "Config | None":
    from monitor.config.load import load_config

    return load_config(path) if path else None


def _write(files: dict[str, str], folder: Path, config_path: Path | None) -> None:
    if config_path and config_path.resolve() in {(folder / name).resolve() for name in files}:
        raise MonitorError(f"{config_path}: is the config, and would be overwritten. Choose another --out.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
            click.echo(folder / name)
    except OSError as error:
        raise MonitorError(f"{error.filename or folder}: cannot be written ({error.strerror}).") from error


@click.group("generate")
def command() -> None:
    """Write Prometheus rules, Grafana dashboards, runbooks or the config's schema."""


@command.command()
@_config_option
@_out_option
@click.option(
    "--job", default="model-monitor", show_default=True, help="The job under which Prometheus scrapes."
)
@click.option("--relay", is_flag=True, help="Also send the models' alerts through Prometheus.")
@click.option(
    "--runbook-url",
    metavar="URL",
    help="Where your own copy of the runbooks is, with {alert} for the name.",
)
def rules(config_path: Path | None, out: Path, job: str, relay: bool, runbook_url: str | None) -> None:
    """Prometheus rules that watch the monitor itself."""
    from monitor.generate.rules import rule_files

    if not job:
        raise click.BadParameter("is empty. Give the `job_name` of the scrape config.", param_hint="--job")
    _write(rule_files(_load(config_path), job, relay, runbook_url), out, config_path)


@command.command()
@_config_option
@_out_option
def dashboards(config_path: Path | None, out: Path) -> None:
    """Grafana dashboards: fleet, model, business outcomes and service health."""
    from monitor.generate.dashboards import dashboard_files
    from monitor.generate.dashboards.board import UNQUOTABLE

    config = _load(config_path)
    _write(dashboard_files(config), out, config_path)
    for model in config.models if config else ():
        for name in (model.name, *model.segments, *(outcome.name for outcome in model.outcomes)):
            if set(name) & set(UNQUOTABLE):
                why = "with a backtick or a line break it shows in tables, but no variable offers it"
                click.echo(f"note: rename {name!r}: {why}.", err=True)


@command.command("runbooks")
@_out_option
def copy_runbooks(out: Path) -> None:
    """Every alert's runbook in Markdown, for a wiki."""
    from monitor import runbooks

    _write({f"{name}.md": runbooks.text(name) for name in runbooks.names()}, out, None)


@command.command()
def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from monitor.generate.schema import config_schema

    click.echo(config_schema(), nl=False)
