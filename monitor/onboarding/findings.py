"""What a check has to say."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["ok", "note", "problem"]  # A problem leaves a model empty, or its figures misleading.
    text: str


def shown(value: bytes | str) -> str:
    """A value from an event, fit for a terminal."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else value
    return repr(text if len(text) <= 60 else f"{text[:57]}...")
