"""Which definition of each model the cluster is counting. Only the merger writes this."""

from dataclasses import dataclass

from monitor.cluster import wire
from monitor.cluster.shard_model import definition
from monitor.cluster.table import Table
from monitor.config.root import Config
from monitor.state.codec import digest

KEY = "plan"


@dataclass(frozen=True)
class Plan:
    """A model gets a new number whenever it starts afresh, so nothing from an earlier life counts."""

    serial: int  # The highest number given so far. Each is the wall time of its giving, or just after.
    definitions: dict[str, str]
    numbers: dict[str, int]
    topic_ids: list[str]

    @classmethod
    def read(cls, marks: Table) -> "Plan | None":
        return cls(**saved) if (saved := marks.get(KEY)) else None

    def revised(self, wanted: dict[str, str], now: int) -> "Plan":
        serial, numbers = self.serial, {}
        for name, meaning in wanted.items():
            if self.definitions.get(name) == meaning:
                numbers[name] = self.numbers[name]
            else:
                numbers[name] = serial = max(serial + 1, now)
        return Plan(serial, wanted, numbers, self.topic_ids)

    def differences(self, other: dict[str, str]) -> list[str]:
        return sorted({name for name, _ in self.definitions.items() ^ other.items()})


def definitions(config: Config) -> dict[str, str]:
    return {model.name: definition(model) for model in config.models}


def terms(config: Config) -> str:
    """All that members must agree on to share the work."""
    lateness = {model.name: model.labels.lateness for model in config.models}
    limits = config.limits.model_dump(include={"record_bytes", "nesting", "classes"})
    return digest(
        [wire.FORMAT, config.cluster and config.cluster.shards, definitions(config), lateness, limits]
    )


def settings(config: Config) -> str:
    """What only the merger uses. Members may differ in it, but then a failover changes the alerts."""
    parts = {"models", "limits", "max_staleness"}
    targets = len(config.alerting.alertmanagers), len(config.alerting.webhooks), config.alerting.labels
    return digest([config.model_dump(mode="json", include=parts, exclude_defaults=True), targets])
