"""What the alerts about a model's feeds say. Times are in minutes since 1970."""

from typing import Any, NamedTuple

from monitor.alerts import words
from monitor.alerts.habits_rejected import ACCEPTED, Verdict
from monitor.alerts.habits_silence import LEAST, Silence
from monitor.config.inputs import Input
from monitor.config.model import Model
from monitor.times import MINUTE

SILENT, LABELS_MISSING, REJECTED = "ModelSilent", "ModelLabelsMissing", "ModelEventsRejected"
_REMEDIES = {
    "late": "Late events are over `wait` + `lateness` old: check their timestamps, or raise `lateness`.",
    "future": "Their timestamps are over an hour ahead: check the producer's clock and `timezone`.",
    "conflict": "Different predictions share an id: check `fields.id`, or tell them apart by `variant`.",
}
_CHECK = "`monitor check --live` shows what is wrong with them."


class Note(NamedTuple):
    """One cause of an alert, starting or ending. The summary follows the model's name."""

    at: int
    alert: str
    cause: str
    over: bool
    since: int
    summary: str
    description: str = ""
    figures: dict[str, Any] | None = None


def _topics(side: Input) -> str:
    return " and ".join(side.topics)


def _since(start: int, at: int) -> str:
    return f"for {words.duration((at - start) * MINUTE)}, since {words.moment(start * MINUTE, at * MINUTE)}"


def _habit(silence: Silence) -> str:
    longest = words.duration(max(silence.usual, LEAST // 2) * MINUTE)
    return f"At this time it usually pauses for at most {longest}."


def _resumed(silence: Silence, alert: str, cause: str, what: str) -> Note:
    length = words.duration((silence.at - 1 - silence.start) * MINUTE)
    return Note(silence.at, alert, cause, True, silence.start, f"{what} again, after {length} without.")


def silent(model: Model, silence: Silence) -> Note:
    if silence.over:
        return _resumed(silence, SILENT, "predictions", "is making predictions")
    summary = f"has made no prediction {_since(silence.start, silence.at)}."
    description = f"{_habit(silence)} Check the model's service and the topic {_topics(model.predictions)}."
    return Note(silence.at, SILENT, "predictions", False, silence.start, summary, description)


def no_pairs(model: Model, silence: Silence, labels: float, *, ever: bool) -> Note:
    """`labels` have arrived during the silence. Unless `ever`, there has been no pair at all."""
    if silence.over:
        return _resumed(silence, LABELS_MISSING, "pairs", "is getting labels that join")
    if labels:
        start = words.moment(silence.start * MINUTE, silence.at * MINUTE)
        summary = f"has had {words.count(labels, 'label')} since {start}, but none has joined a prediction."
        wait = words.duration(model.labels.wait)
        description = (
            f"Check that both topics write the same ids, and that labels come within {wait} (`wait`)."
        )
        if not ever:
            description += (
                " If they are for predictions from before the monitor started, this ends by itself."
            )
    else:
        summary = f"has had no label {_since(silence.start, silence.at)}."
        description = (
            f"{_habit(silence)} " * ever + f"Check what writes to the topic {_topics(model.labels)}."
        )
    description += " Quality cannot be judged meanwhile"
    description += "." if model.labels.default is None else ", and no default label is given."
    figures = {"cause": "labels_unmatched" if labels else "no_labels", "labels": round(labels)}
    return Note(silence.at, LABELS_MISSING, "pairs", False, silence.start, summary, description, figures)


def positives_unlabelled(
    start: int, at: int, over: bool, positives: float, labelled: float, others: float
) -> Note:
    if over:
        return Note(
            at, LABELS_MISSING, "positives", True, start, "is getting labels for its predicted positives."
        )
    few = f"only {labelled:,.0f}" if labelled else "none"
    summary = (
        f"has labels for {words.count(others, 'predicted negative')}, "
        f"but for {few} of its {positives:,.0f} predicted positives."
    )
    description = (
        "If acting on a prediction hides its truth, as with a blocked payment, its metrics mislead. "
        "Set `labels.observed_when: prediction = 0`."
    )
    figures = {"cause": "positives_unlabelled"}
    return Note(at, LABELS_MISSING, "positives", False, start, summary, description, figures)


def rejected(kind: str, verdict: Verdict) -> Note:
    start, at, over, events, usual = verdict
    if over:
        return Note(at, REJECTED, kind, True, start, f"is taking its {kind}s as usual again.")
    reasons = [(reason, n) for reason, n in events.most_common() if reason != ACCEPTED]
    share = sum(n for _, n in reasons) / events.total()
    habit = "" if usual is None else f", up from {words.share(usual, 2)}"
    when = words.moment(start * MINUTE, at * MINUTE)
    summary = f"has {words.share(share, 2)} of its {kind}s set aside{habit}, since about {when}."
    listed = ", ".join(f"{n:,.0f} {reason}" for reason, n in reasons[:3])
    description = (
        f"Of the last {words.count(events.total(), kind)}: {listed}. {_REMEDIES.get(reasons[0][0], _CHECK)}"
    )
    figures = {"kind": kind, "reason": reasons[0][0], "value": share}
    return Note(at, REJECTED, kind, False, start, summary, description, figures)
