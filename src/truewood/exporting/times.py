"""The features of dates, durations and times of day in an ONNX graph.

A value that lands on a threshold changes sides with its last bit. So the graph recovers the whole
microseconds that `predict` starts from, and repeats its arithmetic step by step.
"""

from truewood.exporting.graph import Value
from truewood.exporting.zones import local_seconds
from truewood.tables.dates import DateColumn
from truewood.tables.numbers import NumberColumn
from truewood.text.dates import TIME
from truewood.text.durations import DURATION

_SECONDS_IN_A_DAY, _MICROSECONDS_IN_A_SECOND = 86_400, 1_000_000
_SECONDS_IN_A_MICROSECOND, _SECONDS_IN_A_NANOSECOND = 1 / 1e6, 1 / 1e9
_HOURS_IN_A_NANOSECOND = 1 / 3.6e12
"""polars divides a column by a number by multiplying it by the reciprocal."""


def _split(seconds: Value) -> tuple[Value, Value]:
    """The whole seconds and the further microseconds of the nearest whole microsecond."""
    whole = seconds.then("Floor")
    microseconds = ((seconds - whole) * _MICROSECONDS_IN_A_SECOND).then("Round")
    carry = microseconds // _MICROSECONDS_IN_A_SECOND
    return whole + carry, microseconds - carry * _MICROSECONDS_IN_A_SECOND


def _days_before(year: Value) -> Value:
    """The days in so many years of a 400-year era."""
    return year * 365 + year // 4 - year // 100 + year // 400


def _calendar(seconds: Value, microseconds: Value) -> dict[str, Value]:
    """Each part of a date, by Hinnant's civil-from-days, whose years start on 1 March."""
    days = seconds // _SECONDS_IN_A_DAY
    of_era = (days + 719_468) % 146_097
    year = (of_era - of_era // 1460 + of_era // 36_524 - of_era // 146_096) // 365
    since_march = of_era - _days_before(year)
    month = (since_march * 5 + 2) // 153
    # The first of January is 306 days after the first of March, in this such year or the last.
    january = _days_before(year - 1 + month // 10) + 306
    nanoseconds = seconds % _SECONDS_IN_A_DAY * 1e9 + microseconds * 1000
    return {
        "month": (month + 2) % 12 + 1,
        "day": since_march - (month * 153 + 2) // 5 + 1,
        "weekday": (days + 3) % 7 + 1,
        "day of year": of_era - january + 1,
        "hour": nanoseconds * _HOURS_IN_A_NANOSECOND,
    }


def date_features(given: Value, column: DateColumn) -> list[Value]:
    """What `DateColumn.features` gives, from seconds since 1970."""
    seconds, microseconds = _split(given)
    moment = (seconds * _MICROSECONDS_IN_A_SECOND + microseconds) / _MICROSECONDS_IN_A_SECOND
    if not column.parts:
        return [moment]
    parts = _calendar(local_seconds(seconds, column.zone), microseconds)
    return [moment, *(parts[name] for name in column.parts)]


def number_feature(given: Value, column: NumberColumn) -> Value:
    """What `NumberColumn.features` gives: for a duration or a time of day, from its seconds."""
    if column.form == DURATION:
        seconds, microseconds = _split(given)
        return (seconds * _MICROSECONDS_IN_A_SECOND + microseconds) * _SECONDS_IN_A_MICROSECOND
    if column.form == TIME:
        return (given * 1e9).then("Round") * _SECONDS_IN_A_NANOSECOND
    return given
