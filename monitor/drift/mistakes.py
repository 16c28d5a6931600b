"""What a classifier's mistakes usually cost.

An alarm may rest on a few dozen pairs: too few to weigh heavy-tailed money, but enough to count mistakes.
"""

from collections.abc import Mapping

import numpy as np

from monitor.columns import Array, Columns

TN, FP, TP, FN = range(4)  # A multiclass model's right and wrong answers count as TN and FP.
# For each rate, the cells that it counts and the others that it is a share of.
_RATES = {
    "recall": ([FN], [TP]),
    "false_positive_rate": ([FP], [TN]),
    "accuracy": ([FP, FN], [TN, TP]),
    "false_omission_rate": ([FN], [TN]),
    "precision": ([FP], [TP]),
}
_TOGETHER = (("recall", "false_positive_rate"), ("accuracy",), ("false_omission_rate",), ("precision",))


def cells(rows: Columns, binary: bool) -> Array:
    return (rows["prediction"] != rows["label"]) + (rows["label"] * 2 if binary else np.int8(0))


def worth_by_cell(losses: Columns) -> Array:
    """The weight in each cell, and the loss."""
    if "cell" not in losses:
        return np.zeros((2, 4))
    weight = losses.get("w")
    loss = losses["x"] if weight is None else losses["x"] * weight
    return np.array([np.bincount(losses["cell"], column, 4) for column in (weight, loss)], np.float64)


def cost_of(rises: Mapping[str, float], worth: Array) -> float | None:
    """The loss for each pair, when these rates of mistakes have risen by so much."""
    (weight, loss), cost = worth, 0.0
    for name in next((names for names in _TOGETHER if rises.keys() >= set(names)), ()):
        bad, good = _RATES[name]
        if not (weight[bad].sum() and weight[good].sum()):
            return None
        each = loss[bad].sum() / weight[bad].sum() - loss[good].sum() / weight[good].sum()
        cost += rises[name] * each * weight[bad + good].sum() / weight.sum()
    return float(cost) if cost > 0 else None
