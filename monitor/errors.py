"""Failures that a user can mend. Commands print these as one message, without a traceback."""

import difflib
from collections.abc import Iterable


class MonitorError(Exception):
    """The text says what is wrong, where, and what to do."""


class ConfigError(MonitorError):
    """Names the file, the key and the fix."""


class StateError(MonitorError):
    """The state directory cannot be read or written."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The fix for a name that is not one of `known`."""
    names = list(known)
    if close := difflib.get_close_matches(word.lower(), names, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Use one of: {', '.join(names)}." if names else "None is defined."
