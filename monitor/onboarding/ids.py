"""Which fields hold the ids that join, and what keeps ids apart that should be equal."""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from monitor.errors import MonitorError
from monitor.events.paths import parse_field
from monitor.events.steps import follow
from monitor.onboarding.survey import Column, Survey

ID_NAMES = (
    "id",
    r"(prediction|request|inference|event|transaction|txn)_?id",
    r".*_(id|key|no|number|ref)|.*uid|key|ref",
)
_ENOUGH = 0.02  # Of labels: samples of two topics may well cover different times.
_TRIED = 20_000  # Labels on which a mend is tried.


class Mend(NamedTuple):
    """Steps to add to the path of each side's id."""

    cause: str
    predictions: str = ""
    labels: str = ""


class Link(NamedTuple):
    prediction: Column
    label: Column
    share: float  # Of the labels, those with a prediction's id.


def mended(ids: Sequence[bytes], steps: str) -> list[bytes]:
    texts: list[str | None] = [id_.decode(errors="replace") for id_ in ids]
    for step in parse_field(f"${steps}")[0][1:]:
        texts = [follow(text, step) for text in texts]
    return [(text or "").encode() for text in texts]


def matching_share(predictions: Sequence[bytes], labels: Sequence[bytes]) -> float:
    known, given = set(predictions), list(filter(None, labels))
    return sum(map(known.__contains__, given)) / max(len(given), 1)


def find_mend(predictions: Sequence[bytes], labels: Sequence[bytes]) -> Mend | None:
    """The change of spelling with which clearly more labels find a prediction, if there is one."""
    labels = labels[:: len(labels) // _TRIED + 1]
    best, needed = None, matching_share(predictions, labels) + _ENOUGH
    for mend in _mends(predictions, labels) if needed < 1 else ():
        changed = mended(predictions, mend.predictions)
        distinct = len(set(changed)) >= 0.99 * len(set(predictions))  # Or it joins ids that differ.
        if distinct and (share := matching_share(changed, mended(labels, mend.labels))) > needed:
            best, needed = mend, share + _ENOUGH
    return best


def _mends(predictions: Sequence[bytes], labels: Sequence[bytes]) -> Iterator[Mend]:
    yield Mend("the ids differ in letter case", ".lower()", ".lower()")
    yield Mend(
        "one side has the ids as numbers, the other as text with zeros, like 007 or 7.0",
        ".number()",
        ".number()",
    )
    for mark, name in ((" ", "spaces"), ("-", "dashes")):
        yield Mend(f"the ids differ in their {name}", f".remove('{mark}')", f".remove('{mark}')")
    for side, ids in (("predictions", predictions), ("labels", labels)):
        texts = [id_.decode(errors="replace") for id_ in ids if id_]
        start, end = _common_start(texts), _common_start([text[::-1] for text in texts])[::-1]
        starts = [start[: found.end()] for found in re.finditer(r"^[^\W\d]+|[\W_]+", start)]
        ends = [end[found.start() :] for found in re.finditer(r"[\W_]+", end)]
        for name, parts in (("prefix", starts), ("suffix", ends)):
            for part in (
                part for part in parts[:4] if part.isprintable() and "'" not in part and len(part) < 100
            ):
                yield Mend(f"only the {side}' ids have the {name} {part!r}", **{side: f".remove('{part}')"})


def _common_start(texts: list[str]) -> str:
    pairs = zip(min(texts, default=""), max(texts, default=""), strict=False)
    return "".join(a for a, _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))


def id_columns(survey: Survey) -> list[Column]:
    """Those that might be ids, the likeliest first."""
    named, found = survey.named(*ID_NAMES), []
    for column in dict.fromkeys([*named, *survey.columns]):
        with suppress(MonitorError):
            if column.scalar and (column in named or _could_be_id(column)):
                found.append(column)
    return found[:12]


def _could_be_id(column: Column) -> bool:
    if column.numeric:
        return column.whole and uniqueness(column) > 0.9
    # A request's id stands in each of its rows.
    return len(set(column.ids)) > 10 and uniqueness(column) > 0.05


def uniqueness(*columns: Column) -> float:
    ids = [parts for parts in zip(*(column.ids for column in columns), strict=True) if parts[0]]
    return len(set(ids)) / max(len(ids), 1)


def find_link(predictions: Sequence[Column], labels: Sequence[Column]) -> Link | None:
    """The two columns that share the most values. One that repeats, as a customer's id, counts less."""
    best, best_merit = None, 0.0
    for mine in predictions:
        known, unique = set(mine.ids) - {b""}, uniqueness(mine)
        for theirs in labels:
            given = set(theirs.ids) - {b""}
            if (common := len(known & given)) > _ENOUGH * len(given) or (common > 3 and not mine.numeric):
                # A table of labels may number its own rows as `id`, and those overlap any other counter.
                refers = theirs.named(".+_id") and (mine.named("id") or mine.name == theirs.name)
                named = all(any(map(column.named, ID_NAMES)) for column in (mine, theirs))
                merit = common / len(given) * unique * uniqueness(theirs) ** 0.25 * (1 + refers + 3 * named)
                if merit > best_merit:
                    best, best_merit = Link(mine, theirs, common / len(given)), merit
    return best
