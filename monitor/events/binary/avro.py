"""Avro records become plain values. Each is read with its writer's schema, so schemas may evolve freely."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import fastavro
from fastavro import _read_py

from monitor.events.binary import TooDeep


def avro_reader(texts: Sequence[str], nesting: int) -> Callable[[bytes], Any]:
    """`texts` are the schemas that the last one refers to, each after its own references."""
    named: dict[str, Any] = {}
    for text in texts:
        schema = fastavro.parse_schema(json.loads(text), named)
    # The compiled reader would overflow the C stack on a deep record, where this one raises RecursionError.
    deep = _depth(schema, named, {}) > nesting
    read = _read_py.schemaless_reader if deep else fastavro.schemaless_reader

    def reader(data: bytes) -> Any:
        value = read(stream := io.BytesIO(data), schema, None)
        if stream.tell() != len(data):
            raise ValueError("bytes are left over")
        if deep:
            _check_depth(value, nesting)
        return value

    return reader


def _depth(schema: Any, named: dict[str, Any], known: dict[str, float]) -> float:
    """How deep a value can be. Raises ValueError if a few bytes could stand for endless items."""
    if isinstance(schema, str):
        if schema in named and schema not in known:
            known[schema] = float("inf")  # As it is if the type holds itself.
            known[schema] = _depth(named[schema], named, known)
        return known.get(schema, 0)
    if isinstance(schema, list):
        return max((_depth(branch, named, known) for branch in schema), default=0)
    if schema["type"] == "array" and _is_empty(schema["items"], named):
        raise ValueError("an array's items take no bytes")
    return max((1 + _depth(part, named, known) for part in _parts(schema)), default=0)


def _parts(schema: dict[str, Any]) -> Iterator[Any]:
    yield from (field["type"] for field in schema.get("fields", ()))
    yield from (schema[key] for key in ("items", "values") if key in schema)


def _is_empty(schema: Any, named: dict[str, Any]) -> bool:
    match named.get(schema, schema) if isinstance(schema, str) else schema:
        case "null" | {"type": "null"} | {"type": "fixed", "size": 0}:
            return True
        case {"fields": fields}:
            return all(_is_empty(field["type"], named) for field in fields)
    return False


def _check_depth(value: Any, nesting: int) -> None:
    if isinstance(value, dict | list):
        if not nesting:
            raise TooDeep
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, nesting - 1)
