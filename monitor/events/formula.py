"""A model's formulas: SQL expressions over one event, evaluated a column at a time."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from monitor.columns import Array
from monitor.config.base import KeyProblem
from monitor.config.model import Cells, Model

FieldType = Literal["number", "text"]
BUILT_IN = ("prediction", "label", "score")
_WORDS = re.compile(r"""--[^\n]*|/\*.*?\*/|((?:'[^']*')+|(?:"[^"]*")+|(?:`[^`]*`)+|[\w.$]+|\S)""", re.DOTALL)


def column_name(name: str, type_: FieldType) -> str:
    return name if name in BUILT_IN else f"{type_}:{name}"


def bare(given: Any) -> Any:
    """Formulas, alone or in a dict, without their spacing and comments."""
    if isinstance(given, dict):
        return {key: bare(value) for key, value in given.items()}
    return given and [word for word in _WORDS.findall(given) if word]


def label_fields(model: Model) -> set[str]:
    """The names that come from the label event."""
    return {"label", *model.labels.fields} - {"id", "timestamp", "model"}


class Formula:
    """Raises ValueError, with the fix, for a text that is not a formula.

    `prediction`, `label` and `score` are numbers unless they are among `text_names`. Text that is compared
    with a name in `folded` is folded as classes are. `from_label` names the label event's fields.
    """

    def __init__(
        self,
        text: str,
        *,
        text_names: Collection[str] = (),
        folded: Collection[str] = (),
        from_label: Collection[str] = ("label",),
    ) -> None:
        from monitor.events.sql.compiler import compile_formula  # Loading the parser takes a while.

        fixed: dict[str, FieldType] = dict.fromkeys(BUILT_IN, "number")
        fixed.update(dict.fromkeys([*text_names, *folded], "text"))
        self.text = text
        self._run, self.inputs, self._required = compile_formula(text, fixed, frozenset(folded))
        self.needs_label = any(name in from_label for name in self.inputs)
        self._columns = [(name, column_name(name, type_), type_) for name, type_ in self.inputs.items()]

    def evaluate(self, columns: Mapping[str, Array], n: int) -> Array:
        """A new float64 array, NaN where the formula has no value. True is 1 and false is 0."""
        fields = {}
        for name, column, type_ in self._columns:
            if column in columns:
                fields[name] = columns[column]
            elif name in self._required:
                return np.full(n, np.nan)
            else:
                fields[name] = np.zeros(n, "S1") if type_ == "text" else np.full(n, np.nan)
        result = np.empty(n)
        if not n:
            return result
        with np.errstate(all="ignore"):
            result[:] = self._run(fields)
        void = np.isinf(result)
        for name in self._required:
            field = fields[name]
            void |= field == b"" if field.dtype.kind == "S" else np.isnan(field)
        result[void] = np.nan
        return result


class CellFormula:
    """A formula for each cell of a confusion matrix. A field matters only to the cells that name it."""

    needs_label = True

    def __init__(self, cells: Mapping[str, Formula]) -> None:
        self.cells = dict(cells)
        self.inputs: dict[str, FieldType] = {"prediction": "number", "label": "number"}
        for formula in cells.values():
            self.inputs.update(formula.inputs)

    def evaluate(self, columns: Mapping[str, Array], n: int) -> Array:
        result = np.full(n, np.nan)
        if "prediction" in columns and "label" in columns:
            cell = 2 * columns["prediction"] + columns["label"]
            for i, name in enumerate(("tn", "fn", "fp", "tp")):
                np.copyto(result, self.cells[name].evaluate(columns, n), where=cell == i)
        return result


@lru_cache(maxsize=4096)
def _shared(text: str, classes: tuple[str, ...], from_label: frozenset[str]) -> Formula:
    return Formula(text, text_names=classes, folded=classes, from_label=from_label)


class ModelFormulas:
    """Raises KeyProblem. `prediction_columns` and `label_columns` are what the join must keep for them."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._from_label = frozenset(label_fields(model))
        self._kept: list[Formula] = []
        self.primary = self._before_label("predictions.primary", model.predictions.primary)
        self._kept.clear()  # The decoder evaluates that one.
        self.observed_when = self._before_label("labels.observed_when", model.labels.observed_when)
        weight = model.labels.weight
        self.weight = None if weight is None else self._formula("labels.weight", weight)
        self.outcomes = {
            outcome.name: {
                part: self._part(f"outcomes[{i}].{part}", given) for part, given in outcome.parts.items()
            }
            for i, outcome in enumerate(model.outcomes)
        }
        fields = {field for formula in self._kept for field in formula.inputs.items()}
        columns = {column_name(name, type_): name for name, type_ in fields if name not in BUILT_IN}
        self.label_columns = {column for column, name in columns.items() if name in self._from_label}
        self.prediction_columns = set(columns) - self.label_columns

    def _formula(self, key: str, text: str) -> Formula:
        named = self._model.task == "multiclass" and not self._model.ordered
        try:
            formula = _shared(text, ("prediction", "label") if named else (), self._from_label)
        except ValueError as error:
            raise KeyProblem(key, str(error)) from None
        if "score" in formula.inputs and self._model.task != "binary":
            fix = "For an event field of that name, give it another under `fields`."
            raise KeyProblem(key, f"only binary models have a `score`. {fix}")
        self._kept.append(formula)
        return formula

    def _before_label(self, key: str, text: str | None) -> Formula | None:
        if text is None:
            return None
        formula = self._formula(key, text)
        if formula.needs_label:
            name = next(name for name in formula.inputs if name in self._from_label)
            raise KeyProblem(
                key, f"is decided before the label comes, so it cannot read `{name}`. Remove that."
            )
        return formula

    def _part(self, key: str, given: str | Cells) -> Formula | CellFormula:
        if isinstance(given, str):
            return self._formula(key, given)
        if self._model.task != "binary":
            fix = "Write one formula, such as CASE WHEN prediction = label THEN 4 ELSE -2 END."
            raise KeyProblem(key, f"tp, fp, fn and tn are for binary models. {fix}")
        return CellFormula({cell: self._formula(f"{key}.{cell}", text) for cell, text in given})
