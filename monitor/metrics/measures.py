"""One model's sums: prepares its events for the windows, and says what each adds."""

from collections.abc import Iterator, Mapping

import numpy as np

from monitor.columns import Array, Columns, length
from monitor.config.model import Model
from monitor.events.formula import ModelFormulas
from monitor.join.classes import Classes
from monitor.metrics import confusion, regression, scores, volume
from monitor.metrics.outcomes import Side, Worth
from monitor.metrics.view import Facts, View
from monitor.times import FOREVER
from monitor.windows.sums import Addend
from monitor.windows.totals import Totals
from monitor.windows.window import Window

MIN_WEIGHT, MAX_WEIGHT = 1e-15, 1e15


class Measures:
    def __init__(
        self,
        model: Model,
        formulas: ModelFormulas,
        meanings: Mapping[str, str],
        classes: Classes,
        facts: Facts,
    ) -> None:
        self.model, self.formulas, self.classes, self.facts = model, formulas, classes, facts
        self.outcomes = {o.name: Worth(o, model, formulas, meanings, facts) for o in model.outcomes}

    def start_outcomes(self, since: int, new_columns: set[str]) -> None:
        """Outcomes that are new count from `since`; those that are gone are forgotten."""
        self.facts.since = {w.digest: self.facts.since.get(w.digest, since) for w in self.outcomes.values()}
        for worth in self.outcomes.values():
            # Predictions that are already waiting lack a new field, so a day's worth would come out short.
            if (
                worth.since == since > -FOREVER + 1
                and worth.inputs & new_columns
                and worth.side("value") == "pairs"
            ):
                self.facts.first[worth.stat("whole")] = since + self.model.labels.wait

    def for_formulas(self, events: Columns) -> Columns:
        names = [name for name in ("prediction", "label") if name in events]
        if self.model.task == "multiclass":
            return events | {name: self.classes.values()[events[name]] for name in names}
        return events | {name: events[name].astype(np.float64, copy=False) for name in names}

    def observed(self, predictions: Columns) -> Array:
        if not (formula := self.formulas.observed_when):
            return np.ones(length(predictions), bool)
        return np.nan_to_num(formula.evaluate(self.for_formulas(predictions), length(predictions))) != 0

    def prepare(self, events: Columns, side: Side, counts: bool = True) -> Columns:
        """Adds the weight and the outcomes' values, and with `counts` takes note of what is new in them."""
        if not length(events):
            return {}
        seen = self.for_formulas(events) if self.outcomes or self.formulas.weight else events
        if side == "predictions":
            events = events | {"at": events["time"], "known": events["time"]}
        elif self.formulas.weight:
            weight = self.formulas.weight.evaluate(seen, length(events))
            events = events | {"weight": np.where((weight >= MIN_WEIGHT) & (weight <= MAX_WEIGHT), weight, 0)}
        else:
            events = events | {"weight": np.ones(length(events))}
        for worth in self.outcomes.values():
            events |= worth.evaluate(seen, side)
        if counts:
            self._note(events, side)
        return events

    def _note(self, events: Columns, side: Side) -> None:
        self.facts.note(side, times := events["at"][events["primary"]])
        if side == "predictions" and len(times):  # By then there should have been a pair.
            self.facts.note("pairs", times.min(keepdims=True) + self.model.labels.wait)
        for worth in self.outcomes.values():
            worth.note(events, side)
        if side == "predictions" and not events["observed"].all():
            hidden = events["prediction"][~events["observed"]]
            codes = np.unique(hidden if self.model.task != "regression" else np.zeros_like(hidden))
            self.facts.unobserved = sorted({*self.facts.unobserved, *codes.astype(int).tolist()})

    def collect_predictions(self, predictions: Columns) -> Iterator[Addend]:
        yield from volume.collect_predictions(self.model, predictions)
        for worth in self.outcomes.values():
            yield from worth.collect(predictions, "predictions")

    def collect_pairs(self, pairs: Columns) -> Iterator[Addend]:
        yield from volume.collect_pairs(self.model, pairs)
        if self.model.task == "regression":
            yield from regression.collect(pairs, self.facts, weighted=bool(self.formulas.weight))
        else:
            yield from confusion.collect(pairs)
            yield from (scores.collect_binary if self.model.task == "binary" else scores.collect_multiclass)(
                pairs
            )
        for worth in self.outcomes.values():
            yield from worth.collect(pairs, "pairs")

    def stretches(self, totals: Totals, ends: Array | int = FOREVER, spans: Array | int = 1) -> View:
        """Rows that are no windows."""
        clock, span, since = (np.full(totals.size, times) for times in (ends, spans, -FOREVER))
        return View(self.model, self.classes, self.facts, totals, clock, span, span, since)

    def view(self, totals: Totals, windows: list[Window], clock: Array, since: Array) -> View:
        """Each window has the same number of rows. `since` is when each row's segment began."""
        shapes = np.array([(window.length or 0, window.step, window.since) for window in windows])
        length, step, begun = np.repeat(shapes, totals.size // len(windows), axis=0).T
        span = length + clock % step
        return View(
            self.model, self.classes, self.facts, totals, clock, length, span, np.maximum(begun, since)
        )
