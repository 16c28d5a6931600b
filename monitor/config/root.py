"""The top level of the config file."""

from pathlib import Path

from pydantic import Field, field_validator, model_validator

from monitor.config.alerting import Alerting
from monitor.config.base import Duration, Section
from monitor.config.cluster import Cluster
from monitor.config.kafka import Kafka
from monitor.config.model import Model, refuse_repeats
from monitor.config.registry import SchemaRegistry
from monitor.times import MINUTE


class Limits(Section):
    record_bytes: int = Field(4 * 2**20, gt=0)
    """A larger record is set aside unread."""
    nesting: int = Field(64, gt=0, le=500)
    """A record that is nested deeper is set aside."""
    classes: int = Field(1000, ge=2, le=4000)
    """Classes of one model. Events of any further class are set aside."""
    segment_values: int = Field(100, gt=0, le=10_000)
    """Values kept apart in each segment; the rest fold into one."""
    series: int = Field(200_000, gt=0)
    """Past this, segments are left out of /metrics."""


def split_address(address: str) -> tuple[str, int]:
    host, colon, port = address.rpartition(":")
    if not (colon and port.isascii() and port.isdigit() and int(port) < 65536):
        raise ValueError(f"{address!r} is not an address. Write HOST:PORT, such as 127.0.0.1:9464.")
    return host.strip("[]") or "0.0.0.0", int(port)


class Config(Section):
    kafka: Kafka | None = None
    """Needed by everything but `replay`."""
    cluster: Cluster | None = None
    """Lets several identical `monitor run` processes share the work and stand in for each other."""
    schema_registry: SchemaRegistry | None = None
    """For Avro, Protobuf and JSON Schema records."""
    state_dir: Path = Path("state")
    """Where the checkpoint is kept, on a local disk that outlives the process."""
    listen: str = "127.0.0.1:9464"
    """The address of /metrics and the pages. They have no authentication."""
    max_staleness: Duration = Field(5 * MINUTE, gt=0)
    """Window gauges are withheld while a model's clock is further than this behind wall time."""
    alerting: Alerting = Field(default_factory=Alerting)
    """Who is told of alerts."""
    limits: Limits = Field(default_factory=lambda: Limits.model_validate({}))
    """What keeps memory and series bounded."""
    models: list[Model] = Field(min_length=1)
    """The models to monitor."""

    @field_validator("listen")
    @classmethod
    def _address(cls, address: str) -> str:
        split_address(address)
        return address

    @model_validator(mode="after")
    def _distinct(self) -> "Config":
        refuse_repeats("models", [model.name for model in self.models])
        return self
