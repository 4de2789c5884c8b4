"""CSV and its relatives, a block at a time.

polars parses a block if it is regular. It would misread a stray quote or line end without a word,
and it does not say where a bad line is, so any other block goes through the `csv` module.
"""

import codecs
import csv
import io
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl

from truewood.reading.heading import SAMPLE_ROWS, Heading, Row, find_heading
from truewood.reading.options import Dialect
from truewood.tables.writing import unescape

_SEPARATORS = "\t;|,"
"""In order of preference, since commas also stand inside numbers and sentences."""
_SAMPLE_CHARACTERS, _FEWEST_SAMPLE_LINES = 1 << 18, 8
_DECLARATION = re.compile(rb'"?sep=(.)"?[,;\t]*\r?\n')
_QUOTE, _RETURN, _NEWLINE, _ZERO = b'"\r\n0'
_STRETCH = 1 << 18
"""Bytes that are compared at once; few enough to stay in the cache."""


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _records(lines: Iterator[str], separator: str, first: int, *, strict: bool) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first
    try:
        for fields in reader:
            yield Row(line, fields)
            line = first + reader.line_num
    except csv.Error as error:
        cause = "a quote that is never closed" if "end of data" in str(error) else error
        raise csv.Error(f"line {line:,} is not valid CSV ({cause})") from None


def _first_lines(block: bytes, count: int) -> list[str]:
    lines, size = [], 0
    for line in itertools.islice(_lines(block), count + 10 * SAMPLE_ROWS):
        lines.append(line)
        size += len(line)
        if size > _SAMPLE_CHARACTERS and len(lines) > count + _FEWEST_SAMPLE_LINES:
            break
    return lines


def _first_rows(lines: list[str], separator: str, count: int) -> list[Row]:
    rows: list[Row] = []
    # Under a wrong separator, a quote can open a field that has no end.
    with suppress(csv.Error):
        for row in itertools.islice(_records(iter(lines), separator, 1, strict=False), count):
            rows.append(row)
    return rows


def _agreement(rows: list[Row]) -> int:
    """How many rows have the commonest number of fields, if that is several."""
    return max(Counter(len(row.fields) for row in rows if len(row.fields) > 1).values(), default=0)


def _separator_of(lines: list[str]) -> str:
    readings = {mark: _first_rows(lines, mark, SAMPLE_ROWS) for mark in _SEPARATORS}
    best = max(readings, key=lambda mark: _agreement(readings[mark]))
    rows = [row for row in readings[best] if row.filled]
    if not rows or len(rows[0].fields) > 1:
        return best if _agreement(rows) else ","
    if all(re.fullmatch(r"-?[\d. ]*(,\d+)?\s*", line) for line in lines[1:]) and best == ",":
        return ";"  # one column, with decimal commas
    # Or else one column, a few of whose values happen to hold a separator.
    return best if 2 * _agreement(rows) >= len(rows) > 2 else ","


class Block(NamedTuple):
    """A row of empty fields, which shows polars how many columns there are, and then whole rows."""

    data: bytes
    is_regular: bool
    lines_before: int
    may_hold_codes: bool


def _has_lone_return(data: bytes) -> bool:
    codes = np.frombuffer(data, np.uint8)
    return b"\r" in data and bool(((codes[:-1] == _RETURN) & (codes[1:] != _NEWLINE)).any())


def _cut(data: bytes, start: int, separator: str) -> tuple[int, bool]:
    """Where the last whole row ends, and whether all is regular up to there. A quote is regular if
    it opens a field, closes one, or is doubled."""
    end, is_regular = data.rfind(b"\n") + 1, not _has_lone_return(data)
    if data.find(b'"', start) >= 0 and is_regular:
        codes = np.frombuffer(data, np.uint8, end)
        quotes = np.flatnonzero(codes == _QUOTE)
        is_edge = np.isin(np.arange(256), [ord(separator), _QUOTE, _RETURN, _NEWLINE])
        is_regular = bool(
            is_edge[codes[quotes[::2] - 1]].all() and is_edge[codes[quotes[1::2] + 1]].all()
        )
        while is_regular and (before := np.searchsorted(quotes, end)) % 2:
            end = data.rfind(b"\n", 0, quotes[before - 1]) + 1
    if is_regular:
        return end, True
    lines = data[: max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1].splitlines(keepends=True)
    # The last row may go on in the next block.
    starts = [row.line for row in _records(map(bytes.decode, lines), separator, 0, strict=False)]
    return sum(map(len, lines[: starts[-1]])) if starts else 0, False


