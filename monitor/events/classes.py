"""Classes match whatever their letter case, surrounding spaces or JSON type."""

import math
import re
import unicodedata

from monitor.config.base import KeyProblem
from monitor.config.model import Model
from monitor.events.scalars import is_missing, shorten, to_bytes, to_number, to_text

# Leading zeros make a code, such as 007, and an exponent may be one too: 1e5 and 10e4 are two products.
_DECIMAL = re.compile(r"[-+]?(0|[1-9][0-9]*)?\.[0-9]+|[-+]?(0|[1-9][0-9]{0,14})\.?")
_TRUTHS = {"true": "1", "false": "0"}


def fold_class(value: object) -> bytes:
    """The form in which classes are compared. Empty for a value that cannot be a class."""
    if isinstance(value, dict | list):
        return b""
    text = unicodedata.normalize("NFC", to_text(value).strip().casefold())
    if _DECIMAL.fullmatch(text):
        text = to_text(float(text))
    return shorten(to_bytes(_TRUTHS.get(text, text)))


def ordered_class(value: object) -> bytes:
    """As `fold_class`, where only numbers are classes."""
    number = to_number(value)
    return fold_class(number) if abs(number) <= 1e15 else b""


def segment_text(value: object) -> bytes:
    """How a value is spelled in a segment or category column."""
    return b"" if is_missing(value) else shorten(to_bytes(unicodedata.normalize("NFC", to_text(value))))


def binary_classes(model: Model) -> dict[bytes, float]:
    """1 or 0 for each of a binary model's two folded classes."""
    positive = fold_class(1 if model.positive is None else model.positive)
    return {name: float(name == positive) for name in map(fold_class, model.classes or (0, 1))}


def binary_class(model: Model, value: object) -> float | None:
    return binary_classes(model).get(fold_class(value))


def check_classes(model: Model) -> None:
    """Raises KeyProblem unless `classes`, `positive` and `labels.default` agree."""
    if model.classes is not None and model.task == "regression":
        raise KeyProblem("classes", "a regression model has none. Remove it.")
    fold = ordered_class if model.ordered else fold_class
    seen: set[bytes] = set()
    for i, given in enumerate(model.classes or ()):
        if not (name := fold(given)):
            need = "a number, as the model is `ordered`" if model.ordered else "a class"
            raise KeyProblem(f"classes[{i}]", f"{given!r} is not {need}. Change or remove it.")
        if name in seen:
            raise KeyProblem(f"classes[{i}]", f"{given!r} is given twice (case does not count). Remove one.")
        seen.add(name)
    if model.task == "binary":
        _check_binary(model)
    elif (default := model.labels.default) is not None:
        if (model.task == "regression" or model.ordered) and math.isnan(to_number(default)):
            raise KeyProblem("labels.default", f"{default!r} is not a number. Use one, such as 0.")
        if not fold_class(default):
            raise KeyProblem("labels.default", "is blank. Name a class, or remove it.")


def _check_binary(model: Model) -> None:
    if model.classes is not None and len(model.classes) != 2:
        raise KeyProblem("classes", "a binary model has two. List two, or use `task: multiclass`.")
    names = " or ".join(map(to_text, model.classes or (0, 1)))
    if 1.0 not in binary_classes(model).values():
        if model.positive is None:
            raise KeyProblem("positive", f"is missing. Say which class is the positive one: {names}.")
        fix = f"Use {names}" + ("." if model.classes else ", or list both classes under `classes`.")
        raise KeyProblem("positive", f"{model.positive!r} is not a class. {fix}")
    default = model.labels.default
    if default is not None and binary_class(model, default) is None:
        raise KeyProblem("labels.default", f"{default!r} is not a class. Use {names}.")
