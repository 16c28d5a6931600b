"""Findings that describe a drop without naming its source. Row 0 is the baseline, and row 1 the present."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from monitor.alerts import words
from monitor.export.details import Finding
from monitor.insight import errors
from monitor.metrics import volume
from monitor.metrics.confusion import Confusion
from monitor.metrics.registry import METRICS, unseen_classes
from monitor.metrics.view import View

FEWEST = 100


def finding(kind: str, text: str, **figures: Any) -> Finding:
    plain = {
        name: value.item() if isinstance(value, np.generic) else value for name, value in figures.items()
    }
    return Finding(kind=kind, text=text, figures=plain)


def apart(before: float, now: float, n_before: float, n_now: float, sure: float = 5) -> bool:
    """Whether two shares differ by more than chance."""
    if not (n_before > 0 and n_now > 0):
        return False
    variance = max(before * (1 - before), now * (1 - now)) * (1 / n_before + 1 / n_now) + 1 / n_now**2
    return (now - before) ** 2 > sure**2 * variance


def coverage(view: View, span: int) -> Iterator[Finding]:
    """Over a stretch that is short beside the labels' delay, coverage only follows the traffic's rhythm."""
    (before, now), made = volume.coverage(view), view.sum("predictions")
    slow = np.nanmax([*volume.delay(view, 0.95), 0]) * 1e6 > span / 4
    if not slow and apart(before, now, *made) and max(before, now) > 1.5 * min(before, now):
        text = f"Labels now cover {words.share(now, 2)} of predictions (baseline {words.share(before, 2)})."
        yield finding("coverage", text, baseline=before, value=now)


def class_balance(view: View) -> Iterator[Finding]:
    c = view.part(Confusion)
    before, now = c.actual / c.total[:, None]
    code = 1 if view.model.task == "binary" else int((now - before).argmax())
    odds = now[code] * (1 - before[code]), before[code] * (1 - now[code])
    if apart(before[code], now[code], *view.sum("pairs")) and max(odds) > 1.5 * min(odds):
        name, shares = view.classes.names[code], [words.share(side[code], 2) for side in (now, before)]
        text = f"Class {name} is now {shares[0]} of the labels (baseline {shares[1]})."
        yield finding("class_balance", text, name=name, baseline=before[code], value=now[code])


def confused_pair(view: View) -> Iterator[Finding]:
    c, size = view.part(Confusion), len(view.classes)
    row, actual, predicted, weight = (column[c.cells.major != c.cells.minor] for column in c.cells)
    cells, place = np.unique(actual * size + predicted, return_inverse=True)
    rates = np.zeros((2, len(cells)))
    rates[row, place] = weight / c.actual[row, actual]
    # Against the same classes at their old rates, all made worse alike.
    share = c.actual[1, cells // size] / c.total[1]
    extra = share * (rates[1] - rates[0])
    if not extra.sum() > 0 or extra.max() < 0.35 * extra.sum():
        return
    worst = int(extra.argmax())
    (a, p), (before, now) = divmod(int(cells[worst]), size), rates[:, worst]
    others = (share @ rates[1] - share[worst] * now) / max(share @ rates[0] - share[worst] * before, 1e-9)
    counts = c.actual[:, a] * view.sum("pairs") / c.total
    if now > before * others and apart(min(before * max(others, 1), 1), now, counts[0], counts[1], sure=3):
        names, shares = view.classes.names, [words.share(rate, 2) for rate in (now, before)]
        text = f"{names[a]} is now taken for {names[p]} in {shares[0]} of its cases (baseline {shares[1]})."
        yield finding("confusion", text, actual=names[a], predicted=names[p], baseline=before, value=now)


def bias_or_variance(view: View) -> Iterator[Finding]:
    bias, variance = METRICS["bias"].value(view), METRICS["error_variance"].value(view)
    by_bias, by_variance = bias[1] ** 2 - bias[0] ** 2, variance[1] - variance[0]
    lean, size = np.diff(np.abs(bias))[0], np.diff(METRICS["mae"].value(view))[0]
    if by_bias > 0 and (by_bias > by_variance or lean > 0.7 * size):
        text = f"Predictions run {'high' if bias[1] > 0 else 'low'}: the bias is {words.number(bias[1])}"
        yield finding("bias", f"{text} (baseline {words.number(bias[0])}).", baseline=bias[0], value=bias[1])
    elif by_variance > 0:
        before, now = np.sqrt(variance)
        text = f"Errors scatter more, rather than lean one way: their sd is {words.number(now)}"
        yield finding("variance", f"{text} (baseline {words.number(before)}).", baseline=before, value=now)


def few_or_many(view: View) -> Iterator[Finding]:
    sides = [errors.sizes(view, row) for row in (0, 1)]
    if not all(len(size) for size, _ in sides):
        return
    large = sides[0][0][sides[0][1].cumsum().searchsorted(0.99)]
    rise, by_large = (np.diff([(z * s) @ (z > limit) for z, s in sides])[0] for limit in (-1, large))
    share = sides[1][1] @ (sides[1][0] > large)
    medians = [z[s.cumsum().searchsorted(0.5)] for z, s in sides]
    ordinary = [z[s.cumsum().searchsorted(s @ (z <= large) / 2)] for z, s in sides]  # The others' median.
    if by_large > 0.7 * rise > 0 and share < 0.4 and ordinary[1] <= 1.3 * ordinary[0]:
        text = f"A few large errors do the damage: {words.share(share, 2)} are over {words.number(large, 2)}"
        yield finding("large_errors", f"{text} (baseline 1%).", value=share, over=large)
    elif medians[1] > 1.1 * medians[0]:
        before, now = (words.number(median, 2) for median in medians)
        text = f"Most errors have grown, not just a few: the median one is {now} (baseline {before})."
        yield finding("many_errors", text, baseline=medians[0], value=medians[1])


def no_better_than_a_constant(view: View) -> Iterator[Finding]:
    if view.sum("pairs")[1] < FEWEST or unseen_classes(view):
        return
    if view.model.task == "regression":
        if (r2 := METRICS["r2"].value(view)[1]) <= 0:
            text = f"It does no better than always predicting the mean (R² {words.number(r2, 2)})."
            yield finding("no_skill", text, value=r2)
    elif (
        (accuracy := view.part(Confusion).accuracy()[1])
        <= (limit := view.part(Confusion).majority_accuracy()[1])
        < 1
    ):
        text = (
            f"Its accuracy, {words.share(accuracy)}, is no better than always answering the commonest class"
        )
        yield finding("no_skill", f"{text} ({words.share(limit)}).", value=accuracy, majority=limit)
