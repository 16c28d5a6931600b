"""Real Prometheus and Alertmanager, and something for them to call."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

import yaml

from tests.support.local import Process, free_port, get
from tests.support.needs import program


class _Server(Process):
    """`config` is a dict, or the path of a file."""

    def __init__(self, name, folder, config, *flags):
        folder.mkdir(parents=True, exist_ok=True)
        if isinstance(config, dict):
            (folder / "config.yml").write_text(yaml.safe_dump(config))
            config = folder / "config.yml"
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        command = [program(name), f"--config.file={config}", f"--web.listen-address={self.address}", *flags]
        super().__init__(command, folder / "log")

    def start(self):
        super().start()
        self.wait_until(lambda: get(f"{self.url}/-/ready"))
        return self


class Prometheus(_Server):
    """Scrapes each HOST:PORT of `targets` every second, as the job `model-monitor`."""

    def __init__(self, folder, targets=(), rule_files=(), config=None):
        config = config or {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(path) for path in rule_files],
            "scrape_configs": [{"job_name": "model-monitor", "static_configs": [{"targets": list(targets)}]}],
        }
        super().__init__("prometheus", folder, config, f"--storage.tsdb.path={folder}/data")

    def query(self, promql):
        """An instant query's answer, as pairs of labels and a number."""
        result = json.loads(get(f"{self.url}/api/v1/query?{urlencode({'query': promql})}"))["data"]["result"]
        return [(row["metric"], float(row["value"][1])) for row in result]


class Alertmanager(_Server):
    """Sends every alert on to the URL `receiver` without delay."""

    def __init__(self, folder, receiver=None, config=None):
        config = config or {
            "route": {"receiver": "tests", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"},
            "receivers": [{"name": "tests", "webhook_configs": [{"url": receiver}] if receiver else []}],
        }
        flags = [f"--storage.path={folder}/data", "--cluster.listen-address="]
        super().__init__("prometheus-alertmanager", folder, config, *flags)

    def alerts(self):
        return json.loads(get(f"{self.url}/api/v2/alerts"))


def promtool_complaints(exposition):
    """What `promtool check metrics` holds against the text; empty if it is clean."""
    done = subprocess.run(
        [program("promtool"), "check", "metrics"], input=exposition.encode(), capture_output=True
    )
    return (done.stdout + done.stderr).decode() or ("failed" if done.returncode else "")


class Receiver(ThreadingHTTPServer):
    """Takes POSTs of JSON. Set `status` to refuse them, and clear `answering` to leave them hanging."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status = 200
        self.answering = threading.Event()
        self.answering.set()
        self.requests = []  # Path and headers of every attempt.
        self.bodies = []  # Of those that it accepted.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that has given up is no news."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers))
        self.server.answering.wait()
        if (status := self.server.status) == 200:
            self.server.bodies.append(body)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass
