"""Lets HTTP threads ask for what only the loop may compute, without starving it."""

import threading
import time
from collections.abc import Callable

from monitor.export.details import Details

_FRESH_SECONDS, _PATIENCE_SECONDS, _KEPT_SECONDS = 5, 2, 60
_SHARE = 0.2  # Of the loop's time, at most.
_BURST_SECONDS = 0.5


class Inquiries:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake, self._changed = wake, threading.Condition()
        self._asked: dict[str, None] = {}
        self._answers: dict[str, tuple[float, Details | None]] = {}
        self._paid_until = 0.0

    def ask(self, name: str) -> Details | None:
        """If the loop is too busy, the answer is a recent one, or None."""
        with self._changed:
            if name not in self._answers or self._answers[name][0] < time.monotonic() - _FRESH_SECONDS:
                self._asked[name] = None
                self._wake()
                self._changed.wait_for(lambda: name not in self._asked, _PATIENCE_SECONDS)
            return self._answers.get(name, (0, None))[1]

    def answer(self, compute: Callable[[str], Details | None]) -> None:
        with self._changed:
            oldest = time.monotonic() - _KEPT_SECONDS
            self._answers = {name: kept for name, kept in self._answers.items() if kept[0] > oldest}
            asked = list(self._asked)
        for name in asked:
            if (began := time.monotonic()) < self._paid_until - _BURST_SECONDS / _SHARE:
                return
            details = compute(name)
            self._paid_until = max(began, self._paid_until) + (time.monotonic() - began) / _SHARE
            with self._changed:
                self._answers[name] = time.monotonic(), details
                del self._asked[name]
                self._changed.notify_all()

    def forget(self) -> None:
        with self._changed:
            self._answers = {}
