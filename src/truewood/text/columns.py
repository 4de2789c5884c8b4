"""Give a column of text its type: afresh, or by the format that it had in training."""

import functools
import re
import shlex
from typing import NamedTuple

import polars as pl

from truewood.errors import InputError, listing
from truewood.text import dates, durations, labels, numbers, units
from truewood.text.blanks import GLANCE, glance_at, stripped, values_of
from truewood.text.dates import TIME
from truewood.text.durations import DURATION
from truewood.text.locale import Locale
from truewood.text.numbers import NUMBER, Notation

TEXT, LABEL, BOOLEAN, DATE = "text", "label", "boolean", "date"
"""Formats. Unlike a `label`, `text` keeps its spellings apart; a bare `date` has no pattern yet."""
ANY_NUMBER = Notation().form

_UNKNOWN = Locale()
NEARLY_ALL = 0.95
_VALUES_TRIED_FIRST = 20
_DIGIT = re.compile(r"\d")
_TIME_OR_DATE = re.compile(
    f"{dates.SHAPE}|{dates.DOUBTFUL_SHAPE}|{dates.TIME_SHAPE}|{durations.SHAPE}"
)


class Typed(NamedTuple):
    """A column, its format, and anything that the user should hear about how it was read."""

    values: pl.Series
    form: str
    notice: str | None = None


def kind_of(form: str) -> str:
    """A format without its details."""
    return DATE if "%" in form[:1] else form.partition(" ")[0]


def _as_numbers(values: pl.Series, locale: Locale, known: str | None = None) -> Typed | None:
    """The values as numbers, if they all are. `known` is their format in training, if any."""
    trained = Notation.of(known or ANY_NUMBER)
    readings = numbers.readings(values, any_unit=known is not None)
    if not readings:
        return None
    notation = locale.notation(values, readings, trained)
    return Typed(readings[notation], notation.form)


def _with_merging_notice(typed: Typed, values: pl.Series) -> Typed:
    """Point out decimals that may be codes, since reading them as numbers merges some."""
    spellings = numbers.merged_spellings(values.to_list())
    if not spellings:
        return typed
    notice = (
        f"In {values.name!r}, {listing(spellings)} were read as the same number. If they are "
        f"codes, give --as-text {shlex.quote(values.name)}."
    )
    return typed._replace(notice=notice)


def _as_booleans(values: pl.Series) -> Typed | None:
    spelled = values.str.to_lowercase()
    return Typed(spelled == "true", BOOLEAN) if spelled.is_in(["true", "false"]).all() else None


def _as_dates(values: pl.Series, locale: Locale) -> Typed | None:
    if not (readings := dates.readings(values, locale.date_order)):
        return None
    pattern = locale.pattern(values, readings)
    return Typed(readings[pattern], pattern)


def _as_times(values: pl.Series) -> Typed | None:
    times = dates.parse_times(values)
    return Typed(times, TIME) if times.count() == values.count() else None


def _as_durations(values: pl.Series) -> Typed | None:
    """Parse the values as durations, or return None if any is not one."""
    parsed = durations.parse_whole(values)
    return None if parsed is None else Typed(parsed, DURATION)


def _guess_dates(values: pl.Series, locale: Locale) -> Typed | None:
    """Dates in a column of unknown kind, with a notice if their years are in doubt."""
    found = _as_dates(values, locale)
    if found is None or "%y" not in found.form:
        return found
    if found.form == dates.SHORT_MONTH:
        settled, notice = dates.months_unless_days(found.values)
    else:
        settled, notice = dates.in_likeliest_century(found.values)
    return None if settled is None else Typed(settled, found.form, notice)


def _guess_durations(values: pl.Series) -> Typed | None:
    """Durations in a column of unknown kind, with a notice if their unit is in doubt."""
    found = _as_durations(values) if durations.are_unmistakable(values) else None
    if found is None or not durations.may_be_minutes(values):
        return found
    notice = (
        f"The values of {values.name!r}, such as 45:30, were read as hours and "
        "minutes. If they are minutes and seconds, write later tables in the same way."
    )
    return found._replace(notice=notice)


