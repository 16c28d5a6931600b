"""All that is read from one topic: a table of its records goes in, and each model's batch comes out."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from monitor.columns import Array, take
from monitor.config.root import Limits
from monitor.events.batch import NO_TIME, Batch, Decoded, Kind, Rejection
from monitor.events.mapping import Layout, Reading
from monitor.events.paths import Field
from monitor.events.reader import Events, Fault, Reader
from monitor.events.routing import Router
from monitor.events.table import Parsed, Table, View

UNREADABLE = {
    "not_json": "the record is not JSON",
    "not_object": "the record is not a JSON object",
    "too_large": "the record is larger than limits.record_bytes",
    "too_deep": "the record is nested deeper than limits.nesting",
    "needs_registry": "the record starts with a schema id; add `schema_registry` to the config",
    "unknown_schema": "the registry does not have the record's schema, or it cannot be used",
    "bad_encoding": "the record does not fit its schema",
    "bad_row": "the row has more cells than the header",
}
UNROUTED = {
    "other_model": "the event's `model` is not the name of a model in the config",
    "filtered": "the event does not match `where`",
    "tombstone": "the record has no value",
}

_OTHER: dict[Kind, Kind] = {"prediction": "label", "label": "prediction"}

Audience = tuple[Array, list[Reading]]  # Rows, and the readings that get just those.


class Topic:
    def __init__(self, readings: Sequence[Reading], limits: Limits) -> None:
        self.readings = readings
        self.paths = {path for reading in readings for path in reading.paths}
        alike: dict[Any, list[Reading]] = defaultdict(list)
        readers: dict[Layout, Reader] = {}
        self._reader_of = {}
        for reading in readings:
            alike[reading.layout.arrays, reading.addressee, *reading.where].append(reading)
            if reading.layout not in readers:
                readers[reading.layout] = Reader(reading.layout, limits.classes)
            self._reader_of[reading] = readers[reading.layout]
        self._routers = [Router(group) for group in alike.values()]
        uses = Counter(field for layout in readers for field in set(layout.fields))
        self._common = {field for field, count in uses.items() if count > max(2, len(readers) / 10)}
        self._answers: dict[Kind, set[tuple[Field, Field]]] = {"prediction": set(), "label": set()}
        for layout in readers:
            self._answers[layout.kind].update((layout.arrays, field) for field in layout.answers)
        self.grpc = any(reading.envelope == "open_inference" for reading in readings)

    def read(self, parsed: Parsed) -> Decoded:
        table, count, unreadable = parsed
        decoded = Decoded(defaultdict(Batch), [], Counter(), np.full(count, NO_TIME))
        if unreadable:
            self._refuse(unreadable, decoded)
        if tombstones := count - len(table) - len(unreadable):
            decoded.unrouted["tombstone"] = tombstones
        for reader, audiences in self._route(table, count, decoded).items():
            kind, items = reader.layout.kind, table.events(reader.layout.arrays)
            rows = np.concatenate([rows for rows, _ in audiences])
            whole = len(audiences) == 1 and len(rows) == len(items)
            events = reader.read(View(items, None if whole else rows, self._common))
            other = self._holding(_OTHER[kind], parsed) if events.faults else None
            _deliver(kind, audiences, events, other, decoded)
        decoded.batches = dict(decoded.batches)
        decoded.rejections.sort(key=lambda rejection: rejection.record)
        return decoded

    def _holding(self, kind: Kind, parsed: Parsed) -> Array:
        """Marks the records that hold an event of this kind, even one that no model takes."""

        def mark() -> Array:
            holding = np.zeros(parsed.total, bool)
            for arrays, field in self._answers[kind]:
                events = parsed.table.events(arrays)
                holding[events.record[events.field(field).present()]] = True
            return holding

        return parsed.table.once(("holding", self, kind), mark)

    def _refuse(self, unreadable: dict[int, str], decoded: Decoded) -> None:
        decoded.rejections += [Rejection(i, reason, UNREADABLE[reason]) for i, reason in unreadable.items()]
        for reason, count in Counter(unreadable.values()).items():
            for reading in self.readings:
                decoded.batches[reading.model].invalid[reading.layout.kind, reason] += count

    def _route(self, table: Table, count: int, decoded: Decoded) -> dict[Reader, list[Audience]]:
        audiences: dict[Reader, dict[int, Audience]] = defaultdict(dict)
        routed = []
        for router in self._routers:
            if len(events := table.events(router.arrays)):
                routed.append((events, routes := router.route(events)))
                for reading, rows in routes.rows.items():
                    audiences[self._reader_of[reading]].setdefault(id(rows), (rows, []))[1].append(reading)
        if any(routes.unwanted for _, routes in routed):
            counted = np.zeros(count, bool)
            for events, routes in routed:
                for rows in {id(rows): rows for rows in routes.rows.values()}.values():
                    counted[events.record[rows]] = True
            for events, routes in routed:
                for reason, rows in routes.unwanted:
                    before = np.count_nonzero(counted)
                    counted[events.record[rows]] = True
                    decoded.unrouted += Counter({reason: int(np.count_nonzero(counted) - before)})
        return {reader: list(found.values()) for reader, found in audiences.items()}


def _deliver(
    kind: Kind, audiences: list[Audience], events: Events, other: Array | None, decoded: Decoded
) -> None:
    """Deals out the rows, which are one audience's after another's."""
    columns = events.columns
    ends = np.array(list(itertools.accumulate(len(rows) for rows, _ in audiences)))
    np.maximum.at(decoded.times, columns["record"], columns["time"])
    if events.faults:
        sound = np.ones(ends[-1], bool)
        for fault in events.faults:
            sound[fault.rows] = False
            if other is not None and fault.reason == f"no_{kind}":  # Those of the other kind are no faults.
                fault = fault._replace(rows=fault.rows[~other[columns["record"][fault.rows]]])
            _reject(kind, fault, columns["record"], audiences, ends, decoded)
        columns, ends = take(columns, sound), sound.cumsum()[ends - 1]
    columns = {name: narrow for name, column in columns.items() if (narrow := _narrowed(column)) is not None}
    spellings = {(kind, name): written[:200] for name, written in events.spellings.items() if name}
    for (start, end), (_, readings) in zip(itertools.pairwise([0, *ends.tolist()]), audiences, strict=True):
        for reading in readings if end > start else ():
            batch = decoded.batches[reading.model]
            part = {name: column[start:end] for name, column in columns.items()}
            if kind == "prediction":
                batch.predictions = part
            else:
                batch.labels = part
            if spellings:
                batch.spellings.update(spellings)


def _narrowed(column: Array) -> Array | None:
    """A text column no wider than its longest cell; None if all are empty."""
    if column.dtype.kind != "S":
        return column
    width = np.strings.str_len(column).max(initial=0)
    return column.astype(f"S{width}", copy=False) if width else None


def _reject(
    kind: Kind, fault: Fault, record: Array, audiences: list[Audience], ends: Array, decoded: Decoded
) -> None:
    owners = ends.searchsorted(fault.rows, "right").tolist()
    for owner, position in zip(owners, record[fault.rows].tolist(), strict=True):
        for reading in audiences[owner][1]:
            decoded.rejections.append(Rejection(position, fault.reason, fault.detail, reading.model, kind))
    for owner, count in Counter(owners).items():
        for reading in audiences[owner][1]:
            decoded.batches[reading.model].invalid[kind, fault.reason] += count
