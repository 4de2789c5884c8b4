"""CSV and its relatives, a block at a time.

polars parses a block if it is regular. It would misread a stray quote or line end without a word,
and it does not say where a bad line is, so any other block goes through the `csv` module.
"""

import io
import itertools
import math
import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from truewood.limits import MOST_FIELD_CHARACTERS
from truewood.reading.blocks import (
    Block,
    has_leading_zero,
    last_row_end,
    line_count,
)
from truewood.reading.heading import SAMPLE_ROWS, Heading, Row, find_heading
from truewood.reading.options import Dialect
from truewood.reading.records import (
    CsvError,
    first_rows,
    has_row_names,
    is_standard,
    records,
    separator_of,
    unclosed_quote,
    without_backslash_escapes,
)
from truewood.reading.tidying import empty_rows
from truewood.tables.writing import unescape

_SAMPLE_CHARACTERS, _FEWEST_SAMPLE_LINES = 1 << 18, 8
_FEWEST_SWALLOWED_ROWS = 8
_DECLARATION = re.compile(rb'"?sep=(.)"?[,;\t]*\r?\n')
_EMPTY_LINE = re.compile(rb"\n *\r?\n")


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _first_lines(block: bytes, count: int) -> list[str]:
    lines, size = [], 0
    for line in itertools.islice(_lines(block), count + 10 * SAMPLE_ROWS):
        lines.append(line)
        size += len(line)
        if size > _SAMPLE_CHARACTERS and len(lines) > count + _FEWEST_SAMPLE_LINES:
            break
    return lines


def _is_aligned(rows: list[Row], lines: list[str]) -> bool:
    """Whether runs of spaces line the columns up, rather than stand around empty fields."""
    rows = [row for row in rows if row.filled]
    has_runs = any(re.search(r"^ |  ", lines[row.line - 1]) for row in rows)
    return has_runs and len({len(row.fields) for row in rows[:-1]}) <= 1


