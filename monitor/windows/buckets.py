"""Tallies by step of time, kept on disk."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from monitor.state.store import Shelf
from monitor.windows.tally import Tally

Combine = Callable[[Iterable[Tally]], Tally]
_UNSAVED = 500_000  # Entries that may wait in memory for a checkpoint.


class Buckets:
    def __init__(self, shelf: Shelf, combine: Combine) -> None:
        self._shelf, self._combine = shelf, combine
        self._stored = set(shelf.get("buckets") or ())
        self._added: defaultdict[int, list[Tally]] = defaultdict(list)
        self._unsaved, self._renumbered = 0, False

    def numbers(self) -> list[int]:
        return sorted(self._stored | self._added.keys())

    def get(self, number: int) -> Tally:
        stored = [Tally(*self._shelf.get(str(number)))] if number in self._stored else []
        return self._combine([*stored, *self._added.get(number, ())])

    def add(self, number: int, tally: Tally) -> None:
        self._added[number].append(tally)
        self._unsaved += len(tally.keys) + 50
        if self._unsaved > _UNSAVED:
            self.save()

    def forget(self, number: int) -> None:
        self._added.pop(number, None)
        if number in self._stored:
            self._stored.remove(number)
            self._shelf.delete(str(number))
            self._renumbered = True

    def pop(self, number: int) -> Tally:
        tally = self.get(number)
        self.forget(number)
        return tally

    def save(self) -> None:
        for number in self._added:
            self._shelf.put(str(number), self.get(number))
        if self._renumbered or not self._stored.issuperset(self._added):
            self._stored.update(self._added)
            self._shelf.put("buckets", sorted(self._stored))
        self._added.clear()
        self._unsaved, self._renumbered = 0, False
