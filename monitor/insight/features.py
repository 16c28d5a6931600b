"""The windows of a model's features, of which its score and its prediction are two."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from monitor.alerts import words
from monitor.columns import Array, Columns, length
from monitor.config.model import Model
from monitor.export.series import Family, Samples
from monitor.insight import sketch
from monitor.insight.shift import Shift
from monitor.join.classes import Classes
from monitor.state.store import Shelf
from monitor.windows.baseline import Baseline
from monitor.windows.rolling import Rolling, Rows
from monitor.windows.tally import EMPTY, Tally

BASELINE_PREDICTIONS = 1000
_NAMES, _SAMPLED = 200, 32  # Categories of a feature whose text is kept, and rows of a batch that offer it.
_LABELS = ("window", "feature")
DRIFT = Family(
    "model_feature_drift",
    "Distance from the baseline: psi, js (Jensen-Shannon), and for numbers ks and wasserstein.",
    (*_LABELS, "measure"),
)
MISSING = Family(
    "model_feature_missing_ratio", "Share of predictions that lack the feature.", _LABELS, "ratio"
)
UNSEEN = Family(
    "model_feature_unseen_ratio",
    "Share of values that are a category new since the baseline.",
    _LABELS,
    "ratio",
)
OUT_OF_RANGE = Family(
    "model_feature_out_of_range_ratio", "Share of values beyond the baseline's range.", _LABELS, "ratio"
)


def _spread_out(scores: Array) -> Array:
    """Logits, moved to where floats are evenly spaced. Scores crowd at both ends, and floats only near 0."""
    with np.errstate(divide="ignore"):
        return np.log(scores / (1 - scores)).clip(-60, 60) + 192


def _scores(keys: Array) -> Array:
    return 1 / (1 + np.exp((192 - sketch.numbers_of(keys)).clip(-60, 60)))


class Features(Rolling):
    """Features that join the config together share a baseline, learned from then on."""

    def __init__(self, model: Model, classes: Classes, shelf: Shelf, meanings: Mapping[str, str]) -> None:
        outputs = ["score", "prediction"] if model.task == "binary" else ["prediction"]
        self.inputs = [name for name in model.features if name not in outputs]
        wanted = {name: (name, meanings[f"feature:{name}"]) for name in self.inputs}
        wanted |= {name: (name, "") for name in outputs}
        # By name and meaning: a feature's number, and the first number of those that came with it.
        known: dict[tuple[str, str], list[int]] = shelf.get("features") or {}
        used = shelf.get("used") or 0
        if used + len(set(wanted.values()) - known.keys()) > sketch.FEATURES:
            shelf.clear()
            known, used = {}, 0
        super().__init__(model, shelf, sketch.combine)
        new = [key for key in wanted.values() if key not in known]
        known |= {key: [used + i, used] for i, key in enumerate(new)}
        shelf.put("features", {key: known[key] for key in wanted.values()})
        shelf.put("used", used + len(new))
        self.numbers = {name: known[key][0] for name, key in wanted.items()}
        self._cohorts = {name: known[key][1] for name, key in wanted.items()}
        self._by_cohort: dict[int, Baseline] = {}
        for cohort in sorted({cohort for _, cohort in known.values()}):
            own = shelf.shelf(f"baseline {cohort}")
            if model.drift is False or cohort not in self._cohorts.values():
                own.clear()
                continue
            self._by_cohort[cohort] = Baseline(
                model.drift, own, sketch.combine, self.latest + 1, self._progress
            )
            if cohort < used:
                self.backdate(self._by_cohort[cohort])
        self.baselines = list(self._by_cohort.values())
        self._model, self._classes = model, classes
        self.names: dict[int, dict[int, str]] = shelf.get("names") or {}
        self.named = False  # Since the last save.

    def _progress(self, sums: Tally) -> float:
        parts = (sketch.part(sums, self.numbers["prediction"], kind) for kind in range(3))
        return sum(int(part.sums.sum()) for part in parts) / BASELINE_PREDICTIONS

    def begins_a_baseline(self, events: Columns) -> bool:
        return True

    def baseline_of(self, name: str) -> Baseline | None:
        return self._by_cohort.get(self._cohorts[name])

    def keyed(self, events: Columns) -> Columns:
        """Predictions as their times and a column `key:<number>` for each feature."""
        found = {name: events[name] for name in ("at", "known", "primary")}
        for name, number in sorted(self.numbers.items(), key=lambda item: item[1]):
            numbers, texts = self._values(name, events)
            found[f"key:{number}"] = keys = sketch.keys_of(number, numbers, texts, length(found))
            if texts is not None and len(self.names.get(number, ())) < _NAMES:
                latest = dict(zip(keys[-_SAMPLED:].tolist(), texts[-_SAMPLED:].tolist(), strict=True))
                self.name(number, ((key, text.decode(errors="replace")[:60]) for key, text in latest.items()))
        return found

    def name(self, feature: int, categories: Iterable[tuple[int, str]]) -> None:
        names = self.names.setdefault(feature, {})
        for key, text in categories:
            if text and key not in names and len(names) < _NAMES:
                names[key], self.named = text, True

    def _values(self, name: str, events: Columns) -> tuple[Array | None, Array | None]:
        if name in self.inputs:
            return events.get(f"feature:{name}"), events.get(f"category:{name}")
        if name == "score":
            return _spread_out(events[name]) if name in events else None, None
        if self._model.task == "regression":
            return events[name], None
        if self._model.task == "binary":
            return None, np.array([name.encode() for name in self._classes.names])[
                events[name].astype(np.intp)
            ]
        values = self._classes.values()[events[name]]
        return (values, None) if self._model.ordered else (None, values)

    def tallies(self, rows: Rows, cells: Array, count: int) -> Iterator[tuple[int, Tally]]:
        keys = np.array([column for name, column in rows.events.items() if name.startswith("key:")])
        if count > 1 and (np.diff(cells) < 0).any():
            keys = keys[:, cells.astype(np.uint16).argsort(kind="stable")]
        ends = np.bincount(cells).cumsum().tolist()
        for cell, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
            if start < end:
                yield cell, sketch.combine([sketch.counted(np.sort(keys[:, start:end]).ravel())])

    def shift(self, name: str, now: Tally = EMPTY) -> Shift:
        baseline, is_score = self.baseline_of(name), name == "score" and name not in self.inputs
        before = baseline.total if baseline else EMPTY
        return Shift(self.numbers[name], before, now, _scores if is_score else sketch.numbers_of)

    def shifts(self, now: Tally) -> Iterator[tuple[str, Shift]]:
        """A binary model that never gives a score is not missing one."""
        for name in self.numbers:
            shift = self.shift(name, now)
            if name in self.inputs or shift.present.any():
                yield name, shift

    def bar_names(self, name: str, shift: Shift) -> list[str]:
        number, bars, half = self.numbers[name], shift.bars, sketch.marker(shift.categories[0])
        edges = [words.number(edge) for edge in shift.values(bars.ranges[1:] | 1).tolist()]
        ranges = [f"{a} to {b}" if a != b else a for a, b in zip(edges, edges[1:], strict=False)]  # noqa: RUF007
        ranges = [f"under {edges[0]}", *ranges, f"over {edges[-1]}"] if edges else ["numbers"]
        texts = {key & -half | half: text for key, text in reversed(self.names.get(number, {}).items())}
        return [
            *ranges,
            *(texts.get(key, "(unnamed)") for key in bars.common.tolist()),
            "(other)",
            "(missing)",
        ]

    def samples(self) -> Iterator[Samples]:
        shifts = [((w.name, name), s) for w in self.by_name.values() for name, s in self.shifts(w.total)]
        yield MISSING.of((labels, shift.missing()) for labels, shift in shifts)
        yield UNSEEN.of((labels, shift.unseen()) for labels, shift in shifts)
        yield OUT_OF_RANGE.of((labels, shift.out_of_range()) for labels, shift in shifts)
        yield DRIFT.of(((*labels, m), value) for labels, s in shifts for m, value in s.distances().items())

    def save(self) -> bool:
        if self.named:
            self._shelf.put("names", {number: self.names.get(number, {}) for number in self.numbers.values()})
            self.named = False
        return super().save()
