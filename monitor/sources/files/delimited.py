"""CSV with any usual delimiter, and with the titles and empty rows that people put around a table."""

import csv
import io
import itertools
import operator
import re
from collections.abc import Collection, Iterator
from functools import partial
from typing import IO

import numpy as np
import polars as pl

from monitor.columns import Array
from monitor.errors import MonitorError
from monitor.sources.files.cells import Cells, Habits
from monitor.sources.files.rows import Chunk, Rows, plain_name

_CELLS = 400_000  # In a chunk.
_TOO_LARGE = "\0"  # Stands in for a line that was not kept.
_HEAD = 50  # Lines in which the header must be.


def read_delimited(file: IO[bytes], wanted: Collection[str], longest: int, scale: int) -> Iterator[Chunk]:
    """`wanted` are the columns that will be looked for, which tell the header from a title."""
    csv.field_size_limit(min(longest + 2, 2**31 - 1))
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    lines = _lines(text, csv.field_size_limit())
    head = list(itertools.islice(lines, _HEAD))
    delimiter, skipped = _find_header(head, {plain_name(name) for name in wanted})
    reader = csv.reader(
        itertools.chain(head[skipped:], lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    habits, start = None, 0
    try:
        header = next(reader, [])
        names = [name.strip() for name in header]
        line_length = sum(map(len, head)) // max(len(head), 1)
        width = max(len(names), line_length // 30, 8)  # Long cells count as many.
        while True:
            start = reader.line_num
            if not (rows := list(itertools.islice(reader, scale * _CELLS // width + 1))):
                return
            numbers = skipped + start + _offsets(rows, reader.line_num - start)
            rows, numbers, faults = _squared(rows, numbers, header)
            if habits is None:
                sample = list(itertools.chain.from_iterable(rows[:: len(rows) // 1000 + 1]))
                habits = Habits(delimiter, pl.Series(sample, dtype=pl.String))
            column = partial(_column, rows, names, np.delete(numbers, list(faults)), habits)
            yield Chunk(Rows(names, len(rows), column), numbers, faults)
    except csv.Error as error:
        fix = "Look for a quote that is not closed, or one inside a quoted cell that is not doubled."
        raise MonitorError(f"line {skipped + reader.line_num}: is not CSV ({error}). {fix}") from None
    finally:
        text.detach()


def _lines(text: IO[str], longest: int) -> Iterator[str]:
    while line := text.readline(longest):
        if len(line) == longest and not line.endswith(("\n", "\r")):
            while len(line) == longest and not line.endswith(("\n", "\r")):
                line = text.readline(longest)
            line = f"{_TOO_LARGE}\n"
        yield line


def _column(rows: list[list[str]], names: list[str], lines: Array, habits: Habits, i: int) -> Cells:
    return Cells.of(list(map(operator.itemgetter(i), rows)), names[i], lines, habits)


def _find_header(head: list[str], wanted: set[str]) -> tuple[str, int]:
    """The delimiter, and how many lines come before the header."""

    def merit(choice: tuple[str, int]) -> tuple[int, int]:
        delimiter, i = choice
        cells = next(csv.reader([head[i].strip("\r\n")], delimiter=delimiter, skipinitialspace=True), [])
        names = [plain_name(cell) for cell in cells if cell.strip()]
        return len(wanted.intersection(names)) if len(names) > 1 else 0, len(names)

    choices = [(delimiter, i) for i in range(len(head)) for delimiter in ",;\t|"]
    if head and (declared := re.fullmatch(r'"?sep=(.)"?', head[0].strip("\r\n"))):
        choices = [(declared[1], i) for i in range(1, len(head))]
    merits = {choice: merit(choice) for choice in choices}
    if not merits:
        return ",", len(head)
    best = max(merits, key=merits.__getitem__)
    if merits[best][0]:
        return best
    # No name is known, so take the first line that is nearly as full as any.
    return next(c for c in choices if c[0] == best[0] and merits[c][1] > 0.6 * merits[best][1] - 0.1)


def _offsets(rows: list[list[str]], lines: int) -> Array:
    """The line on which each row starts, counted from 1."""
    if lines == len(rows):
        return np.arange(1, lines + 1)
    heights = np.array([1 + "".join(row).count("\n") for row in rows])
    return heights.cumsum() - heights + 1


def _squared(
    rows: list[list[str]], lines: Array, header: list[str]
) -> tuple[list[list[str]], Array, dict[int, str]]:
    """Drops empty rows and repeats of the header, and fills short rows. Long ones have slipped columns."""
    width = len(header)
    if set(map(len, rows)) == {width} and header not in rows and all(map(str.strip, map("".join, rows))):
        return rows, lines, {}
    kept = [i for i, row in enumerate(rows) if "".join(row).strip() and row != header]
    rows = [rows[i] for i in kept]
    faults = {i: "bad_row" for i, row in enumerate(rows) if "".join(row[width:]).strip()}
    faults |= {i: "too_large" for i, row in enumerate(rows) if row == [_TOO_LARGE]}
    return (
        [row + [""] * (width - len(row)) for i, row in enumerate(rows) if i not in faults],
        lines[kept],
        faults,
    )
