"""Which of a sample's columns play which part. Names propose, and values confirm."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime

import numpy as np

from monitor.columns import Array
from monitor.config.model import Task
from monitor.errors import MonitorError
from monitor.events.batch import Kind
from monitor.events.classes import fold_class
from monitor.events.paths import quote
from monitor.events.steps import vector
from monitor.events.values import Values
from monitor.onboarding.ids import ID_NAMES
from monitor.onboarding.survey import Column, Survey
from monitor.times import from_datetime

_TRUE = "true|actual|actuals|truth|observed|real|final|gold"
_PREDICTED = (
    "pred|preds|predict|predicted|prediction|predictions|forecast|hat|yhat|estimate|estimated|expected"
)
_TIMES = (
    "timestamp",
    r"(event_?)?(time|ts|datetime|date)",
    r".*_(at|time|timestamp|ts|date|datetime|on|ms)|at|when|ds|day|hour",
)
_LABELS = (
    "label",
    rf"(.+_)?({_TRUE})(_.+)?",
    "target|y|outcome|verdict",
    r".+_label|result",
    r"(is|was|has|did)_.+",
)
_ANSWERS = ("prediction", rf"(.+_)?({_PREDICTED})(_.+)?", "decision|output|class")
_CHANCES = (
    "score|probabilities",
    r"(.+_)?(probs?|probas?|probability|probabilities|scores?|risk|propensity)(_.+)?|p|p_.+",
)
_PLAUSIBLE = from_datetime(datetime(1990, 1, 1)), from_datetime(datetime(2100, 1, 1))
_MAX_NUMBERED_CLASSES = 20


def find_time(survey: Survey, kind: Kind) -> Column | None:
    """Where a row has both kinds' times, each takes its own."""
    labelled = rf"(label|labell?ed|outcome|resolved|{_TRUE})_(at|time|timestamp|ts|date)"
    named = survey.named(labelled, *_TIMES) if kind == "label" else survey.named(*_TIMES)
    if kind == "prediction":
        named.sort(key=lambda column: column.named(labelled))
    for column in dict.fromkeys([*named, *survey.columns]):
        if column.scalar and (column in named or isinstance(column.examples[0], str | datetime)):
            with suppress(MonitorError):
                if column not in named and column.numeric:
                    continue
                earliest = _PLAUSIBLE[0] if column.numeric else -(2**60)
                if (
                    (column.times > earliest) & (column.times < _PLAUSIBLE[1])
                ).sum() >= 0.8 * column.values.present().sum():
                    return column
    # The check will say why.
    return next((column for column in survey.named(*_TIMES[:2]) if column.scalar), None)


def _is_bookkeeping(column: Column) -> bool:
    return column.path.startswith("$headers") or any(
        map(column.named, (*_TIMES, *ID_NAMES, "(.+_)?(model|version|name)"))
    )


def find_label(survey: Survey, alone: bool) -> Column | None:
    """None if several look alike. `alone`: the sample holds only labels, so what is left over will do."""
    columns = [
        c for c in survey.columns if c.scalar and not any(map(c.named, (*_ANSWERS, _CHANCES[1], _TIMES[2])))
    ]
    for pattern in _LABELS[:3]:
        if named := [column for column in survey.named(pattern) if column in columns]:
            return named[0]
    stems = {_stem(column) for column in answer_columns(survey)} - {""}
    rest = [column for column in columns if not column.preset and not _is_bookkeeping(column)]
    tiers = [
        [column for column in rest if _stem(column) in stems],  # `is_fraud` beside `fraud_score`.
        *([column for column in rest if column.named(pattern)] for pattern in _LABELS[3:]),
        [column for column in rest if alone and len(column.classes) == 2],
        rest if alone else [],
    ]
    found = next(filter(None, tiers), [])
    return found[0] if len(found) == 1 else None


def _stem(column: Column) -> str:
    """What a name is about: `churn` for `churned`, `is_churn` and `churn_probability`."""
    parts = column.name.rpartition(".")[2].split("_")
    filler = f"{_PREDICTED}|{_CHANCES[1]}|is|was|has|did"
    return "_".join(part for part in parts if not re.fullmatch(filler, part)).removesuffix("ed")


