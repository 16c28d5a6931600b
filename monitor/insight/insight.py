"""All of one model's insight, behind the few calls that its pipeline makes."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from monitor.alerts.transition import BUILT_IN, Transition
from monitor.columns import Array, Columns, length, take
from monitor.config.model import window_length
from monitor.export.details import Details, Finding, WindowDetails
from monitor.export.series import Samples
from monitor.insight import best_threshold, bounds, charts, diagnosis, estimates, reference
from monitor.insight.calibration import Calibration
from monitor.insight.collect import collectors
from monitor.insight.diagnosis import Diagnosis, input_findings
from monitor.insight.features import Features
from monitor.insight.foresight import Foresight
from monitor.insight.input_drift import InputDrift
from monitor.insight.symptoms import finding
from monitor.insight.vigil import Vigil
from monitor.metrics.gauges import Gauges
from monitor.metrics.measures import Measures
from monitor.state.store import Shelf
from monitor.times import FOREVER
from monitor.windows import tally
from monitor.windows.windows import Windows

_EXPLAINED = ("ModelDrift", "ModelOutcomeDrift", "ModelEstimatedDrop")
_SENTENCES = 3


def _has_cause(found: list[Finding]) -> bool:
    return any(item["kind"] in diagnosis.CAUSES for item in found)


class Insight:
    def __init__(
        self, measures: Measures, windows: Windows, shelf: Shelf, meanings: Mapping[str, str]
    ) -> None:
        self._measures, self._windows, self._model = measures, windows, measures.model
        self.features = Features(self._model, measures.classes, shelf.shelf("features"), meanings)
        self.collectors = collectors(measures)
        reference.seed(measures, windows, self.features, self.collectors)
        self.inputs: InputDrift | None = None
        self.foresight: Foresight | None = None
        if self._model.drift is False:
            shelf.shelf("alerts").clear()
        else:
            self.inputs = InputDrift(self._model.name, shelf.shelf("alerts").shelf("inputs"), self.features)
            if self._model.task != "regression":
                self.foresight = Foresight(measures, windows, shelf.shelf("alerts").shelf("estimates"))
        self.vigils: list[Vigil] = [v for v in (self.inputs, self.foresight and self.foresight.vigil) if v]
        self._unwatched: list[tuple[Columns, Columns]] = []  # Predictions, and the keys of their features.

    @property
    def _calibration(self) -> Calibration:
        return self.foresight.calibration if self.foresight else Calibration("`drift` is off")

    def observe(self, predictions: Columns) -> None:
        if length(predictions) and length(predictions := take(predictions, predictions["primary"])):
            self.features.add(keyed := self.features.keyed(predictions))
            if self.vigils:
                self._unwatched.append((predictions, keyed))

    def absorb_sketches(self, times: Array, cells: Array, keys: Array, counts: Array) -> None:
        """As `observe`, from a shard's entries: each has a cell, which has a time."""
        self.features.absorb_entries(times, cells, keys, counts)
        if self.inputs and self.inputs.norms:
            self.inputs.absorb(times[cells], keys, counts)

    def absorb_cells(self, times: Array, cells: Array, keys: Array, sums: Array) -> None:
        if self.foresight and self.foresight.vigil.norms:
            rows = (keys >> tally.STAT_SHIFT == self._windows.number("cells")).nonzero()[0]
            code = tally.field(keys[rows], tally.MAJOR_SHIFT, tally.MAJOR_BITS)
            cell = tally.field(keys[rows], tally.MINOR_SHIFT, tally.MINOR_BITS)
            self.foresight.absorb(times[cells[rows]], code, cell, sums[rows])

    def _watch(self, until: int) -> None:
        """Predictions wait for the clock, as a baseline may be complete by their time."""
        waiting, self._unwatched = self._unwatched, []
        for predictions, keyed in waiting:
            if not (ready := keyed["at"] < until).all():
                self._unwatched.append((take(predictions, ~ready), take(keyed, ~ready)))
            if self.inputs and self.inputs.norms and ready.any():
                self.inputs.observe(take(keyed, ready))
            if self.foresight and self.foresight.vigil.norms and ready.any():
                self.foresight.observe(take(predictions, ready))

    def look_back(self, clock: int) -> list[Transition]:
        self._watch(clock)
        return [transition for vigil in self.vigils for transition in vigil.advance(clock)]

    def advance(self, clock: int, patience: int) -> None:
        """After the windows have."""
        self.features.advance(clock, patience)
        if self.inputs and any(baseline.grew for baseline in self.features.baselines):
            self.inputs.relearn()
        if self.foresight:
            self.foresight.relearn()

    def _input_findings(self, start: int, end: int) -> list[Finding]:
        return input_findings(self.features, self.inputs, self.features.between(start, end), end - start)

    def explain(self, transition: Transition) -> Transition:
        """Adds the diagnosis to an alert on quality. The windows must not have passed its time."""
        end, figures = transition.time, transition.figures
        if transition.state != "firing" or (
            transition.alert in BUILT_IN and transition.alert not in _EXPLAINED
        ):
            return transition
        if "segment" in figures or "class" in figures:  # What ails the whole model may be something else.
            return transition
        if transition.alert in BUILT_IN:
            start = min(transition.since or end, end - 1)
        else:
            start = end - (window_length(figures["window"]) or FOREVER)
        found = self._diagnose(transition, start, end)
        if transition.alert in BUILT_IN and not _has_cause(found):  # It may have begun before it showed.
            found = (
                wider
                if _has_cause(wider := self._diagnose(transition, end - 4 * (end - start), end))
                else found
            )
        texts = [item["text"] for item in found[:_SENTENCES]]
        if (version := figures.get("version")) is not None:  # The alert is about that version alone.
            others = [item for item in found if item["kind"] != "version"]
            named = finding("version", transition.summary, segment="version", values=[version])
            found, texts = [named, *others], [item["text"] for item in others[: _SENTENCES - 1]]
        if not found:
            return transition
        description = " ".join([transition.description, *texts])
        return replace(transition, description=description.strip(), figures=figures | {"diagnosis": found})

    def _diagnose(self, alert: Transition, start: int, end: int) -> list[Finding]:
        case = Diagnosis(self._measures, self._windows, self._windows.between(start, end), start, end)
        if alert.alert == "ModelEstimatedDrop":
            return [*case.new_version("predictions"), *self._input_findings(start, end)]
        inputs = self._input_findings(start - case.delay, end - case.delay)
        subject = alert.figures.get("outcome") or alert.figures.get("metric")
        return case.findings(inputs, self._calibration, subject, fired=True)

    def samples(self, gauges: Gauges) -> Iterator[Samples]:
        yield from bounds.samples(gauges)
        yield from best_threshold.samples(gauges)
        yield from self.features.samples()
        if not self._calibration.withheld:
            yield from estimates.samples(gauges, self._calibration)

    def details(self, clock: int) -> Details:
        gauges, found = Gauges(self._measures, self._windows, clock), {}
        view, regression = gauges.view, self._model.task == "regression"
        for row, window in enumerate(gauges.windows):
            span = window.length or FOREVER
            inputs = input_findings(
                self.features, self.inputs, self.features.by_name[window.name].total, span
            )
            case = Diagnosis(self._measures, self._windows, window.total, clock - span, clock)
            tunable = best_threshold.tunable(self._measures)
            found[window.name] = WindowDetails(
                history=charts.history(self._measures, self._windows, window, view.sum("pairs")[row], clock),
                curves=charts.curves(view, row),
                thresholds={worth.name: charts.threshold_value(view, worth, row) for worth in tunable},
                errors=charts.error_spread(view, row) if regression else None,
                features=charts.feature_spreads(self.features, window.name),
                diagnosis=case.findings(inputs, self._calibration),
            )
        return Details(windows=found, notes=list(self._notes(gauges)))

    def _notes(self, gauges: Gauges) -> Iterator[str]:
        for name, shift in self.features.shifts(tally.EMPTY):
            if shift.blurred:
                yield f"Drift of `{name}` is withheld: its common values are too close for its range."
        if self._model.task == "regression":
            return
        if reason := self._calibration.withheld:
            yield f"There are no estimates without labels: {reason}."
            return
        row = self._model.windows.index(self._model.main_window)
        if estimates.Estimates(gauges.view, self._calibration).unsupported[row]:
            yield "Estimates are withheld: many scores lie where the baseline had no labels."
        parted, real, expected = (column[row] for column in estimates.parting(gauges.view, self._calibration))
        if parted:
            yield estimates.parting_text(real, expected)

    def flush(self) -> None:
        self.features.flush()
        self._watch(FOREVER)

    def save(self) -> None:
        self.flush()
        self.features.save()
        for vigil in self.vigils:
            vigil.save()
