import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from monitor.cli import main


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command in an empty folder, with no lines wrapped, and checks its exit code."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "2000")

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def save(cli):
    def save(name, events):
        Path(name).write_text("".join(json.dumps(event) + "\n" for event in events))
        return name

    return save
