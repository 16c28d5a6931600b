"""The rows of a table file as records: a path's first step names a column."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from monitor.columns import Array
from monitor.errors import MonitorError
from monitor.events.paths import Origin, Path, Step, spell
from monitor.events.table import Parsed, Table
from monitor.events.values import Values


def plain_name(name: str) -> str:
    """Column names match whatever their case and spacing."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


class Rows(Values):
    def __init__(self, names: Sequence[str], count: int, column: Callable[[int], Values]) -> None:
        self.names, self._count, self._column = names, count, column

    def __len__(self) -> int:
        return self._count

    @cached_property
    def absent(self) -> bool:
        return False

    @property
    def complete(self) -> bool:
        return True

    @cached_property
    def items(self) -> list[Any]:  # type: ignore[override]
        columns = [self._column(i).items for i in range(len(self.names))]
        return [dict(zip(self.names, row, strict=True)) for row in zip(*columns, strict=True)]

    def step(self, step: Step) -> Values:
        if not isinstance(step, str | int):
            return super().step(step)
        column = self._named(str(step))
        return Values([None] * len(self)) if column is None else column

    def flattened(self, path: Path) -> Values | None:
        return self._named(spell(path))

    def _named(self, name: str) -> Values | None:
        found = [i for i, other in enumerate(self.names) if other == name] or self._plain.get(
            plain_name(name)
        )
        if found and len(found) > 1:
            raise MonitorError(f"{len(found)} columns are named `{name}`. Rename or remove all but one.")
        return self._column(found[0]) if found else None

    @cached_property
    def _plain(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for i, name in enumerate(self.names):
            positions.setdefault(plain_name(name), []).append(i)
        return positions


class Chunk(NamedTuple):
    """Some records of a file."""

    values: Values  # Of the sound ones.
    lines: Array  # Of all.
    faults: dict[int, str]  # The others' reasons, by position in `lines`.

    def parsed(self, topic: str, file: str) -> Parsed:
        """Files have no keys, headers or broker's times."""
        sound = np.delete(np.arange(len(self.lines)), list(self.faults))

        def origin(name: Origin) -> Values:
            if name is Origin.VALUE:
                return self.values
            if name is Origin.LINE:
                return Values([f"{file}:{line}" for line in self.lines[sound].tolist()])
            return Values([topic if name is Origin.TOPIC else None] * len(sound))

        return Parsed(Table(sound, origin, lambda: np.full(len(sound), -1)), len(self.lines), self.faults)
