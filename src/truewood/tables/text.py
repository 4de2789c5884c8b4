"""Read columns of text as the numbers, dates or booleans that they spell.

A column gets one format, which must fit every value. A format is one of the three names below, or
a `strptime` pattern.
"""

import itertools
from collections.abc import Sequence
from typing import Literal, TypeAlias

import polars as pl

from truewood.errors import InputError

TEXT, NUMBER, BOOLEAN = "text", "number", "boolean"
DateOrder: TypeAlias = Literal["dmy", "mdy"]

_BLANK_MARKS = [
    "",
    "?",
    "-",
    "--",
    ".",
    "#N/A",
    "<NA>",
    "N/A",
    "n/a",
    "NA",
    "na",
    "NaN",
    "nan",
    "NaT",
]
_BLANK_MARKS += ["None", "NULL", "null", "#DIV/0!", "#NAME?", "#NUM!", "#REF!", "#VALUE!"]
_CODE = r"^0\d+$"
"""A leading zero marks a code, such as a postcode, whose spelling is part of its value."""
_GLANCE = 200
"""Most formats are ruled out by this many values, before a whole column is parsed."""

_YEAR_FIRST = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"]
_NAMED_MONTHS = ["%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%d %B %y", "%B %d, %Y", "%B %d %Y"]
_YEAR_LAST = [
    f"{a}{s}{b}{s}{y}" for s in "/-." for y in ("%Y", "%y") for a, b in (("%d", "%m"), ("%m", "%d"))
]
_DATES = _YEAR_FIRST + _NAMED_MONTHS + _YEAR_LAST
_CLOCKS = [
    "",
    " %H:%M",
    " %H:%M:%S%.f",
    " %I:%M %p",
    " %I:%M:%S %p",
    " %H:%M%#z",
    " %H:%M:%S%.f%#z",
]
_MONTH = r"^(19|20)\d\d-\d\d$"
_DATE_START = r"^(\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/. ]\w{1,9}[-/. ]\d\d|[A-Za-z]{3,9} \d\d?,? \d\d)"


def spells_blank(label: str | None) -> bool:
    """Whether other readers, such as pandas, may take this text for a blank."""
    return label is None or label in _BLANK_MARKS


def _values(cells: pl.Series) -> pl.Series:
    """The cells without their padding, and null where they mark a blank."""
    stripped = cells.str.strip_chars()
    return stripped.set(stripped.is_in(_BLANK_MARKS), None)


def _numbers(values: pl.Series) -> pl.Series:
    for dtype in pl.Int64, pl.Int128:
        if values.head(_GLANCE).cast(dtype, strict=False).count() == values.head(_GLANCE).count():
            whole = values.cast(dtype, strict=False)
            if whole.count() == values.count():
                return whole
    return values.cast(pl.Float64, strict=False)


def _dates(values: pl.Series, pattern: str) -> pl.Series:
    """Parse with `pattern`. A column may mix its ways of writing the time, or of leaving it out."""
    distinct = values.drop_nulls().unique()
    spaced = (
        distinct.str.replace(_MONTH, "$0-01")
        .str.replace(r"(\d)T(\d)", "$1 $2")
        .str.replace(r" (UTC|GMT)$", "Z")
    )
    zoned = bool(spaced.str.contains(r":\d\d(\.\d+)? ?(Z|[-+]\d\d(:?\d\d)?)$").any())
    parsed = pl.Series([None] * len(distinct), dtype=pl.Datetime("us"))
    for clock in _CLOCKS:
        if ("z" in clock) == zoned and parsed.has_nulls():
            attempt = spaced.str.to_datetime(pattern + clock, time_unit="us", strict=False)
            parsed = parsed.fill_null(attempt.dt.replace_time_zone(None))
    # A pattern for four digits would read "24" as the first century.
    parsed = parsed.set(parsed.dt.year().fill_null(0) < 1000, None)
    if zoned:
        parsed = parsed.dt.replace_time_zone("UTC")
    elif not spaced.str.contains(":", literal=True).any():
        parsed = parsed.cast(pl.Date)
    return values.replace_strict(distinct, parsed, default=None, return_dtype=parsed.dtype)


