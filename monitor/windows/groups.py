"""Numbers the groups that are summed apart: the model's total, and each value of each segment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from monitor.columns import Array, Columns
from monitor.times import FOREVER
from monitor.windows.sums import Members
from monitor.windows.tally import GROUP_BITS

TOTAL = 0
OTHER = b"(other)"
MISSING = b"\x01"  # Stored for an event without the field. An empty value is in no group at all.
WITH_SHADOWS = ("version", "variant")


@dataclass
class Segment:
    meaning: str
    since: int  # A segment that was added later holds nothing from before.
    other: int  # The group of the values that have no place.
    folded_until: int = -FOREVER  # Nothing later has been summed under `other`.
    places: dict[bytes, int] = field(default_factory=dict)


def eligible(name: str, events: Columns) -> Array:
    """Which events may count in this segment."""
    present = events[f"segment:{name}"] != b""
    return present if name in WITH_SHADOWS else present & events["primary"]


def _as_numbers(short: Array) -> Array:
    """Texts of up to 8 bytes, in the same order. So they compare several times faster."""
    return short.astype("S8").view(">u8").astype(np.uint64)


def _counted(values: Array) -> tuple[Array, Array]:
    if values.itemsize > 8:
        return np.unique(values, return_counts=True)
    numbers, counts = np.unique(_as_numbers(values), return_counts=True)
    return numbers.astype(">u8").view("S8"), counts


class Groups:
    def __init__(
        self,
        saved: dict[str, Any] | None,
        meanings: Mapping[str, str],
        since: int,
        limit: int,
        pinned: set[tuple[str, bytes]],
    ) -> None:
        """`pinned` values, which alerts name, always get a place."""
        saved = saved or {"segments": {}, "free": [], "after": [-FOREVER], "last": [-FOREVER]}
        self.began: dict[int, int] = saved.get("began", {})  # For each version's group, its first event.
        self._limit, self._pinned = limit, pinned
        self._free: list[int] = saved["free"]
        # By group. An event up to `after` may be under `other`, and must be taken back from there.
        self._after, self._last = np.array(saved["after"]), np.array(saved["last"])
        self.segments: dict[str, Segment] = {}
        for name, meaning in meanings.items():
            kept = saved["segments"].get(name)
            same = kept and kept["meaning"] == meaning
            self.segments[name] = Segment(**kept) if same else Segment(meaning, since, self._new(-FOREVER))
        self._tables: dict[str, tuple[Array, Array]] = {}
        self._names: dict[int, tuple[str, str]] | None = None

    def _new(self, after: int) -> int:
        if not self._free:
            self._free = list(range(len(self._after), min(2 * len(self._after) + 8, 1 << GROUP_BITS)))[::-1]
            grown = np.full(len(self._free), -FOREVER)
            self._after, self._last = np.append(self._after, grown), np.append(self._last, grown)
        group = self._free.pop()
        self._after[group], self._last[group] = after, after
        return group

    def values(self) -> dict[int, tuple[str, bytes]]:
        """The segment and value of each group but the total."""
        return {
            group: (name, value)
            for name, segment in self.segments.items()
            for value, group in (segment.places | {OTHER: segment.other}).items()
        }

    def names(self) -> dict[int, tuple[str, str]]:
        if self._names is None:
            self._names = {
                group: (name, "(missing)" if value == MISSING else value.decode())
                for group, (name, value) in self.values().items()
            }
        return self._names

    def whole_since(self, name: str, group: int, wait: int) -> int:
        """From when the group has had all its events. Predictions that were waiting lack a new segment."""
        segment = self.segments[name]
        after = self._after[group] if group < len(self._after) else segment.folded_until
        return max(segment.since + (wait if segment.since > -FOREVER + 1 else 0), int(after) + 1)

    def members(self, events: Columns, at: Array) -> Members:
        lines = [np.where(events["primary"], TOTAL, -1)]
        for name, segment in self.segments.items():
            if (values := events.get(f"segment:{name}")) is None:
                continue
            if (inside := eligible(name, events) & (at >= segment.since)).all():
                lines.append(self.place(name, values, at))
            else:
                lines.append(np.full(len(at), -1))
                lines[-1][inside] = self.place(name, values[inside], at[inside])
        return Members(np.array(lines))

    def place(self, name: str, values: Array, at: Array) -> Array:
        segment = self.segments[name]
        groups = self._look_up(name, values)
        if (new := groups == segment.other).any() and self._admit(name, values[new]):
            groups = self._look_up(name, values)
        if segment.folded_until > -FOREVER:
            groups[at <= self._after[groups]] = segment.other
        np.maximum.at(self._last, groups, at)
        for group in np.bincount(groups).nonzero()[0].tolist() if name == "version" else ():
            self.began[group] = int(at.min(where=groups == group, initial=self.began.get(group, FOREVER)))
        segment.folded_until = int(at.max(where=groups == segment.other, initial=segment.folded_until))
        return groups

    def _look_up(self, name: str, values: Array) -> Array:
        if name not in self._tables:
            segment = self.segments[name]
            places = sorted((segment.places | {OTHER: segment.other}).items())
            self._tables[name] = np.array([value for value, _ in places]), np.array([g for _, g in places])
        known, groups = self._tables[name]
        if values.itemsize <= 8:
            short = np.strings.str_len(known) <= 8
            known, groups, values = _as_numbers(known[short]), groups[short], _as_numbers(values)
        position = known.searchsorted(values).clip(max=len(known) - 1)
        return np.where(known[position] == values, groups[position], self.segments[name].other)

    def _admit(self, name: str, values: Array) -> bool:
        """Gives the free places to the commonest of these values."""
        segment = self.segments[name]
        numbers_left = len(self._free) + (1 << GROUP_BITS) - len(self._after) - 1000
        chosen = [value for among, value in self._pinned if among == name and (values == value).any()]
        if (room := min(self._limit - len(segment.places), numbers_left) - len(chosen)) > 0:
            distinct, counts = _counted(values)
            distinct = distinct[(-counts).argsort(kind="stable")]
            chosen += distinct[~np.isin(distinct, [OTHER, *chosen])][:room].tolist()
        for value in chosen:
            segment.places[value] = self._new(segment.folded_until)
        if chosen:
            self._tables, self._names = {}, None
        return bool(chosen)

    def release(self, idle_before: int, coming: list[Columns]) -> dict[int, int]:
        """Frees the places of idle values in full segments. Returns the group that each joins."""
        moves = {}
        for name, segment in self.segments.items():
            if len(segment.places) < self._limit:
                continue
            for events in (events for events in coming if f"segment:{name}" in events):
                np.maximum.at(self._last, self._look_up(name, events[f"segment:{name}"]), events["at"])
            for value, group in list(segment.places.items()):
                if self._last[group] < idle_before and (name, value) not in self._pinned:
                    del segment.places[value]
                    segment.folded_until = max(segment.folded_until, int(self._last[group]))
                    moves[group] = segment.other
                    self.began.pop(group, None)
        if moves:
            self._free += moves
            self._tables, self._names = {}, None
        return moves

    def to_save(self) -> dict[str, Any]:
        times = {"after": self._after, "last": self._last, "began": self.began}
        return {"segments": self.segments, "free": self._free, **times}
