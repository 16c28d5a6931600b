"""Records are written by confluent-kafka's serializers, which register their schemas with the mock."""

import json
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from google.protobuf import struct_pb2, timestamp_pb2, wrappers_pb2

from monitor.errors import ConfigError
from monitor.events.batch import RegistryUnavailable
from monitor.times import SECOND
from tests.events.decoding import NOW, Records, as_lists, decode, decoder, model, reasons, record
from tests.events.formats import Record
from tests.events.registry import avro, message, message_classes
from tests.support.local import free_port

SCORE = avro("Score", id="string", score="double")
MOMENT = datetime.fromtimestamp(NOW - 5, UTC)


def framed(written):
    return Record("p", written[0], None, written[1], NOW * 1000)


def read(registry, values, *models, **top):
    return decode(values, *models, schema_registry={"url": registry.url}, **top)


def prefix(registry, schema):
    return registry.add("raw", {"schema": json.dumps(schema)})["id"].to_bytes(5)


def test_a_topic_may_change_schema_and_format_midway(registry):
    proto = message_classes(
        f"name: 'a.proto' syntax: 'proto3' message_type {message('S', id='int64', risk='float')}"
    )
    values = [
        {"id": 1, "score": 0.1},
        framed(registry.writer(SCORE)({"id": "2", "score": 0.2})),
        b"{broken",
        framed(
            registry.writer(avro("Score", note="string", risk=["null", "double"], id="long"), True)(
                {"note": "", "risk": 0.3, "id": 3}
            )
        ),
        framed(registry.writer(proto("S"))({"id": 4, "risk": 0.5})),
        None,
        framed(registry.writer({"title": "S", "properties": {}}, True)({"id": 5, "score": 0.6})),
    ]
    decoded = read(registry, values, model(predictions={"fields": {"score": "risk | score"}}))
    found = as_lists(decoded.batches["m"].predictions)
    assert (found["score"], found["record"]) == ([0.1, 0.2, 0.3, 0.5, 0.6], [0, 1, 3, 4, 6])
    assert (
        found["key"]
        == decode([{"id": i, "score": 0} for i in range(1, 6)]).batches["m"].predictions["key"].tolist()
    )
    assert reasons(decoded) == {2: "not_json"}


def test_avro_logical_types_references_and_keys(registry):
    money = avro("shop.Money", amount={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2})
    registry.add("money", {"schema": json.dumps(money)})
    time = {"type": "long", "logicalType": "timestamp-micros"}
    root = avro("Score", timestamp=time, score="float", paid="shop.Money")
    schema = Schema(json.dumps(root), "AVRO", [SchemaReference("shop.Money", "money", 1)])
    value, _ = registry.writer(schema)(
        {"timestamp": MOMENT, "score": 0.5, "paid": {"amount": Decimal("12.50")}}
    )
    id_ = uuid.uuid4()
    key, _ = registry.writer(avro("Key", order={"type": "string", "logicalType": "uuid"}), field="key")(
        {"order": id_}
    )
    config = model(predictions={"fields": {"id": "$key.order"}}, features=["paid.amount"])
    found = read(registry, [Record("p", value, key)], config).batches["m"].predictions
    assert (found["time"], found["feature:paid.amount"]) == ((NOW - 5) * SECOND, 12.5)
    assert found["key"] == decode([{"id": str(id_), "score": 0}]).batches["m"].predictions["key"]


@pytest.mark.parametrize("header", [False, True])
def test_protobuf_nested_messages_imports_enums_maps_and_defaults(registry, header):
    entry = f"nested_type {message('PEntry', 'options {map_entry: true}', key='string', value='double')}"
    inner = message(
        "Inner",
        entry,
        id="int64",
        prediction=".shop.Kind",
        timestamp=".google.protobuf.Timestamp",
        p=".shop.Outer.Inner.PEntry*",
        price=".google.protobuf.DoubleValue",
        extra=".google.protobuf.Struct",
        sizes="int32*",
    )
    kinds = "enum_type {name: 'Kind' value [{name: 'CAT' number: 0}, {name: 'DOG' number: 1}]}"
    imports = [module.DESCRIPTOR.name for module in (timestamp_pb2, wrappers_pb2, struct_pb2)] + [
        "kinds.proto"
    ]
    messages = f"[{message('First')}, {message('Outer', f'nested_type {inner}')}]"
    find = message_classes(
        timestamp_pb2,
        wrappers_pb2,
        struct_pb2,
        f"name: 'kinds.proto' syntax: 'proto3' package: 'shop' {kinds}",
        f"name: 'main.proto' syntax: 'proto3' package: 'shop' dependency: {imports} message_type {messages}",
    )
    write = registry.writer(find("shop.Outer.Inner"), header)
    full = {
        "id": 2**60,
        "prediction": "DOG",
        "p": {"cat": 0.25, "dog": 0.75},
        "price": {"value": 0},
        "sizes": [4, 5],
    }
    events = [
        full | {"timestamp": {"seconds": NOW - 5}, "extra": {"n": 3}},
        {"id": 1},
    ]
    config = model(
        "multiclass",
        predictions={"fields": {"probabilities": "p"}},
        features=["price", "extra.n", "sizes[1]"],
    )
    found = as_lists(
        read(registry, [framed(write(event)) for event in events], config).batches["m"].predictions
    )
    assert found["prediction"] == [b"dog", b"cat"]
    assert found["time"] == [(NOW - 5) * SECOND, NOW * SECOND]
    assert [found[name] for name in ("p:dog", "feature:price", "feature:extra.n", "feature:sizes[1]")] == [
        [value, None] for value in (0.75, 0, 3, 5)
    ]


