"""Several processes as one monitor."""

from pydantic import Field, field_validator, model_validator

from monitor.config.alerting import check_url
from monitor.config.base import Duration, KeyProblem, Section
from monitor.times import DAY, SECOND


class Cluster(Section):
    shards: int = Field(ge=1, le=256)
    """Into how many parts the join is cut: at least the most members that you will run. It cannot change."""
    interval: Duration = Field(5 * SECOND, ge=SECOND // 10)
    """How often members hand on their work. Figures are up to two of these old."""
    session_timeout: Duration = Field(30 * SECOND, ge=SECOND)
    """A member that is silent for this long loses its work to the others."""
    longest_outage: Duration = 7 * DAY
    """How long the whole cluster may be down or behind and lose nothing. It adds to the log's retention."""
    replication: int | None = Field(None, ge=1, le=32)
    """Copies of the internal topics. By default 3, or as many as there are brokers."""
    advertise: str | None = None
    """The URL at which the other members reach this one's pages. By default its own address and port."""

    @field_validator("advertise")
    @classmethod
    def _url(cls, url: str) -> str:
        return check_url(url).rstrip("/")

    @model_validator(mode="after")
    def _in_proportion(self) -> "Cluster":
        if self.session_timeout < 3 * self.interval:
            fix = "Lengthen it, or shorten `interval`."
            raise KeyProblem("session_timeout", f"must be at least three times `interval`. {fix}")
        return self
