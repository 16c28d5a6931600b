"""Whether the machine's date can be believed at a start. A model's clock never goes back from a wrong one."""

import time

from monitor.alerts import words
from monitor.config.root import Config
from monitor.errors import MonitorError
from monitor.service.link import kafka_of, topics_of
from monitor.sources.kafka.clock import median
from monitor.sources.kafka.sample import read_sample
from monitor.state.store import Store
from monitor.times import HOUR

_TOPICS, _RECORDS, _WATCH_SECONDS = 10, 21, 5


def check_date(config: Config, store: Store, now: int) -> None:
    """Far from the time of the last checkpoint, only Kafka can tell a long stop from a wrong date."""
    saved = (store.shelf("service").get("life") or {}).get("time")
    if saved is None or abs(now - saved) <= HOUR:
        return
    written = _last_written(config)
    if now > saved and all(at < now - HOUR for at in written.values()):
        time.sleep(_WATCH_SECONDS)  # An old record proves nothing, unless it is being written just now.
        written = {topic: at for topic, at in _last_written(config).items() if at > written.get(topic, at)}
    if not written or any(abs(at - now) <= HOUR for at in written.values()):
        return
    if (newest := max(written.values())) >= saved - HOUR and (newest < now) == (saved < now):
        raise MonitorError(
            f"This machine's date is {words.duration(abs(now - newest))} "
            f"{'ahead of' if now > newest else 'behind'} the records being written to Kafka, and the state "
            "agrees with them. Nothing has been read. Correct the date, or start with --trust-date."
        )


def _last_written(config: Config) -> dict[str, int]:
    try:
        samples = read_sample(kafka_of(config), topics_of(config)[:_TOPICS], _RECORDS)
    except MonitorError:  # The service will say what is wrong with Kafka.
        return {}
    return {topic: median(sample.times) for topic, sample in samples.items() if sample.messages}
