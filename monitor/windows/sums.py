"""From events to tallies: what each row adds, summed by time cell and by group."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from monitor.columns import Array, run_starts, spread
from monitor.windows import tally

Numbering = Callable[[str], int | None]
Terms = Mapping[str, Array | list[Array]]  # By statistic: a number for each row, or several to be added.


class Addend(NamedTuple):
    """What some rows add to some statistics. Every number is finite."""

    terms: Terms
    minor: Array | None = None  # The bin, if it is a histogram.
    major: Array | None = None
    rows: Array | None = None  # The row that each number is for, if not one each in order. Sorted.
    by_segment: bool = True


class Members(NamedTuple):
    """A row is in several groups: one list of all such memberships, those of the model's total first."""

    rows: Array
    groups: Array
    in_total: int


class Entries(NamedTuple):
    cells: Array
    keys: Array
    sums: Array


def summed(
    addends: Iterable[Addend], sign: Array | None, cells: Array, members: Members, number: Numbering
) -> Iterator[Entries]:
    """Sums each addend by cell, group and bin. Statistics that get no number are passed over."""
    width = int(members.groups.max(initial=0)) + 1
    all_slots = cells[members.rows] * width + members.groups
    for addend in _with_scalars_together(addends):
        size = len(all_slots) if addend.by_segment else members.in_total
        rows, slots = members.rows[:size], all_slots[:size]
        named = [
            (stat, term)
            for name, terms in addend.terms.items()
            if (stat := number(name)) is not None
            for term in (terms if isinstance(terms, list) else [terms])
        ]
        if not (named and size):
            continue
        values = np.array([term for _, term in named], np.float64)
        if sign is not None:
            values *= sign if addend.rows is None else sign[addend.rows]
        if addend.rows is not None:
            counts = np.bincount(addend.rows, minlength=len(cells))
            member, rows = spread((counts.cumsum() - counts)[rows], counts[rows])
            slots = slots[member]
        if not (len(rows) and (cut := list(tally.limbs(values)))):
            continue
        stats = np.array([stat for stat, _ in named])
        heads = np.concatenate([stats[which] << tally.STAT_SHIFT | limb for which, limb, _ in cut])

        # The bins that occur make a box, which is small enough to be counted densely when rows are many.
        index, box = slots, []
        for bins, shift in ((addend.major, tally.MAJOR_SHIFT), (addend.minor, tally.MINOR_SHIFT)):
            if bins is not None:
                low = int(bins.min())
                box.append((low, int(bins.max()) - low + 1, shift))
                index = index * box[-1][1] + (bins[rows] - low)
        index, sums = sum_by(index, rows, [digits for *_, digits in cut])
        keys = np.zeros(len(index), np.int64)
        for low, extent, shift in reversed(box):
            index, position = np.divmod(index, extent)
            keys |= position + low << shift
        cell, group = np.divmod(index, width)
        keys |= group << tally.GROUP_SHIFT
        limb, column = sums.nonzero()
        yield Entries(cell[column], heads[limb] | keys[column], sums[limb, column].astype(np.int64))


def _with_scalars_together(addends: Iterable[Addend]) -> Iterator[Addend]:
    scalars: dict[bool, dict[str, Array | list[Array]]] = {True: {}, False: {}}
    for addend in addends:
        if addend.minor is None and addend.rows is None:
            scalars[addend.by_segment] |= addend.terms
        else:
            yield addend
    for by_segment, terms in scalars.items():
        yield Addend(terms, by_segment=by_segment)


def sum_by(index: Array, rows: Array, digits: list[Array]) -> tuple[Array, Array]:
    """For each distinct index, the sum of the columns `rows` of the matrices. Exact up to 2^21 rows."""
    if len(index) > 2000 and (size := int(index.max()) + 1) < 8 * len(index):
        sums = np.array(
            [np.bincount(index, line.take(rows, mode="clip"), size) for matrix in digits for line in matrix]
        )
        present = np.flatnonzero(sums.any(axis=0))
        return present, sums[:, present]
    order = index.argsort()
    index = index[order]
    starts = run_starts(index).nonzero()[0]
    return index[starts], np.add.reduceat(np.concatenate(digits).take(rows[order], axis=1), starts, axis=1)