@pytest.mark.parametrize("status", [401, 403, 404, 429, 500, 503])
def test_an_outage_rejects_nothing_and_known_schemas_need_no_registry(registry, status):
    records = Records([framed(registry.writer(SCORE)({"id": "a", "score": 0.5}))])
    reader = decoder(schema_registry={"url": registry.url})
    registry.status = status
    with pytest.raises(RegistryUnavailable, match=f"HTTP {status}"):
        reader.decode(records)
    for registry.status in (None, status):
        assert reader.decode(records).batches["m"].predictions["score"] == [0.5]


def test_a_registry_that_serves_protobuf_only_as_text_rejects_nothing(registry):
    file = f"name: 'a.proto' syntax: 'proto3' message_type {message('S', id='int64')}"
    registry.serializes = False
    with pytest.raises(RegistryUnavailable, match="format=serialized"):
        read(registry, [framed(registry.writer(message_classes(file)("S"))({"id": 1}))])


def test_a_registry_that_does_not_answer_is_an_outage():
    with pytest.raises(RegistryUnavailable, match="refused"):
        decode([(1).to_bytes(5) + b"x"], schema_registry={"url": f"http://127.0.0.1:{free_port()}"})


def test_a_replaced_password_file_ends_a_refusal_and_is_never_shown(registry, tmp_path):
    records = Records([framed(registry.writer(SCORE)({"id": "a", "score": 0.5}))])
    registry.login, secret = "me:the-right-one", tmp_path / "secret"
    secret.write_text("the-wrong-one\n")
    reader = decoder(
        schema_registry={"url": registry.url, "username": "me", "password": {"file": str(secret)}}
    )
    with pytest.raises(RegistryUnavailable, match="Check `username` and `password`") as refusal:
        reader.decode(records)
    assert "wrong-one" not in str(refusal.value)
    secret.write_text("the-right-one\n")
    assert not reader.decode(records).rejections


def test_bad_records_cost_only_themselves_and_an_unknown_id_one_question(registry):
    good, _ = registry.writer(SCORE)({"id": "a", "score": 0.5})
    unknown = (999).to_bytes(5) + b"x"
    values = [
        good[:-1],
        good + b"x",
        unknown,
        unknown,
        b"\0\xff\xff\xff\xffx",
        b"\0",
        good + bytes(100),
        good,
    ]
    registry.reads = 0
    decoded = read(registry, values, limits={"record_bytes": 100})
    assert list(reasons(decoded).values()) == ["bad_encoding"] * 2 + ["unknown_schema"] * 4 + ["too_large"]
    assert decoded.batches["m"].predictions["record"].tolist() == [7]
    assert registry.reads == 2


def test_avro_that_is_endless_or_too_deep_is_refused_quickly(registry):
    chain = prefix(registry, avro("Node", next=["null", "Node"], id="int", score="int"))
    nulls = prefix(registry, avro("Nulls", all={"type": "array", "items": "null"}))
    values = [chain + b"\2" * depth + b"\0" + b"\2\2" * (depth + 1) for depth in (63, 64, 1_000_000)]
    decoded = read(registry, [*values, nulls + b"\xfe" + b"\xff" * 7 + b"\x7f"])
    assert reasons(decoded) == {1: "too_deep", 2: "too_deep", 3: "unknown_schema"}


def test_protobuf_that_is_too_deep_is_refused(registry):
    node = message("Node", id="int32", score="double", next=".Node")
    write = registry.writer(message_classes(f"name: 'n.proto' syntax: 'proto3' message_type {node}")("Node"))
    values = [framed(write(event)) for event in ({"next": {"next": {}}}, {"next": {"next": {"next": {}}}})]
    assert reasons(read(registry, values, limits={"nesting": 3})) == {1: "too_deep"}


def test_without_a_registry_the_reason_says_to_add_one(registry):
    (rejection,) = decode([record(registry.writer(SCORE)({"id": "a", "score": 0.5})[0])]).rejections
    assert "add `schema_registry`" in rejection.detail


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"url": "registry:8081"}, "schema_registry.url: is not a URL"),
        ({"url": "http://me:secret@registry"}, "holds a password"),
        ({"url": "http://registry", "username": "me"}, "schema_registry.password: is missing"),
    ],
)
def test_a_bad_section_names_its_key(section, message):
    with pytest.raises(ConfigError, match=message):
        decoder(schema_registry=section)
