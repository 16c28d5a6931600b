"""Records in Confluent's framing: a schema id, in a prefix or a header, and then Avro, Protobuf or JSON."""

import time
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from monitor.config.registry import SchemaRegistry
from monitor.config.root import Limits
from monitor.config.secrets import redact, reveal
from monitor.events.batch import Headers, RegistryUnavailable
from monitor.events.binary import TooDeep
from monitor.events.binary.avro import avro_reader
from monitor.events.binary.protobuf import ProtobufFile, split_indexes

Reader = Callable[[bytes | None, bytes], Any]  # Takes what follows the id in a header, if any, and the data.

_NOT_FOUND = (40401, 40402, 40403)  # Subject, version, schema. A plain 404 is from a wrong URL.
_TIMEOUT = 3  # Seconds, during which no topic is read.
_ASK_AGAIN = 60  # Seconds, after which an unknown id may have been registered.
_MAX_SCHEMAS = 10_000


class Text(NamedTuple):
    """JSON that is still to be parsed."""

    data: bytes


class Refused(NamedTuple):
    reason: str


class Registry:
    def __init__(self, config: SchemaRegistry, limits: Limits) -> None:
        self._config, self._limits = config, limits
        self._client: SchemaRegistryClient | None = None
        self._readers: dict[bytes, Reader] = {}
        self._unknown: dict[bytes, float] = {}

    def open(self, data: bytes, headers: Headers, header_name: str) -> Any:
        """The value of a record's key or value, or `Text`, or `Refused`. Raises RegistryUnavailable."""
        if len(data) > self._limits.record_bytes:
            return Refused("too_large")
        if header := headers and dict(headers).get(header_name):
            size = 17 if header[0] else 5
            schema_id, indexes = header[:size], header[size:]
        elif data[0] == 0:
            schema_id, indexes, data = data[:5], None, data[5:]
        else:
            return Text(data)
        if (reader := self._readers.get(schema_id) or self._learn(schema_id)) is None:
            return Refused("unknown_schema")
        try:
            return reader(indexes, data)
        except (TooDeep, RecursionError):
            return Refused("too_deep")
        except Exception:  # The readers raise whatever their arithmetic on bad bytes does.
            return Refused("bad_encoding")

    def _learn(self, schema_id: bytes) -> Reader | None:
        if time.monotonic() < self._unknown.get(schema_id, 0):
            return None
        if len(self._readers) + len(self._unknown) > _MAX_SCHEMAS:
            self._readers, self._unknown = {}, {}
        if (schemas := self._fetch(schema_id)) and (reader := _reader(schemas, self._limits.nesting)):
            return self._readers.setdefault(schema_id, reader)
        self._unknown[schema_id] = time.monotonic() + _ASK_AGAIN
        return None

    def _fetch(self, schema_id: bytes) -> dict[str, Schema]:
        """The schema, after all that it refers to, by name. Empty if the registry says that there is none."""
        number = int.from_bytes(schema_id[1:], signed=True)
        if (schema_id[0], len(schema_id)) not in ((0, 5), (1, 17)) or (not schema_id[0] and number <= 0):
            return {}  # The registry would answer with an error that looks like an outage.
        try:
            client = self._client = self._client or self._connect()

            def get(form: str | None) -> Schema:
                # Its caches do not tell the forms apart.
                client.clear_caches()  # type: ignore[no-untyped-call]
                if schema_id[0]:
                    return client.get_schema_by_guid(str(uuid.UUID(bytes=schema_id[1:])), form)
                return client.get_schema(number, fmt=form)

            schema, found = get(None), dict[str, Schema]()
            if schema.schema_type == "PROTOBUF":  # As a descriptor, which needs no parser of .proto text.
                if ";" in ((schema := get("serialized")).schema_str or ""):
                    raise ValueError("it does not serve Protobuf schemas with format=serialized")
                _add_references(client, schema, "serialized", found)
            elif schema.schema_type != "JSON":
                _add_references(client, schema, None, found)
            return found | {"<record>": schema}
        except Exception as error:  # Whatever keeps the answer from us is no fault of the record.
            if isinstance(error, SchemaRegistryError) and error.error_code in _NOT_FOUND:
                return {}
            self._disconnect()
            raise RegistryUnavailable(f"Schema Registry at {self._config.url}: {_cause(error)}") from None

    def _connect(self) -> SchemaRegistryClient:
        config = self._config
        files = {"ca": config.ca_file, "certificate": config.cert_file, "key": config.key_file}
        settings: dict[str, Any] = {f"ssl.{name}.location": str(path) for name, path in files.items() if path}
        if config.username is not None and config.password is not None:
            settings["basic.auth.user.info"] = f"{config.username}:{reveal(config.password)}"
        return SchemaRegistryClient(settings | {"url": config.url, "timeout": _TIMEOUT, "max.retries": 0})

    def _disconnect(self) -> None:
        """The next attempt reads the password and certificates again."""
        if self._client is not None:
            self._client.close()
        self._client = None


def _add_references(
    client: SchemaRegistryClient, schema: Schema, form: str | None, found: dict[str, Schema]
) -> None:
    for reference in schema.references or ():
        if (name := reference.name or "") not in found:
            inner = client.get_version(reference.subject or "", reference.version or -1, True, form).schema
            _add_references(client, inner, form, found)
            found[name] = inner


def _reader(schemas: dict[str, Schema], nesting: int) -> Reader | None:
    texts = {name: schema.schema_str or "" for name, schema in schemas.items()}
    try:
        match schemas["<record>"].schema_type:
            case "JSON":
                return lambda _, data: Text(data)
            case "PROTOBUF":
                return _with_indexes(ProtobufFile(list(texts.items()), nesting))
        read = avro_reader(list(texts.values()), nesting)
        return lambda _, data: read(data)
    except Exception:  # Each library has its own errors for a schema that it cannot use.
        return None


def _with_indexes(file: ProtobufFile) -> Reader:
    def read(header: bytes | None, data: bytes) -> Any:
        if header is None:
            return file.read(*split_indexes(data))
        return file.read(split_indexes(header or b"\0")[0], data)

    return read


def _cause(error: Exception) -> str:
    if not isinstance(error, SchemaRegistryError):
        return f"{redact(str(error)) or type(error).__name__}. Check `schema_registry` and the registry."
    if error.http_status_code in (401, 403):
        return f"access is refused (HTTP {error.http_status_code}). Check `username` and `password`."
    return f"it answers HTTP {error.http_status_code} and no schema. Check `url` and the registry."
