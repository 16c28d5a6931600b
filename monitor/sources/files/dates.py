"""Dates as spreadsheets write them become ISO 8601. dateutil reads each distinct day and time of day once."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

import polars as pl
from dateutil import parser

_PARTS = r"^(.{5,40}?)(?:,? +(?:at )?(\d\d?:\d\d[\d:.]{0,13}\s?(?i:[ap]m)?) ?(Z|UTC|GMT|[-+]\d\d:?\d\d)?)?$"
# With dashes, a year of two digits could as well come first.
_NUMERIC = re.compile(r"(\d\d?)[./-] ?(\d\d?)(?:[./-] ?\d{4}|[./]\d\d)")
_WORDED = re.compile(r"[^:]*[A-Za-z]{3}[^:]*|\d{4}[./-]\d\d?[./-]\d\d?")
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 3)


class Dates:
    """One column's. Whether the day comes before the month must show in the column itself."""

    def __init__(self) -> None:
        self._day_first: set[bool] = set()

    def as_iso(self, cells: pl.Series, problem: Callable[[pl.Series, str], Exception]) -> pl.Series:
        """Null where a cell is no such date. Raises the `problem` with some cells."""
        days, clocks, zones = cells.str.extract_groups(_PARTS).struct.unnest()
        distinct = days.drop_nulls().unique(maintain_order=True).to_list()
        numeric = [found for day in distinct if (found := _NUMERIC.fullmatch(day))]
        for found in numeric:
            if (int(found[1]) > 12) != (int(found[2]) > 12):
                self._day_first.add(int(found[1]) > 12)
        unclear = [
            found
            for found in numeric
            if int(found[1]) != int(found[2]) and int(max(found.groups(), key=int)) <= 12
        ]
        if unclear and len(self._day_first) != 1:
            rows = days == unclear[0][0]
            patterns = _patterns(unclear[0][0], clocks.filter(rows)[0])
            raise problem(rows, f"could be either of two dates. Set `timestamp_format` to {patterns}.")
        dates = _each(days, lambda day: _day(day, True in self._day_first))
        offsets = zones.fill_null("").str.replace("UTC|GMT", "Z")
        return dates + "T" + _each(clocks.fill_null("00:00"), _clock) + offsets


def _each(cells: pl.Series, read: Callable[[str], str]) -> pl.Series:
    known = {}
    for text in cells.drop_nulls().unique():
        with suppress(ValueError, OverflowError):
            known[text] = read(text)
    return cells.replace_strict(known, default=None, return_dtype=pl.String)


def _day(text: str, day_first: bool) -> str:
    numeric = _NUMERIC.fullmatch(text)
    if not numeric and not _WORDED.fullmatch(text):
        raise ValueError(text)
    one, other = (
        parser.parse(text, default=d, dayfirst=bool(numeric) and day_first, ignoretz=True) for d in _DEFAULTS
    )
    if one != other or one.hour:
        raise ValueError(text)  # A part is missing, or there is one too many.
    return one.date().isoformat()


def _clock(text: str) -> str:
    return parser.parse(" ".join(text.split()), default=_DEFAULTS[0]).time().isoformat()


def _patterns(day: str, clock: str | None) -> str:
    _, first, _, second, year = re.split(r"(\D+)", day)
    time = ""
    if clock:
        half = clock[-1] in "Mm"
        seconds = ":%S" * (clock.count(":") - 1) + ".%f" * ("." in clock)
        time = f" %I:%M{seconds} %p" if half else f" %H:%M{seconds}"
    rest = f"{second}{'%Y' if len(year) == 4 else '%y'}{time}"
    return f"'%d{first}%m{rest}' or '%m{first}%d{rest}'"