def _line_count(data: bytes, *, is_regular: bool) -> int:
    if is_regular:
        return int(np.count_nonzero(np.frombuffer(data, np.uint8) == _NEWLINE))
    return len(data.splitlines())


def _has_leading_zero(data: bytes, separator: str) -> bool:
    """Whether some field starts like 007, and not like 01/02/2024 or 09:30."""
    codes = np.frombuffer(data, np.uint8)
    starts = np.isin(np.arange(256), [ord(separator), _NEWLINE, _QUOTE, ord(" ")])
    goes_on_as_date = np.isin(np.arange(256), list(b"/-.:"))
    for first in range(0, len(codes), _STRETCH):
        part = codes[first : first + _STRETCH + 3]
        is_digit = part - _ZERO < 10
        found = (part[1:-2] == _ZERO) & is_digit[2:-1] & ~is_digit[:-3] & (part[:-3] != ord("."))
        if found.any():
            at = np.flatnonzero(found)
            if (starts[part[at]] & ~goes_on_as_date[part[at + 3]]).any():
                return True
    return False


class Delimited:
    """A file's separator and heading, found from its first block, and then its rows."""

    def __init__(self, blocks: Iterator[bytes], dialect: Dialect, source: str) -> None:
        first = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
        declared = _DECLARATION.match(first)
        lines = _first_lines(first, dialect.header or 0)
        shown = ["\n", *lines[1:]] if declared else lines
        self.separator: str = (
            dialect.separator
            or (declared[1].decode() if declared else None)
            or _separator_of(shown)
        )
        rows = _first_rows(shown, self.separator, SAMPLE_ROWS + (dialect.header or 0))
        heading = find_heading(rows, dialect, source)
        data = [row for row in rows if row.line >= heading.first_line]
        # Some programs end each row of data, but not the header, with a separator.
        if data and not any(any(row.fields[len(heading.names) :]) for row in data):
            heading.names.extend([""] * (len(data[0].fields) - len(heading.names)))
        self.heading: Heading = heading
        self.sample = data
        skipped = lines[: data[0].line - 1] if data else lines
        self._blocks = itertools.chain([first[len("".join(skipped).encode()) :]], blocks)
        self._lines_before = len(skipped)

    def blocks(self) -> Iterator[Block]:
        """At least one."""
        filler = self.separator.join(['""'] * len(self.heading.names)).encode() + b"\n"
        rest, lines = b"", self._lines_before
        for more, following in itertools.pairwise(itertools.chain(self._blocks, [None])):
            assert more is not None
            if following is None:
                data = filler + rest + more
                data += b"" if data.endswith(b"\n") else b"\n"
                is_regular = _cut(data, len(filler), self.separator) == (len(data), True)
            else:
                data = b"".join([filler, rest, more])
                end, is_regular = _cut(data, len(filler), self.separator)
                data, rest = data[: (end := max(end, len(filler)))], data[end:]
            yield Block(data, is_regular, lines, _has_leading_zero(data, self.separator))
            lines += _line_count(data, is_regular=is_regular) - 1

    def _slowly(self, block: Block, names: list[str]) -> pl.DataFrame:
        width, rows = len(names), []
        for line, fields in _records(
            _lines(block.data), self.separator, block.lines_before, strict=True
        ):
            if any(map(str.strip, fields[width:])):
                raise csv.Error(
                    f"line {line:,} has {len(fields)} fields, but the header has {width}"
                )
            rows.append(fields[:width] + [""] * (width - len(fields)))
        cells = pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")
        return cells.with_columns(pl.all().replace("", None))

    def _quickly(self, block: Block, schema: dict[str, pl.DataType]) -> pl.DataFrame | None:
        with suppress(pl.exceptions.PolarsError):
            if block.is_regular:
                return pl.read_csv(
                    block.data, has_header=False, separator=self.separator, schema=schema
                )
        return None

    def parse(self, block: Block, names: list[str], plain: dict[str, pl.DataType]) -> pl.DataFrame:
        """A block's cells: text, or if they all allow it, numbers in the `plain` columns."""
        schema: dict[str, pl.DataType] = dict.fromkeys(names, pl.String())
        cells = None
        if plain and not block.may_hold_codes:
            cells = self._quickly(block, schema | plain)
            if cells is not None:
                floats = (c for c in cells if c.dtype == pl.Float64)
                spoilt = [c.fill_nan(None) for c in floats if math.isnan(c.sum())]
                cells = cells.with_columns(spoilt) if spoilt else cells
        if cells is None and (cells := self._quickly(block, schema)) is None:
            cells = self._slowly(block, names)
        if b"'" in block.data:
            cells = cells.with_columns(unescape(c) for c in cells if c.dtype == pl.String)
        return cells[1:]
