"""ModelDataGap: records were lost before they could be read."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from monitor.alerts import words
from monitor.alerts.transition import Status, Transition
from monitor.state.store import Shelf
from monitor.times import HOUR

GAP_ALERT = Status("ModelDataGap", "warning", True)
_LASTS = HOUR  # Of wall time: a gap is an event, and nothing would ever show that it is over.


class GapAlerts:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf, saved = shelf, shelf.get("gaps") or {}
        self.counts = defaultdict(Counter, {t: Counter(n) for t, n in saved.get("counts", {}).items()})
        self.last: dict[str, tuple[int, str]] = saved.get("last", {})  # By topic: when, and what.
        self.firing = {fields["model"]: Transition(**fields) for fields in saved.get("firing", ())}

    def record(self, topic: str, reason: str, story: str, models: Iterable[str], now: int) -> None:
        self.counts[topic][reason] += 1
        self.last[topic] = now, story
        for model in models:
            self.firing[model] = Transition(
                time=now,
                model=model,
                alert=GAP_ALERT.alert,
                state="firing",
                severity=GAP_ALERT.severity,
                summary=f"{model}: records of the topic {topic} were lost before the monitor read them.",
                description=f"{story} Windows that span the gap lack those events.",
                figures={"topic": topic, "reason": reason},
            )

    def recent(self, now: int) -> dict[str, str]:
        return {topic: story for topic, (time, story) in self.last.items() if now < time + _LASTS}

    def expire(self, now: int) -> list[Transition]:
        over = [
            self.firing.pop(model) for model, began in list(self.firing.items()) if now >= began.time + _LASTS
        ]
        summary = f"no more records have been lost for {words.duration(_LASTS)}."
        return [
            Transition(now, t.model, t.alert, "resolved", t.severity, f"{t.model}: {summary}") for t in over
        ]

    def save(self) -> None:
        counts = {topic: dict(counted) for topic, counted in self.counts.items()}
        self._shelf.put("gaps", {"counts": counts, "last": self.last, "firing": list(self.firing.values())})
