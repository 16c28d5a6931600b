"""From events to tallies: what each row adds, summed by time cell and by group."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.columns import Array, distinct, run_starts
from monitor.windows import tally

Numbering = Callable[[str], int | None]
Terms = Mapping[str, Array | list[Array]]  # By statistic: a number for each row, or several to be added.
_FEW = 24  # Rows for which the number of calls counts for more than what they do.
_MANY = 2000  # Rows for which counting densely may pay.


class Addend(NamedTuple):
    """What some rows add to some statistics. Every number is finite."""

    terms: Terms
    minor: Array | None = None  # The bin, if it is a histogram.
    major: Array | None = None
    rows: Array | None = None  # The row that each number is for, if not one each in order. Sorted.
    by_segment: bool = True

    @property
    def bins(self) -> list[tuple[Array, int]]:
        """Each with its place in a key."""
        both = (self.major, tally.MAJOR_SHIFT), (self.minor, tally.MINOR_SHIFT)
        return [(bins.astype(np.int64, copy=False), shift) for bins, shift in both if bins is not None]


class Members:
    """A row is in several groups: the model's total, and one for each segment."""

    def __init__(self, groups: Array) -> None:
        """`groups` has a line for the total, then for each segment: each row's group there, or -1."""
        self.groups, self.width = groups, int(groups.max(initial=0)) + 1

    @cached_property
    def kinds(self) -> tuple[Array, "Members"]:
        """Rows that are in the same groups are of one kind. Gives each row's kind, and the kinds' groups."""
        kinds = self.groups[0] + 1
        for line in self.groups[1:]:
            kinds = distinct(kinds * (self.width + 1) + line)[1]
        examples = np.zeros(kinds.max() + 1, np.int64)
        examples[kinds] = np.arange(len(kinds))
        return kinds, Members(self.groups[:, examples])


class Entries(NamedTuple):
    cells: Array
    keys: Array
    sums: Array


def summed(
    addends: Iterable[Addend], sign: Array | None, cells: Array, members: Members, number: Numbering
) -> Iterator[Entries]:
    """Sums each addend by cell, group and bin. Statistics that get no number are passed over.

    A key may come more than once for a cell.
    """
    numbered = _numbered(addends, sign, number)
    return _listed(list(numbered), cells, members) if len(cells) <= _FEW else _added(numbered, cells, members)


class _Numbered(NamedTuple):
    addend: Addend
    stats: Array
    values: Array  # A line for each of `stats`.


def _numbered(addends: Iterable[Addend], sign: Array | None, number: Numbering) -> Iterator[_Numbered]:
    for addend in _with_scalars_together(addends):
        named = [
            (stat, term)
            for name, terms in addend.terms.items()
            if (stat := number(name)) is not None
            for term in (terms if isinstance(terms, list) else [terms])
        ]
        if named and (values := np.array([term for _, term in named], np.float64)).size:
            if sign is not None:
                values *= sign if addend.rows is None else sign[addend.rows]
            yield _Numbered(addend, np.array([stat for stat, _ in named]), values)


def _listed(numbered: list[_Numbered], cells: Array, members: Members) -> Iterator[Entries]:
    """An entry for every digit in every group, all addends at once."""
    parts, every_row = [], np.arange(len(cells))
    for addend, stats, values in numbered:
        part = np.empty((3, *values.shape), np.int64)
        part[0] = stats[:, None] << tally.STAT_SHIFT
        for bins, shift in addend.bins:
            part[0] |= bins << shift
        part[1] = every_row if addend.rows is None else addend.rows
        part[2] = len(members.groups) if addend.by_segment else 1
        parts.append(part.reshape(3, -1))
    if not parts:
        return
    keys, rows, reach = np.concatenate(parts, axis=1)
    for which, limb, digits in tally.limbs(np.concatenate([v.ravel() for *_, v in numbered])[:, None]):
        groups = members.groups[:, rows[which]]
        line, i = ((groups >= 0) & (np.arange(len(groups))[:, None] < reach[which])).nonzero()
        found = (keys[which] | limb)[i] | groups[line, i] << tally.GROUP_SHIFT
        yield Entries(cells[rows[which][i]], found, digits[i, 0].astype(np.int64))


