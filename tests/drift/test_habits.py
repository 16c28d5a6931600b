"""Alerts on a model's feeds."""

from collections import Counter

import numpy as np
import pytest

from monitor.columns import take
from monitor.events.batch import Batch
from tests.drift.world import DAY, HOUR, World, arrivals, binary, events, micros, model

ONCE = ["firing", "resolved"]
SILENT, MISSING, REJECTED = "ModelSilent", "ModelLabelsMissing", "ModelEventsRejected"


def world_of(rng, times, labelled_at=None, labelled=None, **labels):
    return World(model(drift=False, labels=labels), *events(times, binary(rng, times), labelled_at, labelled))


def outside(times, start, end):
    return (times < start) | (times >= end)


def office_hours(times):
    return (times % DAY >= 9 * HOUR) & (times % DAY < 17 * HOUR) & (times // DAY % 7 < 5)


def next_night(times):
    return (times // DAY + 1) * DAY + 2 * HOUR + times % DAY / 100


HABITS = {
    "office hours": lambda t: (t[office_hours(t)], None),
    "office hours from a Friday": lambda t: (t[office_hours(t) & (t > 4 * DAY)], None),
    "quiet nights": lambda t: (t[t % DAY > 7 * HOUR], None),
    "labelled once a day": lambda t: (t, next_night(t)),
    "labelled once a week": lambda t: (t, (t // (7 * DAY) + 1) * 7 * DAY - 1),
    "labelled after three days": lambda t: (t, t + 3 * DAY),
    "hourly batches": lambda t: (t // HOUR * HOUR, None),
    "twenty a day": lambda t: (t[np.random.default_rng(0).random(len(t)) < 20 / DAY], None),
}


@pytest.mark.parametrize("habit", HABITS)
def test_habits_raise_nothing(rng, habit):
    world = world_of(rng, *HABITS[habit](arrivals(rng, 40, 1))).run(40 * DAY)
    assert world.transitions == []


def test_silence_in_working_hours_is_soon_told_and_labels_are_not_blamed(rng):
    times, stop = arrivals(rng, 11), 9 * DAY + 12 * HOUR
    times = times[office_hours(times) & outside(times, stop, stop + 2 * HOUR)]
    world = world_of(rng, times, times + 30).run(11 * DAY)
    assert [(t.alert, t.state) for t in world.transitions] == [(SILENT, state) for state in ONCE]
    assert world.times(SILENT) == [pytest.approx(stop + 10, abs=3), pytest.approx(stop + 2 * HOUR, abs=3)]
    assert world.told(SILENT)[0].summary.startswith("fraud has made no prediction for 1")


def test_a_missed_nightly_batch_is_told_the_next_day(rng):
    times = arrivals(rng, 14, 1)
    world = world_of(rng, times, next_night(times), times // DAY != 10).run(14 * DAY)
    assert world.states(MISSING) == ONCE
    assert 11 * DAY + 2 * HOUR < world.times(MISSING)[0] < 11 * DAY + 18 * HOUR


def test_an_outage_does_not_become_a_habit_but_a_regular_pause_does(rng):
    times = arrivals(rng, 10)
    world = world_of(rng, times[(times < 3 * DAY) | (times % DAY // HOUR != 3)]).run(10 * DAY)
    assert world.states(SILENT) == ONCE * 2


@pytest.mark.parametrize("from_the_start", [False, True])
def test_labels_that_do_not_join_are_named_as_such(rng, from_the_start):
    times = arrivals(rng, 4, 1)
    world = world_of(rng, times)
    broken = (times < 3.5 * DAY) & (from_the_start | (times > 3 * DAY))
    world.labels["key"] = world.labels["key"] + broken.astype(np.uint64)
    assert world.run(4 * DAY).states(MISSING) == ONCE
    assert "none has joined" in world.told(MISSING)[0].summary
    assert world.told(MISSING)[0].figures["cause"] == "labels_unmatched"


def test_a_label_feed_that_never_worked_gives_no_defaults(rng):
    times = arrivals(rng, 4, 1)
    world = world_of(rng, times, labelled=times < 0, default=0, wait="2d").run(4 * DAY, every=HOUR)
    assert world.states(MISSING) == ["firing"]
    assert world.value("pairs", window="all") == 0


@pytest.mark.parametrize(("stop", "every"), [(3 * DAY, 4 * DAY), (3 * DAY, HOUR), (6 * HOUR, 7)])
def test_a_dead_label_feed_gives_no_defaults(rng, stop, every):
    end = stop + 10 * HOUR
    times = arrivals(rng, end / DAY, 10)
    columns = binary(rng, times)
    arrives = (columns["label"] > 0) & outside(times + 2, stop, stop + 5 * HOUR)
    settings = model(drift=False, labels={"default": 0, "wait": "30m"})
    world = World(settings, *events(times, columns, times + 2, arrives)).run(end, every=every)
    assert world.states(MISSING) == ONCE
    assert "no default label is given" in world.told(MISSING)[0].description
    assert world.value("precision", window="all") == pytest.approx(0.83, abs=0.03)
    assert world.value("defaults_withheld") == pytest.approx(10 * 5.5 * HOUR, rel=0.08)


def test_labels_that_were_only_held_up_bring_their_defaults_back(rng):
    times = arrivals(rng, 2, 4)
    world = world_of(rng, times, default=0, wait="30m")
    held = (times >= 1.5 * DAY) & (times < 1.6 * DAY)
    late, world.labels = take(world.labels, held), take(world.labels, ~held)
    world.run(1.6 * DAY, every=HOUR).pipeline.ingest(Batch(labels=late))
    assert world.run(2 * DAY, every=HOUR).states(MISSING) == ONCE
    assert world.value("pairs", window="all") == (times < 2 * DAY - 30).sum()


@pytest.mark.parametrize("labels", [{}, {"observed_when": "prediction = 0"}])
def test_positives_that_never_get_a_label_need_observed_when(rng, labels):
    times = arrivals(rng, 3, 1)
    columns = binary(rng, times)
    stream = events(times, columns, labelled=columns["prediction"] == 0)
    told = World(model(drift=False, labels=labels), *stream).run(3 * DAY).told(MISSING)
    assert ["observed_when" in transition.description for transition in told] == [True] * (not labels)


def rejecting(rng, days, invalid, every=5):
    """`invalid` gives the number set aside in the batch at a time, beside 100 sound predictions."""
    times = arrivals(rng, days, 100 / every)
    predictions, _ = events(times, binary(rng, times))
    world = World(model(drift=False, labels={"wait": "1y"}))
    for now in range(0, round(days * DAY), every):
        rows = slice(*predictions["time"].searchsorted(micros([now, now + every])))
        aside = Counter({("prediction", "no_id"): invalid(now)})
        world.pipeline.ingest(Batch(take(predictions, rows), invalid=aside))
        world.advance(now + every)
    return world


def test_many_events_set_aside_are_told_with_their_reason_but_the_usual_few_are_not(rng):
    world = rejecting(rng, 0.3, lambda now: 100 if 200 <= now < 260 else 10)
    assert world.times(REJECTED) == [205, 275]
    assert "of its predictions set aside, up from 9" in world.told(REJECTED)[0].summary
    assert "100 no_id" in world.told(REJECTED)[0].description


def test_a_daily_burst_of_rejections_becomes_a_habit(rng):
    world = rejecting(rng, 5, lambda now: 500 * (now % DAY == 2 * HOUR), every=30)
    assert world.states(REJECTED) == ONCE * 2


def test_a_feed_of_nothing_but_invalid_events_is_told():
    world = World(model())
    world.pipeline.ingest(Batch(invalid=Counter({("label", "not_json"): 80})))
    assert world.advance(1).advance(6).states(REJECTED) == ["firing"]
