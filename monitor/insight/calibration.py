"""What each score turned out to mean in the baseline."""

from dataclasses import dataclass, field

import numpy as np

from monitor.columns import Array
from monitor.insight.cells import CELLS, FLAGS, LOGITS
from monitor.metrics.confusion import Confusion
from monitor.metrics.measures import Measures
from monitor.metrics.registry import unseen_classes
from monitor.metrics.scores import Ranking, blurred
from monitor.metrics.view import View, ratio

FEWEST_PAIRS, FEWEST_OF_A_KIND = 200, 20


@dataclass
class Calibration:
    withheld: str = ""  # Why there are no estimates, as the end of a sentence.
    pairs: float = 0
    table: Array = field(default_factory=lambda: np.empty((0, CELLS), np.float32))  # By class and cell.
    support: tuple[int, int] = (0, CELLS)  # The lowest and highest cell that had labels.
    corrections: dict[str, list[float]] = field(default_factory=dict)  # By outcome's digest, then by flag.

    def chances(self, classes: Array, cells: Array) -> Array:
        """A class that the baseline did not know is taken at its word."""
        known = self.table[classes.clip(max=len(self.table) - 1), cells]
        return np.where(classes < len(self.table), known, _AS_GIVEN[cells])


def _sigmoid(logits: Array) -> Array:
    return 1 / (1 + np.exp(-logits.clip(-30, 30)))


_AS_GIVEN = np.where(np.arange(CELLS) < 2, 0, _sigmoid(LOGITS))


def selective(view: View) -> Array:
    """For each row, whether the class predicted changes the odds of a label, with no weight to undo that."""
    labelled, made = view.part(Confusion).predicted, view.sum("predictions")[:, None]
    if view.model.task == "binary":
        shares = ratio(view.sum("positives")[:, None], made)
        labelled, total = labelled[:, 1:], labelled.sum(axis=1, keepdims=True)
    else:
        row, code, cell, count = view.totals.histogram("cells")
        shares, total = np.zeros(labelled.shape), labelled.sum(axis=1, keepdims=True)
        np.add.at(shares, (row, code), count * (cell & 1))
        shares = ratio(shares, shares.sum(axis=1, keepdims=True))
    seen, pairs = ratio(labelled, total), view.sum("pairs")[:, None]
    odds = seen * (1 - shares), shares * (1 - seen)
    apart = np.maximum(*odds) > 2 * np.minimum(*odds)
    sure = (seen - shares) ** 2 * pairs > 16 * np.maximum(shares * (1 - shares), seen * (1 - seen))
    has_default = view.model.labels.default is not None and not view.model.labels.observed_when
    return (apart & sure).any(axis=1) & (not view.model.labels.weight and not has_default)


def _obstacle(view: View) -> str:
    scored, confusion = view.part(Ranking).weight[0], view.part(Confusion)
    pairs = view.sum("pairs")[0] * scored / max(confusion.total[0], 1e-300)
    if not scored:
        return "the baseline's predictions have no scores or probabilities"
    if unseen_classes(view):
        return "some predictions can never get a label (`observed_when`), and no `weight` makes up for them"
    if pairs < FEWEST_PAIRS or pairs * (1 - confusion.majority_accuracy()[0]) < FEWEST_OF_A_KIND:
        return "the baseline has too few labels, or too few outside its commonest class"
    _, _, minor, weight = view.totals.histogram("hits")
    if (
        view.model.task == "binary"
        and blurred(view, np.zeros(CELLS, int), np.bincount(minor >> 1, weight, CELLS))[0] > 0.25
    ):
        return "the scores lie too close together to be calibrated"
    if selective(view)[0]:
        return "whether a prediction gets a label depends on what it said; give `labels.weight`"
    return ""


