import itertools

import pytest

from monitor.config.load import parse_config
from monitor.service.service import Service
from tests.cluster.team import QUICK, delete_topics, new_group


@pytest.fixture
def group(real_kafka):
    name = new_group()
    yield name
    delete_topics(real_kafka, name)


@pytest.fixture
def member(real_kafka, group, tmp_path):
    """`member(models, **cluster)` gives a `Service`, by default with an empty disk, to use in a `with`."""
    folders = (tmp_path / f"state-{i}" for i in itertools.count())

    def make(models, disk=None, **cluster):
        place = {"listen": "127.0.0.1:0", "state_dir": str(disk or next(folders))}
        config = {"kafka": real_kafka.config | {"group": group}, "cluster": QUICK | {"shards": 2} | cluster}
        return Service(parse_config(place | config | {"models": models}))

    return make
