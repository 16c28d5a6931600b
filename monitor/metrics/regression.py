"""Metrics of numeric errors. The error is prediction − label."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from monitor.columns import Array, Columns
from monitor.metrics.view import Facts, View, ratio
from monitor.windows.sums import Addend
from monitor.windows.tally import exact_product

_PER_OCTAVE = 60  # Any more, and the largest floats would pass the last bin.
_NMAE_TOLERANCE = 0.005


def log_bins(values: Array, per_octave: int) -> tuple[Array, Array, Array]:
    """The major and minor bin of signed numbers, in their order, and how far out in its bin each one lies."""
    fraction, exponent = np.frexp(np.abs(values))
    steps = (2 * fraction - 1) * per_octave
    whole = np.floor(steps)
    magnitude = np.where(
        values == 0, 0, (exponent.astype(np.int64) + 1074) * per_octave + whole.astype(np.int64)
    )
    major, minor = np.divmod(np.where(values < 0, -magnitude, magnitude) + (1 << 17), 1 << 9)
    return major, minor, np.where(values == 0, 0, steps - whole)


def log_bin_edges(major: Array, minor: Array, per_octave: int) -> tuple[Array, Array]:
    """Each bin's edge nearest to zero, and its width, signed away from zero."""
    signed = (major << 9) + minor - (1 << 17)
    exponent, step = np.divmod(np.abs(signed), per_octave)
    width = np.sign(signed) * np.ldexp(1 / per_octave, (exponent - 1075).astype(np.int32))
    return width * (per_octave + step), width


def moments(name: str, values: Array, weight: Array | None) -> dict[str, list[Array]]:
    """The weighted values and their squares, with no rounding, so that a variance survives any offset."""
    first = [values] if weight is None else exact_product(weight, values)
    return {name: first, f"{name}²": [term for part in first for term in exact_product(part, values)]}


def collect(pairs: Columns, facts: Facts, weighted: bool) -> Iterator[Addend]:
    label, prediction, weight = pairs["label"], pairs["prediction"], pairs["weight"]
    error, size = prediction - label, np.abs(label)
    absolute, nonzero, both = np.abs(error), label != 0, size + np.abs(prediction)
    loggable = (label > -1) & (prediction > -1)
    with np.errstate(all="ignore"):
        losses = {
            "|error|": absolute,
            "|label|": size,
            "relative": np.where(nonzero, np.minimum(absolute / size, 1e200), 0),
            "zero_labels": ~nonzero,
            "symmetric": np.where(both > 0, 2 * absolute / both, 0),
            "log_error²": np.where(loggable, (np.log1p(prediction) - np.log1p(label)) ** 2, 0),
            "unloggable": ~loggable,
        }
    yield Addend({name: weight * loss for name, loss in losses.items()})
    for name, values in (("label", label), ("error", error)):
        yield Addend(moments(name, values, weight if weighted else None))
    if facts.anchor is None:
        facts.anchor = float(np.median(np.concatenate([label, prediction])))
    major, minor, within = log_bins(label - facts.anchor, _PER_OCTAVE)
    within = np.rint(within * 2.0**31) * 2.0**-31
    yield Addend({"labels": weight, "labels_within": weight * (1 + within)}, minor, major)


class Errors:
    def __init__(self, view: View) -> None:
        self._view, self._weight = view, "weight" if view.model.labels.weight else "pairs"

    def mean(self, stat: str) -> Array:
        return ratio(self._view.sum(stat), self._view.weight)

    @cached_property
    def _label_spread(self) -> Array:
        return self._view.totals.spread(self._weight, "label", "label²")

    def variance(self) -> Array:
        return ratio(self._view.totals.spread(self._weight, "error", "error²"), self._view.weight)

    def mape(self) -> Array:
        return ratio(self._view.sum("relative"), self._view.weight - self._view.sum("zero_labels"))

    def rmsle(self) -> Array:
        return np.where(self._view.sum("unloggable") == 0, np.sqrt(self.mean("log_error²")), np.nan)

    def nmse(self) -> Array:
        return ratio(self._view.sum("error²"), self._label_spread)

    def nmae(self) -> Array:
        """Each bin knows its own mean, so only the bin that holds the window's mean is in doubt."""
        totals = self._view.totals
        row, major, minor, weight = totals.histogram("labels")
        edge, width = log_bin_edges(major, minor, _PER_OCTAVE)
        centre = edge + width * (totals.histogram("labels_within").weight / weight - 1)
        mean = ratio(totals.by_row(row, weight * centre), totals.by_row(row, weight))[row]
        low, high = np.minimum(edge, edge + width), np.maximum(edge, edge + width)
        least = np.abs(centre - mean)
        holds = (low < mean) & (mean < high)
        most = ratio((high - centre) * (mean - low) + (centre - low) * (high - mean), high - low)
        doubt = totals.by_row(row, weight * np.where(holds, (most - least) / 2, 0))
        deviation = totals.by_row(row, weight * least) + doubt
        # `doubt` is the worst case, all of the bin at its two edges. An even spread is at the midpoint.
        sound = (self._label_spread > 0) & (doubt <= _NMAE_TOLERANCE * deviation)
        return np.where(sound, ratio(self._view.sum("|error|"), deviation), np.nan)