class Delimited:
    """A file's separator and heading, found from its first block, and then its rows."""

    def __init__(self, blocks: Iterator[bytes], dialect: Dialect, source: str) -> None:
        first = next(blocks)
        declared = _DECLARATION.match(first)
        lines = _first_lines(first, dialect.header or 0)
        shown = ["\n", *lines[1:]] if declared else lines
        self.separator: str = (
            dialect.separator or (declared[1].decode() if declared else None) or separator_of(shown)
        )
        if b'\\"' in first and not is_standard(shown, self.separator):
            shown = [without_backslash_escapes(line.encode()).decode() for line in shown]
        rows = first_rows(shown, self.separator, SAMPLE_ROWS + (dialect.header or 0))
        notes = []
        if dialect.header != 0 and has_row_names(rows, shown, self.separator):
            next(row for row in rows if row.filled).fields.insert(0, "")
            notes.append(f"Took the first field of each row in {source} for its row name.")
        self._check_quotes(rows[:1], shown)
        heading = find_heading(rows, dialect, source)
        heading.notes.extend(notes)
        data = [row for row in rows if row.line >= heading.first_line]
        # Some programs end each row of data, but not the header, with a separator.
        if data and not any(any(row.fields[len(heading.names) :]) for row in data):
            heading.names.extend([""] * (len(data[0].fields) - len(heading.names)))
        self.heading: Heading = heading
        self.sample = data
        self._empty_lines: dict[int, int] = {}  # by block, since one may be parsed twice
        self._is_aligned = self.separator == " " and _is_aligned(data, shown)
        self._lines_before = self._check_quotes(rows[: len(rows) - len(data)], shown)
        skipped = "".join(lines[: self._lines_before]).encode()
        self._blocks = itertools.chain([first[len(skipped) :]], blocks)

    @property
    def empty_lines(self) -> int:
        """How many have been skipped. Among several columns, an empty line is not a row."""
        return sum(self._empty_lines.values())

    def _check_quotes(self, opening: list[Row], lines: list[str]) -> int:
        """Count the lines of the file's first rows. Refuse one whose quote swallows later rows."""
        if not opening:
            return 0
        ends = [row.line for row in opening[1:]]
        start = opening[-1].line
        rest = records([*lines[start - 1 :], "\n"], self.separator, start, strict=False)
        following = next(itertools.islice(rest, 1, None), None)
        ends.append(following.line if following else len(lines) + 2)
        for row, end in zip(opening, ends, strict=True):
            if end > row.line + 1:
                list(records(lines[row.line - 1 : end - 1], self.separator, row.line, strict=True))
        return ends[-1] - 1

    def blocks(self) -> Iterator[Block]:
        """At least one."""
        filler = self.separator.join(['""'] * len(self.heading.names)).encode() + b"\n"
        rest, lines = b"", self._lines_before
        for more, following in itertools.pairwise(itertools.chain(self._blocks, [None])):
            assert more is not None
            if following is None:
                data = filler + rest + more
                if len(self.heading.names) > 1:
                    data = data.rstrip(b"\r\n")
                data += b"" if data.endswith(b"\n") else b"\n"
                is_regular = last_row_end(data, len(filler), self.separator) == (len(data), True)
            else:
                data = b"".join([filler, rest, more])
                end, is_regular = last_row_end(data, len(filler), self.separator)
                data, rest = data[: (end := max(end, len(filler)))], data[end:]
            count = line_count(data, is_regular=is_regular)
            yield Block(data, is_regular, lines, count, has_leading_zero(data, self.separator))
            lines += count - 1
            if len(rest) > MOST_FIELD_CHARACTERS:
                raise unclosed_quote(lines + 1)

    def _miscount(self, row: Row, width: int) -> CsvError:
        """The error for a row that does not have the header's number of fields."""
        message = f"line {row.line:,} has {len(row.fields)} fields, but the header has {width}"
        if any(field.startswith("'") or field.endswith("\\") for field in row.fields):
            message += (
                f". A value with {self.separator!r} in it needs double quotes around it, not "
                "single quotes or a backslash escape"
            )
        elif len(row.fields) == width + 1 and row.line == self.sample[0].line:
            message += ". If the rows start with row names, give those a heading"
        return CsvError(message)

    def _rows(self, data: bytes, first_line: int, width: int) -> list[list[str] | None]:
        """Each row with `width` fields, and None for each empty line among several columns."""
        rows: list[list[str] | None] = []
        for row in records(_lines(data), self.separator, first_line, strict=True):
            fields = row.fields
            if width > 1 and len(fields) <= 1 and not "".join(fields).strip():
                rows.append(None)
            elif any(map(str.strip, fields[width:])):
                raise self._miscount(row, width)
            elif self.separator == " " and len(fields) < width:
                # Between runs of spaces, there is no telling which field is missing.
                raise self._miscount(row, width)
            else:
                rows.append(fields[:width] + [""] * (width - len(fields)))
        return rows

    def _slowly(self, block: Block, names: list[str]) -> pl.DataFrame:
        try:
            rows = self._rows(block.data, block.lines_before, len(names))
        except CsvError:
            if b'\\"' not in block.data:
                raise
            # Spark and MySQL put a backslash before a quote, where the standard doubles it.
            standard = without_backslash_escapes(block.data)
            rows = self._rows(standard, block.lines_before, len(names))
        self._empty_lines[block.lines_before] = rows.count(None)
        filled = [row for row in rows if row is not None]
        cells = pl.DataFrame(filled, dict.fromkeys(names, pl.String), orient="row")
        return cells.with_columns(pl.all().replace("", None))

    def _quickly(self, block: Block, schema: dict[str, pl.DataType]) -> pl.DataFrame | None:
        if self._is_aligned or not block.is_regular:
            return None
        try:
            cells = pl.read_csv(
                block.data, has_header=False, separator=self.separator, schema=schema
            )
        except pl.exceptions.PolarsError:
            return None
        return self._without_empty_lines(cells, block)

    def _without_empty_lines(self, cells: pl.DataFrame, block: Block) -> pl.DataFrame | None:
        """polars reads an empty line as it does a row of empty fields. This drops the lines, or
        gives None if a field of several lines makes them hard to find."""
        if cells.width < 2:
            return cells
        is_empty = empty_rows(cells).scatter(0, False)
        if not is_empty.any():
            return cells
        codes = np.frombuffer(block.data, np.uint8)
        line_ends = np.flatnonzero(codes == ord("\n"))
        if len(line_ends) != len(cells):
            return None if _EMPTY_LINE.search(block.data) else cells
        rows = is_empty.arg_true().to_list()
        lines = [
            row
            for row in rows
            if self.separator.encode() not in block.data[line_ends[row - 1] : line_ends[row]]
        ]
        self._empty_lines[block.lines_before] = len(lines)
        return cells.filter(pl.repeat(True, len(cells), eager=True).scatter(lines, False))

    def _is_like_a_row(self, line: str, width: int) -> bool:
        """Whether a line of a field has `width` parts, and no space after a comma as prose has."""
        return line.count(self.separator) == width - 1 and f"{self.separator} " not in line

    def _refuse_swallowed_rows(self, cells: pl.DataFrame, block: Block) -> None:
        """Two stray quotes make valid CSV, in which all the rows between them are one field. Such
        a field has many lines, each with just as many separators as a row."""
        if cells.width < 2 or self.separator == " ":
            return
        for column in cells.select(pl.selectors.string()):
            is_long = column.str.count_matches("\n", literal=True) > _FEWEST_SWALLOWED_ROWS
            for field in column.filter(is_long).to_list():
                _, *inner, _ = field.split("\n")
                if all(self._is_like_a_row(line, cells.width) for line in inner):
                    start = max(0, block.data.find(field.encode()))
                    line = block.lines_before + block.data.count(b"\n", 0, start)
                    raise CsvError(
                        f"line {line:,} has a quote that is not closed until {len(inner) + 1:,} "
                        "lines later, and those look like rows. Double any quote within a value"
                    )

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
        if block.line_count > len(cells) + _FEWEST_SWALLOWED_ROWS:
            self._refuse_swallowed_rows(cells, block)
        if b"'" in block.data:
            cells = cells.with_columns(unescape(c) for c in cells if c.dtype == pl.String)
        return cells[1:]
