"""The windows of one model's exact sums, for its total and for each segment value."""

from collections.abc import Iterator, Mapping

import numpy as np

from monitor.columns import Array, Columns
from monitor.config.model import Model
from monitor.errors import StateError
from monitor.state.store import Shelf
from monitor.windows import tally
from monitor.windows.baseline import Baseline
from monitor.windows.groups import TOTAL, Groups
from monitor.windows.rolling import Rolling, Rows
from monitor.windows.sums import summed
from monitor.windows.tally import Tally
from monitor.windows.totals import Totals
from monitor.windows.trend import Trend

BASELINE_PAIRS = 2000


class Windows(Rolling):
    def __init__(
        self,
        model: Model,
        shelf: Shelf,
        meanings: Mapping[str, str],
        limit: int,
        pinned: set[tuple[str, bytes]],
    ) -> None:
        super().__init__(model, shelf, tally.merge)
        saved = shelf.get("numbering") or {}
        self.stats: dict[str, int] = saved.get("stats", {})
        segments = {name: meanings[f"segment:{name}"] for name in model.segment_names}
        self.groups = Groups(saved.get("groups"), segments, self.latest + 1, limit, pinned)
        if "all" in model.windows:
            self.trend = Trend(shelf.shelf("None").shelf("trend"), self.by_name["all"].since)
        if model.drift is False:
            shelf.shelf("baseline").clear()
        else:
            args = shelf.shelf("baseline"), tally.merge, self.latest + 1
            self.baselines.append(Baseline(model.drift, *args, self._baseline_progress))
            self.backdate(self.baselines[0])

    def _baseline_progress(self, sums: Tally) -> float:
        return float(self.totals([sums]).sum("pairs")[0]) / BASELINE_PAIRS

    def begins_a_baseline(self, events: Columns) -> bool:
        return "sign" in events

    def totals(self, tallies: list[Tally], groups: list[int] | None = None) -> Totals:
        return Totals.of_groups(tallies, groups or [TOTAL], self.stats)

    def number(self, stat: str) -> int:
        """A statistic gets its number on first use, and no other ever gets the same."""
        if stat not in self.stats and len(self.stats) + 1 >= 1 << tally.STAT_BITS:
            raise StateError("a model has been changed too many times to keep its windows. Rename it.")
        return self.stats.setdefault(stat, len(self.stats))

    def tallies(self, rows: Rows, cells: Array, count: int) -> Iterator[tuple[int, Tally]]:
        events = rows.events
        members = self.groups.members(events, events["at"])
        if parts := list(summed(rows.addends(), events.get("sign"), cells, members, self.number)):
            cells, keys, sums = map(np.concatenate, zip(*parts, strict=True))
            yield from tally.by_cell(cells, keys, sums, count)

    def _moved(self) -> None:
        """Segment values that have left every finite window give up their places."""
        reach = min(window.first * window.step for window in self.finite)
        if not (moves := self.groups.release(reach, [rows.events for rows in self.pending])):
            return
        target = np.arange(1 << tally.GROUP_BITS)
        target[list(moves)] = list(moves.values())

        def regrouped(sums: Tally) -> Tally:
            groups = tally.field(sums.keys, tally.GROUP_SHIFT, tally.GROUP_BITS)
            return tally.gather(sums.keys + (target[groups] - groups << tally.GROUP_SHIFT), sums.sums)

        if whole := self.by_name.get("all"):
            whole.replace_total(regrouped(whole.total))
        for baseline in self.baselines:
            baseline.set_total(regrouped(baseline.total))
            for number in baseline.buckets.numbers():
                if number * baseline.step < reach:
                    baseline.buckets.add(number, regrouped(baseline.buckets.pop(number)))

    def save(self) -> bool:
        if changed := super().save():
            self._shelf.put("numbering", {"stats": self.stats, "groups": self.groups.to_save()})
        return changed
