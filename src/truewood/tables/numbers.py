"""Columns of numbers, booleans, durations and times of day."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from truewood.errors import InputError
from truewood.kernels.records import Floats
from truewood.tables.frames import EXACT_INTEGERS
from truewood.text.dates import TIME
from truewood.text.durations import DURATION


@dataclass(frozen=True)
class NumberColumn:
    """One feature: the value less `origin`, which is 0 unless whole numbers outgrow float64."""

    name: str
    origin: int = 0
    form: str | None = None
    """What the training column held: durations, times, or numbers in some notation and unit."""

    @classmethod
    def learn(cls, name: str, series: pl.Series) -> "NumberColumn":
        """Describe a training column."""
        if series.dtype in (pl.Duration, pl.Time):
            return cls(name, form=DURATION if series.dtype == pl.Duration else TIME)
        if series.dtype.is_integer() and series.count():
            low, high = series.min(), series.max()
            if max(-int(low), int(high)) > EXACT_INTEGERS:  # type: ignore[arg-type]
                return cls(name, sorted(series.drop_nulls().to_list())[series.count() // 2])
        return cls(name)

    @property
    def feature_names(self) -> list[str]:
        """What each of the column's features is called."""
        return [self.name]

    def features(self, series: pl.Series) -> list[Floats]:
        """The column's features for some rows."""
        dtype = series.dtype
        if dtype == pl.Duration:
            series = series.dt.total_microseconds() / 1e6
        elif dtype == pl.Time:
            series = series.to_physical() / 1e9
        elif self.origin and dtype.is_integer():
            offsets = series.cast(pl.Int128) - pl.Series([self.origin], dtype=pl.Int128)
            return [offsets.cast(pl.Float64).to_numpy()]
        elif dtype.is_nested() or dtype == pl.Object:
            raise InputError(
                f"Column {self.name!r} held numbers in training, but now holds {dtype}."
            )
        elif not (dtype.is_numeric() or dtype == pl.Boolean):
            text = series.cast(pl.String).str.strip_chars()
            series = text.cast(pl.Float64, strict=False)
            if len(wrong := text.filter(series.is_null() & (text != ""))):
                raise InputError(
                    f"Column {self.name!r} held numbers in training, but has {wrong[0]!r}."
                )
        values = np.asarray(series.cast(pl.Float64).to_numpy())
        return [values - self.origin if self.origin else values]
