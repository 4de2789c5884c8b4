"""Find the table in a CSV file: its separator, its header, and a row of totals below it."""

import csv
import io
import itertools
from collections import Counter
from typing import NamedTuple

import polars as pl

_SEPARATORS = ",;\t|"
_SAMPLE_CHARACTERS = 1 << 18
_SAMPLE_ROWS = 50
_TOTAL = r"(?i)^\s*((grand )?totals?|sum)\s*:?\s*$"


class _Row(NamedTuple):
    start: int
    fields: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(field.strip()) for field in self.fields)


class Layout(NamedTuple):
    """How to read a file."""

    separator: str
    line_end: str
    start: int  # of the header, in characters
    header: list[str]


def _first_rows(sample: str, separator: str) -> list[_Row]:
    lines, rows, start = io.StringIO(sample, newline=""), [], 0
    for fields in itertools.islice(csv.reader(lines, delimiter=separator), _SAMPLE_ROWS):
        rows.append(_Row(start, fields))
        start = lines.tell()
    return [row for row in rows if row.fields]


def _agreement(rows: list[_Row]) -> tuple[int, int]:
    """How many rows have the commonest number of fields, if that is several; and that number."""
    widths = Counter(len(row.fields) for row in rows if len(row.fields) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def find_layout(content: str) -> Layout:
    """The header is the first row that is at least half full; titles and notes above it are not."""
    sample = content[:_SAMPLE_CHARACTERS]
    readings = {separator: _first_rows(sample, separator) for separator in _SEPARATORS}
    separator = max(readings, key=lambda separator: _agreement(readings[separator]))
    rows = readings[separator]
    if 2 * _agreement(rows)[0] < len(rows):
        # One column, a few of whose values happen to hold a separator.
        separator, rows = ",", readings[","]
        header = rows[0]
    else:
        fullest = max(row.filled for row in rows)
        header = next(row for row in rows if 2 * row.filled >= fullest)
    line_end = "\r" if "\r" in sample and "\n" not in sample else "\n"
    return Layout(separator, line_end, header.start, header.fields)


def ends_in_totals(cells: pl.DataFrame) -> bool:
    """Whether the last row is labelled as a total, and really is one in some column."""
    if len(cells) < 3 or not pl.Series(cells.row(-1), dtype=pl.String).str.contains(_TOTAL).any():
        return False
    numbers = cells.select(pl.all().str.strip_chars().cast(pl.Float64, strict=False))
    return any(column[-1] and abs(column[:-1].sum() / column[-1] - 1) < 1e-3 for column in numbers)
