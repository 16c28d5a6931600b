"""How often the exported intervals hold the truth."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from monitor.insight import bounds
from monitor.metrics.registry import METRICS
from monitor.windows.rolling import Rows
from tests.insight.simulate import Run, routed, scored


@dataclass
class Case:
    task: str
    draw: Callable  # Random numbers and a size give columns and labels.
    figures: tuple[str, ...]
    sizes: tuple[int, ...]
    settings: dict = field(default_factory=dict)
    truth: dict = field(default_factory=dict)  # What is not given is taken from a far larger sample.


def _audited(rng, n):
    """High scores are audited ten times as often."""
    columns, label = scored(rng, 12 * n)
    rate = np.where(columns["score"] > 0.5, 0.5, 0.05)
    kept = (rng.random(12 * n) < rate).nonzero()[0][:n]
    return {name: column[kept] for name, column in (columns | {"number:rate": rate}).items()}, label[kept]


def _dollars(sigma, missed):
    def draw(rng, n):
        label = rng.random(n) < 0.1
        flagged = rng.random(n) < np.where(label, 0.75, 0.02)
        return {"prediction": flagged * 1.0, "number:amount": rng.lognormal(3, sigma, n)}, label

    value = {"tp": "amount", "fp": -4, "fn": f"{missed} * amount", "tn": 0}
    truth = (0.075 + 0.025 * missed) * np.exp(3 + sigma**2 / 2) - 4 * 0.018
    settings = {"outcomes": [{"name": "net", "unit": "dollars", "value": value}]}
    return Case("binary", draw, ("net",), (500, 5000), settings, {"net": truth})


def _forecasts(rng, n):
    label = rng.normal(500, 50, n)
    return {"prediction": label + 2 + 10 * rng.standard_t(5, n)}, label


_RATES = ("accuracy", "precision", "recall", "f1", "auroc")
CASES = {
    "binary": Case("binary", scored, _RATES, (200, 2000)),
    "weighted": Case("binary", _audited, _RATES, (1000,), {"labels": {"weight": "1 / rate"}}),
    "multiclass": Case("multiclass", routed, ("accuracy", "balanced_accuracy", "macro_f1"), (200, 2000)),
    "regression": Case("regression", _forecasts, ("mae", "rmse", "bias"), (200, 2000), {}, {"bias": 2}),
    "dollars, sigma 1": _dollars(1, 0),
    "dollars, sigma 1.5": _dollars(1.5, 0),
    "dollars, sigma 2": _dollars(2, 0),
    "signed dollars, sigma 1.5": _dollars(1.5, -1),
}


def _view(run, case, n, runs, rng):
    measures, windows, tallies = run.model.measures, run.model.windows, []
    for first in range(0, runs, at_once := max(1, 30_000 // n)):
        count = min(at_once, runs - first)
        columns, label = case.draw(rng, n * count)
        if case.task == "multiclass":
            records = {"record": np.arange(len(label))}
            columns, labels, _ = measures.classes.encode(columns | records, {"label": label} | records, {})
            label = labels["label"]
        elif "prediction" not in columns:
            columns["prediction"] = (columns["score"] >= 0.5) * 1.0
        zeros = np.zeros(len(label), np.int64)
        pairs = columns | {"label": label * 1, "at": zeros, "time": zeros, "primary": zeros == 0}
        rows = Rows(measures.prepare(pairs, "pairs"), run.model.insight.collectors["pairs"])
        tallies += [tally for _, tally in windows.tallies(rows, np.arange(len(label)) // n, count)]
    return measures.stretches(windows.totals(tallies))


def coverage(case, n, runs, rng):
    """By figure, among the runs that got an interval."""
    with Run(case.task, drift=False, **case.settings) as run:
        truth = dict(case.truth)
        if unknown := set(case.figures) - truth.keys():
            many = _view(run, case, 30_000, 1 + n * runs // 120_000, rng)
            truth |= {name: METRICS[name].value(many).mean() for name in unknown}
        view, found = _view(run, case, n, runs, rng), {}
        for name in case.figures:
            if name in METRICS:
                lower, upper = bounds.of_metric(view, METRICS[name], METRICS[name].value(view))
            else:
                lower, upper = bounds.of_outcome(view, run.model.measures.outcomes[name])["per_prediction"]
            found[name] = np.mean(((lower <= truth[name]) & (truth[name] <= upper))[~np.isnan(lower)])
        return found
