import json
import re
from pathlib import Path

import numpy as np
import pytest

from monitor.config.load import load_config
from monitor.replay import replay

CONFIG = Path(__file__).parents[2] / "config"


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.fixture
def replayed(tmp_path):
    """`replayed(example, {topic: events}, at)` gives the model's snapshot; `at` is in epoch seconds."""

    def run(example, topics, at=None):
        inputs = [(topic, tmp_path / f"{topic}.jsonl") for topic in topics]
        for topic, path in inputs:
            path.write_text("".join(f"{json.dumps(event)}\n" for event in topics[topic]))
        config = load_config(CONFIG / f"{example}.yaml")
        (snapshot,) = replay(config, inputs, at and at * 10**6).snapshots
        assert not any(n for _, n in snapshot.select("monitor_events_total", result="invalid"))
        return snapshot

    return run


@pytest.fixture
def shown_events():
    """The sample events in an example's opening comment, by topic."""

    def read(example):
        comment = re.sub(r"(?m)^#", "", (CONFIG / f"{example}.yaml").read_text().partition("kafka:")[0])
        topics = {}
        for found in re.finditer(r"(?m)^   (\S+) +(?=\{)", comment):
            topics.setdefault(found[1], []).append(json.JSONDecoder().raw_decode(comment, found.end())[0])
        return topics

    return read
