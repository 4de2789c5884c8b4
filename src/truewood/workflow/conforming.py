"""Read new rows as the training rows were read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from truewood.errors import InputError
from truewood.notices import announce
from truewood.reading.cells import Cells, read_batches
from truewood.reading.names import namesakes
from truewood.reading.options import Dialect
from truewood.reading.sources import WORKBOOK
from truewood.tables import recoding
from truewood.tables.categories import CategoryColumn
from truewood.tables.dates import DateColumn
from truewood.tables.numbers import NumberColumn
from truewood.tables.schema import Column, Schema, require_columns
from truewood.tables.series import is_text
from truewood.text import dates, durations, units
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


def _convention(form: str) -> str | None:
    """The part of a format that can change what a value means."""
    return Notation.of(form).decimal if kind_of(form) == NUMBER else dates.order_of(form)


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
        self._announced: set[str] = set()

    def _announce_once(self, notice: str) -> None:
        """Give a notice once for the table, however many batches call for it."""
        if notice not in self._announced:
            self._announced.add(notice)
            announce([notice])

    def _with_blanks_of_training(self, cells: pl.Series, column: CategoryColumn) -> pl.Series:
        """R writes a missing value as NA, and pandas reads the label NA as one. So if training had
        just one way of writing a missing value, any other is taken for that."""
        known = column.blank_labels
        if not known:
            return cells
        text = cells.fill_nan(None) if cells.dtype.is_float() else cells
        if text.dtype != pl.String and not text.has_nulls():
            return cells
        text = text.cast(pl.String)
        others = [own for own in text.unique().to_list() if spells_blank(own) and own not in known]
        if not others:
            return cells
        if len(known) == 1:
            return text.set(text.is_in(others, nulls_equal=True), known[0])
        self._announce_once(
            f"Blanks in {column.name!r} are not spelled as in training, so they count as a new "
            "category. Read both tables in the same way: pandas turns the text NA into a blank."
        )
        return cells

    def _labels(
        self, cells: pl.Series, column: CategoryColumn, *, is_first_batch: bool
    ) -> pl.Series:
        """Spell a column's categories, and its missing values, as in training."""
        if is_text(cells.dtype):
            cells = self._spellers[column.name](cells.cast(pl.String))
        cells = self._with_blanks_of_training(cells, column)
        if is_first_batch:
            step = 1 + len(cells) // recoding.MOST_ROWS
            sample = cells if step == 1 else cells.gather_every(step)
            if notice := column.recoding_notice(sample, column.codes(sample), is_fold=False):
                self._announce_once(notice)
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
                self._announce_once(f"Multiplied {name!r} by {factor:g}, since training had {was}.")
        return scaled(values, self._percent_factors[name])

    def _numbers(self, written: pl.Series, column: NumberColumn, cells: Cells) -> pl.Series:
        """Read a column of numbers or durations, on the scale that it had in training."""
        name, profile = column.name, self._profiles.get(column.name)
        trained = self._formats.get(name) or column.form
        values, form = written, None
        if is_text(written.dtype):
            values, form, _ = self._parsed(written, trained or ANY_NUMBER, cells)
        if not values.dtype.is_numeric():
            return on_trained_scale(values, trained)
        if trained == durations.DURATION and cells.kind == WORKBOOK and values.count():
            # pandas writes a duration so, with no format to show what it is.
            self._announce_once(
                f"Took the numbers in {name!r} for days, as a workbook counts time."
            )
            return durations.from_seconds(values * units.seconds_in("days"))
        values = self._as_percent_in_training(values, form, trained, cells)
        if profile:
            values = at_trained_precision(values, profile)
        return on_trained_scale(values, trained)

    def _dates(self, written: pl.Series, column: DateColumn, cells: Cells) -> pl.Series:
        """Read a column of dates. Text takes the century and the time zone of training."""
        values = written
        if is_text(written.dtype):
            trained = self._formats.get(column.name, column.form)
            values = column.in_trained_century(self._parsed(written, trained, cells))
        zone, trained_zone = getattr(values.dtype, "time_zone", None), column.zone or ""
        if trained_zone.startswith("Etc/GMT") and zone not in (None, "UTC", trained_zone):
            self._announce_once(
                f"{column.name!r} had one fixed offset in training, and its hours and days are "
                "still counted at that offset. If its clock changes in summer, fit on a column "
                "with a named time zone."
            )
        # Batches of text may differ in their zones, and must come out alike.
        return column.moments(values) if is_text(written.dtype) else written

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
        pairs = zip(written, schema.columns, strict=True)
        return pl.DataFrame([self._read(own, column, cells) for own, column in pairs])

    def batches(self, table: Any) -> Iterator[tuple[Cells, pl.DataFrame]]:
        """Each batch of a file or a frame, as it was written and as the model takes it."""
        return ((cells, self.conform(cells)) for cells in read_batches(table, self.dialect))
