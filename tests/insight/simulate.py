"""Seeded models with known faults, fed to a pipeline as columns. The benchmark uses them too."""

import numpy as np

from monitor.config.load import parse_config
from monitor.events.batch import Batch
from monitor.pipeline import Pipeline
from monitor.state.store import Store
from monitor.times import DAY, MINUTE
from tests.core.streams import NOW, config

START = NOW * 1_000_000
NET = {"name": "net", "unit": "dollars", "value": {"tp": "amount", "fp": -8, "fn": 0, "tn": 0}}
COUNTRIES = np.array([b"DE", b"FR", b"US", b"BR", b"JP"])
CAUSES = ("segment", "version", "missing_feature", "mix")


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


class Run:
    """One model. Times are in days from the start."""

    def __init__(self, task, path=None, **settings):
        self.settings, self._path, self.transitions, self._ids = config(task, **settings), path, [], 0
        self.store = Store(path)
        self.configure()

    def configure(self, **changes):
        self.settings |= changes
        self.pipeline = Pipeline(parse_config({"models": [self.settings]}), self.store)
        self.model = self.pipeline.models["m"]

    def restart(self, **changes):
        self.pipeline.save()
        self.store.commit()
        self.store.close()
        self.store = Store(self._path)
        self.configure(**changes)

    def feed(self, start, end, columns, label=None, labelled=True, times=None):
        """Spreads the rows evenly over the time. Each label comes with its prediction."""
        n = len(next(iter(columns.values())))
        if times is None:
            times = start + (end - start) * np.arange(n) / n
        ids, self._ids = np.arange(self._ids, self._ids + n, dtype=np.uint64), self._ids + n
        common = {"key": ids * np.uint64(0x9E3779B97F4A7C15), "key2": ids, "record": np.arange(n)}
        common["time"] = START + (times * DAY).astype(np.int64)
        predictions = common | {"primary": np.ones(n, bool)} | columns
        if "prediction" not in predictions:
            predictions["prediction"] = (columns["score"] >= 0.5) * 1.0
        batch = Batch(predictions)
        if label is not None:
            label = label if label.dtype.kind == "S" else label.astype(np.float64)
            kept = np.broadcast_to(labelled, n)
            batch.labels = {name: column[kept] for name, column in (common | {"label": label}).items()}
        self.model.ingest(batch)
        return self.advance(end)

    def advance(self, end):
        self.transitions += self.model.advance(START + round(end * DAY / MINUTE) * MINUTE)
        return self

    def value(self, name, **labels):
        return self.model.snapshot().value(f"model_{name}", **labels)

    def fired(self, alert):
        return [t for t in self.transitions if t.alert == alert and t.state == "firing"]

    def states(self, alert):
        return [t.state for t in self.transitions if t.alert == alert]

    def details(self, window):
        return self.model.details()["windows"][window]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.store.close()


def scored(rng, n, spread=2.0, centre=-1.0, warp="none"):
    """The inputs' spread and centre can shift while the link from inputs to truth stays."""
    logit = rng.normal(centre, spread, n)
    bent = {"none": logit, "overconfident": 2 * logit + 0.7, "bent": logit + 1.5 * np.tanh(logit - 1)}[warp]
    columns = {"score": sigmoid(bent), "number:amount": np.round(rng.lognormal(3, 1, n), 2)}
    return columns, rng.random(n) < sigmoid(logit)


def routed(rng, n, spread=2.0, sharpness=1.0, classes=(b"billing", b"login", b"refund", b"other")):
    logits = spread * rng.standard_normal((n, len(classes))) + np.linspace(1, 0, len(classes))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    given = np.exp(sharpness * logits)
    given /= given.sum(axis=1, keepdims=True)
    columns = {f"p:{name.decode()}": given[:, i] for i, name in enumerate(classes)}
    return columns | {"prediction": np.array(classes)[logits.argmax(axis=1)]}, np.array(classes)[truth]


