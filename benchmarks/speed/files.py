"""`monitor replay` of Parquet files."""

import sys

import yaml

from benchmarks.speed import runs
from benchmarks.speed.report import mebibytes, rate, row, table, target
from benchmarks.speed.traffic import DAY, Traffic

_COMMAND = """
from monitor.cli import main
main(standalone_mode=False)
print(open("/proc/self/status").read())
"""


def _replay(traffic):
    """Gives its CPU-seconds and its peak memory."""
    with runs.scratch() as folder:
        config = {"models": traffic.configs(windows=["1h", "24h", "7d", "all"])}
        (folder / "monitor.yaml").write_text(yaml.safe_dump(config))
        options = ["--config", folder / "monitor.yaml", "--format", "prometheus"]
        for topic, frame in zip(("predictions", "labels"), traffic.frames, strict=True):
            frame.write_parquet(folder / f"{topic}.parquet")
            options += ["--input", f"{topic}={folder / topic}.parquet"]
        cpu, printed = runs.finish(sys.executable, "-c", _COMMAND, "replay", *options)
    runs.check(runs.figures(printed, traffic, "all"), traffic, "replay")
    return cpu, runs.peak_in(printed)


def replay(_broker, size):
    """Replay of Parquet, by the number of events and by the time that they span."""
    columns = "Span", "CPU-seconds", "Events per CPU-second", "Peak memory"
    table("Replay of Parquet", "Events", *columns)
    for events in map(size, (20_000, 2_000_000, 20_000_000)):
        usual = None
        for days in (6,) if events == size(20_000_000) else (6, 365, 3650):
            cpu, peak = _replay(Traffic(events, span=days * DAY))
            usual, name = usual or cpu, f"replay of {events:,} events over {days} days"
            row(
                f"{events:,}",
                f"{days:,} days",
                target(f"{cpu:.1f}", cpu <= 3 * usual, f"{name}, against 6 days"),
                target(rate(events, cpu), days > 6 or events < 2_000_000 or events / cpu >= 300_000, name),
                target(mebibytes(peak), peak < 2**30, name),
            )
