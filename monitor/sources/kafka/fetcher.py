"""Keeps the lanes' buffers filled, through one reader that is replaced whenever it is in doubt."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import closing

from monitor.errors import MonitorError
from monitor.sources.kafka.client import TIMEOUT, Client, KafkaProblem, Partition, Reader
from monitor.sources.kafka.lane import Gap, Lane

BATCH_BYTES = 64 * 2**20
_BUFFERED_BATCHES = 4
_FILL_SECONDS, _STUCK_SECONDS = 0.7, 30


class Fetcher:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.problem: str | None = None
        self._reader: Reader | None = None
        self._assigned: dict[Partition, Lane] = {}
        self._paused: set[Partition] = set()
        self._fruitless = 0.0  # Seconds spent in polls that brought nothing.
        self._retry_at = 0.0

    def close(self) -> None:
        if self._reader:
            self._reader.close()
        self._reader, self._assigned, self._paused, self._fruitless = None, {}, set(), 0.0

    def fill(self, lanes: Collection[Lane], due: Collection[Lane], records: int) -> bool:
        """Until the lanes that are `due` hold a batch of `records`, or all there is. Says if it polled."""
        deadline, polled = time.monotonic() + _FILL_SECONDS * max(1, records / 100_000), False
        try:
            while self._retry_at <= time.monotonic() < deadline and (hungry := _hungry(due, records)):
                self._assign(lanes)
                self._poll(hungry, records)
                polled = True
        except MonitorError as error:
            self._give_up(str(error))
        return polled

    def _give_up(self, problem: str) -> None:
        self.problem, self._retry_at = problem, time.monotonic() + 2
        self.close()

    def _assign(self, lanes: Collection[Lane]) -> None:
        wanted = {lane.partition: lane for lane in lanes if not lane.fault}
        if wanted != self._assigned:
            self.close()
            self._reader = self.client.reader({key: lane.fetched for key, lane in wanted.items()})
            self._assigned = wanted

    def _poll(self, hungry: list[Lane], records: int) -> None:
        assert self._reader
        lanes, awaited = self._assigned.values(), {lane.partition for lane in hungry}
        # A pause costs librdkafka what it has fetched ahead, so it is kept for when memory calls for it.
        if (fullness := _batches(lanes, records)) > _BUFFERED_BATCHES:
            self._paused |= {
                lane.partition for lane in lanes if _batches([lane], records) * len(lanes) >= fullness
            }
        self._paused -= awaited
        self._reader.pause(set(self._paused))
        began, moved = time.monotonic(), False
        arrived = defaultdict(list)
        for fetched in self._reader.poll(awaited, 0.05):
            arrived[fetched.partition].append(fetched)
        for partition, some in arrived.items():
            lane = self._assigned[partition]
            before = lane.fetched
            lane.receive(some)
            moved |= partition in awaited and lane.fetched > before
        self._fruitless = 0.0 if moved else self._fruitless + time.monotonic() - began
        if moved:
            self.problem = None
        if any(lane.fault for lane in lanes):
            self.close()
        elif self._fruitless > _STUCK_SECONDS:
            topic, number = min(awaited)
            fix = "Check its leader, and that the monitor's Kafka user may read it."
            raise KafkaProblem(f"Partition {number} of {topic} has records that do not arrive. {fix}")

    def mend(self, lane: Lane) -> Gap | None:
        """Gets a lane past its fault. For an offset out of range, the next survey does that."""
        if lane.fault and lane.fault.kind == "truncated":
            parting = lane.fault.offset
            return lane.skip("truncated", lane.position if parting is None else min(lane.position, parting))
        waiting = lane.buffer or not lane.behind or time.monotonic() < self._retry_at
        if waiting or not lane.fault or lane.fault.kind != "unreadable":
            return None
        try:
            sound = _first(lambda offset: self._readable(lane.partition, offset), lane.position, lane.end)
        except MonitorError as error:
            self._give_up(str(error))
            return None
        if sound > lane.position:
            return lane.skip("unreadable", sound)
        lane.rewind()  # It was damaged on the way, not on the broker.
        return None

    def _readable(self, partition: Partition, offset: int) -> bool:
        deadline = time.monotonic() + TIMEOUT
        with closing(self.client.reader({partition: offset})) as reader:
            while time.monotonic() < deadline:
                for fetched in reader.poll([partition], 0.05):
                    if (moved := (fetched.position or 0) > offset) or fetched.fault:
                        return moved
        raise KafkaProblem(f"A damaged batch in {partition[0]} could not be passed. Check the brokers.")


def _batches(lanes: Collection[Lane], records: int) -> float:
    return max(
        sum(len(lane.buffer) for lane in lanes) / records,
        sum(lane.buffer.size for lane in lanes) / BATCH_BYTES,
    )


def _hungry(due: Collection[Lane], records: int) -> list[Lane]:
    """Those that have less than their share of a batch."""
    unfinished = [lane for lane in due if lane.fetched < lane.end and not lane.fault]
    return [lane for lane in unfinished if _batches([lane], records) * len(unfinished) < 1]


def _first(holds: Callable[[int], bool], start: int, end: int) -> int:
    """Where a damaged batch ends, which neither client tells: by strides that double, then by halving."""
    low, high, stride = start - 1, start, 1
    while high < end and not holds(high):
        low, high, stride = high, min(end, high + stride), stride * 2
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
