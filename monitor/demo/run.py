"""The demo's two forms: everything in one process, or the traffic alone for a monitor that runs elsewhere."""

import logging
import secrets
import tempfile
import time
from contextlib import ExitStack, closing

from monitor.alerts import words
from monitor.config.kafka import Kafka
from monitor.config.root import Config
from monitor.demo import broker
from monitor.demo.config import CONFIG, demo_config
from monitor.demo.models import BAD_VERSION
from monitor.demo.terminal import display
from monitor.demo.traffic import HISTORY, RELEASE_LASTS, Traffic
from monitor.service.memory import tune_collector
from monitor.service.service import Service
from monitor.service.status import Status
from monitor.sources.kafka.embedded import EmbeddedBroker
from monitor.times import SECOND

CALM = 10  # Seconds in which to see the healthy models before one goes bad.


def _say(text: str) -> None:
    print(text, flush=True)


def _next_second() -> None:
    time.sleep(1 - time.time() % 1)


def _has_caught_up(status: Status) -> bool:
    clocks = [snapshot.clock or 0 for snapshot in status.snapshots]
    return bool(clocks) and min(clocks) > status.time - 10 * SECOND


def _story(traffic: Traffic) -> str:
    if traffic.release is None:
        return "Reading the history."
    if traffic.released:
        lasts = words.duration(RELEASE_LASTS * SECOND)
        return f"fraud {BAD_VERSION} is out, and loses account_age_days. It is rolled back after {lasts}."
    if time.time() < traffic.release + RELEASE_LASTS:
        return f"All is well. In a few seconds a bad version of fraud, {BAD_VERSION}, goes out."
    return f"fraud {BAD_VERSION} has been rolled back. It goes out again within the hour."


def _on_a_broker(stack: ExitStack, servers: str | None, **top: str) -> tuple[Config, Kafka]:
    """The config, with topics that are new and that last as long as `stack`."""
    if servers:
        config, kafka = demo_config({"bootstrap_servers": servers}, f"-{secrets.token_hex(3)}", **top)
        broker.create_topics(kafka, broker.topics_of(config))
        stack.callback(broker.remove_traces, kafka, broker.topics_of(config))
        return config, kafka
    embedded = stack.enter_context(EmbeddedBroker())
    config, kafka = demo_config(embedded.config, **top)
    for topic in broker.topics_of(config):
        embedded.create_topic(topic)
    return config, kafka


def run_demo(listen: str, servers: str | None) -> None:
    logging.getLogger("monitor").setLevel(logging.ERROR)  # A few labels are bad on purpose.
    tune_collector()
    with ExitStack() as stack:
        state_dir = stack.enter_context(tempfile.TemporaryDirectory(prefix="monitor-demo-"))
        config, kafka = _on_a_broker(stack, servers, listen=listen, state_dir=state_dir)
        service = Service(config)  # It takes its address now, and starts once the history is there to read.
        history = words.duration(HISTORY * SECOND)
        _say(f"Writing {history} of three simulated models to Kafka at {kafka.servers}.")
        feeder = stack.enter_context(closing(broker.Feeder(kafka, broker.fresh_traffic(config))))
        feeder.catch_up()
        stack.enter_context(service)
        _say(f"\n  Pages    {service.url}/\n  Metrics  {service.url}/metrics\n  Config   {CONFIG}\n")
        _say("Press Ctrl-C to stop.")
        show = stack.enter_context(display(service.url))
        while service.healthy():  # If it has failed, leaving the stack says why.
            feeder.catch_up()
            if feeder.traffic.release is None and _has_caught_up(service.status()):
                feeder.traffic.release = int(time.time()) + CALM
            show(service.status(), _story(feeder.traffic))
            _next_second()


def send_traffic(servers: str, *, live: bool) -> None:
    config, kafka = demo_config({"bootstrap_servers": servers})
    broker.create_topics(kafka, broker.topics_of(config))
    with closing(broker.Feeder(kafka, broker.resumed_traffic(kafka, config))) as feeder:
        _say(f"Wrote {words.count(feeder.catch_up(), 'event')} of history to {kafka.servers}.")
        feeder.traffic.release, told = int(time.time()) + 2 * CALM, ""
        while live:
            feeder.catch_up()
            if (story := _story(feeder.traffic)) != told:
                _say(told := story)
            _next_second()
