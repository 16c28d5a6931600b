"""An alert as it is told to the outside, in Alertmanager's own formats."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import quote

from monitor.alerts.transition import BUILT_IN, Transition
from monitor.state.codec import digest
from monitor.times import HOUR, iso

# Alertmanager resolves what it has not heard of for this long, so a restart must fit well within it.
LEASE = HOUR


@dataclass(frozen=True)
class Notice:
    transition: Transition
    labels: dict[str, str]  # The alert's identity.
    starts: int
    ends: int | None = None  # None: it fires.

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        return cls(Transition(**saved["transition"]), saved["labels"], saved["starts"], saved["ends"])

    @property
    def key(self) -> str:
        return digest(self.labels)

    def _common(self, url: str) -> dict[str, Any]:
        told = self.transition
        runbook = f"{url}/runbooks/{told.alert if told.alert in BUILT_IN else 'Threshold'}"
        return {
            "labels": self.labels,
            "annotations": {"summary": told.summary, "description": told.description, "runbook_url": runbook},
            "startsAt": iso(self.starts),
            "generatorURL": f"{url}/model?name={quote(told.model, safe='')}",
        }

    def for_alertmanager(self, url: str, now: int) -> dict[str, Any]:
        return self._common(url) | {"endsAt": iso(now + LEASE if self.ends is None else self.ends)}

    def for_webhook(self, url: str) -> dict[str, Any]:
        """One alert, as Alertmanager's webhook would send it, with `text` for chat services."""
        status, alert = "firing" if self.ends is None else "resolved", self._common(url)
        ends = "0001-01-01T00:00:00Z" if self.ends is None else iso(self.ends)
        told = self.transition
        words = f"[{status.upper()}] {told.alert}: {told.summary} {told.description}".strip()
        return {
            "version": "4",
            "status": status,
            "receiver": "model-monitor",
            "groupKey": self.key,
            "groupLabels": self.labels,
            "commonLabels": self.labels,
            "commonAnnotations": alert["annotations"],
            "externalURL": url,
            "truncatedAlerts": 0,
            "alerts": [
                alert | {"status": status, "endsAt": ends, "fingerprint": self.key, "figures": told.figures}
            ],
            "text": f"{html.escape(words, quote=False)}\n{alert['generatorURL']}",  # Slack reads <...>.
        }


def latest(notices: Sequence[Notice]) -> list[Notice]:
    """The last word on each alert."""
    return list({notice.key: notice for notice in notices}.values())
