"""Any member answers for the pages and the API, by asking the one that has the models."""

import threading
from collections.abc import Callable

import urllib3
from flask import Response, abort, request

from monitor.service.status import Source

_RELAYED = "X-Model-Monitor-Relayed"
_AT_ONCE = 4  # The server's other threads stay free for /metrics and the probes.
_TIMEOUT = urllib3.Timeout(connect=2, read=8)
_NOT_PASSED = {"connection", "content-length", "date", "server", "transfer-encoding"}


def relay(source: Source) -> Callable[[], Response | None]:
    """A hook to run before each request."""
    pool, places = urllib3.PoolManager(retries=False, timeout=_TIMEOUT), threading.Semaphore(_AT_ONCE)

    def before_request() -> Response | None:
        status = source.status()
        wanted = request.url_rule and (request.path in ("/", "/model") or request.path.startswith("/api/"))
        if not wanted or not status.cluster or status.cluster.exports_until:
            return None
        troubles = " ".join(p.message for p in status.problems if p.kind in ("cluster", "broker"))
        if not (url := status.cluster.exporter) or not status.cluster.agrees:
            abort(503, troubles or "No member of the cluster has the models just now. Try again in a minute.")
        unreachable = (
            f"The member that has the models does not answer at {url}. If it has stopped, another takes over "
            "within a minute. If not, check its `listen` and `cluster.advertise`."
        )
        if _RELAYED in request.headers or not places.acquire(timeout=1):
            abort(503, unreachable)
        try:
            target = f"{url}{request.path}?{request.query_string.decode('latin-1')}"
            reply = pool.request("GET", target, headers={_RELAYED: "1"}, redirect=False)
        except urllib3.exceptions.HTTPError:
            abort(503, unreachable)
        finally:
            places.release()
        headers = [(name, value) for name, value in reply.headers.items() if name.lower() not in _NOT_PASSED]
        return Response(reply.data, reply.status, headers)

    return before_request
