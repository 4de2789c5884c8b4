"""Give a column of text its type: afresh, or by the format that it had in training."""

from typing import NamedTuple

import polars as pl

from truewood.errors import InputError
from truewood.text import dates, labels, numbers
from truewood.text.blanks import GLANCE, glance_at, stripped, values_of
from truewood.text.dates import TIME
from truewood.text.locale import Locale
from truewood.text.numbers import NUMBER, Notation

TEXT, LABEL, BOOLEAN, DATE = "text", "label", "boolean", "date"
"""Formats. Unlike a `label`, `text` keeps its spellings apart; a bare `date` has no pattern yet."""
ANY_NUMBER = Notation().form

_UNKNOWN = Locale()
_NEARLY_ALL = 0.95


class Typed(NamedTuple):
    """A column, its format, and anything that the user should hear about how it was read."""

    values: pl.Series
    form: str
    notice: str | None = None


def kind_of(form: str) -> str:
    """A format without its details."""
    return DATE if "%" in form[:1] else form.partition(" ")[0]


def _as_numbers(values: pl.Series, locale: Locale, known: str = ANY_NUMBER) -> Typed | None:
    if not (readings := numbers.readings(values)):
        return None
    notation = locale.notation(values, readings, Notation.of(known))
    return Typed(readings[notation], notation.form)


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


def _as_values(cells: pl.Series, locale: Locale) -> Typed | None:
    if (glance := glance_at(cells)).is_empty():
        return None
    if numbers.readings(glance):
        return _as_numbers(values_of(cells), locale)
    if _as_booleans(glance):
        return _as_booleans(values_of(cells))
    found = _as_dates(values_of(cells), locale) if glance.str.contains(dates.SHAPE).all() else None
    if found is None and glance.str.contains(dates.TIME_SHAPE).all():
        return _as_times(values_of(cells))
    return found


def guess(cells: pl.Series, locale: Locale = _UNKNOWN) -> Typed:
    """A column of text as what all its values spell."""
    return _as_values(cells, locale) or _as_labels(cells)


def spells_numbers(cells: pl.Series) -> bool:
    """Whether every value of a column of text is a number or a blank."""
    glance = glance_at(cells)
    return bool(len(glance) and numbers.readings(glance) and numbers.readings(values_of(cells)))


def _read_numbers(cells: pl.Series, form: str, locale: Locale) -> Typed | None:
    values = values_of(cells)
    known = ANY_NUMBER if form in (BOOLEAN, TIME) else form
    found = _as_numbers(values, locale, known) or _as_booleans(values) or _as_times(values)
    if found is None:
        # A column that is known to hold numbers holds no codes: its 007 is 7.
        return _as_numbers(values.str.replace(r"^0+(\d)", "$1"), locale, known)
    if kind_of(found.form) == NUMBER:
        unit, trained = Notation.of(found.form).unit, Notation.of(known).unit
        if unit and trained and unit != trained:
            raise InputError(f"Column {cells.name!r} was in {trained} in training, not in {unit}.")
    return found if (found.form == TIME) <= (form in (TIME, ANY_NUMBER)) else None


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


def resembled_kind(cells: pl.Series) -> str | None:
    """NUMBER or DATE, if nearly all of a column that was kept as text looks like one."""
    values = values_of(cells.head(50 * GLANCE)).drop_nulls()
    is_number = values.str.contains(numbers.SHAPE) & ~values.str.contains(numbers.CODE)
    shapes = {DATE: values.str.contains(dates.SHAPE), NUMBER: is_number}
    found = [kind for kind, fits in shapes.items() if fits.sum() > _NEARLY_ALL * len(values)]
    return found[0] if found and not numbers.has_codes(values) else None


def first_misfit(cells: pl.Series, kind: str | None = None, first_row: int = 1) -> str:
    """Name the first value that does not fit the format which fits most of the others."""
    values = values_of(cells)
    if (kind := kind or resembled_kind(cells)) == DATE:
        wrong = dates.misfits(values)
    elif kind == TIME:
        wrong = dates.parse_times(values).is_null() & values.is_not_null()
    elif kind == BOOLEAN:
        wrong = ~values.str.to_lowercase().is_in(["true", "false"])
    else:
        wrong = numbers.misfits(values) | values.str.contains(numbers.CODE)
    row = wrong.arg_max() or 0
    return f"{cells[row]!r} in row {row + first_row:,}"
