"""Decodes samples as the service would, and says what is read, routed and joined, and why not."""

import difflib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from monitor.alerts import words
from monitor.columns import Columns, concat, length
from monitor.config.model import Model
from monitor.config.root import Config
from monitor.errors import MonitorError
from monitor.events.batch import Batch, Decoded, Kind, Rejection
from monitor.events.decoder import readings_by_topic
from monitor.events.mapping import Reading, match_text
from monitor.events.reader import absent_fields, hash_ids, joined_ids, name_of
from monitor.events.table import Table
from monitor.events.topic import UNREADABLE, Topic
from monitor.onboarding import roles
from monitor.onboarding.findings import Finding, shown
from monitor.onboarding.ids import id_columns
from monitor.onboarding.joining import Side, explain_join
from monitor.onboarding.samples import Sample
from monitor.onboarding.survey import Column, Survey, survey
from monitor.times import HOUR, to_datetime

_MANY = 0.2  # The share of refused events at which a config is more likely wrong than its events.


class Section(NamedTuple):
    title: str
    findings: list[Finding]


class _Read(NamedTuple):
    sample: Sample
    table: Table
    whole: bool
    decoded: Decoded
    rejections: dict[tuple[str | None, Kind | None], list[Rejection]]


def diagnose(config: Config, samples: Sequence[Sample], now: int) -> list[Section]:
    """A section for each sample, then for each model."""
    by_topic = readings_by_topic(config.models)
    sections: list[Section] = []
    reads: dict[tuple[str, Kind], list[tuple[Reading, _Read]]] = defaultdict(list)
    for sample in dict.fromkeys(samples):
        readings = list(dict.fromkeys(r for topic in sample.topics for r in by_topic[topic]))
        topic = Topic(readings, config.limits)
        parsed, whole = sample.read(topic.paths, topic.grpc)
        try:
            decoded = topic.read(parsed)
        except MonitorError as error:  # A cell that could mean two things.
            return [*sections, Section(sample.name, [Finding("problem", str(error))])]
        rejections: dict[tuple[str | None, Kind | None], list[Rejection]] = defaultdict(list)
        for rejection in decoded.rejections:
            rejections[rejection.model, rejection.kind].append(rejection)
        read = _Read(sample, parsed.table, whole, decoded, rejections)
        sections.append(Section(sample.name, list(_records(read, parsed.total))))
        for reading in readings:
            reads[reading.model, reading.layout.kind].append((reading, read))
    check = _ModelCheck(now)
    for model in config.models:
        findings = check.findings(model, reads[model.name, "prediction"], reads[model.name, "label"])
        sections.append(Section(f"model {model.name}", list(findings)))
    return sections


def _records(read: _Read, total: int) -> Iterator[Finding]:
    if not total:
        yield Finding("note", "It is empty.")
        return
    part = "all" if read.whole else "the first" if read.sample.file else "the newest"
    tombstones = read.decoded.unrouted["tombstone"]
    empty = f"; {tombstones:,} have no value" if tombstones else ""
    if len(read.table) or tombstones:
        yield Finding(
            "ok", f"{len(read.table):,} of {part} {words.count(total, 'record')} can be read{empty}."
        )
    for reason, count in Counter(rejection.reason for rejection in read.rejections[None, None]).most_common():
        text = f"{count:,} of {total:,} cannot be read: {UNREADABLE[reason]}."
        yield Finding("problem" if count > _MANY * total else "note", text)


