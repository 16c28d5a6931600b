"""The addresses of the pages."""

from typing import Protocol

from flask import Blueprint

from monitor.export.details import Details
from monitor.service.status import Status


class Source(Protocol):
    def status(self) -> Status: ...
    def details(self, name: str) -> Details | None: ...


def blueprint(source: Source) -> Blueprint:
    pages = Blueprint("pages", __name__)

    @pages.get("/api/v1/alerts")
    def alerts() -> dict[str, object]:
        return {"alerts": [alert.to_json() for s in source.status().snapshots for alert in s.firing]}

    return pages
