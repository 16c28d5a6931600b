"""Tallies by step of time, kept on disk."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from monitor.state.store import Shelf
from monitor.windows.tally import Tally

Combine = Callable[[Iterable[Tally]], Tally]
_UNSAVED = 500_000  # Entries that may wait in memory for a checkpoint.


class Buckets:
    """Each is stored in parts, every one several times the next, so that adding a little rewrites little."""

    def __init__(self, shelf: Shelf, combine: Combine) -> None:
        self._shelf, self._combine = shelf, combine
        self._parts: dict[int, list[int]] = shelf.get("parts") or {}  # Their sizes.
        self._added: defaultdict[int, list[Tally]] = defaultdict(list)
        self._unsaved, self._changed = 0, False

    def numbers(self) -> list[int]:
        return sorted(self._parts.keys() | self._added.keys())

    def _part(self, number: int, index: int) -> Tally:
        return Tally(*self._shelf.get(f"{number}.{index}"))

    def get(self, number: int) -> Tally:
        stored = [self._part(number, index) for index in range(len(self._parts.get(number, ())))]
        return self._combine([*stored, *self._added.get(number, ())])

    def add(self, number: int, tally: Tally) -> None:
        self._added[number].append(tally)
        self._unsaved += len(tally.keys) + 50
        if self._unsaved > _UNSAVED:
            self.save()

    def forget(self, number: int) -> None:
        self._unsaved -= sum(len(tally.keys) + 50 for tally in self._added.pop(number, ()))
        for index in range(len(self._parts.pop(number, ()))):
            self._shelf.delete(f"{number}.{index}")
            self._changed = True

    def pop(self, number: int) -> Tally:
        tally = self.get(number)
        self.forget(number)
        return tally

    def save(self) -> None:
        for number, tallies in self._added.items():
            sizes, tally = self._parts.setdefault(number, []), self._combine(tallies)
            while sizes and sizes[-1] < 3 * len(tally.keys) + 500:
                sizes.pop()
                tally = self._combine([self._part(number, len(sizes)), tally])
                self._shelf.delete(f"{number}.{len(sizes)}")
            self._shelf.put(f"{number}.{len(sizes)}", tally)
            sizes.append(len(tally.keys))
        if self._changed or self._added:
            self._shelf.put("parts", self._parts)
        self._added.clear()
        self._unsaved, self._changed = 0, False
