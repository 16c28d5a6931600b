"""How much a feed of many models reads at one go."""

from contextlib import closing

import pytest

from monitor.config.load import parse_config
from monitor.sources.kafka import feed as feeds
from monitor.sources.kafka.client import client_for
from monitor.sources.kafka.survey import Survey
from monitor.sources.kafka.wall import WallClock
from tests.service.helpers import model, predictions
from tests.support.local import eventually

NAMES = "abcd"


@pytest.fixture
def haul_of(real_kafka, client_name, monkeypatch):
    monkeypatch.setattr(feeds, "_PIECE", 100)
    monkeypatch.setattr(feeds, "_EVENTS_A_MODEL", 200)
    monkeypatch.setattr(feeds, "_MOST_REJECTED", 150)

    def read(events):
        topics = real_kafka.topic(partitions=1), real_kafka.topic(partitions=1)
        real_kafka.produce(topics[0], events)
        kafka, wall = real_kafka.config | {"client": client_name}, WallClock()
        config = parse_config({"kafka": kafka, "models": [model(*topics, name) for name in NAMES]})
        client = client_for(config.kafka)
        with closing(client.admin()) as admin, closing(feeds.Feed(client, wall)) as feed:
            feed.serve(config.models, config)
            survey = Survey(wall.now(), admin.describe(topics))
            return eventually(lambda: (haul := feed.read(survey)).count and haul)

    return read


def test_several_pieces_make_one_batch_whose_records_can_still_be_named(haul_of):
    events = [event | {"model": NAMES[event["id"] % 4]} for event in predictions(range(2000))]
    events[777] = b"broken"
    haul = haul_of(events)
    assert haul.count == 800
    [rejection] = haul.rejections
    assert (haul.message(rejection.record).offset(0), haul.message(777).values()) == (777, [b"broken"])
    assert haul.take("c").predictions["record"].tolist() == list(range(2, 800, 4))


@pytest.mark.parametrize("events", [predictions(range(2000)), [b"broken"] * 2000], ids=["shared", "broken"])
def test_it_ends_early_if_every_model_reads_every_record_or_many_are_refused(haul_of, events):
    assert haul_of(events).count == 200
