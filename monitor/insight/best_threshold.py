"""What a binary model's outcomes would have been at other thresholds, and which is worth most."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.alerts import words
from monitor.columns import Array, Columns, length
from monitor.export.series import Family, Samples
from monitor.insight.calibration import selective
from monitor.insight.cells import shortened
from monitor.metrics.confusion import Confusion
from monitor.metrics.gauges import Gauges
from monitor.metrics.measures import Measures
from monitor.metrics.outcomes import Worth, bounded
from monitor.metrics.registry import unseen_classes
from monitor.metrics.scores import Ranking, bin_edges, score_bins
from monitor.metrics.view import View, ratio
from monitor.windows.sums import Addend

_LABELS = ("window", "outcome", "unit")
BEST = Family(
    "model_best_threshold",
    "The threshold at which the outcome would have been best. Absent where the gain is within noise.",
    _LABELS,
)
GAIN = Family(
    "model_best_threshold_gain_per_day",
    "How much better the outcome would have been at that threshold, a day. Of labelled pairs only.",
    _LABELS,
    "outcome",
)
_SHIFT = 1  # Thresholds are tried at every other edge of the score bins: 1/64 of a logit apart.
_SURE = 3.0  # Standard deviations, as the best of many thresholds is partly luck.


def tunable(measures: Measures) -> list[Worth]:
    """The outcomes that depend on both the decision and the truth."""
    outcomes = measures.outcomes.values() if measures.model.task == "binary" else ()
    return [w for w in outcomes if w.side("value") == "pairs" and "prediction" in w.formulas["value"].inputs]


def collect(measures: Measures, pairs: Columns) -> Iterator[Addend]:
    """By score, decision and label: what the other decision would have added."""
    if "score" not in pairs or not (outcomes := tunable(measures)):
        return
    scored, label = ~np.isnan(pairs["score"]), pairs["label"].astype(np.int64)
    flipped = measures.for_formulas(pairs) | {"prediction": 1.0 - pairs["prediction"]}
    terms: dict[str, Array] = {}
    for worth in outcomes:
        change = (
            bounded(worth.formulas["value"].evaluate(flipped, length(pairs))) - pairs[f"value:{worth.name}"]
        )
        counted = scored & worth.counted(pairs, "value")
        known = counted & ~np.isnan(change)
        change = np.where(known, change, 0) * pairs["weight"]
        terms |= {worth.stat("flip"): shortened(change), worth.stat("flip²"): shortened(change * change)}
        if (unknown := counted & ~known).any():
            yield Addend({worth.stat("unflipped"): unknown * pairs["weight"]}, label, by_segment=False)
    bins = score_bins(np.where(scored, pairs["score"], 0.5)) >> _SHIFT
    yield Addend(terms, 4 * bins + 2 * pairs["prediction"].astype(np.int64) + label, by_segment=False)


class Advice(NamedTuple):
    thresholds: Array
    changes: Array  # To the outcome's total.
    best: float = np.nan
    gain: float = np.nan
    why_not: str = ""


def _obstacle(view: View, worth: Worth, row: int) -> str:
    confusion = view.part(Confusion)
    if unseen_classes(view) or view.part(selective)[row]:
        return "the model's decisions decide which labels exist"
    if not confusion.actual[row].all() or (confusion.predicted[row, 1] and not confusion.right[row, 1]):
        return "the window's labels lack a class, or confirm none of the flagged"
    if view.part(Ranking).sound[row] != 0:
        return "the scores lie too close together"
    rows, _, label, unknown = view.totals.histogram(worth.stat("unflipped"))
    if ((rows == row) & (unknown > 0.05 * confusion.actual[row, label])).any():
        return "for many events the outcome has no value under the other decision"
    return ""


def _by_threshold(view: View, stat: str, row: int, bins: Array) -> Array:
    """The sum over the decisions that each threshold would have changed."""
    rows, _, minor, values = view.totals.histogram(stat)
    minor, values = minor[rows == row], values[rows == row]
    place = bins.searchsorted(minor >> 2, "right")
    passed, flagged = (np.bincount(place, values * (minor >> 1 & 1 == k), len(bins) + 1) for k in (0, 1))
    return (passed.sum() - passed.cumsum() + flagged.cumsum())[:-1]


def advise(view: View, worth: Worth, row: int) -> Advice:
    rows, _, minor, squares = view.totals.histogram(worth.stat("flip²"))
    minor, squares, none = minor[rows == row], squares[rows == row], np.empty(0)
    if not len(minor):
        return Advice(none, none, why_not="the window has no labelled scores")
    if obstacle := _obstacle(view, worth, row):
        return Advice(none, none, why_not=obstacle)
    bins = np.append(np.unique(minor >> 2), (minor[-1] >> 2) + 1)
    changes = _by_threshold(view, worth.stat("flip"), row, bins)
    gains = changes * (1 if worth.outcome.better == "higher" else -1)
    # A run of small wins is luck if one rare, large loss would have undone it.
    typical = ratio(np.bincount(minor & 1, squares, 2), view.part(Confusion).actual[row]).max()
    noise = np.sqrt(_by_threshold(view, worth.stat("flip²"), row, bins).clip(min=0) + 4 * typical)
    thresholds, best = bin_edges(bins << _SHIFT), int(gains.argmax())
    if not (gains > _SURE * noise).any():
        return Advice(thresholds, changes, why_not="no other threshold does better by more than chance")
    return Advice(thresholds, changes, float(thresholds[best]), float(gains[best]))


def sentence(advice: Advice, worth: Worth, days: float) -> str:
    if advice.why_not:
        return f"No advice: {advice.why_not}."
    gain, over = (advice.gain / days, "a day") if days > 0 else (advice.gain, "so far")
    amount = words.amount(words.rounded(gain), worth.outcome.unit)
    threshold = words.rounded(advice.best, 3) if advice.best < 0.5 else 1 - words.rounded(1 - advice.best, 3)
    better = f"{worth.name} would be {amount} better {over}, on the labelled predictions alone"
    return f"At a threshold of {threshold:.12g}, {better}."


def samples(gauges: Gauges) -> Iterator[Samples]:
    for worth in tunable(gauges.measures):
        best, gain = np.array([advise(gauges.view, worth, row)[2:4] for row in range(len(gauges.windows))]).T
        names = ("outcome", worth.name), ("unit", worth.outcome.unit)
        yield gauges.of_totals(BEST, best, *names)
        yield gauges.of_totals(GAIN, gain / worth.days(gauges.view), *names)
