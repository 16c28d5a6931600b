"""When more of a model's predictions, or of its labels, are set aside than is its habit."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from monitor.alerts.habits_silence import DAY, HOUR

BLOCK = 5  # Minutes that are judged together.
ACCEPTED = "accepted"
_FEWEST_EVENTS, _FEWEST_REJECTED = 50, 10
_UNTAUGHT = 0.25  # The share that is too much with no habit to go by.
_MEMORY = 0.9995  # Of the habit, from block to block: about a week.
_GOOD_BLOCKS = 3
_BURST = 3 * HOUR


class Verdict(NamedTuple):
    start: int
    at: int
    over: bool
    events: Counter[str]  # By reason.
    usual: float | None


@dataclass
class Rejections:
    """Times are in minutes since 1970."""

    blocks: dict[int, dict[str, float]] = field(default_factory=dict)
    gathered: dict[str, float] = field(default_factory=dict)  # From blocks with too few events.
    seen: float = 0.0
    rejected: float = 0.0
    since: int | None = None
    good: int = 0
    firing: bool = False
    bursts: list[int] = field(default_factory=list)  # When the latest short troubles began.

    @property
    def evaluable(self) -> bool:
        return self.firing or self.seen > 0

    def add(self, block: int, reason: str, count: float) -> None:
        counts = self.blocks.setdefault(block, {})
        counts[reason] = counts.get(reason, 0) + count

    def run(self, now: int) -> Iterator[Verdict]:
        for block in sorted(block for block in self.blocks if block < now // BLOCK):
            for reason, count in self.blocks.pop(block).items():
                self.gathered[reason] = self.gathered.get(reason, 0) + count
            if (total := sum(self.gathered.values())) >= _FEWEST_EVENTS:
                events, self.gathered = self.gathered, {}
                if verdict := self._judge(events, total, (block + 1) * BLOCK):
                    yield verdict

    def _judge(self, events: dict[str, float], total: float, end: int) -> Verdict | None:
        rejected = total - events.get(ACCEPTED, 0)
        usual = self.rejected / self.seen if self.seen else None
        limit = _UNTAUGHT if usual is None else min(0.05 + 2 * usual, 0.5) + 3 * math.sqrt(usual / total)
        if rejected >= _FEWEST_REJECTED and rejected > limit * total:
            self.since, self.good = end - BLOCK if self.since is None else self.since, 0
            if self.firing or (end - self.since <= _BURST and self._is_daily(self.since)):
                return None
            self.firing = True
            return Verdict(self.since, end, False, Counter(events), usual)
        if self.since is None:
            self.seen, self.rejected = _MEMORY * self.seen + total, _MEMORY * self.rejected + rejected
            return None
        self.good += 1
        if self.good < _GOOD_BLOCKS:
            return None
        since, was_firing, self.since, self.firing = self.since, self.firing, None, False
        if end - since <= _BURST:
            self.bursts = [*self.bursts[-15:], since]
        return Verdict(since, end, True, Counter(events), usual) if was_firing else None

    def _is_daily(self, start: int) -> bool:
        """Such as a nightly job that sends old labels again."""
        recent = [burst for burst in self.bursts if DAY // 2 < start - burst < 8 * DAY]
        return sum((start - burst + HOUR) % DAY <= 2 * HOUR for burst in recent) >= 2
