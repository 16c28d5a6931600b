"""The service's life: HTTP first, then the state, then rounds of the loop until it is stopped."""

import logging
import queue
import socket
import threading
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from monitor.cluster.member import Member
from monitor.cluster.topics import Topics
from monitor.config.root import Config
from monitor.events.decoder import Decoder
from monitor.export.details import Details
from monitor.service import web
from monitor.service.date import check_date
from monitor.service.inquiries import Inquiries
from monitor.service.link import kafka_of
from monitor.service.loop import Loop
from monitor.service.memory import Sweeper
from monitor.service.reload import Reloader
from monitor.service.report import Reporter
from monitor.service.status import Problem, Status
from monitor.service.worker import Worker
from monitor.sources.kafka.wall import WallClock
from monitor.state.store import Store

log = logging.getLogger(__name__)

STALL_SECONDS = 120
_PUBLISH_SECONDS = 1
_STALLED = Problem("clock", "The loop that reads Kafka has stalled, so no figure is shown. Restart it.")


def _check(config: Config) -> None:
    kafka = kafka_of(config)
    if config.cluster:
        Topics.of(kafka.group)
    if config.schema_registry:
        Decoder([], config.limits, config.schema_registry)


class Service:
    """`run` blocks. In a `with`, it runs on a thread, and is ready by the time the block begins."""

    def __init__(
        self,
        config: Config,
        config_path: Path | None = None,
        *,
        listen: str | None = None,
        state_dir: Path | None = None,
        wall: WallClock | None = None,
        trust_date: bool = False,
    ) -> None:
        """Given `config_path`, it follows changes to that file."""
        _check(config)
        self._trust_date = trust_date
        place = {"listen": listen or config.listen, "state_dir": state_dir or config.state_dir}
        self._fixed = place | {"cluster": config.cluster}
        self._wall, self._reloader = wall or WallClock(), Reloader(config_path, config)
        self._status = Status(config.model_copy(update=self._fixed), self._wall.now())
        self._server = web.Server(self._status.config.listen)
        self.url = self._server.url()
        self._wakeups: queue.SimpleQueue[None] = queue.SimpleQueue()  # Unlike an Event, safe in a signal.
        self._inquiries = Inquiries(self._wake)
        self._stopping, self._started = False, threading.Event()
        self._beat: float | None = None
        self._failure: BaseException | None = None

    def status(self) -> Status:
        status = self._status
        if (member := status.cluster) and (member.exports_until or 0) < self._wall.now():
            # After a stall, this is asked before the loop can find out that the models are another's.
            status = replace(status, snapshots=(), clocks={}, cluster=replace(member, exports_until=None))
        if self.healthy():
            return status
        # Nobody is left to withhold figures as they grow old.
        return replace(status, snapshots=(), problems=(_STALLED, *status.problems))

    def details(self, name: str) -> Details | None:
        known = any(snapshot.model.name == name for snapshot in self._status.snapshots)
        return self._inquiries.ask(name) if known else None

    def healthy(self) -> bool:
        """A restore may take as long as it needs."""
        return not self._failure and (self._beat is None or time.monotonic() < self._beat + STALL_SECONDS)

    def reload(self) -> None:
        self._reloader.force()
        self._wake()

    def stop(self) -> None:
        self._stopping = True
        self._wake()

    def _wake(self) -> None:
        self._wakeups.put(None)

    def run(self) -> None:
        config = self._status.config
        with closing(self._server), Store(config.state_dir) as store:
            self._server.start(web.application(self, self.healthy, self._wall.now))
            if not self._trust_date:
                check_date(config, store, self._wall.now())
            with closing(self._worker(config, store)) as loop:
                loop.checkpoint()
                reporter = Reporter(loop)
                self._status = reporter.status(None)
                log.info("Ready.", extra={"fields": {"url": self.url, "models": len(config.models)}})
                self._started.set()
                self._rounds(loop, reporter)
                self._status = replace(self._status, ready=False)
                loop.finish()
                self._status = replace(reporter.status(None), ready=False)
        log.info("Stopped, with the state saved.")

    def _worker(self, config: Config, store: Store) -> Worker:
        if config.cluster:
            return Member(config, store, self._wall, self._server.url, self._wake)
        return Loop(config, store, self._wall, self._server.url(socket.gethostname()), self._wake)

    def _rounds(self, loop: Worker, reporter: Reporter) -> None:
        def details(name: str) -> Details | None:
            return watch.details(name) if (watch := loop.shown()) else None

        publish_at, sweeper = 0.0, Sweeper()
        while not self._stopping:
            self._beat = time.monotonic()
            if config := self._reloader.poll(_check):
                loop.reconfigure(config.model_copy(update=self._fixed))
                self._inquiries.forget()
                log.info("The config was reloaded.", extra={"fields": {"models": len(config.models)}})
            busy = loop.step()
            if not busy or time.monotonic() >= publish_at:
                self._status = reporter.status(self._reloader.problem)
                publish_at = time.monotonic() + _PUBLISH_SECONDS
            self._inquiries.answer(details)
            sweeper.sweep()
            with suppress(queue.Empty):
                self._wakeups.get(not busy, timeout=loop.pause)
                while True:
                    self._wakeups.get_nowait()

    def __enter__(self) -> Self:
        def run() -> None:
            try:
                self.run()
            except BaseException as error:
                self._failure = error
            self._started.set()

        self._thread = threading.Thread(target=run, name="loop", daemon=True)
        self._thread.start()
        self._started.wait()
        if self._failure:
            raise self._failure
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._thread.join()
        if self._failure:
            raise self._failure
