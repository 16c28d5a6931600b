"""Whether a sample's labels find their predictions, and the likely cause if they do not."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from monitor.alerts import words
from monitor.columns import Array, Columns
from monitor.config.base import parse_duration
from monitor.config.model import Model
from monitor.join.rules import MAX_PER_ID
from monitor.onboarding.findings import Finding, shown
from monitor.onboarding.ids import find_link, find_mend, id_columns
from monitor.onboarding.survey import Survey
from monitor.times import DAY, FOREVER, MINUTE

_WAITS = ("10m", "1h", "6h", "24h", "3d", "7d", "14d", "30d", "60d", "90d", "180d", "365d")


class Side(NamedTuple):
    """One kind of one model's sampled events."""

    columns: Columns
    ids: list[bytes]  # Of each event.
    whole: bool  # The sample left no record out.
    survey: Callable[[], Survey]


def wait_for(delay: int) -> str:
    """A round `wait` with room to spare."""
    return next(
        (wait for wait in _WAITS if parse_duration(wait) >= 1.5 * delay), f"{min(delay // DAY + 30, 70_000)}d"
    )


def explain_join(model: Model, predictions: Side, labels: Side) -> Iterator[Finding]:
    for kind, side in (("prediction", predictions), ("label", labels)):
        id_, count = Counter(side.ids).most_common(1)[0]
        if count > MAX_PER_ID:
            fix = f"Point `{kind}s.fields.id` at a field that tells them apart, or at a list of paths."
            yield Finding("problem", f"{count:,} {kind}s have the id {shown(id_)}. {fix}")
            return
    yield from _repeats(predictions)
    total, gaps = len(labels.ids), _gaps(predictions, labels)
    near = int((np.abs(gaps) <= model.labels.wait).sum())
    if near:
        delay = int(np.median(gaps[np.abs(gaps) <= model.labels.wait]))
        typical = (
            f", typically {words.duration(abs(delay))} {'after' if delay > 0 else 'before'} it"
            if delay
            else ""
        )
        yield Finding("ok", f"{near:,} of {words.count(total, 'label')} join a prediction{typical}.")
        if delay < -30 * MINUTE:
            fix = "If one side's timestamps are local time without a zone, set the model's `timezone`."
            yield Finding("note", f"Labels are older than their predictions. {fix}")
    if (far := len(gaps) - near) > 0.01 * len(gaps):
        longest = int(np.quantile(np.abs(gaps), 0.99))
        fix = (
            f"Set `labels.wait: {wait_for(longest)}`."
            if longest < 3650 * DAY
            else "Check both `timestamp` fields."
        )
        yield Finding(
            "problem" if far > near else "note",
            f"{far:,} of {words.count(total, 'label')} have a prediction's id, but are up to "
            f"{words.duration(longest)} away from it, and `wait` is {words.duration(model.labels.wait)}. "
            + fix,
        )
    if len(gaps) < 0.9 * total:
        yield _unmatched(model, predictions, labels, total - len(gaps))


def _repeats(predictions: Side) -> Iterator[Finding]:
    names = [name for name in ("segment:version", "segment:variant") if name in predictions.columns]
    identities = list(
        zip(predictions.ids, *(predictions.columns[name].tolist() for name in names), strict=True)
    )
    repeated = len(identities) - len(set(identities))
    if repeated > 0.2 * len(identities) and len(identities) >= 20:
        fix = "If they differ, make `id` a list of paths, or map `variant` to what tells them apart."
        yield Finding(
            "note",
            f"{repeated:,} of {len(identities):,} predictions repeat an id, and only the first counts. {fix}",
        )


def _gaps(predictions: Side, labels: Side) -> Array:
    """For each label whose id some prediction has, how long after the nearest of them it is."""
    keys = np.concatenate([predictions.columns["key"], labels.columns["key"]])
    ids, split = np.unique(keys, return_inverse=True)[1], len(predictions.ids)
    predicted, labelled = predictions.columns["time"], labels.columns["time"]
    times = np.concatenate([predicted, labelled])
    order = np.lexsort([times, ids])
    positions, gaps = np.arange(len(order)), np.full(len(order), FOREVER)
    before = np.maximum.accumulate(np.where(order < split, positions, 0))
    after = np.minimum.accumulate(np.where(order < split, positions, len(order) - 1)[::-1])[::-1]
    for other in (order[before], order[after]):
        gap = times[order] - times[other]
        gaps = np.where(
            (other < split) & (ids[other] == ids[order]) & (np.abs(gap) < np.abs(gaps)), gap, gaps
        )
    return gaps[(order >= split) & (gaps != FOREVER)]


def _unmatched(model: Model, predictions: Side, labels: Side, count: int) -> Finding:
    none = count == len(labels.ids)
    fact = (
        "No label has a prediction's id"
        if none
        else f"{count:,} of {len(labels.ids):,} labels have no prediction's id"
    )
    paths = {
        "predictions": model.predictions.fields.get("id", "id"),
        "labels": model.labels.fields.get("id", "id"),
    }
    if mend := find_mend(predictions.ids, labels.ids):
        steps = {"predictions": mend.predictions, "labels": mend.labels}
        fixes = [
            _setting(side, f"{path}{steps[side]}")
            for side, path in paths.items()
            if steps[side] and isinstance(path, str)
        ]
        return Finding(
            "problem", f"{fact}: {mend.cause}." + (f" Set {' and '.join(fixes)}." if fixes else "")
        )
    link = find_link(id_columns(predictions.survey()), id_columns(labels.survey()))
    if link and link.share > 2 * (1 - count / len(labels.ids)):
        found = {"predictions": link.prediction, "labels": link.label}
        if fixes := [
            _setting(side, c.path) for side, c in found.items() if c.path != paths[side] and not c.preset
        ]:
            cause = f"the labels' `{link.label.path}` matches the predictions' `{link.prediction.path}`"
            return Finding("problem", f"{fact}, but {cause}. Set {' and '.join(fixes)}.")
    known = set(predictions.ids)
    stray = next(id_ for id_ in labels.ids if id_ not in known)
    examples = f"A prediction has {shown(predictions.ids[0])} and such a label {shown(stray)}."
    if none and _shape(stray) not in set(map(_shape, predictions.ids[:5000])):
        return Finding(
            "problem", f"{fact}, and they look unlike. {examples} Map the same id under both `fields`."
        )
    if not predictions.whole:
        cause = "Their predictions may be outside the sample, which is only a part of them."
        return Finding("note", f"{fact}. {cause} {examples}")
    cause = "Their predictions are older than the input, were not sent, or are for other models."
    return Finding("problem" if none and labels.whole else "note", f"{fact}. {cause} {examples}")


def _setting(side: str, path: str) -> str:
    return f"`{side}.fields.id: {path if re.fullmatch(r'[A-Za-z0-9_.$()]+', path) else json.dumps(path)}`"


def _shape(id_: bytes) -> bytes:
    """What is left of an id without the runs that may be a number, decimal or hexadecimal."""
    return re.sub(rb"[0-9a-f]+", b"0", id_) if not re.fullmatch(rb"[\w-]{16,}", id_) else b"%d" % len(id_)
