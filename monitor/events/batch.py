"""What goes into the decoder, and what comes out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from monitor.columns import Array, Columns
from monitor.errors import MonitorError
from monitor.times import FOREVER

Kind = Literal["prediction", "label"]
Headers = Sequence[tuple[str, bytes | None]]

NO_TIME = -FOREVER  # Other negative times are before 1970.


class RegistryUnavailable(MonitorError):
    """A schema could not be fetched. The records may be sound, so decode them again later."""


class Records(Protocol):
    """Records of one topic, each partition's in order. Every column but `values` is made on first use."""

    @property
    def topic(self) -> str: ...
    @property
    def values(self) -> Sequence[bytes | None]: ...
    @property
    def keys(self) -> Sequence[bytes | None]: ...
    @property
    def headers(self) -> Sequence[Headers]: ...
    @property
    def times(self) -> Array:
        """The broker's timestamp of each record, in microseconds; negative where it has none."""


@dataclass
class Batch:
    """One model's valid events, in the order read.

    Both kinds have these columns:
      key, key2       uint64: the two halves of the id's XXH3-128 hash
      time            int64 microseconds
      record          int64: the position of the event's record in its `Records`
      number:<field>  and `text:<field>`: what the model's formulas read, from the side that has the field
    Predictions add:
      primary         bool
      prediction      float64 (binary: 1 or 0); multiclass: the class as folded text
      score           binary only
      p:<class>       multiclass only, by folded class; all NaN in a row that has no sound probabilities;
                      in any other row, NaN and an absent column mean 0
      segment:<name>  text, also for `version` and `variant`
      feature:<name>  where the value is a number, and `category:<name>`, text, where it is anything else
    Labels add:
      label           as `prediction`
      segment:<name>  for a segment that is mapped under `labels.fields`
    """

    predictions: Columns = field(default_factory=dict)
    labels: Columns = field(default_factory=dict)
    invalid: Counter[tuple[Kind, str]] = field(default_factory=Counter)  # By kind and reason.
    spellings: dict[tuple[Kind, bytes], str] = field(default_factory=dict)  # Folded class: as written.


@dataclass(frozen=True)
class Rejection:
    """A record, or an event in it, that could not be used."""

    record: int
    reason: str  # One of a small fixed set, fit for a label.
    detail: str  # For a log line: names the field and never quotes the payload.
    model: str | None = None  # None: no model could read it.
    kind: Kind | None = None


@dataclass
class Decoded:
    batches: dict[str, Batch]  # By model; a model with nothing to hear is left out.
    rejections: list[Rejection]
    unrouted: Counter[str]  # Sound records that were for no model, by reason.
    times: Array  # The time of an event in each record, or NO_TIME.
