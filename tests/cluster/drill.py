"""Three models under load, through every way of losing and gaining members."""

import math
import shutil
import signal
import threading
import time

import numpy as np

from tests.cluster.team import Scraper, Team, clock_lags, new_group, settled_series
from tests.core import oracle, streams
from tests.support.service import Monitor

FLOOR = {"name": "Floor", "metric": "accuracy", "window": "6h", "below": 0.999}
_MAKERS = {"fraud": streams.payments, "tickets": streams.tickets, "load": streams.loads}
_SPAN = 20_000


class Load(threading.Thread):
    """The older half of the events is there from the start. The rest trickle in, in no order."""

    def __init__(self, broker, predictions, seconds, seed):
        super().__init__(daemon=True)
        rng, end = np.random.default_rng(seed), int(time.time()) // 60 * 60
        self._broker, self._topics = broker, (broker.topic("scores", 4), broker.topic("labels", 3))
        self.streams = {name: make(rng, predictions, span=_SPAN, end=end) for name, make in _MAKERS.items()}
        events = []
        for name, stream in self.streams.items():
            stream.model |= {"name": name, "drift": {"baseline": "2h"}}
            for topic, side in zip(self._topics, ("predictions", "labels"), strict=True):
                stream.model[side]["topic"] = topic
                events += [(topic, event | {"model": name}) for event in getattr(stream, side)]
        self.streams["fraud"].model["alerts"] = [FLOOR]
        events.sort(key=lambda each: each[1]["timestamp"])
        self._send(events[: len(events) // 2])
        self._rest = [events[i] for i in rng.permutation(np.arange(len(events) // 2, len(events)))]
        self._a_step = math.ceil(len(self._rest) / seconds / 5)
        self.events, self._ended = len(events), threading.Event()

    def _send(self, events):
        for topic in self._topics:
            self._broker.produce(topic, [event for own, event in events if own == topic])

    def run(self):
        while self._rest and not self._ended.wait(0.2):
            self._send(self._rest[: self._a_step])
            del self._rest[: self._a_step]

    def finish(self):
        self._ended.set()
        self.join()
        self._send(self._rest)
        self._rest = []

    def expected(self, clock):
        return {key: value for each in self.streams.values() for key, value in each.expected(clock).items()}


def _others(team):
    exporter = team.exporter()
    return [member for member in team.members if member is not exporter]


def _kill(team, member):
    team.members.remove(member)
    member.kill()


def scale_from_one_to_three(team):
    team.add()
    team.add()


def kill_the_exporter(team):
    _kill(team, team.exporter())


def add_a_member_with_an_empty_disk(team):
    team.add()


def kill_a_worker_and_start_it_again(team):
    member, began = _others(team)[0], time.time()
    member.wait_until(lambda: member.value("monitor_checkpoint_age_seconds") < time.time() - began - 0.5)
    member.kill()
    member.start()
    member.wait_until(lambda: member.log.count("restored from its checkpoint"), 120)


def kill_a_worker_for_good_and_replace_it(team):
    _kill(team, _others(team)[0])
    team.settle()
    team.add()


def stall_the_exporter_past_its_session(team):
    member = team.exporter()
    member.popen.send_signal(signal.SIGSTOP)
    team.members.remove(member)
    team.settle()
    member.popen.send_signal(signal.SIGCONT)
    assert "model_info" not in member.get("/metrics")
    team.members.append(member)


def stall_a_worker_past_its_session(team):
    (member := _others(team)[0]).popen.send_signal(signal.SIGSTOP)
    team.members.remove(member)
    team.settle()
    member.popen.send_signal(signal.SIGCONT)
    team.members.append(member)


def restart_each_in_turn(team):
    for member in list(team.members):
        assert member.stop() == 0, member.log
        member.start().ready()


def kill_all_and_wipe_every_disk(team):
    for member in team.members:
        member.kill()
    for member in team.members:
        shutil.rmtree(member.state_dir)
        member.start()


def scale_from_three_to_two(team):
    assert team.members.pop().stop() == 0


SHORT = [
    scale_from_one_to_three,
    kill_a_worker_and_start_it_again,
    kill_the_exporter,
    add_a_member_with_an_empty_disk,
    stall_the_exporter_past_its_session,
    restart_each_in_turn,
    scale_from_three_to_two,
]
FULL = [
    *SHORT[:-1],
    kill_a_worker_for_good_and_replace_it,
    stall_a_worker_past_its_session,
    kill_all_and_wipe_every_disk,
    scale_from_three_to_two,
]


def _baselines(team):
    return {key: value for key, value in team.series().items() if key[0] == "model_baseline"}


def _pages(receiver):
    return [body["status"] for body in receiver.bodies if body["commonLabels"]["alertname"] == FLOOR["name"]]


def run(folder, broker, receiver, load, cluster, steps, report=lambda step, seconds: None):
    """Asserts all that must hold. Gives the number of series that were compared."""
    models = [stream.model for stream in load.streams.values()]
    with Team(folder, broker, {"models": models, "alerting": {"webhooks": [receiver.url]}}, cluster) as team:
        team.add()
        team.settle()
        baselines = team.wait_until(lambda: _baselines(team))
        team.wait_until(lambda: _pages(receiver))
        load.start()
        try:
            with Scraper(team) as scraper:
                for step in steps:
                    step(team)
                    team.settle()
                    report(step, scraper.take_age())
        finally:
            load.finish()
        assert scraper.scrapes > len(steps) and not scraper.faults, scraper.faults

        with Monitor(
            folder / "single", {"kafka": broker.config | {"group": new_group()}, "models": models}
        ) as one:
            team.settle()

            def compared():
                text, now = team.exporter().get("/metrics"), time.time()
                [minute, *others] = {
                    (now - lag + doubt) // 60 for lag in clock_lags(text) for doubt in (-1, 0)
                }
                assert not others, "the windows are just moving"
                ours, theirs = settled_series(text), settled_series(one.get("/metrics"))
                assert ours.keys() == theirs.keys(), sorted(ours.keys() ^ theirs.keys(), key=str)[:10]
                exact = [key for key in ours if "nmae" not in key[0]]  # Its histogram is anchored elsewhere.
                unlike = [key for key in exact if not math.isclose(ours[key], theirs[key], abs_tol=1e-9)]
                assert not unlike, [(key, ours[key], theirs[key]) for key in unlike[:10]]
                return ours, minute * 60

            series, clock = team.wait_until(compared)
        assert not (wrong := oracle.differences(series, load.expected(clock))), wrong[:10]
        assert team.series().total("monitor_events_total") == load.events
        assert not team.series().total("monitor_gaps_total")
        assert not (lost := baselines.items() - _baselines(team).items()), lost  # More may have been learned.
        assert _pages(receiver) == ["firing"]
        assert team.series().total("model_alert_firing", alert=FLOOR["name"]) == 1
        for member in team.members:
            assert "Floor" in (page := member.get("/model?name=fraud")) and "whole cluster" in page
            assert "Traceback" not in member.log, member.log
        return len(series)
