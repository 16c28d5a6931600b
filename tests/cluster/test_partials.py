"""Shards and a merger, with no broker, against one pipeline."""

import json

import numpy as np
import pytest

from monitor.cluster import shard_model
from monitor.cluster.merged_model import MergedModel
from monitor.cluster.shard_model import ShardModel
from monitor.columns import take
from monitor.events.batch import Batch
from monitor.events.decoder import Decoder
from monitor.export.text import render
from monitor.state.codec import pack, unpack
from monitor.state.store import Store
from monitor.times import SECOND
from tests.core import streams
from tests.core.driver import Driver, Records, parse_series

SHARDS = 3


@pytest.fixture(autouse=True, params=[0, 3], ids=["as sums", "as sums and rows"])
def crowded_from(request, monkeypatch):
    monkeypatch.setattr(shard_model, "_WORTH_SUMMING", request.param)


def both_ways(model, predictions, labels, **top):
    """The series of one pipeline and of a cluster, whose halves restart on the way."""
    single = Driver(model, **top)
    config, limits = single.config.models[0], single.config.limits
    with single.store, Store() as store:
        shelves = [store.shelf(str(number)) for number in range(SHARDS)]
        for start in range(streams.NOW - 21_000, streams.NOW, 3000):
            shards = [ShardModel(config, limits, shelf) for shelf in shelves]
            merged = MergedModel(config, limits, store.shelf("merged"))
            sides = [
                [e for e in side if start <= e["timestamp"] < start + 3000] for side in (predictions, labels)
            ]
            single.send(*sides)
            single.advance(start + 3000)
            for topic, events in zip("pl", sides, strict=True):
                records = Records(topic, [json.dumps(event).encode() for event in events])
                whole = Decoder([config], limits).decode(records).batches["m"]
                for number, shard in enumerate(shards):
                    mine = [
                        side and take(side, side["key2"] % SHARDS == number)
                        for side in (whole.predictions, whole.labels)
                    ]
                    shard.ingest(Batch(*mine, spellings=whole.spellings))
            for number, shard in enumerate(shards):
                shard.advance((start + 3000) * SECOND, merged.blind())
                merged.absorb(number, unpack(pack(shard.take())))
                assert shard.take() is None
                shard.save()
            merged.advance((start + 3000) * SECOND)
            merged.save()
        return single.series(), parse_series(render([merged.snapshot()], limits.series).decode())


@pytest.mark.parametrize("make", streams.ALL)
def test_shards_add_up_to_one_pipeline(make):
    stream = make(np.random.default_rng(1), 2000)
    model = stream.model | {"features": ["region"], "drift": {"baseline": "168m"}}
    # A baseline is frozen with the corrections that have come by then, so none may be near that moment.
    first = {label["id"]: label for label in reversed(stream.labels)}
    labels = [
        x for x in stream.labels if x is first[x["id"]] or not 9000 <= streams.NOW - x["timestamp"] <= 10_000
    ]
    series = both_ways(model, stream.predictions, labels)
    # These depend on where the histogram of labels is anchored, and on when files are dropped.
    expected, found = (
        {k: v for k, v in s.items() if "nmae" not in str(k) and "remembered" not in str(k)} for s in series
    )
    assert any("feature_drift" in str(key) for key in found)
    assert found == pytest.approx(expected, rel=1e-9)


def test_a_crowded_segment_is_folded_by_the_merger_and_still_adds_up():
    stream = streams.payments(np.random.default_rng(2), 3000)
    predictions = [event | {"region": event["id"][-3:]} for event in stream.predictions]
    _, found = both_ways(stream.model, predictions, stream.labels, limits={"segment_values": 5})
    pairs = [
        v for k, v in found.items() if all(part in str(k) for part in ("segment_pairs", "region", "'all'"))
    ]
    assert len(pairs) == 6
    assert min(pairs) > 0
    assert sum(pairs) == next(v for k, v in found.items() if "model_pairs" in str(k) and "'all'" in str(k))
