"""What goes into a shard's log, and that reading it again gives the same join. No broker."""

import json
from collections import Counter

import numpy as np
import pytest

from monitor.cluster import router, wire
from monitor.cluster.joiner import Joiner
from monitor.config.load import parse_config
from monitor.errors import ConfigError
from monitor.events.decoder import Decoder
from monitor.state.store import Store
from monitor.times import SECOND
from tests.core import streams
from tests.core.driver import Records

MODEL = streams.config("binary", labels={"wait": "100s", "lateness": "60s"}, drift=False)
CONFIG = parse_config({"models": [MODEL]})


def decode(topic, events, config=CONFIG):
    records = Records(topic, [json.dumps(event).encode() for event in events])
    return Decoder(config.models, config.limits).decode(records).batches["m"]


def unruly_log(rng, entries=150):
    """Few ids, used again and again, and times on both sides of the line between late and not."""
    log = []
    for clock in range(streams.NOW, streams.NOW + 7 * entries, 7):
        times = (clock - rng.integers(0, 200, (2, 12))).tolist()
        predictions = [
            {"id": int(rng.integers(150)), "timestamp": t, "score": rng.random()} for t in times[0]
        ]
        labels = [{"id": int(rng.integers(150)), "timestamp": t, "label": t % 2} for t in times[1]]
        batches = decode("p", predictions), decode("l", labels)
        events = [some for batch in batches for _, some in router.scatter(1, batch, 1)]
        log.append(wire.encode({"events": events, "clock": clock * SECOND}))
    return log


def counts_after(log, mark, settle_at):
    """Replays up to `mark`, settling after the given entries. Counts what the rest then adds."""
    with Store() as store:
        joiner, counts = Joiner(1, CONFIG.models[0], CONFIG.limits, store.shelf("m")), Counter()
        for i in range(len(log)):
            entry = wire.decode(log[i], "log")
            for events in entry["events"]:
                joiner.add(events, entry["clock"])
            joiner.hear(dict.fromkeys("pl", wire.Progress(1, [0], entry["clock"], entry["clock"])))
            if i in settle_at or i >= mark - 1:
                joiner.settle()
            joiner.replaying = i < mark - 1
            if i >= mark:
                partial = joiner.model.take()
                counts.update({(i, *key): count for *key, count in partial["counts"]})
                counts[i, "sums"] = sum(int(np.abs(piece["entries"][2]).sum()) for piece in partial["sums"])
        return counts


@pytest.mark.parametrize("seed", range(2))
def test_a_replay_ends_where_the_first_reading_did_however_it_is_batched(seed):
    rng = np.random.default_rng(seed)
    log, mark = unruly_log(rng), 130
    first = counts_after(log, mark, settle_at=range(mark))
    assert {key[2] for key, count in first.items() if count and len(key) == 4} >= {
        "accepted",
        "late",
        "conflict",
    }
    assert counts_after(log, mark, settle_at=()) == first
    assert counts_after(log, mark, settle_at=set(rng.integers(mark, size=20).tolist())) == first


def test_the_clock_is_the_slowest_partitions_and_waits_for_one_that_is_new():
    with Store() as store:
        joiner = Joiner(1, CONFIG.models[0], CONFIG.limits, store.shelf("m"))

        def clock_after(**progress):
            joiner.hear({topic: wire.Progress(*told, told[-1]) for topic, told in progress.items()})
            return joiner.clocks.reached

        assert clock_after(p=(2, [0], 50), l=(1, [0], 90)) < 0
        assert clock_after(p=(2, [1], 70)) == 50
        assert clock_after(p=(2, [0], 20)) == 50  # A new reader has yet to find its feet.
        assert clock_after(p=(3, [0, 1], 100)) == 50
        assert clock_after(p=(3, [2], 95)) == 90


def test_each_event_goes_to_its_ids_shard_in_the_order_read_and_in_records_that_fit():
    config = parse_config({"models": [MODEL | {"features": [f"x{i}" for i in range(40)]}]})
    wide = {f"x{i}": i for i in range(40)}
    ids = [i % 5000 for i in range(10_000)]
    events = [{"id": n, "timestamp": streams.NOW + i, "score": 0.5} | wide for i, n in enumerate(ids)]
    parts = list(router.scatter(1, decode("p", events, config), 2))
    homes = {
        key: shard
        for shard, some in router.scatter(1, decode("l", [e | {"label": 1} for e in events], config), 2)
        for key in some["labels"]["key"].tolist()
    }
    times = []
    for shard in range(2):
        own = [some for number, some in parts if number == shard]
        assert {homes[key] for some in own for key in some["predictions"]["key"].tolist()} == {shard}
        sizes = [len(wire.encode(bundle)) for bundle in router.bundles(own)]
        assert len(sizes) > 1 and max(sizes) < 1_000_000
        times.append(np.concatenate([some["predictions"]["time"] for some in own]))
        assert (np.diff(times[-1]) > 0).all() and 4500 < len(times[-1]) < 5500
    assert len(np.unique(np.concatenate(times))) == len(events)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (bytes([wire.FORMAT + 1]) + wire.encode({})[1:], f"of format {wire.FORMAT + 1}"),
        (wire.encode({"a": 1})[:-1] + b"\2", "damaged"),
        (None, "empty"),
    ],
)
def test_a_record_of_another_format_is_refused(value, cause):
    with pytest.raises(wire.Unreadable, match=f"The topic g.events holds a record .*{cause}"):
        wire.decode(value, "g.events")


@pytest.mark.parametrize(
    ("cluster", "words"),
    [
        ({}, "shards"),
        ({"shards": 0}, "shards"),
        ({"shards": 2, "interval": "20s"}, "three times"),
        ({"shards": 2, "advertise": "host:9464"}, "advertise"),
    ],
)
def test_a_cluster_section_that_cannot_work_is_refused(cluster, words):
    with pytest.raises(ConfigError, match=words):
        parse_config({"models": [MODEL], "cluster": cluster})
