"""Read `groups` and `time`: which rows belong together, and in what order they came."""

from typing import Any

import numpy as np
import polars as pl

from truewood.errors import InputError
from truewood.tables import text
from truewood.tables.frames import as_series, is_text
from truewood.tables.matrix import Positions


def _column(values: Any, rows: int, role: str) -> pl.Series:
    series = as_series(values)
    if len(series) != rows:
        raise InputError(
            f"The {role} column has {len(series):,} values, but the table has {rows:,} rows."
        )
    return series.fill_nan(None) if series.dtype.is_float() else series


def _ranks(series: pl.Series) -> Positions:
    return series.rank("dense").fill_null(0).cast(pl.Int64).to_numpy() - 1


def group_numbers(groups: Any, rows: int) -> Positions:
    """Number the groups from 0. A row with a blank group is a group of its own."""
    series = _column(groups, rows, "group")
    numbers = _ranks(series.cast(pl.String) if is_text(series.dtype) else series)
    blank = np.flatnonzero(numbers < 0)
    numbers[blank] = numbers.max() + 1 + np.arange(len(blank))
    return numbers


def time_numbers(time: Any, rows: int) -> Positions:
    """Number the distinct moments from 0, earliest first."""
    series = _column(time, rows, "time")
    label = f"The time column {series.name!r}" if series.name else "The time column"
    if is_text(series.dtype):
        series, form = text.guess(series.cast(pl.String))
        if form == text.TEXT and series.count():
            raise InputError(
                f"{label} holds neither dates nor numbers: it has {text.first_misfit(series)}."
            )
    if series.has_nulls():
        raise InputError(
            f"{label} is blank in {series.null_count():,} rows, which have no place in its order. "
            "Fill them in or remove them."
        )
    if not (series.dtype.is_numeric() or series.dtype.is_temporal()):
        raise InputError(f"{label} holds neither dates nor numbers, but {series.dtype}.")
    return _ranks(series)


def renumber(numbers: Positions) -> Positions:
    """Close the gaps that taking some of the rows leaves in their numbers."""
    return (np.cumsum(np.bincount(numbers) > 0) - 1)[numbers]


def time_blocks(moments: Positions, count: int) -> Positions:
    """Number up to `count` stretches of time, of nearly equal size. No moment is in two of them."""
    sizes = np.bincount(moments)
    middles = np.cumsum(sizes) - sizes / 2
    return renumber((middles * count / len(moments)).astype(np.intp)[moments])
