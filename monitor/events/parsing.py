"""JSON records become values. Each is parsed by itself, so a broken one can harm no other."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from monitor.config.root import Limits
from monitor.events.binary import extra_needed
from monitor.events.paths import Operator, Origin, Path, Step
from monitor.events.steps import attribute
from monitor.events.values import Values

_MAX_KEYS = 128  # With more, most are other models' keys, and a dict is cheaper than so many empty slots.
_MAX_POSITION = 16
# Keys that msgspec refuses, or that may be positions.
_UNFIT = re.compile(r'[\\"\0-\x1f\ud800-\udfff]|^\d+$')
_CHUNK = 256  # Records that are scanned at a time, so that they stay in the cache.
_SCANNED_TOGETHER = 8192  # Bytes a record. The scan may take 16 times the chunk in memory.
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


class Shape:
    """The parts of a value that some path needs. The parser skips the others without building them."""

    def __init__(self, paths: Collection[Path]) -> None:
        unwrapped = [path[1:] for path in paths if path[:1] == (Operator.CONNECT,)]
        below: dict[Any, list[Path]] = defaultdict(list)
        for path in [path for path in paths if path[:1] != (Operator.CONNECT,)] + unwrapped:
            below[path[0] if path else None].append(path[1:])
        unparsed = {"schema": msgspec.Raw} if unwrapped and "schema" not in below else {}
        if unwrapped:
            below["payload"], below["schema"] = [()], [()]
        self.positional = all(type(step) is int and 0 <= step < _MAX_POSITION for step in below)
        keyed = len(below) <= _MAX_KEYS and all(type(key) is str and not _UNFIT.search(key) for key in below)
        self.keys = {key: Shape(rest) for key, rest in below.items()} if keyed or self.positional else {}
        self.type: Any = Any  # The whole value.
        if not self.keys:
            return
        skipped = dict.fromkeys(range(max(self.keys)), msgspec.Raw) if self.positional else {}
        types = skipped | {key: shape.type for key, shape in self.keys.items()} | unparsed
        fields = [
            (attribute(str(key)), types[key], None) for key in (sorted(types) if self.positional else types)
        ]
        names = {attribute(str(key)): str(key) for key in types}
        self.struct = msgspec.defstruct("Record", fields, rename=names, gc=False, array_like=self.positional)
        self.type = self.struct | (dict if self.positional else list) | str | int | float | bool | None


class _Parsed(Values):
    """Values that were parsed to a shape, and so can be split into all their keys at once."""

    def __init__(self, items: list[Any], shape: Shape) -> None:
        super().__init__(items)
        self._shape = shape

    @cached_property
    def _split(self) -> tuple[list[Any], list[int]]:
        """The values of all keys, record after record, and the rows that are not of the shape."""
        cells: list[Any] = []
        odd: list[int] = []
        items, width = iter(self.items), len(self._shape.keys)
        while True:
            try:
                deque(map(cells.extend, map(msgspec.structs.astuple, items)), 0)
                return cells, odd
            except TypeError:
                odd.append(len(cells) // width)
                cells += [None] * width

    @cached_property
    def _odd(self) -> Values:
        return Values([self.items[row] for row in self._split[1]])

    def step(self, step: Step) -> Values:
        keys = self._shape.keys
        if self.absent or step not in keys:
            return super().step(step)
        if len(keys) < 5 or self._shape.positional:  # So few are taken faster one by one.
            with suppress(AttributeError):
                return _Parsed(list(map(attrgetter(attribute(str(step))), self.items)), keys[step])
        if self._shape.positional or not (
            isinstance(self.items[0], msgspec.Struct) or self._shape.struct in self._types
        ):
            return super().step(step)
        cells, odd = self._split
        column = cells[list(keys).index(step) :: len(keys)]
        for row, value in zip(odd, self._odd.step(step).items, strict=True) if odd else ():
            column[row] = value
        return _Parsed(column, keys[step])


class JsonParser:
    def __init__(self, paths: Collection[Path], limits: Limits, grpc: bool = False) -> None:
        inside = [path[1:] for path in paths if path[0] is Origin.VALUE]
        self._shape, self._limits, self._grpc = Shape(inside), limits, grpc
        # Any other value than an object takes the slow way, which tells whether it can be a record.
        self._decode = msgspec.json.Decoder(
            self._shape.struct if self._shape.keys and not self._shape.positional else dict
        ).decode
        self._bare = any(
            not path or not (isinstance(path[0], str) or path[0] is Operator.CONNECT) for path in inside
        )

    def parse(self, records: Sequence[bytes]) -> tuple[Values, dict[int, str]]:
        """The sound records' values, and why each of the others was refused."""
        refused = self._past_limits(records)
        rest = iter(
            [b"" if i in refused else record for i, record in enumerate(records)] if refused else records
        )
        items: list[Any] = []
        faults: dict[int, str] = {}
        while True:
            try:
                items.extend(map(self._decode, rest))  # On a failure, keeps what came before it.
                return _Parsed(items, self._shape), faults
            except (ValueError, RecursionError):
                i = len(items) + len(faults)
                if reason := refused.get(i) or self._second_look(records[i], items):
                    faults[i] = reason

    def _second_look(self, record: bytes, items: list[Any]) -> str | None:
        """Python's own parser takes NaN, huge numbers, lone surrogates and a byte-order mark."""
        try:
            value = json.loads(record.decode("utf-8-sig"))
        except (ValueError, RecursionError):
            if self._grpc and (response := _grpc_response(record)):
                items.append(response)
                return None
            if not self._bare or record.lstrip()[:1] in (b"{", b"[", b"\0") or not _is_text(record):
                return "needs_registry" if record[:2] == b"\0\0" else "not_json"
            value = record.decode()
        if not isinstance(value, dict) and not self._bare:
            return "not_object"
        items.append(value)
        return None

    def _past_limits(self, records: Sequence[bytes]) -> dict[int, str]:
        size, depth = self._limits.record_bytes, self._limits.nesting
        refused = {}
        for start in range(0, len(records), _CHUNK):
            chunk = records[start : start + _CHUNK]
            longest = max(map(len, chunk))
            short = longest <= min(size, _SCANNED_TOGETHER)
            if short and (longest <= 2 * depth or not _crowded(b"".join(chunk), depth, longest)):
                continue
            for i, record in enumerate(chunk, start):
                if len(record) > size:
                    refused[i] = "too_large"
                elif self._grpc and record.startswith(b"\n"):
                    continue  # Its floats hold brackets by chance.
                elif record.count(b"{") + record.count(b"[") > depth and _depth(record) > depth:
                    refused[i] = "too_deep"
        return refused


def _grpc_response(record: bytes) -> dict[str, Any] | None:
    if not record.startswith(b"\n"):  # The tag of `model_name`.
        return None
    with extra_needed("reading gRPC responses"):
        from monitor.events.binary.grpc import read_response
    return read_response(record)


def _is_text(record: bytes) -> bool:
    return record.decode(errors="ignore").encode() == record


def _crowded(text: bytes, count: int, span: int) -> bool:
    """Whether some `span` bytes open more than `count` brackets."""
    opens = ((np.frombuffer(text, np.uint8) | 32) == ord("{")).nonzero()[
        0
    ]  # `[` differs from `{` in one bit.
    return len(opens) > count and (opens[count:] - opens[:-count]).min() < span


def _depth(record: bytes) -> int:
    marks = np.frombuffer(_STRING.sub(b"", record), np.uint8) | 32
    return int(((marks == ord("{")).astype(np.int32) - (marks == ord("}"))).cumsum().max(initial=0))
