import pytest

from monitor.config.load import load_config
from monitor.demo.config import CONFIG
from monitor.demo.run import CALM
from monitor.demo.traffic import RELEASE_EVERY, RELEASE_LASTS, Traffic
from monitor.times import SECOND
from tests.pages.scenes import NOW, simulated


@pytest.fixture(scope="module")
def models():
    return load_config(CONFIG).models


def test_resumed_traffic_neither_repeats_nor_loses_an_event(models):
    whole = list(Traffic(models, NOW).until(NOW + 500))
    first = list(Traffic(models, NOW).until(NOW + 400))
    assert first + list(Traffic(models, NOW + 400, resumed=True).until(NOW + 500)) == whole
    assert max(event.milliseconds for event in first) < (NOW + 400) * 1000


def test_the_bad_version_goes_out_is_rolled_back_and_returns(models):
    def has_it(age):
        traffic = Traffic(models, NOW + age)
        traffic.release = NOW
        return any(b'"v8"' in event.value for event in traffic.until(NOW + age + 1))

    ages = (-1, 0, RELEASE_LASTS - 1, RELEASE_LASTS, RELEASE_EVERY)
    assert [has_it(age) for age in ages] == [False, True, True, False, True]


def test_only_the_bad_release_fires_an_alert_and_it_does_so_within_the_minute():
    now = NOW + 12_345
    transitions = simulated(bad_for=50 - CALM, now=now).driver.transitions
    assert "PrecisionFloor" in {transition.alert for transition in transitions}
    assert all(t.model == "fraud" and t.time > (now - 50 + CALM) * SECOND for t in transitions)
