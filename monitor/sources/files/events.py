"""One file's events, decoded for the models that read it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from monitor.columns import Array, length
from monitor.config.root import Limits
from monitor.errors import MonitorError
from monitor.events.batch import Decoded
from monitor.events.mapping import Reading
from monitor.events.topic import UNROUTED, Topic
from monitor.sources.files.formats import read_chunks
from monitor.sources.files.rows import Rows


def decode_file(
    path: Path,
    topic: str,
    readings: Sequence[Reading],
    limits: Limits,
    progress: Callable[[float], None] = lambda _: None,
) -> Iterator[tuple[Decoded, Array]]:
    """Each chunk, with its records' lines. A file with records but no usable event is an error."""
    reader = Topic(readings, limits)
    used, columns = False, ""
    reasons: Counter[str] = Counter()
    lines: dict[str, int] = {}
    try:
        for chunk in read_chunks(path, reader.paths, limits, progress):
            decoded = reader.read(chunk.parsed(topic, str(path)))
            used = used or any(length(b.predictions) or length(b.labels) for b in decoded.batches.values())
            if not used:
                for rejection in decoded.rejections:
                    reasons[rejection.detail] += 1
                    lines.setdefault(rejection.detail, chunk.lines[rejection.record])
                reasons.update({UNROUTED[reason]: count for reason, count in decoded.unrouted.items()})
                if isinstance(chunk.values, Rows):
                    columns = f" The columns found are: {', '.join(chunk.values.names[:30])}."
            yield decoded, chunk.lines
    except MonitorError as error:
        raise MonitorError(f"{path}: {error}") from None
    if reasons and not used:
        why = "; ".join(
            f"line {lines[text]}: {text}" if text in lines else text for text, _ in reasons.most_common(3)
        )
        fix = "`monitor check --input` says more, and `monitor init` proposes a config that fits."
        raise MonitorError(f"{path}: no event could be used: {why}.{columns} {fix}")
