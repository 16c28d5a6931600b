"""The simulated events. A second's cases depend only on the time, so a run can be resumed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

import msgspec

from monitor.config.model import Model
from monitor.demo.models import LONGEST_DELAY, MODELS

HISTORY = 70 * 60  # Seconds: enough to learn the baselines and to fill the longest window.
RELEASE_LASTS, RELEASE_EVERY = 10 * 60, 60 * 60


class Event(NamedTuple):
    topic: str
    milliseconds: int
    value: bytes


def _caused_in(second: int, models: Sequence[Model], released: bool) -> Iterator[Event]:
    rng = Random(second)
    for model in models:
        simulated = MODELS[model.name]
        [predictions], [labels] = model.predictions.topics, model.labels.topics
        for i in range(simulated.per_second):
            case, time = simulated.case(rng, released), second * 1000 + i * 1000 // simulated.per_second
            sent = [(predictions, time, case.prediction), (labels, time + int(case.delay * 1000), case.label)]
            for topic, at, fields in sent:
                if fields is not None:
                    event = {"id": f"{second}-{i}", "timestamp": at, **fields}
                    yield Event(topic, at, msgspec.json.encode(event))


class Traffic:
    """Starts at the second `start`. If it is `resumed`, the labels still due from before that come too."""

    def __init__(self, models: Sequence[Model], start: int, *, resumed: bool = False) -> None:
        self._models, self._start = models, start
        self._second = start - LONGEST_DELAY - 1 if resumed else start
        self._due: dict[int, list[Event]] = defaultdict(list)
        self.release: int | None = None  # The second at which the bad version first goes out.

    @property
    def released(self) -> bool:
        """It is rolled back, and comes again for those who missed it."""
        age = -1 if self.release is None else self._second - self.release
        return age >= 0 and age % RELEASE_EVERY < RELEASE_LASTS

    def until(self, end: int) -> Iterator[Event]:
        """The events before the second `end` that have not been given yet."""
        while self._second < end:
            for event in _caused_in(self._second, self._models, self.released):
                self._due[event.milliseconds // 1000].append(event)
            events = self._due.pop(self._second, [])
            self._second += 1
            if self._second > self._start:
                yield from events
