"""A multiclass prediction's probabilities, given by class, in an array, or in a column for each class."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from monitor.columns import Array, Columns
from monitor.events.classes import fold_class, ordered_class
from monitor.events.mapping import Layout
from monitor.events.scalars import to_text
from monitor.events.steps import vector
from monitor.events.table import View
from monitor.events.values import Values

# How far from 1 rounding may leave their sum. The top three of many classes are no distribution.
_SLACK = 0.05


class _Block(NamedTuple):
    """Events that name the same classes in the same order."""

    rows: Array | slice
    names: list[Any]
    matrix: Array  # A row for each class.


class Probabilities:
    def __init__(self, layout: Layout, limit: int) -> None:
        self._layout, self._limit = layout, limit
        self._fold = ordered_class if layout.ordered else fold_class
        self._classes = [written for _, written in layout.classes]
        self._known: set[bytes] = set()  # Kept, so that no stream can make ever more columns.

    def read(self, view: View, spellings: dict[bytes, str]) -> tuple[Columns, Array]:
        """The `p:` columns, and each event's most probable class (the first, of equals)."""
        n = len(view)
        columns: Columns = {}
        sound, best, names = np.zeros(n, bool), np.zeros(n, int), [b""]
        folded: dict[Any, bytes] = {}
        for rows, written, matrix in self._blocks(view):
            classes = [folded.get(name) or folded.setdefault(name, self._fold(name)) for name in written]
            if not all(classes) or len(set(classes)) < len(classes):
                continue
            usable = (matrix.min(axis=0) >= 0) & (matrix.max(axis=0) <= 1) & matrix.any(axis=0)
            best[rows] = np.where(usable, len(names) + matrix.argmax(axis=0), 0)
            names += classes
            whole = usable & (np.abs(matrix.sum(axis=0) - 1) <= _SLACK)
            if whole.any() and self._admit(classes):
                sound[rows] = whole
                for name, values in zip(classes, matrix, strict=True):
                    if (column := f"p:{name.decode()}") not in columns:
                        columns[column] = np.zeros(n)
                    columns[column][rows] = values
        spellings.update({name: to_text(written).strip() for written, name in folded.items()})
        if not sound.all():
            for values in columns.values():
                values[~sound] = np.nan
        return columns, np.array(names)[best]

    def _admit(self, classes: list[bytes]) -> bool:
        new = set(classes) - self._known
        if fits := len(self._known) + len(new) <= self._limit:
            self._known |= new
        return fits

    def _blocks(self, view: View) -> Iterator[_Block]:
        if fields := self._layout.class_fields:
            columns = [view.column((field,), numbers) for _, field in fields]
            yield _Block(slice(None), self._classes, np.array(columns))
        elif not view.absent(self._layout.probabilities):
            yield from self._split(view.values(self._layout.probabilities))

    def _split(self, values: Values) -> Iterator[_Block]:
        if (names := values.shared_keys) is not None:
            columns = [np.where((v := values.step(name)).present(), v.numbers(), 0.0) for name in names]
            yield _Block(slice(None), names, np.array(columns))
            return
        items = [item if isinstance(item, dict | list) else vector(item) for item in values.items]
        groups: dict[Any, list[int]] = defaultdict(list)
        for i, item in enumerate(items):
            groups[tuple(item) if type(item) is dict else len(item) if type(item) is list else 0].append(i)
        for shape, rows in groups.items():
            if not shape:
                continue
            members: Iterator[Any] = map(items.__getitem__, rows)
            if isinstance(shape, tuple):
                names, cells = list(shape), chain.from_iterable(map(dict.values, members))
            elif shape == len(self._classes):
                names, cells = self._classes, chain.from_iterable(members)
            else:
                continue
            yield _Block(np.array(rows), names, Values(list(cells)).numbers().reshape(len(rows), -1).T)


def numbers(values: Values) -> Array:
    return values.numbers()
