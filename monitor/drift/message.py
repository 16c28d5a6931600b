"""What a drift alert says: what fell, from what to what, since when, on how many pairs, and at what cost."""

from typing import Any, NamedTuple

from monitor.alerts import words
from monitor.alerts.transition import Transition
from monitor.config.model import Model
from monitor.drift.baseline import COUNT, EVENTS, EXPECTED, RAW, WEIGHT, Baseline
from monitor.drift.cohorts import OBSERVED, PREDICTIONS, Cohorts
from monitor.drift.learner import Learner
from monitor.drift.mistakes import cost_of
from monitor.drift.record import STEPS_A_DAY
from monitor.drift.signals import Signal
from monitor.drift.track import Stretch, Track
from monitor.drift.versions import Versions
from monitor.times import MINUTE

DRIFT, OUTCOME_DRIFT = "ModelDrift", "ModelOutcomeDrift"
SEVERITY = {DRIFT: "critical", OUTCOME_DRIFT: "warning"}
WHOLE = b""  # In place of a version: all of them.
_PLAIN, _LIKELY = 5.0, 0.8  # The evidence that it takes to mention another metric, and a cost.


class _Reading(NamedTuple):
    signal: Signal
    baseline: Baseline
    stretch: Stretch

    @property
    def loss(self) -> float:
        return float(self.stretch.sums[RAW] / (self.stretch.sums[WEIGHT] or 1))

    @property
    def usual(self) -> float:
        """At these times of the day and week, where that makes a difference."""
        habit = float(self.stretch.sums[EXPECTED] / (self.stretch.sums[WEIGHT] or 1)) - self.baseline.mean
        return self.baseline.raw_mean + habit * (abs(habit) > 0.05 * self.baseline.size)

    @property
    def evidence(self) -> float:
        return float(self.baseline.evidence(self.stretch.sums, self.stretch.minutes))

    @property
    def samples(self) -> int:
        return round(self.stretch.sums[COUNT]) * (self.signal.block or 1)

    @property
    def figures(self) -> tuple[float, float]:
        low = 0.0 if self.signal.kind != "signed" else -float("inf")
        return self.signal.figure(max(self.loss, low)) + 0.0, self.signal.figure(max(self.usual, low)) + 0.0

    def state(self) -> str:
        signal = self.signal
        names = {"limit": words.number(self.baseline.high), "outcome": signal.outcome and signal.outcome.name}
        return signal.phrase.format(signal.text(self.figures[0]), **names)

    def change(self) -> str:
        value, usual = self.figures
        habit = " at such times" * (self.usual != self.baseline.raw_mean)
        return f"{self.state()}, {'down' if value < usual else 'up'} from {self.signal.text(usual)}{habit}"


def _about(step: int, now: int) -> str:
    """No more exactly than it can be known."""
    return words.moment((step - step % 10 * (now - step >= 60)) * MINUTE, now * MINUTE)


