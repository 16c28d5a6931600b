"""Proposes the ids by which labels find their predictions."""

import numpy as np

from monitor.columns import Array
from monitor.onboarding.ids import find_link, find_mend, id_columns, mended, uniqueness
from monitor.onboarding.proposal import Proposal
from monitor.onboarding.survey import Column


def propose_ids(proposal: Proposal) -> Array:
    """Returns, for each label, the row of its prediction or -1."""
    mine, theirs = (
        [hinted]
        if (hinted := proposal.hinted(kind, "id"))
        else [c for c in id_columns(survey) if c not in proposal.taken]
        for kind, survey in proposal.surveys.items()
    )
    if proposal.predictions is proposal.labels:
        if "id" not in proposal.hints.fields:
            mine = theirs = [c for c in mine if c.path == "id" or c.preset or uniqueness(c) > 0.9][:1]
        if not mine and proposal.labels.sample.file:
            _set_ids(proposal, "$line", "$line")
            proposal.comments["predictions.fields.id"] = (
                "no field tells the rows apart; a topic needs a real id"
            )
            return np.arange(len(proposal.labels))
    if not mine or not theirs:
        raise proposal.missing("label" if mine else "prediction", "id")
    first, second, _ = find_link(mine, theirs) or (mine[0], theirs[0], 0)
    proposal.map("prediction", "id", first)
    proposal.map("label", "id", second)
    own, other = first.ids, second.ids
    if not first.preset and not second.preset and (mend := find_mend(own, other)):
        own, other = mended(own, mend.predictions), mended(other, mend.labels)
        _set_ids(proposal, first.path + mend.predictions, second.path + mend.labels)
        proposal.comments["labels.fields.id"] = mend.cause
    elif uniqueness(first) < 0.9 and (parts := _tell_apart(proposal, first, second)):
        own, other = (
            [b"/".join(id_) for id_ in zip(ids, part.ids, strict=True)]
            for ids, part in zip((own, other), parts, strict=True)
        )
    rows = {id_: row for row, id_ in reversed(list(enumerate(own))) if id_}
    return np.array([rows.get(id_, -1) for id_ in other], int)


def _set_ids(proposal: Proposal, *paths: str | list[str]) -> None:
    for side, path in zip(proposal.sides.values(), paths, strict=True):
        side["fields"]["id"] = path


def _tell_apart(proposal: Proposal, first: Column, second: Column) -> tuple[Column, Column] | None:
    """Several predictions have one id. Returns the id's second part on each side, if it takes one."""
    predictions, labels = proposal.predictions, proposal.labels
    if first.preset:  # The rows of one request.
        for row in labels.named("row|index|position|instance")[:1]:
            proposal.sides["label"]["fields"]["id"] = [second.path, row.path]
        return None
    for column in predictions.named("variant|horizon.*|lead(_.+)?")[:1]:
        proposal.map("prediction", "variant", column)
        if column.numeric:
            proposal.sides["prediction"]["primary"] = f"variant = {np.nanmin(column.numbers):g}"
            proposal.comments["predictions.primary"] = "only these count in totals and money"
        return None
    for column in predictions.columns:
        twin = labels.at(column.path)
        if not twin or not column.scalar or column is first or twin is proposal.label:
            continue
        shared = set(zip(first.ids, column.ids, strict=True)) & set(zip(second.ids, twin.ids, strict=True))
        if (
            (column.whole or not column.numeric)
            and uniqueness(first, column) > 0.99
            and 2 * len(shared) > len(set(first.ids) & set(second.ids))
        ):
            _set_ids(proposal, [first.path, column.path], [second.path, twin.path])
            return column, twin
    return None
