"""What a baseline is learned from: sums of losses by period and by size, kept on the shelf, not in memory."""

import numpy as np

from monitor.columns import Array, Columns, concat, distinct, length, take
from monitor.state.store import Shelf
from monitor.times import DAY, HOUR, MINUTE

STEPS_A_DAY = DAY // MINUTE
SLOTS = 7 * 24  # The hours of a week, from Thursday 00:00 UTC as in 1970.
_DROPPED_BITS = 50  # Leaves a float's exponent and two bits: four bins to each doubling.
_TWINS = {"w": "rows", "wd": "w", "ww": "w", "wwxd": "wx", "wwdd": "ww"}
_SETTLED_DELAY = 0.9  # Of the latest.
_SETTLED = 50_000  # A part with this many rows is not merged again.


def slot_of(time: Array) -> Array:
    hour = time // HOUR
    return hour - hour // SLOTS * SLOTS  # Several times quicker than %.


def delays(losses: Columns) -> Array:
    """The steps from each prediction to its loss."""
    return losses["step"] - losses["time"] // MINUTE


def bin_of(x: Array) -> Array:
    """Bins rise with x. They need no scale, so they can be filled before anything is known."""
    if x.dtype == bool:
        return x.astype(np.int64)
    bins = np.abs(x).view(np.int64) >> _DROPPED_BITS
    return np.where(x < 0, -bins, bins) if x.min() < 0 else bins


def above(bin_: int) -> float:
    """The upper edge of a bin."""
    edge = float(np.int64((bin_ + 1 if bin_ >= 0 else -bin_) << _DROPPED_BITS).view(np.float64))
    return edge if bin_ >= 0 else -edge


def cell_of(losses: Columns) -> Array:
    """A cell is one day's pairs whose predictions were made in one hour of the week. Cells are in order."""
    day = losses["step"] // STEPS_A_DAY
    return day * SLOTS + slot_of(losses["time"] - (day + 1) * DAY)


def day_and_slot(cell: Array) -> tuple[Array, Array]:
    day = cell // SLOTS
    return day, (cell + (day + 1) * 24) % SLOTS


def tabulate(losses: Columns, period: Array, floor: float = 0) -> Columns:
    """By period and bin: the rows, and sums named for what they multiply, such as w·w·x·d.

    Losses smaller than `floor` need not be told apart.
    """
    x, d, w = losses["x"].astype(np.float64, copy=False), losses.get("d"), losses.get("w")
    n = losses.get("n")
    table, group = _groups(
        period, bin_of(np.sign(x) * np.maximum(np.abs(x), floor) if floor else losses["x"])
    )
    factors = {"x": x, "d": d, "w": w}
    sums: Columns = {"": np.bincount(group, n).astype(np.float64)}
    for name in ("", "w", "wx", "wd", "ww", "wwxx", "wwxd", "wwdd"):
        given = "".join(letter for letter in name if factors[letter] is not None)
        if given not in sums:
            product = factors[given[0]]
            for letter in given[1:]:
                product = product * factors[letter]  # type: ignore[operator]
            sums[given] = np.bincount(group, product if n is None else product * n)
        table[name or "rows"] = sums[given]
    return table | {"delay": np.bincount(group, delays(losses) if n is None else delays(losses) * n)}


def _groups(period: Array, bins: Array) -> tuple[Columns, Array]:
    if bins.min() < 0 or bins.max() > 1:
        names, bins = distinct(bins)
    else:
        names = np.arange(2)
    keys, group = distinct(period * len(names) + bins)
    return {"period": keys // len(names), "bin": names[keys % len(names)]}, group


def merged(tables: list[Columns]) -> Columns:
    both = concat(tables)
    if len(tables) < 2:
        return both
    table, group = _groups(both.pop("period"), both.pop("bin"))
    return table | {name: np.bincount(group, column) for name, column in both.items()}


class Table:
    """A table in parts, each several times the next, so that adding a minute rewrites little."""

    def __init__(self, shelf: Shelf, sizes: list[int]) -> None:
        self._shelf, self.sizes = shelf, sizes

    def add(self, table: Columns) -> None:
        while self.sizes and self.sizes[-1] <= min(2 * length(table), _SETTLED):
            self.sizes.pop()
            table = merged([self._part(len(self.sizes)), table])
            self._shelf.delete(str(len(self.sizes)))
        # Without weights or a denominator, most columns equal another. Those are stored as its name.
        stored: dict[str, Array | str] = {}
        for name, column in table.items():
            twin = _TWINS.get(name)
            stored[name] = twin if twin and np.array_equal(column, table[twin]) else column
        self._shelf.put(str(len(self.sizes)), stored)
        self.sizes.append(length(table))

    def _part(self, number: int) -> Columns:
        stored = self._shelf.get(str(number))
        table: Columns = {}
        for name, column in stored.items():
            table[name] = table[column] if isinstance(column, str) else column
        return table

    def read(self) -> Columns:
        return merged([self._part(i) for i in range(len(self.sizes))])

    def replace(self, table: Columns) -> None:
        self._shelf.clear()
        self.sizes = []
        if length(table):
            self.add(table)


def day_of(cells: Columns) -> Array:
    return cells["period"] // SLOTS


def first_settled_day(cells: Columns) -> int:
    """At first only the quick labels join, and they may be the easy ones. Then the mean delay levels off."""
    days, day = distinct(day_of(cells))
    delay, rows = np.bincount(day, cells["delay"]), np.bincount(day, cells["rows"])
    recent = delay[-3:].sum() / rows[-3:].sum()
    return int(days[np.argmax(delay >= _SETTLED_DELAY * recent * rows) if recent > STEPS_A_DAY / 4 else 0])


def without(cells: Columns, periods: list[list[int]]) -> Columns:
    """Leaves out the days that the periods, in steps, touch."""
    day = day_of(cells)
    kept = np.ones(len(day), bool)
    for start, end in periods:
        kept &= (day < start // STEPS_A_DAY) | (day > end // STEPS_A_DAY)
    return take(cells, kept)
