"""Records that are not JSON text. These modules need the `registry` extra, so they are imported on demand."""

from collections.abc import Iterator
from contextlib import contextmanager

from monitor.errors import MonitorError


class TooDeep(Exception):
    """A value is nested deeper than `limits.nesting`."""


@contextmanager
def extra_needed(by: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise MonitorError(f"{by} needs an extra: pip install 'model-monitor[registry]'.") from error
