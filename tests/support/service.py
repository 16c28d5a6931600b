"""`monitor run` as a process."""

import os
import sys

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.local import Process, free_port, get


class Series(dict):
    """Parsed /metrics: values by name and frozenset of label pairs."""

    def __init__(self, text):
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        super().__init__({(s.name, frozenset(s.labels.items())): s.value for s in samples})

    def total(self, name, /, **labels):
        """The sum of the series that have these labels; None if there is none."""
        found = [value for (n, own), value in self.items() if n == name and own >= labels.items()]
        return sum(found) if found else None


class Monitor(Process):
    """`config` is the config as a dict; it gets a state directory in `folder`, and a port of its own."""

    def __init__(self, folder, config, env=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self.config_path, self.state_dir = folder / "monitor.yaml", folder / "state"
        self.configure(config)
        command = [sys.executable, "-m", "monitor", "run", "--config", self.config_path]
        super().__init__(command, folder / "monitor.log", os.environ | (env or {}))

    def configure(self, config):
        """Replaces the config file in one step."""
        draft = self.config_path.with_suffix(".draft")
        draft.write_text(yaml.safe_dump({"listen": self.address, "state_dir": str(self.state_dir)} | config))
        draft.replace(self.config_path)

    def get(self, path):
        return get(self.url + path)

    def ready(self):
        self.wait_until(lambda: self.get("/-/ready"))
        return self

    def series(self):
        return Series(self.get("/metrics"))

    def value(self, name, /, **labels):
        return self.series().total(name, **labels)

    def wait_for(self, name, value, /, seconds=60, **labels):
        """Until the series with these labels add up to `value`; None waits for them to be absent."""

        def reached():
            found = self.value(name, **labels)
            assert found == value, f"{name}{labels} is {found}, not {value}"
            return True

        self.wait_until(reached, seconds)
