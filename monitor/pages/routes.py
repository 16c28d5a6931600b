"""The pages' addresses. Every link between them is relative, so a proxy may put them under any path."""

from typing import Any
from urllib.parse import urlencode

from flask import Blueprint, Response, request
from markdown_it import MarkdownIt
from markupsafe import Markup
from werkzeug.exceptions import HTTPException

from monitor import runbooks
from monitor.pages import api
from monitor.pages.figures import choose_window
from monitor.pages.overview import fleet
from monitor.pages.query import requested_model, why_no_models
from monitor.pages.render import POLICY, ModelPage, render
from monitor.service.status import Source, Status

_OWN = "; ".join(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect"))
HEADERS = {
    "Content-Security-Policy": f"{POLICY}; {_OWN}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def _link(name: str, window: str | None = None) -> str:
    return f"model?{urlencode({'name': name} | ({'window': window} if window else {}))}"


def _page(template: str, status: Status, code: int = 200, **values: Any) -> Response:
    root = "../" * (request.path.count("/") - 1) or "./"
    return Response(
        render(template, status=status, root=root, link=_link, **values), code, mimetype="text/html"
    )


def blueprint(source: Source) -> Blueprint:
    pages = Blueprint("pages", __name__, static_folder="assets")
    pages.register_blueprint(api.blueprint(source))

    @pages.get("/")
    def front() -> Response:
        status, window = source.status(), request.args.get("window")
        overviews, why_not = fleet(status.snapshots, window), why_no_models(status)
        return _page("fleet.html", status, overviews=overviews, chosen=window, why_not=why_not)

    @pages.get("/model")
    def model() -> Response:
        snapshot = requested_model(status := source.status())
        window = choose_window(snapshot, request.args.get("window"))
        details = None if snapshot.stale else source.details(snapshot.model.name)
        incidents = [(alert, None) for alert in snapshot.firing]
        return _page("model.html", status, page=ModelPage(window, details, incidents, status))

    @pages.get("/runbooks/<alert>")
    def runbook(alert: str) -> Response:
        text = Markup(MarkdownIt("commonmark", {"html": False}).render(runbooks.text(alert)))
        return _page("runbook.html", source.status(), alert=alert, text=text)

    @pages.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        return _page("refusal.html", source.status(), error.code or 500, error=error)

    @pages.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    return pages
