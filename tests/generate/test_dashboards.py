"""Dashboards on a real Prometheus that holds replayed models, exported by one member and then another."""

import json
import re
import subprocess
import time
from collections import defaultdict
from itertools import combinations

import pytest
from pytest import approx

from monitor.config.load import parse_config
from monitor.export.text import render
from monitor.generate.dashboards import dashboard_files
from monitor.generate.dashboards.state import model_state
from monitor.replay import replay
from tests.support.grafana import Viewer, panels
from tests.support.needs import program
from tests.support.prometheus import Prometheus

ODD = "a\"b\\c '$window' {x} [[y]] .*|(+)/ é"
NEIGHBOUR = ODD.replace(".*", "zzz")  # ODD would match it, if it were taken for a pattern.
HOUR, DAY = 3600, 86400
END = 1_780_012_800  # A midnight.
NOW = int(time.time()) // 60 * 60 - 3 * HOUR
FILES = dashboard_files(None)


def model(name, labels, **more):
    outcomes = [
        {"name": ODD, "unit": ODD, "value": "CASE WHEN prediction = label THEN 2 ELSE 0 END"},
        {"name": "fees", "unit": "USD", "value": 1},
    ]
    topics = {"predictions": {"topic": "predictions"}, "labels": {"topic": labels}}
    return {"name": name, "task": "binary", "windows": ["24h"], "outcomes": outcomes} | topics | more


CONFIG = parse_config(
    {
        "models": [
            model(
                ODD,
                "all",
                segments=[ODD[:5]],
                predictions={"topic": "predictions", "fields": {ODD[:5]: "tag"}},
            ),
            model(NEIGHBOUR, "some"),
            model(
                "weekly",
                "all",
                windows=["2d", "3d"],
                alerts=[{"name": "Low", "metric": "precision", "below": 0.9}],
            ),
            model("unlabelled", "old"),
            model("back`tick", "all"),
        ]
    }
)


def exposition(folder):
    """A prediction every 10 minutes, of which three in four are right."""
    times = list(enumerate(range(END - 4 * DAY + 1, END, 600)))
    labels = [{"id": i, "label": int(i % 4 > 0), "timestamp": at} for i, at in times]
    topics = {
        "predictions": [
            {"id": i, "score": 0.9 if i % 3 else 0.6, "timestamp": at, "tag": ODD} for i, at in times
        ],
        "all": labels,
        "some": labels[::3],
        "old": labels[:100],
    }
    for topic, events in topics.items():
        (folder / f"{topic}.jsonl").write_text("".join(f"{json.dumps(event)}\n" for event in events))
    replayed = replay(CONFIG, [(topic, folder / f"{topic}.jsonl") for topic in topics], END * 10**6)
    return render(replayed.snapshots, 10**6).decode()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """With no marks of staleness, both members' series are there for five minutes after the handover."""
    folder = tmp_path_factory.mktemp("dashboards")
    lines = [line for line in exposition(folder).splitlines() if not line.startswith("#")]
    lines.append('monitor_build_info{version="1"} 1')
    samples = []
    for minute in range(-10, 1):
        for line in lines:
            name, _, rest = line.partition("{")
            samples.append(f'{name}{{job="prod",instance="{"ab"[minute > -4]}",{rest} {NOW + 60 * minute}')
            if name in ("model_accuracy", "model_outcome_per_day"):
                samples.append(f'{name}{{job="staging",{rest.rpartition(" ")[0]} 1e9 {NOW + 60 * minute}')
    (folder / "samples").write_text("\n".join([*samples, "# EOF\n"]))
    command = [
        program("promtool"),
        "tsdb",
        "create-blocks-from",
        "openmetrics",
        folder / "samples",
        folder / "data",
    ]
    subprocess.run(command, check=True, capture_output=True)
    with Prometheus(folder, config={"global": {}}) as prometheus:
        yield prometheus


def view(server, name, **chosen):
    return Viewer(server, FILES[f"{name}.json"], NOW, span=540, **chosen)


def answer(viewer, title, column=0):
    return viewer.answer(viewer.panel(title)["targets"][column])


