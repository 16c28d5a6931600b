"""Keeps what the outside has been told in step with what fires.

Nothing leaves before it is in a checkpoint: `tell`, `save`, commit the store, then `release`.
"""

import logging
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from monitor.alerts.courier import Courier, Route, TargetStatus
from monitor.alerts.notice import Notice
from monitor.alerts.transition import Transition
from monitor.config.alerting import Alerting, Target
from monitor.config.secrets import SecretFile
from monitor.state.codec import digest
from monitor.state.store import Shelf

log = logging.getLogger(__name__)


def _identity(kind: str, target: Target) -> str:
    url = target.url
    return digest([kind, str(url.file) if isinstance(url, SecretFile) else url.get_secret_value()])


class Notifier:
    def __init__(self, shelf: Shelf, now: Callable[[], int]) -> None:
        self._shelf, self._now = shelf, now
        saved = shelf.get("notifier") or {}
        self._told: dict[str, dict[str, Notice]] = {}  # What fires, by model and alert.
        for notice in map(Notice.restore, saved.get("told", ())):
            self._told.setdefault(notice.transition.model, {})[notice.transition.alert] = notice
        self._saved_couriers = saved.get("couriers", {})
        self._couriers: dict[str, Courier] = {}
        self._labels: dict[str, str] = {}
        self._endings: dict[tuple[str, str], Transition] = {}
        self._news: list[Notice] = []

    @property
    def urgent(self) -> bool:
        """News waits for a checkpoint, or a delivery is not yet in one."""
        return bool(self._news) or any(courier.unsaved for courier in self._couriers.values())

    def configure(self, alerting: Alerting, external_url: str, models: Collection[str]) -> None:
        before, self._couriers, self._labels = self._couriers, {}, alerting.labels
        for kind in ("alertmanagers", "webhooks"):
            for i, target in enumerate(getattr(alerting, kind)):
                key, route = _identity(kind, target), Route(f"{kind}[{i}]", target, alerting, external_url)
                if key not in self._couriers:
                    saved = self._saved_couriers.pop(key, None)
                    courier = before.pop(key, None) or Courier(route, kind == "webhooks", self._now, saved)
                    self._couriers[key], courier.route = courier, route
        for courier in before.values():
            courier.close()
        self._saved_couriers = {}
        for model in list(self._told):
            self.tell(model, self.told(model) if model in models else ())

    def told(self, model: str) -> list[Transition]:
        return [notice.transition for notice in self._told.get(model, {}).values()]

    def note(self, transitions: Iterable[Transition]) -> None:
        """Keeps the words with which alerts ended, in case they are to be told."""
        for each in transitions:
            if each.state == "resolved" and each.alert in self._told.get(each.model, ()):
                self._endings[each.model, each.alert] = each

    def tell(self, model: str, firing: Iterable[Transition]) -> None:
        """These, and no others, fire for this model."""
        before, told = self._told.pop(model, {}), {}
        for each in firing:
            labels = self._labels | {"alertname": each.alert, "model": model, "severity": each.severity}
            if each.alert in before and before[each.alert].labels == labels:
                told[each.alert] = replace(before.pop(each.alert), transition=each)
                self._endings.pop((model, each.alert), None)
            else:
                told[each.alert] = Notice(each, labels, min(each.time, self._now()))
                self._announce(told[each.alert])
        for alert, notice in before.items():
            plain = replace(notice.transition, state="resolved", description="", figures={})
            ending = self._endings.pop((model, alert), replace(plain, summary=f"{model}: {alert} has ended."))
            self._announce(replace(notice, transition=ending, ends=max(self._now(), notice.starts)))
        if told:
            self._told[model] = told

    def _announce(self, notice: Notice) -> None:
        self._news.append(notice)
        told = notice.transition
        fields = {"model": told.model, "alert": told.alert, "state": told.state}
        log.log(logging.INFO if notice.ends else logging.WARNING, told.summary, extra={"fields": fields})

    def _firing(self) -> list[Notice]:
        return [notice for told in self._told.values() for notice in told.values()]

    def _news_for(self, courier: Courier) -> list[Notice]:
        return self._firing() if courier.new else self._news

    def save(self) -> None:
        couriers = {key: courier.to_save(self._news_for(courier)) for key, courier in self._couriers.items()}
        self._shelf.put("notifier", {"told": self._firing(), "couriers": couriers})

    def release(self) -> None:
        for courier in self._couriers.values():
            courier.give(self._news_for(courier), self._firing())
            courier.new = False
        self._news = []

    def targets(self) -> tuple[TargetStatus, ...]:
        return tuple(courier.status() for courier in self._couriers.values())

    def close(self, seconds: float = 2) -> None:
        deadline = time.monotonic() + seconds
        for courier in self._couriers.values():
            courier.close()
        for courier in self._couriers.values():
            courier.join(max(0.0, deadline - time.monotonic()))