def _added(numbered: Iterable[_Numbered], cells: Array, members: Members) -> Iterator[Entries]:
    for addend, stats, values in numbered:
        if not (cut := list(tally.limbs(values))):
            continue
        rows = slice(None) if addend.rows is None else addend.rows
        heads = np.concatenate([stats[which] << tally.STAT_SHIFT | limb for which, limb, _ in cut])
        digits = [line for *_, matrix in cut for line in matrix]

        # The bins that occur make a box, which is small enough to be counted densely when rows are many.
        places, box = np.zeros(values.shape[1], np.int64), []
        for bins, shift in addend.bins:
            low = int(bins.min())
            box.append((low, int(bins.max()) - low + 1, shift))
            places = places * box[-1][1] + (bins - low)
        size = math.prod(extent for _, extent, _ in box)
        index, sums = _by_group(cells[rows], places, size, digits, members, rows, addend.by_segment)
        keys = np.zeros(len(index), np.int64)
        for low, extent, shift in reversed(box):
            index, position = np.divmod(index, extent)
            keys |= position + low << shift
        cell, group = np.divmod(index, members.width if addend.by_segment else 1)
        keys |= group << tally.GROUP_SHIFT
        limb, column = sums.nonzero()
        yield Entries(cell[column], heads[limb] | keys[column], sums[limb, column].astype(np.int64))


def _by_group(
    cells: Array,
    places: Array,
    size: int,
    digits: Sequence[Array],
    members: Members,
    rows: Array | slice,
    by_segment: bool,
) -> tuple[Array, Array]:
    """Sums by cell, group and place in a box of this `size`: one index, in the order that keys have."""
    width = members.width if by_segment else 1
    if by_segment and len(members.groups) > 2 and len(cells) > _MANY:
        kinds, of_kinds = members.kinds
        if (int(cells.max()) + 1) * (count := of_kinds.groups.shape[1]) * size < len(cells):
            # Each row is then added once, and only the few sums go to several groups.
            index, sums = sum_by(((cells * count + kinds[rows]) * size + places)[None], digits)
            (cells, rows), places = np.divmod(index // size, count), index % size
            digits, members = list(sums), of_kinds
    groups = (members.groups if by_segment else members.groups[:1])[:, rows]
    index = groups * size + (cells * (width * size) + places)
    index[groups < 0] = -1
    return sum_by(index, digits)


def _with_scalars_together(addends: Iterable[Addend]) -> Iterator[Addend]:
    scalars: dict[bool, dict[str, Array | list[Array]]] = {True: {}, False: {}}
    for addend in addends:
        if addend.minor is None and addend.rows is None:
            scalars[addend.by_segment] |= addend.terms
        else:
            yield addend
    for by_segment, terms in scalars.items():
        yield Addend(terms, by_segment=by_segment)


def sum_by(index: Array, digits: Sequence[Array]) -> tuple[Array, Array]:
    """Each line of `index` sends every number somewhere, or nowhere by -1. Exact up to 2^21 numbers a sum."""
    size, count = int(index.max(initial=-1)) + 1, index.shape[1]
    if index.size > _MANY and size < 8 * index.size:
        flat = index.ravel() + 1
        sums = np.array([np.bincount(flat, np.tile(line, len(index)), size + 1)[1:] for line in digits])
        present = np.flatnonzero(sums.any(axis=0))
        return present, sums[:, present]
    bits = count.bit_length()
    if size.bit_length() + bits < 63:  # Sorting numbers is twice as fast as finding their order.
        flat = np.sort(index << bits | np.arange(count), axis=None)
        flat, order = flat >> bits, flat & (1 << bits) - 1
    else:
        order = index.argsort(axis=None)
        flat, order = index.take(order), order % count
    starts = (run_starts(flat) & (flat >= 0)).nonzero()[0]
    return flat[starts], np.add.reduceat(np.array(digits).take(order, axis=1), starts, axis=1)
