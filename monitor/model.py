"""One model, from decoded events to a snapshot. It knows no Kafka, HTTP or wall clock."""

from collections.abc import Iterator

from monitor.alerts.habits import HabitWatcher
from monitor.alerts.roster import Roster
from monitor.alerts.thresholds import Threshold, part_of
from monitor.alerts.transition import BUILT_IN, Status, Transition
from monitor.changes import Changes, Watcher
from monitor.config.identity import column_meanings, join_identity
from monitor.config.model import Model
from monitor.config.root import Limits
from monitor.drift.watcher import DriftWatcher
from monitor.events.batch import Batch, Rejection
from monitor.events.formula import ModelFormulas
from monitor.export.details import Details
from monitor.export.series import Family
from monitor.export.snapshot import Breakdown, Snapshot
from monitor.insight.insight import Insight
from monitor.join.classes import Classes
from monitor.join.intake import Intake, Levels
from monitor.join.join import Interval
from monitor.metrics.gauges import Gauges
from monitor.metrics.measures import Measures
from monitor.metrics.registry import main_metric
from monitor.metrics.segment_gauges import segment_samples
from monitor.metrics.view import Facts
from monitor.state.store import Shelf
from monitor.times import FOREVER, MINUTE
from monitor.windows.windows import Windows

INFO = Family(
    "model_info",
    "Always 1. Names the model's task, its main metric, and its window that is nearest to a day.",
    ("task", "metric", "window"),
)
_MOST_EXPLAINED = 50  # Alerts diagnosed at one go. A limit that flaps through a backlog gets no more.