def as_classes(cells: pl.Series) -> Typed:
    """Labels that will be given back, so each keeps one of the spellings that it came with."""
    values, _, notice = labels.merged(cells, compose=False)
    return Typed(values, LABEL, notice)


def _as_labels(cells: pl.Series) -> Typed:
    """Categories, whose spellings are merged; or else keys, whose spellings are kept."""
    if labels.are_keys(cells):
        return Typed(labels.composed(stripped(cells)), TEXT)
    values, is_loose, notice = labels.merged(cells, compose=True)
    return Typed(values, LABEL if is_loose else TEXT, notice)


def as_values(cells: pl.Series, locale: Locale = _UNKNOWN) -> Typed | None:
    """A column of text as the numbers, booleans, dates, times or durations that it spells; or
    None if some value is none of those."""
    glance = glance_at(cells)
    if glance.is_empty():
        return None
    may_be_months = re.match(dates.POINTED_MONTH, glance[0]) and glance.n_unique() > 2
    if may_be_months and (found := _as_dates(values_of(cells), locale)):
        return found
    if numbers.readings(glance, any_unit=True):
        values = values_of(cells)
        if found := _as_numbers(values, locale):
            return _with_merging_notice(found, glance)
    if _as_booleans(glance):
        return _as_booleans(values_of(cells))
    are_dates = glance.str.contains(dates.SHAPE).all() and not dates.are_seasons(glance)
    if are_dates and (found := _guess_dates(values_of(cells), locale)):
        return found
    if glance.str.contains(dates.TIME_SHAPE).all() and (found := _as_times(values_of(cells))):
        return found
    if glance.str.contains(durations.SHAPE).all():
        return _guess_durations(values_of(cells))
    return None


def guess(cells: pl.Series, locale: Locale = _UNKNOWN) -> Typed:
    """A column of text as what all its values spell."""
    return as_values(cells, locale) or _as_labels(cells)


def spells_numbers(cells: pl.Series) -> bool:
    """Whether every value of a column of text is a number or a blank."""
    glance = glance_at(cells)
    return bool(
        len(glance)
        and numbers.readings(glance, any_unit=True)
        and numbers.readings(values_of(cells))
    )


def _as_trained_numbers(values: pl.Series, locale: Locale, known: str) -> Typed | None:
    """The values as numbers, which must not be in another unit than they had in training."""
    found = _as_numbers(values, locale, known)
    unit, trained = unit_of(found.form) if found else "", unit_of(known)
    if unit and not trained:
        # Training may have had the column from `read_table`, which would have taken this unit off.
        return found if numbers.readings(values) else None
    if unit and not units.is_same_unit(unit, trained):
        raise InputError(f"Column {values.name!r} was in {trained} in training, not in {unit}.")
    return found


def _read_numbers(cells: pl.Series, form: str, locale: Locale) -> Typed | None:
    values = values_of(cells)
    if kind_of(form) in (TIME, DURATION):
        # Durations come before numbers, which would take `2 days` for 2.
        return _as_times(values) or _as_durations(values) or _as_numbers(values, locale)
    if form == BOOLEAN:
        truths = {word: labels.truth_of(word) for word in values.drop_nulls().unique().to_list()}
        if truths and None not in truths.values():
            return Typed(values.replace_strict(truths, return_dtype=pl.Boolean), BOOLEAN)
    known = ANY_NUMBER if form == BOOLEAN else form
    found = _as_trained_numbers(values, locale, known) or _as_booleans(values) or _as_times(values)
    if found is None:
        # A column that is known to hold numbers holds no codes: its 007 is 7.
        found = _as_trained_numbers(values.str.replace(r"^0+(\d)", "$1"), locale, known)
    if found is None and durations.are_unmistakable(values):
        return _as_durations(values)
    return found


def _read_dates(cells: pl.Series, form: str, locale: Locale) -> Typed | None:
    values = values_of(cells)
    is_overruled = locale.date_order and dates.order_of(form) != locale.date_order
    known = None if form == DATE or is_overruled else dates.parse_whole(values, form)
    return _as_dates(values, locale) if known is None else Typed(known, form)


