"""Lengths of time, as pandas, Python, spreadsheets, ISO 8601 and people write them."""

import polars as pl

from truewood.text.units import seconds_in

DURATION = "duration"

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
    amounts = [pl.col(unit).cast(pl.Float64) * seconds_in(unit) for unit in units]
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


def parse_whole(values: pl.Series) -> pl.Series | None:
    """The durations, if all the values are, and none is in doubt."""
    parsed = parse(values)
    return None if misfits(values, parsed).any() else parsed


def misfits(values: pl.Series, parsed: pl.Series) -> pl.Series:
    """Which values are no durations; or have two parts where others have three, since a race time
    of 45:30 beside one of 1:02:03 is in minutes, but need not be."""
    colons = values.str.count_matches(":").fill_null(0)
    return (parsed.is_null() & values.is_not_null()) | ((colons == 1) & (colons == 2).any())


def are_unmistakable(values: pl.Series) -> bool:
    """Whether some of a column's values could be nothing but durations."""
    return bool(values.str.contains(_UNMISTAKABLE).any())


def may_be_minutes(values: pl.Series) -> bool:
    """Whether all the values, such as 45:30, could as well be minutes and seconds."""
    return bool(values.str.contains(r"^[0-5]?\d:\d\d$").all())
