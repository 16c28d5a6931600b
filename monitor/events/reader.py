"""Events of any source and format become columns, and those that cannot be used get a reason."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import xxhash

from monitor.columns import Array, Columns
from monitor.events.batch import NO_TIME, Batch
from monitor.events.classes import fold_class, ordered_class, segment_text
from monitor.events.mapping import Layout, Reading
from monitor.events.paths import Field, spell
from monitor.events.probabilities import Probabilities, numbers
from monitor.events.scalars import LONG_TEXT, is_missing, to_bytes, to_text
from monitor.events.sql.functions import text_to_number
from monitor.events.table import View
from monitor.events.timestamps import Calendar
from monitor.events.values import Values

LARGEST = 1e100  # Of regression values, whose errors' fourth powers must stay finite.
_NO_KEY = xxhash.xxh3_128_intdigest(b"") >> 64
_NO = {b"", b"0", b"no", b"n", b"f", b"off"}


class Fault(NamedTuple):
    rows: Array
    reason: str
    detail: str


class Events(NamedTuple):
    columns: Columns  # Of every row of the view, faulty or not.
    faults: list[Fault]  # No row is in two.
    spellings: dict[bytes, str]


def name_of(*fields: Field) -> str:
    names = list(dict.fromkeys(f"`{spell(path) or '$'}`" for field in fields for path in field))
    return " or ".join(names if len(names) <= 4 else [*names[:3], "the like"])


def absent_fields(reading: Reading, batch: Batch) -> set[str]:
    """The segments, features and fields of formulas for which no event has a value."""
    layout = reading.layout
    columns = batch.predictions if layout.kind == "prediction" else batch.labels
    wanted = {name for name, _ in layout.columns} - layout.unkept - {"segment:version", "segment:variant"}

    def filled(name: str) -> bool:
        return name in columns and not void(columns[name]).all()

    return {
        name.partition(":")[2]
        for name in wanted
        if not filled(name) and not filled(name.replace("feature:", "category:", 1))
    }


class Reader:
    def __init__(self, layout: Layout, class_limit: int) -> None:
        self.layout = layout
        spread = layout.probabilities or layout.class_fields
        self._probabilities = Probabilities(layout, class_limit) if spread else None

    def read(self, view: View) -> Events:
        layout, kind = self.layout, self.layout.kind
        keys = view.column(layout.id, _keys)
        columns = {"key": keys[:, 0].astype(np.uint64), "key2": keys[:, 1].astype(np.uint64)}
        columns["record"] = view.pick(view.table.record)
        columns["time"], untimed = self._times(view)
        spellings: dict[bytes, str] = {}
        self._answer(view, columns, spellings)
        for name, field in layout.columns:
            if name.startswith("number:") or not view.absent(field):
                columns.update(_extra(view, name, field))
        if kind == "prediction":
            columns["primary"] = self._primary(view, columns)
            for name in layout.unkept:
                columns.pop(name, None)
        return Events(columns, _first_of_each(self._faults(view, columns, untimed)), spellings)

    def _faults(self, view: View, columns: Columns, untimed: Array) -> list[Fault]:
        layout, kind, faults = self.layout, self.layout.kind, []
        if len(wrong := void(columns[kind]).nonzero()[0]):
            unanswered = wrong
            for field in layout.answers:
                unanswered = unanswered[~_present(view, field, unanswered)]
            faults.append(Fault(unanswered, f"no_{kind}", f"there is no {name_of(*layout.answers)}"))
            faults.append(
                Fault(wrong[_present(view, layout.answer, wrong)], f"bad_{kind}", self._expectation())
            )
            if layout.score:
                faults.append(
                    Fault(wrong, f"bad_{kind}", f"{name_of(layout.score)} is not a number within 0..1")
                )
            faults.append(
                Fault(wrong, f"bad_{kind}", "the probabilities are outside 0..1, or do not fit `classes`")
            )
        if len(unnamed := (columns["key"] == _NO_KEY).nonzero()[0]):
            names = " and ".join(map(name_of, layout.id))
            faults.append(Fault(unnamed, "no_id", f"there is no text or number at {names}"))
        if len(timeless := (columns["time"] == NO_TIME).nonzero()[0]):
            name = name_of(layout.timestamp)
            form = layout.calendar.format or "ISO 8601 or an epoch number; for others, set `timestamp_format`"
            faults.append(Fault(np.intersect1d(timeless, untimed), "no_timestamp", f"there is no {name}"))
            faults.append(Fault(timeless, "bad_timestamp", f"{name} is not {form}"))
        return faults

    def _times(self, view: View) -> tuple[Array, Array]:
        """Also the rows that name no time, and so take the broker's."""
        field = self.layout.timestamp
        times = view.column((field,), _times, self.layout.calendar)
        untimed = (times == NO_TIME).nonzero()[0]
        if len(untimed := untimed[~_present(view, field, untimed)]):
            broker = view.pick(view.table.once("times", view.table.times))[untimed]
            times = times.copy()
            times[untimed] = np.where(broker < 0, NO_TIME, broker)
        return times, untimed

    def _answer(self, view: View, columns: Columns, spellings: dict[bytes, str]) -> None:
        layout, derived = self.layout, None
        if layout.task == "regression":
            answer = view.column((layout.answer,), numbers)
            answer = np.where(np.abs(answer) <= LARGEST, answer, np.nan)
        elif layout.task == "binary":
            answer = view.column((layout.answer,), _binary, layout.classes)
            if layout.score:
                score = view.column((layout.score,), numbers)
                columns["score"] = score = np.where((score >= 0) & (score <= 1), score, np.nan)
                derived = np.where(np.isnan(score), np.nan, score >= layout.threshold)
        else:
            if self._probabilities:
                probabilities, derived = self._probabilities.read(view, spellings)
                columns.update(probabilities)
            fold = ordered_class if layout.ordered else fold_class
            distinct, codes = view.values(layout.answer).distinct
            folded = [fold(value) for value in distinct]
            answer = np.array(folded, "S")[codes]
            spellings.update(
                sorted(zip(folded, (to_text(x).strip() for x in distinct), strict=True), reverse=True)
            )
        if derived is not None and view.absent(layout.answer):
            answer = derived
        elif derived is not None and (unsaid := void(answer)).any():
            unsaid[unsaid] = ~_present(view, layout.answer, unsaid.nonzero()[0])
            answer = np.where(unsaid, derived, answer)
        columns[layout.kind] = answer

    def _primary(self, view: View, columns: Columns) -> Array:
        layout = self.layout
        primary = (
            np.ones(len(view), bool) if view.absent(layout.shadow) else view.column((layout.shadow,), _no)
        )
        if layout.primary is None:
            return primary
        if layout.ordered:
            columns = columns | {"prediction": text_to_number(columns["prediction"])}
        return primary & (np.abs(layout.primary.evaluate(columns, len(view))) > 0)

    def _expectation(self) -> str:
        layout = self.layout
        if layout.task == "binary":
            need = " or ".join(name.decode() for name, _ in layout.classes)
            need += " (see `classes` and `positive`)"
        else:
            need = "a number" if layout.task == "regression" or layout.ordered else "a class"
        return f"{name_of(layout.answer)} is not {need}"


