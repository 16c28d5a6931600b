"""Wall time that does not jump.

A model's clock never goes back, so one wrong leap forward would expire everything for good.
"""

import time
from collections.abc import Callable

from monitor.alerts import words
from monitor.times import MINUTE

_TOLERANCE = MINUTE
_STEADY = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # The first counts time suspended too.


class WallClock:
    """Follows the system's clock in small steps, and over a jump only once fresh records agree with it."""

    def __init__(
        self,
        system: Callable[[], int] = lambda: time.time_ns() // 1000,
        steady: Callable[[], int] = lambda: time.clock_gettime_ns(_STEADY) // 1000,
    ) -> None:
        self._system, self._steady = system, steady
        self._origin = system() - steady()

    def now(self) -> int:
        steady = self._steady()
        if abs((origin := self._system() - steady) - self._origin) <= _TOLERANCE:
            self._origin = origin
        return self._origin + steady

    def latest(self) -> int:
        """The later of the two opinions: by this, no sound event is taken to be from the future."""
        return max(self.now(), self._system())

    def witness(self, written: int) -> None:
        """Takes the timestamp of a record that has only just been written."""
        if abs(written - self._system()) <= _TOLERANCE / 2:
            self._origin = self._system() - self._steady()

    def problem(self) -> str | None:
        if abs(jump := self._system() - self.now()) <= _TOLERANCE:
            return None
        return (
            f"The system clock jumped {'ahead' if jump > 0 else 'back'} by {words.duration(abs(jump))}. "
            "The monitor keeps its own time until new records agree. Correct the clock before a restart."
        )
