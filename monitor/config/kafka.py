"""How to reach the brokers."""

from typing import Any

from pydantic import Field

from monitor.config.base import Section


class Kafka(Section):
    bootstrap_servers: str | list[str]
    group: str = "model-monitor"
    options: dict[str, Any] = Field(default_factory=dict)
    """Passed to the client."""
