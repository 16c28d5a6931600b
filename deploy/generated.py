"""Every file that is made from the code. `make generated` rewrites them, and a test fails if one is stale."""

import re
from pathlib import Path

from monitor.generate.dashboards import dashboard_files
from monitor.generate.reference import key_tables, rule_table, series_tables
from monitor.generate.rules import rule_files
from monitor.generate.schema import config_schema

ROOT = Path(__file__).parents[1]
CHART = ROOT / "deploy/helm/model-monitor"
ALERTING = """
alerting:
  alertmanagers: [http://alertmanager:9093]
  external_url: http://localhost:9464
"""


def _filled(page: Path, parts: dict[str, str]) -> str:
    """The page, with new text between each `<!-- generated: NAME -->` and the next `<!-- end -->`."""
    text = page.read_text(encoding="utf-8")
    for name, part in parts.items():
        before, mark, rest = text.partition(f"<!-- generated: {name} -->\n")
        text = f"{before}{mark}\n{part}\n{rest[rest.index('<!-- end -->') :]}"
    return text


def files() -> dict[Path, str]:
    demo = re.sub(r"\A(#.*\n)+", "", (ROOT / "config/demo.yaml").read_text(encoding="utf-8"))
    pages = {
        ROOT / "docs/series.md": series_tables(),
        ROOT / "docs/configuration.md": {"keys": key_tables()},
        ROOT / "docs/dashboards.md": {"rules": rule_table()},
    }
    return {
        ROOT / "config/schema.json": config_schema(),
        ROOT / "deploy/compose/monitor/monitor.yaml": f"# Made from config/demo.yaml.\n{demo}{ALERTING}",
        **{
            CHART / "rules" / name: text
            for name, text in rule_files(None, "model-monitor", True, None).items()
        },
        **{CHART / "dashboards" / name: text for name, text in dashboard_files(None).items()},
        **{page: _filled(page, parts) for page, parts in pages.items()},
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
