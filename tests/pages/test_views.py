"""What the pages say, as Chromium shows it."""

import json

import pytest
from playwright.sync_api import expect

from monitor.alerts import words
from monitor.pages.report import write_report
from tests.pages.scenes import NOW, model, scene

NAMES = ("fraud", "ticket-routing", "power-demand")
INKED = """canvas => {
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    return pixels.filter((blue, i) => i % 4 == 2 && blue > pixels[i - 2] + 80).length;
}"""


def assert_charts_drawn(tab):
    charts = tab.locator("[data-chart]:visible")
    assert charts.count() >= 3
    for chart in charts.all():
        expect(chart.locator("canvas")).to_be_visible()
        assert chart.locator("canvas").evaluate(INKED) > 100, chart.get_attribute("aria-label")


def assert_fits(tab):
    assert tab.evaluate("document.documentElement.scrollWidth") <= tab.viewport_size["width"]


def test_the_fleet_leads_with_the_model_in_trouble(tab, serve, demo_scene):
    tab.goto(url := serve(demo_scene))
    fraud = demo_scene.status().snapshots[0]
    projected = fraud.value("model_outcome_projected_per_day", window="5m", outcome="losses_prevented")
    first = tab.locator(".fleet tbody tr").first
    for text in (
        "Alerting",
        "PrecisionFloor",
        f"{words.amount(words.rounded(projected, 3), '$')} a day",
        f"the {words.share(fraud.value('model_label_coverage', window='5m'), 2)} of predictions that have",
        f"baseline {words.share(fraud.value('model_baseline', metric='precision'))}",
    ):
        expect(first).to_contain_text(text)
    expect(tab.locator(".fleet .chip")).to_have_text(["Alerting", "Healthy", "Healthy"])

    tab.get_by_role("link", name="1h").click()
    tab.get_by_role("link", name="fraud").click()
    expect(tab.locator("[aria-current]")).to_have_text("1h")
    tab.locator("summary", has_text="PrecisionFloor").click()
    tab.locator(".notice", has_text="PrecisionFloor").get_by_role("link", name="Runbook").click()
    expect(tab.get_by_role("heading", name="Mitigation")).to_be_visible()
    tab.get_by_role("link", name="model-monitor").click()
    assert tab.url == url
    assert all(request.startswith(url) for request in tab.requests)


@pytest.mark.parametrize("width", [1280, 360])
def test_every_panel_of_the_demo_has_data_and_fits(tab, serve, demo_scene, width):
    tab.set_viewport_size({"width": width, "height": 800})
    tab.goto(url := serve(demo_scene))
    assert_fits(tab)
    for name in NAMES:
        tab.goto(f"{url}model?name={name}")
        assert_charts_drawn(tab)
        assert_fits(tab)
        assert tab.locator(".empty:not(.diagnosis *)").all_inner_texts() == []
        expect(tab.locator("h2").first).to_have_text("Outcomes")
        assert tab.locator(".spread").count() >= 2


def test_the_diagnosis_names_the_bad_version(tab, serve, demo_scene):
    tab.goto(f"{serve(demo_scene)}model?name=fraud")
    expect(tab.locator(".diagnosis li").first).to_contain_text("v8")
    expect(tab.locator(".diagnosis code", has_text="account_age_days")).to_be_visible()
    expect(tab.locator(".features tbody th").first).to_have_text("account_age_days")


def test_a_chart_reads_out_in_utc_under_the_pointer(tab, serve, demo_scene):
    tab.goto(f"{serve(demo_scene)}model?name=fraud&window=1h")
    chart = tab.locator(".outcome .chart").first
    chart.hover()
    assert json.loads(chart.get_attribute("data-chart"))["incidents"]
    expect(chart.locator(".reading")).to_contain_text("2026-05-28 ")  # In Tokyo it is the 29th.
    expect(chart.locator(".reading")).to_contain_text(" UTC: $")


def test_the_confusion_matrix_has_actual_classes_as_rows(tab, serve):
    cases = [("cat", "dog")] * 3 + [("cat", "cat")] * 5 + [("dog", "dog")]
    events = [{"id": i, "timestamp": NOW - 9, "label": a, "prediction": p} for i, (a, p) in enumerate(cases)]
    tab.goto(f"{serve(scene(model(task='multiclass'), events, events))}model?name=m")
    expect(tab.locator(".matrix tbody :is(th, td)")).to_have_text(["cat", "5", "3", "dog", "0", "1"])


def test_a_page_refreshes_itself_and_says_when_it_cannot(tab, serve):
    shown = scene(model())
    tab.clock.install()
    tab.goto(serve(shown))
    expect(tab.locator(".chip")).to_have_text("No data")
    shown.driver.send([{"id": 1, "timestamp": NOW - 9, "score": 0.9}])
    tab.clock.run_for(5000)
    expect(tab.locator(".chip")).to_have_text("No labels")
    expect(tab.get_by_role("alert")).to_be_hidden()

    tab.route("**/*", lambda route: route.fulfill(body="A proxy's own page"))
    tab.clock.run_for(5000)
    expect(tab.get_by_role("alert")).to_contain_text("out of date")
    expect(tab.locator(".chip")).to_have_text("No labels")


@pytest.mark.parametrize("width", [1280, 360])
def test_the_report_is_one_file_with_every_view(tab, tmp_path, demo_scene, width):
    write_report(path := tmp_path / "report.html", demo_scene.replayed(["A note on a file."]))
    tab.set_viewport_size({"width": width, "height": 800})
    tab.goto(path.as_uri())
    expect(tab.get_by_text("A note on a file.")).to_be_visible()
    expect(tab.locator(".incidents tr", has_text="PrecisionFloor")).to_contain_text("still firing")
    assert_fits(tab)
    for name in NAMES:
        tab.locator(".fleet").get_by_role("link", name=name).click()
        tab.get_by_role("link", name="5m").click()
        expect(tab.locator("h1:visible")).to_have_text(name)
        expect(tab.locator("[aria-current]:visible")).to_have_text("5m")
        assert_charts_drawn(tab)
        assert_fits(tab)
        tab.get_by_role("link", name="model-monitor").click()
    assert tab.requests == [path.as_uri()]
