"""A diagnosis on the terminal."""

import shutil
import textwrap
from collections.abc import Sequence

import click

from monitor.export.table import plain
from monitor.onboarding.diagnosis import Section

_COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}


def print_sections(sections: Sequence[Section], err: bool = False) -> int:
    """Returns the number of problems."""
    width = max(shutil.get_terminal_size((110, 24)).columns - 12, 40)
    for title, findings in sections:
        click.secho(f"\n{plain(title).plain}", bold=True, err=err)
        for level, text in findings:
            lines = textwrap.wrap(plain(text).plain, width, break_long_words=False, break_on_hyphens=False)
            mark = click.style(level.ljust(8), fg=_COLOURS[level])
            click.echo(f"  {mark} " + ("\n" + " " * 11).join(lines), err=err)
    return sum(finding.level == "problem" for section in sections for finding in section.findings)
