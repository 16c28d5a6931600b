"""What must hold during and after every fault. Nothing here uses the product's code."""

import http.client
import itertools
import re
import threading
from collections import defaultdict

from benchmarks.faults.traffic import WAIT
from tests.core import oracle
from tests.core.oracle import series_key

_OF_PREDICTIONS = ("_predictions", "model_positive_rate", "segment_positive_rate")
_COUNTER = re.compile(r"^(monitor_events_total\{.*\}) (\S+)$", re.MULTILINE)
_CANARY = re.compile(r'^model_accuracy\{model="canary".*\} (\S+)$', re.MULTILINE)


def _counts(name, predictions, labels):
    """The join ignores a repeat, so only these show that a record was read twice."""
    firsts = {
        "prediction": (len(predictions), len(oracle.first_of_each(predictions))),
        "label": (len(labels), len({(label["id"], label["timestamp"]) for label in labels})),
    }
    series = {}
    for kind, (total, distinct) in firsts.items():
        results = dict.fromkeys(("conflict", "late", "future", "invalid"), 0)
        for result, count in (results | {"accepted": distinct, "duplicate": total - distinct}).items():
            series[series_key("monitor_events_total", model=name, kind=kind, result=result)] = count
    return series


def counts(sent):
    return {key: n for name, sides in sent.items() for key, n in _counts(name, *sides).items()}


def _gauges(stream, predictions, labels, clock, blind):
    """`blind` says of a prediction whether its labels may have been lost, so that it takes no default."""
    series = oracle.expected(stream.model, predictions, labels, clock, **stream.rules)
    if "default" not in stream.model["labels"]:
        return series
    seen = [event for event in predictions if not blind(event)]
    withheld = len(oracle.first_of_each(predictions)) - len(oracle.first_of_each(seen))
    if withheld:
        series = {key: value for key, value in series.items() if key[0].endswith(_OF_PREDICTIONS)}
        paired = oracle.expected(stream.model, seen, labels, clock, **stream.rules)
        others = (*_OF_PREDICTIONS, "label_coverage")
        series |= {key: value for key, value in paired.items() if not key[0].endswith(others)}
    return series | {series_key("model_defaults_withheld", model=stream.model["name"]): withheld}


def expected(streams, sent, clock, blind):
    """Every series that the oracle knows, at `clock`: a whole second, over `WAIT` after the last event."""
    series = counts(sent)
    for name, stream in streams.items():
        assert all(event["timestamp"] + WAIT < clock for side in sent[name] for event in side)
        series |= _gauges(stream, *sent[name], clock, blind)
        for gauge in ("model_waiting_predictions", "model_unmatched_labels"):
            series[series_key(gauge, model=name)] = 0
    return {key: value for key, value in series.items() if not _too_few_for_a_bound(key, series)}


def _too_few_for_a_bound(key, series):
    """With one positive, a single tie in a histogram's bin is past the oracle's tolerance."""
    name, labels = key
    pairs = "model_segment_pairs" if "segment" in dict(labels) else "model_pairs"
    return name.endswith(tuple(oracle.APPROXIMATE)) and series[pairs, labels] < 200


def pages(bodies):
    """By model and alert, what a receiver was told; and how many requests only repeated the one before."""
    told = defaultdict(list)
    for alert in (alert for body in bodies for alert in body["alerts"]):
        told[alert["labels"]["model"], alert["labels"]["alertname"]].append(
            (alert["status"], alert["startsAt"])
        )
    distinct = {key: [status for (status, _), _ in itertools.groupby(some)] for key, some in told.items()}
    return distinct, sum(map(len, told.values())) - sum(map(len, distinct.values()))


class Watch(threading.Thread):
    """Scrapes all along, for what is wrong only for a moment."""

    def __init__(self, monitor):
        super().__init__(daemon=True)
        self._monitor, self._stopped, self._counters = monitor, threading.Event(), {}
        self.complaints = []

    def run(self):
        while not self._stopped.wait(0.2):
            try:
                self.look(self._monitor.get("/metrics"))
            except (OSError, http.client.HTTPException):
                continue

    def look(self, text):
        if any(float(accuracy) < 1 for accuracy in _CANARY.findall(text)):
            self.complaints.append("a default label was given to a prediction whose label came in time")
        for name, count in _COUNTER.findall(text):
            if float(count) < self._counters.get(name, 0):
                self.complaints.append(f"{name} went back, which Prometheus takes for a burst of events")
            self._counters[name] = float(count)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self.join()
