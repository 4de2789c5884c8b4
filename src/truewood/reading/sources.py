"""A table file of any kind, as batches of tidy cells."""

import codecs
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import IO

import polars as pl

from truewood.errors import InputError
from truewood.files import FilePath
from truewood.forks import require_threads
from truewood.reading import formats, parquet, streams, tidying, workbooks
from truewood.reading.blocks import Block
from truewood.reading.delimited import Delimited
from truewood.reading.heading import SAMPLE_ROWS, Heading, Row, find_heading
from truewood.reading.names import check_names, namesakes
from truewood.reading.options import Dialect
from truewood.reading.records import CsvError
from truewood.tables.writing import unescape
from truewood.text import dates, numbers
from truewood.text.blanks import glance_at, values_of
from truewood.text.locale import Locale
from truewood.threads import ahead

WORKBOOK = "Excel"
_BATCH_CELLS = 1 << 21
_DOUBTFUL_MARKS = {",": "", ";": ",."}
"""By separator. Commas go with decimal points; semicolons, with either kind of decimal mark."""
_PLAIN = [numbers.Notation()], [numbers.Notation(".")]
_DECIMALS = re.compile(r"((-?(0|[1-9]\d*)(\.\d+(e-?\d+)?)?)? )*+")
_SURELY_DECIMAL = re.compile(r"\.(\d\d? |\d{4})")


class NotPlainError(Exception):
    """A column whose spellings were let go has turned out to need them."""


def _plain_numbers(cells: pl.Series) -> pl.Series | None:
    """The numbers in a column of text, if they have no marks but a decimal point."""
    values = values_of(cells)
    parsed = numbers.plain(values)
    return parsed if parsed.count() == values.count() and not numbers.has_codes(values) else None


def _needs_spellings(fields: Sequence[str]) -> bool:
    """Whether some decimals may be months or codes, which only their text would show."""
    may_be_months = all(re.match(dates.POINTED_MONTH, field) for field in fields if field)
    return may_be_months or bool(numbers.merged_spellings(fields))


