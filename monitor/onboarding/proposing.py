"""Proposes a model for each that the samples name: its times, wait, windows, segments and features."""

import numpy as np

from monitor.alerts import words
from monitor.columns import Array
from monitor.config.base import parse_duration
from monitor.errors import MonitorError, suggest
from monitor.events.batch import NO_TIME, Kind
from monitor.events.mapping import STANDARD, match_text
from monitor.onboarding import roles
from monitor.onboarding.answers import propose_answers
from monitor.onboarding.joining import wait_for
from monitor.onboarding.linking import propose_ids
from monitor.onboarding.proposal import Hints, Proposal
from monitor.onboarding.survey import Column, Survey
from monitor.times import DAY

_WINDOWS = {name: parse_duration(name) for name in ("1h", "24h", "7d", "30d", "90d", "365d")}
_LABELS = 50  # In the shortest window, at least.
_MAX_MODELS, _MAX_SEGMENTS, _MAX_FEATURES = 50, 3, 10


def propose(predictions: Survey, labels: Survey, hints: Hints) -> list[Proposal]:
    for name, path in hints.fields.items():
        if not predictions.at(path) and not labels.at(path):
            known = dict.fromkeys(
                column.path for survey in (predictions, labels) for column in survey.columns
            )
            raise MonitorError(f"--field {name}: the samples have no {path!r}. {suggest(path, known)}")
    if labels is predictions:
        predictions, labels = _by_kind(predictions, hints)
    namer = _namer(predictions)
    names = sorted(set(map(match_text, namer.values.distinct[0])) - {""}) if namer else []
    if namer is None or (len(names) == 1 and namer.path != "model" and not _namer(labels)):
        name = hints.name or next(iter(names), predictions.sample.topics[0])[:200]
        return [_complete(Proposal(name, predictions, labels, hints), shared=False)]
    if len(names) > _MAX_MODELS:
        raise MonitorError(
            f"`{namer.path}` names {len(names):,} models. Give a sample of {_MAX_MODELS} at most."
        )
    proposals = []
    for name in names:
        mine = _of_model(predictions, name)
        theirs = mine if labels is predictions else _of_model(labels, name)
        chosen = hints.name if hints.name and len(names) == 1 else name[:200]
        proposal = Proposal(chosen, mine, theirs, hints)
        for kind, survey in proposal.surveys.items():
            if column := _namer(survey):
                proposal.map(kind, "model", column)
                proposal.sides[kind]["where"] = {} if chosen == name else {"model": name}
        proposals.append(_complete(proposal, shared=len(names) > 1))
    return proposals


def _by_kind(both: Survey, hints: Hints) -> tuple[Survey, Survey]:
    """Apart, unless the events that have a label are predictions too."""
    if label := both.at(hints.fields.get("label", "")) or roles.find_label(both, alone=False):
        labelled = label.values.present()
        predictions, labels = (both.only(rows.nonzero()[0]) for rows in (~labelled, labelled))
        if not all(labels.at(column.path) for column in roles.answer_columns(predictions)):
            return predictions, labels
    return both, both


def _namer(survey: Survey) -> Column | None:
    return next((column for column in survey.named("model", "model_(name|id)") if column.scalar), None)


def _of_model(survey: Survey, name: str) -> Survey:
    if (namer := _namer(survey)) is None:
        return survey
    rows = namer.values.map(lambda value: match_text(value) in (name, ""), bool).nonzero()[0]
    return survey.only(rows) if len(rows) else survey


def _complete(proposal: Proposal, shared: bool) -> Proposal:
    for column in proposal.predictions.named("(model_)?version")[:1]:
        proposal.map("prediction", "version", column)
    predicted, labelled = (_times(proposal, kind) for kind in proposal.surveys)
    present = proposal.label.values.present()
    partner = np.where(present, propose_ids(proposal), -1)
    propose_answers(proposal, partner, shared)
    proposal.settings |= {f"{kind}s": side for kind, side in proposal.sides.items()}
    _wait(proposal, predicted[partner[partner >= 0]], labelled[partner >= 0])
    _windows(proposal, predicted if "default" in proposal.sides["label"] else labelled[present])
    _inputs(proposal, predicted)
    return proposal


def _times(proposal: Proposal, kind: Kind) -> Array:
    survey = proposal.surveys[kind]
    if column := proposal.hinted(kind, "timestamp") or roles.find_time(survey, kind):
        proposal.map(kind, "timestamp", column)
        return column.times
    if survey.sample.file:
        raise proposal.missing(kind, "timestamp")
    proposal.comments[f"{kind}s.topic"] = "the events name no time, so each takes its record's"
    return np.where(survey.broker_times < 0, NO_TIME, survey.broker_times)


def _wait(proposal: Proposal, predicted: Array, labelled: Array) -> None:
    timed = (predicted != NO_TIME) & (labelled != NO_TIME)
    delays = np.abs(labelled - predicted)[timed]
    longest = int(np.quantile(delays, 0.999)) if len(delays) else 0
    side = proposal.sides["label"]
    # Only with a default does a long wait hold figures back. And only a long sample shows the slow labels.
    shown = len(delays) > 0.95 * len(proposal.labels) and np.ptp(predicted[timed]) > 4 * longest
    side["wait"] = wait_for(longest if "default" in side and shown else max(longest, 3 * DAY))
    seen = f"; in the sample, up to {words.duration(longest)}" if longest else ""
    proposal.comments["labels.wait"] = f"how far apart a prediction and its label may be{seen}"


def _windows(proposal: Proposal, times: Array) -> None:
    times = times[times != NO_TIME]
    span = int(np.ptp(np.quantile(times, [0.05, 0.95])) / 0.9) if len(times) else 0
    names = list(_WINDOWS)
    if len(times) and len(np.unique(times % DAY)) <= 2 and span > DAY:  # Dates, with no time of day.
        names.remove("1h")
    names = [name for name in names if len(times) * _WINDOWS[name] >= min(_LABELS, len(times)) * span] or [
        "365d"
    ]
    proposal.settings["windows"] = names[:3] + ["all"] * bool(proposal.labels.sample.file)
    if span > _WINDOWS[names[0]]:
        count = words.number(words.rounded(len(times) * _WINDOWS[names[0]] / span))
        proposal.comments["windows"] = f"about {count} labels in {names[0]}"


def _inputs(proposal: Proposal, times: Array) -> None:
    segments, features = roles.find_inputs(proposal.predictions, proposal.taken, times)
    used = {*STANDARD["prediction"], "label"}

    def name_of(column: Column) -> str:
        name = base = column.path if column.path.isidentifier() else column.name.rpartition(".")[2] or "field"
        while name.lower() in used:
            name = f"{base}_{len(used)}"
        used.add(name.lower())
        proposal.map("prediction", name, column)
        return name

    proposal.settings["segments"] = list(map(name_of, segments[:_MAX_SEGMENTS]))
    proposal.comments["segments"] = "every metric is also shown for each value of these"
    watched = {column: name_of(column) for column in [*features, *segments[_MAX_SEGMENTS:]][:_MAX_FEATURES]}
    proposal.settings["features"] = list(watched.values())
    proposal.comments["features"] = "inputs whose distribution is watched"
    money = [name for c, name in watched.items() if c.named(r"(.+_)?(amount|price|revenue|cost|total)(_.+)?")]
    proposal.amount = next(filter(str.isidentifier, money), None)
