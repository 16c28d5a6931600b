"""Every way of summing rows by cell, group and bin gives what adding them one at a time does."""

from collections import Counter

import numpy as np
import pytest

from monitor.windows import tally
from monitor.windows.sums import Addend, Members, sum_by, summed


def one_at_a_time(addend, sign, cells, groups):
    found = Counter()
    for i, value in enumerate(addend.terms["x"].tolist()):
        row = i if addend.rows is None else addend.rows[i]
        for group in groups[: None if addend.by_segment else 1, row].tolist():
            found[cells[row], group, addend.minor[i]] += value * sign[row] * (group >= 0)
    return {place: total for place, total in found.items() if total}


def in_bulk(addend, sign, cells, groups):
    found = Counter()
    for cell, keys, sums in summed([addend], sign, cells, Members(groups), lambda _: 0):
        group = tally.field(keys, tally.GROUP_SHIFT, tally.GROUP_BITS)
        minor = tally.field(keys, tally.MINOR_SHIFT, tally.MINOR_BITS)
        values = sums * tally.SCALES[tally.field(keys, 0, tally.LIMB_BITS)]
        for *place, value in zip(cell, group, minor, values, strict=True):
            found[tuple(place)] += value
    return {place: total for place, total in found.items() if total}


@pytest.mark.parametrize("seed", range(40))
def test_few_or_many_rows_bins_and_groups(seed):
    dice = np.random.default_rng(seed)
    count, bins, values = (dice.choice(some) for some in ([1, 9, 50, 6000], [1, 3, 5000], [1, 3, 300]))
    segments = [1 + values * i + dice.integers(values, size=count) for i in range(dice.integers(4))]
    groups = np.where(dice.random((len(segments) + 1, count)) < 0.1, -1, [np.zeros(count, int), *segments])
    rows = np.sort(dice.integers(count, size=2 * count)) if dice.random() < 0.3 else None
    size = count if rows is None else len(rows)
    terms = {"x": dice.integers(-999, 999, size) / 8}
    addend = Addend(terms, 7 + dice.integers(bins, size=size), rows=rows, by_segment=dice.random() < 0.8)
    given = addend, dice.choice([1.0, -1.0], count), dice.integers(3, size=count), groups
    assert in_bulk(*given) == one_at_a_time(*given)


@pytest.mark.parametrize("count", [2, 6000])
@pytest.mark.parametrize("group", [0, -1])
def test_rows_that_cancel_or_are_in_no_group_leave_nothing(count, group):
    sign, zeros = np.resize([1.0, -1.0], count), np.zeros(count, int)
    assert in_bulk(Addend({"x": np.ones(count)}, zeros), sign, zeros, np.full((3, count), group)) == {}


def test_an_index_too_wide_to_share_a_word_with_its_position():
    index, sums = sum_by(np.array([[2**62, 5, 2**62, -1]]), [np.array([1.0, 2, 4, 8])])
    assert (index.tolist(), sums.tolist()) == ([5, 2**62], [[2, 5]])
