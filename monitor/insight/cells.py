"""The sums that estimates are made from.

A cell is a class, a bin of the probability that it was given, and whether it was the class predicted. A
binary model has cells for its positive class only. Cell 0 of a class stands for a probability of 0.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.columns import Array, Columns, length, take
from monitor.metrics.measures import Measures
from monitor.metrics.outcomes import Side, Worth, bounded
from monitor.metrics.scores import probabilities
from monitor.windows.sums import Addend

_PER_LOGIT, _REACH = 12, 15
CELLS = 2 * (2 * _REACH * _PER_LOGIT + 1)
LOGITS = (np.arange(CELLS) // 2 - 0.5) / _PER_LOGIT - _REACH
FLAGS = np.arange(CELLS) & 1


class Cells(NamedTuple):
    """An entry for each row and each class that it gives a chance or predicts."""

    rows: Array
    classes: Array
    cells: Array
    chances: Array


def cells_of(events: Columns, binary: bool) -> Cells:
    if binary:
        scores = events.get("score", np.empty(0))
        rows = (~np.isnan(scores)).nonzero()[0]
        classes, chances = np.ones(len(rows), np.int64), scores[rows]
    else:
        matrix, codes, scored = probabilities(events)
        predicted = codes == events["prediction"][:, None]
        rows, columns = ((matrix > 0) | (predicted & scored[:, None])).nonzero()
        classes, chances = codes[columns], matrix[rows, columns]
    with np.errstate(divide="ignore"):
        bins = (np.log(chances / (1 - chances)) + _REACH) * _PER_LOGIT + 1
    bins = bins.clip(1, CELLS // 2 - 1).astype(np.int64) * (chances > 0)
    return Cells(rows, classes, 2 * bins + (events["prediction"][rows] == classes), chances)


def estimable(measures: Measures, worth: Worth) -> bool:
    """Its value needs the label, but nothing else that comes with it."""
    inputs = worth.formulas["value"].inputs
    return "label" in inputs and not (inputs.keys() - {"label"}) & measures.model.labels.fields.keys()


def collect(measures: Measures, side: Side, events: Columns) -> Iterator[Addend]:
    binary = measures.model.task == "binary"
    found = rows, classes, cells, _ = cells_of(events, binary)
    if not len(rows):
        return
    whole = binary and len(rows) == length(events)
    if side == "predictions":
        yield Addend({"cells": np.ones(len(rows))}, cells, classes, None if whole else rows, by_segment=False)
    else:
        cells = 2 * cells + (events["label"][rows] == classes)
        yield Addend({"hits": events["weight"][rows]}, cells, classes, None if whole else rows, False)

    deciding = slice(None) if binary else found.cells & 1 == 1
    terms: dict[str, Array | list[Array]] = {}
    for worth in (worth for worth in measures.outcomes.values() if estimable(measures, worth)):
        missed, hit = (_binary_values if binary else _multiclass_values)(measures, worth, events, found)
        missed, hit = bounded(missed), bounded(hit)
        known = ~np.isnan(hit - missed)
        swing = np.where(known, hit - missed, 0)[rows[deciding]]
        if side == "predictions":
            terms[worth.stat("swing")] = swing
            scored = np.zeros(length(events), bool)
            scored[rows[deciding]] = True
            known &= scored
            sums = {worth.stat("missed"): np.where(known, missed, 0), worth.stat("estimated"): known}
            yield Addend(sums, by_segment=False)
        else:
            swing *= events["weight"][rows[deciding]]
            terms |= {worth.stat("swung"): swing, worth.stat("swung²"): swing * swing}
    if terms and len(cells[deciding]):
        rounded = {name: shortened(np.asarray(values)) for name, values in terms.items()}
        yield Addend(rounded, cells[deciding], classes[deciding], None if whole else rows[deciding], False)


def shortened(values: Array) -> Array:
    """Seven digits are plenty for an estimate, and take fewer limbs to sum."""
    return (values.view(np.int64) + (1 << 28) & -1 << 29).view(np.float64)


def _binary_values(measures: Measures, worth: Worth, events: Columns, _: Cells) -> tuple[Array, Array]:
    """What each event is worth if its label is negative, and if it is positive."""
    seen, n, formula = measures.for_formulas(events), length(events), worth.formulas["value"]
    return formula.evaluate(seen | {"label": np.zeros(n)}, n), formula.evaluate(
        seen | {"label": np.ones(n)}, n
    )


def _multiclass_values(
    measures: Measures, worth: Worth, events: Columns, found: Cells
) -> tuple[Array, Array]:
    """What each event is worth if it is wrong, by the chances of the other classes, and if it is right."""
    formula, n = worth.formulas["value"], length(events)
    seen = {k: v for k, v in measures.for_formulas(events).items() if k.rpartition(":")[2] in formula.inputs}
    predicted = measures.classes.values()[events["prediction"]]
    others = found.cells & 1 == 0
    rows, chances = found.rows[others], found.chances[others]
    labels = {"label": measures.classes.values()[found.classes[others]]}
    values = formula.evaluate(take(seen, rows) | labels, len(rows))
    some_other = predicted + 1 if measures.model.ordered else np.full(n, b"\x01")
    missed = formula.evaluate(seen | {"label": some_other}, n)
    chance = np.bincount(rows, chances, n)
    np.divide(np.bincount(rows, chances * bounded(values), n), chance, out=missed, where=chance > 0)
    return missed, formula.evaluate(seen | {"label": predicted}, n)
