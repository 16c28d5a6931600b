"""The other detectors, with their default settings. Each gives the minutes at which it pages.

Run as a module, in an environment that has River, this prints River's pages as JSON.
"""

import json
import sys

import numpy as np

from benchmarks.drift.streams import BASELINE, DAY, FAULTS, HEALTHY, MONTH, SEEDS, simulate

RIVER = ("ADWIN", "Page-Hinkley")
ENOUGH = 100  # False pages, after which River is spared the rest of a stream's months.


def _incidents(alarms):
    """Alarms less than an hour apart are one page."""
    alarms = np.asarray(alarms, int)
    alarms = alarms[alarms > BASELINE]
    return alarms[np.diff(alarms, prepend=0) > 60].tolist()


def _by_minute(stream):
    minute, loss = stream.losses()
    size = (minute.max() // DAY + 1) * DAY
    return np.bincount(minute, minlength=size), np.bincount(minute, loss, size)


def three_sigma(stream, chunk):
    """NannyML's rule: a chunk's mean is over three standard deviations above the reference chunks'."""
    count, total = (column.reshape(-1, chunk).sum(1) for column in _by_minute(stream))
    ends, means = (count.nonzero()[0] + 1) * chunk, total[count > 0] / count[count > 0]
    reference = means[ends <= BASELINE]
    over = (means > reference.mean() + 3 * reference.std()) & (ends > BASELINE) & (ends <= stream.minutes)
    return ends[1:][over[1:] & ~over[:-1]].tolist()


def static_limit(stream):
    """The last hour, if it has 30 events, is 50% worse than the first week."""
    count, total = (column.cumsum() for column in _by_minute(stream))
    usual, count, total = (
        total[BASELINE] / count[BASELINE],
        count[60:] - count[:-60],
        total[60:] - total[:-60],
    )
    return _incidents(((count >= 30) & (total > (usual + abs(usual) / 2) * count)).nonzero()[0] + 61)


def oracle(stream):
    """A CUSUM that knows each event's true chances, with and without the fault, set for 0.1 a month."""
    if stream.odds is None:
        return None
    minute = stream.columns["known"].astype(int)
    healthy = (minute < stream.fault[0] if stream.fault else minute >= 0) & (stream.odds != 0)
    if not healthy.any():  # A version that had no healthy past: as if it had, at the same pace.
        pace = (
            -np.abs(stream.odds[stream.odds < 0]).mean() * (stream.odds != 0).sum() / np.diff(stream.fault)[0]
        )
    else:
        pace = stream.odds[healthy].sum() / np.ptp(minute[healthy])
    # Wald's run length, (e^h - h - 1) / drift, is short by a factor of about two for the overshoot.
    limit, alarms, done = np.log(10 * MONTH * -pace / 2), [], BASELINE
    odds = np.bincount(minute, stream.odds)
    while done < len(odds) and not (stream.fault and alarms and alarms[-1] > stream.fault[0]):
        walk = odds[done:].cumsum()
        if not (over := walk - np.minimum.accumulate(walk.clip(max=0)) > limit).any():
            break
        alarms.append(done := done + int(over.argmax()) + 1)
    return alarms


def river(stream, name):
    from river import drift

    minute, loss = stream.losses()
    if stream.fault:  # Only the first page is looked at.
        loss = loss[minute < stream.fault[1]]
    loss = loss / (1 if set(loss[:1000]) <= {0, 1} else np.abs(loss[: minute.searchsorted(BASELINE)]).mean())
    detector, alarms = drift.ADWIN() if name == "ADWIN" else drift.PageHinkley(mode="up"), []
    update, usual = detector.update, loss[: minute.searchsorted(BASELINE)].mean()
    for i, value in enumerate(loss.tolist()):
        update(value)
        if detector.drift_detected and (name != "ADWIN" or detector.estimation > usual):
            alarms.append(minute[i] + 1)
            if stream.fault and alarms[-1] > stream.fault[0] + 60:
                break
    return _incidents(alarms)


def main():
    found = {}
    for name in RIVER:
        for case in HEALTHY + FAULTS:
            runs = found.setdefault(name, {})[case.title] = []
            for seed in SEEDS:
                if case.days or sum(map(len, runs)) < ENOUGH:
                    runs.append(river(simulate(case, seed), name))
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main()
