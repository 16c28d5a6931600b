"""Describes each chart for assets/pages.js to draw. None stands for a chart with nothing in it."""

import itertools
import statistics
from collections.abc import Sequence
from typing import Any

from monitor.alerts import words
from monitor.alerts.transition import Transition
from monitor.export.details import Band, Curves, ErrorSpread, History, Numbers, ThresholdValue
from monitor.pages.figures import Reading, Worth
from monitor.times import SECOND

Chart = dict[str, Any]
Incident = tuple[Transition, int | None]  # With its end.
_SHARE = {"share": True}
_SQUARE = {"x_format": _SHARE, "y_format": _SHARE, "x_range": (0, 1), "y_range": (0, 1.02)}


def _chart(x: Sequence[float | None], y: Numbers, **more: Any) -> Chart | None:
    if all(value is None for value in y):
        return None
    blank = dict.fromkeys(("lower", "upper", "baseline", "mark", "best"))
    return {"x": list(x), "y": y, "x_format": {}, "y_format": {}, "incidents": [], **blank, **more}


def _line(x: Numbers, y: Numbers, **more: Any) -> Chart | None:
    points = [(a, b) for a, b in zip(x, y, strict=True) if a is not None and b is not None]
    points.sort(key=lambda point: point[0])
    return _chart([a for a, _ in points], [b for _, b in points], **more)


def _in(unit: str) -> dict[str, str]:
    return {"sign": words.SIGNS.get(unit.strip().lower(), "")}


def _over_time(
    history: History, band: Band | None, incidents: Sequence[Incident], **more: Any
) -> Chart | None:
    if not band or not history["start"]:
        return None
    starts, step = history["start"], history["step"]
    pairs = [count or 0 for count in history["metrics"]["pairs"]["value"]]
    # The last stretch may have only begun, and its few pairs would draw a cliff where people look first.
    shown = len(starts) - (pairs[-1] < statistics.median(pairs) / 2)
    middles = [start + step / 2 for start in starts[:shown]]
    spans = [
        (began.time / SECOND, starts[-1] + step if end is None else end / SECOND) for began, end in incidents
    ]
    bounds = {"lower": band["lower"][:shown], "upper": band["upper"][:shown]}
    return _chart(middles, band["value"][:shown], x_format={"time": True}, incidents=spans, **bounds, **more)


def metric(history: History, reading: Reading, incidents: Sequence[Incident]) -> Chart | None:
    band, style = history["metrics"].get(reading.metric.name), {"share": reading.metric.unit == "ratio"}
    return _over_time(history, band, incidents, y_format=style, baseline=reading.baseline)


def outcome(history: History, worth: Worth, incidents: Sequence[Incident]) -> Chart | None:
    band = history["outcomes"].get(worth.outcome.name)
    return _over_time(history, band, incidents, y_format=_in(worth.outcome.unit))


def roc(curves: Curves) -> Chart | None:
    x, y = [0.0, *curves["false_positive_rate"]], [0.0, *curves["recall"]]
    return _line(x, y, **_SQUARE, diagonal=True)


def precision_recall(curves: Curves) -> Chart | None:
    return _line(curves["recall"], curves["precision"], **_SQUARE)


def by_threshold(values: ThresholdValue, unit: str, current: float) -> Chart | None:
    marks = {"mark": current, "best": values["best"]}
    return _line(values["threshold"], values["total"], x_range=(0, 1), y_format=_in(unit), **marks)


def errors(spread: ErrorSpread) -> Chart | None:
    bars = list(itertools.pairwise(edge or 0.0 for edge in spread["edges"]))
    if len(bars) < 2:
        return None
    names = [f"{words.number(low)} to {words.number(high)}" for low, high in bars]
    names[0], names[-1] = f"below {words.number(bars[0][1])}", f"above {words.number(bars[-1][0])}"
    middles = [(low + high) / 2 for low, high in bars]
    return _chart(middles, spread["shares"], y_format=_SHARE, bars=True, names=names, mark=0)
