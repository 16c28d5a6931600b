"""A file of any format as chunks of records. Its first bytes tell the format, as names are often wrong."""

import codecs
import gzip
import io
import json
import shutil
import tempfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from monitor.config.root import Limits
from monitor.errors import MonitorError
from monitor.events import paths
from monitor.events.parsing import JsonParser
from monitor.events.values import SeriesValues
from monitor.sources.files.delimited import read_delimited
from monitor.sources.files.rows import Chunk, Rows, plain_name

_BLOCK = 4 * 2**20
_CELLS = 2_000_000  # In a chunk of Parquet.
_WHOLE = 64 * 2**20  # JSON that is not a record to a line must be read in one piece.
_OTHER_FORMATS = {
    b"PK\x03\x04": "is a workbook or a zip archive. Save the sheet as CSV, or unpack it.",
    b"\xd0\xcf\x11\xe0": "is an Excel workbook. Save the sheet as CSV.",
    b"\x28\xb5\x2f\xfd": "is compressed with zstd. Unpack it, or use gzip.",
    b"Obj\x01": "is an Avro file. Convert it to Parquet or JSON Lines.",
}


def read_chunks(
    path: Path, wanted: Collection[paths.Path], limits: Limits, progress: Callable[[float], None] = lambda _: None
) -> Iterator[Chunk]:
    """Only the `wanted` paths can be followed in the chunks. Raises MonitorError, without the file's name."""
    try:
        with ExitStack() as stack:
            raw = stack.enter_context(path.open("rb", buffering=2**16))
            size = path.stat().st_size
            file: Any = raw
            if raw.peek(2)[:2] == b"\x1f\x8b":  # type: ignore[attr-defined]
                file = io.BufferedReader(stack.enter_context(gzip.open(raw)), 2**16)  # type: ignore[type-var]
            if file.peek(4)[:4] == b"PAR1":
                if file is not raw or not raw.seekable():  # Its index is at the end.
                    path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "events.parquet")
                    with path.open("wb") as copy:
                        shutil.copyfileobj(file, copy)
                yield from _read_parquet(path, _column_names(wanted), progress)
                return
            for chunk in _read_text(file, path, wanted, limits):
                yield chunk
                progress(raw.tell() / size if size and raw.seekable() else 0.0)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise MonitorError("the gzip data is cut short or damaged. Copy the file again.") from None
    except OSError as error:
        raise MonitorError(f"{error.strerror or error}. Check the path.") from None
    except UnicodeDecodeError:
        raise MonitorError("is not UTF-8 text. Save it as UTF-8 (in Excel: CSV UTF-8).") from None


def _column_names(wanted: Collection[paths.Path]) -> set[str] | None:
    """None if any column may be needed."""
    inside = [path for path in wanted if path[0] is paths.Origin.VALUE]
    if not all(len(path) > 1 and isinstance(path[1], str | int) for path in inside):
        return None
    return {plain_name(paths.spell(path[:end])) for path in inside for end in range(2, len(path) + 1)} | {
        plain_name(str(path[1])) for path in inside
    }


def _read_text(file: Any, path: Path, wanted: Collection[paths.Path], limits: Limits) -> Iterator[Chunk]:
    head = file.peek(2**16)
    for magic, problem in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise MonitorError(problem)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise MonitorError("is UTF-16 text. Save it as UTF-8 (in Excel: CSV UTF-8).")
    if head.startswith(codecs.BOM_UTF8):
        head = head[len(file.read(3)) :]
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    start = b"".join(head[:4096].split())
    if not start.startswith((b"{", b"[{")) and not suffixes & {".json", ".jsonl", ".ndjson"}:
        return read_delimited(file, _column_names(wanted) or ("id", "timestamp", "label"), limits.record_bytes)
    parser = JsonParser(wanted, limits)
    one_a_line = any(paths.array_of(path) == (paths.Origin.VALUE,) for path in wanted)
    if head.split(None, 1)[:1] == [b"{"] and head.lstrip()[1:2] in b"\r\n" or (start.startswith(b"[{") and not one_a_line):
        return _read_document(file, parser)
    return _read_lines(file, parser, limits.record_bytes)


def _read_lines(file: IO[bytes], parser: JsonParser, longest: int) -> Iterator[Chunk]:
    first = 1
    while block := file.read(_BLOCK):
        block += (tail := file.readline(longest + 1))
        while len(tail) > longest and not tail.endswith(b"\n"):  # What was kept is enough to refuse it.
            tail = file.readline(longest + 1)
        lines = block.splitlines() if b"\n" not in block else block.removesuffix(b"\n").split(b"\n")
        numbers = np.arange(first, first := first + len(lines))
        if not all(lines) or any(map(bytes.isspace, lines)):
            kept = [i for i, line in enumerate(lines) if line.strip()]
            lines, numbers = [lines[i] for i in kept], numbers[kept]
        items, faults = parser.parse(lines)
        yield Chunk(parser.values(items), numbers, faults)


def _read_document(file: IO[bytes], parser: JsonParser) -> Iterator[Chunk]:
    """An array of events, or indented events one after another. They are numbered in place of lines."""
    if len(content := file.read(_WHOLE + 1)) > _WHOLE:
        raise MonitorError("is too large for JSON that is not one event a line. Convert it, as by `jq -c`.")
    text, events, position = content.decode().rstrip(), [], 0
    try:
        while position < len(text):
            value, position = json.JSONDecoder().raw_decode(text, json.decoder.WHITESPACE.match(text, position).end())  # type: ignore[attr-defined]
            events += [json.dumps(event).encode() for event in (value if isinstance(value, list) else [value])]
    except (ValueError, RecursionError) as error:
        raise MonitorError(f"is not JSON ({error}). Mend it, or write one event a line.") from None
    items, faults = parser.parse(events)
    yield Chunk(parser.values(items), np.arange(1, len(events) + 1), faults)


def _read_parquet(path: Path, wanted: set[str] | None, progress: Callable[[float], None]) -> Iterator[Chunk]:
    try:
        scan = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
        total = scan.select(pl.len()).collect().item()
        names = [name for name in scan.collect_schema() if wanted is None or plain_name(name) in wanted]
        scan = scan.select(pl.selectors.by_name(names or scan.collect_schema().names()[:1]))
        step = min(max(_CELLS // max(len(names), 1), 1000), 2**18)
        for start in range(0, total, step):
            frame = scan.slice(start, step).collect().rechunk()
            rows = Rows(frame.columns, len(frame), lambda i, frame=frame: SeriesValues(frame.to_series(i)))  # type: ignore[misc]
            yield Chunk(rows, np.arange(start + 1, start + 1 + len(frame)))
            progress(min((start + step) / total, 1))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        problem = str(error).partition("\n")[0]
        raise MonitorError(f"cannot be read as Parquet ({problem}). Export or copy it again.") from None
