"""All the models of a config, in one store. `run`, `replay` and `demo` drive this."""

from collections.abc import Callable

from monitor.alerts.roster import Roster
from monitor.alerts.transition import Transition
from monitor.config.model import Model
from monitor.config.root import Config, Limits
from monitor.model import ModelPipeline
from monitor.state.store import Shelf, Store

_ROWS, _ROWS_A_MODEL = 1_000_000, 400_000  # That may wait in memory to be summed.


class Pipeline:
    def __init__(
        self,
        config: Config,
        store: Store,
        make: Callable[[Model, Limits, Shelf], ModelPipeline] = ModelPipeline,
    ) -> None:
        self._make = make
        self._shelf = store.shelf("models")
        self._limits = config.limits
        self._retired: list[Transition] = []
        self.models: dict[str, ModelPipeline] = {}
        self.reconfigure(config)

    def reconfigure(self, config: Config) -> None:
        """Unchanged models keep their object. The others are built again from what they have saved."""
        self.save()
        kept = self.models if config.limits == self._limits else {}
        self.models, self._limits = {}, config.limits
        for model in config.models:
            if model.name in kept and kept[model.name].config == model:
                self.models[model.name] = kept[model.name]
            else:
                self.models[model.name] = new = self._make(
                    model, config.limits, self._shelf.shelf(model.name)
                )
                self._retired += new.roster.retired
        for each in self.models.values():
            each.patience = min(_ROWS_A_MODEL, _ROWS // len(self.models))
        for name in set(self._shelf.get("names") or ()) - self.models.keys():
            saved = self._shelf.shelf(name).get("model") or {}
            roster = Roster(saved.get("firing"))
            roster.retire(keep=(), time=saved.get("clock"))
            self._retired += roster.retired
            self._shelf.shelf(name).clear()
        self._shelf.put("names", list(self.models))

    def take_retired(self) -> list[Transition]:
        """The resolutions of alerts that a change of config has removed."""
        retired, self._retired = self._retired, []
        return retired

    def save(self) -> None:
        """Puts everything in the store, for the driver to commit with its offsets."""
        for model in self.models.values():
            model.save()
