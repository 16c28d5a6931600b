"""Boils a model's changes down to what drift is judged by. It needs no state, so it can run on any shard."""

from typing import TypedDict

import numpy as np

from monitor.changes import Changes
from monitor.columns import Array, Columns, length, take
from monitor.config.model import Model
from monitor.drift.buckets import Part, by_period
from monitor.drift.cohorts import HEIGHT, OBSERVED, PREDICTIONS, REPORTS, WRONG
from monitor.drift.signals import report_ages
from monitor.metrics.scores import probabilities
from monitor.times import HOUR


class Summary(TypedDict):
    rows: dict[str, Columns]  # By feed.
    hours: list[Part]


def summarise(model: Model, changes: Changes) -> Summary | None:
    rows, hours = {}, []
    if length(changes.pairs) and length(pairs := narrow_pairs(model, changes.pairs)):
        rows["pairs"] = pairs
    ages = report_ages(model)
    if length(predictions := changes.predictions) and (ages or model.outcomes):
        primary, worth = predictions["primary"], _worth(model, predictions)
        counts: dict[int, Array | None] = {PREDICTIONS: primary, OBSERVED: primary & predictions["observed"]}
        hours.append(by_period(predictions["time"], HOUR, HEIGHT, counts))
        if worth and primary.any():
            rows["predictions"] = take(
                {"at": predictions["time"], "time": predictions["time"], **worth}, primary
            )
    if ages and length(reports := changes.reports):
        counted = reports["sign"] * (reports["primary"] & reports["observed"])
        wrong, age = counted * (reports["label"] != reports["prediction"]), reports["known"] - reports["time"]
        counts = {WRONG + i: wrong * (age <= limit) for i, limit in enumerate(ages)}
        hours.append(by_period(reports["time"], HOUR, HEIGHT, counts))
        hours.append(by_period(reports["known"], HOUR, HEIGHT, {REPORTS: None}))
    return {"rows": rows, "hours": hours} if rows or hours else None


def _worth(model: Model, events: Columns) -> Columns:
    names = (f"{part}:{outcome.name}" for outcome in model.outcomes for part in outcome.parts)
    return {name: events[name] for name in names if name in events}


def narrow_pairs(model: Model, pairs: Columns) -> Columns:
    """Each pair with its first label, so that fresh pairs are compared with pairs that were as fresh."""
    kept: Columns = {
        name: pairs[name] for name in ("key", "at", "time", "prediction", "label", "score") if name in pairs
    }
    kept |= _worth(model, pairs)
    wanted = pairs["primary"] & (pairs["known"] == pairs["at"])
    if model.task != "regression":
        dtype = np.int8 if model.task == "binary" else np.int16
        kept |= {name: pairs[name].astype(dtype) for name in ("prediction", "label")}
    if model.task == "multiclass":
        matrix, codes, scored = probabilities(pairs)
        if scored.any():
            kept["truth"] = np.where(
                scored, (matrix * (codes == pairs["label"][:, None])).sum(axis=1), np.nan
            )
    if model.labels.weight:
        kept["weight"], wanted = pairs["weight"], wanted & (pairs["weight"] > 0)
    if "segment:version" in pairs:
        kept["version"] = pairs["segment:version"]
    if pairs["sign"].min() < 0:
        kept["taken_back"] = pairs["sign"] < 0
    return take(kept, wanted)
