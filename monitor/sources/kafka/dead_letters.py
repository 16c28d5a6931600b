"""Copies records that could not be used to a topic, from a thread of its own."""

import threading
from collections.abc import Sequence

from monitor.errors import MonitorError
from monitor.events.batch import Rejection
from monitor.sources.kafka.client import Client, Letter, Partition, Writer
from monitor.sources.kafka.messages import Messages

_WAITING_LETTERS, _WAITING_BYTES = 100_000, 64 * 2**20


def letter(record: Messages, partition: Partition, rejection: Rejection) -> Letter:
    """One record as it came, with what was wrong in added headers."""
    notes = {
        "reason": rejection.reason,
        "detail": rejection.detail,
        "model": rejection.model or "",
        "topic": partition[0],
        "partition": partition[1],
        "offset": record.offset(0),
        "timestamp": record.milliseconds()[0],
    }
    added = [(f"monitor.{name}", str(note).encode(errors="backslashreplace")) for name, note in notes.items()]
    return Letter(record.keys()[0], record.values()[0], [*record.headers()[0], *added])


class DeadLetters:
    """Monitoring never waits for it: what cannot be written is dropped, and counted."""

    def __init__(self, client: Client, topic: str) -> None:
        self._client, self._topic = client, topic
        self.counts = {"written": 0, "dropped": 0}
        self.problem: str | None = None
        self._waiting: list[Letter] = []
        self._bytes, self._closed = 0, False
        self._changed = threading.Condition()
        self._writer: Writer | None = None
        self._thread = threading.Thread(target=self._run, name="DeadLetters", daemon=True)
        self._thread.start()

    def send(self, letters: Sequence[Letter]) -> None:
        with self._changed:
            for each in letters:
                if len(self._waiting) < _WAITING_LETTERS and self._bytes < _WAITING_BYTES:
                    self._waiting.append(each)
                    self._bytes += len(each.value or b"")
                else:
                    self.counts["dropped"] += 1
            self._changed.notify()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                letters, self._waiting, self._bytes = self._waiting, [], 0
            if not letters:
                return self._disconnect()
            causes = self._write(letters)
            with self._changed:
                self.counts["written"] += len(letters) - len(causes)
                self.counts["dropped"] += len(causes)
            self.problem = None
            if causes:
                fix = (
                    "Check that it exists, takes records of this size, and that the monitor may write to it."
                )
                self.problem = f"The dead-letter topic {self._topic} missed records. {fix} {causes[0]}"
                self._disconnect()

    def _write(self, letters: list[Letter]) -> list[str]:
        try:
            self._writer = self._writer or self._client.writer()
            return self._writer.write(self._topic, letters)
        except MonitorError as error:
            return [str(error)] * len(letters)

    def _disconnect(self) -> None:
        if self._writer:
            self._writer.close()
        self._writer = None

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join(3)
