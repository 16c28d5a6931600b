"""The curves that pages draw."""

from collections.abc import Iterable

import numpy as np

from monitor.columns import Array
from monitor.export.details import Band, Curves, ErrorSpread, FeatureSpread, History, Numbers, ThresholdValue
from monitor.insight import best_threshold, bounds, errors
from monitor.insight.features import Features
from monitor.metrics.measures import Measures
from monitor.metrics.outcomes import Worth
from monitor.metrics.registry import metrics_of, unseen_classes
from monitor.metrics.scores import Ranking, bin_edges
from monitor.metrics.view import View
from monitor.times import SECOND
from monitor.windows import tally
from monitor.windows.groups import TOTAL
from monitor.windows.window import Window
from monitor.windows.windows import Windows

_POINTS, _BARS, _STRETCHES, _PAIRS_A_STRETCH = 200, 31, 60, 250


def numbers(values: Array | Iterable[float]) -> Numbers:
    return [value if value - value == 0 else None for value in np.asarray(values, np.float64).tolist()]


def _band(values: Array, lower: Array, upper: Array) -> Band:
    return Band(value=numbers(values), lower=numbers(lower), upper=numbers(upper))


def history(measures: Measures, windows: Windows, window: Window, pairs: float, clock: int) -> History:
    """Steps are joined until a stretch has enough pairs to mean something, down to a dozen stretches."""
    source = windows.trend if windows.trend and not window.length else window
    held = [number for number in source.buckets.numbers() if number * source.step < clock]
    if not held:
        return History(start=[], step=source.step / SECOND, metrics={}, outcomes={})
    join = -(-len(held) // int(np.clip(pairs // _PAIRS_A_STRETCH, 12, _STRETCHES)))
    stretches: dict[int, list[tally.Tally]] = {}
    for number in held:
        stretches.setdefault((number - held[0]) // join, []).append(
            source.buckets.get(number).of_group(TOTAL)
        )
    for stretch in list(stretches):  # An empty stretch after a full one breaks the line.
        if stretch + 1 < max(stretches):
            stretches.setdefault(stretch + 1, [])
    order = np.array(sorted(stretches))
    starts, step = (held[0] + order * join) * source.step, join * source.step
    totals = windows.totals([tally.merge(stretches[stretch]) for stretch in order.tolist()])
    ends = np.minimum(starts + step, clock)
    view = measures.stretches(totals, ends, ends - starts)
    found = History(start=(starts / SECOND).tolist(), step=step / SECOND, metrics={}, outcomes={})
    for metric in metrics_of(measures.model):
        values = metric.value(view)
        found["metrics"][metric.name] = _band(values, *bounds.of_metric(view, metric, values))
    for name, worth in measures.outcomes.items():
        figure = "projected_per_day"
        found["outcomes"][name] = _band(worth.figure(view, figure), *bounds.of_outcome(view, worth)[figure])
    return found


def _thinned(progress: Array) -> Array:
    """Some positions, evenly spaced by how far a curve has come."""
    marks = progress.searchsorted(np.linspace(progress[0], progress[-1], _POINTS))
    return np.union1d(marks.clip(max=len(progress) - 1), [len(progress) - 1])


def curves(view: View, row: int) -> Curves | None:
    if view.model.task != "binary" or unseen_classes(view):
        return None
    ranking = view.part(Ranking)
    own = (ranking.curve == row).nonzero()[0][::-1]
    caught, false = ranking.positive[own].cumsum(), ranking.negative[own].cumsum()
    if not (len(own) and caught[-1] > 0 and false[-1] > 0):
        return None
    shown = _thinned(caught / caught[-1] + false / false[-1])
    return Curves(
        threshold=numbers(bin_edges(ranking.bin[own][shown])),
        recall=numbers(caught[shown] / caught[-1]),
        false_positive_rate=numbers(false[shown] / false[-1]),
        precision=numbers(caught[shown] / (caught + false)[shown]),
    )


def threshold_value(view: View, worth: Worth, row: int) -> ThresholdValue:
    advice = best_threshold.advise(view, worth, row)
    shown = np.empty(0, np.int64)
    if len(advice.thresholds):
        travelled = np.abs(np.diff(advice.changes, prepend=advice.changes[0])).cumsum()
        shown = _thinned(advice.thresholds + travelled / max(travelled[-1], 1e-300))
        shown = np.union1d(shown, (advice.thresholds == advice.best).nonzero()[0])
    return ThresholdValue(
        threshold=numbers(advice.thresholds[shown]),
        total=numbers(worth.figure(view, "total")[row] + advice.changes[shown]),
        best=numbers([advice.best])[0],
        advice=best_threshold.sentence(advice, worth, worth.days(view)[row]),
    )


def error_spread(view: View, row: int) -> ErrorSpread | None:
    low, high, share = errors.distribution(view, row)
    if not len(share):
        return None
    below = share.cumsum()
    reach = max(abs(low[below.searchsorted(0.005)]), abs(high[below.searchsorted(0.995)])) or 1.0
    edges = np.linspace(-reach, reach, _BARS + 1)
    steps = np.column_stack([low, high]).ravel(), np.column_stack([below - share, below]).ravel()
    return ErrorSpread(edges=numbers(edges), shares=numbers(np.diff([0, *np.interp(edges[1:-1], *steps), 1])))


def feature_spreads(features: Features, window: str) -> dict[str, FeatureSpread]:
    found = {}
    for name, shift in features.shifts(features.by_name[window].total):
        if shift.rows.all():
            shown = np.flatnonzero(shift.counts.any(axis=0))
            before, now = (shift.counts / shift.rows[:, None])[:, shown]
            bars = np.array(features.bar_names(name, shift), object)[shown].tolist()
            found[name] = FeatureSpread(bars=bars, baseline=numbers(before), now=numbers(now))
    return found
