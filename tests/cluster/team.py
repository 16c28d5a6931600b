"""Members as processes, and what they show together."""

import itertools
import re
import threading
import time
import uuid
from contextlib import ExitStack, suppress

from monitor.cluster.topics import Topics
from tests.support.local import eventually, get
from tests.support.service import Monitor, Series

QUICK = {"shards": 3, "interval": "0.5s", "session_timeout": "6s"}  # Brokers allow no shorter session.


def new_group():
    return f"cluster-{uuid.uuid4().hex[:8]}"


def delete_topics(broker, group):
    for deleted in broker.admin.delete_topics(list(Topics.of(group))).values():
        deleted.exception()


def gauge(text, series):
    """Cheaper than parsing all of `text`. The sum of the series that begin so, or None."""
    found = re.findall(rf"^{re.escape(series)}(?:[,{{\"].*}})? (\S+)$", text, re.MULTILINE)
    return sum(map(float, found)) if found else None


def clock_lags(text):
    return [float(lag) for lag in re.findall(r"^monitor_clock_lag_seconds.* (\S+)$", text, re.MULTILINE)]


class Team(ExitStack):
    def __init__(self, folder, broker, config, cluster=QUICK, kafka=()):
        super().__init__()
        self.group, self.shards = new_group(), cluster["shards"]
        self.config = config | {
            "kafka": broker.config | {"group": self.group, **dict(kafka)},
            "cluster": cluster,
        }
        self.members = []  # Those that should be running.
        self._folders, self._everyone = (folder / f"member-{i}" for i in itertools.count()), []
        self.callback(delete_topics, broker, self.group)

    def add(self, **changes):
        member = self.enter_context(Monitor(next(self._folders), self.config | changes))
        self.members.append(member)
        self._everyone.append(member)
        return member

    def exporter(self):
        exporting = [m for m in self.members if gauge(m.get("/metrics"), "model_info")]
        assert len(exporting) == 1, f"{len(exporting)} members export the models"
        return exporting[0]

    def series(self):
        return self.exporter().series()

    def wait_until(self, attempt, seconds=120):
        def while_alive():
            if any(member.popen.poll() is not None for member in self.members):
                raise RuntimeError("a member has exited")
            return attempt()

        try:
            return eventually(while_alive, seconds)
        except (AssertionError, OSError, RuntimeError) as error:
            logs = (f"{member.log_path} ends:\n{member.log[-2500:]}" for member in self._everyone)
            raise AssertionError("\n".join([str(error), *logs])) from error

    def settle(self, seconds=120):
        """Waits until the work is shared out and the models' clocks have passed this moment."""
        began = time.time()

        def settled():
            texts = [member.get("/metrics") for member in self.members]
            live = [gauge(text, 'monitor_cluster_shards{state="live') or 0 for text in texts]
            assert sum(live) == self.shards and max(live) - min(live) <= 1, f"live shards: {live}"
            now, lags = time.time(), clock_lags("".join(texts))
            assert len(lags) == len(self.config["models"]), f"clock lags: {lags}"
            assert now - max(lags) > began + 0.5, f"clock lags: {lags}"
            return self.exporter()

        return self.wait_until(settled, seconds)


class Scraper(threading.Thread):
    """Keeps what a Prometheus could see that must never be: two exporters, or a count that goes back."""

    def __init__(self, team, counter="monitor_events_total"):
        super().__init__(daemon=True)
        self._team, self._counter, self._ended = team, counter, threading.Event()
        self.faults, self.scrapes = [], 0
        self._clock, self._oldest = time.time(), 0

    def _count(self, member):
        with suppress(OSError):
            text = get(f"{member.url}/metrics", 2)
            if lags := clock_lags(text):
                self._oldest = max(self._oldest, time.time() - self._clock)
                self._clock = max(self._clock, time.time() - max(lags))
            return gauge(text, self._counter)

    def take_age(self):
        """How old the newest figures on show have been, at worst, since it was last asked."""
        for member in self._team.members:
            self._count(member)
        age, self._oldest = max(self._oldest, time.time() - self._clock), 0
        return age

    def run(self):
        highest = 0
        while not self._ended.wait(0.3):
            counts = {member: self._count(member) for member in list(self._team.members)}
            exporting = [member for member, count in counts.items() if count is not None]
            if len(exporting) > 1 and self._count(exporting[0]) is not None:  # Or it had just handed over.
                self.faults.append(f"{len(exporting)} members export at once")
            for member in exporting:
                if counts[member] < highest:
                    self.faults.append(f"{self._counter} went back from {highest} to {counts[member]}")
                highest, self.scrapes = counts[member], self.scrapes + 1

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._ended.set()
        self.join()


def settled_series(text):
    """Those that do not depend on the moment of the scrape, or on when a baseline was frozen."""
    timely = re.compile(
        "baseline|estimated|feature|per_day|alert|waiting|unmatched|bound|needed|best_threshold"
    )
    return {
        (name, labels): value
        for (name, labels), value in Series(text).items()
        if name == "monitor_events_total" or (name.startswith("model_") and not timely.search(name))
    }
