"""The 95% interval of a weighted mean whose terms may be skewed and heavy-tailed, as money is."""

from collections.abc import Iterator
from math import comb

import numpy as np

from monitor.columns import Array
from monitor.metrics.view import View, ratio
from monitor.windows.sums import Addend

Z = 1.959963984540054
FEWEST_TERMS, FEWEST_NONZERO = 200, 30
_LARGEST = 1e60  # Its cube, weighted, is still finite.


def collect(name: str, values: Array, weight: Array | None, by_segment: bool = True) -> Iterator[Addend]:
    """`<name>^k.j` sums weight^k × value^j. A row that does not count has a value and a weight of 0."""
    x = values.clip(-_LARGEST, _LARGEST)
    powers = [np.ones(len(x)), x, x * x, x * x * x]
    terms = {f"{name}^3.3": powers[3], f"{name}^2.2": powers[2], f"{name} nonzero": x != 0}
    if weight is not None:
        for k, factor in ((2, weight * weight), (3, weight * weight * weight)):
            terms |= {f"{name}^{k}.{j}": factor * powers[j] for j in range(k + 1)}
    yield Addend({f"{name}^2.2": terms.pop(f"{name}^2.2")}, by_segment=by_segment)
    yield Addend(terms, by_segment=False)


def interval(view: View, name: str, total: Array, weight: Array, terms: Array, weighted: bool) -> Array:
    """The lower and the upper bounds, by Hall's (1992) transformation, which takes the skew out."""
    mean = ratio(total, weight)
    plain = [weight, total, view.sum(f"{name}^2.2")]

    def central(k: int) -> Array:
        sums = (view.sum(f"{name}^{k}.{j}") if weighted or j == 3 else plain[j] for j in range(k + 1))
        return np.sum([comb(k, j) * part * (-mean) ** (k - j) for j, part in enumerate(sums)], axis=0)

    squares = central(2).clip(min=0)
    # Where the mean dwarfs the spread, the third moment is only rounding.
    skew = np.where(squares > 1e-6 * plain[2], central(3) / squares**1.5, 0).clip(-1, 1)
    skew = np.where(np.abs(skew) > 1e-6, skew, 1e-6)
    # One huge term makes the spread itself doubtful, and the short side may yet see one of its own.
    z = (Z + 2.4 / terms + 1.5 * skew**2) * np.array([[1], [-1]])
    reach = (np.cbrt(1 + skew * (z - skew / 6)) - 1) * 3 / skew
    reach = np.sign(z) * np.maximum(np.abs(reach), np.abs(z))
    enough = (terms >= FEWEST_TERMS) & (view.sum(f"{name} nonzero") >= FEWEST_NONZERO)
    enough &= squares > 1e-13 * plain[2]  # Terms that are all alike say nothing of a rare one that is not.
    return np.where(enough & (plain[2] < _LARGEST**2), mean - reach * np.sqrt(squares) / weight, np.nan)
