"""A syntax tree becomes a function of columns. Each field takes its type from how the formula uses it."""

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlglot import exp

from monitor.columns import Array
from monitor.events.classes import fold_class
from monitor.events.formula import BUILT_IN, FieldType
from monitor.events.scalars import to_bytes, to_number
from monitor.events.sql import functions as fn
from monitor.events.sql.grammar import parse

Run = Callable[[Mapping[str, Array]], Array]

_ON_NUMBERS: dict[type, Callable[..., Array]] = {
    exp.Add: np.add,
    exp.Sub: np.subtract,
    exp.Mul: np.multiply,
    exp.Div: fn.finite(np.divide),
    exp.Mod: np.fmod,
    exp.Neg: np.negative,
    exp.And: fn.both,
    exp.Or: fn.either,
    exp.Not: fn.negate,
}
_ORDERS: dict[type, Any] = {
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
}
_fold = fn.each_text(lambda text: fold_class(text).decode(), "text")


class Term(NamedTuple):
    """A part of a formula. It is built once the part around it has settled which type to ask for."""

    type: FieldType | None  # None: either, as for a field.
    build: Callable[[FieldType], Run]
    folded: bool = False
    constant: bool = False


def compile_formula(
    text: str, fixed: Mapping[str, FieldType], folded: frozenset[str]
) -> tuple[Run, dict[str, FieldType], list[str]]:
    """The function, the type of each field that it reads, and the fields without which it has no value."""
    compiler = _Compiler(text, fixed, folded)
    term = compiler.term(parse(text))
    if term.type == "text" and not term.folded:
        raise ValueError("the formula gives text. Make it give a number, or true or false.")
    run = term.build("number")
    return run, compiler.inputs, [name for name in compiler.unguarded if name not in compiler.tested]


def _call(function: Callable[..., Array], *operands: Run) -> Run:
    return lambda fields: function(*[operand(fields) for operand in operands])


def _convert(run: Run, have: FieldType, want: FieldType) -> Run:
    return run if have == want else _call(fn.text_to_number if want == "number" else fn.number_to_text, run)


def _typed(type_: FieldType, run: Run) -> Term:
    return Term(type_, lambda want: _convert(run, type_, want))


def _number(function: Callable[..., Array], *terms: Term) -> Term:
    return _typed("number", _call(function, *[term.build("number") for term in terms]))


def _literal(value: str | float | None) -> Term:
    def build(want: FieldType) -> Run:
        if want == "number":
            constant = np.array(to_number(value))
            if isinstance(value, str) and math.isnan(constant):
                fix = "Use a number; in a binary model, prediction and label are 1 or 0."
                raise ValueError(f"the text {value!r} stands where a number belongs. {fix}")
        elif isinstance(value, str):
            constant = np.array(to_bytes(value))
        else:
            constant = fn.number_to_text(np.array(to_number(value)))
        return lambda _: constant

    return Term(
        None if value is None else "text" if isinstance(value, str) else "number", build, constant=True
    )


def _compare(compare: Callable[[Any, Any], Any], left: Term, right: Term) -> Term:
    types, equality = {left.type, right.type}, compare is operator.eq
    if equality and (left.folded or right.folded):
        runs = [t.build("text") if t.folded else _folded(t) for t in (left, right)]
    elif equality and types == {None}:
        return _typed("number", _call(fn.same_value, left.build("text"), right.build("text")))
    else:
        type_: FieldType = "text" if "text" in types and "number" not in types else "number"
        runs = [left.build(type_), right.build(type_)]
    return _typed("number", _call(lambda a, b: fn.truth(compare(a, b), a, b), *runs))


def _folded(term: Term) -> Run:
    run = _call(_fold, term.build("text"))
    if not term.constant:
        return run
    constant = run({})
    return lambda _: constant


def _among(term: Term, options: Sequence[Term]) -> Term:
    """IN. The term is evaluated once, however many the options."""
    if not options or not all(option.constant and option.type == options[0].type for option in options):
        if not 0 < len(options) <= 8 or (term.type is not None and not term.folded and len(options) > 3):
            raise ValueError("IN takes a list of numbers or a list of texts. Use one of those, or OR.")
        equal = [_compare(operator.eq, term, option) for option in options]
        return _number(lambda *x: functools.reduce(fn.either, x), *equal)
    type_: FieldType = "number" if "number" in (term.type, options[0].type) and not term.folded else "text"
    values = np.array([(_folded(option) if term.folded else option.build(type_))({}) for option in options])
    return _typed("number", _call(lambda x: fn.truth(np.isin(x, values), x), term.build(type_)))


