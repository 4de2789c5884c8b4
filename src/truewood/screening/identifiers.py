"""Columns that only say which row is which."""

import re
from collections.abc import Mapping

import numpy as np

from truewood.screening import names
from truewood.screening.likeness import Variable
from truewood.tables.series import is_text

_FEWEST_ROWS, _FEWEST_LABELS = 20, 20
_NEARLY_ALL = 0.95
_MOSTLY = 0.6
_LARGEST_LABEL = 10_000_000
"""Or 100 for each row, if that is more. Larger numbers are likelier dates, such as 20240131."""
_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__|\.\.\.1|rownames")
"""What pandas and R call row labels that they have saved, and never anything else."""
_LEADING_INDEX = re.compile(r"|index|level_\d+|Unnamed: \d+")
"""Names that mean row labels only at the start of a table."""
_NAMELESS = re.compile(r"column \d+")


def _holds_whole_numbers(column: Variable) -> bool:
    """Whether a column is of integers, or of floats with no fractions."""
    series = column.series
    if series.dtype.is_float():
        return not (series != series.round()).any()
    return series.dtype.is_numeric()


def is_identifier(name: str, column: Variable) -> bool:
    """Text that hardly ever repeats; or whole numbers that do not, and are named like a key or
    merely count the rows. Being all distinct is not enough, since an amount can be too."""
    series, present = column.series, column.series.count()
    is_key = names.names_key(name)
    least_distinct = present * (_MOSTLY if is_key else _NEARLY_ALL)
    if present < max(_FEWEST_ROWS, len(series) / 2) or column.levels < least_distinct:
        return False
    if is_text(series.dtype):
        return True
    if not _holds_whole_numbers(column):
        return False
    values = series.drop_nulls().cast(float).to_numpy()
    is_counter = (values.max() - values.min() + 1) * _NEARLY_ALL <= column.levels
    return is_key or bool(is_counter and not names.words(name) & names.TIMES)


def _could_be_row_labels(column: Variable) -> bool:
    """Whether a column could be row numbers after filtering, shuffling and concatenating."""
    if column.series.has_nulls() or not _holds_whole_numbers(column):
        return False
    values = column.series.cast(float).to_numpy()
    if values.min() < 0 or values.max() > max(_LARGEST_LABEL, 100 * len(values)):
        return False
    if column.levels >= min(_FEWEST_LABELS, len(values) / 2):
        return True
    # So few values are categories, unless they count up from 0 in each of many short tables.
    return bool(((np.diff(values) == 1) | (values[1:] == 0)).all())


def _is_r_row_names(columns: Mapping[str, Variable]) -> bool:
    """Whether the column X is R's name for a nameless one, and not a coordinate or a variable."""
    column = columns["X"]
    rises = np.diff(column.codes) > 0
    return "Y" not in columns and (column.levels == len(column.codes) or rises.mean() >= 0.9)


def _named_as_row_labels(columns: Mapping[str, Variable]) -> list[str]:
    """The columns whose names and places are those of a saved index."""
    # In a file without a header, every column is nameless.
    has_header = not all(_NAMELESS.fullmatch(name) for name in columns)
    leading = []
    for place, name in enumerate(columns, start=1):
        is_nameless = has_header and name == f"column {place}"
        is_from_r = name == "X" and _is_r_row_names(columns)
        is_index = _SAVED_INDEX.fullmatch(name) or _LEADING_INDEX.fullmatch(name)
        if not (is_nameless or is_from_r or is_index):
            break
        leading.append(name)
    return leading + [name for name in columns if _SAVED_INDEX.fullmatch(name)]


def find_identifiers(columns: Mapping[str, Variable]) -> list[str]:
    """The names of a table's keys and saved row labels, in the table's order."""
    labels = {name for name in _named_as_row_labels(columns) if _could_be_row_labels(columns[name])}
    return [name for name in columns if name in labels or is_identifier(name, columns[name])]
