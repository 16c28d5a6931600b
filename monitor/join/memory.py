"""A model's remembered events of one kind: on disk, found by id or time, forgotten a file at a time."""

from collections.abc import Iterator, Mapping

import numpy as np

from monitor.columns import Array, Columns, concat, length, take
from monitor.join.index import MAX_ROWS
from monitor.join.rowfile import Layout, RowFile
from monitor.state.store import Shelf

_FILES_PER_LIFETIME = 6  # So the disk holds about a sixth more than is remembered.


class Memory:
    def __init__(self, shelf: Shelf, lifetime: int, meanings: Mapping[str, str]) -> None:
        """A stored column is read only while `meanings` gives it the digest that it was written with."""
        self._shelf, self._lifetime, self._meanings = shelf, lifetime, meanings
        self._files = [RowFile(shelf, shelf.get(name)) for name in shelf.get("files") or []]
        self._changed = False

    def __len__(self) -> int:
        return sum(file.count for file in self._files)

    def add(self, events: Columns) -> None:
        for start in range(0, length(events), MAX_ROWS):
            part = take(events, slice(start, start + MAX_ROWS))
            self._file_for(part).append(part)

    def _file_for(self, events: Columns) -> RowFile:
        layout: Layout = {}
        for name, column in events.items():
            dtype = f"S{-(-column.itemsize // 4) * 4}" if column.dtype.kind == "S" else column.dtype.str
            layout[name] = dtype, self._meanings.get(name, "")
        if self._files and not (last := self._files[-1]).sealed:
            young = events["time"].max() - last.begun < self._lifetime // _FILES_PER_LIFETIME
            if young and last.count + length(events) <= MAX_ROWS:
                # A wider layout keeps what the last one held, or two shapes of event would take turns.
                held = {name: last.layout[name] for name in self._current(last)}
                layout |= {n: c for n, c in held.items() if np.can_cast(layout.get(n, c)[0], c[0])}
                if layout == held:
                    return last
            last.seal()
        self._files.append(RowFile.create(self._shelf, layout))
        self._changed = True
        return self._files[-1]

    def _current(self, file: RowFile) -> list[str]:
        return [name for name, (_, meaning) in file.layout.items() if meaning == self._meanings.get(name, "")]

    def _read(self, file: RowFile, rows: Array) -> Columns:
        columns = file.read(rows)
        return {name: columns[name] for name in self._current(file)}

    def find(self, fingerprints: Array) -> Columns:
        """The events with these fingerprints, in the order added. A rare one has another key."""
        found = ((file, file.index.find(fingerprints)) for file in self._files)
        return concat(self._read(file, rows) for file, rows in found if len(rows))

    def between(self, start: int, end: int) -> Iterator[Columns]:
        """The events with a time in [start, end), a chunk at a time."""
        for file in self._files:
            for rows in file.around(start, end) if file.newest >= start else ():
                events = self._read(file, rows)
                inside = (events["time"] >= start) & (events["time"] < end)
                if inside.any():
                    yield take(events, inside)

    def forget(self, before: int) -> None:
        for file in [file for file in self._files if file.newest < before]:
            self._files.remove(file)
            file.drop()
            self._changed = True

    def save(self) -> None:
        for file in self._files:
            file.save()
        if self._changed:
            self._shelf.put("files", [file.name for file in self._files])
            self._changed = False
