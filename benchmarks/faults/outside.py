"""Faults of those who listen to the monitor: Alertmanager, webhooks and scrapers."""

import os
import signal
import socket
import time
from contextlib import ExitStack, suppress

from benchmarks.faults import judge
from tests.support.local import get
from tests.support.prometheus import Receiver


def _page_in_vain(trial, *targets):
    trial.page()
    for target in targets:
        trial.reaches("monitor_delivery_ok", 0, target=target)
        trial.logs(f"Alerts did not reach alerting.{target}")
    trial.keeps_up()


def alertmanager_down(trial):
    """An alert begins while nobody can be told, and the monitor is killed before anyone can."""
    with trial.traffic:
        trial.alertmanager.stop()
        trial.webhook.status = 503
        _page_in_vain(trial, "alertmanagers[0]", "webhooks[0]")
        trial.kill()
        trial.monitor.start().ready()
        trial.alertmanager.start()
        trial.webhook.status = 200
    # Alertmanager has forgotten the first alert, and must be told again before it can end it.
    trial.until(lambda: len(trial.alertmanager.alerts()) == len(trial.due) and trial.check_pages())


def alertmanager_slow(trial):
    """It takes connections and answers none, until requests have timed out. The webhook hears at once."""
    with trial.traffic:
        trial.alertmanager.popen.send_signal(signal.SIGSTOP)
        _page_in_vain(trial, "alertmanagers[0]")
        assert judge.pages(trial.webhook.bodies)[0] == trial.due
        trial.alertmanager.popen.send_signal(signal.SIGCONT)


def alertmanager_refusing(trial):
    """A second one answers with each kind of refusal in turn, and then accepts."""
    with Receiver() as second, trial.traffic:
        second.status, alerting = 500, trial.config["alerting"]
        targets = [*alerting["alertmanagers"], second.url]
        trial.configure(alerting=alerting | {"alertmanagers": targets, "resend": "2s"})
        _page_in_vain(trial, "alertmanagers[1]")
        for second.status in (400, 401, 429, 503):
            trial.logs(f"HTTP {second.status}")
        second.status = 200
        heard = lambda: {alert["labels"]["model"] for body in second.bodies for alert in body}  # noqa: E731
        trial.until(lambda: heard() == {"early", "during"})


def _sockets(process):
    found = 0
    for entry in os.scandir(f"/proc/{process.popen.pid}/fd"):
        with suppress(FileNotFoundError):
            found += os.readlink(entry).startswith("socket:")
    return found


def stalled_scrapers(trial, clients=150):
    """Some never finish their request. The others ask for 6 MB, and read none of it."""
    monitor, (host, port) = trial.monitor, trial.monitor.address.split(":")
    request, usual = b"GET /metrics HTTP/1.1\r\nHost: monitor\r\n\r\n", _sockets(trial.monitor)
    requests = request * (6_000_000 // len(monitor.get("/metrics")))
    with ExitStack() as stack, trial.traffic:
        for number in range(clients):
            client = stack.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            client.connect((host, int(port)))
            client.sendall(request[:20] if number % 15 else requests)
        trial.page()
        assert get(f"{monitor.url}/metrics"), "a sound scraper is not served"
        trial.keeps_up()
        began = time.monotonic()
        trial.until(lambda: _sockets(monitor) < usual + 5)
    return f"{clients} clients, dropped within {time.monotonic() - began:.0f} s"
