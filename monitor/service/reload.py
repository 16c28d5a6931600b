"""Notices that the config should be read again, and reads it."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

from monitor.config.load import load_config
from monitor.config.root import Config
from monitor.errors import MonitorError

log = logging.getLogger(__name__)

_SETTLE_SECONDS = 1  # A file that is still being written may be valid, and lack models.
_NEED_RESTART = ("listen", "state_dir", "cluster")


class Reloader:
    def __init__(self, path: Path | None, started_with: Config) -> None:
        self._path, self._started_with = path, started_with
        self._read = self._seen = self._signature()
        self._seen_at, self._forced = 0.0, False
        self.problem: str | None = None

    def force(self) -> None:
        self._forced = True

    def _signature(self) -> object:
        try:
            found = self._path and self._path.stat()  # Follows links, which is how Kubernetes swaps a file.
        except OSError:
            return None
        return found and (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)

    def poll(self, check: Callable[[Config], object]) -> Config | None:
        """The new config, if there is one, and neither loading nor `check` refuses it."""
        if (signature := self._signature()) != self._seen:
            self._seen, self._seen_at = signature, time.monotonic()
        settled = signature != self._read and time.monotonic() >= self._seen_at + _SETTLE_SECONDS
        if not self._path or not (settled or self._forced):
            return None
        self._read, self._forced = signature, False
        try:
            check(config := load_config(self._path))
        except MonitorError as error:
            self.problem = f"The changed config was refused, and the old one still runs. {error}"
            return None
        self.problem = None
        for key in _NEED_RESTART:
            if getattr(config, key) != getattr(self._started_with, key):
                log.warning("`%s` has changed, which takes effect only at a restart.", key)
        return config
