"""Every metric and outcome of a model as a whole, for all its windows in one pass."""

from collections.abc import Iterator

import numpy as np

from monitor.columns import Array
from monitor.export.series import Family, Labels, Samples
from monitor.metrics import outcomes, volume
from monitor.metrics.confusion import Confusion
from monitor.metrics.measures import Measures
from monitor.metrics.registry import CLASS_METRICS, by_class, metrics_of, unseen_classes
from monitor.times import FOREVER
from monitor.windows.groups import TOTAL
from monitor.windows.windows import Windows

LARGEST_CELLS = 100
CONFUSION = Family(
    "model_confusion",
    f"Pairs by actual and predicted class, weighted: the {LARGEST_CELLS} largest cells.",
    ("window", "actual", "predicted"),
    "count",
)
DELAY = Family(
    "model_label_delay_seconds",
    "Time from a prediction to its pair: the median, and the 95th percentile.",
    ("window", "statistic"),
    "seconds",
)
UNWEIGHTED = Family(
    "model_pairs_without_weight",
    "Pairs in the window that are left out of metrics because their weight is missing or not positive.",
    ("window",),
    "count",
)


class Gauges:
    """The windows as they stand at `clock`. The view has a row for each."""

    def __init__(self, measures: Measures, windows: Windows, clock: int) -> None:
        self.measures, self.windows = measures, list(windows.by_name.values())
        totals = windows.totals([window.total.of_group(TOTAL) for window in self.windows])
        self.view = measures.view(totals, self.windows, np.full(totals.size, clock), np.array(-FOREVER))
        self.window_labels: list[Labels] = [(("window", window.name),) for window in self.windows]

    def of_totals(self, family: Family, values: Array, *labels: tuple[str, str]) -> Samples:
        names = [(*window, *labels) for window in self.window_labels] if labels else self.window_labels
        return Samples(family, names, values.tolist())

    def samples(self) -> Iterator[Samples]:
        view, model = self.view, self.measures.model
        for metric in metrics_of(model):
            yield self.of_totals(metric.family, view.part(metric.value))
        for worth in self.measures.outcomes.values():
            names = ("outcome", worth.name), ("unit", worth.outcome.unit)
            for figure in worth.figures:
                yield self.of_totals(outcomes.FAMILIES[figure][0], worth.figure(view, figure), *names)
        for statistic, share in (("median", 0.5), ("p95", 0.95)):
            yield self.of_totals(DELAY, volume.delay(view, share), ("statistic", statistic))
        if model.labels.weight:
            yield self.of_totals(UNWEIGHTED, view.sum("weightless"))
        if model.task != "regression":
            yield from self._classes()

    def _classes(self) -> Iterator[Samples]:
        names = self.measures.classes.names
        labels = [(*window, ("class", name)) for window in self.window_labels for name in names]
        for name, family in CLASS_METRICS.items() if names else ():
            yield Samples(family, labels, by_class(self.view, name).ravel().tolist())
        rows, actual, predicted, weight = self.view.part(Confusion).cells
        for row, window in enumerate(self.windows):
            start, end = rows.searchsorted([row, row + 1])
            cells = {}
            if self.measures.model.task == "binary" and start < end:  # Zeros too, where they are known.
                cells = {(a, p): 0.0 for a in (0, 1) for p in (0, 1) if p not in unseen_classes(self.view)}
            chosen = np.arange(start, end)
            if len(chosen) > LARGEST_CELLS:  # Ties go by name, which does not depend on the order of arrival.
                rank = np.array(names).argsort().argsort()
                chosen = chosen[np.lexsort([rank[predicted[chosen]], rank[actual[chosen]], -weight[chosen]])]
            cells |= {(actual[i], predicted[i]): weight[i] for i in chosen[:LARGEST_CELLS].tolist()}
            yield CONFUSION.of(((window.name, names[a], names[p]), value) for (a, p), value in cells.items())
