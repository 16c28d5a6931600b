"""The service on a thread, against real brokers: backlogs, gaps and outages."""

import time

from confluent_kafka import Producer

from monitor.events.batch import RegistryUnavailable
from monitor.events.decoder import Decoder
from monitor.service import loop
from monitor.service.service import Service
from monitor.sources.kafka.embedded import EmbeddedBroker
from monitor.sources.kafka.wall import WallClock
from tests.service.helpers import DAY, labels, model, predictions, problem, reaches, send_pairs, value
from tests.support.broker import Broker
from tests.support.local import eventually


def test_a_long_backlog_makes_nothing_late_and_no_false_default(real_kafka, client_name, service):
    scores, verdicts = real_kafka.topic(partitions=2), real_kafka.topic(partitions=1)
    start, count = time.time() - 60 * DAY, 120_000
    events = predictions(range(count), at=lambda i: start + 40 * i)
    real_kafka.produce(verdicts, labels(["stray"], at=lambda _: start + 50 * DAY))
    real_kafka.produce(scores, events[::100], partition=0)
    real_kafka.produce(scores, [e for e in events if e["id"] % 100], partition=1)
    real_kafka.produce(verdicts, labels(range(1, count, 4), at=lambda i: start + 40 * i + 60))
    quick = {"wait": "1h", "lateness": "1m", "default": 0}
    config = {
        "kafka": real_kafka.config | {"client": client_name},
        "models": [model(scores, verdicts, labels=quick)],
    }
    with service(config) as running:
        reaches(running, "monitor_model_stale", 0)
        assert value(running, "model_pairs") == count
        assert value(running, "model_accuracy") == 0.25
        assert value(running, "monitor_events_total", result="late") == 0
        assert value(running, "monitor_consumer_lag_records") == 0


def test_models_that_take_turns_lose_nothing_to_a_stop_and_count_a_record_once(
    real_kafka, service, monkeypatch
):
    monkeypatch.setattr(loop, "_MODELS_A_ROUND", 1)
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 600)
    monkeypatch.setattr(loop.Loop, "pause", 0.3)
    monkeypatch.setattr(Service, "_wake", lambda _: None)  # So that a turn takes a pause.
    topics = scores, _ = real_kafka.topic(partitions=1), real_kafka.topic(partitions=1)
    names, quick = "abcdefghijklmnop", {"wait": "1s", "lateness": "2s", "default": 0}
    config = {"kafka": real_kafka.config, "models": [model(*topics, name, labels=quick) for name in names]}
    with service(config) as running:
        reaches(running, "monitor_model_stale", 0)
        real_kafka.produce(scores, predictions(["old"], at=lambda _: time.time() - DAY))
        real_kafka.produce(scores, predictions(["new"], at=lambda _: time.time()))
        reaches(running, "model_predictions", len(names))  # The last turn came after `wait` + `lateness`.
        assert value(running, "monitor_records_rejected_total") == 1
        real_kafka.produce(scores, predictions(["last"], at=lambda _: time.time()))
        reaches(running, "monitor_records_total", 3)
        assert value(running, "model_predictions") < 2 * len(names)
    with service(config) as running:
        reaches(running, "model_pairs", 2 * len(names))
        assert value(running, "monitor_events_total", result="late") == len(names)
        assert value(running, "monitor_events_total", result="duplicate") == 0


def test_a_topic_that_comes_late_and_grows_is_read(real_kafka, client_name, service):
    scores = real_kafka.topic(partitions=1)
    verdicts = f"{scores}-verdicts"
    with service(
        {"kafka": real_kafka.config | {"client": client_name}, "models": [model(scores, verdicts)]}
    ) as running:
        assert f"{verdicts} does not exist" in problem(running, "topic")
        assert value(running, "monitor_model_stale") == 1
        real_kafka.create_topic(verdicts, 1)
        send_pairs(real_kafka, (scores, verdicts), range(5))
        reaches(running, "model_pairs", 5)
        real_kafka.add_partitions(scores, 2)
        real_kafka.produce(scores, predictions([5]), partition=1)
        reaches(running, "model_predictions", 6)
        assert running.status().problems == ()
        assert "all" in eventually(lambda: running.details("m"))["windows"]


