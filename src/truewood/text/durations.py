"""Lengths of time, as pandas, Python, spreadsheets, ISO 8601 and people write them."""

import polars as pl

DURATION = "duration"
SECONDS_PER_UNIT = {
    "weeks": 604_800,
    "days": 86_400,
    "hours": 3600,
    "hrs": 3600,
    "hr": 3600,
    "h": 3600,
    "minutes": 60,
    "min": 60,
    "seconds": 1,
    "sec": 1,
    "s": 1,
}

_AMOUNT = r"\d{1,9}(?:\.\d+)?"
_CLOCK = r"(?P<hours>\d{1,9}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
_DAYS_AND_CLOCK = rf"^(?P<days>-?\d{{1,9}}) days?(?:,? \+?{_CLOCK})?$"
"""`2 days 16:00:00`. A minus belongs to the days alone: `-1 days +23:00:00` is an hour before."""
_CLOCK_ALONE = rf"^(?P<sign>-)?{_CLOCK}$"
_ISO = (
    rf"^(?P<sign>-)?P(?:(?P<days>-?{_AMOUNT})D)?(?:T(?:(?P<hours>{_AMOUNT})H)?"
    rf"(?:(?P<minutes>{_AMOUNT})M)?(?:(?P<seconds>{_AMOUNT})S)?)?$"
)
_WORDS = (
    rf"^(?P<sign>-)?(?:(?P<days>{_AMOUNT}) ?(?:d|days?),? ?)?"
    rf"(?:(?P<hours>{_AMOUNT}) ?(?:h|hrs?|hours?),? ?)?"
    rf"(?:(?P<minutes>{_AMOUNT}) ?(?:m|mins?|minutes?),? ?)?"
    rf"(?:(?P<seconds>{_AMOUNT}) ?(?:s|secs?|seconds?))?$"
)
_UNMISTAKABLE = r":|^-?P.*\d.*\d|^-?PT|\d ?[a-z]+,? ?\d"
"""What `5m`, which may be metres or millions, lacks: a clock, ISO's letters or a second unit."""
SHAPE = r"^-?(\d+:\d\d|P-?[T\d]|[\d.]+ ?[dhms])"


def _seconds(values: pl.Series, pattern: str) -> pl.Series:
    """The seconds in each value that fits the pattern, and null for the others."""
    parts = values.str.extract_groups(pattern).struct.unnest()
    units = [name for name in parts.columns if name != "sign"]
    amounts = [pl.col(unit).cast(pl.Float64) * SECONDS_PER_UNIT[unit] for unit in units]
    seconds: pl.Expr = pl.when(pl.any_horizontal(pl.col(units).is_not_null())).then(
        pl.sum_horizontal(amounts)
    )
    if "sign" in parts.columns:
        seconds = pl.when(pl.col("sign").is_null()).then(seconds).otherwise(-seconds)
    return parts.select(seconds).to_series()


def from_seconds(seconds: pl.Series) -> pl.Series:
    """Numbers of seconds as durations, to the microsecond."""
    microseconds = (seconds.cast(pl.Float64) * 1e6).round().cast(pl.Int64, strict=False)
    return microseconds.cast(pl.Duration("us"))


def parse(values: pl.Series) -> pl.Series:
    """Durations, with null for each value that is not one. `1:30` is an hour and a half."""
    seconds = values.clear(len(values)).cast(pl.Float64)
    for pattern in _DAYS_AND_CLOCK, _CLOCK_ALONE, _ISO, _WORDS:
        if seconds.count() < values.count():
            seconds = seconds.fill_null(_seconds(values, pattern))
    return from_seconds(seconds)


def parse_unannounced(values: pl.Series) -> pl.Series | None:
    """The durations in a column of unknown kind, if it can hold nothing else."""
    if not values.str.contains(_UNMISTAKABLE).any():
        return None
    colons = values.str.count_matches(":")
    if (colons == 1).any() and (colons == 2).any():
        # A race time of 45:30 beside one of 1:02:03 is in minutes, but need not be.
        return None
    parsed = parse(values)
    return parsed if parsed.count() == values.count() else None
