"""How a model is compared with its baseline."""

from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationInfo, field_validator

from monitor.config.base import Duration, Section
from monitor.times import MINUTE


class Drift(Section):
    baseline: Duration | None = None
    """How long to learn before the baseline is frozen. By default 7 days, then longer while all is well."""
    since: datetime | None = None
    """Learn from this date instead of from the first pairs. This is how to accept a new normal."""
    reference: Path | None = None
    """A file of test-set predictions and labels: the baseline until one is learned from live pairs."""
    false_pages_per_month: float = Field(0.1, gt=0, le=100)
    """How often a healthy model may page. Less is slower."""
    watch: list[str] | None = None
    """The metrics and outcomes that page. By default the task's main metrics."""

    @field_validator("baseline")
    @classmethod
    def _long_enough(cls, length: int | None) -> int | None:
        if length is not None and length < MINUTE:
            raise ValueError("is too short to learn anything. Use at least 1m; a week is better.")
        return length

    @field_validator("since", mode="before", json_schema_input_type=str | None)
    @classmethod
    def _a_date(cls, given: Any) -> Any:
        """Left to itself, pydantic would read 20260301 as seconds since 1970."""
        if isinstance(given, datetime):
            return given
        try:
            return datetime.fromisoformat(str(given).strip())
        except ValueError:
            raise ValueError(f"{given!r} is not a date. Write 2026-03-01 or 2026-03-01T14:00Z.") from None

    @field_validator("reference")
    @classmethod
    def _beside_the_config(cls, path: Path, info: ValidationInfo) -> Path:
        path = (Path((info.context or {}).get("folder", "")) / path.expanduser()).absolute()
        if not path.is_file():
            raise ValueError(f"there is no file {path}. Give its path from the config's folder.")
        return path

    @field_validator("watch", mode="before", json_schema_input_type=list[str] | str | None)
    @classmethod
    def _one_name(cls, given: Any) -> Any:
        if given == []:
            raise ValueError("lists nothing, so nothing would page. Remove it, or write `drift: false`.")
        return [given] if isinstance(given, str) else given
