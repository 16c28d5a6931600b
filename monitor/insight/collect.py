"""All that a model's events add to its windows."""

from collections.abc import Iterator
from functools import partial

from monitor.columns import Columns
from monitor.insight import best_threshold, bounds, cells, diagnosis, errors
from monitor.metrics.measures import Measures
from monitor.metrics.outcomes import Side
from monitor.windows.rolling import Collect
from monitor.windows.sums import Addend


def collectors(measures: Measures) -> dict[Side, tuple[Collect, ...]]:
    return {
        "predictions": (measures.collect_predictions, partial(_collect, measures, "predictions")),
        "pairs": (measures.collect_pairs, partial(_collect, measures, "pairs")),
    }


def _collect(measures: Measures, side: Side, events: Columns) -> Iterator[Addend]:
    regression = measures.model.task == "regression"
    yield from bounds.collect(measures, side, events)
    yield from diagnosis.collect(events)
    if not regression:
        yield from cells.collect(measures, side, events)
    if side == "pairs":
        yield from errors.collect(events) if regression else best_threshold.collect(measures, events)
