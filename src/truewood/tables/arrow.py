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


def without_extensions(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with no extension types, on which few of polars' operations work."""
    if not any(isinstance(dtype, pl.BaseExtension) for dtype in frame.dtypes):
        return frame
    columns = [
        _without_extension(column) if isinstance(column.dtype, pl.BaseExtension) else column
        for column in frame
    ]
    return pl.DataFrame(columns)


def from_arrow_column(column: Any) -> pl.Series:
    """A pyarrow chunked array, with its order of categories or its fixed offset kept."""
    import pyarrow as pa

    offset = _OFFSET.fullmatch(getattr(column.type, "tz", None) or "")
    if offset:
        sign, hours, minutes = offset.groups()
        utc = pl.Series(column.cast(pa.timestamp(column.type.unit)))
        return with_local_zone(utc, utc.dt.offset_by(f"{sign.strip('+')}{hours}h{minutes}m"))
    series = pl.Series(column)
    if series.dtype == pl.Categorical and column.type.ordered and column.num_chunks:
        levels = column.unify_dictionaries().chunk(0).dictionary.to_pylist()
        return series.cast(pl.String).cast(pl.Enum(levels))
    return series
