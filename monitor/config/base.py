"""What every section of the config is built from."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, WithJsonSchema, model_validator

from monitor.errors import suggest
from monitor.times import DAY, HOUR, MINUTE, SECOND

_UNITS = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY, "y": 365 * DAY}
_PART = r"(\d+(?:\.\d+)?) ?([smhdwy]) ?"


class KeyProblem(ValueError):
    """A fault at a key below the section that is being checked."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


class Section(BaseModel):
    """Refuses unknown keys. A key left empty takes its default."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in known:
                raise KeyProblem(str(key), f"unknown key. {suggest(str(key), known)}")
        return {key: value for key, value in given.items() if value is not None}


def parse_duration(given: object) -> int:
    """Microseconds in a text such as `90s` or `1h30m`."""
    text = str(given).strip()
    if text == "0":
        return 0
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError(
            f"{text!r} is not a length of time. Write a number and a unit: 90s, 10m, 24h, 7d, 2w."
        )
    total = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))
    if total > 200 * _UNITS["y"]:
        raise ValueError(f"{text!r} is too long. Use at most 200y.")
    return round(total)


Duration = Annotated[
    int,
    BeforeValidator(parse_duration),
    WithJsonSchema({"anyOf": [{"type": "string", "pattern": f"^(0|({_PART})+)$"}, {"const": 0}]}),
]
