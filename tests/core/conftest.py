import pytest

from tests.core.driver import Driver


@pytest.fixture
def drive():
    """Makes drivers, and closes them after the test."""
    drivers = []

    def make(*models, **options):
        drivers.append(Driver(*models, **options))
        return drivers[-1]

    yield make
    for driver in drivers:
        driver.store.close()
