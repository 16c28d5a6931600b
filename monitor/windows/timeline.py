"""What one group of one window held at each step boundary that the clock is about to pass.

Only the boundaries at which something enters or leaves are visited, so the cost goes by events, not by time.
"""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from monitor.columns import Array, Columns, length, take
from monitor.times import FOREVER
from monitor.windows import tally
from monitor.windows.groups import TOTAL, eligible
from monitor.windows.rolling import chunks
from monitor.windows.sums import Members, summed
from monitor.windows.totals import NOTHING, Found, Totals
from monitor.windows.window import Window
from monitor.windows.windows import Windows

_CELLS = 2_000_000  # Boundaries times keys, at a time.
Part = tuple[str, bytes] | None  # A segment and its value, or the model's total.


def group_of(windows: Windows, part: Part) -> int:
    """A value that has not been seen gets a group that holds nothing."""
    if part is None:
        return TOTAL
    return windows.groups.segments[part[0]].places.get(part[1], (1 << tally.GROUP_BITS) - 1)


def timeline(
    windows: Windows,
    window: Window,
    part: Part,
    names: Collection[str],
    start: int,
    end: int,
    also: list[int],
) -> Iterator[tuple[Array, Totals]]:
    """Boundaries in (start, end], with those that follow the times in `also`, and the sums `names` at each.

    The windows must still stand at `start`.
    """
    stats = {name: windows.number(name) for name in names}
    first = (start // window.step + 1) * window.step
    changes = [*_held(window, group_of(windows, part), stats, end), *_pending(windows, window, part, stats)]
    times, keys, sums = (np.concatenate(column) for column in zip(*changes, strict=True))
    order = times.argsort()
    order = order[: times[order].searchsorted(end, "right")]
    times, keys, sums = times[order].clip(first), keys[order], sums[order]
    marks = np.array([first, *(-(-time // window.step) * window.step for time in also)])
    boundaries = np.unique(np.concatenate([times, marks[(marks >= first) & (marks <= end)]]), sorted=True)
    distinct, columns = np.unique(keys, return_inverse=True)
    running = np.zeros(len(distinct), np.int64)
    size = max(1, _CELLS // max(1, len(distinct)))
    for offset in range(0, len(boundaries), size):
        chunk = boundaries[offset : offset + size]
        inside = slice(times.searchsorted(chunk[0]), times.searchsorted(chunk[-1], "right"))
        table = np.zeros((len(chunk), len(distinct)), np.int64)
        table[0] = running
        np.add.at(table, (chunk.searchsorted(times[inside]), columns[inside]), sums[inside])
        running = table.cumsum(axis=0, out=table)[-1]
        yield chunk, _totals(table, distinct, stats)


def _totals(table: Array, keys: Array, stats: Mapping[str, int]) -> Totals:
    def find(name: str) -> Found:
        if name not in stats:
            return NOTHING
        low, high = keys.searchsorted([stats[name] << tally.STAT_SHIFT, stats[name] + 1 << tally.STAT_SHIFT])
        rows, columns = table[:, low:high].nonzero()
        return Found(rows, keys[columns + low], table[rows, columns + low])

    return Totals(len(table), find)


def _held(
    window: Window, group: int, stats: Mapping[str, int], end: int
) -> Iterator[tuple[Array, Array, Array]]:
    """What is already summed: the total, then the buckets as they enter and leave."""

    def entries(time: int, whole: tally.Tally) -> tuple[Array, Array, Array]:
        keys, sums = tally.merge(whole.of_stat(stat) for stat in stats.values()).of_group(group)
        return np.full(len(keys), time), keys - (group << tally.GROUP_SHIFT), sums

    yield entries(-FOREVER, window.total)
    for number in window.buckets.numbers():
        enters = (number + 1) * window.step
        if window.last < number and enters <= end:
            yield entries(enters, window.buckets.get(number))
        if window.length and enters + window.length <= end:
            yield entries(enters + window.length, window.buckets.get(number).negated())


def _pending(
    windows: Windows, window: Window, part: Part, stats: Mapping[str, int]
) -> Iterator[tuple[Array, Array, Array]]:
    """What is not yet summed. A correction takes effect when it became known, not when its pair counts."""
    for events, (collect, *_) in windows.pending:
        events = take(events, _belongs(windows, events, part) & (events["at"] >= window.start))
        for rows in chunks(events):
            addends = list(collect(rows))
            enters = (rows["known"] // window.step + 1) * window.step
            leaves = (rows["at"] // window.step + 1) * window.step + (window.length or FOREVER)
            members = Members(np.full((1, len(enters)), TOTAL))
            for times, sign in ((np.minimum(enters, leaves), 1), (leaves, -1)):
                distinct, cells = np.unique(times, return_inverse=True)
                for cell, keys, sums in summed(addends, rows.get("sign"), cells, members, stats.get):
                    yield distinct[cell], keys, sign * sums


def _belongs(windows: Windows, events: Columns, part: Part) -> Array:
    if part is None:
        return events["primary"]
    name, value = part
    if f"segment:{name}" not in events:
        return np.zeros(length(events), bool)
    recent = events["at"] >= windows.groups.segments[name].since
    return eligible(name, events) & (events[f"segment:{name}"] == value) & recent
