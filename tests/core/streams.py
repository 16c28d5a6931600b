"""Seeded events with delay, loss, repeats, corrections and a shadow version, for each kind of model."""

from dataclasses import dataclass, field

import numpy as np

from tests.core import oracle

NOW = 1_767_225_600  # Midnight UTC, a boundary of every window.


@dataclass
class Stream:
    model: dict
    predictions: list
    labels: list
    rules: dict = field(default_factory=dict)  # For `oracle.expected`.

    def expected(self, now=NOW):
        return oracle.expected(self.model, self.predictions, self.labels, now, **self.rules)


def config(task, name="m", predictions=(), labels=(), **more):
    sides = {"predictions": {"topic": "p", **dict(predictions)}, "labels": {"topic": "l", **dict(labels)}}
    return {"name": name, "task": task, "windows": ["1h", "6h", "all"], **sides, **more}


def scatter(rng, rows, other_label, span, end):
    """Each row is a prediction and its `label`. No two labels of an id share a time unless they agree."""
    predictions, labels = [], []
    for i, row in enumerate(rows):
        made = end - 1 - int(rng.integers(span))
        event = {name: value for name, value in row.items() if name != "label"}
        event |= {"id": f"e{i}", "timestamp": made, "version": "v1", "region": f"r{rng.integers(3)}"}
        predictions += [event] * (1 + (rng.random() < 0.05))
        if rng.random() < 0.2:
            predictions.append(event | {"version": "v2", "shadow": True, "timestamp": min(made + 1, end - 1)})
        times = (
            made
            - 30
            + np.cumsum(1 + rng.exponential(span / 15, rng.choice(4, p=[0.15, 0.65, 0.15, 0.05])).astype(int))
        )
        for time in times[times < end].tolist():
            value = row["label"] if time == times[-1] or rng.random() < 0.5 else other_label()
            labels += [{"id": f"e{i}", "timestamp": time, "label": value}] * (1 + (rng.random() < 0.05))
    return predictions, labels


def payments(rng, n, span=20_000, end=NOW, labels=(("wait", "1h"),), **rules):
    scores = 1 / (1 + np.exp(rng.normal(3, 3, n)))
    rows = [
        {
            "score": s,
            "label": int(rng.random() < s),
            "amount": round(rng.lognormal(3, 1.5), 2),
            "rate": rng.uniform(0.01, 1),
        }
        for s in scores.tolist()
    ]
    value = {"tp": "amount", "fp": -3, "fn": "-amount", "tn": 0}
    model = config(
        "binary",
        labels=labels,
        segments=["region"],
        outcomes=[{"name": "net", "unit": "dollars", "value": value}],
    )

    def net(pair):
        return [[0, -pair["amount"]], [-3, pair["amount"]]][pair["prediction"]][pair["label"]]

    events = scatter(rng, rows, lambda: int(rng.integers(2)), span, end)
    return Stream(model, *events, {"wait": 3600, "worth": {"net": net}, **rules})


def weighted_payments(rng, n, **more):
    return payments(
        rng, n, labels={"wait": "1h", "weight": "1 / rate"}, weight=lambda pair: 1 / pair["rate"], **more
    )


def defaulted_payments(rng, n, **more):
    return payments(rng, n, labels={"wait": "1h", "default": 0}, **more)


def tickets(rng, n, span=20_000, end=NOW, classes=("billing", "login", "refund", "übrige"), **more):
    rows = []
    for chances in rng.dirichlet([3, 2, 1, 0.2], n):
        likeliest = {str(c): p for c, p in zip(classes, chances.tolist(), strict=True) if p > 0.02}
        label = classes[rng.choice(4, p=chances)]
        rows.append({"prediction": classes[chances.argmax()], "probabilities": likeliest, "label": label})
    outcome = {
        "name": "saved",
        "unit": "minutes",
        "value": "CASE WHEN prediction = label THEN 3 ELSE -8.5 END",
    }
    model = config("multiclass", segments=["region"], outcomes=[outcome], **more)
    worth = {"saved": lambda pair: 3 if pair["prediction"] == pair["label"] else -8.5}
    return Stream(model, *scatter(rng, rows, lambda: classes[rng.integers(4)], span, end), {"worth": worth})


def storms(rng, n, **more):
    return tickets(rng, n, classes=(1, 2, 3, 5), ordered=True, **more)


def loads(rng, n, span=20_000, end=NOW, level=500.0, weighted=False):
    actual = level + 40 * rng.standard_normal(n)
    rows = [
        {"prediction": y + 3 + 9 * rng.standard_t(3), "label": y, "rate": rng.uniform(0.1, 1)}
        for y in actual.tolist()
    ]
    outcome = {
        "name": "short",
        "unit": "dollars",
        "value": "70 * GREATEST(label - prediction, 0)",
        "better": "lower",
    }
    model = config(
        "regression",
        labels={"weight": "1 / rate"} if weighted else {},
        segments=["region"],
        outcomes=[outcome],
    )
    rules = {"worth": {"short": lambda pair: 70 * max(pair["label"] - pair["prediction"], 0)}}
    rules |= {"weight": lambda pair: 1 / pair["rate"]} if weighted else {}
    return Stream(model, *scatter(rng, rows, lambda: level + rng.normal(0, 100), span, end), rules)


def distant_loads(rng, n, **more):
    return loads(rng, n, level=3e11, weighted=True, **more)


ALL = [payments, weighted_payments, defaulted_payments, tickets, storms, loads, distant_loads]
