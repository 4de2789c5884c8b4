"""Time zones for timestamps that carry only an offset, such as `+09:00`.

The hour and the weekday that matter to a model are those of the local clock. A polars column keeps
its local clock only through a named zone, so one is found that agrees with all the offsets.
"""

from typing import Any

import polars as pl

from truewood.forks import require_threads

_SECONDS_PER_HOUR = 3600
_ROWS_TRIED_FIRST = 200
_ZONES = [
    # Offsets that are not whole hours, and so have no Etc zone.
    "Asia/Kolkata",
    "Asia/Kathmandu",
    "Asia/Kabul",
    "Asia/Yangon",
    "Asia/Tehran",
    "Australia/Darwin",
    "Australia/Adelaide",
    "America/St_Johns",
    # One zone for each widespread rule of daylight saving.
    "Europe/London",
    "Europe/Berlin",
    "Europe/Athens",
    "America/Halifax",
    "America/New_York",
    "America/Chicago",
    "America/Denver",
    "America/Los_Angeles",
    "America/Anchorage",
    "America/Mexico_City",
    "America/Santiago",
    "America/Sao_Paulo",
    "Africa/Cairo",
    "Asia/Jerusalem",
    "Australia/Sydney",
    "Pacific/Auckland",
]


def in_zone(utc: pl.Series, zone: str) -> pl.Series:
    """Timestamps of UTC that have no zone, as the same instants in a named one."""
    dtype: Any = utc.dtype
    # Unlike `replace_time_zone`, a cast needs none of polars' threads, which a fork loses.
    return utc.cast(pl.Int64).cast(pl.Datetime(dtype.time_unit, zone))


def _agrees(zone: str, utc: pl.Series, local: pl.Series) -> bool:
    """Whether the zone's clock shows the `local` times at the `utc` instants."""
    return (utc.dt.convert_time_zone(zone).dt.replace_time_zone(None) == local).all()


def with_local_zone(utc: pl.Series, local: pl.Series) -> pl.Series:
    """The `utc` instants, in a zone whose clock shows the `local` times; or in UTC if none does.

    Both series are timestamps without a zone, and have their missing values in the same rows.
    """
    require_threads()
    utc = utc.dt.replace_time_zone("UTC")
    first = local.is_not_null().arg_true().head(_ROWS_TRIED_FIRST)
    if first.is_empty():
        return utc
    first_utc, first_local = utc.gather(first), local.gather(first)
    offset = (first_local - first_utc.dt.replace_time_zone(None)).dt.total_seconds()[0]
    hours, remainder = divmod(offset, _SECONDS_PER_HOUR)
    candidates = _ZONES
    if offset == 0:
        candidates = ["UTC", *_ZONES]
    elif remainder == 0 and -12 <= hours <= 14:
        # The signs of these names are the reverse of the usual ones.
        candidates = [f"Etc/GMT{-hours:+d}", *_ZONES]
    for zone in candidates:
        if _agrees(zone, first_utc, first_local) and _agrees(zone, utc, local):
            return utc.dt.convert_time_zone(zone)
    return utc
