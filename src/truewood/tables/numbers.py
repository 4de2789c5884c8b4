"""Columns of numbers, booleans, durations and times of day."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from truewood.errors import InputError
from truewood.kernels.records import Floats
from truewood.notices import announce_once
from truewood.tables.frames import EXACT_INTEGERS
from truewood.tables.text_values import typed_as_in_training
from truewood.text.columns import ANY_NUMBER, BOOLEAN, on_trained_scale, unit_of
from truewood.text.dates import TIME
from truewood.text.durations import DURATION

_FORMS: dict[object, str] = {pl.Duration: DURATION, pl.Time: TIME, pl.Boolean: BOOLEAN}


def unexpected_percent_sign(name: str) -> InputError:
    """The error for percentages in a column that had plain numbers of an unknown scale."""
    return InputError(
        f"Column {name!r} has % signs, but had none in training, so 12.5% may mean 12.5 or "
        "0.125. Write it as it was written in training."
    )


def may_be_fractions(name: str) -> str:
    """The message for plain numbers that seem too small for a column that had percentages."""
    return (
        f"Column {name!r} had % signs in training, and may now hold fractions. Write 12.5% as 12.5 "
        "or as the text 12.5%, not as 0.125."
    )


@dataclass(frozen=True)
class NumberColumn:
    """A column that becomes one feature: its value, in seconds if it is a duration or a time.

    Attributes
    ----------
    name : str
        The column's name.
    origin : int
        What is taken off each value. It is 0 unless whole numbers outgrow float64.
    form : str or None
        What training had: durations, times, booleans, or numbers in some notation and unit. Model
        files before format 4 do not say.
    was_text : bool
        Whether training had text, in which a stray word counted as missing.
    """

    name: str
    origin: int = 0
    form: str | None = ANY_NUMBER
    was_text: bool = False

    @classmethod
    def learn(cls, name: str, series: pl.Series, text_form: str | None = None) -> "NumberColumn":
        """Describe a training column, which was read from text in `text_form` if that is given."""
        origin = 0
        if series.dtype.is_integer() and series.count():
            low, high = series.min(), series.max()
            if max(-int(low), int(high)) > EXACT_INTEGERS:  # type: ignore[arg-type]
                origin = sorted(series.drop_nulls().to_list())[series.count() // 2]
        form = text_form or _FORMS.get(series.dtype.base_type(), ANY_NUMBER)
        return cls(name, origin, form, was_text=text_form is not None)

    @property
    def feature_names(self) -> list[str]:
        """What each of the column's features is called."""
        return [self.name]

    @property
    def is_plain(self) -> bool:
        """Whether plain numbers are the feature, as they are."""
        return not self.origin and self.form not in (DURATION, TIME) and unit_of(self.form) != "%"

    def _from_text(self, series: pl.Series) -> pl.Series:
        """The values that a column of text, or of anything else but numbers, spells."""
        if series.dtype.is_nested() or series.dtype == pl.Object:
            raise InputError(
                f"Column {self.name!r} held numbers in training, but now holds {series.dtype}."
            )
        text = series.cast(pl.String).alias(self.name)
        if not self.was_text:
            # This much needs none of polars' threads, and so works after a fork.
            plain = text.str.strip_chars().cast(pl.Float64, strict=False)
            if plain.count() == text.count():
                return plain
        typed = typed_as_in_training(text, self.form or ANY_NUMBER, allows_strays=self.was_text)
        if unit_of(typed.form) == "%" and unit_of(self.form) != "%":
            raise unexpected_percent_sign(self.name)
        return typed.values

    def features(self, series: pl.Series) -> list[Floats]:
        """The column's features for some rows."""
        is_time = series.dtype in (pl.Duration, pl.Time)
        if not (is_time or series.dtype.is_numeric() or series.dtype == pl.Boolean):
            series = self._from_text(series)
        elif self.was_text and unit_of(self.form) == "%" and series.dtype.is_float():
            sizes = np.abs(series.to_numpy())
            if (sizes > 0).any() and not (sizes > 1).any():
                announce_once(may_be_fractions(self.name))
        if self.form in (DURATION, TIME) or series.dtype.is_temporal():
            series = on_trained_scale(series.alias(self.name), self.form)
        # Exported graphs repeat this arithmetic, so that both agree to the last bit.
        if series.dtype == pl.Duration:
            series = series.dt.total_microseconds() * (1 / 1e6)
        elif series.dtype == pl.Time:
            series = series.to_physical() * (1 / 1e9)
        elif self.origin and series.dtype.is_integer():
            offsets = series.cast(pl.Int128) - pl.Series([self.origin], dtype=pl.Int128)
            return [offsets.cast(pl.Float64).to_numpy()]
        values = np.asarray(series.cast(pl.Float64).to_numpy())
        return [values - self.origin if self.origin else values]
