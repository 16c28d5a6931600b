"""Timestamps become microseconds, or NO_TIME where they cannot be read."""

import email.utils
import math
import re
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from monitor.columns import Array
from monitor.events.batch import NO_TIME
from monitor.events.scalars import to_number, to_text
from monitor.times import DAY, HOUR, MINUTE, SECOND, from_datetime

# Outside these lie the dates by which programs say "none": 0001-01-01 and 9999-12-31.
EARLIEST, LATEST = from_datetime(datetime(1000, 1, 1)), from_datetime(datetime(9000, 1, 1))

_UNITS = np.array([1e11, 1e14, 1e17])  # Where epoch seconds end, then milliseconds, then microseconds.
_SCALES = np.array([SECOND, 1000, 1, 1])
ISO = r"^\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(?:\.\d+)?(Z|[-+]\d\d:?\d\d)?)?$".replace(r"\d", "[0-9]")
# For each character of an ISO time: its highest digit, and its worth in the date as a number and in the day.
_HIGHEST = b"99990190390290590590"
_PLACES = np.zeros((len("2026-03-01T00:00:00.000000"), 2))
_PLACES[[0, 1, 2, 3, 5, 6, 8, 9], 0] = 10 ** np.arange(8)[::-1]
_PLACES[[11, 12, 14, 15, 17, 18], 1] = np.outer([HOUR, MINUTE, SECOND], [10, 1]).ravel()
_PLACES[20:, 1] = 10 ** np.arange(6)[::-1]
_YEAR_FIRST = re.compile(
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[ t]+(\d\d?)(:.*?))?(?: ?(utc|gmt|z))?(?:\[.*\])?", re.I
)


class Calendar(NamedTuple):
    """How an input's timestamps are to be read."""

    timezone: str = "UTC"
    format: str | None = None


def from_epochs(numbers: Array) -> Array:
    """From int64 or float64, in the unit that each one's magnitude implies."""
    size = np.abs(numbers.astype(float))
    sound = size < 9e18
    unit = _UNITS.searchsorted(size, "right")
    scale, numbers = _SCALES[unit], np.where(sound, numbers, 0)
    times = numbers.astype(np.int64) * scale
    if numbers.dtype.kind == "f":
        times += np.rint((numbers - np.trunc(numbers)) * scale).astype(np.int64)
    if unit.max(initial=0) == 3:
        times = np.where(unit == 3, times // 1000, times)
    return in_range(np.where(sound, times, NO_TIME))


def in_range(times: Array) -> Array:
    return np.where((times >= EARLIEST) & (times < LATEST), times, NO_TIME)


def from_uniform(texts: list[Any], calendar: Calendar) -> Array | None:
    """If all are ISO 8601 and differ only in the digits before their zone, as one producer's do."""
    first = re.fullmatch(ISO, texts[0])
    if first is None or not (first[2] or calendar.timezone == "UTC"):
        return None
    end = first.start(2) if first[2] else first.end()
    places = _PLACES[: min(end, len(_PLACES))]
    lowest = np.frombuffer(f"{re.sub('[0-9]', '0', first[0][:end])}{first[0][end:]}\n".encode(), np.uint8)
    highest = np.frombuffer(_HIGHEST[:end].ljust(end, b"9").ljust(len(lowest), b"0"), np.uint8) - ord("0")
    try:
        digits = (
            np.frombuffer("\n".join([*texts, ""]).encode(), np.uint8).reshape(len(texts), len(lowest))
            - lowest
        )
        if (digits > highest).any():
            return None
        # By arithmetic, as NumPy's own cast of texts crashes the process on a date that does not exist.
        days, clocks = (digits[:, : len(places)] @ places).astype(np.int64).T
        distinct, codes = np.unique(days, return_inverse=True)
        zone = datetime.fromisoformat(first[0]).tzinfo
        starts = [
            from_datetime(datetime(d // 10_000, d // 100 % 100, d % 100, tzinfo=zone))
            for d in distinct.tolist()
        ]
    except (TypeError, ValueError):
        return None
    return in_range(np.array(starts)[codes] + clocks) if clocks.max() < DAY else None


def to_time(value: object, calendar: Calendar) -> int:
    if isinstance(value, bool):
        return NO_TIME
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
    else:
        text = to_text(value).strip()
        try:
            if calendar.format:
                moment = datetime.strptime(text, calendar.format)
            elif not math.isnan(number := to_number(text)) and not text.isalpha():
                whole = text.lstrip("-").isdigit() and abs(number) < 9e18
                return int(from_epochs(np.array([int(text) if whole else number]))[0])
            else:
                moment = _parse(text)
        except (ValueError, OverflowError):
            return NO_TIME
    time = from_datetime(moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(calendar.timezone)))
    return time if EARLIEST <= time < LATEST else NO_TIME


def _parse(text: str) -> datetime:
    """ISO 8601, its near misses, and the dates of mail and HTTP: those that can mean only one thing."""
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        if len(text) > 100:
            raise
    if leap := re.fullmatch(r"(.*\d\d:\d\d):60(.*)", text):
        return datetime.fromisoformat(f"{leap[1]}:59{leap[2]}") + timedelta(seconds=1)
    if found := _YEAR_FIRST.fullmatch(text):
        year, month, day, hour, rest, utc = found.groups()
        clock = f"{hour or '':0>2}{rest or ':00'}{'Z' if utc else ''}".replace(" ", "")
        return datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{clock}")
    if re.fullmatch(r"\w{3}, \d\d? \w{3} \d{4} \d\d:\d\d:\d\d (GMT|\+\d{4}|-(?!0000)\d{4})", text):
        return email.utils.parsedate_to_datetime(text)
    raise ValueError(text)
