"""Records on their way from a Kafka client to the decoder: in columns, with no object for each."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, Protocol

import numpy as np

from monitor.columns import Array
from monitor.events.batch import Headers


class Block(Protocol):
    """Consecutive records of one partition, as a client got them."""

    def __len__(self) -> int: ...
    @property
    def size(self) -> int:
        """In bytes."""

    def offset(self, row: int) -> int: ...
    def values(self, rows: slice) -> Sequence[bytes | None]: ...
    def keys(self, rows: slice) -> Sequence[bytes | None]: ...
    def headers(self, rows: slice) -> Sequence[Headers]: ...
    def milliseconds(self, rows: slice) -> Sequence[int]: ...


class _Run(NamedTuple):
    block: Block
    start: int
    end: int


class Messages:
    """Runs of records from any blocks, one after another. It never changes."""

    def __init__(self, runs: Iterable[_Run] = ()) -> None:
        self._runs = [run for run in runs if run.start < run.end]
        self._edges = list(accumulate((end - start for _, start, end in self._runs), initial=0))

    @classmethod
    def of(cls, block: Block) -> "Messages":
        return cls([_Run(block, 0, len(block))])

    @classmethod
    def joined(cls, parts: Iterable["Messages"]) -> "Messages":
        return cls(run for part in parts for run in part._runs)

    def __len__(self) -> int:
        return self._edges[-1]

    def __getitem__(self, rows: slice) -> "Messages":
        low, high, _ = rows.indices(len(self))
        touched = range(bisect_right(self._edges, low) - 1, bisect_left(self._edges, high))
        return Messages(
            _Run(block, max(start, start + low - edge), min(end, start + high - edge))
            for (block, start, end), edge in ((self._runs[i], self._edges[i]) for i in touched)
        )

    @cached_property
    def size(self) -> int:
        """In bytes, if the records of a block are alike."""
        return sum(block.size * (end - start) // len(block) for block, start, end in self._runs)

    def offset(self, row: int) -> int:
        block, start, _ = self._runs[i := bisect_right(self._edges, row) - 1]
        return block.offset(start + row - self._edges[i])

    def before(self, offset: int) -> int:
        """How many have a lower offset, if all are of one partition."""
        return bisect_left(range(len(self)), offset, key=self.offset)

    def _blocks(self) -> Iterator[tuple[Block, slice]]:
        return ((block, slice(start, end)) for block, start, end in self._runs)

    def values(self) -> list[bytes | None]:
        return _chained(block.values(rows) for block, rows in self._blocks())

    def keys(self) -> list[bytes | None]:
        return _chained(block.keys(rows) for block, rows in self._blocks())

    def headers(self) -> list[Headers]:
        return _chained(block.headers(rows) for block, rows in self._blocks())

    def milliseconds(self) -> list[int]:
        return _chained(block.milliseconds(rows) for block, rows in self._blocks())


NO_MESSAGES = Messages()


def _chained(parts: Iterable[Sequence[Any]]) -> list[Any]:
    whole: list[Any] = []
    for part in parts:
        whole += part
    return whole


class KafkaRecords:
    """As the decoder takes them."""

    def __init__(self, topic: str, messages: Messages) -> None:
        self.topic, self.messages = topic, messages

    @cached_property
    def values(self) -> list[bytes | None]:
        return self.messages.values()

    @cached_property
    def keys(self) -> list[bytes | None]:
        return self.messages.keys()

    @cached_property
    def headers(self) -> list[Headers]:
        return self.messages.headers()

    @cached_property
    def times(self) -> Array:
        times = np.array(self.messages.milliseconds(), np.int64)
        return np.where((times >= 0) & (times < 2**48), times * 1000, -1)
