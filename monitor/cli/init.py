"""`monitor init`."""

import shlex
import time
from pathlib import Path
from typing import Any

import click

from monitor.errors import MonitorError
from monitor.times import SECOND

_FIELDS = ("id", "timestamp", "prediction", "score", "label")


def _fields(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    fields = {name: path for name, _, path in (text.partition("=") for text in given)}
    if not all(name in _FIELDS and path for name, path in fields.items()):
        raise click.BadParameter(f"write one of {', '.join(_FIELDS)}, then its path: label=is_fraud")
    return fields


@click.command("init")
@click.argument("predictions")
@click.argument("labels", required=False)
@click.option("--bootstrap-servers", metavar="HOST:PORT", help="Sample topics of this cluster, not files.")
@click.option("--schema-registry", metavar="URL", help="For topics in Avro, Protobuf or JSON Schema.")
@click.option(
    "--connection",
    type=click.Path(path_type=Path),
    help="For a secured cluster: YAML with `kafka` and perhaps `schema_registry`, to start the config with.",
)
@click.option("--name", help="The model's name.")
@click.option(
    "--task", type=click.Choice(["binary", "multiclass", "regression"]), help="If the guess is wrong."
)
@click.option(
    "--field", "fields", multiple=True, metavar="NAME=PATH", callback=_fields, help="Where a field is."
)
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path, dir_okay=False, allow_dash=True),
    default="monitor.yaml",
    show_default=True,
    help="The config to write; - prints it.",
)
@click.option("--force", is_flag=True, help="Replace the output if it exists.")
def command(
    predictions: str,
    labels: str | None,
    bootstrap_servers: str | None,
    schema_registry: str | None,
    connection: Path | None,
    name: str | None,
    task: Any,
    fields: dict[str, str],
    output: Path,
    force: bool,
) -> None:
    """Write a commented config from sample files or topics.

    PREDICTIONS and LABELS are JSON Lines, CSV or Parquet files; write TOPIC=PATH to name the topic that one
    stands for. With --bootstrap-servers or --connection they are topics. Leave LABELS out if one holds both.
    """
    from monitor.onboarding.diagnosis import diagnose
    from monitor.onboarding.drafting import Connection, draft, file_inputs
    from monitor.onboarding.proposal import Hints
    from monitor.onboarding.report import print_sections

    if connection and (bootstrap_servers or schema_registry):
        raise click.UsageError("With --connection, put the servers and the registry in that file.")
    sources, printed = [predictions, labels or predictions], str(output) == "-"
    if not printed and output.exists() and not force:
        raise MonitorError(f"{output}: exists already. Choose another --output, or add --force.")
    files = None if bootstrap_servers or connection else file_inputs(sources)
    if files and output.resolve() in {path.resolve() for _, path in files}:
        raise MonitorError(f"{output}: is also a sample, and would be overwritten. Choose another name.")
    reach = (
        Connection.from_file(connection, output)
        if connection
        else Connection.of(bootstrap_servers, schema_registry)
    )
    text, config, samples = draft(reach, files or sources, Hints(name, task, fields))
    try:
        click.echo(text, nl=False) if printed else output.write_text(text, encoding="utf-8")
    except OSError as error:
        raise MonitorError(f"{output}: cannot be written ({error.strerror}).") from error

    problems = print_sections(diagnose(config, samples, round(time.time() * SECOND)), err=True)
    inputs = [part for topic, path in dict.fromkeys(files or ()) for part in ("--input", f"{topic}={path}")]
    verb = "check" if problems else "replay" if files else "run"
    rest = inputs or ["--live"] * bool(problems)
    step = shlex.join(["monitor", verb, "--config", "monitor.yaml" if printed else str(output), *rest])
    done = "Save the config" if printed else f"Wrote {output}. Read it"
    click.echo(f"\n{done}{', mend the problems' * bool(problems)}, then run:\n  {step}", err=True)