@pytest.mark.parametrize("name", ["fleet", "business", "model-binary"])
def test_a_handover_splits_no_line_and_a_name_is_no_pattern(server, name):
    answers = [found for found in view(server, name, model=ODD).answers() if found[2]]
    assert len(answers) > 10
    for query, target, rows in answers:
        assert {labels.get("model", ODD) for labels, _ in rows} == {ODD}, query
        assert all(value < 1e9 for _, values in rows for value in values), query
        assert not any("instance" in labels for labels, _ in rows), query
        if legend := target["legendFormat"]:
            names = [tuple(labels[key] for key in re.findall(r"\{\{(\w+)\}\}", legend)) for labels, _ in rows]
            assert len(set(names)) == len(names), query


def test_odd_names_can_be_chosen_and_a_backtick_cannot(server):
    viewer = view(server, "model-binary", model=ODD, segment=ODD[:5])
    assert set(viewer.options["model"]) == {ODD, NEIGHBOUR, "weekly", "unlabelled"}
    ((labels, values),) = answer(viewer, "accuracy by $segment")
    assert labels["value"] == ODD and values == [0.75] * 31
    ((labels, values),) = viewer.answer(viewer.panel("$outcome, each day")["targets"][0], outcome=ODD)
    assert labels["unit"] == ODD and values == [2 * 108] * 31


def test_a_figure_is_projected_only_where_labels_are_partial(server):
    tiles = {
        (row["model"], row["outcome"]): (row["basis"], value)
        for row, (value,) in answer(view(server, "business"), "Each day")
    }
    assert tiles[ODD, ODD] == ("measured", 216) and tiles["back`tick", ODD] == ("measured", 216)
    assert tiles[NEIGHBOUR, ODD] == ("projected", approx(216))
    assert tiles[NEIGHBOUR, "fees"] == tiles["unlabelled", "fees"] == ("measured", 144)
    assert ("unlabelled", ODD) not in tiles  # Its sum is 0, and its worth is not known.
    coverage = answer(view(server, "business", model=NEIGHBOUR), "Cases whose real result is known")
    assert coverage[0][1] == [approx(1 / 3)]


def test_a_model_that_lacks_the_window_shows_its_own(server):
    windows = defaultdict(set)
    for labels, _ in answer(view(server, "business"), "Each day"):
        windows[labels["model"]].add(labels["window"])
    assert windows["weekly"] == {"2d"} and windows[ODD] == {"24h"}
    chosen = answer(view(server, "business", model="weekly", window="3d"), "Each day")
    assert {labels["window"] for labels, _ in chosen} == {"3d"}


def test_the_state_says_why_panels_are_empty(server):
    rows = answer(view(server, "fleet"), "State")
    states = {labels["model"]: model_state()[1][int(values[-1])][0] for labels, values in rows}
    assert (states["weekly"], states[ODD]) == ("Critical alert", "Learning its baseline")
    assert states["unlabelled"] in ("Waiting for labels", "Alert")


@pytest.mark.parametrize("name", FILES)
def test_each_panel_explains_itself_and_has_a_place_of_its_own(name):
    dashboard = json.loads(FILES[name])
    every = panels(dashboard)
    assert all(panel["description"] and panel["fieldConfig"]["defaults"]["noValue"] for panel in every)
    assert {part["datasource"]["uid"] for panel in every for part in (panel, *panel["targets"])} == {
        "${datasource}"
    }
    assert len({panel["id"] for panel in every}) == len(every)

    def cells(panel):
        x, y, width, height = (panel["gridPos"][key] for key in "xywh")
        assert x + width <= 24, panel["title"]
        return {(i, j) for i in range(x, x + width) for j in range(y, y + height)}

    assert not any(cells(one) & cells(other) for one, other in combinations(dashboard["panels"], 2))


def test_the_business_dashboard_has_no_jargon():
    texts = [
        (p["title"], p["description"], p["fieldConfig"]["defaults"]["noValue"], p.get("transformations"))
        for p in panels(json.loads(FILES["business.json"]))
    ]
    assert not re.findall(
        r"(?i)\b(?:label\w*|prediction\w*|baseline|drift|metric|coverage|pairs?)\b", str(texts)
    )


def test_no_text_of_the_config_is_written_into_a_dashboard():
    assert not any("weekly" in text or "[[y]]" in text for text in dashboard_files(CONFIG).values())


def test_metrics_that_are_withheld_get_no_panel():
    censored = model("m", "l") | {"labels": {"topic": "l", "observed_when": "prediction = 0"}}
    text = dashboard_files(parse_config({"models": [censored]}))["model-binary.json"]
    titles = {panel["title"] for panel in panels(json.loads(text))}
    assert "false_omission_rate" in titles and not titles & {"recall", "auroc", "accuracy"}
