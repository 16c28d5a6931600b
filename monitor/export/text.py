"""Snapshots in Prometheus's text format.

prometheus-client takes 10 µs a series, two seconds at the limit, so the models' series are written here:
once a snapshot, however often it is scraped.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from monitor.export.series import Family, Labels
from monitor.export.snapshot import Breakdown, Snapshot

WITHHELD = Family(
    "monitor_series_withheld",
    "Segment series of this model that are left out to keep within the limit.",
    (),
    "count",
)
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


class _Written(NamedTuple):
    lines: dict[Family, bytes]
    totals: int
    segments: int


_written: WeakKeyDictionary[Snapshot | Breakdown, _Written] = WeakKeyDictionary()


@lru_cache(maxsize=1 << 16)
def _labels(labels: Labels) -> str:
    return "".join(f',{name}="{value.translate(_ESCAPES)}"' for name, value in labels)


def _is_segment(family: Family) -> bool:
    return "segment" in family.labels


def _write(name: str, sheet: Snapshot | Breakdown) -> _Written:
    if sheet not in _written:
        model = _labels((("model", name),))[1:]
        lines: defaultdict[Family, list[str]] = defaultdict(list)
        texts = {}
        for samples in sheet.samples:
            if id(samples.labels) not in texts:  # Many families share one list of labels.
                texts[id(samples.labels)] = [*map(_labels, samples.labels)]
            head = f"{samples.family.name}{{{model}"
            rows = zip(texts[id(samples.labels)], samples.values, strict=True)
            lines[samples.family] += [f"{head}{labels}}} {x!r}\n" for labels, x in rows if x - x == 0]
        segments = sum(len(rows) for family, rows in lines.items() if _is_segment(family))
        written = {
            family: "".join(rows).encode(errors="backslashreplace") for family, rows in lines.items() if rows
        }
        _written[sheet] = _Written(written, sum(map(len, lines.values())) - segments, segments)
    return _written[sheet]


def _both(snapshot: Snapshot) -> _Written:
    own, more = (_write(snapshot.model.name, sheet) for sheet in (snapshot, snapshot.breakdown))
    return _Written(own.lines | more.lines, own.totals + more.totals, own.segments + more.segments)


def render(snapshots: Iterable[Snapshot], series_limit: int) -> bytes:
    """Past the limit, the models with the most segment series lose them. No model loses its totals."""
    models = {snapshot.model.name: _both(snapshot) for snapshot in snapshots}
    room, withheld = series_limit - sum(written.totals + 1 for written in models.values()), {}
    for name in sorted(models, key=lambda name: models[name].segments):
        room -= models[name].segments
        withheld[name] = models[name].segments if room < 0 else 0

    families = defaultdict(list)
    for name, written in models.items():
        for family, lines in written.lines.items():
            if not (withheld[name] and _is_segment(family)):
                families[family].append(lines)
        line = f"{WITHHELD.name}{{{_labels((('model', name),))[1:]}}} {withheld[name]}\n"
        families[WITHHELD].append(line.encode(errors="backslashreplace"))
    parts = []
    for family, chunks in families.items():
        parts += [
            f"# HELP {family.name} {family.help}\n# TYPE {family.name} {family.type}\n".encode(),
            *chunks,
        ]
    return b"".join(parts)
