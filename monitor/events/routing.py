"""Which events are for which model. The cost is one sort of the events, however many models there are."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.columns import Array, run_starts
from monitor.events.mapping import Reading, match_text
from monitor.events.table import Table
from monitor.events.values import Values

_UNKNOWN = 0  # The code of a value that no reading asks for.


class Routes(NamedTuple):
    rows: dict[Reading, Array]  # Ascending. Readings that get the same events share one array.
    unwanted: list[tuple[str, Array]]  # With the reason.


def _codes(values: Values, known: dict[str, int]) -> Array:
    dtype = np.min_scalar_type(len(known))  # NumPy sorts small integers in linear time.
    return values.map(lambda value: known.get(match_text(value), _UNKNOWN), dtype)


class Router:
    """For readings that look at the same paths for `model` and `where`."""

    def __init__(self, readings: Sequence[Reading]) -> None:
        first = readings[0]
        self.arrays = first.layout.arrays
        self._fields = [first.addressee, *first.where]
        self._wanted = {
            reading: [{match_text(reading.model), ""}, *(reading.where[field] for field in first.where)]
            for reading in readings
        }
        # For each field, the readings that accept each value.
        self._takers: list[dict[str, set[Reading]]] = [defaultdict(set) for _ in self._fields]
        for reading, wanted in self._wanted.items():
            for takers, values in zip(self._takers, wanted, strict=True):
                for value in values:
                    takers[value].add(reading)
        self._codes = [dict(zip(takers, itertools.count(1))) for takers in self._takers]
        self._sets = [[set(), *takers.values()] for takers in self._takers]

    def route(self, table: Table) -> Routes:
        codes = [
            _codes(table.field(field), known) for field, known in zip(self._fields, self._codes, strict=True)
        ]
        varied = [column for column in codes if column.min() != column.max()]
        if varied:
            order = np.lexsort(varied)
            starts = run_starts(*(column[order] for column in varied)).nonzero()[0]
        else:
            order, starts = np.arange(len(table)), np.zeros(1, int)
        bounds = itertools.pairwise([*starts.tolist(), len(order)])
        runs = [order[start:end] for start, end in bounds]
        taken: dict[Reading, tuple[int, ...]] = {}
        unwanted = []
        for i, combination in enumerate(
            zip(*(column[order[starts]].tolist() for column in codes), strict=True)
        ):
            takers = [sets[code] for sets, code in zip(self._sets, combination, strict=True)]
            readings = takers[0] if len(takers) == 1 else min(takers, key=len).intersection(*takers)
            if not readings:
                unwanted.append(("filtered" if takers[0] else "other_model", runs[i]))
            for reading in readings:
                taken[reading] = (*taken.get(reading, ()), i)
        rows = {
            parts: runs[parts[0]] if len(parts) == 1 else np.sort(np.concatenate([runs[i] for i in parts]))
            for parts in set(taken.values())
        }
        return Routes({reading: rows[parts] for reading, parts in taken.items()}, unwanted)
