"""A model's events as counts by minute, which is all that its habits are learned from."""

from typing import TypedDict

import numpy as np

from monitor.changes import Changes
from monitor.columns import length, take
from monitor.config.model import Model
from monitor.drift.buckets import Part, added, by_period
from monitor.times import MINUTE, SECOND

# AWAITED are the predictions that can get a label. DELAY is the pairs' total, in seconds.
PREDICTIONS, AWAITED, POSITIVES, LABELS, PAIRS, POSITIVE_PAIRS, DELAY = range(HEIGHT := 7)


class Summary(TypedDict):
    counts: Part | None
    set_aside: list[tuple[str, str, int]]  # Kind, reason, count.


def summarise(model: Model, changes: Changes) -> Summary | None:
    parts, binary = [], model.task == "binary"
    if length(predictions := changes.predictions):
        values = {PREDICTIONS: None, AWAITED: predictions["observed"] if model.labels.observed_when else None}
        values |= {POSITIVES: predictions["prediction"]} if binary else {}
        parts.append(by_period(predictions["time"], MINUTE, HEIGHT, values))
    if length(changes.labels):
        parts.append(by_period(changes.labels["time"], MINUTE, HEIGHT, {LABELS: None}))
    if length(pairs := changes.pairs if model.labels.default is None else changes.reports):
        first_labels = pairs["known"] == pairs["at"]
        pairs = take({name: pairs[name] for name in ("at", "time", "sign", "prediction")}, first_labels)
    if length(pairs):
        sign = pairs["sign"]
        values = {PAIRS: sign, DELAY: sign * ((pairs["at"] - pairs["time"]) // SECOND)}
        values |= {POSITIVE_PAIRS: sign * pairs["prediction"]} if binary else {}
        parts.append(by_period(pairs["at"], MINUTE, HEIGHT, values))
    # A duplicate loses nothing.
    set_aside = [(kind, why, n) for (kind, _, why), n in changes.set_aside.items() if why != "duplicate"]
    if not (parts or set_aside):
        return None
    if parts and all(len(part[0]) == 1 and part[0][0] == parts[0][0][0] for part in parts):
        parts = [(parts[0][0], np.sum([part[1] for part in parts], 0))]
    counts = added(parts) if len(parts) > 1 else next(iter(parts), None)
    return {"counts": counts, "set_aside": list(set_aside)}
