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
from truewood.reading.blocks import Block, has_leading_zero, last_row_end, line_count
from truewood.reading.heading import SAMPLE_ROWS, Heading, Row, find_heading
from truewood.reading.options import Dialect
from truewood.reading.records import (
    CsvError,
    first_rows,
    has_row_names,
    is_standard,
    longest_swallowing_field,
    records,
    separator_of,
    unclosed_quote,
    without_backslash_escapes,
)
from truewood.reading.tidying import empty_rows
from truewood.tables.writing import unescape

_SAMPLE_CHARACTERS, _FEWEST_SAMPLE_LINES = 1 << 18, 8
_SURELY_ROWS, _SURELY_ROWS_IN_PROSE = 8, 50
"""So many lines of a field, each with a row's number of separators, are no coincidence."""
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


def _last_line(row: Row, lines: list[str], separator: str) -> int:
    """The number of the line on which a row ends, or of the last one if it does not."""
    from_row = records(lines[row.line - 1 :], separator, row.line, strict=False)
    following = next(itertools.islice(from_row, 1, None), None)
    return following.line - 1 if following else len(lines)


def _refuse_open_quotes(rows: list[Row], lines: list[str], separator: str) -> None:
    """A title or a header may have odd quotes, but not one that swallows the rows below it."""
    for row in rows:
        last = _last_line(row, lines, separator)
        if last > row.line:
            list(records(lines[row.line - 1 : last], separator, row.line, strict=True))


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
            notes.append(
                f"The header of {source} is one name short, so the first field of each row was "
                "taken for its row name, as R writes them."
            )
        _refuse_open_quotes(rows[:1], shown, self.separator)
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
        opening = rows[: len(rows) - len(data)]
        _refuse_open_quotes(opening, shown, self.separator)
        self._lines_before = _last_line(opening[-1], shown, self.separator) if opening else 0
        self.doubtful_quote: str | None = None
        """The first quote that may have swallowed a few rows, once the blocks have been parsed."""
        skipped = "".join(lines[: self._lines_before]).encode()
        self._blocks = itertools.chain([first[len(skipped) :]], blocks)

    @property
    def empty_lines(self) -> int:
        """How many have been skipped. Among several columns, an empty line is not a row."""
        return sum(self._empty_lines.values())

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
        is_empty = empty_rows(cells[1:])
        if not is_empty.any():
            return cells
        codes = np.frombuffer(block.data, np.uint8)
        line_ends = np.flatnonzero(codes == ord("\n"))
        if len(line_ends) != len(cells):
            return None if _EMPTY_LINE.search(block.data) else cells
        rows = (is_empty.arg_true() + 1).to_list()
        lines = [
            row
            for row in rows
            if self.separator.encode() not in block.data[line_ends[row - 1] : line_ends[row]]
        ]
        self._empty_lines[block.lines_before] = len(lines)
        return cells.filter(pl.repeat(True, len(cells), eager=True).scatter(lines, False))

    def _check_for_swallowed_rows(self, cells: pl.DataFrame, block: Block) -> None:
        """Refuse a field that holds many rows, and point out one that may hold a few."""
        found = longest_swallowing_field(cells, self.separator)
        if found is None:
            return
        start = max(0, block.data.find(found.lstrip('"').encode()))
        line = block.lines_before + block.data.count(b"\n", 0, start)
        lines = found.count("\n")
        problem = (
            f"line {line:,} has a quote that is not closed until line {line + lines:,}, and the "
            "lines between look like rows. Double any quote within a value"
        )
        is_like_prose = f"{self.separator} " in found
        if lines >= (_SURELY_ROWS_IN_PROSE if is_like_prose else _SURELY_ROWS):
            raise CsvError(problem)
        self.doubtful_quote = self.doubtful_quote or problem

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
        if block.line_count > len(cells):
            self._check_for_swallowed_rows(cells, block)
        if b"'" in block.data:
            cells = cells.with_columns(unescape(c) for c in cells if c.dtype == pl.String)
        return cells[1:]
