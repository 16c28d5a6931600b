"""Members in this process: changes of config, backlogs, and what is shown while something is missing."""

import threading
import time

import pytest

from monitor.cluster.shard import Shard
from monitor.config.load import parse_config
from monitor.service.service import Service
from tests.cluster.team import new_group, settled_series
from tests.service.helpers import labels, model, predictions, problem, reaches, send_pairs, value
from tests.support.local import eventually, get


@pytest.fixture
def topics(real_kafka):
    return real_kafka.topic("scores", 2), real_kafka.topic("verdicts", 2)


def test_a_member_that_disagrees_says_so_and_its_config_waits_for_the_old_to_go(real_kafka, topics, member):
    old = [model(*topics, name="kept"), model(*topics, name="changed")]
    new = [old[0], old[1] | {"threshold": 0.95}, model(*topics, name="added")]
    send_pairs(real_kafka, topics, range(40))
    first = member(old).__enter__()
    reaches(first, "model_pairs", 80)
    with member(new) as second:
        try:
            assert "differs from the running ones in its models (added, changed)" in problem(
                second, "cluster"
            )
            send_pairs(real_kafka, topics, range(40, 60))
            reaches(first, "model_pairs", 120)
            assert value(first, "model_accuracy", model="changed") == 1
            assert (value(second, "monitor_cluster_agrees"), value(second, "model_info")) == (0, None)
        finally:
            first.__exit__()
        send_pairs(real_kafka, topics, range(60, 70))
        for name, accuracy in {"kept": 1, "changed": 0, "added": 1}.items():
            reaches(second, "model_pairs", 70, model=name)
            assert value(second, "model_accuracy", model=name) == accuracy
            assert value(second, "monitor_events_total", model=name) == 140  # None was read twice.
        eventually(lambda: len(second.status().problems) == 0)


def test_totals_and_the_clock_hold_while_one_shard_is_away(real_kafka, topics, member, monkeypatch):
    away, publish, published = threading.Event(), Shard.publish, []

    def unless_away(shard):
        if not (shard.number == 1 and away.is_set()):
            publish(shard)
            published.append(shard.number)

    def a_few_rounds():
        target = published.count(0) + 5
        eventually(lambda: published.count(0) >= target)

    monkeypatch.setattr(Shard, "publish", unless_away)
    send_pairs(real_kafka, topics, range(50))
    with member([model(*topics)]) as running:
        reaches(running, "model_pairs", 50)
        away.set()
        a_few_rounds()
        left = time.time()
        send_pairs(real_kafka, topics, range(50, 100))
        reaches(running, "monitor_records_total", 200)
        a_few_rounds()
        assert value(running, "model_pairs") == 50
        assert running.status().clocks["m"] < left * 1e6
        away.clear()
        reaches(running, "model_pairs", 100)


def test_default_labels_in_a_backlog_are_a_single_processs(real_kafka, member, tmp_path):
    """The label feed was dead for hours, longer ago than any default could be taken back."""
    topics, start = (real_kafka.topic("scores", 1), real_kafka.topic("verdicts", 1)), time.time() - 100 * 3600

    def at(i):
        return start + 60 * i

    real_kafka.produce(topics[0], predictions(range(5900), at))
    clicks = [i for i in range(0, 5900, 2) if not 3000 <= i < 3600]
    real_kafka.produce(topics[1], labels(clicks, at=lambda i: at(i) + 5))
    models = [model(*topics, labels={"wait": "10m", "lateness": "1h", "default": 0})]
    alone = {"kafka": real_kafka.config | {"group": new_group()}, "state_dir": str(tmp_path / "single")}
    with Service(parse_config(alone | {"models": models, "listen": "127.0.0.1:0"})) as single:
        eventually(lambda: value(single, "model_pairs"))
        expected = settled_series(get(f"{single.url}/metrics"))
        assert 550 < value(single, "model_defaults_withheld") < 700
    with member(models) as running:
        eventually(lambda: value(running, "model_pairs"))
        assert settled_series(get(f"{running.url}/metrics")) == pytest.approx(expected)


def test_lost_input_and_a_rebuild_from_a_log_cut_short_each_raise_a_gap(real_kafka, group, member, tmp_path):
    topics, disk = (real_kafka.topic("scores", 1), real_kafka.topic("verdicts", 1)), tmp_path / "disk"
    send_pairs(real_kafka, topics, range(30))
    with member([model(*topics)], disk) as running:
        reaches(running, "model_pairs", 30)
    send_pairs(real_kafka, topics, range(30, 50))
    real_kafka.delete_records(topics[1], 0, 40)
    real_kafka.delete_records(f"{group}.events", 0, 2)
    (disk / "shards/0/checkpoint.db").write_bytes(b"damaged" * 1000)
    with member([model(*topics)], disk) as running:
        reaches(running, "model_pairs", 40)
        reaches(running, "model_alert_firing", 1, alert="ModelDataGap")
        assert value(running, "monitor_gaps_total", topic=topics[1], reason="retention") == 1
        assert f"Shard 0 needed records that {group}.events no longer holds" in problem(running, "gap")
