"""The models under test, and live events for them, of which every one is written down."""

import itertools
import json
import threading
import time
from collections import defaultdict, deque

import numpy as np

from tests.core import streams

WAIT = 3  # Seconds.
STREAMS = {
    "payments": streams.payments,
    "defaulted": streams.defaulted_payments,
    "tickets": streams.tickets,
    "loads": streams.loads,
}
PAGERS = ("early", "during", "canary")  # Each pages if it gets one pair in a hundred wrong.
PREDICTIONS, LABELS = 0, 1
_TICK, _SPAN = 0.1, 20


def models(topics, lateness):
    """Each model's config, and the same in Python for the oracle."""
    samples = {name: make(np.random.default_rng(0), 0) for name, make in STREAMS.items()}
    floor = {"name": "Floor", "metric": "accuracy", "window": "all", "below": 0.99, "min_samples": 1}
    for name in PAGERS:
        default = {"default": 0} if name == "canary" else {}
        samples[name] = streams.Stream(streams.config("binary", labels=default, alerts=[floor]), [], [])
    for name, stream in samples.items():
        stream.model |= {"name": name, "windows": ["all"] if name in PAGERS else ["1m", "all"]}
        stream.model["predictions"]["topic"] = topics[PREDICTIONS]
        stream.model["labels"] |= {"topic": topics[LABELS], "wait": f"{WAIT}s", "lateness": lateness}
        stream.rules["wait"] = WAIT + 1e-4  # Times are whole milliseconds; this absorbs their rounding.
    return samples


def pair(model, id, label=1, at=None):
    """A positive prediction and its label. The label goes first, so that it is never the one awaited."""
    common = {"model": model, "id": id, "timestamp": round(at or time.time(), 3)}
    return [(LABELS, common | {"label": label}), (PREDICTIONS, common | {"score": 0.9})]


def _has_whole_probabilities(event):
    """The streams leave out unlikely classes. The oracle does not know that too many make no distribution."""
    return sum(event.get("probabilities", {"": 1}).values()) > 0.96


class Traffic:
    """Events are pairs of a side and a dict. Within a `with`, they flow at `rate` predictions a second."""

    def __init__(self, broker, topics, seed):
        self.broker, self.topics, self.rate = broker, topics, 200
        self.sent = defaultdict(lambda: ([], []))  # By model and side.
        self.newest = 0.0
        self.deliver = self.produce  # How the flow is written.
        self.failures = []
        self._rng, self._serial = np.random.default_rng(seed), itertools.count()
        self._lock = threading.Lock()
        self.reconnect()

    def reconnect(self):
        """By default a producer waits a minute for a frozen broker, which is twenty times `WAIT`."""
        impatient = {"socket_timeout_ms": 5000, "topic_metadata_refresh_interval_ms": 2000}
        self._producer = self.broker.producer(linger_ms=20, queue_buffering_max_messages=10**6, **impatient)

    def __len__(self):
        return sum(len(side) for sides in self.sent.values() for side in sides)

    def new_id(self):
        return f"n{next(self._serial)}"

    def draw(self, start, seconds, rate=None):
        """Events in order of time, from the seeded streams, whose seconds become milliseconds."""
        events, prefix, span = [], self.new_id(), int(seconds * 1000)
        for name, make in STREAMS.items():
            stream = make(self._rng, int((rate or self.rate) * seconds / len(STREAMS)), span=span, end=span)
            for side, some in enumerate((stream.predictions, stream.labels)):
                for event in filter(_has_whole_probabilities, some):
                    at = round(start + (event["timestamp"] + 30) / 1000, 3)
                    events.append(
                        (side, event | {"model": name, "id": prefix + event["id"], "timestamp": at})
                    )
        return sorted(events, key=lambda event: event[1]["timestamp"])

    def note(self, events):
        with self._lock:
            for side, event in events:
                self.sent[event["model"]][side].append(event)
                self.newest = max(self.newest, event["timestamp"])

    def write(self, events, producer=None, **fields):
        """Does not wait for the broker, and does not write the events down."""
        producer = self._producer if producer is None else producer
        for side, event in events:
            keyed = {"key": self.new_id()} | fields
            producer.produce(self.topics[side], json.dumps(event), on_delivery=self._delivered, **keyed)
        producer.poll(0)

    def _delivered(self, error, _):
        if error:
            self.failures.append(error)

    def produce(self, events, **fields):
        self.note(events)
        self.write(events, **fields)

    def flush(self):
        assert self._producer.flush(120) == 0, "the broker did not take every event"
        assert not self.failures, self.failures[0]

    def send(self, events, **fields):
        self.produce(events, **fields)
        self.flush()

    def _flow(self):
        coming = deque()
        try:
            while not self._stopped.wait(_TICK):
                coming = coming or deque(self.draw(time.time(), _SPAN))
                due, now = [], time.time()
                while coming and coming[0][1]["timestamp"] <= now:
                    due.append(coming.popleft())
                self.deliver(due + pair("canary", self.new_id()))
        except Exception as error:
            self.failures.append(error)

    def __enter__(self):
        self._stopped, self._thread = threading.Event(), threading.Thread(target=self._flow, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, failure, *_):
        self._stopped.set()
        self._thread.join()
        if not failure:
            self.flush()
