"""The ways in which people write that a value is missing."""

import re
from collections.abc import Sequence

import polars as pl

from truewood.forks import require_threads

GLANCE = 200
"""Most formats are ruled out by this many values, before a whole column is parsed."""

_WORDS = ["n/a", "n.a.", "na", "nan", "nat", "none", "null", "nil", "missing", "<na>", "(x)"]
_SIGNS = ["", "?", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "...", "**", "***", "\\N"]
_ERRORS = ["#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"]
_MARKS = frozenset(
    [*_SIGNS, *_ERRORS, "NaN", "NaT", *_WORDS, *map(str.upper, _WORDS), *map(str.title, _WORDS)]
)
_ALSO_LABELS = frozenset(["none", "nil", "missing", "nat", "-", "--", "**", "***"])
_PLACEHOLDER = re.compile(r"-99+|-[1-9]00+|999+")
_ROWS_FOR_PLACEHOLDERS = 100_000
_FEWEST_PLACEHOLDERS, _FEWEST_REAL_VALUES = 3, 5


def spells_blank(label: str | None) -> bool:
    """Whether this text, among numbers or dates, stands for a blank."""
    return label is None or label.strip() in _MARKS


def may_be_label(mark: str) -> bool:
    """Whether a mark of a blank, such as `None`, is also a likely name for a category."""
    return mark.lower() in _ALSO_LABELS


def stripped(cells: pl.Series, marks: Sequence[str] = ("",)) -> pl.Series:
    """The cells without their padding, and null where that leaves one of the `marks`."""
    require_threads()
    bare = cells.str.strip_chars()
    is_blank = bare.is_in(marks)
    return bare.set(is_blank, None) if is_blank.any() else bare


def values_of(cells: pl.Series) -> pl.Series:
    """The cells of a column of numbers or dates, with null for every kind of blank."""
    return stripped(cells, list(_MARKS))


def glance_at(cells: pl.Series) -> pl.Series:
    """The first few values that are not blank."""
    first = values_of(cells.head(GLANCE)).drop_nulls()
    return first if len(first) else values_of(cells).drop_nulls().head(GLANCE)


def blanked(column: pl.Series, marks: Sequence[str]) -> pl.Series:
    """The column with null for the user's own marks. Numbers match by value: -200 is -200.0."""
    if marks and column.dtype == pl.String:
        return stripped(column, marks)
    if marks and column.dtype.is_numeric():
        numbers = pl.Series(marks).cast(pl.Float64, strict=False).drop_nulls().to_list()
        return column.set(column.cast(pl.Float64).is_in(numbers).fill_null(False), None)
    return column


def placeholder(column: pl.Series) -> int | None:
    """A number such as -999 that recurs far from all the others, and so may stand for a blank."""
    if not (column.dtype.is_integer() or column.dtype.is_float()):
        return None
    column = column.head(_ROWS_FOR_PLACEHOLDERS)
    for end in column.min(), column.max():
        if not (isinstance(end, int | float) and _PLACEHOLDER.fullmatch(f"{end:.15g}")):
            continue
        rest = column.filter(column != end).cast(pl.Float64)
        if column.count() - len(rest) < _FEWEST_PLACEHOLDERS:
            continue
        if rest.n_unique() >= _FEWEST_REAL_VALUES:
            low, high = rest.sort().gather([0, -1])
            if end < 0 <= low or max(low - end, end - high) > high - low:
                return int(end)
    return None
