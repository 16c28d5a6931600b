"""Why a page is empty: how far a model's events get, from the topics to the join."""

from collections.abc import Iterator

from monitor.alerts import words
from monitor.config.inputs import Input
from monitor.pages.figures import Window
from monitor.service.status import Problem, Status, TopicStatus

_SET_ASIDE = {
    "invalid": "Check the paths under {key}.fields.",
    "late": "Their timestamps are more than labels.wait + labels.lateness behind the clock.",
    "future": "Their timestamps are over an hour ahead. Check the producer's clock and the model's timezone.",
    "conflict": "Their ids have been used before. Check the path of the id.",
    "duplicate": "The same events came more than once.",
}


class Flow:
    """`status` is None for a replay, which has files where the service has topics."""

    def __init__(self, window: Window, status: Status | None) -> None:
        self._window, self._snapshot, self._model = window, window.snapshot, window.model
        self._status = status
        self.topics = (
            {name: status.topics.get(name, TopicStatus()) for name in self._model.topics} if status else {}
        )

    @property
    def partial(self) -> bool:
        """Whether `topics` counts only one member's share of the records."""
        return bool(self._status and self._status.cluster)

    @property
    def problems(self) -> list[Problem]:
        known = self._status.problems if self._status else ()
        return [problem for problem in known if problem.topic in (None, *self.topics)]

    def results(self, kind: str) -> dict[str, float]:
        return {own["result"]: n for own, n in self._snapshot.select("monitor_events_total", kind=kind)}

    def reasons(self, kind: str) -> dict[str, float]:
        return {
            own["reason"]: n for own, n in self._snapshot.select("monitor_invalid_events_total", kind=kind)
        }

    def _none_accepted(self, kind: str, source: Input) -> str:
        results, key, names = self.results(kind), f"{kind}s", ", ".join(source.topics)
        if read := sum(results.values()):
            worst = max(results, key=results.__getitem__)
            how = f"{worst} ({tally(self.reasons(kind))})" if worst == "invalid" else worst
            advice = _SET_ASIDE[worst].format(key=key)
            return f"{words.count(read, kind)} read and none accepted; {results[worst]:,.0f} {how}. {advice}"
        if not self._status:
            return f"The files hold no {kind} for this model. Check --input for {names}, and {key}.where."
        topics = [self.topics[name] for name in source.topics]
        if all(topic.partitions == 0 for topic in topics):
            return f"No {kind} can come: {names} does not exist."
        if self.partial:
            return f"No {kind} has come from {names}. `monitor check --live` tells why."
        if not any(topic.records for topic in topics):
            return f"No {kind} has come: nothing has been read from {names}."
        if any(topic.rejected for topic in topics) and not any(topic.unrouted for topic in topics):
            return f"No {kind} has come: records on {names} cannot be decoded. The reasons are below."
        return f"Records come on {names}, but none is a {kind} for this model. Check {key}.where and `model`."

    def causes(self) -> Iterator[str]:
        """The first place at which the events stop, if they do."""
        model, window = self._model, self._window
        if self._snapshot.stale:
            yield "The monitor is behind, so it withholds figures that would be out of date."
            if not self._snapshot.value("monitor_events_total", kind="prediction", result="accepted"):
                yield self._none_accepted("prediction", model.predictions)
        elif not self.results("prediction").get("accepted"):
            yield self._none_accepted("prediction", model.predictions)
        elif window.pairs:
            return
        elif not self.results("label").get("accepted") and model.labels.default is None:
            yield self._none_accepted("label", model.labels)
        else:
            yield self._no_pairs()

    def _no_pairs(self) -> str:
        labels, window = self._model.labels, self._window
        wait = words.duration(labels.wait)
        unmatched = self._snapshot.value("model_unmatched_labels")
        if holding := [own["window"] for own, pairs in self._snapshot.select("model_pairs") if pairs]:
            return f"No prediction was joined to a label in {window.span}. The {holding[0]} window has some."
        if labels.default is not None and window.predictions:
            return f"Under labels.default a prediction counts only after labels.wait, which is {wait}."
        if unmatched:
            return (
                f"{words.count(unmatched, 'label')} found no prediction with the same id within {wait}. "
                "Check that both kinds of event spell ids alike; `monitor check --live` compares them."
            )
        if window.predictions:
            return f"The predictions of {window.span} have no labels yet."
        return (
            f"No event of {window.span} counts: the accepted ones are older, or are not primary predictions."
        )


def tally(counts: dict[str, float]) -> str:
    """`bad label: 12, no id: 3`, the commonest first."""
    ranked = sorted(counts.items(), key=lambda item: -item[1])
    return ", ".join(f"{reason.replace('_', ' ')}: {n:,.0f}" for reason, n in ranked if n)
