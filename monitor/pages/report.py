"""A replay's result as one HTML file that needs no server and no network."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path

from markupsafe import Markup

from monitor.alerts.transition import incidents
from monitor.errors import MonitorError
from monitor.pages.figures import Window, longest_window
from monitor.pages.overview import Overview
from monitor.pages.render import POLICY, SCRIPTS, STYLES, ModelPage, render
from monitor.replay import Replayed


def _inline(names: tuple[str, ...]) -> tuple[Markup, str]:
    """The assets as one text, and the policy's name for exactly that text."""
    text = "\n".join((files("monitor.pages") / "assets" / name).read_text("utf-8") for name in names)
    return Markup(text), f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def write_report(path: Path, replayed: Replayed) -> None:
    overviews = [Overview.of(longest_window(snapshot)) for snapshot in replayed.snapshots]
    first = {overview.window.model.name: overview.window.name for overview in overviews}
    pages, anchors = [], {}
    for i, snapshot in enumerate(replayed.snapshots):
        name = snapshot.model.name
        own = incidents([transition for transition in replayed.transitions if transition.model == name])
        for j, window in enumerate(snapshot.model.windows):
            pages.append(ModelPage(Window(snapshot, window), replayed.details.get(name), own))
            anchors[name, window] = f"#model-{i}-{j}"
    (style, style_hash), (script, script_hash) = _inline(STYLES), _inline(SCRIPTS)
    page = render(
        "report.html",
        policy=f"{POLICY}; style-src {style_hash}; script-src {script_hash}",
        style=style,
        script=script,
        licence=_inline(("uplot/LICENSE",))[0],
        status=None,
        link=lambda name, window=None: anchors[name, window or first[name]],
        overviews=overviews,
        pages=pages,
        incidents=incidents(replayed.transitions),
        notes=replayed.notes,
    )
    try:
        path.write_bytes(page)
    except OSError as error:
        raise MonitorError(f"{path}: {error.strerror}. Check the path given to --report.") from error
