"""Every instant and length of time in the pipeline is a whole number of microseconds (since 1970, UTC)."""

from datetime import UTC, datetime, timedelta

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
FOREVER = 2**61  # Later than any event, and still safe to add a length of time to.

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_datetime(time: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(time))


def from_datetime(moment: datetime) -> int:
    """A moment without a zone is UTC."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def iso(time: int) -> str:
    return to_datetime(time).isoformat().replace("+00:00", "Z")
