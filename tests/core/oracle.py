"""The contract, one event at a time and with scikit-learn's metrics. It shares no code with the product."""

import math
import warnings
from collections import defaultdict
from fractions import Fraction

import numpy as np
from sklearn import metrics

DAY = 86400
LENGTHS = {"1m": 60, "10m": 600, "1h": 3600, "6h": 21600, "24h": DAY, "7d": 7 * DAY, "all": math.inf}
# From histograms: a + b / pairs, absolute. All else is held to 1e-6, relative.
APPROXIMATE = {"auroc": (2e-4, 0.5), "average_precision": (2e-3, 4), "nmae": (5e-3, 0)}


def series_key(name, **labels):
    return name, frozenset((label, str(value)) for label, value in labels.items())


def first_of_each(predictions):
    seen = {}
    for event in predictions:
        seen.setdefault((str(event["id"]), event.get("version"), event.get("variant")), event)
    return list(seen.values())


def pair_up(predictions, labels, wait, default=None):
    told = defaultdict(list)
    for label in sorted(labels, key=lambda label: label["timestamp"]):
        told[str(label["id"])].append(label)
    for event in predictions:
        made = event["timestamp"]
        own = [label for label in told[str(event["id"])] if made - wait <= label["timestamp"] <= made + wait]
        if default is not None:
            yield {**(own[-1] if own else {"label": default}), **event, "at": made + wait}
        elif own:
            yield {**own[-1], **event, "at": max(made, own[0]["timestamp"])}


def _unless_undefined(compute, *conditions):
    return float(compute()) if all(conditions) else None


def _classes(y, p, w):
    several = len(set(y)) > 1
    shares = [w[y == label].sum() / w.sum() for label in set(y)]
    return {
        "accuracy": metrics.accuracy_score(y, p, sample_weight=w),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, p, sample_weight=w),
        "majority_accuracy": max(shares),
        "mcc": _unless_undefined(
            lambda: metrics.matthews_corrcoef(y, p, sample_weight=w), several, len(set(p)) > 1
        ),
        "kappa": _unless_undefined(
            lambda: metrics.cohen_kappa_score(y, p, sample_weight=w), len({*y, *p}) > 1
        ),
    }


def binary(pairs, w):
    y, p = (np.array([pair[name] for pair in pairs]) for name in ("label", "prediction"))
    options = {"sample_weight": w, "zero_division": np.nan}
    specificity = metrics.recall_score(1 - y, 1 - p, **options)
    found = _classes(y, p, w) | {
        "precision": metrics.precision_score(y, p, **options),
        "recall": metrics.recall_score(y, p, **options),
        "f1": metrics.f1_score(y, p, **options),
        "specificity": specificity,
        "false_positive_rate": 1 - specificity,
        "false_omission_rate": 1 - metrics.precision_score(1 - y, 1 - p, **options),
    }
    scored = np.array(["score" in pair for pair in pairs])
    if not scored.any():
        return found | dict.fromkeys(["auroc", "average_precision", "log_loss", "brier", "calibration_error"])
    y, w, s = y[scored], w[scored], np.array([pair["score"] for pair in pairs if "score" in pair])
    tenth = np.digitize(s, np.linspace(0, 1, 11)[1:-1], right=True)
    return found | {
        "auroc": _unless_undefined(lambda: metrics.roc_auc_score(y, s, sample_weight=w), len(set(y)) > 1),
        "average_precision": _unless_undefined(
            lambda: metrics.average_precision_score(y, s, sample_weight=w), y.any()
        ),
        "log_loss": np.average(
            [-math.log(max(q if t else 1 - q, 1e-15)) for t, q in zip(y, s, strict=True)], weights=w
        ),
        "brier": metrics.brier_score_loss(y, s, sample_weight=w, pos_label=1),
        "calibration_error": sum(abs((w * (s - y))[tenth == i].sum()) for i in range(10)) / w.sum(),
    }


def multiclass(pairs, w):
    y, p = (np.array([pair[name] for pair in pairs]) for name in ("label", "prediction"))
    found = _classes(y, p, w)
    for average in ("macro", "weighted"):
        values = metrics.precision_recall_fscore_support(
            y, p, average=average, sample_weight=w, zero_division=0
        )
        found |= {f"{average}_{name}": values[i] for i, name in enumerate(("precision", "recall", "f1"))}

    def chance(of):
        return np.array([pair["probabilities"].get(str(c), 0) for pair, c in zip(pairs, of, strict=True)])

    found["log_loss"] = np.average(-np.log(np.maximum(chance(y), 1e-15)), weights=w)
    found["macro_auroc"] = _unless_undefined(
        lambda: np.mean(
            [metrics.roc_auc_score(y == c, chance([c] * len(y)), sample_weight=w) for c in set(y)]
        ),
        len(set(y)) > 1,
    )
    if y.dtype.kind == "i":
        scale = list(range(min(*y, *p), max(*y, *p) + 1))
        found["mae"] = metrics.mean_absolute_error(y, p, sample_weight=w)
        found["weighted_kappa"] = _unless_undefined(
            lambda: metrics.cohen_kappa_score(y, p, labels=scale, weights="quadratic", sample_weight=w),
            len(scale) > 1,
        )
    return found


