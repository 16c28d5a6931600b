"""The operations of formulas, on arrays and scalars alike. NaN is the null number and NULL the null text."""

import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from monitor.columns import Array
from monitor.events.formula import FieldType
from monitor.events.scalars import LONG_TEXT, to_bytes, to_number, to_text

NULL = b"\xff"  # Not UTF-8, so no text. Fields are null when empty, but the literal '' is not.


def is_null(x: Array) -> Array:
    return x == NULL if x.dtype.kind == "S" else np.isnan(x)


def truth(holds: Array, *operands: Array) -> Array:
    """1 or 0, and null if an operand is."""
    return np.where(functools.reduce(np.logical_or, map(is_null, operands)), np.nan, holds)


def is_true(x: Array) -> Array:
    return np.abs(x) > 0


def both(a: Array, b: Array) -> Array:
    return np.where((a == 0) | (b == 0), 0.0, truth(np.True_, a, b))  # type: ignore[arg-type]


def either(a: Array, b: Array) -> Array:
    return np.where(is_true(a) | is_true(b), 1.0, truth(np.False_, a, b))  # type: ignore[arg-type]


def negate(x: Array) -> Array:
    return truth(x == 0, x)


def coalesce(*values: Array) -> Array:
    return functools.reduce(lambda a, b: np.where(is_null(a), b, a), values)


def finite(function: Callable[..., Array]) -> Callable[..., Array]:
    """Null in place of infinity, so that LEAST(1 / 0, 5) is not 5."""

    def checked(*operands: Array) -> Array:
        result = function(*operands)
        return np.where(np.isfinite(result), result, np.nan)

    return checked


def each_text(function: Callable[..., Any], type_: FieldType) -> Callable[..., Array]:
    """Lifts a function of one text, and of constants, to a column. It runs once for each distinct text."""

    def one(text: bytes, *constants: Any) -> Any:
        if text == NULL:
            return NULL if type_ == "text" else np.nan
        result = function(text.decode(errors="replace"), *constants)
        return to_bytes(result) if type_ == "text" else result

    def lifted(x: Array, *constants: Any) -> Array:
        texts = x.ravel().tolist()
        known = {text: one(text, *constants) for text in set(texts)}
        return np.array([known[text] for text in texts], "S" if type_ == "text" else float).reshape(x.shape)

    return lifted


text_to_number = each_text(to_number, "number")


def number_to_text(x: Array) -> Array:
    return np.array([to_text(number).encode() or NULL for number in x.ravel().tolist()]).reshape(x.shape)


def same_value(a: Array, b: Array) -> Array:
    """Equality of two fields of unknown type: 1.50 is 1.5, but the code 007 is not 7."""
    codes = np.strings.isdigit(a) & np.strings.isdigit(b)
    return truth((a == b) | (~codes & (text_to_number(a) == text_to_number(b))), a, b)


def concat(*texts: Array) -> Array:
    def join(a: Array, b: Array) -> Array:
        joined = np.strings.add(a, b)
        return np.where(is_null(a) | is_null(b) | (np.strings.str_len(joined) > LONG_TEXT), NULL, joined)

    return functools.reduce(join, texts)


def like(pattern: str, ignore_case: bool) -> Callable[..., Array]:
    # Each piece between two % takes its first match for good, so matching never backtracks.
    first, *rest = (".".join(map(re.escape, piece.split("_"))) for piece in pattern.split("%"))
    expression = first + "".join(f"(?>.*?{piece})" for piece in rest[:-1]) + (f".*{rest[-1]}" if rest else "")
    compiled = re.compile(expression, re.DOTALL | (re.IGNORECASE if ignore_case else 0))
    return each_text(lambda text: compiled.fullmatch(text) is not None, "number")


def _round(x: Array, digits: Any = 0.0) -> Array:
    """Halves go away from zero, as in SQL."""
    scale = 10.0 ** np.trunc(digits)
    return np.trunc(x * scale + np.copysign(0.5, x)) / scale


def _substring(text: str, start: int, length: int = LONG_TEXT) -> str:
    begin = start - 1 if start > 0 else max(len(text) + start, 0) if start else 0
    return text[begin : begin + max(length, 0)]


class Function(NamedTuple):
    apply: Callable[..., Array]
    counts: range = range(1, 2)
    takes: FieldType = "number"
    gives: FieldType = "number"
    constants: type | None = None  # The type of the arguments after the first, if they must be literals.


def _on_text(function: Callable[..., Any], gives: FieldType, *counts: int, constants: Any = None) -> Function:
    return Function(each_text(function, gives), range(*counts or (1, 2)), "text", gives, constants)


_TWO, _MANY = range(2, 3), range(1, 101)
FUNCTIONS = {
    "ABS": Function(np.abs),
    "SIGN": Function(np.sign),
    "FLOOR": Function(np.floor),
    "CEIL": Function(np.ceil),
    "TRUNC": Function(np.trunc),
    "ROUND": Function(_round, range(1, 3)),
    "SQRT": Function(np.sqrt),
    "CBRT": Function(np.cbrt),
    "EXP": Function(finite(np.exp)),
    "LN": Function(finite(np.log)),
    "LOG": Function(finite(lambda base, x: np.log(x) / finite(np.log)(base)), _TWO),
    "LOG2": Function(finite(np.log2)),
    "LOG10": Function(finite(np.log10)),
    "LOG1P": Function(finite(np.log1p)),
    "POW": Function(finite(lambda x, y: np.power(x, y) + 0 * (x + y)), _TWO),  # NumPy has NaN ** 0 = 1.
    "MOD": Function(np.fmod, _TWO),
    "SIN": Function(np.sin),
    "COS": Function(np.cos),
    "TAN": Function(np.tan),
    "TANH": Function(np.tanh),
    "PI": Function(lambda: np.array(np.pi), range(1)),
    "LEAST": Function(lambda *x: functools.reduce(np.minimum, x), _MANY),
    "GREATEST": Function(lambda *x: functools.reduce(np.maximum, x), _MANY),
    "CONCAT": Function(concat, _MANY, "text", "text"),
    "LOWER": _on_text(str.lower, "text"),
    "UPPER": _on_text(str.upper, "text"),
    "TRIM": _on_text(str.strip, "text"),
    "LENGTH": _on_text(len, "number"),
    "LEFT": _on_text(lambda text, n: text[:n], "text", 2, 3, constants=int),
    "RIGHT": _on_text(lambda text, n: text[-n:] if n else "", "text", 2, 3, constants=int),
    "SUBSTRING": _on_text(_substring, "text", 2, 4, constants=int),
    "STARTS_WITH": _on_text(str.startswith, "number", 2, 3, constants=str),
    "ENDS_WITH": _on_text(str.endswith, "number", 2, 3, constants=str),
    "CONTAINS": _on_text(str.__contains__, "number", 2, 3, constants=str),
}
ALIASES = {
    "POWER": "POW",
    "CEILING": "CEIL",
    "SUBSTR": "SUBSTRING",
    "IFNULL": "COALESCE",
    "NVL": "COALESCE",
    "IIF": "IF",
}
NAMES = sorted([*FUNCTIONS, *ALIASES, "COALESCE", "IF", "NULLIF"])
