"""As much of Schema Registry's REST API as confluent-kafka's serializers and our reader use, on loopback."""

import base64
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format


class MockRegistry:
    """Set `status` to make it fail, and `login` to make it ask for a password."""

    def __init__(self):
        self.schemas, self.reads, self.status, self.login = [], 0, None, None
        self.serializes, registry = True, self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, reply = registry._answer(self.command, self.path, body, self.headers["Authorization"])
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(reply).encode())

            do_GET = do_POST = answer

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.client = SchemaRegistryClient({"url": self.url, "max.retries": 0})

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def add(self, subject, schema):
        """`schema` is the body of a registration."""
        same = [s for s in self.schemas if s["subject"] == subject]
        if found := [s for s in same if s["schema"] == schema["schema"]]:
            return found[0]
        names = {"id": len(self.schemas) + 1, "guid": str(uuid.uuid4()), "subject": subject}
        self.schemas.append(schema | names | {"version": len(same) + 1})
        return self.schemas[-1]

    def _answer(self, method, path, body, authorization):
        self.reads += method == "GET"
        refused = self.login and authorization != f"Basic {base64.b64encode(self.login.encode()).decode()}"
        if status := self.status or (refused and 401):
            return status, {"error_code": status, "message": "failed"}
        match method, [unquote(part) for part in urlsplit(path).path.split("/")[1:]]:
            case "POST", ["subjects", subject, *_]:
                return 200, self.add(subject, json.loads(body))
            case "GET", ["schemas", "ids" | "guids" as kind, name]:
                found, code = [s for s in self.schemas if str(s[kind[:-1]]) == name], 40403
            case "GET", ["subjects", subject, "versions", version]:
                found = [s for s in self.schemas if (s["subject"], s["version"]) == (subject, int(version))]
                code = 40402
            case _:
                found, code = [], 404
        if not found:
            return 404, {"error_code": code, "message": "not found"}
        if found[0].get("schemaType") == "PROTOBUF" and not (self.serializes and "format=serialized" in path):
            return 200, found[0] | {"schema": 'syntax = "proto3";'}  # Stands for the text of the .proto file.
        return 200, found[0]

    def writer(self, schema, header=False, field="value"):
        """A function from an event to its bytes and headers, through confluent-kafka's own serializer.

        `schema` is a Protobuf message class, a JSON Schema (it has `properties`) or an Avro schema.
        """
        conf = {"subject.name.strategy": lambda *_: "events-value"}
        conf |= {"schema.id.serializer": header_schema_id_serializer} if header else {}
        if isinstance(schema, type):
            serialize = ProtobufSerializer(schema, self.client, conf)
        else:
            kind = JSONSerializer if isinstance(schema, dict) and "properties" in schema else AvroSerializer
            text = json.dumps(schema) if isinstance(schema, dict) else schema
            serialize = kind(schema_registry_client=self.client, schema_str=text, conf=conf)

        def write(event):
            context = SerializationContext("events", field, [])
            return serialize(schema(**event) if isinstance(schema, type) else event, context), context.headers

        return write


def avro(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": k, "type": v} for k, v in fields.items()]}


def message_classes(*files):
    """Finds Protobuf classes by name. `files` are modules, or descriptors in Protobuf's text format."""
    pool = descriptor_pool.DescriptorPool()
    for file in files:
        if isinstance(file, str):
            pool.Add(text_format.Parse(file, descriptor_pb2.FileDescriptorProto()))
        else:
            pool.AddSerializedFile(file.DESCRIPTOR.serialized_pb)
    return lambda name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def message(name, inside="", /, **fields):
    """A message's descriptor. Fields are numbered in order; a type ends in * if it repeats; None skips."""
    text = ""
    for number, (field, given) in enumerate(fields.items(), 1):
        if given is not None:
            kind = given.rstrip("*")
            kind = f"type_name: '{kind}'" if "." in kind else f"type: TYPE_{kind.upper()}"
            label = "REPEATED" if given.endswith("*") else "OPTIONAL"
            text += f"field {{name: '{field}' number: {number} label: LABEL_{label} {kind}}} "
    return f"{{name: '{name}' {text} {inside}}}"
