"""What a path leads to in each record of a batch, and its conversion to a column.

`Values` holds Python objects, and defines every conversion by a function of one value. Its short cuts, and
those of `SeriesValues` for the typed columns of files, give the same answers sooner.
"""

import operator
import struct
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import count, repeat
from typing import Any

import numpy as np

from monitor.columns import Array
from monitor.events import timestamps
from monitor.events.batch import NO_TIME
from monitor.events.paths import Path, Step
from monitor.events.scalars import is_missing, to_id, to_number
from monitor.events.steps import follow, opened
from monitor.events.timestamps import Calendar


class Values:
    def __init__(self, items: list[Any]) -> None:
        self.items = items

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def absent(self) -> bool:
        """No record has it."""
        items = self.items
        return not items or (items[0] is None and items[-1] is None and items.count(None) == len(items))

    @property
    def complete(self) -> bool:
        """Every record has it."""
        return not self.absent and type(None) not in self._types

    @property
    def shared_keys(self) -> list[str] | None:
        """If these are a table's rows, which all have the same keys: null stands for an absent one."""
        return None

    def take(self, rows: Array) -> "Values":
        return Values([None] * len(rows) if self.absent else list(map(self.items.__getitem__, rows.tolist())))

    def step(self, step: Step) -> "Values":
        if self.absent:
            return self
        if type(step) is str:
            with suppress(TypeError):
                return Values(list(map(dict.get, self.items, repeat(step))))
            if self._types & {str, bytes}:
                with suppress(TypeError):
                    return Values(list(map(dict.get, self._opened, repeat(step))))
                return Values([follow(item, step) for item in self._opened])
        elif type(step) is int and self._types == {list}:
            with suppress(IndexError):
                return Values(list(map(operator.itemgetter(step), self.items)))
        return Values([follow(item, step) for item in self.items])

    def flattened(self, path: Path) -> "Values | None":
        """The column that is named like the whole path, if these are the rows of a table."""
        return None

    def present(self) -> Array:
        if self.absent:
            return np.zeros(len(self), bool)
        return np.array([item is not None and not is_missing(item) for item in self.items], bool)

    def otherwise(self, other: "Values") -> "Values":
        """These values, and the other's where these are null."""
        if self.absent or other.absent:
            return other if self.absent else self
        return Values([b if a is None else a for a, b in zip(self.items, other.items, strict=True)])

    def numbers(self) -> Array:
        if self.absent:
            return np.full(len(self), np.nan)
        try:
            numbers = self._packed("d")
        except (struct.error, OverflowError):
            numbers = np.array(
                [x if type(x) is float else np.nan if x is None else to_number(x) for x in self.items]
            )
        return np.where(np.isinf(numbers), np.nan, numbers)

    def ids(self) -> list[bytes]:
        with suppress(TypeError, UnicodeError):
            return list(map(str.encode, self.items))
        if self._types == {int}:
            return list(map(b"%d".__mod__, self.items))
        return [x.encode() if type(x) is str and x.isascii() else to_id(x) for x in self.items]

    def times(self, calendar: Calendar) -> Array:
        times = np.full(len(self), NO_TIME)
        if self.absent:
            return times
        if calendar.format is None:
            times = self._common_times(calendar)
        elif calendar.format == "epoch":  # Spares the numbers a file's doubts about them.
            return Values(self.items).times(calendar._replace(format=None))
        if len(rest := (times == NO_TIME).nonzero()[0]):
            times[rest] = self.take(rest).map(lambda value: timestamps.to_time(value, calendar), np.int64)
        return times

    def map(self, function: Callable[[Any], Any], dtype: Any) -> Array:
        """Calls the function once for each distinct value."""
        distinct, codes = self.distinct
        return np.array([function(value) for value in distinct], dtype)[codes]

    @cached_property
    def distinct(self) -> tuple[list[Any], Array]:
        """The distinct values, and each record's position among them."""
        items = self.items
        if len(items) < 2 or self.absent or _one_text(items):
            return items[:1], np.zeros(len(items), np.intp)
        try:
            numbers, codes = _numbered(items)
            if (0 in numbers or 1 in numbers) and bool in self._types and self._types & {int, float}:
                raise TypeError  # Python takes True for 1.
            return list(numbers), codes
        except TypeError:
            keys = [(id(x),) if isinstance(x, bool | dict | list) else x for x in items]
            return list(dict(zip(keys, items, strict=True)).values()), _numbered(keys)[1]

    @cached_property
    def _types(self) -> set[type]:
        return set(map(type, self.items))

    @cached_property
    def _opened(self) -> list[Any]:
        """JSON in texts is parsed once for all its keys."""
        return list(map(opened, self.items))

    def _packed(self, code: str) -> Array:
        return np.frombuffer(struct.pack(f"{len(self)}{code}", *self.items), code)

    def _common_times(self, calendar: Calendar) -> Array:
        items = self.items
        if type(items[0]) is str and (times := timestamps.from_uniform(items, calendar)) is not None:
            return times
        if isinstance(next(item for item in items[len(items) // 2 :] + items if item is not None), str):
            if not (self._types == {str} and all(map(str.isascii, items))):
                items = [x if type(x) is str and x.isascii() else None for x in items]
            from monitor.events.series import from_texts

            return from_texts(items, calendar)
        try:
            numbers = self._packed("q")
        except struct.error:
            numbers = self.numbers()
            if (np.abs(numbers) >= 2**53).any():  # Nanoseconds, which only whole numbers hold exactly.
                numbers = np.array([x if type(x) is int and abs(x) < 2**63 else 0 for x in items])
        # True and false pass for 1 and 0 here, so those are left for a closer look.
        return np.where((numbers == 0) | (numbers == 1), NO_TIME, timestamps.from_epochs(numbers))


def _one_text(items: list[Any]) -> bool:
    first = items[0]
    return type(first) is str and items[:20] == items[-20:] and items.count(first) == len(items)


def _numbered(keys: list[Any]) -> tuple[dict[Any, int], Array]:
    """Numbers two or more keys in the order met."""
    numbers: dict[Any, int] = defaultdict(count().__next__)
    codes = operator.itemgetter(*keys)(numbers)
    return numbers, np.frombuffer(bytes(codes), np.uint8) if len(numbers) <= 256 else np.array(codes)