def _choice(choose: Callable[..., Array], conditions: Sequence[Term], values: Sequence[Term]) -> Term:
    """A term whose value is one of `values`."""
    tests = [condition.build("number") for condition in conditions]
    types, folded = {value.type for value in values}, any(value.folded for value in values)

    def build(want: FieldType) -> Run:
        fold = folded and want == "text"
        return _call(
            choose, *tests, *[_folded(v) if fold and not v.folded else v.build(want) for v in values]
        )

    return Term("text" if "text" in types else "number" if "number" in types else None, build, folded)


def _case(conditions: Sequence[Term], values: Sequence[Term], otherwise: Term) -> Term:
    def choose(*operands: Array) -> Array:
        result = operands[-1]
        for i in reversed(range(len(conditions))):
            result = np.where(fn.is_true(operands[i]), operands[len(conditions) + i], result)
        return result

    return _choice(choose, conditions, [*values, otherwise])


class _Compiler:
    def __init__(self, text: str, fixed: Mapping[str, FieldType], folded: frozenset[str]) -> None:
        self.text, self.fixed, self.folded = text, fixed, folded
        self.inputs: dict[str, FieldType] = {}
        self.unguarded: dict[str, None] = {}
        self.tested: set[str] = set()  # By IS NULL: the formula says itself what their absence means.
        self.reads = 0

    def term(self, node: exp.Expr) -> Term:
        if type(node) in _ON_NUMBERS:
            if isinstance(node, exp.Neg) and node.is_number:
                return _literal(to_number(node.to_py()))
            operands = [node.this, node.expression] if isinstance(node, exp.Binary) else [node.this]
            return _number(_ON_NUMBERS[type(node)], *map(self.term, operands))
        if type(node) in _ORDERS:
            return _compare(_ORDERS[type(node)], self.term(node.this), self.term(node.expression))
        term = self._other(node)
        return _number(fn.negate, term) if node.args.get("negate") or isinstance(node, exp.NEQ) else term

    def _other(self, node: exp.Expr) -> Term:
        match node:
            case exp.Paren():
                return self.term(node.this)
            case exp.Null():
                return _literal(None)
            case exp.Boolean():
                return _literal(float(node.this))
            case exp.Literal() if node.is_string or not math.isnan(to_number(node.this)):
                return _literal(node.this if node.is_string else to_number(node.this))
            case exp.Column() if all(isinstance(part, exp.Identifier) for part in node.parts):
                return self._field(node)
            case exp.EQ() | exp.NEQ():
                return _compare(operator.eq, self.term(node.this), self._compared(node.expression))
            case exp.In() if node.expressions:
                return _among(self.term(node.this), [self._compared(option) for option in node.expressions])
            case exp.Between() if not node.args.get("symmetric"):
                value, low, high = (self.term(node.args[part]) for part in ("this", "low", "high"))
                return _number(fn.both, _compare(operator.ge, value, low), _compare(operator.le, value, high))
            case exp.Is() if isinstance(node.expression, exp.Null | exp.Boolean):
                return self._is(node)
            case exp.Like() | exp.ILike() if node.expression.is_string:
                value = self.term(node.this)
                matches = fn.like(node.expression.this, value.folded or isinstance(node, exp.ILike))
                return _typed("number", _call(matches, value.build("text")))
            case exp.DPipe():
                return self._function("CONCAT", [node.this, node.expression])
            case exp.Case() if node.args["ifs"]:
                return self._case(node)
            case exp.Cast():
                return self._cast(node)
            case exp.Anonymous():
                return self._function(node.name.upper(), node.expressions)
        fix = (
            "Use fields, numbers, 'text', operators, CASE and functions, with an operator between two values."
        )
        raise ValueError(f"the formula is not an expression over one event. {fix}")

    def _field(self, node: exp.Column) -> Term:
        name = ".".join(part.name for part in node.parts)
        name = name.lower() if name.lower() in BUILT_IN else name
        if not name:
            raise ValueError("a field's name is empty. For empty text, write ''.")
        if not any(map(_guards, _ancestors(node))):
            self.unguarded[name] = None

        def build(want: FieldType) -> Run:
            self.reads += 1
            if self.reads > 2000:  # BETWEEN and the like read their operand twice, and can be nested.
                raise ValueError("the formula is too large. Simplify it.")
            if self.inputs.get(name) != "text":  # Text can be read as a number, but not the other way round.
                self.inputs[name] = self.fixed.get(name, want)
            return lambda fields: _read(fields[name], want)

        return Term(self.fixed.get(name), build, name in self.folded)

    def _compared(self, node: exp.Expr) -> Term:
        if isinstance(node, exp.Column) and f'"{node.name}"' in self.text:
            fix = f"Write '{node.name}' for the text, or `{node.name}` for the field."
            raise ValueError(f'"{node.name}" in double quotes could be a text or a field. {fix}')
        return self.term(node)

    def _is(self, node: exp.Is) -> Term:
        value = self.term(node.this)
        if isinstance(node.expression, exp.Boolean):
            test = fn.is_true if node.expression.this else lambda x: x == 0
            return _number(lambda x: test(x) * 1.0, value)
        self.tested.update(self._names(node.this))
        return _typed("number", _call(lambda x: fn.is_null(x) * 1.0, value.build(value.type or "text")))

    def _names(self, node: exp.Expr) -> list[str]:
        names = (".".join(part.name for part in column.parts) for column in node.find_all(exp.Column))
        return [name.lower() if name.lower() in BUILT_IN else name for name in names]

    def _case(self, node: exp.Case) -> Term:
        subject = self.term(node.this) if node.this else None
        branches = node.args["ifs"]
        if not all(branch.this and branch.args.get("true") for branch in branches):
            raise ValueError("a CASE is incomplete. Write CASE WHEN condition THEN value ELSE value END.")
        conditions = [
            _compare(operator.eq, subject, self._compared(branch.this)) if subject else self.term(branch.this)
            for branch in branches
        ]
        otherwise = self.term(node.args.get("default") or exp.Null())
        return _case(conditions, [self.term(branch.args["true"]) for branch in branches], otherwise)

    def _cast(self, node: exp.Cast) -> Term:
        value, to = self.term(node.this), node.to
        if to.is_type(*exp.DataType.TEXT_TYPES):
            return _typed("text", value.build("text"))
        if to.is_type("boolean"):
            return _number(lambda x: fn.truth(x != 0, x), value)
        if to.is_type(*exp.DataType.INTEGER_TYPES):
            return _number(np.trunc, value)
        if to.is_type(*exp.DataType.REAL_TYPES):
            return _typed("number", value.build("number"))
        raise ValueError("CAST knows DOUBLE, INTEGER, BOOLEAN and TEXT. Use one of them.")

    def _function(self, name: str, nodes: list[exp.Expr]) -> Term:
        name, terms = fn.ALIASES.get(name, name), [self.term(node) for node in nodes]
        if name == "COALESCE" and terms:
            return _choice(fn.coalesce, [], terms)
        if name == "IF" and len(terms) in (2, 3):
            return _case(terms[:1], terms[1:2], terms[2] if terms[2:] else _literal(None))
        if name == "NULLIF" and len(terms) == 2:
            return _case([_compare(operator.eq, *terms)], [_literal(None)], terms[0])
        if name == "LOG" and len(terms) == 1:
            raise ValueError("databases differ on the base of LOG(x). Write LN(x), LOG10(x) or LOG(base, x).")
        function = fn.FUNCTIONS.get(name)
        if function is None or len(terms) not in function.counts:
            raise ValueError(f"{name}() cannot take {len(terms)} arguments. See docs/formulas.md.")
        if function.constants is None:
            return _typed(function.gives, _call(function.apply, *[t.build(function.takes) for t in terms]))
        if not all(node.is_int if function.constants is int else node.is_string for node in nodes[1:]):
            kind = "whole numbers" if function.constants is int else "a 'text'"
            raise ValueError(f"after its first argument, {name}() takes only {kind}. Write that in place.")
        constants = [node.to_py() for node in nodes[1:]]
        return _typed(function.gives, _call(lambda x: function.apply(x, *constants), terms[0].build("text")))


def _ancestors(node: exp.Expr) -> list[exp.Expr]:
    return [node.parent, *_ancestors(node.parent)] if node.parent else []


def _guards(node: exp.Expr) -> bool:
    name = node.name.upper() if isinstance(node, exp.Anonymous) else ""
    return isinstance(node, exp.Is) or fn.ALIASES.get(name, name) == "COALESCE"


def _read(column: Array, want: FieldType) -> Array:
    if column.dtype.kind != "S":
        return column if want == "number" else fn.number_to_text(column)
    return fn.text_to_number(column) if want == "number" else np.where(column == b"", fn.NULL, column)
