"""A topic's newest records, or a file's first."""

from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from monitor.config.root import Config, Limits
from monitor.errors import MonitorError
from monitor.events import paths
from monitor.events.batch import Records
from monitor.events.records import RecordParser, open_registry
from monitor.events.table import Parsed
from monitor.events.values import Values
from monitor.sources.files.formats import read_chunks
from monitor.sources.files.rows import Chunk

EVERYTHING = [(paths.Origin.VALUE,)]
_FILE_SCALE = 5  # Some 200,000 rows.


@dataclass(frozen=True, eq=False)
class Sample:
    topics: Sequence[str]  # A file may stand for several.
    file: Path | None
    read: Callable[[Collection[paths.Path], bool], tuple[Parsed, bool]]
    """Takes the paths to follow, and whether gRPC is expected. Also tells if no record is left out."""

    @property
    def name(self) -> str:
        return str(self.file) if self.file else f"topic {self.topics[0]}"

    @property
    def short_name(self) -> str:
        return self.file.name if self.file else self.name


def sample_file(topics: Sequence[str], path: Path, limits: Limits) -> Sample:
    def read(wanted: Collection[paths.Path], _: bool) -> tuple[Parsed, bool]:
        try:
            with closing(read_chunks(path, wanted, limits, scale=_FILE_SCALE)) as chunks:
                first = next(chunks, Chunk(Values([]), np.zeros(0, int), {}))
                return first.parsed(topics[0], str(path)), next(chunks, None) is None
        except MonitorError as error:
            raise MonitorError(f"{path}: {error}") from None

    return Sample(topics, path, read)


def sample_topics(config: Config, topics: Sequence[str], limit: int) -> list[Sample]:
    from monitor.sources.kafka.sample import read_sample

    if config.kafka is None:
        raise MonitorError("the config has no `kafka` section. Add one, with `bootstrap_servers`.")
    registry = open_registry(config.schema_registry, config.limits)

    def read(records: Records, wanted: Collection[paths.Path], grpc: bool) -> tuple[Parsed, bool]:
        parsed = RecordParser(wanted, config.limits, registry, grpc).parse(records)
        return parsed, found[records.topic].whole

    found = read_sample(config.kafka, topics, limit)
    return [Sample([topic], None, partial(read, records)) for topic, records in found.items()]
