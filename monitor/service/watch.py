"""The models with their clocks, and what is told of them. A single process has one; so has a cluster."""

from collections import deque
from collections.abc import Callable, Iterable

from monitor.alerts.gaps import GAP_ALERT, GapAlerts
from monitor.alerts.notifier import Notifier
from monitor.config.model import Model
from monitor.config.root import Config, Limits
from monitor.export.details import Details
from monitor.export.snapshot import Snapshot
from monitor.model import ModelPipeline
from monitor.pipeline import Pipeline
from monitor.service.showcase import Showcase
from monitor.sources.kafka.clock import UNKNOWN
from monitor.sources.kafka.wall import WallClock
from monitor.state.store import Shelf, Store

_IDLE_MODELS_A_TURN = 25


class Watch:
    def __init__(
        self,
        config: Config,
        store: Store,
        wall: WallClock,
        own_url: str,
        make: Callable[[Model, Limits, Shelf], ModelPipeline] = ModelPipeline,
        couriers_time: Callable[[], int] | None = None,
    ) -> None:
        self._wall, self._own_url, shelf = wall, own_url, store.shelf("service")
        self.pipeline = Pipeline(config, store, make)
        self.gaps, self.notifier = GapAlerts(shelf), Notifier(shelf, couriers_time or wall.now)
        self.clocks: dict[str, int | None] = {}  # Those of idle models are ahead of their pipelines'.
        self.touched: set[str] = set()  # Models that may look different from their last snapshots.
        # After a crash, these may stand behind what they have shown, until they have read it again.
        self.recounting: set[str] = set()
        self._passed: dict[str, int] = {}
        self._showcase = Showcase()
        self._apply(config)

    def reconfigure(self, config: Config) -> None:
        self.pipeline.reconfigure(config)
        self._apply(config)

    def _apply(self, config: Config) -> None:
        self._config, models = config, self.pipeline.models
        self.clocks = {name: model.clock for name, model in models.items()}
        self.touched, self._untold, self._rota = set(models), set(models), deque(models)
        self.gaps.firing = {name: began for name, began in self.gaps.firing.items() if name in models}
        self.notifier.note(retired := self.pipeline.take_retired())
        self.notifier.configure(config.alerting, config.alerting.external_url or self._own_url, models)
        for each in retired:
            self.notifier.tell(
                each.model, [t for t in self.notifier.told(each.model) if t.alert != each.alert]
            )

    def stale(self, name: str, now: int) -> bool:
        clock = self.clocks[name]
        return clock is None or name in self.recounting or abs(now - clock) > self._config.max_staleness

    def turn(self) -> set[str]:
        """Moving a clock has a cost, so among many idle models each waits its turn. These are next."""
        names = set()
        for _ in range(min(_IDLE_MODELS_A_TURN, len(self._rota))):
            names.add(self._rota[0])
            self._rota.rotate(-1)
        return names

    def advance(self, name: str, clock: int, passed: int, wanted: bool) -> None:
        """All that was written before the wall time `passed` has been read."""
        if clock == UNKNOWN:
            return
        model = self.pipeline.models[name]
        self.clocks[name] = clock = max(clock, self.clocks[name] or clock)
        if passed != UNKNOWN:
            self.recounting.discard(name)
        # Only at the end of a backlog does a model stand where its alerts are worth telling.
        level = passed > self._passed.get(name, UNKNOWN) and not self.stale(name, self._wall.now())
        overdue = model.clock is None or clock - model.clock > self._config.max_staleness / 4
        self._passed[name] = passed
        if wanted or overdue or (level and name in self._untold):
            self.notifier.note(model.advance(clock, passing=not level))
            self.touched.add(name)
            self._untold.add(name)
            if level:
                self._tell(model)

    def _tell(self, model: ModelPipeline) -> None:
        name, firing = model.config.name, list(model.firing.values())
        self._untold.discard(name)
        self.notifier.tell(name, [*firing, self.gaps.firing[name]] if name in self.gaps.firing else firing)

    def labels_lost(self, name: str, end: int) -> None:
        model = self.pipeline.models[name]
        start = UNKNOWN if model.clock is None else model.clock  # The gap has held the clock.
        model.labels_lost(start, max(start, end))

    def record_gap(self, topic: str, reason: str, story: str, names: list[str]) -> None:
        self.gaps.record(topic, reason, story, names, self._wall.now())
        self._tell_of_gaps(names)

    def expire_gaps(self) -> None:
        self.notifier.note(ended := self.gaps.expire(self._wall.now()))
        self._tell_of_gaps(each.model for each in ended)

    def _tell_of_gaps(self, names: Iterable[str]) -> None:
        """These are on wall time, and wait for no backlog."""
        for name in names:
            others = [told for told in self.notifier.told(name) if told.alert != GAP_ALERT.alert]
            self.notifier.tell(
                name, [*others, self.gaps.firing[name]] if name in self.gaps.firing else others
            )
            self.touched.add(name)

    def snapshots(self, now: int) -> tuple[Snapshot, ...]:
        models, touched, self.touched = self.pipeline.models, self.touched, set()
        stale = {name for name in models if self.stale(name, now)}
        return self._showcase.refresh(models, touched, stale, self.gaps.firing)

    def details(self, name: str) -> Details | None:
        self._showcase.prefer(name)
        shown = name in self.pipeline.models and not self.stale(name, self._wall.now())
        return self.pipeline.models[name].details() if shown else None

    def save(self) -> None:
        """Puts everything in the store. Once that is committed, the notifier may be released."""
        for part in (self.pipeline, self.gaps, self.notifier):
            part.save()
