"""Dates and times of day. A date's format is a `strptime` pattern, without the time."""

import datetime
import itertools
import re
import shlex

import polars as pl

from truewood.text.blanks import GLANCE
from truewood.text.zones import with_local_zone

TIME = "time"
_FULL_YEAR = r"(?:19|20)\d\d"
_MONTH_NAME = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
SHAPE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/. ]\w{1,9}[-/. ]\d\d|[A-Za-z]{3,9} \d\d?,? \d\d"
    rf"|{_FULL_YEAR}([-/M]\d\d|[- ]{_MONTH_NAME}|[- ]?Q[1-4])$"
    rf"|(\d\d?[-/]|\d\d\.|{_MONTH_NAME}(, |[- /])?|Q[1-4][- ]){_FULL_YEAR}$|{_MONTH_NAME}-\d\d$"
    rf"|\d\d?{_MONTH_NAME}\d\d)"
)
DOUBTFUL_SHAPE = rf"^(\d\d?[- ]{_MONTH_NAME}|{_MONTH_NAME}[- ]\d\d?|(0[1-9]|1[0-2])/\d\d)$"
"""A month beside a number that may be its day or its year."""
POINTED_MONTH = rf"^(0[1-9]|1[0-2])\.{_FULL_YEAR}$"
"""12.2019, which would also read as a number."""
TIME_SHAPE = r"^\d\d?(:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?|\.\d\d\.\d\d)$"

_YEAR_FIRST = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"]
_NAMED_MONTHS = ["%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%d %B %y", "%B %d, %Y", "%B %d %Y"]
_NAMED_MONTHS += ["%d%B%Y", "%d%B%y"]  # as SAS and Stata write them
_YEAR_LAST = [
    f"{a}{s}{b}{s}{y}" for s in "/-." for y in ("%Y", "%y") for a, b in (("%d", "%m"), ("%m", "%d"))
]
SHORT_MONTH = "%B-%y"
_MONTHS = [
    "%B-%Y",
    "%B %Y",
    "%B/%Y",
    "%B%Y",
    "%B, %Y",
    "%m.%Y",
    SHORT_MONTH,
    "%m/%Y",
    "%m-%Y",
    "%Y/%m",
    "%Y-%B",
    "%Y %B",
    "%YM%m",
]
_QUARTERS = ["%YQ%q", "%Y-Q%q", "%Y Q%q", "Q%q %Y", "Q%q-%Y"]
_PATTERNS = _YEAR_FIRST + _NAMED_MONTHS + _YEAR_LAST + _MONTHS + _QUARTERS
_FIRST_MONTHS_OF_QUARTERS = {"Q1": "Q01", "Q2": "Q04", "Q3": "Q07", "Q4": "Q10"}
_OFFSET = r" ?(Z|[-+]\d\d(:?\d\d)?)$"
_PLAUSIBLE_YEARS_AHEAD = 10
_YEARS_THAT_FILL_A_CENTURY = 95
_MONTH = r"^(19|20)\d\d-\d\d$"
_YEAR_1000 = -30_610_224_000 * 10**6  # in microseconds since 1970
_CLOCK = re.compile(
    r"(?P<gap>,? |T|^)\d\d?:\d\d(?P<seconds>:\d\d(\.\d+)?)?(?P<half> ?[AaPp][Mm])?"
    r"(?P<zone> ?(?P<offset>Z|[-+]\d\d(:?\d\d)?)| UTC| GMT)?$"
)


def order_of(pattern: str) -> str | None:
    """Either "dmy" or "mdy", for a pattern whose dates could be mistaken for the other."""
    return {"d": "dmy", "m": "mdy"}[pattern[1]] if pattern in _YEAR_LAST else None