def calibrate(view: View, measures: Measures) -> Calibration:
    """`view` has one row: the baseline."""
    if obstacle := _obstacle(view):
        return Calibration(obstacle)
    _, code, minor, weight = view.totals.histogram("hits")
    counts = np.zeros((len(view.classes), CELLS, 2))
    unit = view.weight[0] / view.sum("pairs")[0]
    counts[code, minor >> 1, minor & 1] = weight.clip(min=0) / unit
    used = np.flatnonzero(counts.any(axis=(0, 2)))
    if view.model.task == "multiclass":  # A probability of 0 is not stored.
        ranking = view.part(Ranking)
        every = np.column_stack([ranking.negatives[0], ranking.positives[0]]) / unit
        counts[:, 0] += (every - counts.sum(axis=1)).clip(min=0)
    table = np.array([_fit(cells.sum(axis=1), cells[:, 1]) for cells in counts], np.float32)
    found = Calibration("", view.sum("pairs")[0], table, (int(used[0]), int(used[-1])))
    for worth in measures.outcomes.values():
        found.corrections[worth.digest] = _correction(view, found, worth.stat("swung"))
    return found


def _fit(n: Array, hits: Array) -> Array:
    """The simplest curve that the labels allow, by BIC: the scores as given, a line in logits, a spline."""
    n, hits, zeros = np.append([0, 0], n[2:]), np.append([0, 0], hits[2:]), ratio(hits[:2], n[:2])
    curves = [(_AS_GIVEN.clip(1e-9, 1 - 1e-9), 0)]
    if min(hits.sum(), (n - hits).sum()) >= FEWEST_OF_A_KIND / 2:
        share = (hits / hits.sum() + (n - hits) / (n - hits).sum()).cumsum() / 2
        for knots in (0, 2, 6):
            places = LOGITS[share.searchsorted(np.linspace(0, 1, knots + 2)[1:-1])]
            line = [np.ones(CELLS), LOGITS, *((LOGITS - place).clip(min=0) for place in np.unique(places))]
            for columns in (line, [*line, FLAGS]):
                curves.append((_logistic(np.column_stack(columns), n, hits), len(columns)))

    def cost(curve: tuple[Array, int]) -> float:
        p, parameters = curve
        return parameters * np.log(max(n.sum(), 1)) / 2 - hits @ np.log(p) - (n - hits) @ np.log1p(-p)

    return np.append(np.nan_to_num(zeros), min(curves, key=cost)[0][2:])


def _logistic(design: Array, n: Array, hits: Array) -> Array:
    """Newton's method, with a slight ridge for classes that the score tells apart without fail."""
    used, weights, ridge = n > 0, np.zeros(design.shape[1]), 0.01
    x, n, hits = design[used], n[used], hits[used]
    for _ in range(30):
        p = _sigmoid(x @ weights)
        curvature = (x.T * (n * p * (1 - p))) @ x + ridge * np.eye(len(weights))
        weights += (step := np.linalg.solve(curvature, x.T @ (hits - n * p) - ridge * weights))
        if np.abs(step).max() < 1e-6:
            break
    return _sigmoid(design @ weights)


def _correction(view: View, calibration: Calibration, stat: str) -> list[float]:
    """Scores know nothing of amounts. Where, say, frauds were the larger payments, the estimate is scaled."""
    _, code, minor, swing = view.totals.histogram(stat)
    chance, flag = calibration.chances(code, minor >> 1), minor >> 1 & 1
    expected = np.bincount(flag, swing * chance, 2)
    excess = np.bincount(flag, swing * (minor & 1), 2) - expected
    _, code, minor, squares = view.totals.histogram(f"{stat}²")
    noise = np.bincount(
        minor >> 1 & 1, squares * (calibration.chances(code, minor >> 1) - (minor & 1)) ** 2, 2
    )
    trusted = (1 - ratio(2 * noise, excess**2)).clip(min=0)
    return np.nan_to_num(1 + trusted * ratio(excess, expected), nan=1).clip(0.1, 10).tolist()
