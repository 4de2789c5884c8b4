"""Read new rows as the training rows were read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from truewood.errors import InputError, listing
from truewood.reading.cells import Cells, announce, read_batches
from truewood.reading.names import namesakes
from truewood.reading.options import Dialect
from truewood.tables.categories import CategoryColumn
from truewood.tables.dates import DateColumn
from truewood.tables.frames import is_text
from truewood.tables.schema import Column, Schema, require_columns
from truewood.text import dates
from truewood.text.blanks import blanked, spells_blank
from truewood.text.columns import ANY_NUMBER, DATE, TEXT, kind_of, read_as
from truewood.text.labels import Speller
from truewood.text.numbers import NUMBER, Notation


def _convention(form: str) -> str | None:
    """The part of a format that can change what a value means."""
    return Notation.of(form).decimal if kind_of(form) == NUMBER else dates.order_of(form)


def _spells_blanks_anew(column: CategoryColumn, values: pl.Series) -> bool:
    known = set(filter(spells_blank, column.labels))
    return bool(known) and any(
        spells_blank(v) and v not in known for v in values.unique().cast(pl.String).to_list()
    )


class Conformer:
    """Reads one table, in one batch or several. No column's kind is ever guessed afresh."""

    def __init__(
        self, schema: Schema, formats: Mapping[str, str], blanks: Sequence[str], dialect: Dialect
    ) -> None:
        self._schema, self._formats = schema, formats
        expected = tuple(schema.names) if schema.named else ()
        self.dialect = replace(dialect, blank=(*blanks, *dialect.blank), expected=expected)
        self._spellers = {
            column.name: Speller(column.labels, loosely=formats.get(column.name) != TEXT)
            for column in schema.columns
            if isinstance(column, CategoryColumn)
        }
        self._so_far: dict[str, str] = {}
        self._oddly_blank: set[str] = set()

    def _labels(self, cells: pl.Series, column: CategoryColumn) -> pl.Series:
        if is_text(cells.dtype):
            cells = self._spellers[column.name](cells.cast(pl.String))
        if column.name not in self._oddly_blank and _spells_blanks_anew(column, cells):
            self._oddly_blank.add(column.name)
        return cells

    def _values(self, written: pl.Series, column: Column, cells: Cells) -> pl.Series:
        name = column.name
        # A column that came to training already typed has no format to go by.
        trained = self._formats.get(name, DATE if isinstance(column, DateColumn) else ANY_NUMBER)
        earlier = self._so_far.get(name)
        values, form, _ = read_as(written, earlier or trained, cells.locale, cells.first_row)
        if _convention(form) and values.count():
            if earlier and _convention(earlier) != _convention(form):
                option = "--decimal" if kind_of(form) == NUMBER else "--date-order"
                raise InputError(
                    f"Column {name!r} is written in another way from row {cells.first_row:,} on, "
                    f"or else the rows before were misread. Give {option}."
                )
            self._so_far[name] = form
        return blanked(values, self.dialect.blank)

    def _read(self, written: pl.Series, column: Column, cells: Cells) -> pl.Series:
        written = blanked(written, self.dialect.blank)
        if isinstance(column, CategoryColumn):
            return self._labels(written, column)
        if not is_text(written.dtype):
            return written
        return self._values(written.cast(pl.String), column, cells)

    def conform(self, cells: Cells) -> pl.DataFrame:
        """The model's columns, with the names and kinds that they had in training."""
        schema, frame = self._schema, cells.frame
        if schema.named:
            found = namesakes(schema.names, frame.columns)
            require_columns(schema.names, [*found, *frame.columns])
            written = [frame[found[name]].alias(name) for name in schema.names]
        elif frame.width == len(schema.columns):
            written = list(frame)
        else:
            return frame  # for the estimator to refuse
        told = len(self._oddly_blank)
        pairs = zip(written, schema.columns, strict=True)
        table = pl.DataFrame([self._read(own, column, cells) for own, column in pairs])
        if len(self._oddly_blank) > told:
            odd = listing(sorted(self._oddly_blank))
            announce(
                [
                    f"Blanks in {odd} are not spelled as in training, so they count as a new "
                    "category. Read both tables in the same way: pandas turns the text NA into a "
                    "blank."
                ]
            )
        return table

    def batches(self, table: Any) -> Iterator[tuple[Cells, pl.DataFrame]]:
        """Each batch of a file or a frame, as it was written and as the model takes it."""
        return ((cells, self.conform(cells)) for cells in read_batches(table, self.dialect))
