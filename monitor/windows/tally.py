"""Sums that add and subtract exactly.

A number is cut into limbs, its digits in base 2^32, and each limb is summed as an integer. So a sum does not
depend on the order of its terms, and taking a term back leaves no trace, however large it was.

A tally maps keys to such integers, sparsely. From the top, a key holds: statistic, group, bin (a major and a
minor number), limb.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from monitor.columns import Array, spread

LIMB_BITS, MINOR_BITS, MAJOR_BITS, GROUP_BITS, STAT_BITS = 7, 14, 12, 16, 14
MINOR_SHIFT = LIMB_BITS
MAJOR_SHIFT = MINOR_SHIFT + MINOR_BITS
GROUP_SHIFT = MAJOR_SHIFT + MAJOR_BITS
STAT_SHIFT = GROUP_SHIFT + GROUP_BITS
UNITS = 40  # The limb that holds the units. Lower limbs hold larger digits, and so are summed first.
_LAST = UNITS + 30  # Digits below 2^-960 are dropped.
SCALES = np.ldexp(1.0, (32 * (UNITS - np.arange(_LAST + 1))).clip(max=1000))


def field(keys: Array, shift: int, bits: int) -> Array:
    return keys >> shift & (1 << bits) - 1


class Tally(NamedTuple):
    keys: Array  # Sorted and distinct.
    sums: Array  # int64, none of them zero.

    def negated(self) -> "Tally":
        return Tally(self.keys, -self.sums)

    def of_stat(self, stat: int) -> "Tally":
        start, end = self.keys.searchsorted([stat << STAT_SHIFT, stat + 1 << STAT_SHIFT])
        return Tally(self.keys[start:end], self.sums[start:end])

    def of_group(self, group: int) -> "Tally":
        stats = np.arange((self.keys[-1] >> STAT_SHIFT) + 1 if len(self.keys) else 0)
        starts, ends = (
            self.keys.searchsorted((stats << STAT_SHIFT) + (g << GROUP_SHIFT)) for g in (group, group + 1)
        )
        own = spread(starts, ends - starts)[1]
        return Tally(self.keys[own], self.sums[own])


EMPTY = Tally(np.empty(0, np.int64), np.empty(0, np.int64))


def gather(keys: Array, sums: Array, runs: int = 1) -> Tally:
    """From keys in any order, which may repeat. It helps to know how many sorted `runs` overlap in them."""
    if not len(keys):
        return EMPTY
    order = keys.argsort(kind="stable" if runs < 16 else "quicksort")
    keys = keys.take(order)
    ends = np.append((keys[1:] != keys[:-1]).nonzero()[0], len(keys) - 1)
    running = sums.take(order).cumsum().take(ends)  # It may wrap around; the differences are still right.
    running[1:] -= running[:-1].copy()
    if not running.all():
        ends, running = ends[running != 0], running[running != 0]
    return Tally(keys.take(ends), running)


def by_cell(cells: Array, keys: Array, sums: Array, count: int) -> Iterator[tuple[int, Tally]]:
    """A tally for each of `count` cells that has entries."""
    if count == 1:
        yield 0, gather(keys, sums)
        return
    order = cells.astype(np.min_scalar_type(count)).argsort(kind="stable")  # A radix sort, if they are few.
    keys, sums, ends = keys[order], sums[order], np.bincount(cells).cumsum().tolist()
    for cell, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
        if start < end:
            yield cell, gather(keys[start:end], sums[start:end])


def _inserted(large: Tally, small: Tally) -> Tally:
    place = large.keys.searchsorted(small.keys)
    known = large.keys.take(place, mode="clip") == small.keys
    keys, sums = large.keys, large.sums.copy()
    sums[place[known]] += small.sums[known]
    emptied = not sums[place[known]].all()
    if not known.all():
        keys, sums = (
            np.insert(a, place[~known], b[~known]) for a, b in zip((keys, sums), small, strict=True)
        )
    return Tally(keys[sums != 0], sums[sums != 0]) if emptied else Tally(keys, sums)


def merge(tallies: Iterable[Tally]) -> Tally:
    filled = [tally for tally in tallies if len(tally.keys)]
    if len(filled) < 2:
        return filled[0] if filled else EMPTY
    if len(filled[0].keys) > 8 * sum(len(tally.keys) for tally in filled[1:]) + 1000:
        keys, sums = _inserted(filled[0], merge(filled[1:]))
    else:
        keys, sums = map(np.concatenate, zip(*filled, strict=True))
        keys, sums = gather(keys, sums, len(filled))
    if len(sums) and max(sums.max(), -sums.min()) > 2**61:  # Carry, well before a limb can overflow.
        carry = np.where(np.abs(sums) > 2**61, sums >> 32, 0)
        return gather(np.concatenate([keys, keys - 1]), np.concatenate([sums - (carry << 32), carry]))
    return Tally(keys, sums)


def limbs(values: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Cuts the rows of a matrix of finite numbers into digits, using it up.

    Yields, from the largest digits down: the rows that have any left, the limb of each, and those digits.
    """
    rows = np.arange(len(values))
    while True:
        largest = np.maximum(values.max(axis=1), -values.min(axis=1))
        if not (left := largest >= SCALES[_LAST]).all():
            rows, values, largest = rows[left], values[left], largest[left]
        if not len(rows):
            return
        limb = UNITS - (np.frexp(largest)[1] - 1) // 32
        scale = SCALES[limb][:, None]
        digits = values * (1 / scale)
        np.trunc(digits, out=digits)
        values -= digits * scale
        yield rows, limb, digits


def exact_product(a: Array, b: Array) -> list[Array]:
    """Two terms whose sum is a * b with no rounding (Dekker, 1971)."""

    def halves(x: Array) -> tuple[Array, Array]:
        spread = x * (2.0**27 + 1)
        high = spread - (spread - x)
        return high, x - high

    product, (a1, a2), (b1, b2) = a * b, halves(a), halves(b)
    return [product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2]
