"""Carries notices to one Alertmanager or webhook, from a thread of its own."""

import json
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3

from monitor.alerts.notice import Notice, latest
from monitor.config.alerting import Alerting, Target, check_url
from monitor.config.secrets import reveal
from monitor.errors import MonitorError
from monitor.times import MINUTE

MAX_WAITING = 10_000
_TIMEOUT, _LONGEST_PAUSE = 10, 30
_ALERTS_A_REQUEST = 200
_RESOLVED_REPEATS = 5 * MINUTE
_NEVER_ACCEPTED = (400, 413, 422)


@dataclass(frozen=True)
class TargetStatus:
    name: str  # Its place in the config, such as alertmanagers[0]: a URL may be a secret.
    sent: int
    failures: int
    dropped: int
    waiting: int
    problem: str | None


@dataclass(frozen=True)
class Route:
    name: str
    target: Target
    alerting: Alerting
    external_url: str


class _Undelivered(Exception):
    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.final = status in _NEVER_ACCEPTED


class Courier:
    """A webhook hears of each transition, in order. An Alertmanager hears how things stand."""

    def __init__(
        self, route: Route, webhook: bool, now: Callable[[], int], saved: dict[str, Any] | None
    ) -> None:
        self.route, self._webhook, self._now = route, webhook, now
        self.new = saved is None  # It has yet to hear of what already fires.
        self.unsaved = False  # A crash now would make a webhook hear something twice.
        self._waiting = [Notice.restore(notice) for notice in saved["waiting"]] if saved else []
        self._repeated: int = (saved["repeated"] if saved else now()) if webhook else 0
        self._firing: Sequence[Notice] = ()
        self._resolved: list[Notice] = []
        self._sent = self._failures = self._dropped = 0
        self._problem: str | None = None
        self._changed, self._closed = threading.Condition(), False
        self._thread = threading.Thread(target=self._run, name=route.name, daemon=True)
        self._thread.start()

    def to_save(self, unreleased: Sequence[Notice]) -> dict[str, Any]:
        with self._changed:
            self.unsaved = False
            return {"waiting": [*self._waiting, *unreleased], "repeated": self._repeated}

    def status(self) -> TargetStatus:
        counts = self._sent, self._failures, self._dropped, len(self._waiting)
        return TargetStatus(self.route.name, *counts, self._problem)

    def give(self, news: Sequence[Notice], firing: Sequence[Notice]) -> None:
        with self._changed:
            if news and not self._firing:
                self._repeated = self._now()
            waiting = [*self._waiting, *news]
            waiting = waiting if self._webhook else latest(waiting)
            self._dropped += max(0, len(waiting) - MAX_WAITING)
            self._waiting, self._firing = waiting[-MAX_WAITING:], firing
            self._changed.notify()

    def _next(self) -> list[Notice]:
        now, alerting = self._now(), self.route.alerting
        period = alerting.webhook_repeat if self._webhook else alerting.resend
        self._resolved = [n for n in self._resolved if (n.ends or 0) > now - _RESOLVED_REPEATS]
        if not self._waiting and (self._firing or self._resolved) and abs(now - self._repeated) >= period:
            self._waiting, self._repeated = latest([*self._resolved, *self._firing]), now
        return self._waiting[: 1 if self._webhook else _ALERTS_A_REQUEST]

    def _run(self) -> None:
        pause = 0.0
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed, pause)
                while not (notices := self._next()) and not self._closed:
                    self._changed.wait(1)
                if not notices or (self._closed and pause):
                    return
            pause = 0 if self._deliver(notices) else min(_LONGEST_PAUSE, max(0.5, 2 * pause))

    def _deliver(self, notices: list[Notice]) -> bool:
        """Whether these are done with."""
        url, now = self.route.external_url, self._now()
        try:
            self._post(
                notices[0].for_webhook(url)
                if self._webhook
                else [n.for_alertmanager(url, now) for n in notices]
            )
            self._sent, self._problem, dropped = self._sent + 1, None, 0
        except _Undelivered as failure:
            then = (
                "It will not take them, so they are dropped" if failure.final else "The monitor keeps trying"
            )
            self._failures += 1
            self._problem = f"Alerts did not reach alerting.{self.route.name}: {failure}. {then}."
            if not failure.final:
                return False
            dropped = len(notices)
        with self._changed:
            done = set(map(id, notices))
            self._waiting = [notice for notice in self._waiting if id(notice) not in done]
            self._dropped, self.unsaved = self._dropped + dropped, self._webhook
            if not self._webhook:
                self._resolved = [n for n in latest([*self._resolved, *notices]) if n.ends is not None]
        return True

    def _post(self, body: Any) -> None:
        """No cause quotes the URL, a header or the answer: any of them may hold a secret."""
        target = self.route.target
        try:
            url = urlsplit(check_url(reveal(target.url)))
            headers = {"Content-Type": "application/json", "User-Agent": "model-monitor"}
            if url.username:
                login = f"{unquote(url.username)}:{unquote(url.password or '')}"
                headers |= urllib3.make_headers(basic_auth=login, basic_auth_encoding="utf-8")
            headers |= {name: reveal(value) for name, value in target.headers.items()}
            if not self._webhook:
                url = url._replace(
                    path=url.path.rstrip("/").removesuffix("/api/v2/alerts") + "/api/v2/alerts"
                )
            with urllib3.PoolManager(ca_certs=target.ca_file and str(target.ca_file), retries=False) as pool:
                reply = pool.request(
                    "POST",
                    url.geturl(),
                    body=json.dumps(body).encode(),
                    headers=headers,
                    timeout=_TIMEOUT,
                    preload_content=False,
                )
                reply.close()
        except MonitorError as error:
            raise _Undelivered(str(error).rstrip(".")) from None
        except urllib3.exceptions.SSLError:
            raise _Undelivered("its certificate could not be verified; check `ca_file`") from None
        except (urllib3.exceptions.HTTPError, OSError):
            raise _Undelivered(f"it cannot be reached, or did not answer within {_TIMEOUT} s") from None
        except ValueError:
            raise _Undelivered("its URL or one of its headers is not valid") from None
        if not 200 <= reply.status < 300:
            raise _Undelivered(f"it answered HTTP {reply.status}", reply.status)

    def close(self) -> None:
        """It makes one more attempt at what is waiting."""
        with self._changed:
            self._closed = True
            self._changed.notify()

    def join(self, seconds: float) -> None:
        self._thread.join(seconds)
