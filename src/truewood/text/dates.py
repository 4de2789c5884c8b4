"""Dates and times of day. A date's format is a `strptime` pattern, without the time."""

import itertools
import re

import polars as pl

from truewood.text.blanks import GLANCE

TIME = "time"
SHAPE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/. ]\w{1,9}[-/. ]\d\d|[A-Za-z]{3,9} \d\d?,? \d\d"
    r"|(19|20)\d\d-\d\d$)"
)
TIME_SHAPE = r"^\d\d?(:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?|\.\d\d\.\d\d)$"

_YEAR_FIRST = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"]
_NAMED_MONTHS = ["%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%d %B %y", "%B %d, %Y", "%B %d %Y"]
_YEAR_LAST = [
    f"{a}{s}{b}{s}{y}" for s in "/-." for y in ("%Y", "%y") for a, b in (("%d", "%m"), ("%m", "%d"))
]
_PATTERNS = _YEAR_FIRST + _NAMED_MONTHS + _YEAR_LAST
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


def _moments(values: pl.Series, pattern: str) -> pl.Series:
    # Parsing holds a cache of its results, which pays for days but not for seconds.
    parsed = values.str.to_datetime(
        pattern, time_unit="us", strict=False, cache="%S" not in pattern
    )
    return parsed.dt.replace_time_zone(None)


def parse(values: pl.Series, pattern: str) -> pl.Series:
    """Dates in `pattern`, with null from the first that does not fit. A column may mix its ways of
    writing the time, or of leaving it out; but it gives a zone always or never."""
    parsed, clocks = values.clear(len(values)).cast(pl.Datetime("us")), dict[str, bool]()
    while (value := _first_misfit(values, parsed)) is not None:
        if re.match(_MONTH, value) and pattern == _YEAR_FIRST[0]:
            values, value = values.str.replace(_MONTH, "$0-01"), f"{value}-01"
            clocks.pop("", None)
        clock, is_zoned = _clock_of(value)
        if clock in clocks or (not is_zoned) in clocks.values():
            break
        attempt = _moments(values, pattern + clock)
        parsed = parsed.fill_null(attempt) if parsed.count() else attempt
        clocks[clock] = is_zoned
    # A pattern for four digits would read "24" as the first century.
    if (parsed.to_physical().min() or 0) < _YEAR_1000:  # type: ignore[operator]
        parsed = parsed.set(parsed.dt.year().fill_null(0) < 1000, None)
    if any(clocks.values()):
        return parsed.dt.replace_time_zone("UTC")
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
