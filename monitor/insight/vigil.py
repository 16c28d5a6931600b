"""An alert on counts of predictions, judged after each tick over the last tick, day and week of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from monitor.alerts.transition import Status, Transition
from monitor.columns import Array
from monitor.state.store import Shelf
from monitor.times import FOREVER
from monitor.windows.sums import sum_by

SCALES = (1, 24, 168)  # In ticks, which by default are hours.
_CALM, _CALM_TICKS = 0.7, 24  # It resolves after so long under this share of every limit.
_BLOCK = 500_000  # Ticks times columns, at a time.


def rolling(ticks: Array, counts: Array, first: int = 0) -> Array:
    """By scale, the sums that end with each row from `first` on."""
    running = np.concatenate([np.zeros((1, counts.shape[1])), counts.cumsum(axis=0)])
    starts = np.array([ticks.searchsorted(ticks[first:] - scale, "right") for scale in SCALES])
    return (running[first + 1 :] - running[starts]).clip(min=0)


def own_swings(ticks: Array, strays: Array) -> Array:
    """By scale, the furthest that a baseline strayed from itself, given how far it did by scale and tick."""
    own = np.zeros((len(SCALES), *strays.shape[2:]))
    own[0] = len(ticks) < 2  # A reference file shows no daily cycle, so single ticks cannot be judged by it.
    for i, scale in enumerate(SCALES if len(ticks) > 1 else ()):
        too_long = i > 0 and 3 * scale > ticks[-1] - ticks[0]
        own[i] = own[i - 1] if too_long else strays[i, ticks >= ticks[0] + scale - 1].max(axis=0, initial=0)
    return own


def density(ticks: Array) -> float:
    """The share of ticks that have predictions."""
    return len(ticks) / float(ticks[-1] - ticks[0] + 1)


class Vigil(ABC):
    """Ticks with no predictions are not judged, so silence neither fires nor resolves it."""

    alert: str

    def __init__(self, model: str, shelf: Shelf) -> None:
        self._model, self._shelf = model, shelf
        saved = shelf.get("vigil") or {}
        self.edition: Any = saved.get("edition")
        # From the baseline; has `tick`, `width`, `density`.
        self.norms: dict[str, Any] = saved.get("norms", {})
        self._firing: bool = saved.get("firing", False)
        self._troubled: int = saved.get("troubled", -FOREVER)  # The last tick that was not calm.
        self._judged: int = saved.get("judged", -FOREVER)  # The first tick that is still open.
        self._past: tuple[Array, Array] = saved.get("past") or self._no_past()
        self._open: list[tuple[Array, Array]] = shelf.get("open") or []  # Tick × width + column, and count.
        self._changed = self._added = False

    @abstractmethod
    def excess(self, sums: Array) -> Array:
        """From sums by scale, tick and column: by scale, tick and signal, the share of its limit reached."""

    @abstractmethod
    def describe(self, sums: Array, excess: Array) -> tuple[str, str, dict[str, Any]]:
        """The summary, description and figures, from the sums and excess of the scale that fired."""

    @abstractmethod
    def all_clear(self) -> str: ...

    def _no_past(self) -> tuple[Array, Array]:
        return np.empty(0, np.int64), np.empty((0, self.norms.get("width", 0)))

    def learn(self, edition: Any, norms: dict[str, Any]) -> None:
        self.edition, self.norms, self._open, self._judged = edition, norms, [], -FOREVER
        self._past, self._troubled = self._no_past(), -FOREVER
        self._changed = self._added = True

    def status(self) -> Status:
        return Status(self.alert, "warning", len(self._past[0]) > 0)

    def add(self, times: Array, columns: Array, counts: Array) -> None:
        """The three broadcast together. Predictions that come after their tick count in the open one."""
        index = np.maximum(times // self.norms["tick"], self._judged) * self.norms["width"] + columns
        if index.size:
            self._open.append(_summed(index.ravel(), np.broadcast_to(counts, index.shape).ravel()))
            self._added = True

    def _merge_open(self) -> tuple[Array, Array]:
        self._open = [_summed(*map(np.concatenate, zip(*self._open, strict=True)))]
        return self._open[0]

    def advance(self, clock: int) -> Iterator[Transition]:
        if not self.norms or (now := clock // self.norms["tick"]) <= self._judged:
            return
        self._judged, width = now, self.norms["width"]
        if not self._open:
            return
        index, counts = self._merge_open()
        closed = index.searchsorted(now * width)
        self._open = [(index[closed:], counts[closed:])] if closed < len(index) else []
        ticks, row = np.unique(index[:closed] // width, return_inverse=True)
        for first in range(0, len(ticks), size := max(1, _BLOCK // width)):
            inside = slice(*row.searchsorted([first, first + size]))
            block = np.zeros((len(ticks[first : first + size]), width))
            block[row[inside] - first, index[inside] % width] = counts[inside]
            yield from self._judge(ticks[first : first + size], block)
        self._changed = self._added = True

    def _judge(self, ticks: Array, counts: Array) -> Iterator[Transition]:
        every, counts = np.append(self._past[0], ticks), np.concatenate([self._past[1], counts])
        sums = rolling(every, counts, len(self._past[0]))
        # Part of a day, as after a pause, is not to be held to the standard of a whole one.
        filled = rolling(every, np.ones((len(every), 1)), len(self._past[0]))
        whole = filled >= 0.9 * self.norms["density"] * np.array(SCALES)[:, None, None]
        self._past = every[-SCALES[-1] :], counts[-SCALES[-1] :]
        excess = np.nan_to_num(self.excess(sums)) * whole
        # After a fix the week is still tainted, so only the shorter scales keep it firing.
        worst, recent = excess.max(axis=(0, 2)).tolist(), excess[:2].max(axis=(0, 2)).tolist()
        for i, tick in enumerate(ticks.tolist()):
            time = (tick + 1) * self.norms["tick"]
            if (
                not self._firing
                and worst[i] > 1
                and (recent[i] > 1 or tick - self._troubled > 2 * SCALES[-1])
            ):
                scale = int((excess[:, i].max(axis=1) > 1).argmax())
                summary, description, figures = self.describe(sums[scale, i], excess[scale, i])
                self._firing, self._troubled, self.norms["fired"] = True, tick, scale
                since = time - SCALES[scale] * self.norms["tick"]
                yield Transition(
                    time, self._model, self.alert, "firing", "warning", summary, description, figures, since
                )
            elif self._firing:
                if (worst if self.norms.get("fired") == 2 else recent)[
                    i
                ] > _CALM or self._troubled == -FOREVER:
                    self._troubled = tick
                elif tick - self._troubled >= _CALM_TICKS:
                    self._firing = False
                    yield Transition(time, self._model, self.alert, "resolved", "warning", self.all_clear())

    def save(self) -> None:
        if self._added:
            self._shelf.put("open", [self._merge_open()] if self._open else [])
        if self._changed:
            state = {"firing": self._firing, "troubled": self._troubled, "judged": self._judged}
            self._shelf.put(
                "vigil", state | {"edition": self.edition, "norms": self.norms, "past": self._past}
            )
        self._changed = self._added = False


def _summed(index: Array, counts: Array) -> tuple[Array, Array]:
    low = index.min()
    distinct, sums = sum_by((index - low)[None], [counts])
    return distinct + low, sums[0]
