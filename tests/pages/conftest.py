import threading
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.serving import make_server
from werkzeug.wrappers import Response

from tests.pages.scenes import Scene, simulated
from tests.support.needs import program

PREFIX = "/behind/a/proxy"


@pytest.fixture(scope="session")
def demo_scene():
    return simulated()


@pytest.fixture(scope="session")
def browser():
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def tab(browser):
    """The test fails on a script error, a breach of the policy, a dialog or a file that is not found."""
    with browser.new_context(viewport={"width": 1280, "height": 900}, timezone_id="Asia/Tokyo") as context:
        page = context.new_page()
        page.faults, page.requests = [], []
        page.on("pageerror", lambda error: page.faults.append(str(error)))
        page.on("console", lambda message: message.type == "error" and page.faults.append(message.text))
        page.on("dialog", lambda dialog: (page.faults.append("a dialog"), dialog.dismiss()))
        page.on("request", lambda request: page.requests.append(request.url))
        yield page
        assert not page.faults


@pytest.fixture
def serve():
    """`serve(scene)` gives the pages' address: under a path, where a link that is not relative fails."""
    with ExitStack() as stack:

        def start(scene: Scene):
            app = DispatcherMiddleware(Response(status=404), {PREFIX: scene.app})
            server = make_server("127.0.0.1", 0, app, threaded=True)
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            stack.callback(server.server_close)
            stack.callback(server.shutdown)
            return f"http://127.0.0.1:{server.port}{PREFIX}/"

        yield start
