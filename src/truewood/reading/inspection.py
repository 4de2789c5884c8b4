"""How a table was read: each column's kind and format, and what was set aside."""

from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from truewood.display import Block, Displayed
from truewood.reading.cells import read_cells
from truewood.reading.options import Dialect
from truewood.reading.typed import type_columns
from truewood.tables.series import is_text
from truewood.text.columns import DATE, LABEL, TEXT, kind_of
from truewood.text.numbers import NUMBER

_LONGEST_EXAMPLE = 24
_DATE_WORDS = {"%Y": "yyyy", "%y": "yy", "%m": "mm", "%d": "dd", "%B": "month", "%q": "q"}


def kind_in_words(column: pl.Series, form: str | None) -> str:
    """What a column was read as."""
    if column.null_count() == len(column):
        return "empty"
    if is_text(dtype := column.dtype):
        return "text" if form == TEXT else "category"
    if dtype.is_numeric():
        return "whole number" if dtype.is_integer() else NUMBER
    return "date and time" if dtype == pl.Datetime else type(dtype).__name__.lower()


def spelled_out(form: str | None) -> str:
    """What a format adds to its column's kind: `dd/mm/yyyy`, or `1.234,5 €`."""
    if form is None or form in (TEXT, LABEL):
        return ""
    if kind_of(form) == DATE:
        for code, word in _DATE_WORDS.items():
            form = form.replace(code, word)
        return form
    details = form.partition(" ")[2]
    return "" if details in ("1234", "1234.5") else details


def _values(column: pl.Series) -> str:
    """The range of numbers and dates, or the commonest labels."""
    if not column.count() or column.dtype.is_nested() or column.dtype == pl.Object:
        return ""
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        return " to ".join(
            f"{end:.10g}" if isinstance(end, float) else str(end)
            for end in (column.min(), column.max())
        )
    counts = column.drop_nulls().cast(pl.String).alias("label").value_counts()
    commonest = counts.sort("count", "label", descending=[True, False])["label"].head(3)
    return ", ".join(repr(label[:_LONGEST_EXAMPLE]) for label in commonest)


def describe_column(column: pl.Series, form: str | None) -> dict[str, Any]:
    """A column as plain data."""
    column = column.fill_nan(None) if column.dtype.is_float() else column
    return {
        "name": column.name,
        "kind": kind_in_words(column, form),
        "format": spelled_out(form),
        "blanks": column.null_count(),
        "distinct": column.drop_nulls().n_unique(),
        "values": _values(column),
    }


@dataclass(frozen=True, repr=False)
class Inspection(Displayed):
    """What `truewood inspect` prints."""

    result: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data."""
        return self.result

    def _blocks(self) -> list[Block]:
        result, columns = self.result, self.result["columns"]
        rows = [
            [
                c["name"],
                c["kind"],
                c["format"],
                f"{c['blanks']:,}",
                f"{c['distinct']:,}",
                c["values"],
            ]
            for c in columns
        ]
        notes = [*result["notes"], *(finding["message"] for finding in result["findings"])]
        return [
            f"{result['rows']:,} rows and {len(columns):,} columns, from {result['source']}.",
            [["column", "read as", "format", "blanks", "distinct", "values"], *rows],
            "\n".join(f"Note: {note}" for note in notes),
        ]


def inspect(table: Any, dialect: Dialect) -> Inspection:
    """Read a table, and describe the reading."""
    cells = read_cells(table, dialect)
    frame, formats, findings = type_columns(cells)
    return Inspection(
        {
            "source": cells.kind,
            "rows": len(frame),
            "columns": [describe_column(column, formats.get(column.name)) for column in frame],
            "notes": cells.notes,
            "findings": [asdict(finding) for finding in findings],
        }
    )
