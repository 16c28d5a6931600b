"""Nothing is empty without its reason, and no figure is shown that would mislead."""

import html
import json
import re

import pytest

from monitor.errors import MonitorError
from monitor.pages.report import write_report
from monitor.service.status import Problem, TopicStatus
from tests.pages.scenes import NOW, model, scene

SAVED = [{"name": "saved", "unit": "dollars", "value": "10 * label"}]


def events(count=50, age=60, **fields):
    return [{"id": i, "timestamp": NOW - age, "score": 0.9, "label": 1, **fields} for i in range(count)]


def text_of(shown, path="/model?name=m", code=200):
    reply = shown.get(path)
    assert reply.status_code == code
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", reply.text)).split())


def topics(**fields):
    return {"topics": dict.fromkeys("pl", TopicStatus(**{"partitions": 1} | fields))}


# fmt: off
CASES = {
    "p does not exist": (model(), [], [], topics(partitions=0)),
    "nothing has been read from p": (model(), [], [], topics()),
    "Check predictions.where": (model(), [], [], topics(records=9, unrouted={"filtered": 9})),
    "records on p cannot be decoded": (model(), [], [], topics(records=9, rejected={"not_json": 9})),
    "Kafka is away": (model(), [], [], {"problems": (Problem("broker", "Kafka is away."),)}),
    "50 predictions read and none accepted; 50 invalid": (model(), events(score="high"), [], {}),
    "nothing has been read from l": (model(), events(), [], topics()),
    "Check the paths under labels.fields": (model(), events(), events(label="maybe"), {}),
    "1 label found no prediction with the same id": (model(), events(), events(1, id="x"), {}),
    "counts only after labels.wait, which is 7 days": (model(labels={"default": 0}), events(), [], {}),
    "The 24h window has some": (model(windows=["1h", "24h"]), events(age=7200), events(age=7200), {}),
    "the accepted ones are older": (model(), events(age=7200), events(age=7200), {}),
    "The monitor is behind": (model(), events(), events(), {"stale": True}),
    "Only one class occurs": (model(), events(), events(), {}),
    "The predictions have no score": (model(), events(score=None, prediction=1), events(), {}),
    "truth of some predictions is never seen": (
        model(labels={"observed_when": "prediction = 0"}), events(), events(), {}),
    "No pair has a weight": (model(labels={"weight": "w"}), events(), events(), {}),
    "The labels do not vary": (model(task="regression"), events(prediction=2), events(), {}),
    "gives this model no outcomes": (model(), events(), events(), {}),
    "Its formula has no value for any event": (
        model(outcomes=[SAVED[0] | {"value": "amont"}]), events(), events(), {}),
    "$500 so far No figure a day until the window is full": (model(outcomes=SAVED), events(), events(), {}),
    "the config has drift: false": (model(drift=False), events(), events(), {}),
    "no baseline to compare with yet": (model(), events(), events(), {}),
    "the config names no segments": (model(), events(), events(), {}),
}
# fmt: on


@pytest.mark.parametrize("reason", CASES)
def test_a_page_gives_the_reason(reason, tmp_path):
    config, predictions, labels, status = CASES[reason]
    shown = scene(config, predictions, labels, **status)
    assert reason in text_of(shown, "/model?name=m&window=1h")
    assert "Healthy" not in text_of(shown, "/")
    write_report(tmp_path / "report.html", shown.replayed())


def worth(labelled, value="10 * label"):
    """Of 100 predictions in a full window of an hour."""
    old = events(1, age=7200, id="old")
    shown = scene(model(outcomes=[SAVED[0] | {"value": value}]), old + events(100), old + events(labelled))
    [outcome] = shown.get("/api/v1/models").json["models"][0]["outcomes"]
    return outcome, text_of(shown, "/"), text_of(shown)


def test_with_partial_labels_the_projection_leads_and_names_the_coverage():
    outcome, *pages = worth(labelled=25)
    assert (outcome["figure"], outcome["value"]) == ("projected_per_day", pytest.approx(24_000))
    for page in pages:
        assert "$24,000 a day" in page
        assert "Projected from the 25% of predictions that have a label" in page
    assert "Labelled only $6,000 a day" in pages[1]


@pytest.mark.parametrize(("labelled", "value"), [(100, "10 * label"), (25, "10")])
def test_nothing_is_projected_where_every_prediction_counts(labelled, value):
    outcome, *pages = worth(labelled, value)
    assert (outcome["figure"], outcome["value"]) == ("per_day", pytest.approx(24_000))
    assert not any("Projected" in page for page in pages)


def test_when_labels_stop_the_model_is_not_said_to_be_worth_nothing():
    outcome, *pages = worth(labelled=0)
    assert outcome["value"] is None
    for page in pages:
        assert "No labelled predictions in the last 1h" in page
        assert "$0" not in page


def test_the_first_window_shown_is_the_day_unless_it_has_too_little():
    def chosen(age):
        shown = scene(model(windows=["1h", "24h", "7d"]), events(age=age), events(age=age))
        return shown.get("/api/v1/models").json["models"][0]["window"]

    assert (chosen(60), chosen(200_000)) == ("24h", "7d")


def test_a_stretch_that_has_only_begun_is_not_drawn():
    sent = [{"id": i, "timestamp": NOW - 3600 + i, "score": 0.9, "label": 1} for i in range(3600)]
    last = [{"id": "last", "timestamp": NOW, "score": 0.1, "label": 1}]
    shown = scene(model(), sent + last, sent + last)
    shown.driver.advance(NOW + 1)
    assert shown.details("m")["windows"]["1h"]["history"]["metrics"]["recall"]["value"][-1] < 1
    chart = re.search(r"recall over time\" data-chart='(.*?)'", shown.get("/model?name=m").text)[1]
    assert set(json.loads(chart)["y"]) == {1}


def test_a_large_confusion_matrix_does_not_pass_off_unknown_cells_as_zero():
    pairs = [{"id": i, "timestamp": NOW - 9, "prediction": i % 15, "label": i // 15} for i in range(225)]
    shown = scene(model(task="multiclass"), pairs, pairs)
    assert "not among the 100 largest" in text_of(shown)
    assert set(re.findall(r'class="heat-\d[^>]*>([^<]*)', shown.get("/model?name=m").text)) == {"1", "–"}


def test_a_monitor_that_is_starting_or_busy_says_so():
    starting = scene(model(), ready=False, snapshots=())
    assert "is starting" in text_of(starting, "/")
    assert "is starting" in text_of(starting, code=503)
    busy = scene(model(), events(), events())
    busy.details = lambda _: None
    assert "The monitor is busy" in text_of(busy)


def test_a_stalled_monitor_does_not_say_that_no_alert_fires():
    stalled = scene(model(), snapshots=(), problems=(Problem("clock", "The loop has stalled."),))
    for path, code in (("/", 200), ("/model?name=m", 503), ("/api/v1/alerts", 503)):
        assert "The loop has stalled" in text_of(stalled, path, code)
    assert "No alert" not in text_of(stalled, "/")


def test_a_report_that_cannot_be_written_names_its_path(tmp_path):
    with pytest.raises(MonitorError, match=r"absent/report\.html: No such file"):
        write_report(tmp_path / "absent" / "report.html", scene(model()).replayed())
