"""How many predictions and pairs there are, and how long labels take."""

from collections.abc import Iterator

import numpy as np

from monitor.columns import Array, Columns
from monitor.config.model import Model
from monitor.metrics.view import View, ratio
from monitor.times import SECOND
from monitor.windows.sums import Addend

_PER_OCTAVE = 8


def collect_predictions(model: Model, predictions: Columns) -> Iterator[Addend]:
    terms = {"predictions": np.ones(len(predictions["at"]))}
    if model.task == "binary":
        terms["positives"] = predictions["prediction"]
    if model.labels.observed_when:
        terms["observed"] = predictions["observed"]
    yield Addend(terms)


def collect_pairs(model: Model, pairs: Columns) -> Iterator[Addend]:
    ones = np.ones(len(pairs["at"]))
    yield Addend({"pairs": ones})
    if model.labels.weight:
        yield Addend({"weight": pairs["weight"], "weightless": pairs["weight"] == 0})
    seconds = (pairs["at"] - pairs["time"]) / SECOND
    yield Addend(
        {"delay": ones}, np.rint(np.log2(1 + seconds) * _PER_OCTAVE).astype(np.int64), by_segment=False
    )


def coverage(view: View) -> Array:
    """Absent until a window or segment that was added later has seen both sides of its pairs."""
    share = np.minimum(ratio(view.sum("pairs"), view.sum("predictions")), 1)
    return np.where(view.clock - view.length >= view.since, share, np.nan)


def delay(view: View, share: float) -> Array:
    """The seconds within which this share of the pairs came, to within 5%."""
    row, _, bins, count = view.totals.histogram("delay")
    if not len(row):
        return np.full(view.totals.size, np.nan)
    total = view.totals.by_row(row, count)
    reached = count.cumsum().searchsorted(total.cumsum() - (1 - share) * total).clip(max=len(row) - 1)
    return np.where(total > 0, np.exp2(bins[reached] / _PER_OCTAVE) - 1, np.nan)
