"""Arrow's types that polars would lose, refuse or leave opaque, as ordinary polars columns."""

import json
import re
from typing import Any

import numpy as np
import polars as pl

from truewood.text.zones import with_local_zone

_PERIODS = {
    "Y-DEC": ("Y", 1, 0),
    "A-DEC": ("Y", 1, 0),
    "Q-DEC": ("M", 3, 0),
    "M": ("M", 1, 0),
    "W-SUN": ("D", 7, -10),
    "D": ("D", 1, 0),
    "h": ("h", 1, 0),
    "H": ("h", 1, 0),
    "min": ("m", 1, 0),
    "T": ("m", 1, 0),
    "s": ("s", 1, 0),
    "S": ("s", 1, 0),
}
"""By pandas' frequency: NumPy's unit, the units in a period, and the start of period 0."""
_OFFSET = re.compile(r"([-+])(\d\d):(\d\d)")


def _period_starts(ordinals: pl.Series, frequency: str) -> pl.Series:
    """The timestamp at which each of pandas' numbered periods starts."""
    unit, length, origin = _PERIODS[frequency]
    counts = ordinals.fill_null(0).to_numpy() * length + origin
    starts = counts.astype(f"datetime64[{unit}]").astype("datetime64[us]")
    starts[ordinals.is_null().to_numpy()] = np.datetime64("NaT")
    return pl.Series(ordinals.name, starts)


def _without_extension(column: pl.Series) -> pl.Series:
    """A column of pandas' periods as their starts, and of any other extension as it is stored."""
    dtype: Any = column.dtype
    if dtype.ext_name() == "pandas.period":
        frequency = json.loads(dtype.ext_metadata())["freq"]
        if frequency in _PERIODS:
            return _period_starts(column.ext.storage(), frequency)
    return column.ext.storage()


def _offset_of(zone: str | None) -> str | None:
    """A time zone such as +05:30, for which polars has no name, as an argument of `offset_by`."""
    found = _OFFSET.fullmatch(zone or "")
    return f"{found[1].strip('+')}{found[2]}h{found[3]}m" if found else None


def _at_offset(utc: pl.Series, offset: str) -> pl.Series:
    """Timestamps in UTC, in a named zone whose clock is so far ahead."""
    return with_local_zone(utc, utc.dt.offset_by(offset))


def _as_ordinary(column: pl.Series) -> pl.Series:
    """The column, in a type on which polars can work."""
    dtype = column.dtype
    if isinstance(dtype, pl.BaseExtension):
        return _without_extension(column)
    if isinstance(dtype, pl.Datetime) and (offset := _offset_of(dtype.time_zone)):
        return _at_offset(column.to_physical().cast(pl.Datetime(dtype.time_unit)), offset)
    return column


def with_ordinary_types(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with no extension type and no offset for a zone. polars can hold those, but few
    of its operations work on them."""
    for dtype in frame.dtypes:
        if isinstance(dtype, pl.BaseExtension) or _offset_of(getattr(dtype, "time_zone", None)):
            return pl.DataFrame([_as_ordinary(column) for column in frame])
    return frame


def from_arrow_column(column: Any) -> pl.Series:
    """A pyarrow chunked array, with its order of categories or its fixed offset kept."""
    import pyarrow as pa  # type: ignore[import-untyped]

    if offset := _offset_of(getattr(column.type, "tz", None)):
        return _at_offset(pl.Series(column.cast(pa.timestamp(column.type.unit))), offset)
    series = pl.Series(column)
    if series.dtype == pl.Categorical and column.type.ordered and column.num_chunks:
        levels = column.unify_dictionaries().chunk(0).dictionary.to_pylist()
        return series.cast(pl.String).cast(pl.Enum(levels))
    return series
