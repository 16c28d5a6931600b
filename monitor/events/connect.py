"""Kafka Connect's JSON wrapper, {schema, payload}, in which decimals are base64 and dates count days."""

import base64
from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache, partial
from typing import Any

import msgspec

from monitor.events.steps import load_json, opened
from monitor.events.values import Values

Conversion = tuple[tuple[str, ...], Callable[[Any], Any]]


def unwrap(values: Values) -> Values:
    """Each record's payload; a record without the wrapper is its own."""
    payloads, schemas = values.step("payload"), values.step("schema")
    if payloads.absent:
        return values
    return Values(list(map(_payload, values.items, payloads.items, schemas.items)))


def _payload(record: Any, payload: Any, schema: Any) -> Any:
    if payload is None:
        return record
    # The schema comes with every record and is most of its bytes, so it is read only when it is new.
    with suppress(TypeError, ValueError, RecursionError):
        text = bytes(schema) if isinstance(schema, msgspec.Raw) else msgspec.json.encode(schema)
        for keys, convert in _conversions(text) if len(text) < 2**18 else ():
            payload = _replaced(opened(payload), keys, convert)
    return payload


@lru_cache(maxsize=64)
def _conversions(schema: bytes) -> list[Conversion]:
    found: list[Conversion] = []
    pending: list[tuple[tuple[str, ...], Any]] = [((), load_json(schema or b"null"))]
    while pending:
        keys, node = pending.pop()
        match node:
            case {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": scale}}:
                found.append((keys, partial(_decimal, scale=scale)))
            case {"name": "io.debezium.data.VariableScaleDecimal"}:
                found.append((keys, lambda value: _decimal(value["value"], value["scale"])))
            case {"name": "org.apache.kafka.connect.data.Date" | "io.debezium.time.Date"}:
                found.append((keys, lambda days: date(1970, 1, 1) + timedelta(days)))
            case {"fields": [*fields]}:
                pending += [((*keys, str(f.get("field"))), f) for f in fields if isinstance(f, dict)]
    return found


def _replaced(value: Any, keys: tuple[str, ...], convert: Callable[[Any], Any]) -> Any:
    if not keys:
        try:
            return convert(value)
        except (TypeError, ValueError, KeyError, OverflowError):
            return None
    if isinstance(value, dict) and value.get(keys[0]) is not None:
        return value | {keys[0]: _replaced(value[keys[0]], keys[1:], convert)}
    return value


def _decimal(value: Any, scale: Any) -> Any:
    """The unscaled value in big-endian two's complement, unless the converter writes numbers."""
    if not isinstance(value, str):
        return value
    unscaled = int.from_bytes(base64.b64decode(value, validate=True), signed=True)
    return float(f"{unscaled}e{-int(scale)}") if int(scale) else unscaled
