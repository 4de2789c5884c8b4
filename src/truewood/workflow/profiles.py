"""What a model remembers of each column of numbers, to tell how a later table has written it.

`12.5%` is read as 12.5, but a workbook's cell that shows 12.5% holds 0.125, and so does a frame
that was read from it. Where only one of two tables has the sign, the values' size tells which.
"""

import math
from typing import Literal, TypedDict

import numpy as np
import polars as pl

from truewood.errors import InputError
from truewood.kernels.records import Floats
from truewood.notices import announce
from truewood.tables.numbers import may_be_fractions, unexpected_percent_sign

_ROWS_PROFILED = 2000
_FEW_DECIMALS = 6
_LEAST_LOG_SD = 0.3
"""A factor of two: later values may well stray that far, however alike those of training were."""
_CLEAR_LOG_ODDS = 3.0
_MOST_VALUES_OF_EVIDENCE = 20
_FEWEST_VALUES_TO_REFUSE = 10


class Profile(TypedDict):
    """A training column's mean and deviation of log10(|value|), zeros aside; and whether all
    its values have a few decimals, or are float32s."""

    log_mean: float
    log_sd: float
    precision: Literal["decimal", "float32"] | None


def _log_sizes(values: Floats) -> Floats:
    """log10 of the absolute value of each number that is finite and not 0."""
    return np.log10(np.abs(values[np.isfinite(values) & (values != 0)]))


def _sampled(column: pl.Series) -> Floats:
    """Some of a column's numbers, from all along it."""
    values = column.gather_every(1 + len(column) // _ROWS_PROFILED)
    return values.cast(pl.Float64).to_numpy()


def _precision(values: Floats) -> Literal["decimal", "float32"] | None:
    """How some values were rounded, if that could decide their side of a split."""
    values = values[np.isfinite(values)]
    with np.errstate(over="ignore"):
        # Nearly, since a workbook keeps only 15 or 16 digits.
        are_float32 = bool(
            (np.abs(values.astype(np.float32) - values) <= 1e-14 * np.abs(values)).all()
        )
        are_decimals = bool((values.round(_FEW_DECIMALS) == values).all())
    if are_float32 == are_decimals:
        return None
    return "float32" if are_float32 else "decimal"


def profiles_of(table: pl.DataFrame) -> dict[str, Profile]:
    """A profile of each column of numbers that holds more than zeros."""
    profiles = {}
    for column in table:
        if not column.dtype.is_numeric():
            continue
        values = _sampled(column)
        if len(sizes := _log_sizes(values)):
            # Rounded, since no more is needed, and one row's value should not show through.
            profiles[column.name] = Profile(
                log_mean=round(float(sizes.mean()), 1),
                log_sd=round(float(sizes.std()), 1),
                precision=_precision(values) if column.dtype.is_float() else None,
            )
    return profiles


def at_trained_precision(values: pl.Series, profile: Profile) -> pl.Series:
    """The float32 nearest 0.1 is not the float64 nearest it, and a split may lie between the two.
    This gives whichever training had."""
    if profile["precision"] == "float32" and values.dtype == pl.Float64:
        return values.cast(pl.Float32)
    if profile["precision"] != "decimal" or not values.dtype.is_float():
        return values
    given = values.to_numpy()
    if _precision(given[:_ROWS_PROFILED].astype(np.float64)) != "float32":
        return values
    restored = given.astype(np.float64)
    for decimals in range(_FEW_DECIMALS, 0, -1):
        rounded = restored.round(decimals)
        np.copyto(restored, rounded, where=rounded.astype(np.float32) == given.astype(np.float32))
    return pl.Series(values.name, restored)


def _log_odds_of_factor(sizes: Floats, profile: Profile, factor: float) -> float:
    """How much likelier the values are to be like those of training once multiplied by `factor`,
    if their logarithms are normally distributed."""
    gap = float(sizes.mean()) - profile["log_mean"]
    variance = max(profile["log_sd"], _LEAST_LOG_SD) ** 2
    # More values than this do not outweigh the chance that the column has simply drifted.
    count = min(len(sizes), _MOST_VALUES_OF_EVIDENCE)
    return count * (gap**2 - (gap + math.log10(factor)) ** 2) / (2 * variance)


def percent_factor(
    values: pl.Series, profile: Profile, *, has_sign: bool, is_workbook: bool
) -> float | None:
    """What to multiply a column by, where either it `has_sign` % or else training had.

    Returns
    -------
    float or None
        1, 100 or 0.01; or None if the values are all zero or missing, so that any will do.
    """
    sizes = _log_sizes(_sampled(values))
    if not len(sizes):
        return None
    factor = 0.01 if has_sign else 100.0
    log_odds = _log_odds_of_factor(sizes, profile, factor)
    if log_odds < -_CLEAR_LOG_ODDS:
        return 1.0
    is_clear = log_odds > _CLEAR_LOG_ODDS
    if is_clear and (has_sign or is_workbook):
        return factor
    if has_sign:
        raise unexpected_percent_sign(values.name)
    if is_workbook or (is_clear and len(sizes) >= _FEWEST_VALUES_TO_REFUSE):
        raise InputError(may_be_fractions(values.name))
    # Plain numbers are what `read_table` gives, and a few small ones may be just that.
    if is_clear:
        announce([may_be_fractions(values.name)])
    return 1.0


def scaled(values: pl.Series, factor: float) -> pl.Series:
    """The values times a `percent_factor`, as if they had been written so: 0.07 times 100 is 7,
    not the 7.000000000000001 that could fall on the other side of a threshold."""
    if factor == 1:
        return values
    products = (values.cast(pl.Float64) * factor).to_numpy()
    return pl.Series(values.name, [float(f"{product:.15g}") for product in products.tolist()])
