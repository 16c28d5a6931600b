"""How a model is compared with its baseline."""

from datetime import datetime
from pathlib import Path

from pydantic import Field

from monitor.config.base import Duration, Section


class Drift(Section):
    baseline: Duration | None = None
    """How long to learn before the baseline is frozen."""
    since: datetime | None = None
    """Learn from this date instead of from the first pairs."""
    reference: Path | None = None
    """A file of test-set predictions and labels."""
    false_pages_per_month: float = Field(0.1, gt=0)
    watch: list[str] | None = None
    """The metrics and outcomes that page."""
