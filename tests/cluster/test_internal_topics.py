"""The internal topics: their settings, and who may write to them."""

import time
import urllib.error
from contextlib import closing

import numpy as np
import pytest
from confluent_kafka.admin import ConfigResource

from monitor.cluster import group as groups
from monitor.cluster.brokers import Brokers, Displaced, Writer
from monitor.cluster.mirror import Mirror
from monitor.cluster.table import Table
from monitor.cluster.topics import Topics, prepare
from monitor.config.load import parse_config
from monitor.sources.kafka.client import KafkaProblem
from tests.cluster.team import QUICK
from tests.service.helpers import DAY, model, problem, value
from tests.support.local import eventually, get


@pytest.fixture
def prepared(real_kafka, group):
    def run(labels=None, **cluster):
        top = {"kafka": real_kafka.config | {"group": group}, "cluster": QUICK | cluster}
        config = parse_config(top | {"models": [model("p", "l", labels=labels)]})
        with closing(Brokers(config.kafka, config.cluster)) as brokers:
            prepare(brokers, Topics.of(group), config)
        return config

    return run


@pytest.fixture
def brokers(prepared):
    config = prepared()
    with closing(Brokers(config.kafka, config.cluster)) as connected:
        yield connected


def settings(broker, topic):
    [future] = broker.admin.describe_configs([ConfigResource("topic", topic)]).values()
    return {key: entry.value for key, entry in future.result().items()}


def whole(brokers, topic):
    with closing(Table(brokers, topic)) as table:
        end = table.end()
        eventually(lambda: table.reach(end))
        return table


def test_they_are_made_and_their_retention_follows_the_longest_wait(real_kafka, group, prepared):
    def days(topic):
        return int(settings(real_kafka, topic)["retention.ms"]) / 1000 / DAY

    prepared()
    topics = Topics.of(group)
    assert [len(real_kafka.partitions(topic)) for topic in topics] == [3, 3, 1, 1]
    assert [settings(real_kafka, t)["cleanup.policy"] for t in topics] == ["delete"] * 2 + ["compact"] * 2
    assert 2 * 8 + 7 < days(topics.events) < 25
    prepared(labels={"wait": "30d"})
    eventually(lambda: days(topics.events) > 2 * 31 + 7)


def test_one_that_cannot_be_made_is_named_with_the_command_that_makes_it(group, prepared):
    with pytest.raises(KafkaProblem, match=f"--topic {group}.events --partitions 3 --replication-factor 9"):
        prepared(replication=9)


def test_those_made_by_hand_are_checked(real_kafka, group, prepared):
    real_kafka.create_topic(f"{group}.events", 3, retention_bytes=10**9)
    real_kafka.create_topic(f"{group}.marks", 2, cleanup_policy="compact")
    real_kafka.create_topic(f"{group}.state", 1)
    with pytest.raises(KafkaProblem) as refusal:
        prepared()
    for words in ("events has retention.bytes=1000000000", "marks has 2 partitions", "Set it to compact"):
        assert words in str(refusal.value)


def test_a_member_with_another_number_of_shards_says_so_and_is_not_ready(prepared, member):
    prepared(shards=3)
    with member([model("p", "l")], shards=4) as running:
        assert "cluster.shards is 4 here, but this cluster was made with 3" in problem(running, "cluster")
        assert value(running, "monitor_cluster_agrees") == 0
        for path in ("/-/ready", "/"):
            with pytest.raises(urllib.error.HTTPError, match="503") as refusal:
                get(running.url + path)
        assert "cluster.shards is 4" in refusal.value.read().decode()


def test_a_former_owner_cannot_overwrite_its_successor(group, brokers):
    table = whole(brokers, f"{group}.marks")
    with closing(Writer(brokers, "shard-0")) as former:
        former.wait()
        with closing(Writer(brokers, "shard-0")) as successor:
            successor.send([table.record("shard/0", "newer")])
            successor.wait()
            former.send([table.record("shard/0", "older")])
            with pytest.raises(Displaced):
                former.wait()
    assert whole(brokers, table.topic).get("shard/0") == "newer"


def test_a_router_of_a_past_generation_cannot_write(group, brokers):
    def join():
        return groups.Membership(brokers, group, [f"{group}.events"], groups.evenly(), "terms")

    def holding(member):
        return member.holding if member.holding and member.holding.partitions else None

    first, table = join(), whole(brokers, f"{group}.marks")
    past, second = eventually(lambda: holding(first)), join()
    try:
        current = eventually(lambda: holding(second))
        with closing(Writer(brokers, "router-b")) as writer:
            writer.send(
                [table.record("input", "newer")], current.generation, dict.fromkeys(current.partitions, 0)
            )
            writer.wait()
        with closing(Writer(brokers, "router-a")) as writer, pytest.raises(Displaced):
            writer.send([table.record("input", "older")], past.generation, dict.fromkeys(past.partitions, 0))
            writer.wait()
    finally:
        first.leave()
        second.leave()
    assert whole(brokers, table.topic).get("input") == "newer"


def test_added_partitions_are_shared_out_also_if_that_outlasts_a_poll(real_kafka, group, brokers):
    topic, assignor = real_kafka.topic(partitions=1), groups.evenly()
    at_once = assignor.assign

    def slowly(*arguments):
        time.sleep(0.6)
        return at_once(*arguments)

    assignor.assign = slowly
    member = groups.Membership(brokers, group, [topic], assignor, "terms")
    try:
        eventually(lambda: member.holding and member.holding.numbers == {0})
        real_kafka.add_partitions(topic, 2)
        eventually(lambda: member.problem or member.holding.numbers == {0, 1})
        assert member.problem is None
    finally:
        member.leave()


def test_the_mergers_store_comes_back_from_its_topic(group, brokers, tmp_path):
    def reopened():
        return Mirror(tmp_path / "merger", whole(brokers, f"{group}.state"))

    large = np.random.default_rng(0).random(300_000)
    with closing(Writer(brokers, "merger")) as writer:
        with reopened() as store:
            for key, content in {"stays": large, "shrinks": large, "goes": large, "same": 1}.items():
                store.put(key, content)
            writer.send(store.take_changes())
            writer.wait()
        with reopened() as store:
            store.put("shrinks", 2)
            store.put("same", 1)
            store.delete("goes")
            changes = store.take_changes()
            assert {record.key[2:] for record in changes} == {b"shrinks", b"goes"}
            writer.send(changes)
            writer.wait()
    with reopened() as store:
        assert [store.get(key) for key in ("shrinks", "goes", "same")] == [2, None, 1]
        assert (store.get("stays") == large).all()
