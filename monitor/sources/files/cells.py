"""Numbers and dates as spreadsheets spell them. A spelling that could mean two things is an error."""

import re
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from monitor.columns import Array
from monitor.errors import MonitorError
from monitor.events.batch import NO_TIME
from monitor.events.timestamps import Calendar, from_datetimes
from monitor.events.values import SeriesValues, Values

_NULLS = ["", "NULL", "null", "\\N", "NaN", "nan", "#N/A"]  # Not NA, which is Namibia.
_DRESS = r"[\s'’$€£¥]"  # Currency signs, and the marks that only ever group thousands.
_SHAPE = r"^[-+(]?(\d+|\d{1,3}(G\d{3})+|\d{1,2}(G\d\d)+G\d{3})?(D\d*)?([eE][-+]?\d+)?[)%-]?$"
_SPELLED = {
    ".": _SHAPE.replace("G", ",").replace("D", r"\."),
    ",": _SHAPE.replace("G", r"\.").replace("D", ","),
}
_DAYS = [
    *(order.replace(" ", mark) for order in ("%d %m Y", "%m %d Y") for mark in "/.-"),
    *("%d %b Y", "%d %B Y", "%d-%b-Y", "%b %d, Y", "%B %d, Y", "%b %d Y", "%a, %d %b Y", "%A, %B %d, Y", "%Y-%m-%d"),
]
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", ", %H:%M:%S", ", %I:%M:%S %p"]


class Habits:
    """How one file spells its cells, as learned from the first rows that show it."""

    def __init__(self, delimiter: str, sample: pl.Series) -> None:
        self.delimiter = delimiter
        self.mark = decimal_mark(_undressed(sample.filter(sample.str.contains(r"^[^.,]*[.,]"))))
        self.marks: dict[str, str] = {}
        self.days: dict[str, str] = {}
        self.checked: set[str] = set()


def _undressed(cells: pl.Series) -> pl.Series:
    return cells.str.replace_all(_DRESS, "").str.replace("−", "-", literal=True)


def decimal_mark(cells: pl.Series) -> str | None:
    """The mark that most cells can only be read with."""
    point, comma = (cells.str.contains(_SPELLED[mark]) for mark in ".,")
    lead = cells.str.contains(r"^[-+(]?0[.,]")  # 0,125 is never a hundred and twenty-five.
    dotted = cells.str.contains(".", literal=True)
    points, commas = (point & (~comma | (lead & dotted))).sum(), (comma & (~point | (lead & ~dotted))).sum()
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

    def take(self, rows: Array) -> Values:
        return Cells(self.series.gather(rows), self._name, self._lines[rows], self._habits)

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
        if (stray := ~spelled & cells.str.contains(_SPELLED["," if mark == "." else "."]) & plain.is_null()).any():
            raise self._problem(stray, f"has another decimal mark than the `{mark}` of other rows. Use one mark.")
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
        first = self.series.drop_nulls()[0]
        if re.fullmatch(r"[-\d.,E+]+", first) and first.count(".") < 2 and "-" not in first[1:]:
            self._refuse_day_numbers()
            if not re.fullmatch(r"-?\d+(\.\d+)?", first):
                return SeriesValues(pl.Series(self.numbers())).times(calendar)
        times = super()._common_times(calendar)
        unread = self.series.is_not_null() & pl.Series(times == NO_TIME)
        odd = self.series.filter(unread & self.series.str.contains(r"^(\d\d?\D|[A-Za-z])|[AaPp][Mm]$"))
        if len(odd) and (day := self._day_pattern(odd)):
            for clock in _CLOCKS:
                if len(rest := (times == NO_TIME).nonzero()[0]):
                    moments = _moments(self.series.gather(rest), day + clock)
                    times[rest] = from_datetimes(moments, calendar)
        return times

    def _refuse_day_numbers(self) -> None:
        """As epoch numbers these would be believable, and wrong."""
        if self._name in self._habits.checked:
            return
        self._habits.checked.add(self._name)
        cells = self.series.drop_nulls()
        dates = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{6})?$"
        if cells.str.contains(r"^[34]\d{4}([.,]\d+)?$").all():
            fix = "Format the column as dates before saving, or set `timestamp_format: epoch`."
            raise self._problem(self.series.is_not_null(), f"looks like a spreadsheet's count of days. {fix}")
        if cells.str.contains(dates).all():
            fix = f"Set `timestamp_format` to '%Y%m%d{'%H%M%S' * (len(cells[0]) > 8)}' or to epoch."
            raise self._problem(self.series.is_not_null(), f"could be a date or an epoch number. {fix}")
        if (rounded := self.series.str.contains(r"^\d[.,]\d{1,6}E\+\d\d$")).any():
            raise self._problem(rounded, "is a time that a spreadsheet has rounded. Export the file again.")

    def _day_pattern(self, odd: pl.Series) -> str | None:
        if self._name in self._habits.days:
            return self._habits.days[self._name]
        fitting = set()
        for text in odd.gather_every(len(odd) // 8 + 1):
            for day in (day.replace("Y", year).replace("%%", "%") for day in _DAYS for year in ("%Y", "%y")):
                for clock in _CLOCKS:
                    with suppress(ValueError):
                        datetime.strptime(text, day + clock)
                        fitting.add((day, clock))
        read = {pattern: _moments(odd, "".join(pattern)) for pattern in sorted(fitting)}
        ranked = sorted(read, key=lambda pattern: read[pattern].null_count())
        if not ranked:
            return None
        best = read[ranked[0]]
        for other in ranked[1:]:
            if read[other].null_count() == best.null_count() and (differ := read[other].ne_missing(best)).any():
                fix = f"Set `timestamp_format` to '{''.join(ranked[0])}' or '{''.join(other)}'."
                raise self._problem(self.series == odd.filter(differ)[0], f"could be either of two dates. {fix}")
        if len(ranked) == 1 or read[ranked[1]].null_count() > best.null_count():
            self._habits.days[self._name] = ranked[0][0]
        return ranked[0][0]

    def _problem(self, where: pl.Series, message: str) -> MonitorError:
        row = int(np.argmax(where.fill_null(False).to_numpy()))
        return MonitorError(f"line {self._lines[row]}: {self.series[row]!r} in `{self._name}` {message}")


def _moments(cells: pl.Series, pattern: str) -> pl.Series:
    return cells.str.to_datetime(pattern.replace(".%f", "%.f"), time_unit="us", strict=False)
