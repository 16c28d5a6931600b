"""The distribution of a regression model's errors."""

from collections.abc import Iterator

import numpy as np

from monitor.columns import Array, Columns
from monitor.metrics.regression import log_bin_edges, log_bins
from monitor.metrics.view import View
from monitor.windows.sums import Addend

_PER_OCTAVE = 8


def collect(pairs: Columns) -> Iterator[Addend]:
    major, minor, _ = log_bins(pairs["prediction"] - pairs["label"], _PER_OCTAVE)
    yield Addend({"errors": pairs["weight"]}, minor, major, by_segment=False)


def distribution(view: View, row: int) -> tuple[Array, Array, Array]:
    """Each bin's lower and upper edge and its share, from low errors to high."""
    rows, major, minor, weight = view.totals.histogram("errors")
    own = (rows == row) & (weight > 0)
    edge, width = log_bin_edges(major[own], minor[own], _PER_OCTAVE)
    return np.minimum(edge, edge + width), np.maximum(edge, edge + width), weight[own] / weight[own].sum()


def sizes(view: View, row: int) -> tuple[Array, Array]:
    """Absolute errors in order, and their shares."""
    low, high, share = distribution(view, row)
    size = np.abs(low + high) / 2
    return np.sort(size), share[size.argsort()]
