"""A batch of records, or of the events in them, in which each path is followed and converted only once."""

from collections.abc import Callable, Hashable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from monitor.columns import Array, spread
from monitor.events import connect
from monitor.events.paths import Field, Operator, Origin, Path, array_of
from monitor.events.scalars import LONG_TEXT
from monitor.events.steps import elements
from monitor.events.values import Values


class Table:
    """One row a record. `record` is each row's position in its source, and `times` what the broker says."""

    def __init__(self, record: Array, origin: Callable[[Origin], Values], times: Callable[[], Array]) -> None:
        self.record, self.origin, self.times = record, origin, times
        self._known: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.record)

    def field(self, field: Field) -> Values:
        if len(field) == 1:
            return self.path(field[0])
        if not field:
            return Values([None] * len(self))
        return self.once(("field", field), lambda: self._first(field))

    def path(self, path: Path) -> Values:
        if (values := self._known.get(path)) is None:
            values = self._known[path] = self._follow(path)
        return values

    def events(self, arrays: Field) -> "Table":
        """One row for each item of the records' arrays, if there are any."""
        return self.once(("events", arrays), lambda: _Items(self, arrays)) if arrays else self

    def once(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key not in self._known:
            self._known[key] = make()
        return self._known[key]

    def _first(self, field: Field) -> Values:
        values = self.path(field[0])
        for path in field[1:]:
            if not values.complete:
                values = values.otherwise(self.path(path))
        return values

    def _follow(self, path: Path) -> Values:
        step = path[-1]
        if isinstance(step, Origin):
            return Values([0] * len(self)) if step is Origin.INDEX else self.origin(step)
        if len(path) > 2 and (column := self.path(path[:1]).flattened(path)) is not None:
            return column
        if (before := self.path(path[:-1])).absent:
            return before
        return connect.unwrap(before) if step is Operator.CONNECT else before.step(step)


class Parsed(NamedTuple):
    """The table holds the sound ones of `total` records. Those with no value are neither there nor here."""

    table: Table
    total: int
    unreadable: dict[int, str]  # The reasons, by position.


class _Items(Table):
    """Paths with `[*]` go through their arrays side by side; any other path gives the record's value."""

    def __init__(self, records: Table, arrays: Field) -> None:
        self._records = records
        self._counts = list(map(len, self._arrays(arrays)))
        self._owner, self._index = spread(np.zeros(len(records), int), np.array(self._counts, int))
        super().__init__(records.record[self._owner], records.origin, lambda: records.times()[self._owner])

    def _arrays(self, field: Field) -> list[list[Any]]:
        return self._records.once(
            ("arrays", field), lambda: list(map(elements, self._records.field(field).items))
        )

    def _follow(self, path: Path) -> Values:
        if path == (Origin.INDEX,):
            return Values(self._index.tolist())
        if (array := array_of(path)) is None:
            return _short(self._records.path(path)).take(self._owner)
        if self._records.path(array).absent:
            return Values([None] * len(self))
        if path[-1] is not Operator.EACH:
            return super()._follow(path)
        arrays = self._arrays((array,))
        if list(map(len, arrays)) != self._counts:  # Which item is whose cannot be told.
            arrays = [a if len(a) == n else [None] * n for a, n in zip(arrays, self._counts, strict=True)]
        return Values(list(chain.from_iterable(arrays)))


def _short(values: Values) -> Values:
    """Without long texts, which would cost their length again for every item that shares them."""
    if values.absent or not any(type(x) in (str, bytes) and len(x) > LONG_TEXT for x in values.items):
        return values
    return Values([None if type(x) in (str, bytes) and len(x) > LONG_TEXT else x for x in values.items])


class View:
    """Some rows of a table. A field in `common` is converted for the whole table, to serve other views."""

    def __init__(self, table: Table, rows: Array | None, common: set[Field]) -> None:
        self.table, self.rows, self._common = table, rows, common
        self._own: dict[Field, Values] = {}

    def __len__(self) -> int:
        return len(self.table if self.rows is None else self.rows)

    def pick(self, column: Array) -> Array:
        return column if self.rows is None else column[self.rows]

    def absent(self, field: Field) -> bool:
        return self.table.field(field).absent

    def values(self, field: Field) -> Values:
        if field not in self._own:
            values = self.table.field(field)
            self._own[field] = values if self.rows is None else values.take(self.rows)
        return self._own[field]

    def column(self, fields: tuple[Field, ...], convert: Callable[..., Array], *settings: Hashable) -> Array:
        """`convert(values of each field, settings)`. The result may be shared, and must not be changed."""
        table = self.table
        if fields[0] in self._common or 3 * len(self) > len(table):
            key = (convert, fields, settings)
            return self.pick(table.once(key, lambda: convert(*map(table.field, fields), *settings)))
        return convert(*map(self.values, fields), *settings)
