import pytest

from tests.events.registry import MockRegistry


@pytest.fixture
def registry():
    with MockRegistry() as server:
        yield server
