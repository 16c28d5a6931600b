"""Every recipe gives the series of flat JSON."""

import re
import time

import pytest

from monitor.times import SECOND
from tests.core.driver import Driver
from tests.events.decoding import NOW, Records, as_lists, by_topic, decode, decoder, model, reasons
from tests.events.formats import (
    GrpcResponse,
    Record,
    change,
    flat_predictions,
    formats,
    make_requests,
    model_of,
    recipes,
    text,
)


def test_every_recipe_gives_the_series_of_flat_json_through_kafka(kafka, run_monitor, registry):
    requests = make_requests(15, round(time.time() - 600) * 1000)
    shapes, page = formats(registry), recipes()
    assert shapes.keys() == page.keys()
    cases = {title: (shape, page[title]) for title, shape in shapes.items()}
    for title in ("Avro", "Protobuf", "JSON Schema"):
        cases[f"{title} by header"] = formats(registry, header=True)[title], page[title]
    cases["Flat JSON without inputs"] = shapes["Flat JSON"]._replace(has_inputs=False), page["Flat JSON"]

    models, sent = [], []
    for title, (shape, recipe) in cases.items():
        records = [
            record for request in requests for record in shape.predictions(request) + shape.labels(request)
        ]
        topics = {name: kafka.topic(re.sub(r"\W", "-", title), partitions=1) for name in by_topic(records)}
        sent += [record._replace(topic=topics[record.topic]) for record in records]
        sides = {}
        for side, given in recipe.items():
            names = given["topic"] if isinstance(given["topic"], list) else [given["topic"]]
            sides[side] = given | {"topic": [topics[name] for name in names]}
        models.append(model_of(title, sides, shape.has_inputs))
    producer = kafka.producer()
    for topic, value, key, headers, at in sent:
        producer.produce(topic, value, key, headers=list(headers), timestamp=at or 0)
    assert producer.flush(60) == 0

    config = {"kafka": kafka.config, "schema_registry": {"url": registry.url}, "models": models}
    monitor = run_monitor(config).ready()
    monitor.wait_for("model_pairs", 60 * len(models), seconds=120)
    series = monitor.series()

    def of(title):
        return {
            (name, labels - {("model", title)}): value
            for (name, labels), value in series.items()
            if ("model", title) in labels and (("window", "all") in labels or name == "monitor_events_total")
        }

    assert len(of("Flat JSON")) > 80
    for title, (shape, _) in cases.items():
        assert of(title) == pytest.approx(
            of("Flat JSON" if shape.has_inputs else "Flat JSON without inputs")
        ), title


def test_every_recipe_gives_the_times_of_flat_json(registry):
    requests, times = make_requests(3, NOW * 1000), {}
    for title, shape in formats(registry).items():
        reader = decoder(model_of("m", recipes()[title]), schema_registry={"url": registry.url})
        records = [
            record for request in requests for record in shape.predictions(request) + shape.labels(request)
        ]
        batches = [reader.decode(group).batches["m"] for group in by_topic(records).values()]
        times[title] = sorted(
            t for b in batches for side in (b.predictions, b.labels) for t in side.get("time", ())
        )
    assert len(times["Flat JSON"]) == 24
    assert times == dict.fromkeys(times, times["Flat JSON"])


def test_debezium_updates_correct_and_snapshots_deletes_and_tombstones_change_nothing():
    config = model_of("m", recipes()["Debezium"])
    driver, reader, (request,) = Driver(config), decoder(config), make_requests(1, NOW * 1000)
    request = [event | {"score": 0.9, "label": 1} for event in request]

    def send(records):
        decoded = reader.decode(Records(records))
        assert not decoded.rejections
        for batch in decoded.batches.values():
            driver.model.ingest(batch)
        driver.advance(NOW + 60)
        return driver.value("pairs", window="all"), driver.value("precision", window="all"), decoded.unrouted

    send(flat_predictions(request))
    assert send([change(event) for event in request]) == (4, 1, {})
    assert send([change(request[0], "u", 5000, flipped=True)]) == (4, 0.75, {})
    assert send([change(event, "r", 9000, flipped=event is request[0]) for event in request]) == (4, 0.75, {})
    assert send([change(request[1], "d", 9500), Record("verdicts", None)]) == (
        4,
        0.75,
        {"filtered": 1, "tombstone": 1},
    )


