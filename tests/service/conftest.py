import shutil

import pytest

from monitor.config.load import parse_config
from monitor.service.service import Service


@pytest.fixture(params=["kafka-python", "confluent"])
def client_name(request):
    return request.param


@pytest.fixture(scope="package")
def secured(own_kafka, tmp_path_factory):
    """A broker of these tests' own, with every kind of listener."""
    acls = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:ANONYMOUS",
    }
    with own_kafka(folder := tmp_path_factory.mktemp("kafka"), secure=True, properties=acls) as cluster:
        yield cluster
    shutil.rmtree(folder)


@pytest.fixture
def service(tmp_path):
    """`service(config)` gives a `Service` to use in a `with`. All of one test's share their state."""
    place = {"listen": "127.0.0.1:0", "state_dir": str(tmp_path / "state")}
    return lambda config, **options: Service(parse_config(place | config), **options)