def _parse(values: pl.Series, form: str) -> pl.Series:
    """Null where a value does not fit."""
    if form == NUMBER:
        return _numbers(values)
    if form == BOOLEAN:
        spellings = {"true": True, "false": False}
        return values.str.to_lowercase().replace_strict(
            spellings, default=None, return_dtype=pl.Boolean
        )
    return _dates(values, form)


def _whole(values: pl.Series, form: str) -> pl.Series | None:
    """The values in a format, if all fit it."""
    parsed = values
    for part in values.drop_nulls().head(_GLANCE), values:
        parsed = _parse(part, form)
        if parsed.count() < part.count():
            return None
    return parsed


def _guess_dates(values: pl.Series, order: DateOrder | None) -> tuple[pl.Series, str] | None:
    if not values.drop_nulls().head(_GLANCE).str.contains(f"{_DATE_START}|{_MONTH}").all():
        return None
    patterns = [p for p in _DATES if not order or p not in _YEAR_LAST or p[1] == order[0]]
    fitting = ((parsed, p) for p in patterns if (parsed := _whole(values, p)) is not None)
    found = list(itertools.islice(fitting, 1))
    if found and found[0][1] in _YEAR_LAST:
        found += itertools.islice(fitting, 1)
    if len(found) == 2 and len(unsure := values.filter(found[0][0] != found[1][0])):
        raise InputError(
            f"The dates in column {values.name!r}, such as {unsure[0]!r}, read as both day-month "
            "and "
            "month-day. Say which with --date-order (date_order=) dmy or mdy."
        )
    return found[0] if found else None


def guess(cells: pl.Series, date_order: DateOrder | None = None) -> tuple[pl.Series, str]:
    """A column of text as what all its values spell, and its format."""
    values = _values(cells)
    if values.count():
        for form in () if values.str.contains(_CODE).any() else (NUMBER, BOOLEAN):
            if (parsed := _whole(values, form)) is not None:
                return parsed, form
        if dates := _guess_dates(values, date_order):
            return dates
    return read_as(cells, TEXT), TEXT


def read_as(cells: pl.Series, form: str, date_order: DateOrder | None = None) -> pl.Series:
    """A column of text in a format that is already known, from training."""
    if form == TEXT:
        stripped = cells.str.strip_chars()
        return stripped.set(stripped == "", None)
    values = _values(cells)
    if form not in (NUMBER, BOOLEAN):
        known = None if date_order else _whole(values, form)
        return parse_dates(cells, date_order) if known is None else known
    for alternative in form, NUMBER, BOOLEAN:
        if (parsed := _whole(values, alternative)) is not None:
            return parsed
    raise InputError(
        f"Column {cells.name!r} held {form}s in training, but has {first_misfit(cells, [form])}."
    )


def parse_dates(cells: pl.Series, date_order: DateOrder | None = None) -> pl.Series:
    """A column of text that must be dates, in whatever format fits them all."""
    values = _values(cells)
    if not values.count():
        return values.cast(pl.Date)
    if dates := _guess_dates(values, date_order):
        return dates[0]
    raise InputError(
        f"Column {cells.name!r} must hold dates in one format, but has "
        f"{first_misfit(cells, _DATES)}."
    )


def resembles_numbers(cells: pl.Series) -> bool:
    """Whether a column that was kept as text is nearly all numbers, perhaps with marks in them."""
    values = _values(cells.head(50 * _GLANCE)).drop_nulls()
    numeric = values.str.contains(r"^[-+($€£¥ ]*\d[\d.,'\s]*[ %)$€£]*$") & ~values.str.contains(
        _CODE
    )
    return numeric.sum() > 0.95 * len(values)


def numbers_read_as_text(table: pl.DataFrame) -> dict[str, str]:
    """A sentence for each text column that was probably meant as numbers."""
    return {
        column.name: f"{column.name!r} looks like numbers, but was read as text: "
        f"it has {first_misfit(column)}."
        for column in table
        if column.dtype == pl.String and resembles_numbers(column)
    }


def first_misfit(cells: pl.Series, forms: Sequence[str] = (NUMBER, *_DATES)) -> str:
    """Name the first value that does not fit the format which fits most of the others."""
    values = _values(cells)
    glance = values.drop_nulls().head(_GLANCE)
    parsed = _parse(values, max(forms, key=lambda form: _parse(glance, form).count()))
    row = (parsed.is_null() & values.is_not_null()).arg_max() or 0
    return f"{cells[row]!r} in row {row + 1:,}"
