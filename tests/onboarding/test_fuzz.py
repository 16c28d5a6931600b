"""Whatever a file holds, `init` and `replay` end with a result or a message."""

import io
import json
import os
import random
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
import yaml
from click.testing import CliRunner

from monitor.cli import main
from monitor.events.mapping import STANDARD
from tests.events.decoding import NOW, model

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 1))
CELLS = ["", " ", "1", "0", "0,5", "1.234", "1,234.5", "(3)", "5%", "1e999", "-", "NA", "٣", "yes", '"', "'"]
CELLS += ["a\nb", "\0", "${A}", "2026-03-01", "1/2/26", "13.01.2026 25:00", "1/2/2026 9:30 PM", "0/0/0000"]
CELLS += ["Feb 30, 2026", "1,77E+12", "9" * 30, "[0.5, 0.5]", "{}"]
TYPED = [None, True, 1, 2**62, 2**100, 0.5, float("nan"), "a", b"\xff", Decimal("1.5"), [0.5, 0.5], ["a"]]
TYPED += [[[1]], {"a": 0.5, "b": 0.5}, [{"id": 1, "score": 0.5}]]
TYPED += [date(2026, 3, 1), datetime(1, 1, 1), datetime(2026, 3, 1), time(9), timedelta(1)]
NAMES = [*STANDARD["prediction"], "label", "x", "horizon", "p_a", "a.b", "$x"]


def random_file(rng):
    form, count = rng.choice(["csv", "jsonl", "parquet"]), rng.choice([1, 2, 12])
    rows = range(count)
    columns = {
        "id": list(rows),
        "timestamp": [NOW + i for i in rows],
        "score": [i / 13 for i in rows],
        "label": [i % 2 for i in rows],
    }
    for name in rng.sample(NAMES, 2):
        values = (
            [rng.choice(TYPED), None]
            if form == "parquet"
            else rng.sample(CELLS + TYPED[:8] + TYPED[10:15], 2)
        )
        values += columns.get(name, [])[:1] if form != "parquet" else []
        columns[name] = [rng.choice(values) for _ in rows]
    events = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if form == "jsonl":
        return "".join(json.dumps(event) + "\n" for event in events).encode()
    if form == "parquet":
        pl.DataFrame(columns).write_parquet(file := io.BytesIO())
        return file.getvalue()
    lines = [columns, *(event.values() for event in events)]
    return "\n".join(map(rng.choice(",;\t").join, (map(str, line) for line in lines))).encode()


@pytest.mark.timeout(300 * ROUNDS)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_no_file_gives_a_traceback(cli):
    rng, written = random.Random(int(os.environ.get("FUZZ_SEED", 1))), 0
    common = {
        "segments": ["x"],
        "features": ["a.b"],
        "labels": {"topic": "p"},
        "drift": False,
        "windows": ["all"],
    }
    models = [model(task, task, **common) for task in ("binary", "multiclass", "regression")]
    Path("c.yaml").write_text(yaml.safe_dump({"models": models}))
    for _ in range(40 * ROUNDS):
        Path("a").write_bytes(random_file(rng))
        Path("b").write_bytes(random_file(rng))
        for arguments in (
            ["init", *rng.choice(["a", "ab"]), "--force"],
            [rng.choice(["check", "replay"]), "-c", "c.yaml", "-i", "p=a"],
        ):
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert result.exit_code in (0, 1)
            assert "Error: monitor init" not in result.output, "init proposed a config that does not load"
            written += "Wrote monitor.yaml" in result.output
    assert written > 10 * ROUNDS
