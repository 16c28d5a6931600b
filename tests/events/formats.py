"""The same events in every format of docs/formats.md, whose recipes are read from that page."""

import base64
import json
import random
import re
import struct
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import yaml

from monitor.times import iso
from tests.events.registry import avro, message, message_classes

PAGE = Path(__file__).parents[2] / "docs" / "formats.md"
ROWS = 4  # In a request.


class Record(NamedTuple):
    topic: str
    value: bytes | None
    key: bytes | None = None
    headers: tuple = ()
    time: int | None = None  # Milliseconds.


def recipes():
    sections = re.findall(r"^##+ ([^\n]+)\n(.*?)(?=^##|\Z)", PAGE.read_text(), re.DOTALL | re.MULTILINE)
    blocks = {title: re.search(r"```yaml\n(predictions:.*?)```", text, re.DOTALL) for title, text in sections}
    return {title: yaml.safe_load(block[1]) for title, block in blocks.items() if block}


def make_requests(count, start):
    """Lists of events that share their times, which are milliseconds from `start` on."""
    rng = random.Random(1)

    def event(time):
        score = struct.unpack("f", struct.pack("f", rng.random()))[0]  # So that FP32 loses nothing.
        return {
            "id": str(uuid.UUID(int=rng.getrandbits(128))),
            "timestamp": time,
            "score": score,
            "amount": rng.randrange(1, 50_000) / 100,
            "country": rng.choice(["DE", "NA", "JP"]),
            "label": int(rng.random() < score),
        }

    return [[event(start + 10 * i) for _ in range(ROWS)] for i in range(count)]


def text(value):
    return json.dumps(value).encode()


def prediction(event):
    return {key: value for key, value in event.items() if key != "label"}


def label(event):
    return {"id": event["id"], "timestamp": event["timestamp"] + 1000, "label": event["label"]}


def each(write):
    """Lifts a function of one event to a request."""
    return lambda request: [write(event) for event in request]


flat_predictions = each(lambda event: Record("scores", text(prediction(event))))
flat_labels = each(lambda event: Record("verdicts", text(label(event))))


def nested(event):
    request = {key: event[key] for key in ("id", "amount", "country")}
    output = {"probabilities": [round(1 - event["score"], 4), event["score"]]}
    return Record("scores", text({"request": request, "at": event["timestamp"], "output": output}))


def keyed(event):
    value = text({"score": event["score"], "amount": event["amount"]})
    headers = (("country", event["country"].encode()),)
    return Record("scores", value, event["id"].encode(), headers, event["timestamp"])


def keyed_label(event):
    return Record("verdicts", text(event["label"]), event["id"].encode(), (), label(event)["timestamp"])


def in_string(event):
    return Record("scores", text({"level": "info", "message": json.dumps(prediction(event))}))


def batch(request):
    items = [{k: v for k, v in prediction(event).items() if k != "timestamp"} for event in request]
    return [Record("scores", text({"timestamp": request[0]["timestamp"], "items": items}))]


def arrays(request):
    columns = {f"{key}s": [event[key] for event in request] for key in ("id", "score")}
    return [Record("scores", text({"timestamp": request[0]["timestamp"]} | columns))]


def spread_over_topics(request):
    old = {"risk" if key == "score" else key: value for key, value in prediction(request[0]).items()}
    return [Record("scores-legacy", text(old)), *flat_predictions(request[1:])]


def on_one_topic(request):
    return [record._replace(topic="scores") for record in flat_labels(request)]


def cloud_event(topic, event, data, **more):
    attributes = {"specversion": "1.0", "id": event["id"], "source": "/churn", "type": "org.example.event"}
    attributes |= {"time": iso(event["timestamp"] * 1000)} | more
    headers = tuple((f"ce_{name}", value.encode()) for name, value in attributes.items())
    return Record(topic, text(data), None, headers), attributes


def binary_mode(event):
    return cloud_event("scores", event, {key: event[key] for key in ("score", "amount", "country")})[0]


def structured_mode(event):
    data = {"label": event["label"]}
    body = {"data": data} if event["label"] else {"data_base64": base64.b64encode(text(data)).decode()}
    return Record("verdicts", text(cloud_event("verdicts", label(event), data)[1] | body))


def kserve(request):
    def logged(kind, data, service="churn"):
        kind = f"org.kubeflow.serving.inference.{kind}"
        return cloud_event("scores", request[0], data, type=kind, inferenceservicename=service)[0]

    return [
        logged("request", {"instances": [[event["amount"]] for event in request]}),
        logged("response", {"predictions": [event["score"] for event in request]}),
    ]


def row_labels(request):
    rows = [label(event) | {"request": request[0]["id"], "row": i} for i, event in enumerate(request)]
    return [Record("verdicts", text({k: v for k, v in row.items() if k != "id"})) for row in rows]


def tensors(request):
    data = [p for event in request for p in (1 - event["score"], event["score"])]
    outputs = [
        {"name": "class", "datatype": "INT64", "shape": [ROWS], "data": [0] * ROWS},
        {"name": "proba", "datatype": "FP32", "shape": [ROWS, 2], "data": data},
    ]
    value = text({"model_name": "churn", "id": request[0]["id"], "outputs": outputs})
    return [Record("scores", value, time=request[0]["timestamp"])]


_CONTENTS = message(
    "Contents", a=None, b=None, int64_contents="int64*", d=None, e=None, fp32_contents="float*"
)
_TENSOR = message("Tensor", name="string", datatype="string", shape="int64*", a=None, contents=".Contents")
_NAMES = dict.fromkeys(("model_name", "model_version", "id"), "string")
_RESPONSE = message("Response", **_NAMES, a=None, outputs=".Tensor*", raw_output_contents="bytes*")
GrpcResponse = message_classes(
    f"name: 'oip.proto' syntax: 'proto3' message_type [{_CONTENTS}, {_TENSOR}, {_RESPONSE}]"
)("Response")