class _ModelCheck:
    def __init__(self, now: int) -> None:
        self._now, self._survey = now, cache(survey)

    def findings(self, model: Model, *given: list[tuple[Reading, _Read]]) -> Iterator[Finding]:
        sides = []
        kinds: tuple[Kind, ...] = ("prediction", "label")
        for kind, reads in zip(kinds, given, strict=True):
            if not reads:
                yield Finding("note", f"No input holds its {kind}s.")
            parts = []
            for reading, read in reads:
                batch = read.decoded.batches.get(model.name, Batch())
                columns = batch.predictions if kind == "prediction" else batch.labels
                yield from self._events(model, reading, read, batch, columns)
                if length(columns):
                    parts.append((columns, _ids(reading, read.table, columns)))
            if parts:
                whole, sample = all(read.whole for _, read in reads), reads[0][1].sample
                ids = [id_ for _, own in parts for id_ in own]
                sides.append(
                    Side(concat(c for c, _ in parts), ids, whole, partial(self._survey, sample, kind))
                )
        if len(sides) == 2:
            yield from explain_join(model, *sides)

    def _events(
        self, model: Model, reading: Reading, read: _Read, batch: Batch, columns: Columns
    ) -> Iterator[Finding]:
        kind, count, source = reading.layout.kind, length(columns), read.sample.short_name
        rejections = read.rejections[model.name, kind]
        if count:
            ends = map(to_datetime, (columns["time"].min(), columns["time"].max()))
            span = " to ".join(f"{end:%Y-%m-%d %H:%M}" for end in ends)
            yield Finding("ok", f"{words.count(count, kind)} in {source}, from {span} UTC.")
            yield from self._values(model, reading, read, batch, columns)
        elif not len(read.table):
            yield Finding("note" if kind == "label" else "problem", f"There is no {kind} in {source}.")
        elif not rejections:
            yield Finding(
                "problem", f"No {kind} in {source} is for this model{_unrouted(reading, read.table)}."
            )
        for (reason, detail), refused in Counter((r.reason, r.detail) for r in rejections).most_common():
            many = refused > _MANY * (count + len(rejections))
            fix = _fix(model, reading, reason, self._survey(read.sample, kind)) if many else ""
            text = f"{words.count(refused, kind)} in {source} cannot be used: {detail}."
            yield Finding("problem" if many else "note", f"{text} {fix}".rstrip())

    def _values(
        self, model: Model, reading: Reading, read: _Read, batch: Batch, columns: Columns
    ) -> Iterator[Finding]:
        kind, times = reading.layout.kind, columns["time"]
        if not read.sample.file and (ahead := int((times > self._now + HOUR).sum())):
            fix = "For local times, set `timezone`. A forecast's `timestamp` is when it was made."
            text = f"{words.count(ahead, kind)} are over an hour in the future, and will be set aside. {fix}"
            yield Finding("problem" if ahead > _MANY * len(times) else "note", text)
        if 0 <= np.median(times) < 10_000 * HOUR:
            fix = f"Check `{kind}s.fields.timestamp`, or set `timestamp_format` for dates like 20260301."
            yield Finding(
                "problem", f"The {kind}s are from 1970, so their timestamps are no epoch times. {fix}"
            )
        for name in sorted(absent_fields(reading, batch)):
            paths = {
                column.name.rpartition(".")[2]: column.path
                for column in self._survey(read.sample, kind).columns
            }
            close = [paths[near] for near in difflib.get_close_matches(name.lower(), paths, n=1)]
            fix = f" Set `{kind}s.fields.{name}: {close[0]}`." if close and close[0] != name else ""
            yield Finding("problem", f"No {kind} has a usable `{name}`, which the model reads.{fix}")
        if kind == "prediction" and not columns["primary"].any():
            yield Finding(
                "problem", "No prediction is primary, so the totals stay empty. Check `shadow` and `primary`."
            )
        if "score" in columns and np.isnan(columns["score"]).all():
            yield Finding(
                "note", "No prediction has a `score` within 0..1, so there is no AUROC, log loss or estimate."
            )
        undefaulted = kind == "label" and model.task == "binary" and model.labels.default is None
        if undefaulted and len(times) >= 30 and columns["label"].all():
            yield Finding("problem", "Every label is positive. If silence means no, set `labels.default`.")


def _ids(reading: Reading, table: Table, columns: Columns) -> list[bytes]:
    """The id of each event, of which the columns hold only a hash."""
    events = table.events(reading.layout.arrays)

    def by_key() -> dict[int, bytes]:
        ids = joined_ids(*map(events.field, reading.layout.id))
        return dict(zip(hash_ids(ids)[:, 0].tolist(), ids, strict=True))

    known = events.once(("ids", reading.layout.id), by_key)
    return [known[key].replace(b"\xff", b"/") for key in columns["key"].tolist()]


def _unrouted(reading: Reading, table: Table) -> str:
    events = table.events(reading.layout.arrays)
    for field, wanted in [
        *reading.where.items(),
        (reading.addressee, frozenset({match_text(reading.model), ""})),
    ]:
        seen = sorted(set(map(match_text, events.field(field).distinct[0])))
        if wanted.isdisjoint(seen):
            found = (
                "is never there"
                if seen == [""]
                else f"is {', '.join(map(shown, seen[:5]))}{', ...' * (len(seen) > 5)}"
            )
            if field in reading.where:
                return (
                    f": `where` wants {' or '.join(map(shown, sorted(wanted)))}, but {name_of(field)} {found}"
                )
            fix = f"Give the model that name, or add `where: {{model: {json.dumps(seen[0])}}}`"
            return f": {name_of(field)} {found}. {fix}"
    return f": none that matches `where` holds a {reading.layout.kind}"


def _fix(model: Model, reading: Reading, reason: str, found: Survey) -> str:
    kind = reading.layout.kind
    given = model.predictions if kind == "prediction" else model.labels
    if found.envelope and not given.envelope and not given.root:
        return f"The records are wrapped: set `{kind}s.envelope: {found.envelope}`."
    if found.root and not reading.layout.arrays:
        return f'Each record holds several: set `{kind}s.root: "{found.root}"`.'
    fault, _, name = reason.partition("_")
    if fault == "bad":
        column = found.at(str(given.fields.get(name, name))) or found.at(
            str(given.fields.get("score", "score"))
        )
        if column and name == "prediction" and model.task == "binary" and roles.is_chance(column):
            return f"It holds probabilities: set `predictions.fields.score: {column.path}`."
        seen = [text for text, _ in column.classes.most_common(5)] if column else []
        return f"It holds {', '.join(map(shown, seen))}." if seen else ""
    guesses: dict[str, Callable[[], Column | None]] = {
        "id": lambda: next(iter(id_columns(found)), None),
        "timestamp": lambda: roles.find_time(found, kind),
        "label": lambda: roles.find_label(found, alone=True),
        "score": lambda: roles.find_score(found, None, str(model.positive or 1)),
        "prediction": lambda: roles.find_prediction(found, None),
    }
    for role in ["score", name] if name == "prediction" and model.task == "binary" else [name]:
        if (column := guesses[role]()) and column.path != given.fields.get(role, role):
            return (
                f"Try `{kind}s.fields.{role}: {json.dumps(column.path)}`. The fields are: {found.field_list}."
            )
    return f"The fields are: {found.field_list}." if found.columns else ""
