"""Figures as a person would say them. Every alert's text is made with these."""

import math

from monitor.times import DAY, HOUR, MINUTE, SECOND, to_datetime

SIGNS = {
    **dict.fromkeys(("$", "dollar", "dollars", "usd"), "$"),
    **dict.fromkeys(("€", "euro", "euros", "eur"), "€"),
    **dict.fromkeys(("£", "gbp"), "£"),  # Pounds may be a weight.
}
_LENGTHS = (("day", DAY, 2 * DAY), ("hour", HOUR, 2 * HOUR), ("minute", MINUTE, MINUTE))


def number(value: float, digits: int = 3) -> str:
    """At least `digits` significant digits, and every one before the point: 0.0123, 4.5, 1,756."""
    if not 1e-6 <= abs(value) < 1e15:
        return f"{value + 0.0:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def rounded(value: float, digits: int = 2) -> float:
    """For an estimate, which should not look exact: 4,237 is 4,200."""
    return float(f"{value:.{digits}g}")


def share(value: float, digits: int = 3) -> str:
    """61.2%, 0.35%, 99.96%. Only all is 100%."""
    while value < 1 and digits < 12 and number(100 * value, digits) == "100":
        digits += 1
    return f"{number(100 * value, digits)}%"


def amount(value: float, unit: str) -> str:
    """$4,200, -€0.35, 12.5 minutes."""
    if (sign := SIGNS.get(unit.strip().lower())) is None:
        return f"{number(value)} {unit}"
    text = f"{abs(value):.2f}" if 0.1 <= abs(value) < 100 else number(abs(value))
    return f"{'-' if value < 0 else ''}{sign}{text.removesuffix('.00')}"


def count(value: float, noun: str) -> str:
    """1 label, 1,840 labels."""
    return f"{value:,.0f} {noun}{'' if round(value) == 1 else 's'}"


def duration(length: int) -> str:
    """40 seconds, 90 minutes, 1 hour, 26 hours, 3.5 days."""
    name, unit = next(
        ((name, unit) for name, unit, least in _LENGTHS if length >= least or length == unit),
        ("second", SECOND),
    )
    text = number(length / unit, 2)
    return f"{text} {name}{'' if text == '1' else 's'}"


def date(time: int) -> str:
    """3 March 2026."""
    day = to_datetime(time)
    return f"{day.day} {day:%B} {day.year}"


def moment(time: int, now: int) -> str:
    """03:10 UTC on the day of `now`; 03:10 UTC on 3 March within two weeks of it; otherwise the date."""
    if abs(now - time) > 14 * DAY:
        return date(time)
    clock = f"{to_datetime(time):%H:%M} UTC"
    return clock if time // DAY == now // DAY else f"{clock} on {date(time).rpartition(' ')[0]}"
