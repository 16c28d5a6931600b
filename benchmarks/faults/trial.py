"""One monitor with its topics, traffic and pagers, to which faults are done."""

import random
import re
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.faults import instrumented, judge
from benchmarks.faults.traffic import WAIT, Traffic, models, pair
from tests.core import oracle
from tests.support.local import eventually
from tests.support.prometheus import Alertmanager, Receiver
from tests.support.service import Monitor

PATIENCE = 180  # Seconds, for whatever must happen in the end.


class Trial:
    """In a `with`, the monitor runs and one alert fires. Do a fault, calling `page` in it; then `verify`."""

    def __init__(self, folder, broker, client, cluster=None, seed=0, lateness="2m", **topic_configs):
        self.folder, self.broker, self.client, self.cluster = folder, broker, client, cluster
        self.random = random.Random(seed)
        self.topics = [broker.topic(name, **topic_configs) for name in ("predictions", "labels")]
        self.traffic, self.streams = Traffic(broker, self.topics, seed), models(self.topics, lateness)
        self.due = {("early", "Floor"): ["firing"]}  # What the pagers must have been told.
        self.gaps = {}  # That must have been counted, by reason.
        self.blind = []  # Spans of time whose labels were lost.
        self.most_memory = 500  # MiB.
        self.may_repeat = False  # A webhook may hear again of what it was told just before a crash.

    def __enter__(self):
        with ExitStack() as stack:
            self.pager, self.webhook = stack.enter_context(Receiver()), stack.enter_context(Receiver())
            self.alertmanager = stack.enter_context(Alertmanager(self.folder / "alerts", self.pager.url))
            self.config = {
                "kafka": self.broker.config | {"client": self.client, "group": self.topics[0]},
                "alerting": {"alertmanagers": [self.alertmanager.url], "webhooks": [self.webhook.url]},
                "models": [stream.model for stream in self.streams.values()],
            }
            self.monitor = Monitor(self.folder / "monitor", self.config)
            self.panel = instrumented.panel(self.folder / "panel")
            self.traffic.send(self.traffic.draw(time.time() - 31, 30, rate=20) + pair("early", "wrong", 0))
            stack.enter_context(self.monitor)
            self.watch = stack.enter_context(judge.Watch(self.monitor))
            self.until(lambda: self.pager.bodies and self.webhook.bodies)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def until(self, condition):
        return self.monitor.wait_until(condition, PATIENCE)

    def reaches(self, name, value, /, **labels):
        self.monitor.wait_for(name, value, PATIENCE, **labels)

    def logs(self, words):
        self.until(lambda: words in self.monitor.log)

    def keeps_up(self):
        """Until the clock has passed the present moment."""
        now = time.time()
        self.until(lambda: self.clock() > now)

    def configure(self, **sections):
        """Takes effect at the next start, or by a reload."""
        self.config |= sections
        self.monitor.configure(self.config)

    def instrument(self):
        """Starts the monitor again, with `panel` connected."""
        if "monitor" in self.monitor.command[:3]:
            self.stop()
            self.monitor.command[:3] = sys.executable, "-m", instrumented.__name__, str(self.folder / "panel")
            self.monitor.start().ready()

    def stop(self):
        assert self.monitor.stop() == 0, self.monitor.log[-3000:]

    def kill(self):
        self.may_repeat = True
        self.monitor.kill()

    def page(self):
        """Events that must set off an alert, whatever is happening to the monitor."""
        self.traffic.produce(pair("during", self.traffic.new_id(), 0))
        self.due["during", "Floor"] = ["firing"]

    def expect_gap(self, reason, count):
        self.gaps[reason] = self.gaps.get(reason, 0) + count
        self.due |= {(name, "ModelDataGap"): ["firing"] for name in self.streams}

    def clock(self):
        """The slowest model's, at least."""
        now, series = time.time(), self.monitor.series()
        lags = [value for (name, _), value in series.items() if name == "monitor_clock_lag_seconds"]
        assert len(lags) >= len(self.streams)
        return now - max(lags)

    def memory(self, field):
        """In MiB."""
        status = Path(f"/proc/{self.monitor.popen.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1024

    def settle(self):
        """Until everything has been read, and every wait is over."""
        self.traffic.flush()
        mark = max(self.traffic.newest + WAIT + 2, time.time())
        self.until(lambda: self.clock() > mark)

    def differences(self):
        """From the oracle, and how many series were compared.

        A scrape tells its clock only roughly, so the windows' edge is found by trying each second near it.
        """
        earliest, series, latest = self.clock() - 1, self.monitor.series(), time.time()
        clock = int(min(earliest, latest - 2))
        tried = []
        for second in sorted(range(clock, int(latest) + 1), key=lambda second: self._misfit(series, second)):
            if second > self.traffic.newest + WAIT:
                want = judge.expected(self.streams, self.traffic.sent, second, self._is_blind)
                tried.append(oracle.differences(series, want))
                if not tried[-1]:
                    break
        return min(tried, key=len), len(want)

    def _misfit(self, series, clock):
        sent = oracle.first_of_each(e for e in self.traffic.sent["loads"][0] if e["timestamp"] >= clock - 60)
        shown = series.total("model_predictions", model="loads", window="1m") or 0
        return abs(shown - sum(not event.get("shadow") for event in sent))

    def _is_blind(self, prediction):
        return any(start <= prediction["timestamp"] <= end for start, end in self.blind)

    def verify(self):
        """Ends the first alert and makes every check. Gives a line for the report."""
        self.traffic.send([event for i in range(200) for event in pair("early", i)])
        self.due["early", "Floor"].append("resolved")
        self.settle()
        wrong, compared = self.differences()
        assert not wrong, f"{len(wrong)} of {compared} series are wrong:\n" + "\n".join(wrong[:12])
        self.check_gaps()
        eventually(self.check_pages, 60)
        assert not self.watch.complaints, self.watch.complaints[0]
        assert "Traceback" not in self.monitor.log, self.monitor.log[-3000:]
        peak = self.memory("VmHWM")
        assert peak < self.most_memory, f"memory reached {peak:.0f} MiB"
        repeats = judge.pages(self.webhook.bodies)[1]
        line = f"{len(self.traffic):,} events, {compared:,} series exact, {len(self.due)} alerts as due"
        line += f", peak {peak:.0f} MiB"
        return line + (f", {repeats} repeated to the webhook" if repeats else "")

    def check_gaps(self):
        series = self.monitor.series()
        reasons = {dict(labels)["reason"] for name, labels in series if name == "monitor_gaps_total"}
        counted = {reason: series.total("monitor_gaps_total", reason=reason) for reason in reasons}
        assert counted == self.gaps, f"the gaps counted are {counted}, not {self.gaps}"

    def check_pages(self):
        for name, receiver in (("Alertmanager's receiver", self.pager), ("the webhook", self.webhook)):
            told, repeats = judge.pages(receiver.bodies)
            told.pop(("victim", "ModelEventsRejected"), None)  # Due only if a trial spans ten round minutes.
            assert told == self.due, f"{name} was told {told}, not {self.due}"
            assert not repeats or (self.may_repeat and receiver is self.webhook), f"{name} was paged twice"
        return True
