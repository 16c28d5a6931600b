"""Makes a `Status` of the loop, and logs each problem when it begins and when it ends."""

import logging
import shutil
from collections.abc import Iterator

from monitor.alerts import words
from monitor.service.feeds import positions
from monitor.service.link import topics_of
from monitor.service.status import Problem, ProblemKind, Status, TopicStatus
from monitor.service.watch import Watch
from monitor.service.worker import Worker
from monitor.times import MINUTE

log = logging.getLogger(__name__)

_Key = tuple[ProblemKind, str | None, str]


class Reporter:
    def __init__(self, loop: Worker) -> None:
        self._loop = loop
        self._logged: dict[_Key, Problem] = {}

    def status(self, refusal: str | None) -> Status:
        """`refusal` is why the config file was last refused."""
        loop, now = self._loop, self._loop.wall.now()
        watch = loop.shown()
        problems = tuple(
            dict.fromkeys([*self._problems(watch, now), *([Problem("config", refusal)] if refusal else [])])
        )
        self._log(problems)
        with loop.store.guard():
            free = shutil.disk_usage(loop.store.path).free
        return Status(
            config=loop.config,
            time=now,
            ready=True,
            snapshots=watch.snapshots(now) if watch else (),
            clocks=dict(watch.clocks if watch else {}),
            recounting=frozenset(watch.recounting if watch else ()),
            broker_reachable=loop.survey.problem is None if loop.survey else None,
            topics=dict(self._topics(watch)),
            problems=problems,
            targets=watch.notifier.targets() if watch else (),
            dead_letters=dict(loop.link.dead.counts) if loop.link.dead else {},
            checkpointed=loop.checkpointed,
            checkpoint_seconds=loop.checkpoint_seconds,
            state_free_bytes=free,
            reload_ok=refusal is None,
            config_loaded=loop.configured,
            cluster=loop.cluster(),
        )

    def _topics(self, watch: Watch | None) -> Iterator[tuple[str, TopicStatus]]:
        loop, reached = self._loop, positions(self._loop.reading())
        for name in topics_of(loop.config):
            info = loop.survey.topics.get(name) if loop.survey else None
            partitions = len(info.spans) if info and info.state in ("ok", "missing") else None
            lags = [
                max(0, span.end + span.hidden - reached[name, number])
                if span and (name, number) in reached
                else None
                for number, span in (info.spans.items() if info else ())
                if loop.reads((name, number))
            ]
            held = bool(info and info.state != "missing" and info.problem(name))
            yield (
                name,
                TopicStatus(
                    partitions=partitions,
                    lag=sum(filter(None, lags)) if partitions and None not in lags else None,
                    paused=held or any(name in feed.paused for feed in loop.reading()),
                    records=loop.ledger.records[name],
                    unrouted=dict(loop.ledger.unrouted[name]),
                    rejected=dict(loop.ledger.rejected[name]),
                    gaps=dict(watch.gaps.counts.get(name, {}) if watch else {}),
                    last_gap=watch.gaps.last.get(name, (None,))[0] if watch else None,
                ),
            )

    def _problems(self, watch: Watch | None, now: int) -> Iterator[Problem]:
        loop, survey = self._loop, self._loop.survey
        if survey and survey.problem:
            yield Problem("broker", survey.problem)
        for name, info in survey.topics.items() if survey else ():
            if problem := info.problem(name):
                yield Problem("topic", problem, name)
        for feed in loop.reading():
            if feed.fetcher.problem and survey and not survey.problem:
                yield Problem("broker", feed.fetcher.problem)
            for (name, number), lane in feed.lanes.items():
                if lane.online and now - (lane.blocked_since or now) > loop.config.max_staleness:
                    cause = (
                        f"An open transaction holds up partition {number} of {name}, at offset {lane.end}."
                    )
                    yield Problem(
                        "topic", f"{cause} End it, or raise `max_staleness` if that is usual.", name
                    )
            for name, (why, _) in feed.paused.items():
                yield Problem("topic", f"The topic {name} is paused, and nothing is lost. {why}", name)
        for name, story in watch.gaps.recent(now).items() if watch else ():
            yield Problem("gap", story, name)
        for target in watch.notifier.targets() if watch else ():
            if target.problem:
                yield Problem("delivery", target.problem)
        if loop.link.dead and loop.link.dead.problem:
            yield Problem("dead_letters", loop.link.dead.problem)
        if jump := loop.wall.problem():
            yield Problem("clock", jump)
        yield from loop.problems()
        if watch and (ahead := max(filter(None, watch.clocks.values()), default=now)) > now + MINUTE:
            fix = "Correct the system's clock. If it was wrong before, restore a backup of the state."
            yield Problem(
                "clock", f"The state has reached {words.moment(ahead, now)}, which is to come. {fix}"
            )

    def _log(self, problems: tuple[Problem, ...]) -> None:
        # The library's own words differ from one attempt to the next. The loop logs gaps itself.
        current: dict[_Key, Problem] = {
            (p.kind, p.topic, p.message.partition(" The client said")[0]): p
            for p in problems
            if p.kind != "gap"
        }
        for key in current.keys() - self._logged.keys():
            log.error(current[key].message, extra={"fields": _fields(current[key])})
        for key in self._logged.keys() - current.keys():
            if all(key[:2] != other[:2] for other in current):
                log.info("The problem is over.", extra={"fields": _fields(self._logged[key])})
        self._logged = current


def _fields(problem: Problem) -> dict[str, str]:
    return {"problem": problem.kind} | ({"topic": problem.topic} if problem.topic else {})
