"""What is known of a model but is no series: curves, history and findings. All of it is plain JSON.

A number that is undefined is None. Lists that stand side by side have one length.
"""

from typing import Any, TypedDict

Numbers = list[float | None]


class Band(TypedDict):
    value: Numbers
    lower: Numbers  # The 95% interval, where there is one.
    upper: Numbers


class History(TypedDict):
    """A window cut into equal stretches, each judged by itself."""

    start: list[float]  # Seconds since 1970.
    step: float  # Seconds.
    metrics: dict[str, Band]
    outcomes: dict[str, Band]  # A day's worth at that stretch's pace.


class Curves(TypedDict):
    """A binary model at each threshold, from high to low."""

    threshold: Numbers
    recall: Numbers
    false_positive_rate: Numbers
    precision: Numbers


class ThresholdValue(TypedDict):
    threshold: Numbers
    total: Numbers  # The outcome over the window, had the threshold been that.
    best: float | None  # None: no advice.
    advice: str  # A sentence, which also says why there is none.


class ErrorSpread(TypedDict):
    """Prediction − label. The first and last bars hold all that lies beyond them."""

    edges: Numbers  # One more than the shares.
    shares: Numbers


class FeatureSpread(TypedDict):
    bars: list[str]
    baseline: Numbers  # Shares.
    now: Numbers


class Finding(TypedDict):
    kind: str
    text: str
    figures: dict[str, Any]


class WindowDetails(TypedDict):
    history: History
    curves: Curves | None
    thresholds: dict[str, ThresholdValue]  # By outcome.
    errors: ErrorSpread | None
    features: dict[str, FeatureSpread]
    diagnosis: list[Finding]  # Against the baseline, the likeliest cause first; empty if nothing stands out.


class Details(TypedDict):
    windows: dict[str, WindowDetails]
    notes: list[str]  # Sentences, such as why estimates are withheld.
