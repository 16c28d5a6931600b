"""Log lines: JSON for machines, text at a terminal. Neither shows a secret."""

import json
import logging
import sys

from monitor.config.secrets import redact
from monitor.times import SECOND, iso


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time, level = iso(int(record.created * 1000) * SECOND // 1000), record.levelname.lower()
        message, fields = redact(super().format(record)), getattr(record, "fields", {})
        if self._as_json:
            return json.dumps({"time": time, "level": level, "message": message, **fields})
        line = " ".join([time[:19], level, message, *(f"{name}={value}" for name, value in fields.items())])
        return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)


def configure(form: str = "auto", level: str = "info") -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(form == "json" or (form == "auto" and not sys.stderr.isatty())))
    logging.basicConfig(handlers=[handler], level=logging.ERROR, force=True)
    logging.getLogger("monitor").setLevel(level.upper())
    # kafka-python logs every failed attempt; the service says what they amount to.
    logging.getLogger("kafka").setLevel(logging.WARNING)
    logging.getLogger("kafka").propagate = level == "debug"