def test_retention_and_a_recreated_topic_are_gaps(real_kafka, client_name, service, receiver):
    topics = scores, verdicts = real_kafka.topic(partitions=1), real_kafka.topic(partitions=1)
    config = {"kafka": real_kafka.config | {"client": client_name}, "models": [model(*topics)]}
    config["alerting"] = {"webhooks": receiver.url}
    send_pairs(real_kafka, topics, range(5))
    with service(config) as running:
        reaches(running, "model_pairs", 5)
    send_pairs(real_kafka, topics, range(5, 10))
    real_kafka.delete_records(verdicts, 0, 8)
    with service(config) as running:
        reaches(running, "model_pairs", 7)
        assert "Offsets 5 to 7" in problem(running, "gap")
        assert value(running, "model_alert_firing", alert="ModelDataGap") == 1
        real_kafka.delete_topic(scores)
        real_kafka.create_topic(scores, 1)
        real_kafka.produce(scores, predictions(range(100, 130)))
        reaches(running, "model_predictions", 40)
        assert [value(running, "monitor_gaps_total", reason=why) for why in ("retention", "recreated")] == [
            1,
            1,
        ]
    assert [body["commonLabels"]["alertname"] for body in receiver.bodies] == ["ModelDataGap"]


def test_no_default_is_given_before_a_label_topic_starts(real_kafka, service):
    scores, verdicts, start = real_kafka.topic(), real_kafka.topic(partitions=1), time.time() - 30 * DAY
    real_kafka.produce(scores, predictions(range(20), at=lambda i: start + i * DAY))
    real_kafka.produce(verdicts, labels(range(10), at=lambda i: start + i * DAY + 1))
    real_kafka.delete_records(verdicts, 0, 9)
    silent = model(scores, verdicts, labels={"wait": "1h", "default": 0})
    with service({"kafka": real_kafka.config, "models": [silent]}) as running:
        reaches(running, "model_pairs", 10)
        assert (value(running, "model_defaults_withheld"), value(running, "monitor_gaps_total")) == (10, None)


def test_a_registry_outage_pauses_the_topic(kafka, service, monkeypatch):
    def unavailable(*_):
        raise RegistryUnavailable("The registry is down.")

    send_pairs(kafka, topics := (kafka.topic(), kafka.topic()), range(5))
    monkeypatch.setattr(Decoder, "decode", unavailable)
    with service({"kafka": kafka.config, "models": [model(*topics)]}) as running:
        reaches(running, "monitor_topic_paused", 1, topic=topics[0])
        monkeypatch.undo()
        reaches(running, "model_pairs", 5)


def test_a_damaged_batch_is_passed_and_costs_no_other(secured, client_name, service):
    broker = Broker(secured.servers)
    scores, verdicts = broker.topic(partitions=1), broker.topic(partitions=1)
    producer = Producer(broker.settings | {"linger.ms": 1000})
    producer.list_topics(scores)
    for ids in (range(4), ["damaged", *range(4, 10)], range(10, 13)):
        broker.produce(scores, predictions(ids), producer)
    [segment] = secured.folder.glob(f"data-1/{scores}-0/*.log")
    with segment.open("r+b") as file:
        file.seek(file.read().index(b"damaged"))
        file.write(b"D")
    config = {"kafka": broker.config | {"client": client_name}, "models": [model(scores, verdicts)]}
    with service(config) as running:
        reaches(running, "model_predictions", 7)
        assert "Offsets 4 to 10" in problem(running, "gap")


def test_an_outage_holds_the_clock(secured, service):
    broker = Broker(secured.servers)
    send_pairs(broker, topics := (broker.topic(), broker.topic()), range(5))
    with service({"kafka": broker.config, "max_staleness": "5s", "models": [model(*topics)]}) as running:
        reaches(running, "model_pairs", 5)
        secured.nodes[0].kill()
        killed = time.time()
        try:
            assert secured.servers in problem(running, "broker")
            reaches(running, "model_pairs", None)
            assert running.status().clocks["m"] <= killed * 1e6
            assert running.healthy()
        finally:
            secured.nodes[0].start()
            secured.wait()
        send_pairs(Broker(secured.servers), topics, range(5, 10))
        reaches(running, "model_pairs", 10)


def test_the_embedded_broker_serves_both_clients(client_name, service):
    with EmbeddedBroker() as embedded:
        broker = Broker(embedded.servers, embedded)
        send_pairs(broker, topics := (broker.topic(), broker.topic()), range(5))
        with service(
            {"kafka": broker.config | {"client": client_name}, "models": [model(*topics)]}
        ) as running:
            reaches(running, "model_pairs", 5)


def test_a_leap_of_the_system_clock_expires_nothing(kafka, service):
    leap, topics = [0], (kafka.topic(), kafka.topic())
    wall = WallClock(system=lambda: time.time_ns() // 1000 + leap[0])
    with service({"kafka": kafka.config, "models": [model(*topics, windows=["1h"])]}, wall=wall) as running:
        send_pairs(kafka, topics, range(5))
        reaches(running, "model_pairs", 5)
        leap[0] = 365 * DAY * 10**6
        assert "jumped ahead" in problem(running, "clock")
        send_pairs(kafka, topics, range(5, 10))
        reaches(running, "model_pairs", 10)
