"""The rules of the join, as functions of events. Column `id` numbers the ids; rows are in the order read."""

from typing import NamedTuple

import numpy as np

from monitor.columns import Array, Columns, length, run_starts, spread

MAX_PER_ID = 1000  # Predictions, and labels, of one id at a time.
ACCEPTED, DUPLICATE, CONFLICT, TOO_MANY = range(4)
_NOT_CONTENT = {"id", "key", "key2", "time"}


class Pairs(NamedTuple):
    prediction: Array  # Row numbers.
    label: Array  # -1 for the default label.
    at: Array
    known: Array
    sign: Array

    def where(self, rows: Array) -> "Pairs":
        return Pairs(*(column[rows] for column in self))


def differ(events: Columns, rows: Array, others: Array) -> Array:
    """Whether each row says something else than the other. Its time is not part of what it says."""
    different = np.zeros(len(rows), bool)
    for name in events.keys() - _NOT_CONTENT if len(rows) else ():
        a, b = events[name][rows], events[name][others]
        if name.startswith("p:"):  # A class that is not listed has no chance.
            a, b = np.nan_to_num(a), np.nan_to_num(b)
        different |= (a != b) & ((a == a) | (b == b))
    return different


def by_id_and_time(events: Columns, rows: Array) -> Array:
    """These rows in order of id, then time, then reading."""
    rows = rows[events["time"][rows].argsort(kind="stable")]
    return rows[np.sort(events["id"][rows] << 32 | np.arange(len(rows))) & 0xFFFFFFFF]


def _sharing_an_id(events: Columns) -> Array:
    return (np.bincount(events["id"])[events["id"]] > 1).nonzero()[0]


def judge_predictions(events: Columns, old: int, lifetime: int) -> Array:
    """The verdict on each row. The first `old` rows were accepted before."""
    verdicts, time = np.zeros(length(events), np.int8), events["time"]
    if not len(shared := _sharing_an_id(events)):
        return verdicts
    identity = [events[name] for name in ("segment:version", "segment:variant", "id") if name in events]
    rows = shared[np.lexsort([column[shared] for column in identity])]
    group = run_starts(*(column[rows] for column in identity)).cumsum()
    while len(rows):  # More than once only where an id is used again after it has been forgotten.
        leads = run_starts(group)
        first = rows[leads][leads.cumsum() - 1]
        again = ~leads & (rows >= old) & (np.abs(time[rows] - time[first]) <= lifetime)
        verdicts[rows[again]] = np.where(differ(events, rows[again], first[again]), CONFLICT, DUPLICATE)
        rows, group = rows[~leads & ~again], group[~leads & ~again]
    _refuse_crowds(events, shared, verdicts, old, lifetime)
    return verdicts


def judge_labels(events: Columns, old: int, lifetime: int) -> Array:
    """A label is a duplicate only of the last one read for its id and time, so that the last read stands."""
    verdicts = np.zeros(length(events), np.int8)
    if not len(shared := _sharing_an_id(events)):
        return verdicts
    rows = by_id_and_time(events, shared)
    tied = (~run_starts(events["id"][rows], events["time"][rows]) & (rows >= old)).nonzero()[0]
    verdicts[rows[tied[~differ(events, rows[tied], rows[tied - 1])]]] = DUPLICATE
    _refuse_crowds(events, shared, verdicts, old, lifetime)
    return verdicts


def _refuse_crowds(events: Columns, rows: Array, verdicts: Array, old: int, lifetime: int) -> None:
    """An id that every event shares would otherwise cost the square of their number."""
    if len(rows) <= MAX_PER_ID:
        return
    rows = rows[verdicts[rows] == ACCEPTED]
    rows = rows[events["id"][rows].argsort(kind="stable")]
    later, earlier = rows[MAX_PER_ID:], rows[:-MAX_PER_ID]
    close = np.abs(events["time"][later] - events["time"][earlier]) <= lifetime
    verdicts[later[(events["id"][later] == events["id"][earlier]) & close & (later >= old)]] = TOO_MANY


def match(predictions: Columns, labels: Columns, wait: int) -> tuple[Array, Array]:
    """The rows of each prediction and label that belong together: by prediction, then oldest label first."""
    if not (length(predictions) and length(labels)):
        return np.empty(0, np.int64), np.empty(0, np.int64)
    ids, time = predictions["id"], predictions["time"]
    order = by_id_and_time(labels, np.arange(length(labels)))
    per_id = np.bincount(labels["id"], minlength=ids.max() + 1)
    starts, counts = (per_id.cumsum() - per_id)[ids], per_id[ids]
    if len(busy := (counts > 8).nonzero()[0]):  # Ids that are used again and again: look only near in time.
        keys = labels["id"][order] + 1j * labels["time"][order]  # Complex numbers sort by both parts.
        starts[busy] = keys.searchsorted(ids[busy] + 1j * (time[busy] - wait))
        counts[busy] = keys.searchsorted(ids[busy] + 1j * (time[busy] + wait), "right") - starts[busy]
    prediction, position = spread(starts, counts)
    label = order[position]
    near = np.abs(labels["time"][label] - time[prediction]) <= wait
    return prediction[near], label[near]


def labelled_pairs(predictions: Columns, labels: Columns, prediction: Array, label: Array) -> Pairs:
    """Each pair's history: its first label, then every correction as one row taken back and one added."""
    known = np.maximum(predictions["time"][prediction], labels["time"][label])
    first = run_starts(prediction)
    pairs = Pairs(prediction, label, known[first][first.cumsum() - 1], known, np.ones(len(label)))
    if not len(later := (~first).nonzero()[0]):
        return pairs
    corrections = later[differ(labels, label[later], label[later - 1])]
    first[corrections] = True
    kept = first.nonzero()[0]
    replaced = pairs.where(kept[kept.searchsorted(corrections) - 1])
    taken_back = replaced._replace(known=known[corrections], sign=-replaced.sign)
    return Pairs(*map(np.concatenate, zip(pairs.where(kept), taken_back, strict=True)))


def defaulted_pairs(predictions: Columns, prediction: Array, label: Array, due: Array, wait: int) -> Pairs:
    """A pair for each `due` prediction: with its newest label, or the default if its truth can be seen."""
    newest = np.full(len(due), -1)
    last = run_starts(prediction[::-1])[::-1]
    newest[prediction[last]] = label[last]
    rows = (due & ((newest >= 0) | predictions["observed"])).nonzero()[0]
    at = predictions["time"][rows] + wait
    return Pairs(rows, newest[rows], at, at, np.ones(len(rows)))


def difference(after: Pairs, before: Pairs) -> Pairs:
    """What turns `before` into `after`."""
    if not len(before.at):
        return after
    both = Pairs(*map(np.concatenate, zip(after, before._replace(sign=-before.sign), strict=True)))
    restated = np.isin(both.prediction, before.prediction)
    rows = restated.nonzero()[0]
    rows = rows[np.lexsort([column[rows] for column in both[:4]])]
    starts = run_starts(*(column[rows] for column in both[:4])).nonzero()[0]
    both.sign[rows[starts]] = net = np.add.reduceat(both.sign[rows], starts)
    return both.where(np.concatenate([(~restated).nonzero()[0], rows[starts[net != 0]]]))
