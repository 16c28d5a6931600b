"""A window's series, gathered into the tables of a model's page."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

from monitor.export.details import FeatureSpread, Numbers
from monitor.metrics import outcomes
from monitor.metrics.gauges import LARGEST_CELLS
from monitor.metrics.registry import CLASS_METRICS
from monitor.pages.figures import Window

MATRIX_CLASSES = 12
SEGMENT_METRICS = 3
FEATURE_MEASURES = ("psi", "js", "ks", "wasserstein")
FEATURE_SHARES = ("missing", "unseen", "out_of_range")


class Cell(NamedTuple):
    pairs: float | None  # None: not known.
    heat: int  # 0 to 4, by its share of the row.


class Matrix(NamedTuple):
    classes: list[str]
    rows: list[list[Cell]]  # By actual class.
    note: str


def _natural(name: str) -> tuple[float, str]:
    """Numbers in their order, then words."""
    try:
        number = float(name)
    except ValueError:
        return math.inf, name
    return (number if math.isfinite(number) else math.inf), name


def confusion(window: Window) -> Matrix | None:
    if not (cells := window.rows("model_confusion", "actual", "predicted")):
        return None
    sizes: dict[str, float] = defaultdict(float)
    for pair, count in cells.items():
        for name in pair:
            sizes[name] += count
    classes = sorted([name for name, _ in Counter(sizes).most_common(MATRIX_CLASSES)], key=_natural)
    cut = len(cells) >= LARGEST_CELLS
    unseen = window.censored and window.value("model_accuracy") is None
    rows = []
    for actual in classes:
        counts = [cells.get((actual, predicted), None if cut or unseen else 0.0) for predicted in classes]
        total = sum(count for (own, _), count in cells.items() if own == actual)
        rows.append([Cell(count, math.ceil(4 * count / total) if count else 0) for count in counts])
    notes = {
        f"Only the {MATRIX_CLASSES} commonest classes are shown.": len(sizes) > MATRIX_CLASSES,
        f"A dash is a cell that is not among the {LARGEST_CELLS} largest.": cut,
        "Only predictions whose truth can be seen are counted; a dash is not known.": unseen,
        "Counts are weighted.": bool(window.model.labels.weight),
    }
    return Matrix(classes, rows, " ".join(note for note, applies in notes.items() if applies))


def _side_by_side(columns: list[dict[tuple[str, ...], float]]) -> dict[tuple[str, ...], Numbers]:
    keys = dict.fromkeys(key for column in columns for key in column)
    return {key: [column.get(key) for column in columns] for key in keys}


def classes(window: Window) -> list[tuple[str, Numbers]]:
    """Each class with its `CLASS_METRICS`."""
    rows = _side_by_side([window.rows(family.name, "class") for family in CLASS_METRICS.values()])
    return sorted(((name, row) for (name,), row in rows.items()), key=lambda row: _natural(row[0]))


def segments(window: Window) -> dict[str, list[tuple[str, Numbers]]]:
    """By segment, the busiest value first: predictions, pairs, the main metrics, then each outcome."""
    families = ["model_segment_predictions", "model_segment_pairs"]
    families += [metric.by_segment.name for metric in window.main_metrics[:SEGMENT_METRICS]]
    columns = [window.rows(family, "segment", "value") for family in families]
    for worth in window.worths:
        family = outcomes.FAMILIES[worth.headline or "per_day"][1].name
        columns.append(
            window.rows(family, "segment", "value", outcome=worth.outcome.name) if worth.headline else {}
        )
    found: dict[str, list[tuple[str, Numbers]]] = {name: [] for name in window.model.segment_names}
    for (segment, value), row in _side_by_side(columns).items():
        found[segment].append((value, row))
    for rows in found.values():
        rows.sort(key=lambda row: (-(row[1][0] or row[1][1] or 0), _natural(row[0])))
    return {name: rows for name, rows in found.items() if rows}


def _moved(spread: FeatureSpread | None) -> float:
    """The share of events that changed bars. Unlike PSI, it sees values go missing."""
    bars = zip(spread["baseline"], spread["now"], strict=True) if spread else ()
    return sum(abs((now or 0) - (then or 0)) for then, now in bars) / 2


def features(window: Window, spreads: dict[str, FeatureSpread]) -> list[tuple[str, Numbers]]:
    """The one that has moved most first: `FEATURE_MEASURES`, then `FEATURE_SHARES`."""
    columns = [window.rows("model_feature_drift", "feature", measure=name) for name in FEATURE_MEASURES]
    columns += [window.rows(f"model_feature_{name}_ratio", "feature") for name in FEATURE_SHARES]
    rows = [(name, row) for (name,), row in _side_by_side(columns).items()]
    return sorted(rows, key=lambda row: -_moved(spreads.get(row[0])))
