"""The other half of a model in a cluster: the windows and alerts, fed by the shards' partials."""

import numpy as np

from monitor.cluster.shard_model import ANCHOR, Partial, Piece, definition
from monitor.columns import Array, Columns, take
from monitor.config.model import Model
from monitor.config.root import Limits
from monitor.join.intake import Levels
from monitor.metrics.view import Facts
from monitor.model import ModelPipeline
from monitor.state.store import Shelf
from monitor.windows import tally
from monitor.windows.groups import TOTAL
from monitor.windows.tally import field

__all__ = ["MergedModel", "definition"]

# The statistics of a multiclass model whose bins are classes.
_CLASS_IN_MAJOR = {"confusion", "confusion²", "ranking", "cells", "hits", "swing", "swung", "swung²"}
_CLASS_IN_MINOR = {"confusion", "confusion²", "scored"}


def _recoded(events: Columns, codes: Array) -> Columns:
    """With our codes for classes, and without the rows of those that are past the limit."""
    ours = {name: column for name, column in events.items() if not name.startswith("p:")}
    for name in events.keys() - ours.keys():
        if (code := codes[int(name[2:])]) >= 0:
            ours[f"p:{code}"] = events[name]
    classes = {name: codes[ours[name]].astype(np.int16) for name in ("prediction", "label") if name in ours}
    return take(ours | classes, np.minimum.reduce(list(classes.values())) >= 0) if classes else {}


class MergedModel(ModelPipeline):
    def __init__(self, config: Model, limits: Limits, shelf: Shelf) -> None:
        super().__init__(config, limits, shelf, definition(config), Facts(anchor=ANCHOR))
        self._by_shard: dict[int, list[int]] = shelf.get("shards") or {}
        self._heard = False

    def _levels(self) -> Levels:
        return Levels(*map(sum, zip([0] * 4, *self._by_shard.values(), strict=True)))

    def absorb(self, shard: int, partial: Partial) -> None:
        """Takes a partial, also as it comes back from the codec. Each must be taken exactly once."""
        multiclass, facts = self.config.task == "multiclass", self.measures.facts
        codes = self.measures.classes.adopt(partial["classes"]) if multiclass else np.arange(2)
        rows = {side: _recoded(some, codes) if multiclass else some for side, some in partial["rows"].items()}
        for side, some in rows.items():
            self.windows.add(some, *self.insight.collectors[side])
        self.insight.observe(rows["predictions"])
        for piece in partial["sums"]:
            self._absorb_sums(piece, partial["stats"], codes)
        for piece in partial["sketches"]:
            cells, keys, counts = piece["entries"]
            self.insight.absorb_sketches(piece["times"], cells, keys, counts.astype(np.int64))
        for number, names in partial["category_names"].items():
            self.insight.features.name(number, names.items())

        for stat, time in partial["first"].items():
            facts.note(stat, np.array([time]))
        facts.unobserved = sorted({*facts.unobserved, *codes[partial["unobserved"]].tolist()} - {-1})
        self._intake.counts.update({tuple(key): count for *key, count in partial["counts"]})
        withheld = self._by_shard.get(shard, [0])[-1] + partial["withheld"]
        self._by_shard[shard], self._heard = [*partial["levels"], withheld], True

        self._habits.absorb(partial["habits"])
        if self._drift and (summary := partial["drift"]):
            if multiclass and (pairs := summary["rows"].get("pairs")):
                pairs |= {
                    name: codes[pairs[name]].clip(0).astype(np.int16) for name in ("prediction", "label")
                }
            self._drift.absorb(summary)
        self._version += 1

    def _absorb_sums(self, piece: Piece, names: list[str], codes: Array) -> None:
        times, (cells, keys, sums) = piece["times"], piece["entries"]
        stat = keys >> tally.STAT_SHIFT
        numbers = np.array([self.windows.number(name) for name in names])
        keys = keys + (numbers - np.arange(len(names)) << tally.STAT_SHIFT)[stat]
        group = field(keys, tally.GROUP_SHIFT, tally.GROUP_BITS)
        keys += self._groups(piece, cells, group) - group << tally.GROUP_SHIFT
        if self.config.task == "multiclass":
            known = np.ones(len(keys), bool)  # Shards together may have met more classes than the limit.
            for stats, shift, bits in (
                (_CLASS_IN_MAJOR, tally.MAJOR_SHIFT, tally.MAJOR_BITS),
                (_CLASS_IN_MINOR, tally.MINOR_SHIFT, tally.MINOR_BITS),
            ):
                rows = np.array([name.rpartition(":")[2] in stats for name in names])[stat].nonzero()[0]
                code = field(keys[rows], shift, bits)
                keys[rows] += codes[code] - code << shift
                known[rows] &= codes[code] >= 0
            cells, keys, sums = cells[known], keys[known], sums[known]
        self.windows.absorb_entries(times, cells, keys, sums)
        self.insight.absorb_cells(times, cells, keys, sums)

    def _groups(self, piece: Piece, cells: Array, group: Array) -> Array:
        """Our group for each entry, which depends on its time where the segment is full."""
        size = max(piece["groups"], default=TOTAL) + 1
        slots = cells.astype(np.int64) * size + group
        if dense := len(piece["times"]) * size <= len(slots):
            used, place = np.bincount(slots).nonzero()[0], slots
        else:
            used, place = np.unique(slots, return_inverse=True)
        ours, (cell, theirs) = np.full(len(used), TOTAL), np.divmod(used, size)
        named = [piece["groups"].get(number, ("", b"")) for number in range(size)]
        segments, values = (np.array(column)[theirs] for column in zip(*named, strict=True))
        for name in self.windows.groups.segments:
            if len(rows := (segments == name).nonzero()[0]):
                ours[rows] = self.windows.groups.place(name, values[rows], piece["times"][cell[rows]])
        return np.bincount(used, ours).astype(np.int64)[place] if dense else ours[place]

    def save(self) -> None:
        super().save()
        if self._heard:
            self.shelf.put("shards", self._by_shard)
            self._heard = False
