"""Baselines as series, for dashboards to draw beside the live figures."""

from collections.abc import Iterator, Sequence

from monitor.drift.learner import Learner
from monitor.export.series import Family, Samples

METRIC = Family(
    "model_baseline", "What is normal for a watched metric. Absent while it is learned.", ("metric",)
)
SAMPLES = Family(
    "model_baseline_samples", "The pairs that a metric's baseline rests on.", ("metric",), "count"
)
OUTCOMES = {
    "per_prediction": Family(
        "model_baseline_outcome",
        "What is normal for `model_outcome_per_prediction`.",
        ("outcome", "unit"),
        "outcome",
    ),
    "ratio": Family(
        "model_baseline_outcome_ratio", "What is normal for `model_outcome_ratio`.", ("outcome", "unit")
    ),
}
PROGRESS = Family(
    "model_baseline_progress", "How far the baseline is learned. At 1, drift is judged.", (), "ratio"
)


def baseline_samples(learners: Sequence[Learner]) -> Iterator[Samples]:
    known = [(learner.signal, baseline) for learner in learners if (baseline := learner.baseline)]
    metrics = [(signal, baseline) for signal, baseline in known if not (signal.outcome or signal.metric)]
    yield METRIC.of(((signal.name,), signal.figure(baseline.raw_mean)) for signal, baseline in metrics)
    yield SAMPLES.of(((signal.name,), baseline.rows * (signal.block or 1)) for signal, baseline in metrics)
    for figure, family in OUTCOMES.items():
        yield family.of(
            ((signal.outcome.name, signal.outcome.unit), signal.figure(baseline.raw_mean) + 0.0)
            for signal, baseline in known
            if signal.outcome and signal.name == figure
        )
