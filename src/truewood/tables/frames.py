"""Bring arrays, sparse matrices and the frames of any library into one of two forms."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series, is_pyarrow_table
from scipy import sparse

from truewood.errors import InputError, listing
from truewood.forks import may_lack_threads, require_threads
from truewood.tables.arrow import from_arrow_column, with_ordinary_types
from truewood.tables.matrix import Matrix, dense
from truewood.tables.partitioned import is_partitioned
from truewood.tables.series import as_series, from_objects, from_pandas, from_vector

EXACT_INTEGERS = 2**53
"""float64 tells whole numbers apart up to here."""
_POLARS_NUMBERS = {
    pl.Float32,
    pl.Float64,
    pl.Int8,
    pl.Int16,
    pl.Int32,
    pl.Int64,
    pl.UInt8,
    pl.UInt16,
    pl.UInt32,
}


@dataclass(frozen=True)
class Table:
    """A matrix if every column is a plain number, which is the fast path; else a polars frame."""

    data: Matrix | pl.DataFrame
    names: list[Any] | None
    encoded: tuple[Any, Matrix] | None = None
    """A schema and its features of these rows, for several fits to share."""

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.data.shape

    @property
    def headings(self) -> list[str]:
        """The names as text, or x0, x1 and so on if there are none."""
        return [str(name) for name in self.names or (f"x{at}" for at in range(self.data.shape[1]))]

    def column(self, position: int) -> pl.Series:
        """One column as a series."""
        if isinstance(self.data, pl.DataFrame):
            # Nameless, because polars would take a name such as ^a$ for a pattern.
            return self.data.to_series(position).alias("")
        return from_vector(dense(self.data[:, [position]])[:, 0])

    def take(self, rows: np.ndarray) -> "Table":
        """The rows at some positions."""
        is_frame = isinstance(self.data, pl.DataFrame)
        return Table(rows_of(self.data, rows) if is_frame else self.data[rows], self.names)


def _is_exact(array: np.ndarray) -> bool:
    """Whether float64 surely keeps apart the whole numbers from which an array was made."""
    if array.dtype.itemsize < 8 or not array.size:
        return True
    low, high = np.fmin.reduce(array, axis=None), np.fmax.reduce(array, axis=None)
    return not (low <= -EXACT_INTEGERS or high >= EXACT_INTEGERS)


def refuse_repeated(names: list[Any]) -> None:
    """Refuse a table in which two columns have one name."""
    if repeated := [name for name, count in Counter(map(str, names)).items() if count > 1]:
        raise InputError(f"More than one column is named {listing(repeated)}.")


def _from_pandas_frame(frame: Any) -> Table:
    names = frame.columns.tolist()
    refuse_repeated(names)
    dtypes = set(frame.dtypes.tolist())
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        array = frame.to_numpy(None if len(dtypes) == 1 else np.float64)
        if _is_exact(array):
            return Table(array, names)
    return Table(_side_by_side(from_pandas(series) for _, series in frame.items()), names)


def as_array(frame: pl.DataFrame) -> np.ndarray:
    """A frame of numbers as (rows, columns)."""
    return np.array([c.to_numpy() for c in frame]).T if may_lack_threads() else frame.to_numpy()


def rows_of(frame: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    """The rows at some positions."""
    return pl.DataFrame([c.gather(rows) for c in frame]) if may_lack_threads() else frame[rows]


def _from_polars(frame: pl.DataFrame) -> Table:
    dtypes = set(map(type, frame.dtypes))
    if frame.width and dtypes <= _POLARS_NUMBERS and _is_exact(array := as_array(frame)):
        return Table(array, frame.columns)
    if pl.Extension in dtypes:
        frame = with_ordinary_types(frame)
    return Table(frame, frame.columns)


def _side_by_side(columns: Any) -> pl.DataFrame:
    return pl.DataFrame([column.alias(str(at)) for at, column in enumerate(columns)])


def _from_array(X: Any) -> Table:
    array = np.asarray(X)
    if array.dtype.kind == "U" and not isinstance(X, np.ndarray):
        array = np.asarray(X, dtype=object)
    if np.ma.isMaskedArray(X):
        array = np.ma.filled(X.astype(np.float64), np.nan)
    if array.ndim != 2:
        raise InputError(
            f"Expected a 2D array or a table, but got a {array.ndim}D array. Reshape your data: "
            "array.reshape(-1, 1) is one column, and array.reshape(1, -1) is one row."
        )
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported.")
    if (
        array.dtype.kind in "bf"
        or (array.dtype.kind in "iu" and _is_exact(array))
        or not array.size
    ):
        return Table(array, None)
    return Table(_side_by_side(map(as_series, array.T)), None)


def _from_sparse(matrix: Any) -> Table:
    if matrix.ndim != 2:
        raise InputError(f"Expected a 2D matrix, but got a sparse array of shape {matrix.shape}.")
    matrix = matrix.tocsr()
    if matrix.dtype.kind in "iu" and not _is_exact(matrix.data):
        return _from_array(matrix.toarray())
    return Table(matrix, None)


def _from_records(records: list[Any]) -> pl.DataFrame:
    """A list of dicts, one for each row. A key that a row lacks is a missing value."""
    if not all(isinstance(record, Mapping) for record in records):
        raise InputError("The first row is a dict, so every row must be one.")
    names = list(dict.fromkeys(name for record in records for name in record))
    refuse_repeated(names)
    lacks_keys = any(len(record) < len(names) for record in records)
    if lacks_keys and len({str(name).casefold() for name in names}) < len(names):
        raise InputError(f"The rows spell their keys in different ways: {listing(names, 12)}.")
    return pl.DataFrame(
        [from_objects([row.get(name) for row in records]).alias(str(name)) for name in names]
    )


def _from_dict(columns: Mapping[Any, Any]) -> pl.DataFrame:
    """A dict of columns; or, if any value is a single one, a dict that is one row."""
    if all(isinstance(values, Mapping) for values in columns.values()):
        raise InputError(
            "Expected a dict of columns, a dict that is one row, or a list of such rows, but got "
            f"{'a dict of dicts' if columns else 'an empty dict'}."
        )
    if not all(map(_is_column, columns.values())):
        return _from_records([columns])
    refuse_repeated(list(columns))
    indexes = [values.index for values in columns.values() if is_pandas_series(values)]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise InputError("The dict's Series have different indexes. Make a DataFrame of them.")
    if len(set(map(len, columns.values()))) > 1:
        raise InputError("The dict's columns have different lengths.")
    return pl.DataFrame([as_series(values).alias(str(name)) for name, values in columns.items()])


def _is_column(values: Any) -> bool:
    """Whether a dict's value holds a value for each row."""
    return hasattr(values, "__len__") and not isinstance(values, str | bytes | Mapping)


