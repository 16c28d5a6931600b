"""Proposes the task, and where the predictions, scores and labels are."""

import re

import numpy as np

from monitor.columns import Array
from monitor.events.classes import fold_class
from monitor.onboarding import roles
from monitor.onboarding.proposal import Proposal
from monitor.onboarding.survey import Column

_YES = r"y|yes|t|pos|positive|fraud.*|spam|churn.*|bad|default.*|fail.*|anomal.*|click.*|convert.*|won|win"


def propose_answers(proposal: Proposal, partner: Array, shared: bool) -> None:
    """Of labels that are `shared` between models, only those with a `partner` say what this model does."""
    survey, label = proposal.predictions, proposal.label
    proposal.map("label", "label", label)
    if shared and len(rows := (partner >= 0).nonzero()[0]):
        label, partner = Column(label.path, label.name, label.values.take(rows)), partner[rows]
    prediction = proposal.hinted("prediction", "prediction") or roles.find_prediction(survey, proposal.label)
    task = proposal.settings["task"] = proposal.hints.task or roles.find_task(survey, label, prediction)
    seen = [name for name, _ in label.classes.most_common(5)] + ["..."] * (len(label.classes) > 5)
    values = "numbers" if task == "regression" else ", ".join(seen)
    proposal.comments["task"] = f"binary, multiclass or regression; the labels are {values}"
    if task == "binary":
        prediction = None if prediction and roles.is_chance(prediction) else prediction
        derived = _binary(proposal, label, prediction, partner)
    elif task == "multiclass":
        derived = _multiclass(proposal, label)
    else:
        others = (column for column in survey.named("score|value") if column is not proposal.label)
        prediction, derived = prediction or next(others, None), False
    if prediction:
        proposal.map("prediction", "prediction", prediction)
    elif not derived:
        raise proposal.missing("prediction", "score" if task == "binary" else "prediction")


def _binary(proposal: Proposal, label: Column, prediction: Column | None, partner: Array) -> bool:
    """Returns whether there is a score."""
    settings, comments = proposal.settings, proposal.comments
    counts = label.classes + prediction.classes if prediction else label.classes
    names = list({fold_class(name): name for name, _ in counts.most_common()}.values())[
        1::-1
    ]  # The rarer first.
    folded = set(map(fold_class, counts))
    digits = folded <= {b"0", b"1"} or folded >= {b"0", b"1"}
    positive = "1" if digits else next((name for name in names if re.fullmatch(_YES, name.lower())), names[0])
    negative = next((name for name in names if name != positive), "other")
    is_positive = label.values.map(lambda value: fold_class(value) == fold_class(positive), bool)
    score = proposal.hinted("prediction", "score") or roles.find_score(
        proposal.predictions, proposal.label, positive
    )
    if score:
        proposal.map("prediction", "score", score)
        scores = np.where(partner >= 0, score.numbers[partner], np.nan)
        high, low = (scores[rows & ~np.isnan(scores)] for rows in (is_positive, ~is_positive))
        if not digits and len(high) and len(low) and high.mean() < low.mean():
            positive, negative = negative, positive
    if not digits:
        settings |= {"classes": [negative, positive], "positive": positive}
        comments["positive"] = "the class whose probability the score is" if score else "a guess: check it"
    if score and not prediction:
        settings["threshold"] = 0.5
        comments["threshold"] = "a score at or above this is a positive; set the one that you serve with"
    if len(label.classes) == 1 and 10 <= is_positive.sum() < len(proposal.predictions):
        proposal.sides["label"]["default"] = 0 if digits else negative
        comments["labels.default"] = "only positives are reported, so no label within `wait` means this"
    return score is not None


def _multiclass(proposal: Proposal, label: Column) -> bool:
    """Returns whether there are probabilities."""
    found = roles.find_probabilities(proposal.predictions, label.classes)
    if isinstance(found, dict):
        proposal.taken.update(found.values())
        proposal.sides["prediction"]["fields"]["probabilities"] = {name: c.path for name, c in found.items()}
    elif found:
        proposal.map("prediction", "probabilities", found)
        if isinstance(first := found.examples[0], list):
            numbered = label.whole and 0 <= np.nanmin(label.numbers) <= np.nanmax(label.numbers) < len(first)
            names = sorted(label.classes, key=lambda name: (len(name) if label.whole else 0, name))
            proposal.settings["classes"] = list(range(len(first))) if numbered else names
            proposal.comments["classes"] = (
                "in the order of the probabilities; these are just sorted, so check"
            )
    return found is not None