def read_as(cells: pl.Series, form: str, locale: Locale = _UNKNOWN, first_row: int = 1) -> Typed:
    """A column of text that must be numbers, booleans, times or dates: in `form` if that fits, or
    else as another locale would write them. Messages count its rows from `first_row`."""
    kind = kind_of(form)
    if found := (_read_dates if kind == DATE else _read_numbers)(cells, form, locale):
        return found
    misfit = first_misfit(cells, kind, first_row)
    raise InputError(
        f"Column {cells.name!r} must hold dates in one format, but has {misfit}."
        if kind == DATE
        else f"Column {cells.name!r} held {kind}s in training, but has {misfit}."
    )


@functools.lru_cache
def unit_of(form: str | None) -> str:
    """The unit in a format of numbers; or nothing."""
    return Notation.of(form).unit if form and kind_of(form) == NUMBER else ""


def on_trained_scale(values: pl.Series, trained: str | None) -> pl.Series:
    """Typed values for a column of numbers whose format in training was `trained`, if known.

    A number says nothing of whether it counts days or seconds, so it is never taken for a
    duration, nor a duration for it, unless training named its unit.
    """
    if trained is None or values.null_count() == len(values):
        return values
    is_time = values.dtype in (pl.Duration, pl.Time)
    if trained in (TIME, DURATION):
        is_empty = values.dtype.is_float() and values.is_nan().all()
        if is_time or is_empty:
            return values
        raise InputError(
            f"Column {values.name!r} held {trained}s in training, but now holds plain values such "
            f"as {values.drop_nulls()[0]!r}, whose unit is not known. Write them like 16:30:00."
        )
    if not is_time:
        return values
    unit = unit_of(trained)
    seconds = units.seconds_in(unit)
    if seconds is None:
        raise InputError(
            f"Column {values.name!r} held {f'numbers in {unit}' if unit else 'plain numbers'} in "
            f"training, but now holds times such as {values.drop_nulls()[0]}. Convert the times "
            "to the numbers of training."
        )
    microseconds = values.cast(pl.Duration("us")).to_physical().to_numpy()
    return pl.Series(values.name, microseconds / (1e6 * seconds))


def may_be_value(text: str) -> bool:
    """Whether one value is shaped like a number, a date, a time or a duration."""
    return bool(_DIGIT.search(text)) and bool(
        numbers.may_be_number(text) or _TIME_OR_DATE.match(text)
    )


def resembled_kind(cells: pl.Series) -> str | None:
    """DATE, NUMBER or DURATION, if nearly all of a column that was kept as text looks like one."""
    values = values_of(cells.head(50 * GLANCE)).drop_nulls()
    sample = values.gather_every(1 + len(values) // _VALUES_TRIED_FIRST).to_list()
    if 2 * sum(map(may_be_value, sample)) <= len(sample):
        return None
    if values.str.contains(numbers.CODE).any():
        return None
    least = NEARLY_ALL * len(values)
    date_shape = f"{dates.SHAPE}|{dates.DOUBTFUL_SHAPE}"
    if values.str.contains(date_shape).sum() > least and not dates.are_seasons(values):
        return DATE
    if numbers.looks_like_number(values).sum() > least:
        return NUMBER
    if values.str.contains(r"^\d+(:\d\d){1,2}$").sum() > least:
        return DURATION
    return None


def first_misfit(cells: pl.Series, kind: str | None = None, first_row: int = 1) -> str:
    """Name the value of `first_misfit_row`, counting rows from `first_row`."""
    row = first_misfit_row(cells, kind)
    return f"{cells[row]!r} in row {row + first_row:,}"


def first_misfit_row(cells: pl.Series, kind: str | None) -> int:
    """Find the first value that does not fit the format which fits most of the others."""
    values = values_of(cells)
    if (kind := kind or resembled_kind(cells)) == DATE:
        wrong = dates.misfits(values)
    elif kind == TIME:
        wrong = dates.parse_times(values).is_null() & values.is_not_null()
    elif kind == DURATION:
        wrong = durations.misfits(values, durations.parse(values))
    elif kind == BOOLEAN:
        wrong = ~values.str.to_lowercase().is_in(["true", "false"])
    else:
        wrong = numbers.misfits(values) | values.str.contains(numbers.CODE)
    return wrong.arg_max() or 0