def regression(pairs, w):
    y, p = (np.array([pair[name] for pair in pairs], float) for name in ("label", "prediction"))
    options, error, varies = {"sample_weight": w}, p - y, len(set(y)) > 1
    mean = float(sum(Fraction(a) * Fraction(b) for a, b in zip(y, w, strict=True)) / Fraction(w.sum()))
    mse, mae = metrics.mean_squared_error(y, p, **options), metrics.mean_absolute_error(y, p, **options)
    bias, nonzero, size = np.average(error, weights=w), y != 0, np.abs(y) + np.abs(p)
    return {
        "mse": mse,
        "rmse": metrics.root_mean_squared_error(y, p, **options),
        "mae": mae,
        "mape": _unless_undefined(
            lambda: metrics.mean_absolute_percentage_error(y[nonzero], p[nonzero], sample_weight=w[nonzero]),
            nonzero.any(),
        ),
        "smape": np.average(2 * np.abs(error) / np.where(size, size, 1), weights=w),
        "wape": _unless_undefined(lambda: mae / np.average(np.abs(y), weights=w), nonzero.any()),
        "rmsle": _unless_undefined(
            lambda: metrics.root_mean_squared_log_error(y, p, **options), min(*y, *p) > -1
        ),
        "r2": _unless_undefined(lambda: metrics.r2_score(y, p, **options), varies),
        "nmse": _unless_undefined(lambda: 1 - metrics.r2_score(y, p, **options), varies),
        "nmae": _unless_undefined(lambda: mae / np.average(np.abs(y - mean), weights=w), varies),
        "bias": bias,
        "error_variance": np.average((error - bias) ** 2, weights=w),
    }


def _figures(task, made, pairs, weight):
    found = {"predictions": len(made), "pairs": len(pairs)}
    found["label_coverage"] = min(1, len(pairs) / len(made)) if made else None
    if task == "binary":
        found["positive_rate"] = np.mean([event["prediction"] for event in made]) if made else None
    if pairs:
        with warnings.catch_warnings(action="ignore"):
            measure = {"binary": binary, "multiclass": multiclass, "regression": regression}[task]
            found |= measure(pairs, np.array([weight(pair) for pair in pairs], float))
    return {name: None if value is None or math.isnan(value) else value for name, value in found.items()}


def expected(model, predictions, labels, now, wait=7 * DAY, weight=lambda pair: 1, worth=None):
    """The series of `model`, a config, at `now`, a step boundary. None means absent.

    `wait`, `weight` and `worth` (by outcome, a function of a pair) say in Python what the config says.
    """
    made = first_of_each(event for event in predictions if event["timestamp"] < now)
    if model["task"] == "binary":
        made = [{"prediction": int(event.get("score", 0) >= 0.5)} | event for event in made]
    told = [label for label in labels if label["timestamp"] < now]
    pairs = [pair for pair in pair_up(made, told, wait, model["labels"].get("default")) if pair["at"] < now]
    parts = [(None, None)] + [
        (segment, value)
        for segment in ("version", "variant", *model.get("segments", ()))
        for value in {event.get(segment) for event in made} - {None}
    ]
    series = {}
    for window in model["windows"]:
        for segment, value in parts:

            def chosen(events, time, window=window, segment=segment, value=value):
                events = [e for e in events if e[time] >= now - LENGTHS[window]]
                events = [e for e in events if segment is None or e.get(segment) == value]
                return [e for e in events if segment in ("version", "variant") or not e.get("shadow")]

            own_made, own_pairs = chosen(made, "timestamp"), chosen(pairs, "at")
            if segment and not (own_made or own_pairs):
                continue
            prefix = "model_segment_" if segment else "model_"
            where = {"model": model["name"], "window": window} | (
                {"segment": segment, "value": value} if segment else {}
            )
            for name, figure in _figures(model["task"], own_made, own_pairs, weight).items():
                series[series_key(prefix + name, **where)] = figure
            for outcome in model.get("outcomes", ()) if own_pairs else ():
                total = math.fsum(weight(pair) * worth[outcome["name"]](pair) for pair in own_pairs)
                series[
                    series_key(f"{prefix}outcome", **where, outcome=outcome["name"], unit=outcome["unit"])
                ] = total
    return series


def differences(got, want):
    """A line for each series of `want` that `got` has otherwise."""
    lines = []
    for key, value in want.items():
        name, labels = key
        slack = 1e-9
        for metric, (fixed, per_pair) in APPROXIMATE.items():
            if name.endswith(metric):
                family = "model_segment_pairs" if "segment" in dict(labels) else "model_pairs"
                slack = fixed + per_pair / max(want[family, labels], 1)
        found = got.get(key)
        if (found is None) != (value is None) or (
            value is not None and not math.isclose(found, value, rel_tol=1e-6, abs_tol=slack)
        ):
            lines.append(f"{name}{dict(sorted(labels))} is {found}, should be {value}")
    return lines
