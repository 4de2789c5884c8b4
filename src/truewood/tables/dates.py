"""Columns of dates: the moment itself, and the parts of it that come round again."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from truewood.errors import InputError
from truewood.kernels.records import Floats
from truewood.tables.series import is_text
from truewood.tables.text_values import typed_as_in_training
from truewood.text import dates
from truewood.text.columns import DATE, Typed

PARTS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "month": lambda moments: moments.dt.month(),
    "day": lambda moments: moments.dt.day(),
    "weekday": lambda moments: moments.dt.weekday(),
    "day of year": lambda moments: moments.dt.ordinal_day(),
    "hour": lambda moments: moments.dt.time().to_physical() * (1 / 3.6e12),
}


@dataclass(frozen=True)
class DateColumn:
    """The first feature is seconds since 1970, which also carries the year; `parts` follow."""

    name: str
    parts: list[str]
    zone: str | None
    form: str = DATE
    """The pattern of the training column, if that was text."""
    middle_year: int | None = None
    """Of the training column. A later year with two digits is taken to be within 50 of it."""

    @classmethod
    def learn(cls, name: str, series: pl.Series, text_form: str | None = None) -> "DateColumn":
        """Describe a training column. A part that never wraps round only repeats the moment."""
        zone = getattr(series.dtype, "time_zone", None)
        moments = cls(name, [], zone).moments(series).drop_nulls()
        moments = pl.Series(np.unique(moments.to_physical().to_numpy())).cast(moments.dtype)
        wraps = [part for part, of in PARTS.items() if (np.diff(of(moments).cast(float)) < 0).any()]
        years = moments.dt.year()
        middle_year = (years[0] + years[-1]) // 2 if len(years) else None
        return cls(name, wraps, zone, text_form or DATE, middle_year)

    def in_trained_century(self, typed: Typed) -> pl.Series:
        """Dates that were read from text, with any two-digit years near those of training."""
        if typed.form == dates.SHORT_MONTH and "day" in self.parts:
            raise InputError(
                f"Column {self.name!r} held days in training, but now has values such as Dec-19, "
                "which lack either the day or the year."
            )
        if "%y" in typed.form and self.middle_year is not None:
            return dates.in_century_ending(typed.values, self.middle_year + 50)
        return typed.values

    @property
    def feature_names(self) -> list[str]:
        """What each of the column's features is called."""
        return [self.name, *(f"{self.name} ({part})" for part in self.parts)]

    def moments(self, series: pl.Series) -> pl.Series:
        """The values in one unit, on the clock of the training column."""
        if is_text(series.dtype):
            text = series.cast(pl.String).alias(self.name)
            typed = typed_as_in_training(text, self.form, allows_strays=self.form != DATE)
            series = self.in_trained_century(typed)
        elif series.dtype not in (pl.Date, pl.Datetime):
            if (series.fill_nan(None) if series.dtype.is_float() else series).count():
                raise InputError(
                    f"Column {self.name!r} held dates in training, but now holds {series.dtype}."
                )
            series = series.clear(len(series))
        zone = getattr(series.dtype, "time_zone", None)
        moments = series.cast(pl.Datetime("us", zone))
        if zone and self.zone:
            moments = moments.dt.convert_time_zone(self.zone)
        elif self.zone:
            moments = moments.dt.replace_time_zone(
                self.zone, ambiguous="earliest", non_existent="null"
            )
        elif zone:
            moments = moments.dt.replace_time_zone(None)
        return moments

    def features(self, series: pl.Series) -> list[Floats]:
        """The column's features for some rows."""
        moments = self.moments(series)
        parts = (PARTS[part](moments).cast(pl.Float64).to_numpy() for part in self.parts)
        return [moments.to_physical().cast(pl.Float64).to_numpy() / 1e6, *parts]
