"""Who is told of alerts."""

from pydantic import Field

from monitor.config.base import Section


class Alerting(Section):
    alertmanagers: list[str] = Field(default_factory=list)
    webhooks: list[str] = Field(default_factory=list)
