"""Events as named NumPy columns of one length.

Numbers are float64, and NaN where missing. Text is UTF-8 in a bytes (`S`) array, and empty where missing.
A column that is missing in every row may be left out.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Columns = dict[str, Array]


def length(columns: Mapping[str, Array]) -> int:
    return len(next(iter(columns.values()), ()))


def take(columns: Mapping[str, Array], rows: Array | slice) -> Columns:
    """The rows given by index, mask or slice. The result may share memory with `columns`."""
    if isinstance(rows, np.ndarray) and rows.dtype == bool:
        rows = slice(None) if rows.all() else rows.nonzero()[0]
    return {name: column[rows] for name, column in columns.items()}


def missing(shape: int | tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    return np.full(shape, np.nan, dtype) if dtype.kind == "f" else np.zeros(shape, dtype)


def concat(parts: Iterable[Mapping[str, Array]]) -> Columns:
    """Stacks rows. A column that some part lacks is missing there."""
    given = list(parts)
    filled = [part for part in given if length(part)] or given[:1]
    if len(filled) == 1:
        return dict(filled[0])
    dtypes = {name: column.dtype for part in filled for name, column in part.items()}
    return {
        name: np.concatenate([p[name] if name in p else missing(length(p), dtype) for p in filled])
        for name, dtype in dtypes.items()
    }


def run_starts(*columns: Array) -> Array:
    """Marks the first row of each run of equal rows."""
    first = np.ones(len(columns[0]), bool)
    first[1:] = columns[0][1:] != columns[0][:-1]
    for column in columns[1:]:
        first[1:] |= column[1:] != column[:-1]
    return first


def spread(starts: Array, counts: Array) -> tuple[Array, Array]:
    """Every position of the ranges [start, start + count): the range that it is in, and the position."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (starts - (counts.cumsum() - counts))[owner]


def distinct(keys: Array) -> tuple[Array, Array]:
    """As `np.unique` with the inverse, but with no sort where the keys lie close together."""
    low, high = keys.min(), keys.max()
    if high - low > 16 * len(keys):
        return np.unique(keys, return_inverse=True)
    keys = keys - low
    present = np.zeros(high - low + 1, bool)
    present[keys] = True
    values = present.nonzero()[0]
    if len(values) == len(present):
        return values + low, keys
    numbers = np.empty(len(present), np.int64)
    numbers[values] = np.arange(len(values))
    return values + low, numbers[keys]
