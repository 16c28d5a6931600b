import numpy as np

from monitor.sources.kafka.client import Fault, Span
from monitor.sources.kafka.clock import UNKNOWN, PartitionClock
from monitor.sources.kafka.lane import Lane
from monitor.sources.kafka.wall import WallClock
from monitor.times import DAY, SECOND


def test_a_backlog_has_its_median_time_and_then_the_time_of_the_sample():
    clock = PartitionClock()
    clock.sample(wall=9000, end=100)
    clock.observe(np.array([8999]))
    assert clock.time == UNKNOWN
    clock.observe(np.array([0, *range(100, 109)]))
    clock.reach(99)
    assert clock.time == 104
    clock.sample(wall=9500, end=120)
    clock.reach(100)
    assert clock.time == 9000
    clock.observe(np.full(50, 99_999))
    assert clock.time == 9500


def test_the_first_stride_is_about_what_the_first_read_spans():
    clock = PartitionClock()
    clock.observe(np.array([-(10**9), *range(1, 400), 10**9]))
    assert clock.stride == 400
    clock.observe(np.arange(400, 500))
    assert clock.stride == 50


def test_a_jump_is_followed_only_once_records_agree():
    system, steady = [100 * DAY], [0]
    wall = WallClock(lambda: system[0], lambda: steady[0])
    system[0], steady[0] = 465 * DAY, SECOND
    wall.witness(100 * DAY)
    assert (wall.now(), wall.latest()) == (100 * DAY + SECOND, 465 * DAY)
    assert "ahead by 365 days" in wall.problem()
    wall.witness(465 * DAY)
    assert (wall.now(), wall.problem()) == (465 * DAY, None)
    system[0] -= 2 * SECOND
    assert wall.now() == system[0]


def test_a_log_that_has_been_cut_back_is_a_gap():
    lane = Lane(("t", 0), "id", 50, blind=False)
    assert lane.surveyed(1, "id", Span(0, 40)) == (("t", 0), "truncated", 50, 40)
    assert (lane.position, lane.blind) == (40, True)


def test_an_offset_wrongly_said_to_be_out_of_range_is_tried_again():
    lane = Lane(("t", 0), "id", 50, blind=False)
    lane.fault = Fault("out_of_range")
    assert (lane.surveyed(1, "id", Span(0, 60)), lane.fault, lane.position) == (None, None, 50)