def seldon(request):
    scores, first = [event["score"] for event in request], request[0]
    tensor = {"name": "proba", "datatype": "FP32", "shape": [ROWS, 1]}
    if first["label"]:
        parts = {"outputs": [tensor | {"contents": {"fp32_contents": scores}}]}
    else:
        parts = {"outputs": [tensor], "raw_output_contents": [struct.pack(f"<{ROWS}f", *scores)]}
    value = GrpcResponse(model_name="churn", **parts).SerializeToString()
    headers = (("x-request-id", first["id"].encode()),)
    return [Record("scores", value, f"churn.{first['id']}".encode(), headers, first["timestamp"])]


def capture(request):
    def csv(*keys):
        return "".join(",".join(str(event[key]) for key in keys) + "\n" for event in request)

    output = {"data": base64.b64encode(csv("score").encode()).decode(), "encoding": "BASE64"}
    data = {"endpointInput": {"data": csv("amount", "country"), "encoding": "CSV"}, "endpointOutput": output}
    names = {"eventId": "e-5", "inferenceId": request[0]["id"]}
    metadata = names | {"inferenceTime": iso(request[0]["timestamp"] * 1000)}
    return [Record("scores", text({"captureData": data, "eventMetadata": metadata, "eventVersion": "0"}))]


def ground_truth(request):
    data = {"data": "\n".join(str(event["label"]) for event in request), "encoding": "CSV"}
    value = text(
        {"groundTruthData": data, "eventMetadata": {"eventId": request[0]["id"]}, "eventVersion": "0"}
    )
    return [Record("verdicts", value, time=label(request[0])["timestamp"])]


def connected(topic, event):
    types = {str: {"type": "string"}, int: {"type": "int64"}, float: {"type": "double"}}
    fields = {key: types[type(value)] for key, value in event.items()}
    if "amount" in event:
        cents = round(event["amount"] * 100).to_bytes(3, signed=True)
        event = event | {"amount": base64.b64encode(cents).decode()}
        name = "org.apache.kafka.connect.data.Decimal"
        fields["amount"] = {"type": "bytes", "name": name, "parameters": {"scale": "2"}}
    schema = {"type": "struct", "fields": [field | {"field": key} for key, field in fields.items()]}
    return Record(topic, text({"schema": schema, "payload": event}))


def change(event, op="c", later=0, flipped=False):
    after = None if op == "d" else {"id": event["id"], "is_fraud": bool(event["label"]) != flipped}
    source = {"ts_ms": label(event)["timestamp"] + later}
    value = {"op": op, "before": None, "after": after, "source": source, "ts_ms": source["ts_ms"] + 350}
    return Record("verdicts", text(value), text({"id": event["id"]}))


class Format(NamedTuple):
    predictions: Callable
    labels: Callable = flat_labels
    has_inputs: bool = True  # `amount` and `country`.


def formats(registry, header=False):
    """By the title of their recipes. With `header`, schema ids go there and not in the prefix."""

    def framed(*schemas):
        scores, verdicts = (registry.writer(schema, header) for schema in schemas)

        def record(topic, written):
            return Record(topic, written[0], None, tuple(written[1]))

        return Format(
            each(lambda event: record("scores", scores(prediction(event)))),
            each(lambda event: record("verdicts", verdicts(label(event)))),
        )

    def fields(whole):
        first = {"id": "string", "timestamp": whole}
        return first | {"score": "double", "amount": "double", "country": "string"}, first | {"label": whole}

    scores, verdicts = fields("int64")
    messages = f"[{message('Score', **scores)}, {message('Verdict', **verdicts)}]"
    proto = message_classes(f"name: 'events.proto' syntax: 'proto3' message_type {messages}")
    return {
        "Flat JSON": Format(flat_predictions),
        "Nested JSON": Format(each(nested)),
        "Key and headers": Format(each(keyed), each(keyed_label)),
        "JSON in a string": Format(each(in_string)),
        "Batches": Format(batch),
        "Parallel arrays": Format(arrays, has_inputs=False),
        "Several topics": Format(spread_over_topics),
        "One topic": Format(flat_predictions, on_one_topic),
        "CloudEvents": Format(each(binary_mode), each(structured_mode)),
        "KServe": Format(kserve, row_labels, False),
        "Open Inference Protocol": Format(tensors, row_labels, False),
        "Seldon over gRPC": Format(seldon, row_labels, False),
        "SageMaker": Format(capture, ground_truth),
        "Kafka Connect": Format(
            each(lambda event: connected("scores", prediction(event))),
            each(lambda event: connected("verdicts", label(event))),
        ),
        "Debezium": Format(flat_predictions, each(change)),
        "Avro": framed(*(avro(f"Event{i}", **own) for i, own in enumerate(fields("long")))),
        "Protobuf": framed(proto("Score"), proto("Verdict")),
        "JSON Schema": framed(*[{"title": "Event", "type": "object", "properties": {}}] * 2),
    }


def model_of(name, recipe, has_inputs=True):
    outcome = {"name": "saved", "unit": "dollars", "value": {"tp": "amount", "fp": -4, "fn": 0, "tn": 0}}
    inputs = {"segments": ["country"], "outcomes": [outcome]} if has_inputs else {}
    return {"name": name, "task": "binary", "windows": ["all"], "drift": False} | recipe | inputs
