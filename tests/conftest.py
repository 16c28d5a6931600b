"""Fixtures for the real components. Whatever a fixture starts ends with its test or session."""

import itertools
import os
from contextlib import ExitStack

import pytest

for pool in ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"):  # As the `monitor` command does.
    os.environ.setdefault(pool, "1")
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # No test may look for credentials off this machine.

from tests.support import apache_kafka  # noqa: E402
from tests.support.broker import open_broker  # noqa: E402
from tests.support.prometheus import Alertmanager, Prometheus, Receiver  # noqa: E402
from tests.support.service import Monitor  # noqa: E402


def _refuse_skip(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"Under CI=true no test may skip. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))


@pytest.fixture(scope="session")
def kafka():
    """A `Broker`: Apache Kafka where there is a way to run it, and otherwise the embedded one."""
    with open_broker() as broker:
        yield broker


@pytest.fixture(scope="session")
def real_kafka(kafka):
    """The same broker, for tests that the embedded one cannot serve."""
    if kafka.embedded:
        pytest.skip(f"This needs Apache Kafka: set KAFKA_BOOTSTRAP_SERVERS, or {apache_kafka.unavailable()}.")
    return kafka


@pytest.fixture(scope="session")
def own_kafka():
    """The class `ApacheKafka`, for tests that restart or secure a cluster. Use it in a `with`."""
    if why := apache_kafka.unavailable():
        pytest.skip(f"This starts its own Apache Kafka, and {why}.")
    return apache_kafka.ApacheKafka


def _starter(kind, tmp_path):
    folders = (tmp_path / f"{kind.__name__.lower()}-{i}" for i in itertools.count())
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(kind(next(folders), *args, **options))


@pytest.fixture
def run_monitor(tmp_path):
    """`run_monitor(config, env=None)` starts a `Monitor`."""
    yield from _starter(Monitor, tmp_path)


@pytest.fixture
def prometheus(tmp_path):
    """`prometheus(targets, rule_files=())` or `prometheus(config=...)` starts a `Prometheus`."""
    yield from _starter(Prometheus, tmp_path)


@pytest.fixture
def alertmanager(tmp_path):
    """`alertmanager(receiver_url)` or `alertmanager(config=...)` starts an `Alertmanager`."""
    yield from _starter(Alertmanager, tmp_path)


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
