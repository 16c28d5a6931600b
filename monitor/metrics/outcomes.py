"""What a model is worth: its outcomes' formulas, their sums and their figures."""

from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np

from monitor.columns import Array, Columns, length
from monitor.config.identity import outcome_identity
from monitor.config.model import Figure, Model, Outcome
from monitor.events.formula import ModelFormulas
from monitor.export.series import Family, Unit
from monitor.metrics.view import Facts, View, ratio
from monitor.state.codec import digest
from monitor.times import FOREVER
from monitor.windows.sums import Addend

Side = Literal["predictions", "pairs"]
LARGEST = 1e100  # A formula's result beyond this is as good as infinite.
_FIGURES: dict[str, tuple[str, str, Unit]] = {
    "total": ("", "The outcome's total over the window, in its unit.", "outcome"),
    "per_day": ("_per_day", "The outcome a day, once the window is full. Of labelled pairs only.", "outcome"),
    "projected_per_day": (
        "_projected_per_day",
        "The outcome a day if all predictions fare as those counted.",
        "outcome",
    ),
    "per_prediction": ("_per_prediction", "The outcome for each prediction counted.", "outcome"),
    "ratio": ("_ratio", "The outcome for each unit of its `per` formula.", "number"),
    "gain": (
        "_gain",
        "How much better the outcome is over the window than it would be with no model.",
        "outcome",
    ),
    "skipped": ("_skipped", "Events in the window for which the outcome's formula has no value.", "count"),
}
FAMILIES = {
    figure: (
        Family(f"model_outcome{suffix}", text, ("window", "outcome", "unit"), unit),
        Family(
            f"model_segment_outcome{suffix}", text, ("window", "segment", "value", "outcome", "unit"), unit
        ),
    )
    for figure, (suffix, text, unit) in _FIGURES.items()
}


def bounded(values: Array) -> Array:
    return np.where(np.abs(values) <= LARGEST, values, np.nan)


class Worth:
    """One outcome. Its sums are named by its definition, so a changed outcome never meets the old one's."""

    def __init__(
        self,
        outcome: Outcome,
        model: Model,
        formulas: ModelFormulas,
        meanings: Mapping[str, str],
        facts: Facts,
    ) -> None:
        self.outcome, self.name, self._model, self._facts = outcome, outcome.name, model, facts
        self.formulas = formulas.outcomes[outcome.name]
        self.inputs = {f"{kind}:{name}" for f in self.formulas.values() for name, kind in f.inputs.items()}
        read = {name: meanings[name] for name in self.inputs & meanings.keys()}
        self.digest = digest([outcome_identity(outcome), read])

    @property
    def since(self) -> int:
        return self._facts.since[self.digest]

    def stat(self, name: str) -> str:
        return f"{self.digest}@{self.since}:{name}"

    def side(self, *parts: str) -> Side:
        return "pairs" if any(self.formulas[part].needs_label for part in parts) else "predictions"

    @property
    def figures(self) -> list[str]:
        absent = [f for f, part in (("ratio", "per"), ("gain", "without_model")) if part not in self.formulas]
        return [figure for figure in _FIGURES if figure not in absent]

    def evaluate(self, events: Columns, side: Side) -> Columns:
        """`events` has classes as formulas see them."""
        found = {}
        for part, formula in self.formulas.items():
            if side == "pairs" or not formula.needs_label:
                values = formula.evaluate(events, length(events))
                found[f"{part}:{self.name}"] = bounded(values)
        return found

    def counted(self, events: Columns, *parts: str) -> Array:
        """Which events have a value for all these formulas, and a weight."""
        counted = events["at"] >= self.since
        for part in parts:
            counted &= ~np.isnan(events[f"{part}:{self.name}"])
        return counted & (events["weight"] > 0) if "weight" in events else counted

    def collect(self, events: Columns, side: Side) -> Iterator[Addend]:
        def weighted(part: str, counted: Array) -> Array:
            return np.where(counted, events[f"{part}:{self.name}"], 0) * events.get("weight", 1)

        terms: dict[str, Array | list[Array]] = {}
        if self.side("value") == side:
            counted = self.counted(events, "value")
            terms |= {"total": weighted("value", counted), "samples": counted}
            terms["skipped"] = ~counted & (events["at"] >= self.since)
            if side == "pairs" and self._model.labels.weight:
                terms["weight"] = counted * events["weight"]
        if "per" in self.formulas and self.side("value", "per") == side:
            counted = self.counted(events, "value", "per")
            terms |= {"top": weighted("value", counted), "bottom": weighted("per", counted)}
        if "without_model" in self.formulas and self.side("value", "without_model") == side:
            counted = self.counted(events, "value", "without_model")
            terms["gain"] = weighted("value", counted) - weighted("without_model", counted)
            terms["compared"] = counted
        yield Addend({self.stat(name): values for name, values in terms.items()})

    def note(self, events: Columns, side: Side) -> None:
        """Keeps the time of the first event that it counted."""
        if self.side("value") == side and events["at"].min() < self._facts.first.get(
            self.stat("total"), FOREVER
        ):
            self._facts.note(
                self.stat("total"), events["at"][self.counted(events, "value") & events["primary"]]
            )

    def samples(self, view: View) -> Array:
        return view.sum(self.stat("samples"))

    def weight(self, view: View) -> Array:
        weighted = self._model.labels.weight and self.side("value") == "pairs"
        return view.sum(self.stat("weight" if weighted else "samples"))

    def days(self, view: View) -> Array:
        """NaN also while the window lacks a twentieth of its pairs because labels may have been lost."""
        days = view.days(self.stat("total"), self._facts.first.get(self.stat("whole"), -FOREVER))
        if not self._facts.blind or self.side("value") == "predictions":
            return days
        start, end = np.array(self._facts.blind).T[:, :, None]
        lost = (np.minimum(end, view.clock) - np.maximum(start, view.clock - view.span)).clip(
            min=0
        ) / view.span.clip(1)
        return np.where((view.length > 0) & (lost.sum(axis=0) > 0.05), np.nan, days)

    def population(self, view: View) -> Array:
        """The predictions a day that the counted ones can speak for."""
        labels = self._model.labels
        partly_seen = labels.observed_when and not labels.weight and self.side("value") == "pairs"
        return view.sum("observed" if partly_seen else "predictions") / view.days("predictions")

    def figure(self, view: View, figure: Figure | str) -> Array:
        samples, skipped = self.samples(view), view.sum(self.stat("skipped"))
        # A window with no events is worth 0. One in which no event had a value is worth who knows what.
        known = (samples > 0) | ((skipped == 0) & (self.stat("total") in self._facts.first))
        total = np.where(known, view.sum(self.stat("total")), np.nan)
        match figure:
            case "total":
                return total
            case "per_day":
                return total / self.days(view)
            case "per_prediction":
                return ratio(total, self.weight(view))
            case "projected_per_day":
                return ratio(total, self.weight(view)) * self.population(view)
            case "ratio":
                return ratio(view.sum(self.stat("top")), view.sum(self.stat("bottom")))
            case "gain":
                gain = view.sum(self.stat("gain")) * (1 if self.outcome.better == "higher" else -1) + 0.0
                return np.where(
                    (view.sum(self.stat("compared")) > 0) | (known & (samples == 0)), gain, np.nan
                )
        return skipped
