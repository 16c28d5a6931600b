"""The syntax of paths, such as `output.probabilities[1]` or `$headers.ce_id | id`."""

import re
from dataclasses import dataclass
from enum import Enum

from monitor.errors import suggest


class _Symbol(Enum):
    __hash__ = object.__hash__  # Paths are keys in every batch, and Enum's own hash is slow.


class Origin(_Symbol):
    EVENT = ""  # The input's `root`, which by default is the whole value.
    VALUE = "$"
    KEY = "$key"
    HEADERS = "$headers"
    TOPIC = "$topic"
    INDEX = "$index"
    LINE = "$line"  # Of a file.


class Operator(_Symbol):
    EACH = "[*]"
    BASE64 = "base64()"
    CAPTURED = "captured()"
    CONNECT = "connect()"
    LOWER = "lower()"
    NUMBER = "number()"
    POSITIVE = "positive()"


@dataclass(frozen=True)
class Match:
    """The first object of an array that has this value under this key."""

    key: str
    value: str


@dataclass(frozen=True)
class Remove:
    """The text without this part, wherever it occurs."""

    text: str


Step = Origin | Operator | Match | Remove | str | int
Path = tuple[Step, ...]  # Starts with its origin.
Field = tuple[Path, ...]  # The first that has a value gives it.

MAX_STEPS = 64
_QUOTED = r""""[^"]*"|'[^']*'"""
_STEP = re.compile(
    rf"""\.remove\(\s*(?P<remove>{_QUOTED})\s*\)\s*"""
    rf"""|(?P<dot>\.)?\s*(?:(?P<key>{_QUOTED}|[^.\[\]|"'\s][^.\[\]|"]*)"""
    rf"""|\[\s*(?:(?P<index>-?[0-9]{{1,9}})|(?P<each>\*)|(?P<quoted>{_QUOTED})"""
    rf"""|(?P<name>[^=\[\]]+)=\s*(?P<value>{_QUOTED}|[^\[\]]+))\s*\])\s*"""
)
_CALLS = {operator.value: operator for operator in Operator}
_REMOVE = 'remove("text")'
_ORIGINS = {origin.value: origin for origin in Origin if origin.value}


def parse_field(text: str) -> Field:
    """Raises ValueError."""
    if len(text) > 1000:
        raise ValueError("the path is too long. Use at most 1,000 characters.")
    paths, rest = [], text.strip()
    while True:
        path, rest = _parse_path(rest)
        if not path or rest[:1] not in ("", "|"):
            where = f"at {rest[:20]!r}" if rest else "at its end"
            fix = 'Write keys with dots and positions in brackets, as in a.b[0]; quote a key like "a.b".'
            raise ValueError(f"the path {text!r} cannot be read {where}. {fix}")
        paths.append(path if isinstance(path[0], Origin) else (Origin.EVENT, *path))
        if not rest:
            return tuple(paths)
        rest = rest[1:].lstrip()


def _parse_path(text: str) -> tuple[Path, str]:
    steps: list[Step] = []
    while (found := _STEP.match(text)) and (not found["key"] or bool(found["dot"]) == bool(steps)):
        steps.append(_step(found, first=not steps))
        text = text[found.end() :]
    if len(steps) > MAX_STEPS:
        raise ValueError(f"the path is too long. Use at most {MAX_STEPS} steps.")
    return tuple(steps), text


def _step(found: re.Match[str], first: bool) -> Step:
    if found["remove"]:
        return Remove(found["remove"][1:-1])
    if found["index"]:
        return int(found["index"])
    if found["each"]:
        return Operator.EACH
    if found["name"]:
        return Match(_unquote(found["name"]), _unquote(found["value"]))
    key = (found["key"] or found["quoted"]).strip()
    if first and key.startswith("$"):
        if key not in _ORIGINS:
            raise ValueError(
                f"{key} is no part of a record. {suggest(key, _ORIGINS)} Quote a key of that name."
            )
        return _ORIGINS[key]
    if key.endswith("()") or key.startswith("remove("):
        if key not in _CALLS:
            raise ValueError(f"{key} is not a step of a path. {suggest(key, [*_CALLS, _REMOVE])}")
        return _CALLS[key]
    return _unquote(key)


def _unquote(text: str) -> str:
    text = text.strip()
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text


def quote(key: str) -> str:
    """The key as a step of a path."""
    plain = re.fullmatch(r"""[^.\[\]|"'$\s]([^.\[\]|"]*[^.\[\]|"\s])?""", key) and "(" not in key
    return key if plain else f"'{key}'" if '"' in key else f'"{key}"'


def spell(path: Path) -> str:
    """The path as it is written; a flattened table names a column so."""
    text = ""
    for step in path:
        if isinstance(step, Origin):
            text = "" if step is Origin.VALUE else step.value
        elif isinstance(step, int | Match) or step is Operator.EACH:
            inside = f"{step.key}={step.value}" if isinstance(step, Match) else step
            text += "[*]" if step is Operator.EACH else f"[{inside}]"
        elif isinstance(step, Remove):
            text += f".remove({step.text!r})"
        else:
            text += ("." if text else "") + (step if isinstance(step, str) else step.value)
    return text


def rooted(field: Field, root: Field) -> Field:
    """The paths from the record on, for an event that is at `root`. Raises ValueError."""
    paths = [
        (*start, *path[1:]) for path in field for start in (root if path[0] is Origin.EVENT else [path[:1]])
    ]
    if any(path.count(Operator.EACH) > 1 for path in paths):
        raise ValueError("has two [*], counting one in `root`. Use one; `$.` starts from the whole record.")
    return tuple(dict.fromkeys(paths))


def array_of(path: Path) -> Path | None:
    """The path up to its `[*]`, if it has one."""
    return path[: path.index(Operator.EACH)] if Operator.EACH in path else None
