"""Asks Prometheus what Grafana would ask it for a dashboard."""

import json
import re
import time
from urllib.parse import urlencode

from tests.support.local import get

_VARIABLE = re.compile(r"\$\{(\w+)(?::(\w+))?\}|\$([a-z_]\w*)")
ALL = object()


def panels(dashboard):
    return [p for top in dashboard["panels"] for p in (top, *top.get("panels", ())) if p["type"] != "row"]


class Viewer:
    """A dashboard, opened at `now`. A variable that is not given takes its default, or its first option."""

    def __init__(self, prometheus, text, now=None, span=60, **chosen):
        self.url, self.dashboard = prometheus.url, json.loads(text)
        self.range = {"start": (now := now or time.time()) - span, "end": now}
        self.values, self.options = {}, {}
        for variable in self.dashboard["templating"]["list"][1:]:
            name, default = variable["name"], variable.get("current", {}).get("value")
            selector, label = re.fullmatch(
                r"label_values\((.+), (\w+)\)", variable["query"]["query"]
            ).groups()
            options = self._ask(f"label/{label}/values", **{"match[]": self.filled(selector)}, **self.range)
            assert options, f"the variable {name} has no option"
            usual = ALL if default == "$__all" else default if default in options else options[0]
            self.options[name], self.values[name] = options, chosen.get(name, usual)

    def _ask(self, path, **parameters):
        return json.loads(get(f"{self.url}/api/v1/{path}?{urlencode(parameters)}"))["data"]

    def filled(self, expr, **local):
        def value(found):
            if found[3] == "__rate_interval":
                return "2m"
            assert found[2] == "regex", f"{found[0]} would not be escaped"
            given = (self.values | local)[found[1]]
            return ".*" if given is ALL else re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", given)

        return _VARIABLE.sub(value, expr)

    def answer(self, target, **local):
        """Labels and values for each series. An instant query has one value."""
        query = self.filled(target["expr"], **local)
        if target.get("instant"):
            found = self._ask("query", query=query, time=self.range["end"])["result"]
            return [(row["metric"], [float(row["value"][1])]) for row in found]
        found = self._ask(
            "query_range", query=query, step=(self.range["end"] - self.range["start"]) / 30, **self.range
        )
        return [(row["metric"], [float(value) for _, value in row["values"]]) for row in found["result"]]

    def panel(self, title):
        return next(panel for panel in panels(self.dashboard) if panel["title"] == title)

    def answers(self):
        """A name, the query and its answer for every query of every panel, repeated ones too."""
        for panel in panels(self.dashboard):
            repeat = panel.get("repeat")
            for local in [{repeat: option} for option in self.options[repeat]] if repeat else [{}]:
                for target in panel["targets"]:
                    yield (
                        f"{panel['title']} #{target['refId']} {local or ''}",
                        target,
                        self.answer(target, **local),
                    )
