"""`ModelInputDrift`: a feature has moved further than chance and the baseline's own swings allow."""

from typing import Any

import numpy as np

from monitor.alerts import words
from monitor.columns import Array, Columns
from monitor.insight import sketch
from monitor.insight.features import Features
from monitor.insight.shift import chance_distance, divergence_terms
from monitor.insight.vigil import SCALES, Vigil, density, own_swings, rolling
from monitor.state.store import Shelf
from monitor.windows.baseline import Baseline

LEAST_DISTANCE = 0.1  # Jensen-Shannon; a PSI of about 0.06, or a mean that has moved a quarter of an sd.
_MARGIN = 1.3
RARE, USUAL = 16.0, 2.0  # For `chance_distance`.
_NAMED = 3


def _distances(sums: Array, baseline: Array, starts: Array) -> tuple[Array, Array]:
    """For each feature, whose columns begin at `starts`: the distance, and the predictions behind it."""
    n, sizes = np.add.reduceat(sums, starts, axis=-1), np.diff(starts, append=len(baseline))
    shares = sums / np.repeat(n.clip(min=1e-9), sizes, axis=-1)
    terms = divergence_terms(baseline / np.repeat(np.add.reduceat(baseline, starts), sizes), shares)
    return np.sqrt(np.add.reduceat(terms, starts, axis=-1).clip(min=0)), n


class InputDrift(Vigil):
    alert = "ModelInputDrift"

    def __init__(self, model: str, shelf: Shelf, features: Features) -> None:
        super().__init__(model, shelf)
        self._features = features
        self.relearn()

    def relearn(self) -> None:
        baselines = {name: self._features.baseline_of(name) for name in self._features.numbers}
        ready = {
            name: baseline for name, baseline in baselines.items() if baseline and len(baseline.total.keys)
        }
        edition = {
            name: [self._features.numbers[name], *baseline.edition] for name, baseline in ready.items()
        }
        if edition == self.edition:
            return
        kept = {n: f for n, f in self.norms.get("features", {}).items() if self.edition[n] == edition.get(n)}
        steps = {b: list(b.steps()) for b in {ready[name] for name in ready.keys() - kept.keys()}}
        features = {
            name: kept.get(name) or self._study(name, ready[name], steps[ready[name]])
            for name in sorted(ready, key=self._features.numbers.__getitem__)
        }
        if not features:
            self.learn(edition, {})
            return
        starts = np.cumsum([0, *(len(feature["counts"]) for feature in features.values())])
        for feature, start in zip(features.values(), starts.tolist(), strict=False):
            feature["start"] = start
        norms = {"tick": next(iter(ready.values())).step, "width": int(starts[-1]), "starts": starts[:-1]}
        norms["density"] = min(feature["density"] for feature in features.values())
        self.learn(edition, norms | {"features": features})

    def _study(self, name: str, baseline: Baseline, steps: list[Any]) -> dict[str, Any]:
        """The feature's bars, and at each scale the furthest that the baseline strayed from itself."""
        number = self._features.numbers[name]
        shift = self._features.shift(name)
        bars, counts, steps = shift.bars, shift.counts[0], steps or [(0, baseline.total)]
        counts[-1] += not counts.any()
        ticks = np.array([tick for tick, _ in steps])
        each = np.array([bars.count(*(sketch.part(s, number, k) for k in range(3))) for _, s in steps])
        distance, n = _distances(rolling(ticks, each), counts, np.zeros(1, np.int64))
        beyond = distance**2 - chance_distance(np.count_nonzero(counts), n, np.inf, USUAL) ** 2
        own = np.sqrt(own_swings(ticks, beyond[..., 0]))
        names, rhythm = self._features.bar_names(name, shift), {"own": own, "density": density(ticks)}
        return {"edges": bars.edges, "owners": bars.owners, "counts": counts, "names": names} | rhythm

    def allowance(self, name: str, span: int) -> float:
        """How far a feature may be from its baseline over this span, apart from chance."""
        if (feature := self.norms.get("features", {}).get(name)) is None:
            return LEAST_DISTANCE
        own = np.interp(np.log(max(span, 1) / self.norms["tick"]), np.log(SCALES), feature["own"])
        return max(LEAST_DISTANCE, _MARGIN * float(own))

    def _columns(self, feature: dict[str, Any], keys: Array) -> Array:
        return (feature["owners"] + feature["start"])[feature["edges"].searchsorted(keys, "right") - 1]

    def observe(self, keyed: Columns) -> None:
        features, numbers = self.norms["features"], self._features.numbers
        columns = [
            self._columns(feature, keyed[f"key:{numbers[name]}"]) for name, feature in features.items()
        ]
        self.add(keyed["at"], np.array(columns), np.ones(1))

    def absorb(self, times: Array, keys: Array, counts: Array) -> None:
        for name, feature in self.norms["features"].items():
            number = self._features.numbers[name]
            own = ((keys >= feature["edges"][0]) & (keys < sketch.head(number, sketch.TIES))).nonzero()[0]
            self.add(times[own], self._columns(feature, keys[own]), counts[own])

    def excess(self, sums: Array) -> Array:
        features = self.norms["features"].values()
        distance, n = _distances(sums, np.concatenate([f["counts"] for f in features]), self.norms["starts"])
        bars, sizes = np.array([(np.count_nonzero(f["counts"]), f["counts"].sum()) for f in features]).T
        allowed = np.maximum(LEAST_DISTANCE, _MARGIN * np.array([f["own"] for f in features]).T)
        return distance / (allowed[:, None] + chance_distance(bars, n, sizes, RARE))

    def describe(self, sums: Array, excess: Array) -> tuple[str, str, dict[str, Any]]:
        features = list(self.norms["features"].items())
        moved = [i for i in (-excess).argsort().tolist() if excess[i] > 1]
        moved.sort(key=lambda i: features[i][0] not in self._features.inputs)  # Outputs only follow.
        parts = np.split(sums, self.norms["starts"][1:])
        texts = [
            change(features[i][0], features[i][1]["names"], features[i][1]["counts"], parts[i]) for i in moved
        ]
        names = [features[i][0] for i in moved]
        listed = ", ".join(names[:_NAMED]) + (
            f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
        )
        basis = f"Based on {words.count(parts[moved[0]].sum(), 'prediction')}."
        summary = f"{self._model}: {listed} {'have' if names[1:] else 'has'} moved away from the baseline."
        return summary, " ".join([basis, *texts[:_NAMED]]), {"features": names}

    def all_clear(self) -> str:
        return f"{self._model}: inputs are like the baseline's again."


def change(name: str, bars: list[str], before: Array, now: Array) -> str:
    """A sentence on the bar that has grown most."""
    p, q = before / before.sum(), now / now.sum()
    bar = int((divergence_terms(p, q) * (q > p)).argmax())
    what = {"(missing)": "missing", "(other)": "a new or rare category"}.get(bars[bar], bars[bar])
    return (
        f"`{name}` is now {what} in {words.share(q[bar], 2)} of events (baseline {words.share(p[bar], 2)})."
    )
