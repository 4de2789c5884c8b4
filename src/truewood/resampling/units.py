"""Read `groups` and `time`: which rows belong together, and in what order they came."""

from typing import Any

import numpy as np
import polars as pl

from truewood.errors import InputError
from truewood.tables.matrix import Positions
from truewood.tables.series import as_series, is_text
from truewood.text import columns
from truewood.text.labels import positions_in


def _column(values: Any, rows: int, role: str) -> pl.Series:
    series = as_series(values)
    if len(series) != rows:
        raise InputError(
            f"The {role} column has {len(series):,} values, but the table has {rows:,} rows."
        )
    return series


def _ranks(series: pl.Series) -> Positions:
    """Each value's place among the distinct ones, or -1 for a blank."""
    if is_text(series.dtype):
        text = series.cast(pl.String)
        distinct = pl.Series(sorted(text.unique().drop_nulls().to_list()), dtype=pl.String)
        return (positions_in(text, distinct) + 1) % (len(distinct) + 1) - 1
    values = series.drop_nulls().to_physical()
    is_exotic = values.dtype == pl.Int128 or not (
        values.dtype.is_numeric() or values.dtype == pl.Boolean
    )
    if is_exotic:
        return series.rank("dense").fill_null(0).cast(pl.Int64).to_numpy() - 1
    present, ranks = values.to_numpy(), np.full(len(series), -1)
    places = np.unique(present, return_inverse=True)[1]
    ranks[series.is_not_null().to_numpy()] = np.where(present == present, places, -1)
    return ranks


def group_numbers(groups: Any, rows: int) -> Positions:
    """Number the groups from 0. A row with a blank group is a group of its own."""
    numbers = _ranks(_column(groups, rows, "group"))
    blank = np.flatnonzero(numbers < 0)
    numbers[blank] = numbers.max() + 1 + np.arange(len(blank))
    return numbers


def time_numbers(time: Any, rows: int) -> Positions:
    """Number the distinct moments from 0, earliest first."""
    series = _column(time, rows, "time")
    label = f"The time column {series.name!r}" if series.name else "The time column"
    if is_text(series.dtype):
        series = columns.guess(series.cast(pl.String)).values
        if is_text(series.dtype) and series.count():
            raise InputError(
                f"{label} holds neither dates nor numbers: it has {columns.first_misfit(series)}."
            )
    if blanks := np.count_nonzero((ranks := _ranks(series)) < 0):
        raise InputError(
            f"{label} is blank in {blanks:,} rows, which have no place in its order. "
            "Fill them in or remove them."
        )
    if not (series.dtype.is_numeric() or series.dtype.is_temporal()):
        raise InputError(f"{label} holds neither dates nor numbers, but {series.dtype}.")
    return ranks


def renumber(numbers: Positions) -> Positions:
    """Close the gaps that taking some of the rows leaves in their numbers."""
    return (np.cumsum(np.bincount(numbers) > 0) - 1)[numbers]


def time_blocks(moments: Positions, count: int) -> Positions:
    """Number up to `count` stretches of time, of nearly equal size. No moment is in two of them."""
    sizes = np.bincount(moments)
    middles = np.cumsum(sizes) - sizes / 2
    return renumber((middles * count / len(moments)).astype(np.intp)[moments])
