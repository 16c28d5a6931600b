"""Values in a typed column of Polars. Most streams never need it, and it takes a fifth of the start-up."""

import re
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from monitor.columns import Array
from monitor.events.batch import NO_TIME
from monitor.events.paths import Step
from monitor.events.scalars import to_number
from monitor.events.timestamps import ISO, Calendar, from_epochs, in_range
from monitor.events.values import Values


class SeriesValues(Values):
    def __init__(self, series: pl.Series) -> None:
        if isinstance(series.dtype, pl.Categorical | pl.Enum):
            series = series.cast(pl.String)
        self.series = series.arr.to_list() if isinstance(series.dtype, pl.Array) else series
        self._text = series.dtype == pl.String

    def __len__(self) -> int:
        return len(self.series)

    @cached_property
    def items(self) -> list[Any]:  # type: ignore[override]
        return self.series.to_list()

    @cached_property
    def absent(self) -> bool:
        return self.series.null_count() == len(self)

    @property
    def shared_keys(self) -> list[str] | None:
        return self.series.struct.fields if isinstance(self.series.dtype, pl.Struct) else None

    def take(self, rows: Array) -> Values:
        return SeriesValues(self.series.gather(rows))

    @property
    def complete(self) -> bool:
        return not self.series.null_count()

    def step(self, step: Step) -> Values:
        dtype = self.series.dtype
        if isinstance(dtype, pl.Struct) and isinstance(step, str):
            known = step in self.series.struct.fields
            return SeriesValues(self.series.struct.field(step)) if known else Values([None] * len(self))
        if isinstance(dtype, pl.List) and isinstance(step, int):
            return SeriesValues(self.series.list.get(step, null_on_oob=True))
        return super().step(step)

    def present(self) -> Array:
        if self._text:
            return (self.series.str.strip_chars() != "").fill_null(False).to_numpy()
        return (
            (self.series.fill_nan(None) if self.series.dtype.is_float() else self.series)
            .is_not_null()
            .to_numpy()
        )

    def numbers(self) -> Array:
        if not (self._text or self.series.dtype.is_numeric() or self.series.dtype == pl.Boolean):
            return np.full(len(self), np.nan)
        cast = self.series.cast(pl.Float64, strict=False)
        numbers = cast.to_numpy()
        numbers = np.where(np.isinf(numbers), np.nan, numbers)
        if cast.null_count() > self.series.null_count():
            rest = np.isnan(numbers).nonzero()[0]
            numbers[rest] = self.take(rest).map(to_number, float)
        return numbers

    def ids(self) -> list[bytes]:
        if self._text or self.series.dtype.is_integer():
            return self.series.cast(pl.String).fill_null("").cast(pl.Binary).to_list()
        return super().ids()

    @cached_property
    def distinct(self) -> tuple[list[Any], Array]:
        if self._text:
            unique = self.series.unique().drop_nulls()
            codes = self.series.cast(pl.Enum(unique)).to_physical().cast(pl.UInt32).fill_null(len(unique))
            return [*unique.to_list(), None], codes.to_numpy()
        if self.series.dtype in (pl.Int8, pl.Int32, pl.Int64, pl.Boolean) and not self.series.null_count():
            numbers = np.sort(self.series.unique().to_numpy())
            return numbers.tolist(), numbers.searchsorted(self.series.to_numpy())
        return Values(self.items).distinct

    def _common_times(self, calendar: Calendar) -> Array:
        dtype = self.series.dtype
        if self._text:
            return from_texts(self.series, calendar)
        if isinstance(dtype, pl.Datetime | pl.Date):
            moments = self.series if isinstance(dtype, pl.Datetime) else self.series.cast(pl.Datetime("us"))
            return from_datetimes(moments, calendar)
        if dtype.is_integer():
            return from_epochs(self.series.cast(pl.Int64, strict=False).fill_null(2**63 - 1).to_numpy())
        return from_epochs(self.numbers()) if dtype.is_float() else np.full(len(self), NO_TIME)


def from_datetimes(moments: pl.Series, calendar: Calendar) -> Array:
    if moments.dtype.time_zone is None and calendar.timezone != "UTC":  # type: ignore[attr-defined]
        moments = moments.dt.replace_time_zone(calendar.timezone, ambiguous="earliest", non_existent="null")
    return in_range(moments.dt.epoch("us").fill_null(NO_TIME).to_numpy())


def from_texts(given: pl.Series | list[str | None], calendar: Calendar) -> Array:
    """Reads the texts that are spelled like the first, if that is a common way. `to_time` reads the rest."""
    texts = pl.Series(given, dtype=pl.String)
    first = texts.drop_nulls().first()
    if isinstance(first, str):
        if re.fullmatch(r"-?[0-9]+", first):
            whole = texts.cast(pl.Int64, strict=False)
            return from_epochs(whole.fill_null(2**63 - 1).to_numpy())
        if re.fullmatch(r"-?[0-9]+\.[0-9]+", first):
            numbers = texts.cast(pl.Float64, strict=False).to_numpy()
            return from_epochs(np.where(np.abs(numbers) < 2**53, numbers, np.nan))
        if iso := re.fullmatch(ISO, first):
            pattern = "%+" if iso[2] else f"%Y-%m-%d{iso[1]}%H:%M:%S%.f" if iso[1] else "%Y-%m-%d"
            strict = texts.str.contains(ISO)  # Polars would read some that `to_time` does not.
            if not strict.all():
                texts = texts.set(~strict.fill_null(True), None)
            moments = texts.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
            return from_datetimes(moments, calendar)
    return np.full(len(texts), NO_TIME)