class Messages:
    def __init__(self, model: Model, learners: list[Learner], cohorts: Cohorts, versions: Versions) -> None:
        self._model, self._learners, self._cohorts, self._versions = model, learners, cohorts, versions

    def _subject(self, version: bytes) -> str:
        return self._model.name + f" version {version.decode(errors='replace')}" * bool(version)

    def firing(
        self, alert: str, now: int, version: bytes, track: Track, tracks: dict[str, Track]
    ) -> Transition:
        assert track.trouble
        signal, since = track.signal, track.trouble.since
        readings = [
            _Reading(each.signal, each.baseline, stretch)
            for each in self._learners
            if each.baseline
            and each.signal.share
            and each.signal.lag <= signal.lag
            and each.signal.key in tracks
            if (stretch := tracks[each.signal.key].since(since + each.signal.lag - signal.lag))
        ]
        main = next(reading for reading in readings if reading.signal is signal)
        value, usual = main.figures
        figures: dict[str, Any] = {"metric": signal.metric or signal.name}
        if signal.outcome:
            figures = {"outcome": signal.outcome.name, "of": signal.name}
        elif signal.metric:
            figures["signal"] = signal.name
        figures |= {"value": value, "baseline": usual, "samples": main.samples}

        sentences = [f"Based on {words.count(main.samples, signal.counted)}."]
        share = self._versions.watched[version].share if version else 1.0
        if version:
            figures["version"] = version.decode(errors="replace")
            sentences.append(f"This version has {words.share(share, 2)} of the pairs.")
        reported = signal.feed not in ("pairs", "predictions")
        if costs := self._reported_costs(main, now) if reported else self._costs(readings, now, share):
            figures["cost_per_day"] = {name: cost for name, (cost, _) in costs.items()}
            listed = (
                f"{words.amount(words.rounded(c), unit)} a day in {n}" for n, (c, unit) in costs.items()
            )
            sentences.append(f"It costs {'at least' if reported else 'about'} {' and '.join(listed)}.")
        elif any(reading.signal.outcome for reading in readings):
            sentences.append("No cost shows in its outcomes so far.")
        others = [
            r for r in readings if r is not main and not r.signal.outcome and r.signal.feed == signal.feed
        ]
        sentences += [f"Also, it {r.change()}." for r in others if r.evidence > _PLAIN][:2]
        if alert == OUTCOME_DRIFT:
            sentences.append("No drop in quality has shown, so look at prices and the mix of traffic.")
        when = _about(since - signal.lag, now)
        made = "among those made " if signal.lag >= 60 else ""
        summary = f"{self._subject(version)} {main.change()}, {made}since about {when}."
        description = " ".join(sentences)
        return Transition(
            now * MINUTE,
            self._model.name,
            alert,
            "firing",
            SEVERITY[alert],
            summary,
            description,
            figures,
            since * MINUTE,
        )

    def _costs(self, readings: list[_Reading], now: int, share: float) -> dict[str, tuple[float, str]]:
        """By outcome: what a day of the usual traffic loses, and in what unit."""
        costs, labels = {}, self._model.labels
        rises = {r.signal.name: r.loss - r.usual for r in readings if r.signal.kind == "rate"}
        for reading in readings:
            signal, baseline, (_, minutes, sums) = reading
            if not signal.outcome:
                continue
            each = cost_of(rises, baseline.worth) if reading.evidence < _PLAIN else None
            if each is None and reading.loss > reading.usual and reading.evidence > _LIKELY:
                each = (reading.loss - reading.usual) * sums[WEIGHT] / sums[EVENTS]
            if each is not None:
                partly_seen = signal.feed == "pairs" and labels.observed_when and not labels.weight
                volume = self._cohorts.a_day(OBSERVED if partly_seen else PREDICTIONS, now * MINUTE)
                volume = volume * share if volume else sums[EVENTS] * STEPS_A_DAY / minutes
                costs[signal.outcome.name] = float(each * volume), signal.outcome.unit
        return costs

    def _reported_costs(self, reading: _Reading, now: int) -> dict[str, tuple[float, str]]:
        """Of the mistakes reported so far, at what a mistake has usually cost."""
        rises, volume = (
            {"accuracy": reading.loss - reading.usual},
            self._cohorts.a_day(OBSERVED, now * MINUTE),
        )
        return {
            outcome.name: (cost * volume, outcome.unit)
            for each in self._learners
            if volume and each.signal.share and (outcome := each.signal.outcome) and each.baseline
            if (cost := cost_of(rises, each.baseline.worth))
        }

    def recovery(self, version: bytes, track: Track, baseline: Baseline) -> str:
        assert track.trouble
        stretch = track.since(track.trouble.calm_since)
        state = f": it {_Reading(track.signal, baseline, stretch).state()}" if stretch else ""
        return f"{self._subject(version)} is back to its baseline{state}."

    def withdrawal(self, version: bytes) -> str:
        return f"{self._subject(version)} no longer serves."

    def resolved(self, alert: str, since: int, now: int, summary: str | None) -> Transition:
        name = self._model.name
        description = f"It had shown since about {_about(since, now)}."
        summary = summary or f"{name}: {alert} has ended, because what it was judged by has changed."
        return Transition(
            now * MINUTE, name, alert, "resolved", SEVERITY[alert], summary, description, {}, since * MINUTE
        )
