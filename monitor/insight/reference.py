"""Stands a `reference` file in for the baselines until they are learned."""

from collections.abc import Mapping

import numpy as np

from monitor.columns import Columns, length
from monitor.drift.reference import read_reference
from monitor.insight.features import Features
from monitor.metrics.measures import Measures
from monitor.metrics.outcomes import Side
from monitor.times import FOREVER
from monitor.windows.rolling import Collect, Rows
from monitor.windows.tally import EMPTY
from monitor.windows.windows import Windows


def seed(
    measures: Measures, windows: Windows, features: Features, collectors: Mapping[Side, tuple[Collect, ...]]
) -> None:
    model, sums, sketches = measures.model, EMPTY, EMPTY
    if all(baseline.periods for baseline in (*windows.baselines, *features.baselines)):
        return
    if model.drift and model.drift.reference:
        batch = read_reference(model)
        predictions, labels = batch.predictions, batch.labels
        if model.task == "multiclass":
            predictions, labels, _ = measures.classes.encode(predictions, labels, batch.spellings)
        time = np.full(length(predictions), FOREVER)  # So that it counts for an outcome added at any time.
        events: Columns = {n: c for n, c in (labels | predictions).items() if not n.startswith("segment:")}
        events |= {"time": time, "at": time, "known": time, "observed": measures.observed(predictions)}
        rows = [
            Rows(measures.prepare(events, side, counts=False), collect)
            for side, collect in collectors.items()
        ]
        sums, sketches = windows.whole(rows), features.whole([Rows(features.keyed(events))])
    for baselines, total in ((windows.baselines, sums), (features.baselines, sketches)):
        for baseline in baselines:
            baseline.seed(total)
