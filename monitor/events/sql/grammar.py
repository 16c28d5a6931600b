"""Text becomes a syntax tree. Only the words that formulas need are reserved, so `order` is a field."""

import itertools
import re

from sqlglot import exp, parser, tokens
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokens import Token, TokenType  # type: ignore[attr-defined]

from monitor.errors import suggest
from monitor.events.sql.functions import NAMES

MAX_LENGTH = 20_000
MAX_NESTING = 20  # Of brackets and CASE.
MAX_DEPTH = 150  # Of the tree: a sum of many terms is deep.

_OPERATORS = "AND OR NOT IN IS BETWEEN LIKE ILIKE CASE WHEN THEN ELSE"
_WORDS = f"{_OPERATORS} END NULL TRUE FALSE AS DISTINCT FROM"
_TYPES = "INT INTEGER BIGINT SMALLINT FLOAT DOUBLE REAL DECIMAL NUMERIC BOOL BOOLEAN TEXT VARCHAR STRING"
_RESERVED = {*_WORDS.split(), *_TYPES.split(), "DOUBLE PRECISION", "==", "!=", "<>", "<=", ">=", "||", "::"}
_CALLS = {*NAMES, *_OPERATORS.split(), "CAST", "TRY_CAST", "FROM"}
_HINTS = {
    "^": "Write a power as POW(x, 2).",
    "[": "Give the path a name under `fields`, and use that name.",
    "&": "Write AND.",
    "|": "Write OR.",
    "!": "Write NOT.",
}


class _Formulas(Dialect):
    class Tokenizer(tokens.Tokenizer):
        IDENTIFIERS = ['"', "`"]  # noqa: RUF012
        KEYWORDS = {word: kind for word, kind in tokens.Tokenizer.KEYWORDS.items() if word in _RESERVED}  # noqa: RUF012

    class Parser(parser.Parser):
        # Functions stay as they were written, in place of being rewritten for some database.
        FUNCTIONS = {}  # noqa: RUF012
        FUNCTION_PARSERS = {name: parser.Parser.FUNCTION_PARSERS[name] for name in ("CAST", "TRY_CAST")}  # noqa: RUF012
        NO_PAREN_FUNCTION_PARSERS = {"CASE": parser.Parser.NO_PAREN_FUNCTION_PARSERS["CASE"]}  # noqa: RUF012


def parse(text: str) -> exp.Expr:
    """Raises ValueError."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"the formula is too long. Use at most {MAX_LENGTH:,} characters.")
    dialect = _Formulas()
    try:
        words = dialect.tokenize(text)
    except SqlglotError:
        raise ValueError("a quote or comment is not closed. Close it.") from None
    _check_words(text, words)
    try:
        (tree,) = dialect.parser().parse(words, text)
    except ParseError as error:
        near = (error.errors[0].get("highlight") if error.errors else None) or text[-20:]
        fix = "Write a SQL expression, such as CASE WHEN score < 0.02 THEN 3 ELSE 0 END."
        raise ValueError(f"the formula cannot be read at {near!r}. {fix}") from None
    except RecursionError:
        tree = None
    if tree is None or _depth(tree) > MAX_DEPTH:
        raise ValueError("the formula is nested too deeply. Simplify it.")
    return tree


def _check_words(text: str, words: list[Token]) -> None:
    """Refuses what the parser would misread, or take long over."""
    if not words:
        raise ValueError("the formula is empty. Write a number or a SQL expression.")
    if re.search(r"--[\w(.]", re.sub(r"'[^']*'", "", text)):
        raise ValueError("`--` starts a comment. Put a space between two minus signs, or after the `--`.")
    nesting = 0
    for word, after in itertools.zip_longest(words, words[1:]):
        kind, name = word.token_type, word.text.upper()
        if kind in (TokenType.STRING, TokenType.IDENTIFIER, TokenType.NUMBER):
            continue
        nesting += (name in ("(", "CASE")) - (name in (")", "END"))
        if nesting > MAX_NESTING:
            raise ValueError(f"the formula is nested too deeply. Use at most {MAX_NESTING} levels.")
        following = after.token_type if after else None
        if kind == following == TokenType.STAR:
            raise ValueError(f"`**` is not SQL. {_HINTS['^']}")
        if not re.fullmatch(r"[\w $]+|[-+*/%(),.=<>]|[=!<>]=|<>|\|\||::", name):
            raise ValueError(f"`{word.text}` has no meaning in a formula. {_HINTS.get(name, 'Remove it.')}")
        if following == TokenType.L_PAREN and name[0].isalpha() and name not in _CALLS:
            fix = suggest(name, map(str.lower, NAMES))
            raise ValueError(f"{name}() is not a function of formulas, which see one event at a time. {fix}")


def _depth(tree: exp.Expr) -> int:
    depth, level = 0, [tree]
    while level:
        depth, level = depth + 1, [child for node in level for child in node.iter_expressions()]
    return depth
