"""Columns that only say which row is which."""

import polars as pl

from truewood.screening import names
from truewood.screening.likeness import Variable
from truewood.tables.frames import is_text

_FEWEST_ROWS = 20
_NEARLY_ALL = 0.95
_MOSTLY = 0.6


def is_identifier(name: str, column: Variable) -> bool:
    """Text that hardly ever repeats; or whole numbers that do not, and are named like a key or
    merely count the rows. Being all distinct is not enough, since an amount can be too."""
    series, present = column.series, column.series.count()
    is_key = names.names_key(name)
    if present < max(_FEWEST_ROWS, len(series) / 2) or column.levels < present * (
        _MOSTLY if is_key else _NEARLY_ALL
    ):
        return False
    if is_text(series.dtype):
        return True
    if not series.dtype.is_numeric() or (
        series.dtype.is_float() and (series != series.round()).any()
    ):
        return False
    values = series.cast(pl.Float64)
    is_counter = (values.max() - values.min() + 1) * _NEARLY_ALL <= column.levels  # type: ignore[operator]
    return is_key or bool(is_counter and not names.words(name) & names.TIMES)
