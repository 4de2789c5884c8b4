"""Numbers and dates that reach an estimator as text.

One `?` makes pandas read a column of amounts as text. But people also turn codes into text on
purpose, to have them taken as categories. So this is more cautious than `read_table`.
"""

import itertools
import re

import polars as pl

from truewood.errors import InputError, listing
from truewood.notices import announce_once
from truewood.text import columns, dates, durations, numbers
from truewood.text.blanks import spells_blank, values_of
from truewood.text.columns import DATE, Typed

_FEW_ROWS_SAMPLED, _ROWS_SAMPLED = 12, 200
_HALF = 0.5
_FEWEST_ROWS_PER_CODE = 5
_MOST_LABELS = 10
"""So few different values, each of which recurs, do as well as categories."""
_DIGIT, _WHOLE_NUMBER = re.compile(r"\d"), re.compile(r"-?\d+(\.0)?")
_BLANKS_OF_ASTYPE = ("", "nan", "None", "<NA>")
"""What `astype(str)` makes of a missing value. Any other mark was in the file."""


def _look_like_values(series: pl.Series, least_fraction: float) -> bool:
    """Whether a column is plain text, of which so much is shaped like numbers, dates or times."""
    if series.dtype != pl.String:
        return False
    # Most columns are cleared by a few values, and this runs for each column of each fit.
    few = [series[row] for row in range(0, len(series), 1 + len(series) // _FEW_ROWS_SAMPLED)]
    words = [value for value in few if not spells_blank(value)]
    if 2 * len(words) > len(few) and not any(columns.may_be_value(word.strip()) for word in words):
        return False
    sample = series.gather_every(1 + len(series) // _ROWS_SAMPLED).drop_nulls().to_list()
    if not _DIGIT.search("".join(sample)):
        return False
    values = [value.strip() for value in sample if not spells_blank(value)]
    misfits = (value for value in values if not columns.may_be_value(value))
    allowed = int((1 - least_fraction) * len(values))
    return next(itertools.islice(misfits, allowed, None), None) is None


def _may_spell_values(series: pl.Series) -> bool:
    """Whether a column of plain text seems to hold amounts or dates, rather than labels."""
    if not _look_like_values(series, columns.NEARLY_ALL):
        return False
    present = series.drop_nulls()
    distinct = present.unique().to_list()
    are_mostly_distinct = 2 * len(distinct) > len(present)
    if len(distinct) <= (2 if are_mostly_distinct else _MOST_LABELS):
        return False
    digits = [own for own in distinct if own not in _BLANKS_OF_ASTYPE]
    if not all(map(_WHOLE_NUMBER.fullmatch, digits)):
        return True
    # Nothing here would have made a reader take the column for text, so someone meant it to be.
    return are_mostly_distinct and not _are_like_keys(digits)


def _are_like_keys(digits: list[str]) -> bool:
    """Whether some different whole numbers all have one length, or count up with few gaps."""
    if len(set(map(len, digits))) == 1:
        return True
    whole = [float(own) for own in digits]
    return max(whole) - min(whole) < 2 * len(whole)


def _report_values_as_categories(name: str, series: pl.Series) -> None:
    """Point out what looks like numbers or dates and seldom recurs, which the model loses."""
    if series.n_unique() > max(_MOST_LABELS, len(series) / _FEWEST_ROWS_PER_CODE):
        announce_once(
            f"Column {name!r} is text that looks like numbers or dates, but was taken as "
            "categories. If it holds values, convert it; if labels, give it a categorical type."
        )


def as_categories(series: pl.Series) -> pl.Series:
    """A column of labels, in a type that no estimator will take for numbers or dates."""
    # A fold of a column may look more like numbers than the whole does.
    return series.cast(pl.Categorical) if _look_like_values(series, _HALF) else series


def _without_strays(text: pl.Series, form: str) -> pl.Series:
    """The text with null for each value that is not shaped like one in that form."""
    shape = numbers.SHAPE_WITH_ANY_UNIT if columns.unit_of(form) else numbers.SHAPE
    if columns.kind_of(form) == DATE:
        shape = dates.SHAPE
    elif form in (dates.TIME, durations.DURATION):
        shape = f"{dates.TIME_SHAPE}|{durations.SHAPE}"
    values = values_of(text)
    return values.set(~values.str.contains(shape).fill_null(True), None)


def _report_strays(text: pl.Series, values: pl.Series) -> None:
    """Name what was in the text, and is missing from the values that were read from it."""
    strays = values_of(text).filter(values.is_null()).drop_nulls().unique(maintain_order=True)
    if len(strays):
        announce_once(
            f"Column {text.name!r} holds numbers or dates as text, so {listing(strays.head(3))} "
            "counted as missing. To have it taken as categories, give it a categorical type."
        )


def typed_for_training(name: str, series: pl.Series) -> Typed | None:
    """A training column of text as the values that it spells, or None if it holds categories."""
    if not _look_like_values(series, _HALF):
        return None
    if not _may_spell_values(series):
        _report_values_as_categories(name, series)
        return None
    text = series.alias(name)
    try:
        typed = columns.as_values(text)
        if typed is None and (kind := columns.resembled_kind(text)) in (DATE, numbers.NUMBER):
            values = values_of(text)
            fits = (
                values.str.contains(dates.SHAPE)
                if kind == DATE
                else numbers.looks_like_number(values)
            )
            typed = columns.as_values(values.set(~fits.fill_null(True), None))
    except InputError as error:
        cause = str(error).partition(". ")[0]
        raise InputError(
            f"{cause}. Convert the column, or give it a categorical type if it holds labels."
        ) from None
    if typed is None:
        _report_values_as_categories(name, series)
    else:
        _report_strays(text, typed.values)
    return typed


def typed_as_in_training(text: pl.Series, form: str, *, allows_strays: bool) -> Typed:
    """A later column of text, in the `form` of training or as another locale would write it."""
    try:
        return columns.read_as(text, form)
    except InputError:
        if not allows_strays:
            raise
    typed = columns.read_as(_without_strays(text, form), form)
    _report_strays(text, typed.values)
    return typed
