"""Protobuf messages become plain values, under the field names of their .proto file."""

import base64
import io
from collections.abc import Callable, Sequence
from datetime import UTC
from decimal import Decimal
from functools import lru_cache
from typing import Any

import confluent_kafka.schema_registry.protobuf  # noqa: F401  Puts the built-in imports in the default pool.
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

from monitor.events.binary import TooDeep

Convert = Callable[[Any, int], Any]  # Takes a value, and how many levels may still open.

_WELL_KNOWN: dict[str, Convert] = {
    "google.protobuf.Timestamp": lambda message, _: message.ToDatetime(UTC),
    "google.protobuf.Duration": lambda message, _: message.seconds + message.nanos / 1e9,
    "google.type.Money": lambda message, _: message.units + message.nanos / 1e9,
    "confluent.type.Decimal": lambda message, _: float(
        Decimal(f"{int.from_bytes(message.value, signed=True)}e{-message.scale}")
    ),
}


class ProtobufFile:
    def __init__(self, files: Sequence[tuple[str, str]], nesting: int) -> None:
        """`files` are names with descriptors in base64, each after those that it imports."""
        self._pool, self._nesting = descriptor_pool.DescriptorPool(), nesting
        self._added: set[str] = set()
        for name, text in files:
            self._file = descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(text))
            self._file.name = name
            self._add(self._file)
        self._message_type = lru_cache(maxsize=256)(self._find)

    def _add(self, file: Any) -> None:
        for name in file.dependency:
            if name not in self._added:
                built_in = descriptor_pool.Default().FindFileByName(name)
                self._add(descriptor_pb2.FileDescriptorProto.FromString(built_in.serialized_pb))
        if file.name not in self._added:
            self._added.add(file.name)
            self._pool.Add(file)

    def read(self, indexes: tuple[int, ...], data: bytes) -> Any:
        """`indexes` say which of the file's messages it is."""
        parse, convert = self._message_type(indexes)
        return convert(parse(data), self._nesting)

    def _find(self, indexes: tuple[int, ...]) -> tuple[Callable[[bytes], Any], Convert]:
        names, inside = [self._file.package], self._file.message_type
        for index in indexes:
            if index < 0:
                raise IndexError(index)
            names.append(inside[index].name)
            inside = inside[index].nested_type
        descriptor = self._pool.FindMessageTypeByName(".".join(filter(None, names)))
        return message_factory.GetMessageClass(descriptor).FromString, _of_message(descriptor, {})


def split_indexes(data: bytes) -> tuple[tuple[int, ...], bytes]:
    """The message indexes that follow a schema id, and what follows them."""
    if data[:1] == b"\0":
        return (0,), data[1:]
    framing = SchemaId("PROTOBUF")
    rest = framing.from_bytes(io.BytesIO(bytes(5) + data[:256])).tell() - 5
    return tuple(framing.message_indexes or ()), data[rest:]


def _of_message(descriptor: Any, known: dict[str, Convert]) -> Convert:
    if convert := known.get(descriptor.full_name) or _WELL_KNOWN.get(descriptor.full_name):
        return convert
    if descriptor.file.name == "google/protobuf/wrappers.proto":
        return lambda message, _: message.value
    if descriptor.file.name == "google/protobuf/struct.proto":
        return lambda message, _: json_format.MessageToDict(message)
    fields: list[tuple[str, bool, Convert | None]] = []

    def to_dict(message: Any, nesting: int) -> dict[str, Any]:
        """A field that cannot tell unset from 0 is 0, or a negative label would go missing."""
        if nesting < 1:
            raise TooDeep
        return {
            name: inner(getattr(message, name), nesting - 1) if inner else getattr(message, name)
            for name, optional, inner in fields
            if not optional or message.HasField(name)
        }

    known[descriptor.full_name] = to_dict  # Before its fields, which may hold it again.
    fields += [(field.name, field.has_presence, _of_field(field, known)) for field in descriptor.fields]
    return to_dict


def _of_field(field: Any, known: dict[str, Convert]) -> Convert | None:
    if field.message_type and field.message_type.GetOptions().map_entry:
        value = _of_item(field.message_type.fields_by_name["value"], known) or (lambda item, _: item)
        return lambda items, nesting: {str(key): value(items[key], nesting - 1) for key in sorted(items)}
    item = _of_item(field, known)
    if field.is_repeated:
        return lambda items, nesting: [item(each, nesting - 1) for each in items] if item else list(items)
    return item


def _of_item(field: Any, known: dict[str, Convert]) -> Convert | None:
    if field.enum_type:
        names = {value.number: value.name for value in field.enum_type.values}
        return lambda number, _: names.get(number, number)
    return _of_message(field.message_type, known) if field.message_type else None
