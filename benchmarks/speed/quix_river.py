"""The peer: the same job on Quix Streams and River. It runs in an environment of its own.

Its one argument is a JSON object of settings. It reads `events` records, then prints its figures as JSON.
With `lean`, it only joins and keeps one window of one metric.
"""

import gc
import json
import math
import sys
from collections import defaultdict
from datetime import datetime, timedelta

from quixstreams import Application
from quixstreams.state.rocksdb import RocksDBOptions
from river import drift, metrics, stats, utils

PERIODS = (timedelta(hours=1), timedelta(days=1), timedelta(days=7))
WAIT_MS = 7 * 86_400_000


class Errors:
    """What a confusion matrix is to a classifier."""

    def __init__(self):
        self.mae, self.mse = metrics.MAE(), metrics.MSE()

    def update(self, truth, served):
        self.mae.update(truth, served)
        self.mse.update(truth, served)

    def revert(self, truth, served):
        self.mae.revert(truth, served)
        self.mse.revert(truth, served)


class Window:
    """The total and every segment in one object, so that a window costs one queue entry a pair."""

    def __init__(self, tally):
        self.total, self.countries, self.channels = tally(), defaultdict(tally), defaultdict(tally)
        self.loss, self.money, self.minutes = stats.Mean(), stats.Sum(), stats.Sum()

    def update(self, truth, served, country, channel, loss, money, minutes):
        self.total.update(truth, served)
        self.countries[country].update(truth, served)
        self.channels[channel].update(truth, served)
        self.loss.update(loss)
        self.money.update(money)
        self.minutes.update(minutes)

    def revert(self, truth, served, country, channel, loss, money, minutes):
        self.total.revert(truth, served)
        self.countries[country].revert(truth, served)
        self.channels[channel].revert(truth, served)
        self.loss.revert(loss)
        self.money.revert(money)
        self.minutes.revert(minutes)


# Each gives what was served, the loss, the money and the minutes.
def binary(score, amount, truth):
    loss = -math.log(max(score if truth else 1 - score, 1e-15))
    money = 0 if score < 0.5 else amount if truth else -4
    return int(score >= 0.5), loss, money, 3 if score < 0.02 else 0


def multiclass(chances, amount, truth):
    served = chances["served"]
    return served, -math.log(max(chances[truth], 1e-15)), amount if served == truth else -4, 2


def regression(served, amount, truth):
    return served, abs(truth - served), -abs(truth - served) * amount, 2


TASKS = {
    "binary": (binary, lambda event: event["score"]),
    "multiclass": (multiclass, lambda event: event["probabilities"] | {"served": event["prediction"]}),
    "regression": (regression, lambda event: event["prediction"]),
}


class Job:
    def __init__(self, task, lean):
        (self._score, self._output), self._lean = TASKS[task], lean
        tally = Errors if task == "regression" else metrics.ConfusionMatrix
        self._windows = [utils.TimeRolling(Window, period, tally=tally) for period in PERIODS]
        self._only = utils.TimeRolling(tally, PERIODS[-1])
        self._detector, self._pairs = drift.ADWIN(), 0

    def join(self, event, _key, time, _headers, state):
        """One read and one write of keyed state an event. Either half may come first; repeats are dropped."""
        halves = state.get("halves") or [None, None]
        side = "label" in event
        if halves[side] is not None:
            return
        if side:
            halves[1] = time, event["label"]
        else:
            halves[0] = time, self._output(event), event["amount"], event["country"], event["channel"]
        state.set("halves", halves)
        if halves[not side] is not None:
            (made, output, amount, country, channel), (labelled, truth) = halves
            if abs(labelled - made) <= WAIT_MS:
                self._count(max(made, labelled), output, amount, country, channel, truth)

    def _count(self, time, output, amount, country, channel, truth):
        served, loss, money, minutes = self._score(output, amount, truth)
        at = datetime.fromtimestamp(time / 1000)
        self._pairs += 1
        if self._lean:
            self._only.update(truth, served, t=at)
            return
        for window in self._windows:
            window.update(truth, served, country, channel, loss, money, minutes, t=at)
        self._detector.update(loss)

    def figures(self):
        week = self._windows[-1].obj
        total = self._only.obj if self._lean else week.total
        found = {"pairs": self._pairs} | ({} if self._lean else {"money": week.money.get()})
        if isinstance(total, Errors):
            return found | {"mae": total.mae.get()}
        return found | {"accuracy": metrics.Accuracy(cm=total).get()}


def main(servers, topics, group, state_dir, task, events, lean):
    app = Application(
        servers,
        consumer_group=group,
        auto_offset_reset="earliest",
        state_dir=state_dir,
        use_changelog_topics=False,  # The state is then on the local disk alone, as the monitor's is.
        rocksdb_options=RocksDBOptions(compression_type="none"),
        consumer_extra_config={"fetch.queue.backoff.ms": 10},
        broker_availability_timeout=0,
        auto_create_topics=False,
        loglevel="WARNING",
    )
    job = Job(task, lean)
    predictions, labels = (app.dataframe(app.topic(name)) for name in topics)
    predictions.concat(labels).update(job.join, stateful=True, metadata=True)
    gc.freeze()
    gc.disable()
    app.run(count=events, collect=False)
    print(json.dumps(job.figures()))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
