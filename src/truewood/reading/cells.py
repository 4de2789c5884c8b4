"""A whole table, or one batch after another, whose text has not yet been given its types."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from truewood.errors import listing
from truewood.notices import announce
from truewood.reading.names import check_names
from truewood.reading.options import Dialect
from truewood.reading.sources import NotPlainError, Source, open_source
from truewood.tables.frames import as_frame
from truewood.tables.series import label_dtypes_of
from truewood.text.locale import Locale


@dataclass(frozen=True)
class Cells:
    """The `frame`, and what is known of how it was written."""

    frame: pl.DataFrame
    dialect: Dialect
    locale: Locale
    kind: str = "a data frame"
    notes: list[str] = field(default_factory=list)
    first_row: int = 1
    label_dtypes: dict[str, pl.DataType] = field(default_factory=dict)
    """For each pandas categorical of numbers or booleans, which `frame` has as text: their type."""

    def holding(self, frame: pl.DataFrame) -> "Cells":
        """Other rows or columns of the same table."""
        return replace(self, frame=frame)


def _is_path(table: Any) -> bool:
    return isinstance(table, str | os.PathLike)


def _of_frame(table: Any, dialect: Dialect) -> Cells:
    check_names((frame := as_frame(table)).columns)
    locale = Locale(dialect.date_order, dialect.decimal, neighbours=frame)
    return Cells(frame, dialect, locale, label_dtypes=label_dtypes_of(table))


def _joined(source: Source, *, verbatim: bool) -> pl.DataFrame:
    try:
        batches = list(source.batches(whole=not verbatim))
    except NotPlainError:
        batches = list(source.batches(whole=False))
    return pl.concat(batches, how="vertical_relaxed", rechunk=False)


def read_cells(table: Any, dialect: Dialect, *, verbatim: bool = False) -> Cells:
    """A file, or a frame of any library. Unless `verbatim`, plain numbers may come as numbers."""
    if not _is_path(table):
        return _of_frame(table, dialect)
    with open_source(table, dialect, keeps_empty_rows=False) as source:
        frame = _joined(source, verbatim=verbatim)
    empty = [name for name in source.unnamed if not _holds_anything(frame[name])]
    notes = source.notes + [
        f"Set aside {listing(empty)} of {source.name}, with no name and no values."
    ] * bool(empty)
    return Cells(frame.drop(empty), dialect, source.locale, source.kind, notes)


def _holds_anything(column: pl.Series) -> bool:
    return bool(column.count()) and (
        column.dtype != pl.String or (column.str.strip_chars() != "").any()
    )


def read_batches(table: Any, dialect: Dialect) -> Iterator[Cells]:
    """At least one batch, each small enough for memory, and with its text as it was written.
    Empty rows are kept, since each row is owed a result in its own place."""
    if not _is_path(table):
        yield _of_frame(table, dialect)
        return
    with open_source(table, dialect, keeps_empty_rows=True) as source:
        first_row = 1
        for frame in source.batches(whole=False):
            yield Cells(frame, dialect, source.locale, source.kind, first_row=first_row)
            first_row += len(frame)
    announce(source.notes)
