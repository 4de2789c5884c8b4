"""Tables that lie in partitions: a Dask DataFrame, or a folder of Parquet files."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from narwhals.dependencies import is_dask_dataframe

from truewood.errors import InputError, needing

Method = TypeVar("Method", bound=Callable[..., Any])

_PAIRING = (
    "Rows are paired by their position in each partition. Keep the target in the table, and give "
    "its name as y."
)


def is_partitioned(X: Any) -> bool:
    """Whether a table is of either kind."""
    if isinstance(X, str | os.PathLike):
        return Path(X).is_dir()
    return not isinstance(X, np.ndarray) and is_dask_dataframe(X)


def as_dask(X: Any) -> Any:
    """Either kind as a Dask DataFrame."""
    if is_dask_dataframe(X):
        return X
    with needing("dask"):
        import dask.dataframe
    if not any(Path(X).rglob("*.parq*")):
        raise InputError(f"There are no Parquet files in {X}.")
    return dask.dataframe.read_parquet(os.fspath(X), blocksize="32MiB")


def _as_dask_series(y: Any) -> Any:
    """A target as a Dask Series, from that, a DataFrame of one column or a Dask array."""
    import dask.array
    import dask.dataframe

    if isinstance(y, dask.array.Array) and y.ndim in (1, 2):
        y = dask.dataframe.from_dask_array(y)
    if is_dask_dataframe(y) and len(y.columns) == 1:
        y = y[y.columns[0]]
    if not isinstance(y, dask.dataframe.Series):
        raise InputError(
            "With a partitioned table, y must be a column's name, or one column in the same "
            "partitions: a Dask Series, DataFrame or array."
        )
    return y


def _with_column(part: Any, y: Any, name: str) -> Any:
    """A pandas partition with y as a further column. Index labels may repeat, so are ignored."""
    if len(part) != len(y):
        raise InputError(
            f"A partition of X has {len(part):,} rows, but that of y has {len(y):,}. {_PAIRING}"
        )
    return part.assign(**{name: y.array})


def partitions_with_target(table: Any, y: Any, name: str) -> list[Any]:
    """Each partition of a Dask DataFrame, with `y` beside it as the column `name`.

    Rows are paired by their position in the partition, as scikit-learn pairs X and y.

    Returns
    -------
    list of dask.delayed.Delayed
        A pandas DataFrame for each partition.
    """
    y = _as_dask_series(y)
    if y.npartitions != table.npartitions:
        raise InputError(
            f"X has {table.npartitions:,} partitions, but y has {y.npartitions:,}. {_PAIRING}"
        )
    # One graph for both, so that a source that they share is read or shuffled only once.
    paired = table.map_partitions(
        _with_column,
        y,
        name,
        meta=_with_column(table._meta, y._meta, name),
        align_dataframes=False,
        enforce_metadata=False,
    )
    # Simplifying leaves unused columns unread. Optimising would also merge Parquet partitions,
    # and not alike for X and y.
    return paired.simplify().to_delayed(optimize_graph=False)


def _answered(part: Any, model: Any, name: str, empty: Any, more: dict[str, Any]) -> Any:
    if not len(part):
        return empty
    names = {"columns": empty.columns} if empty.ndim == 2 else {"name": empty.name}
    answers = type(empty)(getattr(model, name)(part, **more), part.index, **names)
    return answers.astype(empty.dtypes)


def by_partition(method: Method) -> Method:
    """Make `predict` or `predict_proba` answer a partitioned table lazily, with a Dask Series or
    DataFrame."""

    @functools.wraps(method)
    def dispatched(model: Any, *given: Any, **more: Any) -> Any:
        if not (given and is_partitioned(X := given[0])):
            return method(model, *given, **more)
        table, classes = as_dask(X), getattr(model, "classes_", np.empty(0))
        if getattr(model, "n_outputs_", 1) > 1:
            raise InputError("A partitioned table is predicted for one output, not for several.")
        import dask
        import pandas as pd

        empty = pd.Series(classes[:0], name="prediction")
        if method.__name__ == "predict_proba":
            empty = pd.DataFrame(np.empty((0, len(classes))), columns=classes)
        # As one task, so that it goes to each worker once.
        sent = dask.delayed(model, traverse=False)
        return table.map_partitions(
            _answered, sent, method.__name__, empty, more, meta=empty, align_dataframes=False
        )

    return cast(Method, dispatched)
