"""Read new rows as the training rows were read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from truewood.errors import InputError, listing
from truewood.notices import announce
from truewood.reading.cells import Cells, read_batches
from truewood.reading.names import namesakes
from truewood.reading.options import Dialect
from truewood.reading.sources import WORKBOOK
from truewood.tables.categories import CategoryColumn
from truewood.tables.dates import DateColumn
from truewood.tables.numbers import NumberColumn
from truewood.tables.recoding import recoding_notice
from truewood.tables.schema import Column, Schema, require_columns
from truewood.tables.series import is_text
from truewood.text import dates, durations
from truewood.text.blanks import blanked, spells_blank
from truewood.text.columns import (
    ANY_NUMBER,
    TEXT,
    Typed,
    kind_of,
    on_trained_scale,
    read_as,
    unit_of,
)
from truewood.text.labels import Speller
from truewood.text.numbers import NUMBER, Notation
from truewood.workflow.profiles import Profile, at_trained_precision, percent_factor, scaled

_FIRST_FEW = 8


def _convention(form: str) -> str | None:
    """The part of a format that can change what a value means."""
    return Notation.of(form).decimal if kind_of(form) == NUMBER else dates.order_of(form)


def _spells_blanks_anew(column: CategoryColumn, values: pl.Series) -> bool:
    known = set(filter(spells_blank, column.labels))
    return bool(known) and any(
        spells_blank(v) and v not in known for v in values.unique().cast(pl.String).to_list()
    )


def _may_be_recoded(column: CategoryColumn, values: pl.Series) -> bool:
    """Whether the first few values are all unknown or missing, as they seldom are."""
    return bool((column.codes(values.head(_FIRST_FEW)) >= len(column.labels) - 1).all())


class Conformer:
    """Reads one table, in one batch or several. No column's kind is ever guessed afresh."""

    def __init__(
        self,
        schema: Schema,
        formats: Mapping[str, str],
        profiles: Mapping[str, Profile],
        blanks: Sequence[str],
        dialect: Dialect,
    ) -> None:
        self._schema, self._formats, self._profiles = schema, formats, profiles
        expected = tuple(schema.names) if schema.named else ()
        self.dialect = replace(dialect, blank=(*blanks, *dialect.blank), expected=expected)
        self._spellers = {
            column.name: Speller(column.labels, loosely=formats.get(column.name) != TEXT)
            for column in schema.columns
            if isinstance(column, CategoryColumn)
        }
        self._so_far: dict[str, str] = {}
        self._percent_factors: dict[str, float] = {}
        self._oddly_blank: set[str] = set()
        self._told: set[str] = set()

    def _tell_once(self, notice: str) -> None:
        if notice not in self._told:
            self._told.add(notice)
            announce([notice])

    def _labels(
        self, cells: pl.Series, column: CategoryColumn, *, is_first_batch: bool
    ) -> pl.Series:
        if is_text(cells.dtype):
            cells = self._spellers[column.name](cells.cast(pl.String))
        if column.name not in self._oddly_blank and _spells_blanks_anew(column, cells):
            self._oddly_blank.add(column.name)
        if is_first_batch and _may_be_recoded(column, cells):
            codes = column.codes(cells)
            notice = recoding_notice(column.name, column.labels, cells, codes, is_fold=False)
            if notice:
                self._tell_once(notice)
        return cells

    def _parsed(self, written: pl.Series, trained: str, cells: Cells) -> Typed:
        """Text as values: in the format of the table's earlier batches, or else of training."""
        name = written.name
        earlier = self._so_far.get(name)
        text = written.cast(pl.String)
        values, form, _ = read_as(text, earlier or trained, cells.locale, cells.first_row)
        if _convention(form) and values.count() and kind_of(form) == kind_of(trained):
            if earlier and _convention(earlier) != _convention(form):
                option = "--decimal" if kind_of(form) == NUMBER else "--date-order"
                raise InputError(
                    f"Column {name!r} is written in another way from row {cells.first_row:,} on, "
                    f"or else the rows before were misread. Give {option}."
                )
            self._so_far[name] = form
        return Typed(blanked(values, self.dialect.blank), form)

    def _as_percent_in_training(
        self, values: pl.Series, form: str | None, trained: str | None, cells: Cells
    ) -> pl.Series:
        """Percentages as fractions if training had fractions, and the other way round."""
        name, has_sign = values.name, unit_of(form) == "%"
        if has_sign == (unit_of(trained) == "%") or name not in self._profiles:
            return values
        if name not in self._percent_factors:
            profile, is_workbook = self._profiles[name], cells.kind == WORKBOOK
            factor = percent_factor(values, profile, has_sign=has_sign, is_workbook=is_workbook)
            if factor is None:
                return values
            self._percent_factors[name] = factor
            if factor != 1:
                was = "fractions" if has_sign else "percentages"
                self._tell_once(f"Multiplied {name!r} by {factor:g}, since training had {was}.")
        return scaled(values, self._percent_factors[name])

    def _numbers(self, written: pl.Series, column: NumberColumn, cells: Cells) -> pl.Series:
        name, profile = column.name, self._profiles.get(column.name)
        trained = self._formats.get(name) or column.form
        values, form = written, None
        if is_text(written.dtype):
            values, form, _ = self._parsed(written, trained or ANY_NUMBER, cells)
        if not values.dtype.is_numeric():
            return on_trained_scale(values, trained)
        if trained == durations.DURATION and cells.kind == WORKBOOK and values.count():
            # pandas writes a duration so, with no format to show what it is.
            self._tell_once(f"Took the numbers in {name!r} for days, as a workbook counts time.")
            return durations.from_seconds(values * durations.SECONDS_PER_UNIT["days"])
        values = self._as_percent_in_training(values, form, trained, cells)
        if profile:
            values = at_trained_precision(values, profile)
        return on_trained_scale(values, trained)

    def _dates(self, written: pl.Series, column: DateColumn, cells: Cells) -> pl.Series:
        if not is_text(written.dtype):
            return written
        trained = self._formats.get(column.name, column.form)
        return column.moments(column.in_trained_century(self._parsed(written, trained, cells)))

    def _read(self, written: pl.Series, column: Column, cells: Cells) -> pl.Series:
        written = blanked(written, self.dialect.blank)
        if isinstance(column, CategoryColumn):
            return self._labels(written, column, is_first_batch=cells.first_row == 1)
        if isinstance(column, DateColumn):
            return self._dates(written, column, cells)
        return self._numbers(written, column, cells)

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
