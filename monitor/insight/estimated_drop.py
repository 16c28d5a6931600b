"""`ModelEstimatedDrop`: going by its scores, the model does worse than at any such time in its baseline."""

from typing import Any

import numpy as np

from monitor.alerts import words
from monitor.columns import Array
from monitor.insight.calibration import Calibration
from monitor.insight.vigil import Vigil, density, own_swings, rolling
from monitor.metrics.view import ratio

_ALL, _CAUGHT, _FALSE, _MISSED = range(4)  # Columns: expected counts. A multiclass mistake is `_FALSE`.
_METRICS = ("accuracy", "precision", "recall")
_LEAST_DROP, _LEAST_GROWTH = 0.02, 0.2  # Of the metric, and of its shortfall from 1.
_SURE = 4.0  # Standard deviations of real labels, which scatter more than their expectations do.


def expected_counts(calibration: Calibration, classes: Array, cells: Array, binary: bool) -> Array:
    """The columns, for each entry of `Cells`."""
    p, flag = calibration.chances(classes, cells), cells & 1
    return np.array([flag | binary, p * flag, (1 - p) * flag, p * (1 - flag) * binary])


def _shortfalls(sums: Array, binary: bool) -> tuple[Array, Array]:
    """For each metric, 1 minus it, and the count behind it."""
    every, caught, false, missed = np.moveaxis(sums, -1, 0)
    wrong = np.stack([false + missed, false, missed][: 3 if binary else 1], -1)
    among = np.stack([every, caught + false, caught + missed][: 3 if binary else 1], -1)
    return ratio(wrong, among), among


class EstimatedDrop(Vigil):
    alert = "ModelEstimatedDrop"

    def study(self, edition: Any, tick: int, ticks: Array, counts: Array, binary: bool) -> None:
        """From the expected counts of the baseline's own predictions, by tick."""
        if not counts[:, _ALL].any():
            self.learn(edition, {})
            return
        usual = _shortfalls(counts.sum(axis=0), binary)[0]
        shortfall, n = _shortfalls(rolling(ticks, counts), binary)
        beyond = np.nan_to_num(shortfall - usual - np.sqrt(ratio(usual * (1 - usual) + 0 * n, n)))
        allowed = 1.3 * own_swings(ticks, beyond) + np.maximum(_LEAST_DROP, _LEAST_GROWTH * usual)
        norms = {"tick": tick, "width": 4, "density": density(ticks)}
        self.learn(edition, norms | {"usual": usual, "allowed": allowed, "binary": binary})

    def excess(self, sums: Array) -> Array:
        (shortfall, n), usual = _shortfalls(sums, self.norms["binary"]), self.norms["usual"]
        chance = _SURE * np.sqrt(ratio(np.maximum(usual * (1 - usual), shortfall * (1 - shortfall)), n))
        return (shortfall - usual) / np.hypot(self.norms["allowed"][:, None], chance)

    def describe(self, sums: Array, excess: Array) -> tuple[str, str, dict[str, Any]]:
        worst = int(excess.argmax())
        value = 1 - float(_shortfalls(sums, self.norms["binary"])[0][worst])
        metric, usual = _METRICS[worst], 1 - float(self.norms["usual"][worst])
        fall = f"{words.share(value)}, down from {words.share(usual)}"
        return (
            f"{self._model}: going by its scores, {metric} is {fall}.",
            f"Estimated from {words.count(sums[_ALL], 'prediction')}, before their labels.",
            {"estimated": metric, "value": value, "baseline": usual},
        )

    def all_clear(self) -> str:
        return f"{self._model}: estimated quality is back at its baseline."
