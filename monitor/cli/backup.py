"""`monitor backup`."""

from pathlib import Path

import click


@click.command("backup")
@click.option("--state-dir", required=True, type=click.Path(path_type=Path), help="The service's state.")
@click.argument("destination", type=click.Path(path_type=Path))
def command(state_dir: Path, destination: Path) -> None:
    """Copy the state to a new directory, also while the service runs."""
    from monitor.service.backup import back_up

    back_up(state_dir, destination)
    click.echo(f"Copied. To restore, run the service with {destination} as its state directory.")
