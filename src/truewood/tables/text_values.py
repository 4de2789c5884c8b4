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

_ROWS_SAMPLED = 200
_NEARLY_ALL = 0.95
_MOST_LABELS = 10
"""So few different values, each of which recurs, do as well as categories."""
_VALUE = re.compile(
    "|".join([numbers.SHAPE_WITH_ANY_UNIT, dates.SHAPE, dates.TIME_SHAPE, durations.SHAPE])
)
_DIGIT, _WHOLE_NUMBER = re.compile(r"\d"), re.compile(r"-?\d+(\.0)?")
_BLANKS_OF_ASTYPE = ("", "nan", "None", "<NA>")
"""What `astype(str)` makes of a missing value. Any other mark was in the file."""


def may_spell_values(series: pl.Series) -> bool:
    """Whether a column of plain text seems to hold amounts or dates, rather than labels."""
    if series.dtype != pl.String:
        return False
    present = series.drop_nulls()
    sample = present.gather_every(1 + len(present) // _ROWS_SAMPLED).to_list()
    if not _DIGIT.search("".join(sample)):
        return False
    values = [value.strip() for value in sample if not spells_blank(value)]
    misfits = (value for value in values if not _VALUE.match(value))
    allowed = int((1 - _NEARLY_ALL) * len(values))
    if next(itertools.islice(misfits, allowed, None), None) is not None:
        return False
    distinct = present.unique().to_list()
    if 2 * len(distinct) > len(present):
        return len(distinct) > 2
    if len(distinct) <= _MOST_LABELS:
        return False
    # Whole numbers that recur, with nothing that would have made a reader take them for text.
    are_codes = all(_WHOLE_NUMBER.fullmatch(own) or own in _BLANKS_OF_ASTYPE for own in distinct)
    return not are_codes


def as_categories(series: pl.Series) -> pl.Series:
    """A column of labels, in a type that no estimator will take for numbers or dates."""
    return series.cast(pl.Categorical) if may_spell_values(series) else series


def _without_strays(text: pl.Series, kind: str | None, unit: str) -> pl.Series:
    """The text with null for each value that is not shaped like a number, or like a date."""
    values = values_of(text)
    shape = numbers.SHAPE_WITH_ANY_UNIT if unit else numbers.SHAPE
    is_stray = ~values.str.contains(dates.SHAPE if kind == DATE else shape).fill_null(True)
    return values.set(is_stray, None)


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
    if not may_spell_values(series):
        return None
    text = series.alias(name)
    try:
        typed = columns.as_values(text)
        if typed is None and (kind := columns.resembled_kind(text)):
            typed = columns.as_values(_without_strays(text, kind, ""))
    except InputError as error:
        cause = str(error).partition(". ")[0]
        raise InputError(
            f"{cause}. Convert the column, or give it a categorical type if it holds labels."
        ) from None
    if typed is not None:
        _report_strays(text, typed.values)
    return typed


def typed_as_in_training(text: pl.Series, form: str, *, allows_strays: bool) -> Typed:
    """A later column of text, in the `form` of training or as another locale would write it."""
    try:
        return columns.read_as(text, form)
    except InputError:
        if not allows_strays:
            raise
    cleaned = _without_strays(text, columns.kind_of(form), columns.unit_of(form))
    typed = columns.read_as(cleaned, form)
    _report_strays(text, typed.values)
    return typed
