"""One step of a path, from one value. A step that leads nowhere gives None."""

import base64
import csv
import json
import math
import re
import sys
from functools import lru_cache
from typing import Any

import msgspec

from monitor.events.paths import Match, Operator, Remove, Step
from monitor.events.scalars import to_id, to_number, to_text

_JSON = msgspec.json.Decoder()


@lru_cache(maxsize=4096)
def attribute(key: str) -> str:
    """The name under which a parsed record holds a key."""
    return sys.intern("_" + key.encode(errors="surrogatepass").hex())


def load_json(text: str | bytes) -> Any:
    """Takes the bare NaN and the lone surrogates that Python producers write. Raises ValueError."""
    try:
        try:
            return _JSON.decode(text)
        except ValueError:
            return json.loads(text.decode("utf-8-sig") if isinstance(text, bytes) else text)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def follow(value: Any, step: Step) -> Any:
    if value is None:
        return None
    if isinstance(step, Operator):
        return _OPERATORS[step](value)
    if isinstance(value, msgspec.Struct):
        return getattr(value, attribute(str(step)), None)
    if isinstance(step, str):
        if isinstance(value := opened(value), dict):
            return value.get(step)
        return (
            follow(value, int(step))
            if isinstance(value, list) and step.isdecimal() and len(step) < 10
            else None
        )
    if isinstance(step, Remove):
        return _text(value).replace(step.text, "") or None
    if isinstance(step, Match):
        return next((item for item in elements(value) if to_text(follow(item, step.key)) == step.value), None)
    assert isinstance(step, int)
    if isinstance(value := vector(value), dict) and "shape" not in value:
        return value.get(str(step))
    items = elements(value)
    return items[step] if -len(items) <= step < len(items) else None


def opened(value: Any) -> Any:
    """The object or array that a text holds as JSON; any other value as it is."""
    if isinstance(value, str | bytes) and value.lstrip()[:1] in ("{", "[", b"{", b"["):
        try:
            return load_json(value)
        except ValueError:
            return None
    return value


def elements(value: Any) -> list[Any]:
    """An array's items, a tensor's rows or a text's lines. Any other value is an array of one."""
    value = opened(value)
    if isinstance(value, list):
        return value
    if isinstance(value, str):
        return [line for line in value.split("\n") if line.strip()] or [None]
    if isinstance(value, dict) and "shape" in value and isinstance(value.get("data"), list):
        return _rows(value["shape"], value["data"])
    return [value]


def vector(value: Any) -> Any:
    """A row of CSV as an array, and JSON in a text as what it holds."""
    if type(value) in (list, float):
        return value
    value = opened(value)
    return _cells(value) if isinstance(value, str) else value


def _cells(line: str) -> list[Any]:
    if '"' not in line:
        return line.strip().split(",")
    try:
        return next(csv.reader([line.strip()]))
    except csv.Error:
        return []


def _rows(shape: Any, data: list[Any]) -> list[Any]:
    """The Open Inference Protocol lays a tensor out row after row, flat or nested."""
    if not (isinstance(shape, list) and len(shape) <= 32 and all(type(size) is int for size in shape)):
        return [None]
    if data and isinstance(data[0], list):
        return [row[0] if isinstance(row, list) and len(row) == 1 else row for row in data]
    width = math.prod(shape[1:])
    if width < 1 or math.prod(shape) != len(data):
        return [None]
    return data if width == 1 else [data[i : i + width] for i in range(0, len(data), width)]


def _base64(value: Any) -> str | None:
    try:
        return base64.b64decode(value, validate=True).decode()
    except (TypeError, ValueError):
        return None


def _captured(value: Any) -> Any:
    """What SageMaker holds as {data, encoding}."""
    data = follow(value, "data")
    return _base64(data) if follow(value, "encoding") == "BASE64" else data


def _positive(value: Any) -> Any:
    """A binary model's score, from itself, from [score], or from both classes' probabilities."""
    row = vector(value)
    if not isinstance(row, list):
        return row
    both = len(row) == 2 and abs(to_number(row[0]) + to_number(row[1]) - 1) <= 0.011
    return row[-1] if both or len(row) == 1 else None


def _text(value: Any) -> str:
    return to_id(value).decode(errors="backslashreplace")


def _number(value: Any) -> Any:
    """A whole number without its padding: 007 and 7.0 are 7. It stays text, so as to lose no digit."""
    whole = re.fullmatch(r"([0-9]+)(?:\.0*)?", _text(value).strip())
    return whole[1].lstrip("0") or "0" if whole else value


_OPERATORS = {
    Operator.BASE64: _base64,
    Operator.CAPTURED: _captured,
    Operator.LOWER: lambda value: _text(value).lower() or None,
    Operator.NUMBER: _number,
    Operator.POSITIVE: _positive,
}