def void(column: Array) -> Array:
    """Marks the cells that are missing."""
    return column == b"" if column.dtype.kind == "S" else np.isnan(column)


def _present(view: View, field: Field, rows: Array) -> Array:
    if not len(rows) or view.absent(field):
        return np.zeros(len(rows), bool)
    return view.table.field(field).take(rows if view.rows is None else view.rows[rows]).present()


def _first_of_each(faults: list[Fault]) -> list[Fault]:
    kept: list[Fault] = []
    for fault in faults:
        rows = fault.rows
        for earlier in kept:
            rows = np.setdiff1d(rows, earlier.rows, assume_unique=True)
        if len(rows):
            kept.append(fault._replace(rows=rows))
    return kept


def _extra(view: View, name: str, field: Field) -> Columns:
    role, _, bare = name.partition(":")
    if role == "number":
        return {name: view.column((field,), numbers)}
    if role != "feature":
        return {name: view.column((field,), _texts, segment_text if role == "segment" else _formula_text)}
    values = view.column((field,), numbers)
    others = np.isnan(values)
    if not others.any():
        return {name: values}
    rows = others.nonzero()[0]
    texts = _texts(view.values(field) if others.all() else view.values(field).take(rows), _category)
    categories = np.zeros(len(values), texts.dtype)
    categories[rows] = texts
    return {name: values, f"category:{bare}": categories}


def joined_ids(*parts: Values) -> list[bytes]:
    """Empty where a part is missing."""
    ids = parts[0].ids()
    for part in parts[1:]:
        # A last part of 0 adds nothing, so the first row of a batch also goes by the batch's own id.
        skipped = b"0" if part is parts[-1] else None
        ids = [
            a and b and (a if b == skipped else a + b"\xff" + b) for a, b in zip(ids, part.ids(), strict=True)
        ]
    return ids


def hash_ids(ids: list[bytes]) -> Array:
    return np.frombuffer(b"".join(map(xxhash.xxh3_128_digest, ids)), ">u8").reshape(-1, 2)


def _keys(*parts: Values) -> Array:
    return hash_ids(joined_ids(*parts))


def _times(values: Values, calendar: Calendar) -> Array:
    return values.times(calendar)


def _binary(values: Values, classes: tuple[tuple[bytes, str], ...]) -> Array:
    known = {name: float(i) for i, (name, _) in enumerate(classes)}
    return values.map(lambda value: known.get(fold_class(value), np.nan), float)


def _no(values: Values) -> Array:
    return values.map(lambda value: fold_class(value) in _NO, bool)


def _texts(values: Values, spelling: Callable[[object], bytes]) -> Array:
    return values.map(spelling, "S")


def _category(value: object) -> bytes:
    return b"" if isinstance(value, str) and value.strip().lower() == "nan" else segment_text(value)


def _formula_text(value: object) -> bytes:
    text = b"" if is_missing(value) else to_bytes(to_text(value))
    return text if len(text) <= LONG_TEXT else b""
