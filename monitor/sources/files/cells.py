"""Numbers and dates as spreadsheets spell them. A spelling that could mean two things is an error."""

import re
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from monitor.columns import Array
from monitor.errors import MonitorError
from monitor.events.batch import NO_TIME
from monitor.events.series import SeriesValues
from monitor.events.timestamps import Calendar
from monitor.events.values import Values
from monitor.sources.files.dates import Dates

_NULLS = ["", "NULL", "null", "\\N", "NaN", "nan", "#N/A"]  # Not NA, which is Namibia.
_DRESS = r"[\s'’$€£¥]"  # Currency signs, and the marks that only ever group thousands.
# G groups thousands, as in the West or in India, and D is the decimal mark.
_SHAPE = r"^[-+(]?(\d+|[1-9]\d{0,2}(G\d{3})+|[1-9]\d?(G\d\d)+G\d{3})?(D\d*)?([eE][-+]?\d+)?[)%-]?$"
_SPELLED = {
    ".": _SHAPE.replace("G", ",").replace("D", r"\."),
    ",": _SHAPE.replace("G", r"\.").replace("D", ","),
}


class Habits:
    """How one file spells its cells, as learned from the first rows that show it."""

    def __init__(self, delimiter: str, sample: pl.Series) -> None:
        self.delimiter = delimiter
        self.mark = decimal_mark(_undressed(sample.filter(sample.str.contains(r"^[^.,]*[.,]"))))
        self.marks: dict[str, str] = {}
        self.dates: dict[str, Dates] = {}
        self.checked: set[str] = set()


def _undressed(cells: pl.Series) -> pl.Series:
    return cells.str.replace_all(_DRESS, "").str.replace("−", "-", literal=True)


def decimal_mark(cells: pl.Series) -> str | None:
    """The mark that most cells can only be read with."""
    point, comma = (cells.str.contains(_SPELLED[mark]) for mark in ".,")
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    return None if points == commas else "." if points > commas else ","


class Cells(SeriesValues):
    """A column of a CSV file."""

    def __init__(self, series: pl.Series, name: str, lines: Array, habits: Habits) -> None:
        super().__init__(series)
        self._name, self._lines, self._habits = name, lines, habits

    @classmethod
    def of(cls, cells: Any, name: str, lines: Array, habits: Habits) -> "Cells":
        series = pl.Series(cells, dtype=pl.String).str.strip_chars()
        return cls(series.set(series.is_in(_NULLS), None), name, lines, habits)

    def take(self, rows: Array) -> "Cells":
        return Cells(self.series.gather(rows), self._name, self._lines[rows], self._habits)

    def otherwise(self, other: Values) -> Values:
        if not isinstance(other, Cells):
            return super().otherwise(other)
        return Cells(self.series.fill_null(other.series), self._name, self._lines, self._habits)

    def ids(self) -> list[bytes]:
        if (rounded := self.series.str.contains(r"^\d[.,]\d{1,9}E\+\d\d$")).any():
            fix = "Export the file again, with that column formatted as text."
            raise self._problem(rounded, f"is an id that a spreadsheet has rounded. {fix}")
        return SeriesValues(self.series.str.replace(r"^(0|-?[1-9]\d*)[.,]0$", "$1")).ids()

    @cached_property
    def distinct(self) -> tuple[list[Any], Array]:
        series = self.series
        if self._habits.mark == ",":
            series = series.str.replace(r"^(-?\d+),(\d+)$", "$1.$2")
        distinct, codes = SeriesValues(series).distinct
        return [x.lower() if x in ("TRUE", "FALSE", "True", "False") else x for x in distinct], codes

    def numbers(self) -> Array:
        habits, plain = self._habits, self.series.cast(pl.Float64, strict=False)
        usual = "." if habits.delimiter != ";" and habits.mark != "," else None
        if plain.null_count() == self.series.null_count() and habits.marks.get(self._name, usual) == ".":
            return SeriesValues(plain).numbers()
        cells = _undressed(self.series)
        mark = self._mark(cells, usual)
        bare = cells.str.replace_all("," if mark == "." else r"\.", "").str.replace(",", ".", literal=True)
        bare = bare.str.replace(r"^\((.*)\)$|^([\d.]+)-$", "-$1$2").str.replace(r"%$", "e-2")
        spelled = cells.str.contains(_SPELLED[mark]).fill_null(False)
        other = cells.str.contains(_SPELLED["," if mark == "." else "."])
        if (stray := other & ~spelled & plain.is_null()).any():
            raise self._problem(stray, f"has another decimal mark than the `{mark}` of other rows. Use one.")
        return SeriesValues(bare.zip_with(spelled, self.series)).numbers()

    def _mark(self, cells: pl.Series, usual: str | None) -> str:
        habits = self._habits
        if mark := habits.marks.get(self._name) or decimal_mark(cells) or habits.mark:
            return habits.marks.setdefault(self._name, mark)
        unclear = cells.str.contains(r"^[-+(]?\d{1,3}" + ("," if usual else "[.,]") + r"\d{3}[)%]?$")
        if unclear.any():
            fix = "Save the file with plain numbers, such as 1234.5, and commas between the columns."
            raise self._problem(unclear, f"could be a fraction or thousands. {fix}")
        return "."

    def _common_times(self, calendar: Calendar) -> Array:
        self._refuse_day_numbers()
        first = self.series.drop_nulls()[0]
        if (
            re.fullmatch(r"-?[\d.,]+(E\+\d+)?", first)
            and first.count(".") != 2
            and not re.fullmatch(r"-?\d+(\.\d+)?", first)
        ):
            return SeriesValues(pl.Series(self.numbers())).times(calendar)
        times = super()._common_times(calendar)
        if len(rest := (times == NO_TIME).nonzero()[0]):
            cells = self.take(rest)
            dates = self._habits.dates.setdefault(self._name, Dates())
            times[rest] = SeriesValues(dates.as_iso(cells.series, cells._problem)).times(calendar)
        return times

    def _refuse_day_numbers(self) -> None:
        """As epoch numbers these would be believable, and wrong."""
        if self._name in self._habits.checked:
            return
        cells, half = self.series, self.series.count() / 2
        if (serials := cells.str.contains(r"^\d{4,5}([.,]\d+)?$")).sum() > half:
            fix = "Format the column as dates before saving, or set `timestamp_format: epoch`."
            raise self._problem(serials, f"looks like a spreadsheet's count of days. {fix}")
        dates = cells.str.contains(r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?$")
        if dates.sum() > half:
            pattern = "%Y%m%d%H%M%S"[: len(cells.filter(dates)[0]) - 2]
            fix = f"Set `timestamp_format` to '{pattern}' or to epoch."
            raise self._problem(dates, f"could be a date or an epoch number. {fix}")
        if (rounded := self.series.str.contains(r"^\d[.,]\d{1,6}E\+\d\d$")).any():
            raise self._problem(rounded, "is a time that a spreadsheet has rounded. Export the file again.")
        self._habits.checked.add(self._name)

    def _problem(self, where: pl.Series, message: str) -> MonitorError:
        row = int(np.argmax(where.fill_null(False).to_numpy()))
        return MonitorError(f"line {self._lines[row]}: {self.series[row]!r} in `{self._name}` {message}")
