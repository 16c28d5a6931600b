"""The short form of `make faults`: its scenarios, one after another on one monitor for each client."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from benchmarks.faults import crashes, judge, outside, state, topics
from benchmarks.faults.traffic import LABELS, WAIT, pair
from benchmarks.faults.trial import Trial
from tests.support.broker import Broker

ORDEALS = {
    "kills": ("confluent", [partial(crashes.kills, count=5, rate=400), state.second_process]),
    "transactions": (
        "kafka-python",
        [
            outside.alertmanager_down,  # First, as it needs an alert that has yet to begin.
            partial(topics.aborted_transactions, seconds=2),
            partial(topics.open_transaction, seconds=2 * WAIT),
        ],
    ),
    "jumps and gaps": (
        "confluent",
        [partial(crashes.clock_jumps, seconds=1), partial(topics.retention, cases=[(LABELS, True)])],
    ),
}


@pytest.fixture(scope="module")
def outcomes(real_kafka, tmp_path_factory):
    """They spend most of their time waiting, so they run side by side."""

    def undergo(folder, client, faults):
        broker = Broker(real_kafka.servers)
        try:
            with Trial(folder, broker, client) as trial:
                for fault in faults:
                    fault(trial)
                trial.verify()
                return trial, trial.monitor.series()
        finally:
            broker.clean_up()

    with ThreadPoolExecutor(len(ORDEALS)) as pool:
        yield {n: pool.submit(undergo, tmp_path_factory.mktemp("trial"), *o) for n, o in ORDEALS.items()}


@pytest.mark.parametrize("name", ORDEALS)
def test_series_and_pages_are_exact_after(outcomes, name):
    trial, series = outcomes[name].result()
    assert series.total("model_pairs", model="payments", window="all") > 100
    assert judge.pages(trial.pager.bodies)[0]["during", "Floor"] == ["firing"]


def test_the_judge_notices_one_event_or_one_page(outcomes):
    trial, series = outcomes["kills"].result()
    assert not judge.oracle.differences(series, judge.counts(trial.traffic.sent))
    trial.traffic.note(pair("early", 0)[1:])
    [line] = judge.oracle.differences(series, judge.counts(trial.traffic.sent))
    assert "duplicate" in line
    trial.pager.bodies.append(trial.pager.bodies[-1])
    with pytest.raises(AssertionError, match="paged twice"):
        trial.check_pages()
    del trial.pager.bodies[-2:]
    with pytest.raises(AssertionError, match="was told"):
        trial.check_pages()
