"""Every metric and outcome for every segment value of every window, in one pass."""

from collections.abc import Iterator

import numpy as np

from monitor.export.series import Labels, Samples
from monitor.metrics import outcomes
from monitor.metrics.measures import Measures
from monitor.metrics.registry import metrics_of
from monitor.windows.windows import Windows


def segment_samples(measures: Measures, windows: Windows, clock: int) -> Iterator[Samples]:
    """A segment value is shown in the windows that hold something of it."""
    model, names, each = measures.model, windows.groups.names(), list(windows.by_name.values())
    groups = sorted(names)
    totals = windows.totals([window.total for window in each], groups)
    rows = ((totals.sum("pairs") != 0) | (totals.sum("predictions") != 0)).nonzero()[0]
    if not len(rows):
        return
    since = [windows.groups.whole_since(names[group][0], group, model.labels.wait) for group in groups]
    view = measures.view(totals, each, np.full(totals.size, clock), np.tile(since, len(each)))
    labels: list[Labels] = []
    for row in rows.tolist():
        window, position = divmod(row, len(groups))
        segment, value = names[groups[position]]
        labels.append((("window", each[window].name), ("segment", segment), ("value", value)))
    # A segment that comes with the label knows nothing of the predictions that have none.
    blind = np.where([segment in model.labels.fields for _, (_, segment), _ in labels], np.nan, 0.0)
    for metric in metrics_of(model):
        values = metric.value(view)[rows] + (blind if metric.samples == "predictions" else 0)
        yield Samples(metric.by_segment, labels, values.tolist())
    for worth in measures.outcomes.values():
        named = [(*segment, ("outcome", worth.name), ("unit", worth.outcome.unit)) for segment in labels]
        for figure in (figure for figure in worth.figures if figure != "skipped"):
            of_all = figure == "projected_per_day" or worth.side("value") == "predictions"
            values = worth.figure(view, figure)[rows] + (blind if of_all else 0)
            yield Samples(outcomes.FAMILIES[figure][1], named, values.tolist())
