"""Which versions are watched on their own: those that the baseline has not seen, while they serve."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.columns import Array, Columns, length

_MOST_WATCHED, _MOST_REMEMBERED = 8, 100
_MISSED_ROWS = 20  # A version has been withdrawn once it is so many rows short of its share,
_PATIENCE = 30  # and has been away for so many steps.
_UNSURE = 500  # Rows of other versions that make a young version's share seem smaller.


@dataclass
class Version:
    last: int  # The step of its last row.
    patience: int
    rows: int = 0
    total: int = 0  # All versions' rows from its first to its last,
    others: int = 0  # and since its last.

    @property
    def share(self) -> float:
        return self.rows / max(self.total, 1)

    def course(self, mine: Array, steps: Array) -> tuple[Array, Array, Array, Array]:
        """`last`, `rows`, `total` and `others` after each of these rows."""
        position = np.arange(len(mine))
        latest = np.maximum.accumulate(np.where(mine, position, -1 - self.others))
        last = np.where(latest >= 0, steps[latest.clip(min=0)], self.last)
        return last, self.rows + mine.cumsum(), self.total + self.others + latest + 1, position - latest


class Versions:
    def __init__(self, saved: dict[str, Any] | None) -> None:
        saved = saved or {}
        self.watched = {name: Version(**fields) for name, fields in saved.get("watched", {}).items()}
        self._usual: list[bytes] = saved.get("usual", [])
        self._gone: dict[bytes, int] = saved.get("gone", {})

    def to_save(self) -> dict[str, Any]:
        return {"watched": self.watched, "usual": self._usual, "gone": self._gone}

    def accept(self, names: list[bytes]) -> None:
        """These are part of the baseline."""
        self._usual = list(dict.fromkeys(self._usual + names))[-_MOST_REMEMBERED:]
        self.watched = {name: version for name, version in self.watched.items() if name not in names}

    def next_change(self, pairs: Columns) -> tuple[int, bytes] | None:
        """The first row at which a version starts or stops being watched."""
        changes = []
        if "version" in pairs and len(self.watched) < _MOST_WATCHED:
            names = pairs["version"]
            names = names[:1] if (names == names[0]).all() else names
            if (new := ~np.isin(names, [b"", *self._usual, *self.watched])).any():
                changes.append((int(new.argmax()), bytes(names[new.argmax()])))
        for name, version in self.watched.items() if length(pairs) else ():
            if not (mine := rows_of(pairs, name)).all():
                last, rows, total, others = version.course(mine, pairs["step"])
                gone = (others * rows >= _MISSED_ROWS * (total + _UNSURE)) & (
                    pairs["step"] - last > version.patience
                )
                changes += [(int(gone.argmax()), name)] if gone.any() else []
        return min(changes, default=None)

    def count(self, pairs: Columns) -> None:
        for name, version in self.watched.items():
            if (mine := rows_of(pairs, name)).all():
                version.last, version.rows = int(pairs["step"][-1]), version.rows + len(mine)
                version.total, version.others = version.total + version.others + len(mine), 0
            else:
                ends = (int(column[-1]) for column in version.course(mine, pairs["step"]))
                version.last, version.rows, version.total, version.others = ends

    def toggle(self, name: bytes, step: int) -> None:
        if name in self.watched:
            self._gone = dict([*self._gone.items(), (name, self.watched.pop(name).last)][-_MOST_REMEMBERED:])
        else:  # One that comes back, perhaps each night, is given longer.
            self.watched[name] = Version(step, max(_PATIENCE, 2 * (step - self._gone.pop(name, step))))


def rows_of(pairs: Columns, name: bytes) -> Array:
    return pairs["version"] == name if "version" in pairs else np.zeros(length(pairs), bool)
