"""Keeps a classifier's calibration in step with its baseline, and its estimates under watch."""

import numpy as np

from monitor.columns import Array, Columns
from monitor.insight.calibration import Calibration, calibrate
from monitor.insight.cells import cells_of
from monitor.insight.estimated_drop import EstimatedDrop, expected_counts
from monitor.metrics.measures import Measures
from monitor.state.store import Shelf
from monitor.windows.windows import Windows


class Foresight:
    def __init__(self, measures: Measures, windows: Windows, shelf: Shelf) -> None:
        self._measures, self._windows, self._shelf = measures, windows, shelf
        self._binary = measures.model.task == "binary"
        self.vigil = EstimatedDrop(measures.model.name, shelf)
        self.calibration = Calibration(**(shelf.get("calibration") or {}))
        self.relearn()

    def relearn(self) -> None:
        baseline = self._windows.baselines[0]
        if baseline.edition == self.vigil.edition:
            return
        self.calibration = Calibration("the baseline is still being learned")
        if len(baseline.total.keys):
            view = self._measures.stretches(self._windows.totals([baseline.total]))
            self.calibration = calibrate(view, self._measures)
        self._shelf.put("calibration", self.calibration)
        if self.calibration.withheld:
            self.vigil.learn(baseline.edition, {})
            return
        steps = list(baseline.steps()) or [(0, baseline.total)]
        stat = self._windows.number("cells")
        row, code, cell, n = self._windows.totals([sums.of_stat(stat) for _, sums in steps]).histogram(
            "cells"
        )
        counts = [np.bincount(row, n * column, len(steps)) for column in self._expected(code, cell)]
        ticks = np.array([tick for tick, _ in steps])
        self.vigil.study(baseline.edition, baseline.step, ticks, np.column_stack(counts), self._binary)

    def _expected(self, classes: Array, cells: Array) -> Array:
        return expected_counts(self.calibration, classes, cells, self._binary)

    def observe(self, predictions: Columns) -> None:
        rows, classes, cells, _ = cells_of(predictions, self._binary)
        self.absorb(predictions["at"][rows], classes, cells, np.ones(1))

    def absorb(self, times: Array, classes: Array, cells: Array, counts: Array) -> None:
        self.vigil.add(times, np.arange(4)[:, None], self._expected(classes, cells) * counts)
