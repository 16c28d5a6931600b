"""Which panels a config's models can fill."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import get_args

from monitor.config.model import Model, Task
from monitor.config.root import Config
from monitor.metrics.registry import METRICS, Metric


@dataclass(frozen=True)
class Needs:
    config: Config | None  # None: any model may come.
    task: str | None = None

    def of_task(self, task: str) -> "Needs":
        return replace(self, task=task)

    def some(self, test: Callable[[Model], object]) -> bool:
        return not self.config or any(test(m) for m in self.config.models if self.task in (None, m.task))

    @property
    def tasks(self) -> list[str]:
        return [task for task in get_args(Task) if self.of_task(task).some(lambda _: True)]

    def outcomes(self, part: str = "value") -> bool:
        return self.some(lambda model: any(part in outcome.parts for outcome in model.outcomes))

    @property
    def drift(self) -> bool:
        return self.some(lambda model: model.drift)

    @property
    def metrics(self) -> list[Metric]:
        """Those that judge the task's predictions against labels."""
        kinds = {self.task, "ordered"} if self.task == "multiclass" else {self.task}

        def has(metric: Metric) -> bool:
            return self.some(lambda model: metric.applies_to(model) and metric.is_seen(model))

        judging = [m for m in METRICS.values() if m.samples == "pairs" and m.unit != "count"]
        return [metric for metric in judging if kinds.intersection(metric.tasks) and has(metric)]
