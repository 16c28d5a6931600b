"""Whatever users and their events write stays text, and no payload is shown."""

import pytest
from playwright.sync_api import expect

from monitor.pages.report import write_report
from tests.pages.scenes import NOW, model, scene

MARKUP = "<i id=x>'\"</script>{{7*7}}&amp;"
NAME = f"a/../{MARKUP}\n?b=1#c%20\ud800"
SHOWN = NAME.replace("\ud800", r"\ud800")
SECRET = "4111-1111"


@pytest.fixture(scope="module")
def awkward():
    config = model(
        NAME,
        "multiclass",
        segments=["place"],
        features=["place"],
        outcomes=[{"name": NAME, "unit": MARKUP, "value": "1"}],
        alerts=[{"name": NAME, "metric": "accuracy", "below": 0.9, "severity": MARKUP}],
        drift={"baseline": "10m"},
    )
    events = [
        {"id": f"{SECRET}-{i}", "timestamp": NOW - 1 - i, "prediction": NAME, "label": NAME if i % 2 else "b"}
        | {"place": NAME, "version": NAME, "card": SECRET}
        for i in range(3000)
    ]
    return scene(config, [*events, {"id": SECRET, "timestamp": SECRET, "prediction": "b"}], events)


def assert_all_text(tab):
    assert tab.locator("h1:visible").last.text_content() == SHOWN
    for place in (".outcome h3", ".matrix thead", ".segment tbody th", ".notice b", ".roster tbody"):
        expect(tab.locator(place).filter(has_text=MARKUP).first).to_be_visible()
    assert tab.locator("i, #x").count() == 0
    assert SECRET not in tab.content()


def test_on_the_pages(tab, serve, awkward):
    tab.goto(serve(awkward))
    assert tab.locator("i, #x").count() == 0
    tab.locator(".fleet a").click()
    assert_all_text(tab)
    tab.locator("summary", has_text=MARKUP).first.click()
    tab.get_by_role("link", name="Runbook").first.click()
    expect(tab.get_by_role("heading", name="Mitigation")).to_be_visible()


def test_in_the_report(tab, tmp_path, awkward):
    write_report(path := tmp_path / "report.html", awkward.replayed([NAME]))
    tab.goto(path.as_uri())
    assert_all_text(tab)


@pytest.mark.parametrize("path", ["models", "alerts", "model", "diagnosis", "details"])
def test_in_the_json(awkward, path):
    reply = awkward.get(f"/api/v1/{path}", query_string={"name": SHOWN})
    named = reply.json[path][0] if path in ("models", "alerts") else reply.json
    assert named.get("name", named.get("model")) == SHOWN
    assert SECRET not in reply.text


def test_the_policy_stops_a_script_that_got_into_a_page(tab, serve, tmp_path, awkward):
    write_report(path := tmp_path / "report.html", awkward.replayed())
    for url in (serve(awkward), path.as_uri()):
        tab.goto(url)
        with tab.expect_console_message(lambda message: "Content Security Policy" in message.text):
            tab.evaluate(
                "document.head.append(Object.assign(document.createElement('script'), {text: 'ran=1'}))"
            )
        assert tab.evaluate("window.ran") is None
    tab.faults.clear()
