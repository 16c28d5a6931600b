import numpy as np
import pytest

from tests.drift.world import World


@pytest.fixture(autouse=True)
def close_worlds():
    yield
    while World.opened:
        World.opened.pop().store.close()


@pytest.fixture
def rng():
    return np.random.default_rng(11)
