"""The user's alerts: a figure against a limit."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from monitor.alerts import words
from monitor.alerts.transition import Status, Transition
from monitor.columns import Array, run_starts
from monitor.config.model import Alert
from monitor.events.classes import segment_text
from monitor.metrics.confusion import Confusion
from monitor.metrics.measures import Measures
from monitor.metrics.registry import METRICS, OF_SCORES, by_class
from monitor.metrics.view import View, ratio
from monitor.state.codec import digest
from monitor.times import DAY, FOREVER
from monitor.windows.groups import MISSING
from monitor.windows.timeline import Part, group_of, timeline
from monitor.windows.totals import NOTHING, Found, Totals
from monitor.windows.windows import Windows

_FIGURES = {
    "total": "",
    "per_day": " a day",
    "projected_per_day": " a day (projected)",
    "gain": " over no model",
}
_AGES = (DAY * 1.02 ** np.arange(500)).astype(np.int64)
_UNKNOWN, _WITHIN, _CROSSED = -1, 0, 1


def part_of(alert: Alert) -> Part:
    for name, value in (alert.segment or {}).items():
        return name, MISSING if value == "(missing)" else segment_text(value)
    return None


class Threshold:
    def __init__(
        self, alert: Alert, measures: Measures, windows: Windows, saved: dict[str, Any] | None
    ) -> None:
        self.alert, self._measures, self._windows = alert, measures, windows
        self._window = windows.by_name[alert.window or measures.model.windows[0]]
        self._part = part_of(alert)
        self._worth = measures.outcomes[alert.outcome] if alert.outcome else None
        # A changed limit is the same alert, to be judged again. A changed figure is another.
        subject = alert.model_dump(include={"metric", "of", "class_", "segment", "severity"})
        self.digest = digest([subject, self._window.length, self._worth.digest if self._worth else None])
        saved = saved if saved and saved["digest"] == self.digest else {}
        self.firing: bool = saved.get("firing", False)
        self._crossed_at: int | None = saved.get("crossed_at")
        self._reading = tuple(saved.get("reading", (math.nan, 0.0)))  # The last value, and its samples.
        self._read_at: tuple[int, int] | None = None
        self.evaluable = False

    def status(self) -> Status:
        return Status(self.alert.name, self.alert.severity, self.evaluable)

    def to_save(self) -> dict[str, Any]:
        state = {"firing": self.firing, "crossed_at": self._crossed_at, "reading": self._reading}
        return state | {"digest": self.digest}

    def _view(self, totals: Totals, clock: Array) -> View:
        return self._measures.view(totals, [self._window], clock, np.array(self._since()))

    def _since(self) -> int:
        if self._part is None:
            return -FOREVER
        group, wait = group_of(self._windows, self._part), self._measures.model.labels.wait
        return self._windows.groups.whole_since(self._part[0], group, wait)

    def _read(self, view: View) -> tuple[Array, Array]:
        """The figure and its samples, for each row."""
        if self._worth:
            return self._worth.figure(view, self.alert.of), self._worth.samples(view)
        metric = METRICS[str(self.alert.metric)]
        samples = view.sum(metric.samples)
        if metric.samples == "pairs" and metric.unit != "count":
            samples = samples - view.sum("weightless")
        if metric.name in OF_SCORES:
            samples = np.nan_to_num(samples * ratio(view.sum("scored"), view.weight)).round()
        if self.alert.class_ is not None:
            if (code := self._measures.classes.code(self.alert.class_)) is None:
                return samples * np.nan, samples
            c = view.part(Confusion)
            share = ratio((c.actual + c.predicted - c.right)[:, code], c.total)
            return by_class(view, metric.name)[:, code], np.nan_to_num(samples * share).round()
        if metric.unit == "count":  # Too few is the point, but says nothing until the window is full.
            return np.where(np.isnan(view.days(metric.name)), np.nan, samples), samples
        return metric.value(view), samples

    def look_back(self, start: int, end: int) -> list[Transition]:
        """Judges the step boundaries in (start, end]. The windows must still stand at `start`."""
        firsts = self._measures.facts.first.values()
        start = max(start, min(firsts, default=end + 1) - 1)
        if start // self._window.step >= end // self._window.step:
            return []
        needed: set[str] = set()

        def note(stat: str) -> Found:
            needed.add(stat)
            return NOTHING

        self._read(self._view(Totals(1, note), np.array([end])))
        fills = [first + (self._window.length or DAY) for first in (*firsts, self._since())]
        if not self._window.length:  # A figure a day of all time falls as the days pass, events or none.
            fills += (min(firsts) + _AGES).tolist()
        transitions: list[Transition] = []
        for times, totals in timeline(self._windows, self._window, self._part, needed, start, end, fills):
            transitions += self._judge(times, *self._read(self._view(totals, times)))
        return transitions

    def look_now(self, clock: int) -> list[Transition]:
        """Judges the window as it stands, with its open step."""
        if self._read_at != (moment := (self._windows.version, clock // self._window.step)):
            group = group_of(self._windows, self._part)
            totals = self._windows.totals([self._window.total], [group])
            times = np.array([clock])
            self._read_at = moment
            return list(self._judge(times, *self._read(self._view(totals, times))))
        return list(self._fire_if_held(clock))

    def _judge(self, times: Array, values: Array, samples: Array) -> Iterator[Transition]:
        alert = self.alert
        low, high = (
            (-np.inf if alert.below is None else alert.below),
            (np.inf if alert.above is None else alert.above),
        )
        enough = 0 if alert.metric and METRICS[alert.metric].unit == "count" else alert.min_samples
        verdicts = np.where((values < low) | (values > high), _CROSSED, _WITHIN)
        verdicts[~np.isfinite(values) | (samples < enough)] = _UNKNOWN
        starts = run_starts(verdicts).nonzero()[0].tolist()
        for start, end in zip(starts, [*starts[1:], len(times)], strict=True):
            time = int(times[start])
            yield from self._fire_if_held(time - 1)
            if verdicts[start] == _CROSSED:
                self._crossed_at = time if self._crossed_at is None else self._crossed_at
                due = start + max(
                    0, int(times[start:end].searchsorted(self._crossed_at + alert.for_, "right")) - 1
                )
                self._reading = float(values[due]), float(samples[due])
                yield from self._fire_if_held(int(times[end - 1]), not_before=time)
                continue
            self._crossed_at = None
            if verdicts[start] == _WITHIN and self.firing:  # No data never resolves an alert.
                self.firing, self._reading = False, (float(values[start]), float(samples[start]))
                yield self._transition(time)
        self.evaluable = bool(verdicts[-1] != _UNKNOWN)

    def _fire_if_held(self, until: int, not_before: int | None = None) -> Iterator[Transition]:
        if self.firing or self._crossed_at is None or math.isnan(self._reading[0]):
            return
        if (due := self._crossed_at + self.alert.for_) <= until:
            self.firing = True
            yield self._transition(due if not_before is None else max(due, not_before))

    def _transition(self, time: int) -> Transition:
        alert, model, (value, samples) = self.alert, self._measures.model.name, self._reading
        under = alert.below is not None and (alert.above is None or value < (alert.below + alert.above) / 2)
        limit = float(alert.below if under else alert.above)  # type: ignore[arg-type]
        subject = alert.metric or f"{alert.outcome}{' ratio' if alert.of == 'ratio' else ''}"
        if alert.class_ is not None:
            subject += f" of class {alert.class_}"
        for name, given in (alert.segment or {}).items():
            subject += f" for {name}={given}"
        side = ("below" if under else "above") if self.firing else "back within"
        window = "all time" if self._window.length is None else f"the last {self._window.name}"
        counted = METRICS[alert.metric].samples if alert.metric else self._worth.side("value")  # type: ignore[union-attr]
        description = f"Based on {samples:,.0f} {'labelled ' if counted == 'pairs' else ''}predictions."
        if self.firing and alert.for_:
            description += f" It has been {side} the limit for {words.duration(alert.for_)}."
        figures: dict[str, Any] = (
            {"metric": alert.metric} if alert.metric else {"outcome": alert.outcome, "of": alert.of}
        )
        narrowed = {"class": alert.class_, "segment": alert.segment}
        figures |= {key: given for key, given in narrowed.items() if given is not None}
        digits = next((d for d in range(4, 12) if self._text(value, d) != self._text(limit, d)), 4)
        return Transition(
            time=time,
            model=model,
            alert=alert.name,
            state="firing" if self.firing else "resolved",
            severity=alert.severity,
            summary=f"{model}: {subject} is {self._text(value, digits)} over {window}, "
            f"{side} the limit of {self._text(limit, digits)}.",
            description=description,
            figures=figures
            | {"window": self._window.name, "value": value, "limit": limit, "samples": int(samples)},
            since=self._crossed_at,
        )

    def _text(self, value: float, digits: int) -> str:
        if self._worth and self.alert.of != "ratio":
            return words.amount(value, self._worth.outcome.unit) + _FIGURES.get(
                self.alert.of, " a prediction"
            )
        return (
            METRICS[self.alert.metric].text(value, digits)
            if self.alert.metric
            else words.number(value, digits)
        )