class ModelPipeline:
    def __init__(
        self, config: Model, limits: Limits, shelf: Shelf, identity: str = "", facts: Facts | None = None
    ) -> None:
        """It starts afresh, with these `facts`, whenever its join or the given `identity` changes."""
        self.config, self.shelf = config, shelf
        formulas = ModelFormulas(config)
        self._identity = join_identity(config, formulas) + identity
        self._meanings = column_meanings(config, formulas)
        saved = shelf.get("model") or {}
        self.roster = Roster(saved.get("firing"))
        if saved and saved["identity"] != join_identity(config, formulas, saved["listed"]) + identity:
            self.roster.retire(keep=(), time=saved["clock"])
            shelf.clear()
            saved = {}
        self.clock: int | None = saved.get("clock")
        self._gaps: list[Interval] = [(start, end) for start, end in saved.get("gaps", ())]
        self._habits_at: int = saved.get("habits_at", -FOREVER)
        self._foreseen = [Transition(**fields) for fields in saved.get("foreseen", ())]

        pinned = {part for alert in config.alerts if (part := part_of(alert))}
        self.windows = Windows(config, shelf.shelf("windows"), self._meanings, limits.segment_values, pinned)
        classes = Classes(config, saved.get("classes"), limits.classes)
        facts = Facts(**saved["facts"]) if saved else facts or Facts()
        self.measures = Measures(config, formulas, self._meanings, classes, facts)
        new_columns = {name for name, _ in self._meanings.items() - saved.get("meanings", {}).items()}
        self.measures.start_outcomes(self.windows.latest + 1, new_columns)
        self._intake = Intake(self.measures, shelf.shelf("join"), self._meanings)

        self.insight = Insight(self.measures, self.windows, shelf.shelf("insight"), self._meanings)
        self._habits = HabitWatcher(config, shelf.shelf("habits"))
        self._drift = DriftWatcher(config, shelf.shelf("drift")) if config.drift else None
        self._watchers: list[Watcher] = [self._habits, *([self._drift] if self._drift else ())]
        if not self._drift:
            shelf.shelf("drift").clear()
        self._thresholds = [
            Threshold(alert, self.measures, self.windows, saved.get("thresholds", {}).get(alert.name))
            for alert in config.alerts
        ]
        redefined = {threshold.alert.name for threshold in self._thresholds if not threshold.firing}
        self.roster.retire(keep={status.alert for status in self._statuses()} - redefined, time=self.clock)

        self._version = 0  # Grows with whatever changes a snapshot, apart from the windows and the clock.
        self._snapshot: tuple[object, Snapshot] | None = None
        self._saved: object = None
        self.owes_breakdown = False
        self.patience = 0  # Rows that may wait to be summed together, until a snapshot or a save.

    @property
    def firing(self) -> dict[str, Transition]:
        return self.roster.firing

    def ingest(self, batch: Batch, wall: int | None = None) -> list[Rejection]:
        changes, rejections = self._intake.take(batch, wall)
        self._observe(changes)
        return rejections

    def _observe(self, changes: Changes) -> None:
        self.windows.add(changes.predictions, *self.insight.collectors["predictions"])
        self.windows.add(changes.pairs, *self.insight.collectors["pairs"])
        self.insight.observe(changes.predictions)
        for watcher in self._watchers:
            watcher.observe(changes)
        self._version += 1

    def labels_lost(self, start: int, end: int) -> None:
        """Labels of this time may never reach us, so silence in it is no default label."""
        if (start, end) not in self._gaps:
            self._gaps.append((start, end))
            self._version += 1

    def blind(self) -> list[Interval]:
        """When labels may have been lost."""
        return sorted([*self._gaps, *self._habits.outages()])

    def foresee(self, clock: int) -> list[Interval]:
        """Judges the feeds up to `clock`, ahead of the join that must know if labels were lost."""
        if clock >= self._habits_at:
            self._habits_at = clock
            if transitions := self._habits.advance(clock):
                self._foreseen = sorted([*self._foreseen, *transitions], key=lambda found: found.time)
                self._version += 1
        return self.blind()

    def _levels(self) -> Levels:
        return self._intake.levels()

    def advance(self, clock: int, *, passing: bool = False) -> list[Transition]:
        """Moves the clock. If it is only `passing` this time, limits are judged at step boundaries alone."""
        start = -FOREVER if self.clock is None else self.clock
        self.clock = clock = max(clock, start)
        self.foresee(clock)
        transitions = [transition for transition in self._foreseen if transition.time <= clock]
        self._foreseen = self._foreseen[len(transitions) :]
        for changes in self._intake.advance(clock, self.blind()):
            self._observe(changes)
        self._settle_gaps(clock)
        transitions += self._drift.advance(clock) if self._drift else ()
        transitions = self._move_windows(start, clock, transitions)
        for threshold in () if passing else self._thresholds:
            transitions += map(self.insight.explain, threshold.look_now(clock))
        transitions.sort(key=lambda transition: transition.time)
        self.roster.apply(transitions)
        self._version += bool(transitions)
        return transitions

    def _settle_gaps(self, clock: int) -> None:
        """The join forgets a gap with its events. The windows lack its pairs for longer."""
        labels, facts = self.config.labels, self.measures.facts
        settled = clock - labels.wait - labels.lateness
        if labels.default is not None and (facts.blind or self.blind()):
            reach = min((window.start for window in self.windows.finite), default=clock)
            kept = {(start, end) for start, end in facts.blind if reach < end < settled + labels.wait}
            now = {(start, min(end, FOREVER) + labels.wait) for start, end in self.blind()}
            facts.blind = [[start, end] for start, end in sorted(kept | now)]
        self._gaps = [gap for gap in self._gaps if gap[1] >= settled - labels.wait]

    def _move_windows(self, start: int, clock: int, waiting: list[Transition]) -> list[Transition]:
        """Stops wherever a baseline grows, so that what follows is judged against it."""
        done: list[Transition] = []
        drifting = "ModelDrift" in self.firing
        while True:
            stop = min(clock, max(start + 1, min(self.windows.due(), self.insight.features.due())))
            reached = [transition for transition in waiting if transition.time <= stop or stop == clock]
            waiting = [transition for transition in waiting if transition.time > stop]
            reached += self.insight.look_back(stop)
            for threshold in self._thresholds:
                reached += threshold.look_back(start, stop)
            reached.sort(key=lambda transition: (transition.alert in BUILT_IN, transition.time))
            done += [*reached[:-_MOST_EXPLAINED], *map(self.insight.explain, reached[-_MOST_EXPLAINED:])]
            states = [transition.state for transition in reached if transition.alert == "ModelDrift"]
            for baseline in self.windows.baselines if drifting or states else ():
                baseline.taint()
            drifting = states[-1] == "firing" if states else drifting
            self.windows.advance(stop, 0 if self._thresholds else self.patience)
            self.insight.advance(stop, self.patience)
            if (start := stop) == clock:
                return done

    def _statuses(self) -> Iterator[Status]:
        for watcher in self._watchers:
            yield from watcher.statuses()
        yield from (vigil.status() for vigil in self.insight.vigils)
        yield from (threshold.status() for threshold in self._thresholds)

    def _moment(self) -> object:
        """While this stays the same, nothing has happened that is worth showing or saving."""
        versions = self._version, self.windows.version, self.insight.features.version
        return versions, self._levels(), self.clock and self.clock // MINUTE

    def snapshot(self, stale: bool = False, brief: bool = False) -> Snapshot:
        """A `brief` one costs a fraction, as it keeps the last breakdown, and sets `owes_breakdown`."""
        if not stale:
            self.windows.flush()
        if not (stale or brief):
            self.insight.flush()
        moment = self._moment(), stale, [threshold.evaluable for threshold in self._thresholds]
        if self._snapshot and self._snapshot[0] == moment and (brief or not self.owes_breakdown):
            return self._snapshot[1]
        info = (
            self.config.task,
            main_metric(self.config, self.measures.facts.unobserved).name,
            self.config.main_window,
        )
        samples = [INFO.of([(info, 1)]), *self._intake.samples(self._levels())]
        samples += self.roster.samples(self._statuses())
        for watcher in self._watchers:
            samples += watcher.samples()
        breakdown, self.owes_breakdown = Breakdown(), False
        if not stale and self.clock is not None:
            gauges = Gauges(self.measures, self.windows, self.clock)
            samples += gauges.samples()
            if brief:
                breakdown = self._snapshot[1].breakdown if self._snapshot else breakdown
                self.owes_breakdown = True
            else:
                by_segment = segment_samples(self.measures, self.windows, self.clock)
                breakdown = Breakdown((*by_segment, *self.insight.samples(gauges)))
        firing = tuple(self.firing.values())
        self._snapshot = moment, Snapshot(self.config, self.clock, tuple(samples), firing, stale, breakdown)
        return self._snapshot[1]

    def details(self) -> Details:
        self.windows.flush()
        self.insight.flush()
        return self.insight.details(self.clock or 0)

    def save(self) -> None:
        self.windows.save()
        self.insight.save()
        for watcher in self._watchers:  # One may have changed its shelf with nothing else to show for it.
            watcher.save()
        if self._saved == self._moment():
            return
        self._intake.save()
        state = {
            "identity": self._identity,
            "listed": len(self.config.classes or ()),
            "meanings": self._meanings,
            "clock": self.clock,
            "gaps": self._gaps,
            "habits_at": self._habits_at,
            "foreseen": self._foreseen,
            "classes": self.measures.classes.to_save(),
            "facts": self.measures.facts,
            "firing": list(self.firing.values()),
            "thresholds": {threshold.alert.name: threshold.to_save() for threshold in self._thresholds},
        }
        self.shelf.put("model", state)
        self._saved = self._moment()
