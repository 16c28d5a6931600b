"""The JSON under /api/v1/. A model's name goes in the query, where any text is safe."""

from typing import Any

from flask import Blueprint, abort, request
from werkzeug.exceptions import HTTPException

from monitor.export.details import Details
from monitor.pages.overview import fleet
from monitor.pages.query import requested_model, why_no_models
from monitor.service.status import Source, Status
from monitor.times import iso

Json = dict[str, Any]


def blueprint(source: Source) -> Blueprint:
    api = Blueprint("api", __name__, url_prefix="/api/v1")

    def with_models() -> Status:
        """An empty list would be taken to mean that all is well."""
        if not (status := source.status()).snapshots:
            abort(503, why_no_models(status))
        return status

    def requested_details() -> tuple[str, Details]:
        snapshot, wanted = requested_model(with_models()), request.args.get("window")
        if snapshot.stale:
            abort(503, "The monitor is behind, and withholds figures that would be out of date.")
        if (found := source.details(snapshot.model.name)) is None:
            abort(503, "The monitor is busy. Try again.")
        windows = {name: window for name, window in found["windows"].items() if wanted in (None, name)}
        return snapshot.model.name, Details(windows=windows, notes=found["notes"])

    @api.get("/")
    def index() -> Json:
        of_one = [f"{path}?name=NAME" for path in ("model", "diagnosis", "details")]
        return {"paths": ["models", "alerts", *of_one]}

    @api.get("/models")
    def models() -> Json:
        status = with_models()
        return {
            "time": iso(status.time),
            "problems": [problem.message for problem in status.problems],
            "models": [
                overview.to_json() for overview in fleet(status.snapshots, request.args.get("window"))
            ],
        }

    @api.get("/alerts")
    def alerts() -> Json:
        return {
            "alerts": [alert.to_json() for snapshot in with_models().snapshots for alert in snapshot.firing]
        }

    @api.get("/model")
    def model() -> Json:
        return requested_model(with_models()).to_json()

    @api.get("/diagnosis")
    def diagnosis() -> Json:
        name, found = requested_details()
        windows = {window: detail["diagnosis"] for window, detail in found["windows"].items()}
        return {"name": name, "windows": windows, "notes": found["notes"]}

    @api.get("/details")
    def details() -> Json:
        name, found = requested_details()
        return {"name": name, **found}

    @api.get("/<path:_>")
    def unknown(_: str) -> Json:
        abort(404, "There is no such path. /api/v1/ lists them.")

    @api.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> tuple[Json, int]:
        return {"error": error.description}, error.code or 500

    return api
