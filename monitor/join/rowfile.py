"""One append-only file of fixed-width rows, with its index."""

import os
from collections.abc import Iterator, Mapping
from itertools import pairwise, repeat
from typing import Any

import numpy as np
import xxhash

from monitor.columns import Array, Columns, length, missing, run_starts
from monitor.join.index import Index
from monitor.state.store import ROWS, Shelf, damaged

ZONE = 1024  # Rows that share an earliest and a latest time, and that are read together when many are wanted.
_CHUNK = 128 * ZONE
_READ_WHOLE = 12  # With this many wanted rows in a zone, one read of it costs less than a read for each.

Layout = dict[str, tuple[str, str]]  # By column: its dtype, and a digest of what it means.


class RowFile:
    def __init__(self, shelf: Shelf, saved: dict[str, Any]) -> None:
        self._shelf = shelf
        self.name: str = saved["name"]
        self.layout: Layout = {name: (dtype, meaning) for name, (dtype, meaning) in saved["layout"].items()}
        self.count: int = saved["count"]
        self.sealed: tuple[str, int] | None = saved["sealed"]  # The index's file and checksum.
        self._zones: Array = saved["zones"]
        self.newest = int(self._zones[:, 1].max()) if self.count else 0
        self.dirty = False
        self._path = shelf.store.path / ROWS / self.name
        fields = [("check", "<u4"), *((name, dtype) for name, (dtype, _) in self.layout.items())]
        self._dtype = np.dtype([*fields, ("padding", f"V{-np.dtype(fields).itemsize % 4}")])
        self._mixers = np.arange(1, self._dtype.itemsize // 2 - 2, 2, dtype=np.uint32) * np.uint32(0x9E3779B1)
        self.index = self._load_index()

    @classmethod
    def create(cls, shelf: Shelf, layout: Layout) -> "RowFile":
        zones = np.empty((0, 2), np.int64)
        return cls(
            shelf, {"name": shelf.new_file(), "layout": layout, "count": 0, "sealed": None, "zones": zones}
        )

    @property
    def begun(self) -> int:
        """The latest time among its first rows."""
        return int(self._zones[0, 1])

    def _load_index(self) -> Index:
        if self.sealed:
            with self._shelf.store.guard():
                run = np.fromfile(self._path.with_name(self.sealed[0]), "<u8", self.count)
            if xxhash.xxh3_64_intdigest(run.data) != self.sealed[1]:
                raise damaged(self._shelf.store.path, f"{ROWS}/{self.sealed[0]} does not match its checksum")
            return Index(run)
        index = Index()
        if self.count:
            chunks = (np.arange(row, min(row + _CHUNK, self.count)) for row in range(0, self.count, _CHUNK))
            index.add(np.concatenate([self.read(rows)["key"].copy() for rows in chunks]), 0)
        return index

    def append(self, columns: Mapping[str, Array]) -> None:
        n, times = length(columns), columns["time"]
        rows = np.zeros(n, self._dtype)
        for name in self.layout:
            rows[name] = columns[name] if name in columns else missing(1, self._dtype[name])
        rows["check"] = self._checksums(rows)
        self._shelf.store.append(self.name, rows.view(np.uint8).data)
        self.index.add(columns["key"], self.count)

        cuts = np.arange(-(self.count % ZONE), n, ZONE).clip(0)
        zones = np.column_stack([np.minimum.reduceat(times, cuts), np.maximum.reduceat(times, cuts)])
        if self.count % ZONE:
            zones[0] = min(zones[0, 0], self._zones[-1, 0]), max(zones[0, 1], self._zones[-1, 1])
        self._zones = np.concatenate([self._zones[: self.count // ZONE], zones])
        self.newest = int(self._zones[:, 1].max())
        self.count += n
        self.dirty = True

    def _checksums(self, rows: Array) -> Array:
        words = rows.view("<u4").reshape(len(rows), -1)
        return np.einsum("ij,j->i", words[:, 1:], self._mixers) + np.uint32(1)

    def read(self, wanted: Array) -> Columns:
        """The rows with these numbers, which are sorted. Plain reads keep the file out of our memory."""
        size, parts = self._dtype.itemsize, []
        starts = run_starts(wanted // ZONE).nonzero()[0]
        counts = np.diff(starts, append=len(wanted))
        # Neighbouring crowded zones make one read; so does each row outside them.
        crowded = np.repeat(counts >= _READ_WHOLE, counts)
        stretches = run_starts(crowded, np.where(crowded, wanted // _CHUNK, 0))
        stretches[1:] |= crowded[1:] & (np.diff(wanted) > ZONE)
        with self._shelf.store.guard(), self._path.open("rb", buffering=0) as file:
            edges = [*stretches.nonzero()[0].tolist(), len(wanted)]
            for start, end in pairwise(edges):
                part = wanted[start:end]
                if crowded[start]:
                    data = os.pread(file.fileno(), int(part[-1] - part[0] + 1) * size, int(part[0]) * size)
                    parts.append(np.frombuffer(data, f"V{size}").take(part - part[0]))
                else:
                    reads = map(os.pread, repeat(file.fileno()), repeat(size), (part * size).tolist())
                    parts.append(np.frombuffer(b"".join(reads), f"V{size}"))
        rows = (np.concatenate(parts) if len(parts) > 1 else parts[0]).view(self._dtype)
        if len(rows) != len(wanted) or (rows["check"] != self._checksums(rows)).any():
            raise damaged(self._shelf.store.path, f"a row of {ROWS}/{self.name} does not match its checksum")
        return {name: rows[name] for name in self.layout}

    def around(self, start: int, end: int) -> Iterator[Array]:
        """Row numbers, a chunk at a time, among which are all with a time in [start, end)."""
        zones = ((self._zones[:, 0] < end) & (self._zones[:, 1] >= start)).nonzero()[0]
        for first in range(0, len(zones), _CHUNK // ZONE):
            rows = (zones[first : first + _CHUNK // ZONE, None] * ZONE + np.arange(ZONE)).ravel()
            yield rows[rows < self.count]

    def seal(self) -> None:
        """Stores the index, so that a restart need not read the rows."""
        run, name = self.index.compact(), self._shelf.new_file()
        self._shelf.store.append(name, run.view(np.uint8).data)
        self.sealed, self.dirty = (name, xxhash.xxh3_64_intdigest(run.data)), True

    def save(self) -> None:
        if self.dirty:
            fields = {"name": self.name, "layout": self.layout, "count": self.count, "sealed": self.sealed}
            self._shelf.put(self.name, fields | {"zones": self._zones})
            self.dirty = False

    def drop(self) -> None:
        self._shelf.delete(self.name)
        self._shelf.drop_file(self.name)
        if self.sealed:
            self._shelf.drop_file(self.sealed[0])