def find_prediction(survey: Survey, label: Column | None) -> Column | None:
    """The class or number that was served, if the sample has it."""
    columns = [c for c in survey.named(*_ANSWERS) if c.scalar and c is not label and not _is_bookkeeping(c)]
    columns += [c for c in survey.named("label", ".+_label") if c.scalar and c is not label]
    return next((column for column in columns if not column.named(_CHANCES[1])), None)


def answer_columns(survey: Survey) -> list[Column]:
    return survey.named(*_CHANCES, *_ANSWERS)


def is_chance(column: Column) -> bool:
    return column.numeric and not column.whole and np.nanquantile(np.abs(column.numbers - 0.5), 0.95) <= 0.5


def find_score(survey: Survey, label: Column | None, positive: str) -> Column | None:
    """The probability of the positive class: a number, the second of two, or one of an object's."""
    for column in answer_columns(survey):
        first = vector(column.examples[0])
        keys = (
            [key for key in first if fold_class(key) == fold_class(positive)]
            if isinstance(first, dict)
            else []
        )
        if keys:
            column = Column(f"{column.path}.{quote(keys[0])}", column.name, column.values.step(keys[0]))
        elif not column.scalar and isinstance(first, list) and len(first) in (1, 2):
            column = Column(
                f"{column.path}[{len(first) - 1}]", column.name, column.values.step(len(first) - 1)
            )
        if column is not label and not column.named(r".+_(0|false|no|neg|negative)") and is_chance(column):
            return column
    return None


def find_probabilities(survey: Survey, classes: Collection[str]) -> Column | dict[str, Column] | None:
    """One column with them all, or a column for each class."""
    for column in answer_columns(survey):
        first = column.examples[0]
        if isinstance(first, dict | list) and len(first) > 1:
            chances = Values(list(first.values()) if isinstance(first, dict) else first).numbers()
            if abs(chances.sum() - 1) < 0.05:
                return column
    groups: dict[str, dict[str, Column]] = {}
    for column in survey.columns[:200]:
        for name in list(classes)[:200]:
            word = re.escape("_".join(re.findall(r"[^\W_]+", name.lower())))
            rest, count = re.subn(rf"(^|_){word}($|_)", "*", column.name)
            if count and is_chance(column):
                groups.setdefault(rest, {})[name] = column
    for group in groups.values():
        if len(group) > 1 and np.nanmedian(np.abs(sum(c.numbers for c in group.values()) - 1)) < 0.05:
            return group
    return None


def find_task(survey: Survey, label: Column, prediction: Column | None) -> Task:
    count = len(label.classes)
    served = set(map(fold_class, prediction.classes)) if prediction and not is_chance(prediction) else set()
    if len(served | set(map(fold_class, label.classes))) <= 2:
        return "binary"
    if (
        count <= 5
        and len(served) <= 2
        and find_score(survey, label, "1")
        and not find_probabilities(survey, label.classes)
    ):
        return "binary"  # With some labels that are no class, such as `pending`.
    if not label.numeric:
        return "multiclass"
    coded = label.whole and count <= _MAX_NUMBERED_CLASSES and (prediction is None or prediction.whole)
    return "multiclass" if coded and 3 * count <= label.classes.total() else "regression"


def find_inputs(survey: Survey, taken: Collection[Column], times: Array) -> tuple[list[Column], list[Column]]:
    """Columns that would serve as segments, and as features."""
    segments, features = [], []
    for column in survey.columns:
        if (
            column in taken
            or column.preset
            or not column.scalar
            or column.path.startswith(("$key", "$headers.ce_"))
        ):
            continue
        if any(
            map(column.named, (*_TIMES[:2], *ID_NAMES, *_CHANCES, *_LABELS[:4], "(.+_)?(at|version)|shadow"))
        ):
            continue
        with suppress(MonitorError):  # A number that is spelled ambiguously.
            count = len(column.classes)
            if count > 1 and column.numeric and not _follows_time(column.numbers, times):
                features.append(column)
            elif not column.numeric and 1 < count <= min(50, max(len(survey) / 5, 2)):
                segments.append(column)
    return segments, features


def _follows_time(numbers: Array, times: Array) -> bool:
    """A year or a counter drifts for ever, and would only raise alerts."""
    known = ~np.isnan(numbers) & (times > -(2**60))
    if known.sum() < 10:
        return False
    with np.errstate(all="ignore"):
        return abs(np.corrcoef(numbers[known], times[known])[0, 1]) > 0.9
