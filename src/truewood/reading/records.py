"""Lines of delimited text as rows of fields, by the `csv` module; and which separator they have."""

import importlib.util
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from truewood.limits import MOST_FIELD_CHARACTERS
from truewood.reading.heading import SAMPLE_ROWS, Row, is_value
from truewood.text import dates, numbers

_SEPARATORS = "\t;|,"
"""In order of preference, since commas also stand inside numbers and sentences."""
_BACKSLASH_ESCAPE = re.compile(rb'\\(["\\])')
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


class CsvError(Exception):
    """A line cannot be split into the table's columns. The message names it."""


def _private_csv_module() -> Any:
    """Our own instance of the parser, since its limit on a field's length is set for a whole
    module, and other code in this process may count on the usual one."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MOST_FIELD_CHARACTERS)
    return module


_csv = _private_csv_module()


def unclosed_quote(line: int) -> CsvError:
    """The error for a field that runs on past the limit."""
    return CsvError(
        f"line {line:,} has a quote that is never closed, or a field of over "
        f"{MOST_FIELD_CHARACTERS:,} characters"
    )


def records(lines: Iterable[str], separator: str, first: int, *, strict: bool) -> Iterator[Row]:
    """The rows in some lines, of which the first has the number `first`."""
    reader = _csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first
    try:
        for fields in reader:
            yield Row(line, fields)
            line = first + reader.line_num
    except _csv.Error as error:
        if "field limit" in str(error):
            raise unclosed_quote(line) from None
        cause = "a quote that is never closed" if "end of data" in str(error) else error
        raise CsvError(f"line {line:,} is not valid CSV ({cause})") from None


def is_standard(lines: list[str], separator: str) -> bool:
    """Whether the quotes in some lines are as standard CSV has them."""
    try:
        list(records(lines, separator, 1, strict=True))
    except CsvError:
        return False
    return True


def without_backslash_escapes(data: bytes) -> bytes:
    """Standard CSV, from text that puts a backslash before each quote within a field."""
    return _BACKSLASH_ESCAPE.sub(lambda found: b'""' if found[1] == b'"' else b"\\", data)


def first_rows(lines: list[str], separator: str, count: int) -> list[Row]:
    """Up to `count` rows, however odd their quotes are: the separator may be a wrong one."""
    rows = list(itertools.islice(records(lines, separator, 1, strict=False), count))
    if separator != " ":
        return rows
    # Spaces at the end of a line separate nothing.
    return [Row(line, fields[:-1] if fields[-1:] == [""] else fields) for line, fields in rows]


def _agreement(rows: list[Row]) -> int:
    """How many rows have the commonest number of fields, if that is several."""
    return max(Counter(len(row.fields) for row in rows if len(row.fields) > 1).values(), default=0)


def _is_separated_by_spaces(lines: list[str]) -> bool:
    """Whether spaces split the lines into columns, and not one column's values into words."""
    rows = [row for row in first_rows(lines, " ", SAMPLE_ROWS) if row.filled]
    rows = [row for row in rows if not row.fields[0].startswith("#")]
    if len(rows) < 3:
        return False
    # The sample may end within its last row.
    header, *data = rows[:-1]
    width = len(data[0].fields)
    if any(len(row.fields) != width for row in data):
        return False
    if len(header.fields) not in (width, width - 1) or len(header.fields) < 2:
        return False
    texts = pl.Series([lines[row.line - 1].strip() for row in data])
    if numbers.readings(texts) or dates.readings(texts, None):
        return False  # such as 3 kg, 1 234 or 3 Jan 2024
    if lines[header.line - 1].startswith('"'):
        return True
    columns = list(zip(*(row.fields for row in data), strict=True))
    if width == 2 and any(len(set(column)) == 1 for column in columns):
        return False  # such as Model 1 and Model 2
    return any(all(map(_PLAIN_NUMBER.fullmatch, column)) for column in columns)


def separator_of(lines: list[str]) -> str:
    """The separator of a file that starts with these lines."""
    readings = {mark: first_rows(lines, mark, SAMPLE_ROWS) for mark in _SEPARATORS}
    best = max(readings, key=lambda mark: _agreement(readings[mark]))
    rows = [row for row in readings[best] if row.filled]
    if rows and len(rows[0].fields) > 1 and 2 * _agreement(rows) >= len(rows):
        return best
    if _is_separated_by_spaces(lines):
        return " "
    if not rows or len(rows[0].fields) > 1:
        return best if _agreement(rows) else ","
    if all(re.fullmatch(r"-?[\d. ]*(,\d+)?\s*", line) for line in lines[1:]) and best == ",":
        return ";"  # one column, with decimal commas
    # Or else one column, a few of whose values happen to hold a separator.
    return best if 2 * _agreement(rows) >= len(rows) > 2 else ","


def has_row_names(rows: list[Row], lines: list[str], separator: str) -> bool:
    """Whether each row starts with a name that has no heading, as R's `write.table` gives it."""
    rows = [row for row in rows if row.filled]
    if len(rows) < 3:
        return False
    header, *data = rows
    if len(header.fields) < 2 or any(len(row.fields) != len(header.fields) + 1 for row in data):
        return False
    if 2 * sum(bool(row.fields[-1].strip()) for row in data) <= len(data):
        return False  # a separator at the end of each row, and perhaps a remark after it
    names = [row.fields[0] for row in data]
    if len(set(names)) < len(names):
        return False
    if lines[header.line - 1].startswith('"') and lines[data[0].line - 1].startswith('"'):
        return True
    # With commas and no quotes, the extra field may as well be half of `Smith,John`.
    counts_rows = names == [str(number + 1) for number in range(len(names))]
    return separator != "," and (counts_rows or not any(map(is_value, names)))


def _splits_into_rows(field: str, position: int, width: int, separator: str) -> bool:
    """Whether, were its quotes mere characters, each line of a field would be a whole row."""
    first, *inner, last = field.split("\n")
    counts = [line.count(separator) for line in inner if line.strip()]
    return (
        first.count(separator) == width - 1 - position
        and last.count(separator) == position
        and counts.count(width - 1) >= 0.9 * len(counts)
    )


def longest_swallowing_field(cells: pl.DataFrame, separator: str) -> str | None:
    """Two stray quotes make valid CSV, in which the rows between them are one field. This finds
    the longest field that could be such."""
    if cells.width < 2 or separator == " ":
        return None
    # An address of two lines may well have a comma or two.
    fewest = max(cells.width - 1, 4 if separator == "," else 1)
    found = []
    for position, column in enumerate(cells):
        if column.dtype == pl.String:
            fields = column.filter(column.str.contains("\n", literal=True))
            fields = fields.filter(fields.str.count_matches(separator, literal=True) >= fewest)
            found += [f for f in fields if _splits_into_rows(f, position, cells.width, separator)]
    return max(found, key=len, default=None)
