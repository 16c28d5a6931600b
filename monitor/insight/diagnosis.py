"""Why a stretch of time is worse than the baseline. The likeliest cause comes first."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from monitor.alerts import words
from monitor.columns import Columns
from monitor.export.details import Finding
from monitor.insight import estimates, symptoms
from monitor.insight.calibration import Calibration
from monitor.insight.features import Features
from monitor.insight.input_drift import RARE, InputDrift, change
from monitor.insight.segments import Cause, Loss, causes, metric_losses, outcome_loss
from monitor.insight.shift import chance_distance
from monitor.insight.symptoms import apart, finding
from monitor.metrics import volume
from monitor.metrics.measures import Measures
from monitor.metrics.registry import unseen_classes
from monitor.metrics.view import ratio
from monitor.times import SECOND
from monitor.windows.groups import TOTAL
from monitor.windows.sums import Addend
from monitor.windows.tally import EMPTY, Tally
from monitor.windows.windows import Windows

_FEATURES_NAMED = 3
CAUSES = ("version", "segment", "mix", "missing_feature", "moved_feature")  # The others are symptoms.


def collect(events: Columns) -> Iterator[Addend]:
    """A shadow version is in its segment but not in the totals, so it cannot be what made them worse."""
    if not events["primary"].all():
        yield Addend({"shadows": ~events["primary"]})


class Diagnosis:
    """Of `sums`, the stretch [start, end)."""

    def __init__(self, measures: Measures, windows: Windows, sums: Tally, start: int, end: int) -> None:
        self._measures, self._windows, self._start, self._end = measures, windows, start, end
        self._tallies = [windows.baselines[0].total if windows.baselines else EMPTY, sums]
        self._whole = measures.stretches(windows.totals(self._tallies))
        self._groups = [TOTAL, *sorted(windows.groups.names())]
        self._view = measures.stretches(windows.totals(self._tallies, self._groups))
        self.delay = int(np.nan_to_num(volume.delay(self._whole, 0.5)[1]) * SECOND)

    def _loss(self, subject: str | None, fired: bool) -> Loss | None:
        """What the alert is about, or else what has most surely worsened; None if nothing has."""
        losses = metric_losses(self._view)
        if worth := self._measures.outcomes.get(subject or ""):
            losses[worth.name] = outcome_loss(
                self._view, worth, partial(words.amount, unit=worth.outcome.unit)
            )
        loss = losses.get(subject or "") or max(losses.values(), key=lambda loss: loss.sureness, default=None)
        if loss is None or not loss.rise > 0:
            return None
        worse = loss.sureness > 2 if fired else loss.sureness > 4 and loss.rise > 0.1 * abs(loss.mean[0, 0])
        return loss if worse else None

    def findings(
        self, inputs: list[Finding], calibration: Calibration, subject: str | None = None, fired: bool = False
    ) -> list[Finding]:
        """`inputs` are the findings on features. `subject` is the metric or outcome of an alert."""
        view, task = self._whole, self._measures.model.task
        with np.errstate(all="ignore"):
            loss = self._loss(subject, fired)
            found = list(self._segments(loss, 2.3 if fired else 3)) if loss else []
            found += [item for item in inputs if item["kind"] == "missing_feature"]
            if loss and not any(item["kind"] == "version" for item in found):
                found += self.new_version("pairs")
            found += [item for item in inputs if item["kind"] == "moved_feature"]
            found += symptoms.coverage(view, self._end - self._start)
            if task != "regression" and view.sum("pairs").all() and not unseen_classes(view):
                found += symptoms.class_balance(view)
                found += symptoms.confused_pair(view) if loss and task == "multiclass" else ()
            if task == "regression" and loss and loss.name == "mae":
                found += [*symptoms.bias_or_variance(view), *symptoms.few_or_many(view)]
            if not calibration.withheld:
                parted, real, expected = (column[1] for column in estimates.parting(view, calibration))
                text = estimates.parting_text(real, expected)
                found += [finding("link", text, mistakes=real, expected=expected)] if parted else []
            found += [item for item in inputs if item["kind"] == "moved_output"]
            return [*found, *symptoms.no_better_than_a_constant(view)]

    def _columns(self, segment: str) -> np.ndarray:
        names, view = self._windows.groups.names(), self._view
        events = view.sum("pairs") + view.sum("predictions")
        shadowed = (ratio(view.sum("shadows"), events) > 0.5).reshape(2, -1)[1]
        return np.array(
            [i for i, g in enumerate(self._groups) if i and names[g][0] == segment and not shadowed[i]], int
        )

    def _segments(self, loss: Loss, sure: float) -> Iterator[Finding]:
        found = [
            (c, name)
            for name in self._windows.groups.segments
            for c in causes(loss, self._columns(name), sure)
        ]
        found.sort(key=lambda item: (item[0].mix, -item[0].sureness * (1.2 if item[1] == "version" else 1)))
        for cause, name in found[:2]:
            yield self._cause(loss, cause, name)

    def _cause(self, loss: Loss, cause: Cause, segment: str) -> Finding:
        values = [self._windows.groups.names()[self._groups[i]][1] for i in cause.groups]
        first, named = cause.groups[0], " and ".join(f"{segment}={value}" for value in values)
        (before, now), share = loss.mean[:, first], min(cause.share, 1.0)
        figures = {"segment": segment, "values": values, "share_of_drop": share}
        if cause.mix:
            was, has = (words.share(x, 2) for x in loss.weight[:, first] / loss.weight[:, 0])
            text = (
                f"The mix has changed, not the model: {named} is now {has} of the pairs (baseline {was}), "
                f"and its {loss.name} was always {loss.show(before)} ({loss.show(loss.mean[0, 0])} overall)."
            )
            return finding("mix", text, **figures)
        was = f"baseline {loss.show(before)}" if loss.count[0, first] >= 10 else self._first_seen(first)
        where = f"its {loss.name}" if len(values) == 1 else f"the first one's {loss.name}"
        text = f"Most of the drop is in {named}: {where} is {loss.show(now)} ({was})."
        return finding("version" if segment == "version" else "segment", text, **figures)

    def _first_seen(self, column: int) -> str:
        began = self._windows.groups.began.get(self._groups[column])
        return (
            "new since the baseline" if began is None else f"first seen at {words.moment(began, self._end)}"
        )

    def new_version(self, stat: str) -> Iterator[Finding]:
        """One that took over when the trouble began has nothing beside it to be compared with."""
        counts, lead = self._view.sum(stat).reshape(2, -1), self._end - self._start + 3 * self.delay
        for column in self._columns("version").tolist():
            recent = self._windows.groups.began.get(self._groups[column], 0) >= self._start - lead
            if recent and counts[0, 0] and not counts[0, column] and counts[1, column] > counts[1, 0] / 2:
                value = self._windows.groups.names()[self._groups[column]][1]
                share = words.share(min(counts[1, column] / counts[1, 0], 1), 2)
                text = f"version={value}, {self._first_seen(column)}, makes {share} of these predictions."
                yield finding("version", text, segment="version", values=[value])


def input_findings(features: Features, drift: InputDrift | None, sums: Tally, span: int) -> list[Finding]:
    found: list[tuple[float, Finding]] = []
    for name, shift in features.shifts(sums):
        if not shift.rows.all():
            continue
        before, now = shift.missing(0), shift.missing(1)
        if now > max(before + 0.05, 1.5 * before) and apart(
            before, now, shift.rows[0], shift.rows[1], sure=3.5
        ):
            text = change(name, ["(missing)", ""], *np.array([[before, 1 - before], [now, 1 - now]]))
            found.append(
                (1 + now - before, finding("missing_feature", text, feature=name, baseline=before, value=now))
            )
        elif drift and (distances := shift.distances()):
            distance, counts = distances["js"], shift.counts[:, :-1]
            chance = chance_distance(
                np.count_nonzero(counts[0]), shift.present[1], shift.present[0], RARE / 2
            )
            if distance > drift.allowance(name, span) + chance:
                kind = "moved_feature" if name in features.inputs else "moved_output"
                text = change(name, features.bar_names(name, shift), *counts)
                found.append((distance, finding(kind, text, feature=name, js=distance)))
    found.sort(key=lambda item: (item[1]["kind"] == "moved_output", -item[0]))
    return [item for _, item in found[:_FEATURES_NAMED]]
