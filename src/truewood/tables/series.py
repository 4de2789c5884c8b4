"""One column of any library, or a list of Python values, as a polars series."""

import datetime
import numbers
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from narwhals.dependencies import is_pandas_dataframe, is_pandas_index, is_pandas_series

from truewood.errors import InputError
from truewood.forks import require_threads
from truewood.tables.arrow import from_arrow_column
from truewood.text.zones import in_zone, with_local_zone

FEW_ROWS = 500
"""Up to here plain Python is faster than the few polars calls that would replace it."""
_PANDAS_NUMBERS = ("integer", "floating", "boolean")


def is_text(dtype: pl.DataType) -> bool:
    """Whether a column holds text, plain or as categories."""
    return dtype in (pl.String, pl.Categorical, pl.Enum)


def is_unsupported(dtype: pl.DataType) -> bool:
    """Whether a column holds lists, records, bytes or other objects, which cannot be features."""
    return dtype.is_nested() or dtype in (pl.Object, pl.Binary)


def label_of(value: Any) -> str:
    """The text by which a category is matched. It depends on the value alone: 3 is 3.0."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if is_whole else value)


def from_objects(values: list[Any]) -> pl.Series:
    """Python objects as numbers if all are, as dates if all are, and otherwise as text."""
    values = [value if type(value) is str or not _is_blank(value) else None for value in values]
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return pl.Series(values, dtype=pl.String)
    if any(issubclass(kind, dict | list | set | np.ndarray | complex) for kind in kinds):
        return pl.Series(values, dtype=pl.Object)
    if kinds & {np.datetime64, np.timedelta64}:
        return from_objects([_as_python_time(value) for value in values])
    if all(issubclass(kind, datetime.datetime) for kind in kinds):
        return _from_timestamps(values)
    for family in numbers.Number | np.bool_, datetime.date, datetime.timedelta, datetime.time:
        if all(issubclass(kind, family) for kind in kinds):
            return pl.Series(
                [v.item() if isinstance(v, np.generic) else v for v in values], strict=False
            )
    return pl.Series(
        [None if value is None else label_of(value) for value in values], dtype=pl.String
    )


def _as_python_time(value: Any) -> Any:
    """NumPy's timestamp or duration as Python's, in any unit; and any other value as it is."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    return value


def _zone_name(zone: Any) -> str | None:
    """The name of a zone from `zoneinfo` or pytz; or None for a bare offset."""
    return getattr(zone, "key", None) or getattr(zone, "zone", None)


def _from_timestamps(values: list[Any]) -> pl.Series:
    """Python's datetimes and None, with their local clock if all have an offset."""
    zones = [value.tzinfo for value in values if value is not None]
    if any(zone is None for zone in zones) or _zone_name(zones[0]):
        return pl.Series(values, strict=False)
    local = [value and value.replace(tzinfo=None) for value in values]
    utc = [value and value.astimezone(datetime.UTC).replace(tzinfo=None) for value in values]
    return with_local_zone(pl.Series(utc), pl.Series(local))


def _is_blank(value: Any) -> bool:
    """Whether a value is None, NaN, NaT or pandas' NA."""
    if isinstance(value, numbers.Number | np.generic | datetime.date):
        return bool(value != value)
    return value is None or type(value).__name__ == "NAType"


def from_pandas(series: Any) -> pl.Series:
    """Convert without pyarrow, which pandas users need not have."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_vector(series.to_numpy())
    if dtype.name.startswith("period"):
        return from_vector(series.dt.to_timestamp().to_numpy())
    if dtype.name == "category":
        return _from_pandas_categorical(series)
    if hasattr(dtype, "pyarrow_dtype") and dtype.kind == "M":
        return from_arrow_column(series.array.__arrow_array__())
    if getattr(dtype, "tz", None):
        return _from_pandas_zoned(series)
    if len(series) <= FEW_ROWS:
        return from_objects(series.tolist())
    try:
        codes, distinct = series.factorize()
    except (TypeError, NotImplementedError):
        # Lists and the like have no hash. Their column may yet be one that is not used.
        return from_objects(series.tolist())
    values = distinct.tolist()
    return from_objects([*values, None]).gather(np.where(codes < 0, len(values), codes))


def _from_pandas_zoned(series: Any) -> pl.Series:
    """Timestamps with a named zone or a fixed offset, as the same instants on the same clock."""
    utc = from_vector(series.dt.tz_convert(None).to_numpy())
    name = _zone_name(series.dtype.tz)
    if name:
        return in_zone(utc, name)
    return with_local_zone(utc, from_vector(series.dt.tz_localize(None).to_numpy()))


def _from_pandas_categorical(series: Any) -> pl.Series:
    """Categories as text: an `Enum` of the declared levels if they are ordered."""
    codes, used = series.factorize()
    labels = [label_of(value) for value in used.tolist()]
    dtype: pl.DataType = pl.Categorical()
    if series.cat.ordered:
        dtype = pl.Enum(list(dict.fromkeys(map(label_of, series.cat.categories.tolist()))))
    return pl.Series([*labels, None], dtype=dtype).gather(np.where(codes < 0, len(labels), codes))


def label_dtypes_of(X: Any) -> dict[str, pl.DataType]:
    """The type of the labels in each pandas categorical of numbers or booleans."""
    if not is_pandas_dataframe(X):
        return {}
    dtypes = {}
    for name, dtype in X.dtypes.items():
        if dtype.name == "category" and dtype.categories.inferred_type in _PANDAS_NUMBERS:
            dtypes[str(name)] = as_series(dtype.categories[:1]).dtype
    return dtypes


def as_series(values: Any) -> pl.Series:
    """One column from any library, or from a list."""
    if isinstance(values, pl.Series):
        return values
    if is_pandas_index(values):
        values = values.to_series()
    if is_pandas_series(values):
        return from_pandas(values)
    if isinstance(native := nw.from_native(values, series_only=True, pass_through=True), nw.Series):
        require_threads()
        return native.to_polars()
    if np.ma.isMaskedArray(values):
        values = values.tolist()
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim != 1:
        raise InputError(f"Expected one value per row, but got an array of shape {array.shape}.")
    return from_vector(array)


def from_vector(array: np.ndarray) -> pl.Series:
    """Convert a one-dimensional NumPy array."""
    if array.dtype.kind in "mM" and np.datetime_data(array.dtype)[0] not in ("ms", "us", "ns"):
        array = array.astype(f"{array.dtype.kind}8[us]")
    if array.dtype.kind in "biufmM":
        return pl.Series(array)
    return from_objects(array.astype(str).tolist() if array.dtype.kind == "S" else array.tolist())
