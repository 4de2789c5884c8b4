"""Decide whether a target is classes or numbers, and refuse one that cannot be learned."""

from typing import Any, Literal, TypeAlias

import polars as pl
from numpy.typing import NDArray

from truewood.errors import InputError
from truewood.limits import MOST_ROWS_TIMES_CLASSES, check_limit
from truewood.resampling.metrics import METRICS, Metric, metric_named
from truewood.resampling.units import group_numbers
from truewood.tables.matrix import Positions
from truewood.tables.series import is_text
from truewood.text import columns
from truewood.text.numbers import NUMBER

Task: TypeAlias = Literal["classification", "regression"]

_MOST_CLASSES = 1000
"""Fewer than an estimator takes, since each class is tested and shown."""
_MOST_CODED_CLASSES = 30
_FEWEST_ROWS_PER_CODE = 3


def looks_like_classes(target: pl.Series) -> bool:
    """Numbers are class codes if there are two of them, or if a few count up from 0 or 1 with
    hardly a gap and none is very rare. Ratings from 3 to 9 are not, nor counts with a long tail."""
    if not target.dtype.is_numeric():
        return True
    counts = target.alias("code").value_counts().sort("code")
    codes = counts["code"].cast(pl.Float64)
    return len(codes) <= 2 or bool(
        len(codes) <= _MOST_CODED_CLASSES
        and (codes == codes.round()).all()
        and codes[0] in (0, 1)
        and codes[-1] - codes[0] <= len(codes)
        and (counts["count"] >= _FEWEST_ROWS_PER_CODE).all()
    )


def classes_of(target: pl.Series) -> tuple[NDArray[Any], Positions]:
    """The sorted labels, and each row's position among them."""
    if isinstance(target.dtype, pl.Decimal):
        target = target.cast(pl.Float64 if target.dtype.scale else pl.Int128)
    if target.dtype == pl.Int128 and not target.cast(pl.Int64, strict=False).has_nulls():
        target = target.cast(pl.Int64)
    if is_text(target.dtype) or target.dtype == pl.Int128:
        target = target.cast(pl.String)
    return target.unique().sort().to_numpy(writable=True), group_numbers(target, len(target))


def _check_classes(target: pl.Series, rows: int) -> None:
    count = target.n_unique()
    if count > min(_MOST_CLASSES, len(target) // 2):
        raise InputError(
            f"The target {target.name!r} has {count:,} different values in {len(target):,} rows: "
            f"too many to be classes, of which there can be {_MOST_CLASSES:,} and one for every "
            "two rows."
        )
    check_limit(
        count * rows, MOST_ROWS_TIMES_CLASSES, "The table", "rows times classes", "Give --sample N."
    )


def check_numbers(target: pl.Series, metric: Metric) -> None:
    """Refuse a target that is not numbers that the metric can take."""
    if is_text(target.dtype):
        found = columns.first_misfit(target.cast(pl.String), NUMBER)
        raise InputError(
            f"Regression and {metric.title} need a target of numbers, but {target.name!r} has "
            f"{found}."
        )
    values = target.cast(pl.Float64)
    if values.is_infinite().any():
        raise InputError(f"The target {target.name!r} has infinite values.")
    if metric.name == "rmsle" and (values < 0).any():
        raise InputError(
            f"RMSLE needs a target that is never negative, but {target.name!r} has "
            f"{target.min()!r}."
        )


def choose_metric(target: pl.Series, task: Task | None, name: str | None, rows: int) -> Metric:
    """The metric to judge by, which also settles the task. `target` has no blanks, and `rows` of
    it will be used."""
    if task not in (None, "classification", "regression"):
        raise InputError(f"The task must be 'classification' or 'regression'. Got {task!r}.")
    if not (target.dtype.is_numeric() or target.dtype == pl.Boolean or is_text(target.dtype)):
        raise InputError(
            f"The target {target.name!r} holds {target.dtype}, but must hold numbers or labels."
        )
    if target.n_unique() < 2:
        raise InputError(
            f"The target {target.name!r} is {target[0]!r} in every row, so there is nothing to "
            "learn."
        )
    if name is None:
        for_classes = looks_like_classes(target) if task is None else task == "classification"
        metric = METRICS["brier" if for_classes else "rmse"]
    else:
        metric = metric_named(name)
        if task is not None and metric.for_classes != (task == "classification"):
            raise InputError(f"{metric.title} is not a metric for {task}.")
    if metric.for_classes:
        _check_classes(target, rows)
    else:
        check_numbers(target, metric)
    return metric
