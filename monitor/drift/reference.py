"""A file of test-set predictions and labels, as a baseline from day one."""

import logging
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from monitor.alerts import words
from monitor.columns import Columns, concat, length, take
from monitor.config.identity import column_meanings
from monitor.config.model import Model
from monitor.config.root import Limits
from monitor.drift.baseline import Baseline, fit
from monitor.drift.mistakes import worth_by_cell
from monitor.drift.pending import in_order
from monitor.drift.record import tabulate
from monitor.drift.signals import Signal, settings
from monitor.drift.summary import narrow_pairs
from monitor.drift.track import Track
from monitor.errors import MonitorError
from monitor.events.batch import Batch
from monitor.events.formula import ModelFormulas, label_fields
from monitor.events.mapping import readings
from monitor.events.paths import Origin
from monitor.events.timestamps import Calendar
from monitor.join.classes import Classes
from monitor.metrics.measures import Measures
from monitor.metrics.view import Facts

# Rows need no id or time of their own. Both are read from the name of a made-up topic.
_TOPIC, _CONSTANT = "1000000000", ((Origin.TOPIC,),)


def read_reference(model: Model) -> Batch:
    """Predictions and labels, row by row, from columns named as in the events or flat.

    Raises MonitorError.
    """
    path = settings(model).reference
    assert path is not None
    plain: dict[str, object] = {"envelope": None, "root": None, "where": {}}
    flat = model.model_copy(
        update={
            "predictions": model.predictions.model_copy(update=plain | {"fields": {}}),
            "labels": model.labels.model_copy(update=plain | {"fields": {n: n for n in label_fields(model)}}),
        }
    )
    try:
        return _read(model, path)
    except MonitorError as error:
        try:
            return _read(flat, path)
        except MonitorError:
            raise error from None


def _read(model: Model, path: Path) -> Batch:
    from monitor.sources.files.events import decode_file  # It brings Polars, which is slow to import.

    sides = [
        replace(
            side,
            layout=replace(side.layout, id=(_CONSTANT,), timestamp=_CONSTANT, calendar=Calendar("UTC", None)),
        )
        for side in readings(model)
    ]
    whole, predictions, labels, problem = Batch(), [], [], ""
    for decoded, lines in decode_file(path, _TOPIC, sides, Limits()):
        batch = decoded.batches.get(model.name, Batch())
        whole.invalid += batch.invalid
        whole.spellings |= batch.spellings
        problem = problem or "".join(f" Line {lines[r.record]}: {r.detail}." for r in decoded.rejections[:1])
        if length(batch.predictions) and length(batch.labels):
            records = batch.predictions["record"], batch.labels["record"]
            rows = (
                [slice(None)] * 2
                if np.array_equal(*records)
                else np.intersect1d(*records, return_indices=True)[1:]
            )
            predictions.append(take(batch.predictions, rows[0]))
            labels.append(take(batch.labels, rows[1]))
    whole.predictions, whole.labels = concat(predictions), concat(labels)
    if length(whole.labels) <= whole.invalid.total():
        found = f"only {length(whole.labels):,} rows have" if length(whole.labels) else "no row has"
        raise MonitorError(f"{path}: {found} both a prediction and a label.{problem} Put both in each row.")
    if whole.invalid:
        _warn_once(
            f"{path}: {words.count(whole.invalid.total(), 'event')} left out of the baseline.{problem}"
        )
    return whole


@cache
def _warn_once(text: str) -> None:
    logging.getLogger(__name__).warning("%s", text)


def _pairs(model: Model) -> Columns:
    batch, formulas = read_reference(model), ModelFormulas(model)
    classes = Classes(model, None, 2**15 - 1)
    measures = Measures(model, formulas, column_meanings(model, formulas), classes, Facts())
    predictions, labels = batch.predictions, batch.labels
    if model.task == "multiclass":
        predictions, labels, _ = classes.encode(predictions, labels, batch.spellings)
    count, pairs = length(labels), labels | predictions
    # Test sets are often sorted.
    pairs["key"] = np.random.default_rng(0).permutation(count).astype(np.uint64)
    pairs |= {"at": pairs["time"], "known": pairs["time"], "sign": np.ones(count)}
    pairs = in_order(narrow_pairs(model, measures.prepare(pairs, "pairs", counts=False)))
    return pairs | {"step": np.zeros(length(pairs), np.int64)}


def reference_baselines(model: Model, signals: list[Signal]) -> dict[str, Baseline]:
    """By signal, where the file has enough. Raises MonitorError if nothing that pages is among them."""
    pairs, found = _pairs(model), {}
    for signal in signals if length(pairs) else ():
        with np.errstate(all="ignore"):
            losses = Track(signal).losses(pairs) if signal.feed in ("pairs", "predictions") else {}
            enough = length(losses) >= signal.fewest
            if enough and (baseline := fit(signal.kind, tabulate(losses, losses["step"]), {}, timed=False)):
                found[signal.key] = replace(baseline, worth=worth_by_cell(losses))
    if not any(signal.pages and signal.key in found for signal in signals):
        problem = f"its {length(pairs):,} rows are too few for a baseline, or lack what is watched"
        raise MonitorError(
            f"{settings(model).reference}: {problem}. Give a few hundred, or better, thousands."
        )
    return found
