"""What one value means as a number or as text. Columns take short cuts, but never to another answer."""

import math
from datetime import datetime
from decimal import Decimal

import msgspec
import xxhash

SHORT_TEXT = 128  # Bytes in a class, or a segment or category value.
LONG_TEXT = 1024  # Bytes in a text that a formula reads.

_TRUTHS = {"true": 1.0, "false": 0.0}


def to_number(value: object) -> float:
    """NaN for anything but a finite number, a boolean, or either of them in text."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        value = value.strip().lower()
        if "_" in value or not value.isascii():  # float() would read 1_000, and digits of other scripts.
            return math.nan
        value = _TRUTHS.get(value, value)
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return number if math.isfinite(number) else math.nan


def to_text(value: object) -> str:
    """One spelling for each value, so that 24 and 24.0 are one. Empty for null and NaN."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float | Decimal):
        if not math.isfinite(value):
            return ""
        return str(int(value)) if value == int(value) and -1e40 < value < 1e40 else repr(float(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, dict | list):
        try:
            return msgspec.json.encode(value, order="sorted").decode()
        except (TypeError, ValueError, RecursionError):
            return ""
    return "" if value is None else str(value)


def to_id(value: object) -> bytes:
    """Empty for what cannot be an id. A float past 2^53 has lost the digits that tell ids apart."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, bool | dict | list) or (isinstance(value, float) and abs(value) >= 2**53):
        return b""
    return to_text(value).encode(errors="surrogatepass")


def is_missing(value: object) -> bool:
    """Null, blank text, or the NaN by which data frames say null."""
    if isinstance(value, str | bytes):
        return not value.strip()
    return value is None or value != value


def to_bytes(text: str) -> bytes:
    """Valid UTF-8 without NULs, which pad the cells of a text column."""
    return text.encode(errors="backslashreplace").replace(b"\0", b"\\x00")


def shorten(text: bytes) -> bytes:
    """At most SHORT_TEXT bytes; a hash keeps long values apart."""
    if len(text) <= SHORT_TEXT:
        return text
    suffix = b"~" + xxhash.xxh3_64_hexdigest(text).encode()
    return text[: SHORT_TEXT - len(suffix)].decode(errors="ignore").encode() + suffix