def _as_polars(X: Any) -> pl.DataFrame | None:
    """Any table with named columns, but pandas', as a polars frame; None for anything else."""
    if isinstance(X, pl.DataFrame):
        return X
    if isinstance(X, Mapping) and not sparse.issparse(X):
        return _from_dict(X)
    if isinstance(X, list):
        return _from_records(X) if X and isinstance(X[0], Mapping) else None
    if isinstance(X, np.ndarray | Table) or is_pandas_dataframe(X) or is_partitioned(X):
        return None
    if is_pyarrow_table(X):
        require_threads()
        refuse_repeated(X.column_names)
        columns = zip(X.column_names, X.columns, strict=True)
        return pl.DataFrame([from_arrow_column(column).alias(name) for name, column in columns])
    native = nw.from_native(X, pass_through=True)
    if isinstance(native, nw.LazyFrame):
        raise InputError("The table is lazy. Collect it first, if it fits in memory.")
    if not isinstance(native, nw.DataFrame):
        return None
    require_threads()
    return native.to_polars()


def as_table(X: Any) -> Table:
    """Accept an array, a list of rows, a sparse matrix, dicts, or a table of any library."""
    if isinstance(X, Table):
        return X
    if isinstance(X, np.ndarray):
        return _from_array(X)
    if sparse.issparse(X):
        return _from_sparse(X)
    if is_pandas_dataframe(X):
        return _from_pandas_frame(X)
    if is_partitioned(X):
        raise InputError(
            "Only RandomForest and ExtraTrees can be fitted on a Dask DataFrame or a folder, and "
            "only predict and predict_proba take one. Call .compute() on it, if it fits in memory."
        )
    frame = _as_polars(X)
    return _from_array(X) if frame is None else _from_polars(frame)


def as_frame(X: Any) -> pl.DataFrame:
    """Any table as a polars frame in which each column keeps its own type."""
    frame = _as_polars(X)
    if frame is not None:
        return with_ordinary_types(frame)
    table = as_table(X)
    if isinstance(table.data, pl.DataFrame) or table.names is None or table is X:
        return pl.DataFrame(
            [table.column(at).alias(name) for at, name in enumerate(table.headings)]
        )
    return pl.DataFrame([as_series(X[name]).alias(str(name)) for name in table.names])