def _clock_of(value: str) -> tuple[str, bool]:
    """The pattern of the time with which a value ends, and whether it names a zone."""
    if not (found := _CLOCK.search(value)):
        return "", False
    clock = found["gap"] + ("%I:%M" if found["half"] else "%H:%M")
    clock += ":%S%.f" * bool(found["seconds"]) + " %p" * bool(found["half"])
    return clock + ("%#z" if found["offset"] else found["zone"] or ""), bool(found["zone"])


def _first_misfit(values: pl.Series, parsed: pl.Series) -> str | None:
    if parsed.count() == values.count():
        return None
    return values.filter(parsed.is_null() & values.is_not_null())[0]


def _timestamps(values: pl.Series, pattern: str) -> pl.Series:
    """The values that fit the pattern, in UTC if it has an offset; and null for the others."""
    # Parsing holds a cache of its results, which pays for days but not for seconds.
    parsed = values.str.to_datetime(
        pattern, time_unit="us", strict=False, cache="%S" not in pattern
    )
    return parsed.dt.replace_time_zone(None)


def _first_days(values: pl.Series, pattern: str) -> pl.Series:
    """The first day of each month or quarter, and null for a value that does not fit."""
    values = values.set(~values.str.contains(SHAPE).fill_null(True), None)
    if pattern in _QUARTERS:
        values = values.str.replace_many(_FIRST_MONTHS_OF_QUARTERS)
        pattern = pattern.replace("%q", "%m")
    return _timestamps("1 " + values, f"%d {pattern}").alias(values.name)


def _with_written_zone(utc: pl.Series, values: pl.Series, pattern: str) -> pl.Series:
    """The instants that were parsed from `values`, on the clock on which they were written."""
    offsets = values.str.extract(_OFFSET).drop_nulls().unique()
    if offsets.str.contains(r"[1-9]").any():
        local = parse(values.str.replace(_OFFSET, ""), pattern)
        if local.dtype == utc.dtype and local.count() == utc.count():
            return with_local_zone(utc, local)
    return utc.dt.replace_time_zone("UTC")


def _without_first_millennium(parsed: pl.Series) -> pl.Series:
    """Null for the dates in which a pattern for four digits has read "24" as the first century."""
    if (parsed.to_physical().min() or 0) < _YEAR_1000:  # type: ignore[operator]
        return parsed.set(parsed.dt.year().fill_null(0) < 1000, None)
    return parsed


def parse(values: pl.Series, pattern: str) -> pl.Series:
    """Dates in `pattern`, with null from the first that does not fit. A column may mix its ways of
    writing the time, or of leaving it out; but it gives a zone always or never."""
    if pattern in _MONTHS or pattern in _QUARTERS:
        return _without_first_millennium(_first_days(values, pattern)).cast(pl.Date)
    parsed, clocks = values.clear(len(values)).cast(pl.Datetime("us")), dict[str, bool]()
    while (value := _first_misfit(values, parsed)) is not None:
        if re.match(_MONTH, value) and pattern == _YEAR_FIRST[0]:
            values, value = values.str.replace(_MONTH, "$0-01"), f"{value}-01"
            clocks.pop("", None)
        clock, is_zoned = _clock_of(value)
        if clock in clocks or (not is_zoned) in clocks.values():
            break
        attempt = _timestamps(values, pattern + clock)
        parsed = parsed.fill_null(attempt) if parsed.count() else attempt
        clocks[clock] = is_zoned
    parsed = _without_first_millennium(parsed)
    if any(clocks.values()):
        return _with_written_zone(parsed, values, pattern)
    return parsed if any(clocks) else parsed.cast(pl.Date)


def parse_whole(values: pl.Series, pattern: str) -> pl.Series | None:
    """The dates, if all fit the pattern."""
    parsed = values
    for part in values.head(GLANCE), values:
        if (parsed := parse(part, pattern)).count() < part.count():
            return None
    return parsed


