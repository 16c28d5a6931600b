import time
from contextlib import closing, contextmanager

import pytest

from monitor.alerts.notifier import Notifier
from monitor.alerts.transition import Transition
from monitor.config.alerting import Alerting
from monitor.state.store import Store
from tests.service.helpers import DAY, FLOOR, labels, model, predictions, reaches
from tests.support.local import eventually

FIRING = Transition(1, "a <b>", "Floor", "firing", "critical", "<!channel> is low.")


@pytest.fixture
def notifying(tmp_path):
    @contextmanager
    def start(**alerting):
        with (
            Store(tmp_path) as store,
            closing(Notifier(store.shelf("s"), lambda: time.time_ns() // 1000)) as own,
        ):

            def tell(*firing):
                own.tell(FIRING.model, firing)
                own.save()
                store.commit()
                own.release()

            own.configure(Alerting.model_validate(alerting), "http://monitor", [FIRING.model])
            yield own, tell

    return start


def test_refused_transitions_outlast_a_restart_in_order(notifying, receiver):
    receiver.status = 503
    with notifying(webhooks=f"{receiver.url}/secret-path") as (notifier, tell):
        tell(FIRING)
        tell()
        problem = eventually(lambda: notifier.targets()[0].problem)
        assert "HTTP 503" in problem
        assert "secret-path" not in problem
    receiver.status = 200
    with notifying(webhooks=f"{receiver.url}/secret-path"):
        eventually(lambda: [body["status"] for body in receiver.bodies] == ["firing", "resolved"])
    assert "&lt;!channel&gt;" in receiver.bodies[0]["text"]


def test_a_hanging_target_holds_up_no_other_and_alerts_are_sent_again(notifying, receiver):
    with type(receiver)() as hanging:
        hanging.answering.clear()
        login = receiver.url.replace("//", "//me:pass@")
        with notifying(alertmanagers=[hanging.url, login], resend="1s") as (_, tell):
            tell(FIRING)
            eventually(lambda: len(receiver.bodies) >= 2)
            assert not hanging.bodies
            hanging.answering.set()
    (first,), (second,), (path, headers) = *receiver.bodies[:2], receiver.requests[0]
    assert (path, headers["Authorization"]) == ("/api/v2/alerts", "Basic bWU6cGFzcw==")
    assert first["startsAt"] == second["startsAt"]
    assert first["endsAt"] < second["endsAt"]


def test_changed_labels_end_the_old_alert(notifying, receiver):
    for team in ("a", "b"):
        with notifying(webhooks=receiver.url, labels={"team": team}) as (notifier, tell):
            tell(FIRING)
            eventually(lambda: not notifier.targets()[0].waiting)
            tell(FIRING)
    told = [(body["commonLabels"]["team"], body["status"]) for body in receiver.bodies]
    assert told == [("a", "firing"), ("b", "firing"), ("a", "resolved")]


def test_a_backlog_tells_only_what_still_fires(kafka, service, receiver):
    scores, verdicts, start = kafka.topic(), kafka.topic(), time.time() - 5 * DAY
    when = {"at": lambda i: start + 600 * i}
    kafka.produce(scores, predictions(range(700), **when))
    kafka.produce(verdicts, labels(range(300), 0, **when) + labels(range(300, 700), 1, **when))
    alerts = [FLOOR, {"name": "Ceiling", "metric": "accuracy", "above": 0.9}]
    config = {"kafka": kafka.config, "models": [model(scores, verdicts, windows=["24h"], alerts=alerts)]}
    with service(config | {"alerting": {"webhooks": receiver.url}}) as running:
        reaches(running, "model_alert_firing", 1, alert="Ceiling")
        eventually(lambda: receiver.bodies)
    told = [(body["commonLabels"]["alertname"], body["status"]) for body in receiver.bodies]
    assert [each for each in told if not each[0].startswith("Model")] == [("Ceiling", "firing")]
