"""Families of series, each declared once. The exporter, dashboards and docs read `FAMILIES`."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

Labels = tuple[tuple[str, str], ...]
Unit = Literal["ratio", "count", "bytes", "seconds", "timestamp", "outcome", "number"]

FAMILIES: dict[str, "Family"] = {}


@dataclass(frozen=True, eq=False)
class Family:
    name: str
    help: str
    labels: tuple[str, ...] = ()  # Beside `model`.
    unit: Unit = "number"

    def __post_init__(self) -> None:
        FAMILIES[self.name] = self

    @property
    def type(self) -> str:
        return "counter" if self.name.endswith("_total") else "gauge"

    def of(self, rows: Iterable[tuple[Sequence[str], float]]) -> "Samples":
        """From pairs of label values, in the order of `labels`, and a number."""
        given = list(rows)
        labels = [tuple(zip(self.labels, names, strict=True)) for names, _ in given]
        return Samples(self, labels, [float(value) for _, value in given])

    def one(self, value: float) -> "Samples":
        return self.of([((), value)])


@dataclass(frozen=True)
class Samples:
    """Some of one model's series in one family. A value that is not finite is absent."""

    family: Family
    labels: Sequence[Labels]
    values: Sequence[float]

    def __iter__(self) -> Iterator[tuple[Labels, float]]:
        return ((k, v) for k, v in zip(self.labels, self.values, strict=True) if math.isfinite(v))
