"""Read CSV and Parquet files."""

import csv
import io
import logging
from pathlib import Path

import chardet
import polars as pl

from truewood.errors import InputError, listing
from truewood.files import FilePath
from truewood.tables import text
from truewood.tables.frames import refuse_repeated
from truewood.tables.layout import Layout, ends_in_totals, find_layout
from truewood.tables.writing import unescape

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1250", "cp1251"]
_log = logging.getLogger(__name__)


def _decode(data: bytes, path: Path, encoding: str | None) -> str:
    if encoding is None:
        found = chardet.detect(
            data, max_bytes=len(data), prefer_superset=True, include_encodings=_ENCODINGS
        )
        if (encoding := found["encoding"]) is None:
            raise InputError(f"{path} is neither a CSV file nor a Parquet file.")
        if not (data.isascii() or encoding.lower().startswith("utf-8")):
            _log.warning("Read %s as %s. If that is wrong, give --encoding.", path, encoding)
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeDecodeError) as error:
        raise InputError(f"{path} cannot be read as {encoding}: {error}.") from None


def _why_unreadable(content: str, layout: Layout) -> str | None:
    lines = io.StringIO(content[layout.start :], newline="")
    rows, width = csv.reader(lines, delimiter=layout.separator, strict=True), len(layout.header)
    above = content.count(layout.line_end, 0, layout.start)
    try:
        for row in rows:
            if len(row) > width:
                line = above + rows.line_num
                return f"line {line:,} has {len(row)} fields, but the header has {width}"
    except csv.Error as error:
        return f"line {above + rows.line_num:,} is not valid CSV ({error})"
    return None


def check_names(names: list[str]) -> None:
    """Refuse names that cannot pick out one column."""
    refuse_repeated(names)
    if patterns := [name for name in names if name == "*" or (name[:1], name[-1:]) == ("^", "$")]:
        raise InputError(
            f"Rename the column {listing(patterns)}: polars takes such a name for a pattern."
        )


def _read_csv(content: str, path: Path) -> pl.DataFrame:
    if not content or content.isspace():
        raise InputError(f"{path} is empty.")
    layout = find_layout(content)
    header = unescape(pl.Series(layout.header)).str.strip_chars().to_list()
    names = [name or f"column {at + 1}" for at, name in enumerate(header)]
    check_names(names)
    try:
        cells = pl.read_csv(
            content[layout.start :].encode(),
            separator=layout.separator,
            eol_char=layout.line_end,
            infer_schema=False,
            new_columns=names,
        )
    except pl.exceptions.PolarsError as error:
        cause = _why_unreadable(content, layout) or str(error).splitlines()[0]
        raise InputError(f"{path} cannot be read: {cause}.") from None
    if above := content[: layout.start].strip():
        _log.warning("Set aside what is above the header of %s: %.60r.", path, above)
    if cells.width > 1:
        cells = cells.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
    if ends_in_totals(cells):
        _log.warning("Set aside the last row of %s, which holds totals.", path)
        cells = cells[:-1]
    kept = [column for column, name in zip(cells, header, strict=True) if name or column.count()]
    return pl.DataFrame([unescape(column) for column in kept])


def read_cells(path: FilePath, encoding: str | None = None) -> pl.DataFrame:
    """A Parquet file as it is typed, or a CSV file with every cell as text."""
    path = Path(path)
    if not (data := path.read_bytes()):
        raise InputError(f"{path} is empty.")
    try:
        if data.startswith(b"PAR1"):
            return pl.read_parquet(data)
        return _read_csv(_decode(data, path, encoding), path)
    except (pl.exceptions.PolarsError, csv.Error) as error:
        raise InputError(f"{path} cannot be read: {str(error).splitlines()[0]}.") from None


def type_columns(
    cells: pl.DataFrame, date_order: text.DateOrder | None = None
) -> tuple[pl.DataFrame, dict[str, str]]:
    """Give each text column the type that its values spell. Also return each one's format."""
    if date_order not in (None, "dmy", "mdy"):
        raise InputError(f"The date order must be 'dmy' or 'mdy'. Got {date_order!r}.")
    guesses = {
        column.name: text.guess(column, date_order) for column in cells if column.dtype == pl.String
    }
    typed = cells.with_columns(column.alias(name) for name, (column, _) in guesses.items())
    return typed, {name: form for name, (_, form) in guesses.items()}


def read_table(
    path: FilePath, *, encoding: str | None = None, date_order: text.DateOrder | None = None
) -> pl.DataFrame:
    """Read a CSV or Parquet file. Each column's type is decided from all of its values.

    `date_order`, "dmy" or "mdy", is needed only if dates such as 01/02/2024 read both ways.
    """
    table, _ = type_columns(read_cells(path, encoding), date_order)
    for notice in text.numbers_read_as_text(table).values():
        _log.warning(notice)
    return table
