"""Splits a rise in loss among segment values, telling a value that got worse from one that got commoner."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.columns import Array
from monitor.metrics.confusion import Confusion
from monitor.metrics.outcomes import Worth
from monitor.metrics.registry import METRICS, unseen_classes
from monitor.metrics.view import View, ratio

_MOST, _SOME = 0.5, 0.2  # Shares of the rise.


@dataclass
class Loss:
    """A figure turned so that higher is worse. Arrays are by baseline or present, then by group."""

    name: str
    show: Callable[[float], str]  # A mean loss, as the figure that it stands for.
    total: Array
    weight: Array
    count: Array  # Events, whatever their weights.
    squares: Array | None = None  # None for a rate.

    def __post_init__(self) -> None:
        self.total, self.weight, self.count = (
            a.reshape(2, -1) for a in (self.total, self.weight, self.count)
        )
        self.mean = ratio(self.total, self.weight)
        if self.squares is None:
            rate = (self.mean * self.count + 1) / (self.count + 2)
            self.variance = ratio(rate * (1 - rate), self.count)  # Of the mean.
        else:
            spread = (self.squares.reshape(2, -1) - ratio(self.total**2, self.count)).clip(min=0)
            variance = ratio(spread, self.weight**2)
            # A few events say little of their own spread.
            self.variance = variance + ratio(10 * variance[:, :1] * self.count[:, :1], self.count**2)
        self.rise = float(self.mean[1, 0] - self.mean[0, 0])
        self.sureness = float(np.nan_to_num(self.rise / np.sqrt(self.variance[:, 0].sum() + 1e-300)))

    def variance_if_alike(self, groups: Array, new: Array) -> Array:
        """Of these groups' present means, had they all worsened alike. New ones are taken to be average."""
        source = np.where(new, 0, groups)
        if self.squares is None:
            rate = (self.mean[0, source] * ratio(self.mean[1, 0], self.mean[0, 0])).clip(
                0.01 * self.rise, 0.5
            )
            unit = np.where(np.isnan(rate), self.rise, rate * (1 - rate))
        else:
            each = self.variance * self.count
            unit = each[0, source] * np.nan_to_num(ratio(each[1, 0], each[0, 0]), nan=1).clip(min=1)
        return np.nan_to_num(ratio(unit, self.count[1, groups]))


def metric_losses(view: View) -> dict[str, Loss]:
    """The view's rows are the baseline's groups, then the present's, each starting with the total."""
    pairs = view.sum("pairs")
    if view.model.task == "regression":
        squares = view.sum("|error|^2.2")
        return {"mae": Loss("mae", METRICS["mae"].text, view.sum("|error|"), view.weight, pairs, squares)}
    c = view.part(Confusion)
    parts = {"accuracy": (c.right.sum(axis=1), c.total)}
    if view.model.task == "binary":
        parts |= {
            "recall": (c.right[:, 1], c.actual[:, 1]),
            "false_positive_rate": (c.right[:, 0], c.actual[:, 0]),
            "precision": (c.right[:, 1], c.predicted[:, 1]),
            "false_omission_rate": (c.right[:, 0], c.predicted[:, 0]),
        }

    def loss(name: str, right: Array, among: Array) -> Loss:
        def show(mean: float) -> str:
            return METRICS[name].text(mean if METRICS[name].worse == "higher" else 1 - mean)

        return Loss(name, show, among - right, among, np.nan_to_num(among * ratio(pairs, view.weight)))

    wanted = [name for name in parts if not METRICS[name].is_hidden_by(unseen_classes(view))]
    return {name: loss(name, *parts[name]) for name in wanted}


def outcome_loss(view: View, worth: Worth, amount: Callable[[float], str]) -> Loss:
    sign = -1 if worth.outcome.better == "higher" else 1
    total, squares = sign * view.sum(worth.stat("total")), view.sum(worth.stat("value^2.2"))
    name = f"{worth.name} a prediction"
    return Loss(
        name, lambda mean: amount(sign * mean), total, worth.weight(view), worth.samples(view), squares
    )


class Cause(NamedTuple):
    mix: bool  # The values became commoner or rarer; otherwise they became worse.
    groups: list[int]  # Columns of the loss, the weightiest first.
    share: float  # Of the rise.
    sureness: float  # In standard deviations.


def causes(loss: Loss, groups: Array, sure: float) -> Iterator[Cause]:
    """What one segment, whose values are these columns, explains, beyond `sure` standard deviations."""
    weight = loss.weight[:, groups]
    if len(groups) < 2 or not (weight.sum(axis=1) > 0).all():
        return
    was, share = weight / weight.sum(axis=1, keepdims=True)
    new, usual = loss.count[0, groups] < 10, loss.mean[0, 0]
    before = np.where(new, usual, loss.mean[0, groups])
    rise = np.nan_to_num(loss.mean[1, groups] - before)
    part, rest = share * rise, np.where(share < 1 - 1e-9, 1 - share, np.nan)

    # If everything worsens alike, a value that was always hard loses more. That is no finding.
    others_rise, others_before = (part.sum() - part) / rest, (share @ before - share * before) / rest
    factor = np.where((before > 0) & (others_before > 0), ratio(before, others_before), 1).clip(min=1)
    lead = rise - np.maximum(others_rise, 0) * factor
    variance = loss.variance_if_alike(groups, new) + np.where(new, 0, loss.variance[0, groups])
    others_variance = ((share**2) @ variance - share**2 * variance).clip(min=0) / rest**2
    sureness = np.nan_to_num(ratio(lead, np.sqrt(variance + factor**2 * others_variance)))
    out = (sureness > sure + np.log(len(groups)) / 4) & (part > _SOME * loss.rise) & (lead > rise / 2)
    if part[out].sum() >= _MOST * loss.rise:
        chosen = out.nonzero()[0][(-part[out]).argsort()]
        yield Cause(False, groups[chosen].tolist(), part[out].sum() / loss.rise, float(sureness[out].max()))

    shifted = (share - was) * (before - usual)
    doubt = np.sqrt(was @ (before - usual) ** 2 * (1 / loss.count[:, groups].sum(axis=1)).sum())
    doubt = np.hypot(doubt, np.sqrt((share - was) ** 2 @ np.where(new, 0, loss.variance[0, groups])))
    if shifted.sum() >= _MOST * loss.rise and shifted.sum() > sure * doubt:
        grown = (
            (shifted * (share > was)).argmax() if (shifted * (share > was)).max() > 0 else shifted.argmax()
        )
        yield Cause(True, [int(groups[grown])], shifted.sum() / loss.rise, float(shifted.sum() / doubt))
