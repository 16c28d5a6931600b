"""Which snapshots are made anew when there is no CPU time for all."""

from types import SimpleNamespace

import pytest

from monitor.service import showcase
from tests.core.driver import Driver

NOW = 1_800_000_000
MODEL = {"task": "binary", "predictions": {"topic": "p"}, "labels": {"topic": "l"}, "windows": ["1h"]}


class Fleet:
    """Three models, and an allowance that is enough for one breakdown at each `show`."""

    def __init__(self, monkeypatch):
        ticks = iter(range(10**6))
        clocks = SimpleNamespace(monotonic=lambda: 1000 * next(ticks), thread_time=lambda: next(ticks))
        monkeypatch.setattr(showcase, "time", clocks)
        monkeypatch.setattr(showcase, "_SECONDS_AT_A_TIME", 3)
        self.driver = Driver(*(MODEL | {"name": name, "segments": ["shop"]} for name in "abc"))
        self.case, self._sent = showcase.Showcase(), 0

    def send(self):
        self._sent += 1
        event = {"id": self._sent, "timestamp": NOW}
        self.driver.send([event | {"score": 0.9, "shop": "x"}], [event | {"label": 1}])
        self.driver.advance(NOW + 1)

    def show(self, touched="", stale=""):
        self.snapshots = self.case.refresh(self.driver.pipeline.models, set(touched), set(stale), {})
        return self

    def values(self, family, **labels):
        return [snapshot.value(family, **labels) for snapshot in self.snapshots]


@pytest.fixture
def fleet(monkeypatch):
    fleet = Fleet(monkeypatch)
    with fleet.driver.store:
        fleet.send()
        yield fleet


def test_totals_are_shown_at_once_and_breakdowns_in_turn(fleet):
    assert fleet.show("abc").values("model_pairs") == [1, 1, 1]
    assert fleet.values("model_segment_pairs", segment="shop") == [1, None, None]
    fleet.send()
    assert fleet.show("abc").values("model_pairs") == [2, 2, 2]
    assert fleet.values("model_segment_pairs", segment="shop") == [1, 2, None]
    assert fleet.show().show().values("model_segment_pairs", segment="shop") == [2, 2, 2]


def test_totals_that_take_too_long_are_shown_in_turn_with_the_newest_events(fleet, monkeypatch):
    fleet.show("abc")
    monkeypatch.setattr(showcase, "_SECONDS_AT_A_TIME", 1)
    monkeypatch.setattr(showcase, "_MOST_SECONDS", 0)
    for expected in ([2, 1, 1], [2, 3, 1], [2, 3, 4], [5, 3, 4]):
        fleet.send()
        assert fleet.show("abc").values("model_pairs") == expected


def test_a_model_that_is_looked_at_goes_first(fleet):
    fleet.show("abc").case.prefer("c")
    assert fleet.show().values("model_segment_pairs", segment="shop") == [1, None, 1]


def test_stale_gauges_are_withheld_at_once_and_counters_follow(fleet):
    fleet.show("abc").show().show().show(stale="abc")
    assert fleet.values("model_pairs") == fleet.values("model_segment_pairs") == [None] * 3
    fleet.send()
    fleet.show("abc", "abc").show(stale="abc").show(stale="abc")
    assert fleet.values("monitor_events_total", kind="label", result="accepted") == [2, 2, 2]
