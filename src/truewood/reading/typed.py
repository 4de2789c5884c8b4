"""Give a table's columns their types, and notice what the user should check."""

from typing import NamedTuple, Unpack

import polars as pl

from truewood.errors import listing
from truewood.files import FilePath
from truewood.finding import Finding
from truewood.limits import MIN_FREQUENCY
from truewood.notices import announce
from truewood.reading.cells import Cells, read_cells
from truewood.reading.names import find_columns
from truewood.reading.options import Dialect, Hints
from truewood.text import columns
from truewood.text.blanks import blanked, placeholder, stripped
from truewood.text.columns import LABEL, TEXT, Typed
from truewood.text.durations import DURATION
from truewood.text.numbers import Notation
from truewood.threads import each, thread_count

_ROWS_WORTH_A_THREAD = 50_000


class TypedTable(NamedTuple):
    """`formats` has an entry for each column that was text."""

    frame: pl.DataFrame
    formats: dict[str, str]
    findings: list[Finding]


def placeholder_findings(table: pl.DataFrame) -> list[Finding]:
    """One for each number, such as -999, that seems to stand for a blank."""
    holders: dict[int, list[str]] = {}
    for column in table:
        if (mark := placeholder(column)) is not None:
            holders.setdefault(mark, []).append(column.name)
    return [
        Finding(
            "placeholder",
            names,
            f"{mark} recurs in {listing(names)}, far from the other values. If it stands for a "
            f"blank, give --blank={mark}.",
        )
        for mark, names in holders.items()
    ]


def _why_text(cells: pl.Series, kind: str, *, for_model: bool) -> str:
    """Say which value kept a column from being read as the `kind` that it looks like."""
    row = columns.first_misfit_row(cells, kind)
    start = f"{cells.name!r} looks like {kind}s, but was read as text"
    if for_model and (cells == cells[row]).sum() < MIN_FREQUENCY:
        return f"{start}: the value in row {row + 1:,} is not one."
    return f"{start}: it has {cells[row]!r} in row {row + 1:,}."


def _findings_of(cells: pl.Series, typed: Typed, *, for_model: bool) -> list[Finding]:
    """What the user should know of how one column was read."""
    findings = []
    if typed.notice:
        is_format = columns.kind_of(typed.form) in (columns.DATE, DURATION)
        findings.append(
            Finding("assumed_format" if is_format else "spellings", [cells.name], typed.notice)
        )
    if typed.form in (TEXT, LABEL) and (kind := columns.resembled_kind(cells)):
        message = _why_text(cells, kind, for_model=for_model)
        findings.append(Finding("read_as_text", [cells.name], message))
    return findings


def type_columns(
    cells: Cells, names: list[str] | None = None, *, for_model: bool = False
) -> TypedTable:
    """Give each text column, of all or of `names`, the type that its values spell. If the
    findings are to be saved with a model, they quote no infrequent value."""
    marks, frame = cells.dialect.blank, cells.frame
    verbatim = find_columns(cells.dialect.as_text, frame.columns, "to read as text")

    def read(column: pl.Series) -> tuple[pl.Series, str | None, list[Finding]]:
        column = blanked(column, marks)
        if column.name in verbatim:
            return stripped(column.cast(pl.String)), TEXT, []
        if column.dtype != pl.String:
            had_point = cells.locale.floats_were_text and column.dtype.is_float()
            return column, Notation(".").form if had_point else None, []
        typed = columns.guess(column, cells.locale)
        return (
            blanked(typed.values, marks),
            typed.form,
            _findings_of(column, typed, for_model=for_model),
        )

    frame = frame if names is None else frame[names]
    found = each(read, frame, thread_count(None) if len(frame) > _ROWS_WORTH_A_THREAD else 1)
    table = pl.DataFrame([values for values, _, _ in found])
    return TypedTable(
        table,
        {values.name: form for values, form, _ in found if form},
        [finding for _, _, own in found for finding in own] + placeholder_findings(table),
    )


def read_table(path: FilePath, **hints: Unpack[Hints]) -> pl.DataFrame:
    """Read a CSV, TSV, Excel, Parquet or JSON file, gzipped or not; "-" is standard input.

    Titles, units, totals and empty rows are set aside, and each column's type is decided from all
    of its values. A hint is needed only where a message asks for it.

    Args:
        path: The file.
        encoding: Its encoding, if that is detected wrongly.
        separator: The character between fields, if not a comma, semicolon, tab, bar or space.
        sheet: A workbook's sheet, by name or counted from 1.
        header: The line that holds the names, counted from 1; or 0 if none does.
        decimal: "." or ",", for numbers such as 1,234 that read both ways.
        date_order: "dmy" or "mdy", for dates such as 01/02/2024 that read both ways.
        blank: More marks, such as -999, that stand for a blank in any column.
        as_text: Columns to keep as text, with their spellings apart.
    """
    cells = read_cells(path, Dialect.of(hints))
    table, _, findings = type_columns(cells)
    announce(cells.notes + [finding.message for finding in findings])
    return table