def test_debezium_inside_the_connect_wrapper_converts_decimals_and_dates():
    row = [
        {"field": "label", "type": "struct", "name": "io.debezium.data.VariableScaleDecimal"},
        {"field": "timestamp", "type": "int32", "name": "io.debezium.time.Date"},
    ]
    payload = {"op": "c", "after": {"id": 1, "label": {"scale": 2, "value": "/xY="}, "timestamp": 20513}}
    value = {"schema": {"fields": [{"field": "after", "fields": row}]}, "payload": payload}
    labels = (
        decode([value], model("regression", labels={"envelope": "debezium"}), topic="l").batches["m"].labels
    )
    assert (labels["label"].tolist(), labels["time"].tolist()) == ([-2.34], [NOW * SECOND])


def served(outputs, **settings):
    config = model(predictions={"envelope": "open_inference"}, **settings)
    return decode(
        [{"id": "r", "outputs": [output]} if isinstance(output, dict) else output for output in outputs],
        config,
    )


@pytest.mark.parametrize(
    ("shape", "data"),
    [
        ([2], [0.9, 0.25]),
        ([2, 1], [0.9, 0.25]),
        ([2, 1], [[0.9], [0.25]]),
        ([2, 2], [[0.1, 0.9], [0.75, 0.25]]),
    ],
)
def test_a_binary_tensor_of_any_usual_shape_gives_scores(shape, data):
    assert served([{"shape": shape, "data": data}]).batches["m"].predictions["score"].tolist() == [0.9, 0.25]


@pytest.mark.parametrize(
    ("shape", "data"), [([2, 2], [0.1, 0.9, 0.2]), ([1, 2], [1, 0.9]), ([1, 3], [0.1, 0.2, 0.7])]
)
def test_a_tensor_that_is_no_score_is_refused(shape, data):
    assert reasons(served([{"shape": shape, "data": data}])) == {0: "no_prediction"}


def test_a_multiclass_tensor_follows_the_order_of_classes():
    decoded = served(
        [{"shape": [2, 3], "data": [0.1, 0.2, 0.7, 0.5, 0.3, 0.2]}], task="multiclass", classes=list("abc")
    )
    assert (
        as_lists(decoded.batches["m"].predictions).items()
        >= {"prediction": [b"c", b"a"], "p:b": [0.2, 0.3]}.items()
    )


def test_raw_grpc_texts_are_classes():
    tensor = {"name": "class", "datatype": "BYTES", "shape": [2]}
    response = GrpcResponse(
        model_name="m", id="r", outputs=[tensor], raw_output_contents=[b"\3\0\0\0Cat\2\0\0\0ox"]
    )
    decoded = served([response.SerializeToString(), b"\n\xff"], task="multiclass")
    assert decoded.batches["m"].predictions["prediction"].tolist() == [b"cat", b"ox"]
    assert reasons(decoded) == {1: "not_json"}


def test_the_first_row_of_a_batch_joins_a_label_with_the_request_id_alone():
    keys = served([{"shape": [2], "data": [0.9, 0.2]}]).batches["m"].predictions["key"]
    label = decode([{"id": "r", "label": 1}], topic="l").batches["m"].labels["key"]
    assert (keys == label).tolist() == [True, False]


@pytest.mark.parametrize(
    "data", ['{"predictions": [{"score": 0.9}]}', '{"predictions": [0.9]}', "[0.9]", "0.9"]
)
def test_sagemaker_json_outputs(data):
    value = {
        "captureData": {"endpointOutput": {"data": data, "encoding": "JSON"}},
        "eventMetadata": {"eventId": "e"},
    }
    assert decode([value], model(predictions={"envelope": "sagemaker"})).batches["m"].predictions[
        "score"
    ] == [0.9]


def test_arrays_of_unequal_length_are_not_paired_by_guess():
    values = [{"ids": [1], "scores": [0.9, 0.2]}, {"ids": [3], "scores": [0.4]}]
    decoded = decode(values, model(predictions=recipes()["Parallel arrays"]["predictions"] | {"topic": "p"}))
    assert decoded.batches["m"].predictions["score"].tolist() == [0.4]
    assert decoded.batches["m"].invalid == {("prediction", "no_id"): 2}


def test_a_json_key_and_the_topic_are_fields():
    config = model(predictions={"fields": {"id": "$key.order", "source": "$topic"}}, segments=["source"])
    found = (
        decode([Record("p", text({"score": 1}), text({"order": 7}), time=1)], config).batches["m"].predictions
    )
    assert found["key"] == columns_of_id(7)
    assert found["segment:source"].tolist() == [b"p"]


def columns_of_id(id_):
    return decode([{"id": id_, "score": 1}]).batches["m"].predictions["key"]
