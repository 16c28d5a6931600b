"""The HTTP server. It reads a `Source` and changes nothing."""

import gzip
import socket
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from flask import Flask, Response, request
from waitress import wasyncore
from waitress.server import create_server

from monitor import pages
from monitor.cluster.relay import relay
from monitor.config.root import split_address
from monitor.errors import MonitorError
from monitor.export import text
from monitor.export.snapshot import Snapshot
from monitor.service import series
from monitor.service.status import Source

_EXPOSITION = "text/plain; version=0.0.4; charset=utf-8"
_IDLE_SECONDS = 30


def _uncounted(snapshot: Snapshot) -> Snapshot:
    """Prometheus would take a counter that has gone back for one that began again at 0, and then leapt."""
    return replace(snapshot, samples=tuple(s for s in snapshot.samples if s.family.type != "counter"))


def application(source: Source, healthy: Callable[[], bool], now: Callable[[], int]) -> Flask:
    app = Flask("monitor", static_folder=None)
    app.register_blueprint(pages.blueprint(source))
    app.before_request(relay(source))

    def verdict(good: bool, yes: str, no: str) -> Response:
        return Response(f"{yes if good else no}\n", 200 if good else 503, mimetype="text/plain")

    @app.get("/metrics")
    def metrics() -> Response:
        status = source.status()
        snapshots = [_uncounted(s) if s.model.name in status.recounting else s for s in status.snapshots]
        body = text.render(snapshots, status.config.limits.series)
        body += series.render(status, now(), healthy())
        headers = {"Vary": "Accept-Encoding"}
        if request.accept_encodings["gzip"]:
            body, headers["Content-Encoding"] = gzip.compress(body, 1), "gzip"
        return Response(body, headers=headers, content_type=_EXPOSITION)

    @app.get("/-/healthy")
    def health() -> Response:
        return verdict(healthy(), "Healthy.", "The loop that reads Kafka has stalled.")

    @app.get("/-/ready")
    def readiness() -> Response:
        if (status := source.status()).cluster and not status.cluster.usable:
            return verdict(False, "", "The cluster's internal topics cannot be used. The log says why.")
        return verdict(status.ready, "Ready.", "The state has not been restored yet.")

    return app


class Server:
    def __init__(self, listen: str) -> None:
        """Takes the address at once, so that `url` is known and a clash is found before anything starts."""
        host, port = split_address(listen)
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._socket = socket.create_server((host, port), family=family)
        except OSError as error:
            cause = (error.strerror or str(error)).partition(" (")[0]
            raise MonitorError(
                f"Cannot listen on {listen} ({cause}). Choose another with --listen."
            ) from None
        if hasattr(socket, "TCP_USER_TIMEOUT"):  # Waitress itself never drops a client that does not read.
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _IDLE_SECONDS * 1000)
        self._host, self._port = host, self._socket.getsockname()[1]
        self._server: Any = None

    def url(self, any_address: str = "127.0.0.1") -> str:
        host = any_address if self._host in ("0.0.0.0", "::") else self._host
        return f"http://{f'[{host}]' if ':' in host else host}:{self._port}"

    def start(self, app: Flask) -> None:
        self._channels: dict[int, Any] = {}
        self._server = create_server(
            app,
            self._channels,
            sockets=[self._socket],
            threads=8,
            ident="model-monitor",
            asyncore_use_poll=True,
            connection_limit=500,
            channel_timeout=_IDLE_SECONDS,
            cleanup_interval=10,
            log_socket_errors=False,
            max_request_body_size=1024,
        )
        self._thread = threading.Thread(target=self._server.run, name="http", daemon=True)
        self._thread.start()

    def close(self) -> None:
        if self._server:
            self._server.task_dispatcher.shutdown(timeout=3)
            self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._channels))
            self._thread.join(3)
        self._socket.close()
