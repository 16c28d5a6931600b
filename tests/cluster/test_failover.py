"""The short form of `python -m benchmarks.cluster drill`."""

import pytest

from tests.cluster import drill
from tests.cluster.team import QUICK


@pytest.mark.timeout(900)
def test_three_members_equal_one_process_and_the_oracle_through_every_loss(real_kafka, receiver, tmp_path):
    load = drill.Load(real_kafka, predictions=1500, seconds=50, seed=8)
    assert drill.run(tmp_path, real_kafka, receiver, load, QUICK, drill.SHORT) > 1000
