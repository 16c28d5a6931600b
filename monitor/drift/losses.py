"""Each watched figure as a loss, so that one detector serves them all.

Losses are columns in order of `step`, and the figure is sum(w·x) / sum(w·d), where higher is worse:
  step   the minute in which the row counts
  time   when its prediction was made, which says what to expect of it
  x      the loss
  d, w   the denominator and the sampling weight; 1 if absent
  cell   for an outcome, its cell of the confusion matrix
  n      how many such rows there are; 1 if absent
"""

from collections.abc import Callable

import numpy as np

from monitor.columns import Array, Columns, distinct, length, take
from monitor.config.model import Outcome, Task
from monitor.drift.mistakes import cells

Losses = Callable[[Columns], Columns]
OUTCOME_PARTS = {"per_prediction": ("value",), "ratio": ("value", "per"), "gain": ("value", "without_model")}
LARGEST = 1e50  # Squares of sums of these are still finite.


def losses(rows: Columns, x: Array, d: Array | None = None, where: Array | None = None) -> Columns:
    """Rows for which the loss has no value are left out."""
    found = {"step": rows["step"], "time": rows["time"], "x": x}
    if "weight" in rows:
        found["w"] = rows["weight"]
    if "cell" in rows:
        found["cell"] = rows["cell"]
    if d is not None:
        found["d"] = d
    for name in ("x", "d"):
        if name in found and found[name].dtype.kind == "f" and not np.abs(found[name]).max() <= LARGEST:
            known = ~np.isnan(found[name])
            where, found[name] = (
                known if where is None else known & where,
                found[name].clip(-LARGEST, LARGEST),
            )
    return found if where is None else take(found, where)


def wrong(rows: Columns, among: str | None = None, which: int = 1) -> Columns:
    """Mistakes, among the pairs whose `label` or `prediction` is of one class."""
    where = None if among is None else rows[among] == which
    return losses(rows, rows["prediction"] != rows["label"], where=where)


def f1_shortfall(rows: Columns) -> Columns:
    positives = rows["prediction"].astype(np.float64) + rows["label"]
    return losses(rows, rows["prediction"] != rows["label"], positives, positives > 0)


def _chance_of_truth(rows: Columns) -> Array:
    return rows["truth"] if "truth" in rows else np.where(rows["label"], rows["score"], 1 - rows["score"])


def log_loss(rows: Columns) -> Columns:
    scored = "truth" in rows or "score" in rows
    return losses(rows, -np.log(_chance_of_truth(rows).clip(1e-15, 1 - 1e-15))) if scored else {}


def brier(rows: Columns) -> Columns:
    return losses(rows, (1 - _chance_of_truth(rows)) ** 2) if "score" in rows else {}


def _error(rows: Columns) -> Array:
    return np.abs(rows["prediction"] - rows["label"])


def absolute_error(rows: Columns) -> Columns:
    return losses(rows, _error(rows))


def squared_error(rows: Columns) -> Columns:
    return losses(rows, _error(rows) ** 2)


def percentage_error(rows: Columns) -> Columns:
    return losses(rows, _error(rows) / np.abs(rows["label"]), where=rows["label"] != 0)


def symmetric_error(rows: Columns) -> Columns:
    size = np.abs(rows["label"]) + np.abs(rows["prediction"])
    return losses(rows, 2 * _error(rows) / np.where(size > 0, size, 1))


def error_by_size(rows: Columns) -> Columns:
    return losses(rows, _error(rows), np.abs(rows["label"]))


def squared_log_error(rows: Columns) -> Columns:
    defined = np.minimum(rows["prediction"], rows["label"]) > -1
    return losses(rows, (np.log1p(rows["prediction"]) - np.log1p(rows["label"])) ** 2, where=defined)


def shortfall(outcome: Outcome, figure: str, task: Task, rows: Columns) -> Columns:
    if any(f"{part}:{outcome.name}" not in rows for part in OUTCOME_PARTS[figure]):
        return {}
    x, *other = (rows[f"{part}:{outcome.name}"] for part in OUTCOME_PARTS[figure])
    x = x - other[0] if figure == "gain" else x
    if task != "regression" and figure != "ratio" and "label" in rows:
        rows = rows | {"cell": cells(rows, task == "binary")}
    return losses(rows, -x if outcome.better == "higher" else x, other[0] if figure == "ratio" else None)


def reported(rows: Columns) -> Columns:
    return losses(rows, rows["wrong"]) | {"n": rows["n"]}


def _blocks(rows: Columns, size: int, x: Array, d: Array) -> Columns:
    times = {"step": rows["step"][size - 1 :: size], "time": rows["time"][size // 2 :: size]}
    return take(times | {"x": x, "d": d}, d > 0)


RANKED_TOGETHER = 64


def misranked(rows: Columns) -> Columns:
    """1 - AUROC, exactly, within each block of neighbouring pairs.

    Comparing neighbours rather than the baseline's scores makes it blind to a shift of all scores.
    """
    shape = (-1, RANKED_TOGETHER)
    bits, label = (
        (rows["score"] + 0.0).view(np.int64).reshape(shape),
        rows["label"].astype(np.int64).reshape(shape),
    )
    weight = rows["weight"].reshape(shape) if "weight" in rows else np.ones(label.shape)
    positives, total = (weight * label).sum(1), weight.sum(1)
    x = np.zeros(len(total))
    for tied_last in (0, 1):  # A tie goes each way once, so it counts as half.
        keys = bits * 2 + (label == tied_last)
        if "weight" in rows:
            order = keys.argsort(1)
            keys, ranked = np.take_along_axis(keys, order, 1), np.take_along_axis(weight, order, 1)
        else:
            keys, ranked = np.sort(keys, 1), weight
        positive = ranked * (keys & 1 == tied_last)
        x += np.einsum("ij,ij->i", positive.cumsum(1), ranked - positive) / 2
    d = positives * (total - positives) * (label.min(1) != label.max(1))
    return _blocks(rows, RANKED_TOGETHER, x / total, d / total)


CLASSED_TOGETHER = 512


def missed_by_class(rows: Columns) -> Columns:
    """1 - balanced accuracy within each block of neighbouring pairs, so a rare class counts in full."""
    label, weight = rows["label"].astype(np.int64), rows.get("weight")
    classes = label.max() + 1
    groups, group = distinct(np.arange(length(rows)) // CLASSED_TOGETHER * classes + label)
    mistakes = rows["prediction"] != label
    missed = np.bincount(group, mistakes if weight is None else mistakes * weight) / np.bincount(
        group, weight
    )
    block = groups // classes
    return _blocks(rows, CLASSED_TOGETHER, np.bincount(block, missed), np.bincount(block).astype(np.float64))
