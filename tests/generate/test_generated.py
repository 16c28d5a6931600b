"""`monitor generate`, and the files in the repository that are made from the code."""

import json
import re
import subprocess
import sys

from click.testing import CliRunner

from deploy.generated import CHART, ROOT, files
from monitor.cli import main

EXAMPLE = str(ROOT / "config/power-demand.yaml")


def generate(*args):
    return CliRunner().invoke(main, ["generate", *map(str, args)])


def test_no_generated_file_is_stale():
    made = files()
    stale = [path for path, text in made.items() if not path.exists() or path.read_text("utf-8") != text]
    assert stale == [], "Run `make generated`."
    assert {*CHART.glob("rules/*"), *CHART.glob("dashboards/*")} <= made.keys()


def test_the_manual_lists_the_families_of_every_module():
    modules = [path for path in (ROOT / "monitor").rglob("*.py") if "Family(" in path.read_text()]
    names = [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in modules]
    code = f"import {', '.join(names)}; print(*monitor.export.series.FAMILIES)"
    declared = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert set(declared) <= set(re.findall(r"`(\w+)`", files()[ROOT / "docs/series.md"]))


def test_it_writes_what_the_config_needs(tmp_path):
    out = tmp_path / "new" / "folder"
    for kind in ("rules", "dashboards"):
        assert generate(kind, "--config", EXAMPLE, "--out", out).exit_code == 0
    written = {"model-monitor.yml", "fleet.json", "business.json", "model-regression.json", "service.json"}
    assert {path.name for path in out.iterdir()} == written
    assert generate("runbooks", "--out", out).exit_code == 0
    assert (out / "MonitorDown.md").read_text().startswith("# MonitorDown")
    assert json.loads(generate("schema").output)["required"] == ["models"]


def test_it_says_why_it_cannot_write(tmp_path):
    (tmp_path / "file").touch()
    refused = generate("rules", "--out", tmp_path / "file" / "rules")
    assert refused.exit_code == 1 and "cannot be written (Not a directory)" in refused.output


def test_it_never_overwrites_the_config(tmp_path):
    config = tmp_path / "model-monitor.yml"
    config.write_text(text := (ROOT / EXAMPLE).read_text())
    assert "would be overwritten" in generate("rules", "--config", config, "--out", tmp_path).output
    assert config.read_text() == text


def test_it_points_out_a_name_that_grafana_cannot_choose(tmp_path):
    (tmp_path / "c.yaml").write_text((ROOT / EXAMPLE).read_text().replace("name: power-demand", "name: a`b"))
    done = generate("dashboards", "--config", tmp_path / "c.yaml", "--out", tmp_path)
    assert done.exit_code == 0 and "rename 'a`b'" in done.output
