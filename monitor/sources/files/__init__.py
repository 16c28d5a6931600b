"""Events from JSON Lines, CSV and Parquet files."""

from monitor.sources.files.ordered import Slice, read_in_time_order

__all__ = ["Slice", "read_in_time_order"]