class Source:
    """`notes`, `locale` and `unnamed` are complete once the batches have been read."""

    def __init__(
        self, file: IO[bytes], name: str, dialect: Dialect, *, keeps_empty_rows: bool
    ) -> None:
        self._keeps_empty_rows = keeps_empty_rows
        self._file, self.name, self.dialect = file, name, dialect
        self.notes: list[str] = []
        self.locale = Locale(dialect.date_order, dialect.decimal)
        self.kind = ""
        self.unnamed: list[str] = []

    def batches(self, *, whole: bool) -> Iterator[pl.DataFrame]:
        """At least one batch. They are text, but for the types of Parquet and JSON.

        If the `whole` table is wanted, columns of plain numbers in a text file come as numbers,
        which is faster and smaller. That raises `NotPlainError` if one later holds other things.
        """
        self.notes.clear()
        if streams.starts_with(self._file, b"PAR1"):
            return self._typed(
                "Parquet", parquet.read_batches(self._file, None if whole else _BATCH_CELLS)
            )
        if streams.starts_with(self._file, *workbooks.SIGNATURES):
            return self._sheet()
        if self.dialect.sheet is not None:
            raise InputError(f"{self.name} is not a workbook, so it has no sheets.")
        formats.refuse_other_formats(self._file.read(formats.START_BYTES), self.name)
        self._file.seek(0)
        blocks = streams.utf8_blocks(self._file, self.dialect.encoding, self.name, self.notes)
        first = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
        if formats.is_json(first):
            return self._typed(
                "JSON", iter([formats.read_json(b"".join([first, *blocks]), self.name)])
            )
        return self._delimited(itertools.chain([first], blocks), condenses=whole)

    def _typed(self, kind: str, batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """The batches of a file that has its own names and types, and so needs no tidying."""
        self.kind, first = kind, next(batches)
        check_names(first.columns)
        self._learn_locale(first, ",")
        yield from itertools.chain([first], batches)

    def _sheet(self) -> Iterator[pl.DataFrame]:
        self.kind = WORKBOOK
        grid = workbooks.read_sheet(self._file.read(), self.dialect.sheet, self.name, self.notes)
        first = grid.head(SAMPLE_ROWS + (self.dialect.header or 0)).fill_null("").rows()
        rows = [Row(line, list(fields)) for line, fields in enumerate(first, start=1)]
        heading = find_heading(rows, self.dialect, self.name)
        cells = grid[heading.first_line - 1 :]
        cells.columns = self._names(heading)
        # A number's text never ends in a zero, so one that does was typed, in whatever locale.
        is_typed = any(column.str.contains(r"^\d{1,3}\.\d\d0$").any() for column in cells)
        rows_of_data = tidying.RowCleaner(heading.names, keeps_empty_rows=self._keeps_empty_rows)
        cells = rows_of_data.apply(cells, is_last=True)
        self.notes += rows_of_data.notes(self.name, 0)
        self._learn_locale(cells, ",." if is_typed else ",")
        yield cells

    def _delimited(self, encoded: Iterator[bytes], *, condenses: bool) -> Iterator[pl.DataFrame]:
        text = Delimited(encoded, self.dialect, self.name)
        self.kind = f"text separated by {text.separator!r}"
        # The thread that reads ahead must have stopped before anyone reads the file again.
        with closing(ahead(text.blocks())) as blocks:
            yield from self._parsed(text, blocks, condenses=condenses)

    def _parsed(
        self, text: Delimited, blocks: Iterator[Block], *, condenses: bool
    ) -> Iterator[pl.DataFrame]:
        """Each block's rows of data. If it `condenses`, plain numbers come as numbers."""
        names = self._names(text.heading)
        rows_of_data = tidying.RowCleaner(
            text.heading.names, keeps_empty_rows=self._keeps_empty_rows
        )
        plain = self._plain_in_sample(text, names) if condenses else {}
        pairs = itertools.pairwise(itertools.chain(blocks, [None]))
        for at, (block, following) in enumerate(pairs):
            assert block
            cells = text.parse(block, names, plain)
            is_typed = not all(dtype == pl.String for dtype in cells.dtypes)
            if is_typed and not following and tidying.may_end_in_closing(cells):
                cells, is_typed = text.parse(block, names, {}), False
            plain = plain if at or is_typed else {}
            cells = rows_of_data.apply(cells, is_last=following is None)
            if at == 0:
                self._learn_locale(cells, _DOUBTFUL_MARKS.get(text.separator, ","))
            tried = self._seeming_plain(cells) if at == 0 and condenses and following else plain
            spelled = [cells[name] for name in tried if cells.schema[name] == pl.String]
            parsed = [column for column in map(_plain_numbers, spelled) if column is not None]
            if at and len(parsed) < len(spelled):
                raise NotPlainError
            plain |= {
                c.name: c.dtype for c in parsed if c.name not in plain or plain[c.name].is_integer()
            }
            yield cells.with_columns(parsed) if parsed else cells
        self.notes += rows_of_data.notes(self.name, text.empty_lines)
        if text.doubtful_quote:
            self.notes.append(f"Rows of {self.name} may be lost: {text.doubtful_quote}.")

    def _plain_in_sample(self, text: Delimited, names: list[str]) -> dict[str, pl.DataType]:
        """The type of each column that starts with numbers which every locale reads alike."""
        verbatim, plain = namesakes(self.dialect.as_text, names).values(), dict[str, pl.DataType]()
        for name, fields in zip(
            names, zip(*(row.fields for row in text.sample), strict=False), strict=False
        ):
            written = " ".join(fields) + " "
            if name not in verbatim and written.strip() and _DECIMALS.fullmatch(written):
                if _SURELY_DECIMAL.search(written) and not _needs_spellings(fields):
                    plain[name] = pl.Float64()
                elif "." not in written:
                    plain[name] = pl.Int64()
        return plain

    def _seeming_plain(self, cells: pl.DataFrame) -> list[str]:
        """The columns that start with numbers which mean the same in every locale."""
        verbatim = namesakes(self.dialect.as_text, cells.columns).values()
        glances = [
            glance_at(column)
            for column in cells
            if column.name not in verbatim and column.dtype == pl.String
        ]
        plain = [g for g in glances if len(g) and list(numbers.readings(g)) in _PLAIN]
        return [g.name for g in plain if not _needs_spellings(g.to_list())]

    def _learn_locale(self, cells: pl.DataFrame, doubtful_marks: str) -> None:
        self.locale = Locale(
            self.dialect.date_order,
            self.dialect.decimal,
            doubtful_marks,
            neighbours=cells,
            floats_were_text=self.kind.startswith("text"),
            points_are_decimal=self.kind == WORKBOOK and "." not in doubtful_marks,
        )

    def _names(self, heading: Heading) -> list[str]:
        self.notes += heading.notes
        written = unescape(pl.Series(heading.names, dtype=pl.String)).str.strip_chars().to_list()
        names = [name or f"column {at + 1}" for at, name in enumerate(written)]
        self.unnamed = [name for name, own in zip(names, written, strict=True) if not own]
        check_names(names)
        return names


@contextmanager
def open_source(path: FilePath, dialect: Dialect, *, keeps_empty_rows: bool) -> Iterator[Source]:
    """Whatever goes wrong in parsing the file meanwhile becomes one clear error."""
    require_threads()
    name = streams.name_of(path)
    with streams.opened(path) as file:
        try:
            yield Source(file, name, dialect, keeps_empty_rows=keeps_empty_rows)
        except UnicodeDecodeError as error:
            raise streams.undecodable(name, error) from None
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, CsvError) as error:
            raise InputError(f"{name} cannot be read: {str(error).splitlines()[0]}.") from None
