"""A JSON Lines, CSV or Parquet file, gzipped or not, as chunks of records."""

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Callable, Collection, Generator, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from monitor.config.root import Limits
from monitor.errors import MonitorError
from monitor.events import paths
from monitor.events.parsing import JsonParser
from monitor.events.series import SeriesValues
from monitor.sources.files.delimited import read_delimited
from monitor.sources.files.rows import Chunk, Rows, plain_name

_BLOCK = 4 * 2**20  # Bytes in a chunk of JSON Lines.
_CELLS = 400_000  # In a chunk of Parquet.
_WHOLE = 64 * 2**20  # A JSON array must be read in one piece.
_USUAL_COLUMNS = ("id", "timestamp", "time", "date", "prediction", "score", "label")


def read_chunks(
    path: Path,
    wanted: Collection[paths.Path],
    limits: Limits,
    progress: Callable[[float], None] = lambda _: None,
    scale: int = 1,
) -> Generator[Chunk, None, None]:
    """Only the `wanted` paths can be followed in the chunks, which are `scale` times the usual size.

    Raises MonitorError, without the file's name.
    """
    try:
        with path.open("rb") as raw:
            size = path.stat().st_size
            file: Any = (
                io.BufferedReader(gzip.GzipFile(fileobj=raw)) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            )
            if file.peek(4)[:4] == b"PAR1":
                yield from _read_parquet(
                    path if file is raw and raw.seekable() else file.read(),
                    _column_names(wanted),
                    progress,
                    scale,
                )
                return
            for chunk in _read_text(file, path, wanted, limits, scale):
                yield chunk
                progress(raw.tell() / size if size and raw.seekable() else 0.0)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise MonitorError("the gzip data is cut short or damaged. Copy the file again.") from None
    except OSError as error:
        raise MonitorError(f"{error.strerror or error}. Check the path.") from None
    except UnicodeDecodeError:
        fix = "Save it as JSON Lines or CSV in UTF-8 (in Excel: CSV UTF-8), or as Parquet."
        raise MonitorError(f"is not UTF-8 text. {fix}") from None


def _column_names(wanted: Collection[paths.Path]) -> set[str] | None:
    """None if any column may be needed."""
    inside = [path for path in wanted if path[0] is paths.Origin.VALUE]
    if not all(len(path) > 1 and isinstance(path[1], str | int) for path in inside):
        return None
    flattened = {paths.spell(path[:end]) for path in inside for end in range(2, len(path) + 1)}
    return set(map(plain_name, flattened | {str(path[1]) for path in inside}))


def _read_text(
    file: Any, path: Path, wanted: Collection[paths.Path], limits: Limits, scale: int
) -> Iterator[Chunk]:
    start = "".join(codecs.getincrementaldecoder("utf-8-sig")().decode(file.peek()[:64]).split())
    if not start.startswith(("{", "[{")) and not {".json", ".jsonl", ".ndjson"} & set(
        map(str.lower, path.suffixes)
    ):
        return read_delimited(file, _column_names(wanted) or _USUAL_COLUMNS, limits.record_bytes, scale)
    parser = JsonParser(wanted, limits)
    if start.startswith("[{") and not any(paths.array_of(path) == (paths.Origin.VALUE,) for path in wanted):
        return _read_array(file, parser)
    return _read_lines(file, parser, limits.record_bytes, scale * _BLOCK)


def _read_lines(file: io.BufferedReader, parser: JsonParser, longest: int, size: int) -> Iterator[Chunk]:
    first, rest = 1, b""
    while block := file.read(size):
        lines = (rest + block).splitlines()
        rest = b""
        if file.peek(1) and not block.endswith(b"\n"):  # Of a long line, enough is kept to refuse it.
            rest = lines.pop()[: longest + 1] + b"\r" * block.endswith(b"\r")
        if not lines:
            continue
        if first == 1 and lines[0].strip() == b"{":
            raise MonitorError("holds indented JSON. Write one event a line, as `jq -c` does.")
        numbers = np.arange(first, first := first + len(lines))
        if not all(lines) or any(map(bytes.isspace, lines)):
            kept = [i for i, line in enumerate(lines) if line.strip()]
            lines, numbers = [lines[i] for i in kept], numbers[kept]
        values, faults = parser.parse(lines)
        yield Chunk(values, numbers, faults)


def _read_array(file: IO[bytes], parser: JsonParser) -> Iterator[Chunk]:
    """Its items are numbered in place of lines."""
    fix = "Write one event a line, as `jq -c '.[]'` does."
    if len(content := file.read(_WHOLE + 1)) > _WHOLE:
        raise MonitorError(f"is too large for a JSON array. {fix}")
    try:
        events = [json.dumps(event).encode() for event in json.loads(content)]
    except (json.JSONDecodeError, RecursionError) as error:
        raise MonitorError(f"is not one JSON array ({error}). {fix}") from None
    values, faults = parser.parse(events)
    yield Chunk(values, np.arange(1, len(events) + 1), faults)


def _read_parquet(
    source: Path | bytes, wanted: set[str] | None, progress: Callable[[float], None], scale: int
) -> Iterator[Chunk]:
    try:
        scan = pl.scan_parquet(
            source if isinstance(source, bytes) else source.resolve(), glob=False, hive_partitioning=False
        )
        total, present = scan.select(pl.len()).collect().item(), scan.collect_schema().names()
        names = [name for name in present if wanted is None or plain_name(name) in wanted] or present[:30]
        scan = scan.select(pl.selectors.by_name(names))
        step = scale * max(_CELLS // max(len(names), 3), 1000)
        done = 0
        for frame in scan.collect_batches(chunk_size=step):
            yield Chunk(
                _rows(frame.rechunk(), present), np.arange(done + 1, (done := done + len(frame)) + 1), {}
            )
            progress(done / total)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        problem = str(error).partition("\n")[0]
        raise MonitorError(f"cannot be read as Parquet ({problem}). Export or copy it again.") from None


def _rows(frame: pl.DataFrame, names: list[str]) -> Rows:
    """Of the `names`, the frame has those that are wanted."""
    return Rows(names, len(frame), lambda i: SeriesValues(frame.get_column(names[i])))