def shop(rng, task, n, cause=None):
    """Five countries, of which BR is hard, two channels and three features. `cause` plants a fault."""
    shares = [0.25, 0.15, 0.1, 0.45, 0.05] if cause == "mix" else [0.35, 0.25, 0.2, 0.1, 0.1]
    country = rng.choice(5, n, p=shares)
    device = np.array([b"ios", b"android", b"web"])[rng.integers(3, size=n)]
    lost = rng.random(n) < (0.45 if cause == "missing_feature" else 0.01)
    new = rng.random(n) < (rng.choice([0.2, 0.5, 1.0]) if cause == "version" else 0)
    harm = {
        "segment": 1 + 3.0 * (country == 1),
        "version": 1 + new * 0.8 / max(new.mean(), 0.2),
        "missing_feature": 1 + 1.8 * lost,
        "everything": 1.8,
    }.get(cause, 1.0)
    loss = np.array([1, 1, 0.8, 4, 1.2])[country] * harm
    columns = {
        "segment:country": COUNTRIES[country],
        "segment:channel": np.where(rng.random(n) < 0.7, b"app", b"shop"),
        "segment:version": np.where(new, b"v7", b"v6"),
        "category:device": np.where(lost, b"", device),
        "feature:age": rng.normal(40, 12, n),
        "feature:basket": rng.lognormal(3, 1, n),
    }
    if task == "regression":
        label = rng.normal(1000, 200, n)
        return columns | {"prediction": label + 10 * loss * rng.standard_normal(n)}, label
    label, wrong = rng.random(n) < 0.3, rng.random(n) < 0.05 * loss
    if task == "binary":
        return columns | {"prediction": (label ^ wrong) * 1.0}, label
    names, code = np.array([b"a", b"b", b"c", b"d"]), rng.integers(4, size=n)
    return columns | {"prediction": names[(code + wrong * rng.integers(1, 4, n)) % 4]}, names[code]


def incident(seed, task, cause, per_day=3000):
    """What ModelDrift says of a fault that begins on day 8, and the diagnosis of that day as a whole."""
    rng = np.random.default_rng(seed)
    settings = {"segments": ["country", "channel"], "features": ["device", "age", "basket"]}
    with Run(task, windows=["1h", "24h"], **settings) as run:
        run.feed(0, 8, *shop(rng, task, 8 * per_day))
        run.feed(8, 9, *shop(rng, task, per_day, cause))
        return run.fired("ModelDrift"), run.details("24h")["diagnosis"]


def names(found, cause):
    """Whether the first finding is the planted cause."""
    wanted = {"segment": ["FR"], "version": ["v7"], "mix": ["BR"], "missing_feature": None}[cause]
    return bool(found) and found[0]["kind"] == cause and found[0]["figures"].get("values") == wanted


def blames(found):
    return any(finding["kind"] in (*CAUSES, "moved_feature") for finding in found)


def daily_features(rng, days, per_day, count, moved=0.0):
    """Times and healthy features of every kind, whose levels and traffic follow the day."""
    times = np.sort(rng.uniform(*days, int(1.6 * per_day * (days[1] - days[0]))))
    times = times[rng.random(len(times)) < (1 + 0.6 * np.sin(2 * np.pi * times)) / 1.6]
    n, columns = len(times), {}
    for i in range(count):
        level = (
            (i % 4) * 0.3 * np.sin(2 * np.pi * (times + i / 7)) + rng.standard_normal(n) + moved * (i == 0)
        )
        if i % 5 == 3:
            columns[f"category:f{i}"] = COUNTRIES[np.digitize(level, [-1, 0, 1, 2.5])]
        else:
            columns[f"feature:f{i}"] = [level, np.exp(level), np.floor(level).clip(0), 0, 48 + level / 1e3][
                i % 5
            ]
    return times, columns | {"score": sigmoid(rng.normal(-1, 2, n) + 0.3 * np.sin(2 * np.pi * times))}