def readings(values: pl.Series, order: str | None) -> dict[str, pl.Series]:
    """The dates under the pattern that fits them all, or under both if two tell different dates."""
    patterns = [p for p in _PATTERNS if not order or order_of(p) in (None, order)]
    fitting = ((p, dates) for p in patterns if (dates := parse_whole(values, p)) is not None)
    found = list(itertools.islice(fitting, 1))
    if found and order_of(found[0][0]):
        found += [
            other for other in itertools.islice(fitting, 1) if not other[1].equals(found[0][1])
        ]
    return dict(found)


def are_seasons(values: pl.Series) -> bool:
    """Whether values such as 2010/11 and 2011/12 are pairs of years, and not months."""
    pairs = [re.fullmatch(r"\d\d(\d\d)[-/](\d\d)", own) for own in set(values.to_list())]
    return len(pairs) > 1 and all(own and (int(own[1]) + 1) % 100 == int(own[2]) for own in pairs)


def months_unless_days(dates: pl.Series) -> tuple[pl.Series | None, str | None]:
    """Dates that were read from values such as Dec-19, which may be a month or the 19th of one.

    Returns
    -------
    dates : Series or None
        None if the numbers are like days: none passes 31, yet some would be years to come.
    notice : str or None
        If they could be either.
    """
    years = set((dates.dt.year() % 100).drop_nulls())
    if not years <= set(range(1, 32)):
        return in_likeliest_century(dates)
    if min(years) < 10 and 2000 + max(years) > datetime.date.today().year:
        return None, None
    return dates, (
        f"The values of {dates.name!r}, such as Dec-19, were read as a month and a year. If they "
        f"are a month and a day, give --as-text {shlex.quote(dates.name)}."
    )


def in_century_ending(dates: pl.Series, last_year: int) -> pl.Series:
    """Dates whose years had two digits, moved into the hundred years that end with `last_year`."""
    years_to_add = (last_year - dates.dt.year()) // 100 * 100
    if not (years_to_add != 0).any():
        return dates
    return dates.dt.offset_by(years_to_add.cast(pl.String) + "y")


def _span(dates: pl.Series) -> int:
    """The years between the earliest date and the latest."""
    first, last = dates.dt.year().drop_nulls().sort().gather([0, -1])
    return last - first


def in_likeliest_century(dates: pl.Series) -> tuple[pl.Series, str | None]:
    """Settle the centuries of two-digit years, with a notice if they are in doubt.

    `strptime` reads them as 1969 to 2068, which tears a column of birthdays in two. They are all
    put in the past if that brings them closer together, or if they fill a century either way.
    """
    this_year = datetime.date.today().year
    if not (dates.dt.year() > this_year).any():
        return dates, None
    past = in_century_ending(dates, this_year)
    if _span(past) < _span(dates) or _span(dates) >= _YEARS_THAT_FILL_A_CENTURY:
        dates = past
    elif not (dates.dt.year() > this_year + _PLAUSIBLE_YEARS_AHEAD).any():
        return dates, None
    years = dates.dt.year()
    notice = (
        f"The two-digit years in {dates.name!r} were read as {years.min()!r} to {years.max()!r}. "
        "If that is wrong, write them with four digits."
    )
    return dates, notice


def parse_times(values: pl.Series) -> pl.Series:
    """Times of day, with null from the first that does not fit."""
    colons = values.str.replace(r"^(\d\d?)\.(\d\d)\.", "$1:$2:")
    on_a_day = "2000-01-01 " + colons.set(~values.str.contains(TIME_SHAPE).fill_null(True), None)
    return parse(on_a_day, _YEAR_FIRST[0]).cast(pl.Datetime("us")).dt.time().alias(values.name)


def misfits(values: pl.Series) -> pl.Series:
    """Which values do not fit the pattern that fits most of the first few."""
    glance = values.drop_nulls().head(GLANCE)
    pattern = max(_PATTERNS, key=lambda pattern: parse(glance, pattern).count())
    return parse(values, pattern).is_null() & values.is_not_null()
