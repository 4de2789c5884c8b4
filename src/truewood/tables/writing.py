"""Write tables. In a CSV file, text that a spreadsheet would run as a formula stays text."""

from pathlib import Path
from typing import BinaryIO

import polars as pl

from truewood.errors import InputError, listing
from truewood.files import FilePath, replacing

# Text that already starts with apostrophes gets one more, so that reading can take exactly one off.
_FORMULA = r"'*[=+\-@\t\r]"
_HARMLESS = r"^'*([-+]|[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)$"


def _escape(cells: pl.Series) -> pl.Series:
    risky = cells.str.contains(f"^{_FORMULA}") & ~cells.str.contains(_HARMLESS)
    return ("'" + cells).zip_with(risky.fill_null(False), cells).alias(cells.name)


def unescape(cells: pl.Series) -> pl.Series:
    """Undo the escaping of `write_csv`."""
    if not cells.str.starts_with("'").any():
        return cells
    escaped = cells.str.contains(f"^'{_FORMULA}") & ~cells.str.contains(_HARMLESS)
    return cells.str.slice(1).zip_with(escaped.fill_null(False), cells)


def write_csv(table: pl.DataFrame, file: BinaryIO) -> None:
    """Write UTF-8 CSV, with an apostrophe before any cell or name that looks like a formula."""
    if nested := [name for name, dtype in table.schema.items() if dtype.is_nested()]:
        raise InputError(
            f"CSV cannot hold the lists in {listing(nested)}. Write to a .parquet file."
        )
    texts = table.select(pl.selectors.string(include_categorical=True) | pl.selectors.enum())
    safe = table.with_columns(_escape(column.cast(pl.String)) for column in texts)
    safe.columns = _escape(pl.Series(table.columns)).to_list()
    safe.write_csv(file)


def write_table(table: pl.DataFrame, path: FilePath) -> None:
    """Write Parquet if the name ends in .parquet, and otherwise CSV."""
    with replacing(path) as file:
        if Path(path).suffix.lower() == ".parquet":
            table.write_parquet(file)
        else:
            write_csv(table, file)
