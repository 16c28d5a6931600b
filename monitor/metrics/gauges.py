"""A model's window gauges: every metric and outcome, for every window and segment value, in one pass."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from monitor.columns import Array
from monitor.export.series import Family, Labels, Samples
from monitor.metrics import outcomes, volume
from monitor.metrics.confusion import Confusion
from monitor.metrics.measures import Measures
from monitor.metrics.registry import CLASS_METRICS, by_class, metrics_of, unseen_classes
from monitor.times import FOREVER
from monitor.windows.groups import TOTAL
from monitor.windows.totals import Totals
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
    """The windows as they stand at `clock`. The view has a row for each group of each window."""

    def __init__(self, measures: Measures, windows: Windows, clock: int) -> None:
        self.measures, self.windows = measures, list(windows.by_name.values())
        self.names = windows.groups.names()
        self.groups = [TOTAL, *sorted(self.names)]
        totals = Totals.of_groups([window.total for window in self.windows], self.groups, windows.stats)
        since = [
            -FOREVER,
            *(windows.groups.segments[self.names[group][0]].since for group in self.groups[1:]),
        ]
        self.view = measures.view(
            totals, self.windows, np.full(totals.size, clock), np.tile(since, len(self.windows))
        )
        self.total_rows = np.arange(len(self.windows)) * len(self.groups)
        self.window_labels: list[Labels] = [(("window", window.name),) for window in self.windows]

    @cached_property
    def _segment_rows(self) -> tuple[Array, list[Labels]]:
        """A segment value is shown in the windows that hold something of it."""
        used = (self.view.sum("pairs") != 0) | (self.view.sum("predictions") != 0)
        used[self.total_rows] = False
        rows, labels = used.nonzero()[0], []
        for row in rows.tolist():
            window, position = divmod(row, len(self.groups))
            segment, value = self.names[self.groups[position]]
            labels.append((*self.window_labels[window], ("segment", segment), ("value", value)))
        return rows, labels

    def of_totals(self, family: Family, values: Array, *labels: tuple[str, str]) -> Samples:
        return Samples(
            family, [(*window, *labels) for window in self.window_labels], values[self.total_rows].tolist()
        )

    def samples(self) -> Iterator[Samples]:
        view, model = self.view, self.measures.model
        rows, labels = self._segment_rows
        # A segment that comes with the label knows nothing of the predictions that have none.
        by_label = [segment in model.labels.fields for _, (_, segment), _ in labels]
        blind = np.where(by_label, np.nan, 0.0)
        for metric in metrics_of(model):
            values = metric.value(view)
            yield self.of_totals(metric.family, values)
            values = values[rows] + (blind if metric.samples == "predictions" else 0)
            yield Samples(metric.by_segment, labels, values.tolist())
        for worth in self.measures.outcomes.values():
            names = ("outcome", worth.name), ("unit", worth.outcome.unit)
            segments = [(*segment, *names) for segment in labels]
            for figure in worth.figures:
                whole, by_segment = outcomes.FAMILIES[figure]
                values = worth.figure(view, figure)
                yield self.of_totals(whole, values, *names)
                if figure != "skipped":
                    of_all = figure == "projected_per_day" or worth.side("value") == "predictions"
                    yield Samples(by_segment, segments, (values[rows] + (blind if of_all else 0)).tolist())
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
            yield Samples(family, labels, by_class(self.view, name)[self.total_rows].ravel().tolist())
        rows, actual, predicted, weight = self.view.part(Confusion).cells
        for window, row in zip(self.windows, self.total_rows, strict=True):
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
