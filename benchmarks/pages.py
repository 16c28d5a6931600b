"""How long pages take to load in Chromium with many models, and how long `monitor --help` takes.

python -m benchmarks.pages [--models 200]
"""

import argparse
import resource
import shutil
import statistics
import subprocess
import sys
import threading
import time

import yaml
from playwright.sync_api import sync_playwright
from waitress import create_server

from monitor.demo.config import CONFIG
from monitor.demo.traffic import Traffic
from tests.core.driver import Driver
from tests.pages.scenes import NOW, Scene, play

RUNS = 5
PATHS = ("", "model?name=fraud-0", "api/v1/models")
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"


def many_models(count):
    """Copies of the demo's three models, on its traffic. The copies of `fraud` are alerting."""
    kinds = yaml.safe_load(CONFIG.read_bytes())["models"]
    copies = [kinds[i % 3] | {"name": f"{kinds[i % 3]['name']}-{i}"} for i in range(count)]
    driver = Driver(*(copy | {"drift": copy["drift"] | {"baseline": "5m"}} for copy in copies))
    traffic = Traffic(Driver(*kinds).config.models, NOW - 900)
    traffic.release = NOW - 120
    for end in (NOW - 450, NOW - 120, NOW):
        play(driver, traffic, end)
    scene = Scene(driver)
    status = scene.status()  # The service makes this ahead of any request.
    scene.status = lambda: status
    return scene


def load(browser, url):
    """Seconds until a new tab has painted the page with its charts; and CPU seconds, of server and tab."""
    with browser.new_context() as context:
        tab = context.new_page()
        meter, before = context.new_cdp_session(tab), time.process_time()
        meter.send("Performance.enable")
        assert tab.goto(url).ok
        seconds = tab.evaluate(PAINTED) / 1000
        used = {metric["name"]: metric["value"] for metric in meter.send("Performance.getMetrics")["metrics"]}
        return seconds, time.process_time() - before + used["ProcessTime"]


def ask_for_help():
    def spent():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), usage.ru_utime + usage.ru_stime

    before = spent()
    subprocess.run([sys.executable, "-m", "monitor", "--help"], check=True, capture_output=True)
    return tuple(now - then for now, then in zip(spent(), before, strict=True))


def report(name, runs):
    wall, cpu = zip(*runs, strict=True)
    print(f"{name:24}{statistics.median(wall):8.2f}{max(wall):8.2f}{statistics.median(cpu):12.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=200)
    server = create_server(many_models(parser.parse_args().models).app, host="127.0.0.1", port=0)
    threading.Thread(target=server.run, daemon=True).start()
    print(f"{'seconds':24}{'median':>8}{'worst':>8}{'CPU':>12}")
    report("monitor --help", [ask_for_help() for _ in range(RUNS)])
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for path in PATHS:
            url = f"http://127.0.0.1:{server.effective_port}/{path}"
            report(f"/{path}", [load(browser, url) for _ in range(RUNS)])


if __name__ == "__main__":
    main()
