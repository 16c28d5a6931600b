import json

import pytest

from monitor import runbooks
from tests.pages.scenes import model, scene


def strict(reply):
    assert reply.status_code == 200
    return json.loads(reply.text, parse_constant=pytest.fail)


def test_the_list_agrees_with_the_series(demo_scene):
    listed = strict(demo_scene.get("/api/v1/models?window=1h"))["models"]
    assert [(m["name"], m["state"], m["metric"]["name"]) for m in listed] == [
        ("fraud", "alerting", "precision"),
        ("ticket-routing", "healthy", "accuracy"),
        ("power-demand", "healthy", "mae"),
    ]
    for entry in listed:
        series, metric = (
            strict(demo_scene.get(f"/api/v1/model?name={entry['name']}"))["series"],
            entry["metric"],
        )
        assert {"labels": {"window": "1h"}, "value": metric["value"]} in series[f"model_{metric['name']}"]
        assert metric["lower"] < metric["value"] < metric["upper"]
        assert all(outcome["lower"] < outcome["value"] < outcome["upper"] for outcome in entry["outcomes"])


def test_alerts_diagnosis_and_details(demo_scene):
    alerts = strict(demo_scene.get("/api/v1/alerts"))["alerts"]
    assert {alert["model"] for alert in alerts} == {"fraud"}
    assert {"PrecisionFloor", "ModelDrift"} <= {alert["alert"] for alert in alerts}
    diagnosis = strict(demo_scene.get("/api/v1/diagnosis?name=fraud&window=5m"))["windows"]
    details = strict(demo_scene.get("/api/v1/details?name=fraud"))["windows"]
    assert details.keys() == {"5m", "1h"}
    assert diagnosis == {"5m": details["5m"]["diagnosis"]}
    assert "v8" in diagnosis["5m"][0]["text"]


@pytest.mark.parametrize(
    ("path", "state", "code", "message"),
    [
        ("model", {}, 400, "name=NAME"),
        ("model?name=other", {}, 404, "no model of that name"),
        ("details?name=m&window=2h", {}, 404, "It has: 1h"),
        ("modles", {}, 404, "no such path"),
        ("alerts", {"ready": False, "snapshots": ()}, 503, "starting"),
        ("details?name=m", {"stale": True}, 503, "behind"),
    ],
)
def test_a_refusal_is_json_that_says_why(path, state, code, message):
    reply = scene(model(), **state).get(f"/api/v1/{path}")
    assert reply.status_code == code
    assert message in reply.json["error"]


def test_nothing_can_be_written_and_every_reply_has_the_policy():
    shown = scene(model())
    for path in ("/", "/model?name=m", "/model?name=x", "/runbooks/X", "/api/v1/models", "/assets/pages.js"):
        with shown.get(path) as reply:
            assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
        assert shown.app.test_client().post(path).status_code == 405


def test_every_runbook_is_served():
    shown = scene(model())
    pages = {shown.get(f"/runbooks/{name}").text.partition("<article")[2] for name in runbooks.names()}
    assert len(pages) == len(runbooks.names())
    assert all("<h2>Mitigation</h2>" in page for page in pages)
