"""Which model a request is about."""

from flask import abort, request

from monitor.export.snapshot import Snapshot
from monitor.service.status import Status


def why_no_models(status: Status) -> str:
    if not status.ready:
        return "The monitor is starting, and has not restored its state yet."
    return " ".join(
        ["The monitor has no figures to show.", *(problem.message for problem in status.problems)]
    )


def requested_model(status: Status) -> Snapshot:
    """The model of the request's `name`. Aborts unless it exists, and has the request's `window`."""
    name, window = request.args.get("name"), request.args.get("window")
    if name is None:
        abort(400, "Name a model: add ?name=NAME to the address.")
    snapshot = next((snapshot for snapshot in status.snapshots if snapshot.model.name == name), None)
    if snapshot is None:
        if any(model.name == name for model in status.config.models):
            abort(503, why_no_models(status))
        abort(404, "The config has no model of that name.")
    if window is not None and window not in snapshot.model.windows:
        abort(404, f"The model has no such window. It has: {', '.join(snapshot.model.windows)}.")
    return snapshot
