"""What a sample holds, with no config to go by: its envelope, and every field as a column."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np

from monitor.columns import Array
from monitor.config.inputs import Envelope
from monitor.errors import MonitorError
from monitor.events.batch import NO_TIME, Kind
from monitor.events.classes import fold_class
from monitor.events.envelopes import preset
from monitor.events.mapping import match_text
from monitor.events.paths import Field, Origin, array_of, parse_field, quote, rooted
from monitor.events.scalars import to_text
from monitor.events.steps import opened
from monitor.events.table import Table
from monitor.events.timestamps import Calendar
from monitor.events.values import Values
from monitor.onboarding.samples import EVERYTHING, Sample
from monitor.sources.files.rows import Rows

_RECORD: Field = ((Origin.VALUE,),)
_MAX_COLUMNS, _MAX_DEPTH, _PEEK = 200, 4, 300
_SIGNS: list[tuple[Envelope, str]] = [  # The first whose path most records have.
    ("sagemaker", "captureData | groundTruthData"),
    ("cloudevents", "$headers.ce_specversion | $headers.ce_type | specversion"),
    ("open_inference", "outputs[0].shape"),
    ("debezium", "payload.source.ts_ms | source.ts_ms"),
    ("connect", "schema.fields"),
]


@dataclass(frozen=True, eq=False)
class Column:
    path: str  # As a config has it.
    name: str  # Its keys as lower-case words, such as `request.order_id` for `request.orderId`.
    values: Values
    preset: bool = False  # The envelope maps it already.

    def named(self, pattern: str) -> bool:
        """Whether its last key, or its last two, match."""
        keys = self.name.split(".")
        return any(re.fullmatch(pattern, "_".join(keys[-count:])) for count in (1, 2))

    @cached_property
    def examples(self) -> list[Any]:
        rows = self.values.present().nonzero()[0]
        return list(map(opened, self.values.take(rows[:: len(rows) // _PEEK + 1]).items))

    @cached_property
    def scalar(self) -> bool:
        return bool(self.examples) and _mostly([not isinstance(x, dict | list) for x in self.examples])

    @cached_property
    def classes(self) -> Counter[str]:
        """How often each value occurs, in one of its spellings."""
        distinct, codes = self.values.distinct
        spellings: dict[bytes, str] = {}
        counts: Counter[str] = Counter()
        found = zip(distinct, np.bincount(codes, minlength=len(distinct)).tolist(), strict=True)
        for count, text in sorted(((count, to_text(value).strip()) for value, count in found), reverse=True):
            if count and text:
                counts[spellings.setdefault(fold_class(text), text)] += count
        return counts

    @cached_property
    def numbers(self) -> Array:
        return self.values.numbers()

    @cached_property
    def numeric(self) -> bool:
        return self.scalar and _mostly(~np.isnan(self.numbers[self.values.present()]))

    @cached_property
    def whole(self) -> bool:
        return self.numeric and not (self.numbers % 1 > 0).any()

    @cached_property
    def ids(self) -> list[bytes]:
        return self.values.ids()

    @cached_property
    def times(self) -> Array:
        """All NO_TIME for dates that need a `timestamp_format`."""
        with suppress(MonitorError):
            return self.values.times(Calendar())
        return np.full(len(self.values), NO_TIME)


@dataclass(frozen=True, eq=False)
class Survey:
    sample: Sample
    envelope: Envelope | None
    root: str | None
    columns: list[Column]
    broker_times: Array
    unreadable: Counter[str]  # Records, by reason.

    def __len__(self) -> int:
        return len(self.broker_times)

    @property
    def field_list(self) -> str:
        paths = [column.path for column in self.columns if column.scalar and not column.preset]
        return ", ".join(paths[:30]) + (", ..." if paths[30:] else "")

    def named(self, *patterns: str) -> list[Column]:
        """Those that match the first pattern come first, and among them the least nested."""
        ordered = sorted(self.columns, key=lambda column: (not column.preset, column.name.count(".")))
        return list(
            dict.fromkeys(column for pattern in patterns for column in ordered if column.named(pattern))
        )

    def at(self, path: str) -> Column | None:
        return next((column for column in self.columns if column.path == path), None)

    def only(self, rows: Array) -> "Survey":
        columns = [Column(c.path, c.name, c.values.take(rows), c.preset) for c in self.columns]
        return replace(self, columns=[c for c in columns if c.examples], broker_times=self.broker_times[rows])


def survey(sample: Sample, kind: Kind) -> Survey:
    records, _, unreadable = sample.read(
        EVERYTHING, bool(find_spec("google") and find_spec("google.protobuf"))
    )[0]
    envelope = _envelope(records)
    wrapping = preset(envelope, kind)
    root = rooted(parse_field(wrapping.root or "$"), _RECORD)
    batch = None if wrapping.rows else _batch(records, root)
    root = rooted(parse_field(batch), root) if batch else root

    def field(path: str) -> Field:
        return rooted(parse_field(path), root)

    def arrays(paths: Field) -> Field:
        return tuple(filter(None, map(array_of, paths)))

    filled = (row for row in wrapping.rows if not records.events(arrays(field(row))).field(field(row)).absent)
    rows = next(filled, None)
    table = records.events(arrays(field(rows) if rows else root))
    columns = [Column(rows, kind, table.field(field(rows)))] if rows else []
    for name, given in wrapping.fields.items():
        path = given if isinstance(given, str) else given[0]
        columns.append(Column(path, name, table.field(field(path)), preset=True))
    starts = {"": root, "$headers": field("$headers")} | ({"$": _RECORD} if batch and not envelope else {})
    for path, start in starts.items():
        columns += _columns(table, path, start, _MAX_DEPTH, _MAX_COLUMNS)
    columns.append(Column("$key", "key", table.field(field("$key"))))
    if not isinstance(whole := table.field(_RECORD), Rows) and Column("$", kind, whole).scalar:
        columns.append(Column("$", kind, whole))
    wanted = np.ones(len(table), bool)
    for path, values in wrapping.where.items():
        wanted &= np.isin(table.field(field(path)).map(match_text, str), list(map(match_text, values)))
    return Survey(sample, envelope, batch, columns, table.times(), Counter(unreadable.values())).only(
        wanted.nonzero()[0]
    )


def _mostly(marks: Any) -> bool:
    return len(marks) > 0 and np.mean(marks) >= 0.8


def _envelope(records: Table) -> Envelope | None:
    def values(path: str) -> Values:
        return records.field(rooted(parse_field(path), _RECORD))

    found = next((name for name, sign in _SIGNS if 2 * values(sign).present().sum() > len(records)), None)
    types = map(to_text, values("$headers.ce_type | type").distinct[0] if found == "cloudevents" else ())
    return "kserve" if any(name.startswith("org.kubeflow.serving.inference.") for name in types) else found


def _batch(records: Table, root: Field) -> str | None:
    """The path of the events, if each record holds an array of objects with ids."""
    whole = records.field(root)
    top = (
        []
        if isinstance(whole, Rows)
        else [Column("$", "", whole), *_columns(records, "", root, 1, _MAX_COLUMNS)]
    )
    for column in top:
        firsts = [value[0] if isinstance(value, list) and value else None for value in column.examples]
        if _mostly(
            [isinstance(item, dict) and any(_words(key).endswith("id") for key in item) for item in firsts]
        ):
            answers = r"predict|score|prob|label|class|forecast|actual"
            if any(
                re.search(answers, _words(key)) for item in firsts if isinstance(item, dict) for key in item
            ):
                return f"{column.path}[*]"
    return None


def _columns(table: Table, path: str, field: Field, depth: int, room: int) -> Iterator[Column]:
    """The fields of the objects at this path, and theirs in turn. Each level has less `room`."""
    values = table.field(field)
    if isinstance(values, Rows):
        keys = [name for name in values.names if name and values.names.count(name) == 1]
    else:
        objects = [value for value in Column(path, "", values).examples if isinstance(value, dict)]
        keys = list(dict.fromkeys(key for value in objects for key in value))
    for key in [key for key in keys if key.isprintable() and len(key) < 100 and not {'"', "'"} <= set(key)][
        :room
    ]:
        own, inner = f"{path}.{quote(key)}".removeprefix("."), tuple((*start, key) for start in field)
        yield Column(own, _words(own), table.field(inner))
        if depth > 1:
            yield from _columns(table, own, inner, depth - 1, max(room // len(keys), 20 if depth > 2 else 0))


def _words(path: str) -> str:
    keys = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", path.removeprefix("$.")).lower().split(".")
    return ".".join("_".join(re.findall(r"[^\W_]+", key)) for key in keys)
