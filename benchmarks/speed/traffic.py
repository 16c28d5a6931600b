"""Seeded predictions and labels, the model that reads them, and the figures that it must arrive at."""

import io
import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

DAY = 86_400
COUNTRIES = ["US", "DE", "GB", "FR", "BR", "IN", "JP", "CA", "ES", "IT", "MX", "AU", "NL", "SE", "PL", "KR"]
CHANNELS = ["web", "ios", "android", "store"]
CLASSES = [f"team-{letter}" for letter in "abcdefgh"]
_OUTCOMES = {
    "binary": [{"tp": "amount", "fp": -4, "fn": 0, "tn": 0}, "CASE WHEN score < 0.02 THEN 3 ELSE 0 END"],
    "multiclass": ["CASE WHEN prediction = label THEN amount ELSE -4 END", "2"],
    "regression": ["-ABS(label - prediction) * amount", "2"],
}


@dataclass(frozen=True)
class Traffic:
    """Half of `events` are predictions, and each gets a label. The last label is from `end`."""

    events: int
    task: str = "binary"
    span: float = 6 * DAY  # Seconds. Under 7 days, so that the longest window holds every pair.
    delay: tuple[float, float] = (0, 600)  # A label's, spread evenly between these.
    features: int = 0
    models: int = 1
    end: float | None = None  # By default, when the events are made.
    seed: int = 0

    def configs(self, predictions="predictions", labels="labels", **changes):
        money, minutes = _OUTCOMES[self.task]
        model = {
            "task": self.task,
            "predictions": {"topic": predictions},
            "labels": {"topic": labels},
            "windows": ["1h", "24h", "7d"],
            "segments": ["country", "channel"],
            "features": [f"x{i}" for i in range(self.features)],
            "outcomes": [
                {"name": "money", "unit": "dollars", "value": money},
                {"name": "time_saved", "unit": "minutes", "value": minutes},
            ],
            "drift": {"baseline": "1d"},  # So that drift is being judged for most of the span.
        }
        return [{"name": f"model-{i}"} | model | changes for i in range(self.models)]

    @cached_property
    def frames(self):
        """The predictions and the labels, each in the order of its timestamps."""
        random, count = np.random.default_rng(self.seed), self.events // 2
        last = (self.end or time.time()) - self.delay[1]
        made = np.sort(random.uniform(last + self.delay[1] - self.span, last, count))
        shared = {"id": _uuids(random, count)}
        shared["model"] = _pick(random, [f"model-{i}" for i in range(self.models)], count)
        output, truth = _ANSWERS[self.task](random, count)
        facts = {
            "version": pl.repeat("v7", count, eager=True),
            "amount": random.lognormal(3.5, 1, count).round(2),
            "country": _pick(random, COUNTRIES, count),
            "channel": _pick(random, CHANNELS, count),
        }
        for i in range(self.features):
            is_text = i % 5 == 4
            facts[f"x{i}"] = (
                _pick(random, COUNTRIES, count) if is_text else random.normal(size=count).round(4)
            )
        labelled = _moments(made + random.uniform(*self.delay, count))
        return (
            pl.DataFrame(shared | {"timestamp": _moments(made)} | output | facts),
            pl.DataFrame(shared | {"timestamp": labelled, "label": truth}).sort("timestamp"),
        )

    @cached_property
    def expected(self):
        """Of the first model, over all its pairs."""
        predictions, labels = self.frames
        pairs = predictions.filter(model="model-0").join(labels, on="id")
        label, amount = pl.col("label"), pl.col("amount")
        if self.task == "regression":
            error = (label - pl.col("prediction")).abs()
            figures = {"mae": error.mean(), "money": -(error * amount).sum()}
        else:
            served = (pl.col("score") >= 0.5).cast(int) if self.task == "binary" else pl.col("prediction")
            worth = pl.when(served == label).then(amount).otherwise(-4)
            worth = worth * served if self.task == "binary" else worth
            figures = {"accuracy": (served == label).mean(), "money": worth.sum()}
        return pairs.select(pairs=pl.len(), **figures).row(0, named=True)


def json_lines(frame):
    text = io.BytesIO()
    frame.with_columns(pl.col("timestamp").dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ")).write_ndjson(text)
    return text.getvalue().splitlines()


def produce(producer, topic, frame):
    """Keyed by id and stamped with the event's time, which Quix Streams needs and the monitor does not."""
    for part in frame.iter_slices(50_000):
        stamps = part["timestamp"].dt.epoch("ms")
        for value, key, stamp in zip(json_lines(part), part["id"], stamps, strict=True):
            producer.produce(topic, value, key, timestamp=stamp)
        assert producer.flush(300) == 0, "the broker did not take every record"


def _moments(seconds):
    return pl.Series((seconds * 1000).astype(np.int64)).cast(pl.Datetime("ms", "UTC"))


def _pick(random, names, count):
    return pl.Series(names).gather(random.integers(len(names), size=count))


def _uuids(random, count):
    letters = np.frombuffer(b"0123456789abcdef", "S1")[random.integers(16, size=(count, 36), dtype=np.uint8)]
    letters[:, [8, 13, 18, 23]] = b"-"
    return pl.Series(letters.view("S36").ravel()).cast(pl.String)


def _binary(random, count):
    score = 1 / (1 + np.exp(-random.normal(-2.5, 2, count)))
    return {"score": score.round(6)}, (random.random(count) < score).astype(int)


def _multiclass(random, count):
    chances = random.dirichlet([0.2] * len(CLASSES), count)
    truth = (chances.cumsum(axis=1)[:, :-1] < random.random((count, 1))).sum(axis=1)
    output = {
        "prediction": pl.Series(CLASSES).gather(chances.argmax(axis=1)),
        "probabilities": pl.DataFrame(chances.round(6), CLASSES).to_struct(),
    }
    return output, pl.Series(CLASSES).gather(truth)


def _regression(random, count):
    forecast = random.lognormal(5, 0.5, count)
    return {"prediction": forecast.round(3)}, (forecast * random.lognormal(0, 0.1, count)).round(3)


_ANSWERS = {"binary": _binary, "multiclass": _multiclass, "regression": _regression}
