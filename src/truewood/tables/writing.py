"""Write tables. In a CSV file, text that a spreadsheet would run as a formula stays text."""

import errno
import gzip
import io
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, Protocol

import polars as pl

from truewood.errors import InputError, listing
from truewood.files import FilePath, replacing

_QUICK_COMPRESSION = 3
# Text that already starts with apostrophes gets one more, so that reading can take exactly one off.
_FORMULA = r"'*[=+\-@\t\r]"
_HARMLESS = r"^'*([-+]|[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)$"


class Writable(Protocol):
    """A buffered binary file, or anything else that takes all the bytes or raises an error."""

    def write(self, data: bytes | memoryview, /) -> object:
        """Write all the bytes."""


def _escape(cells: pl.Series) -> pl.Series:
    risky = cells.str.contains(f"^{_FORMULA}") & ~cells.str.contains(_HARMLESS)
    return ("'" + cells).zip_with(risky.fill_null(False), cells).alias(cells.name)


def unescape(cells: pl.Series) -> pl.Series:
    """Undo the escaping of `write_csv`."""
    if not cells.str.starts_with("'").any():
        return cells
    escaped = cells.str.contains(f"^'{_FORMULA}") & ~cells.str.contains(_HARMLESS)
    return cells.str.slice(1).zip_with(escaped.fill_null(False), cells)


def _escaped(table: pl.DataFrame) -> pl.DataFrame:
    if nested := [name for name, dtype in table.schema.items() if dtype.is_nested()]:
        raise InputError(
            f"CSV cannot hold the lists in {listing(nested)}. Write to a .parquet file."
        )
    texts = table.select(pl.selectors.string(include_categorical=True) | pl.selectors.enum())
    safe = table.with_columns(_escape(column.cast(pl.String)) for column in texts)
    safe.columns = _escape(pl.Series(table.columns)).to_list()
    return safe


def write_csv(batches: Iterable[pl.DataFrame], file: Writable, separator: str = ",") -> None:
    """Write UTF-8 CSV, with an apostrophe before any cell or name that looks like a formula."""
    for at, batch in enumerate(batches):
        # Not by polars itself, which would bury a full disk's error in one of its own.
        _escaped(batch).write_csv(text := io.BytesIO(), include_header=at == 0, separator=separator)
        file.write(text.getbuffer())


def echoed_as_json(batches: Iterable[pl.DataFrame], file: Writable) -> Iterator[pl.DataFrame]:
    """Pass the batches on, and meanwhile write their rows as one list of objects."""
    opening = b"["
    for batch in batches:
        if len(batch):
            file.write(opening + batch.write_json()[1:-1].encode())
            opening = b","
        yield batch
    file.write(b"[]\n" if opening == b"[" else b"]\n")


def _write_parquet(batches: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    # polars writes a Parquet file from files, but not from a stream of frames.
    with tempfile.TemporaryDirectory() as folder:
        parts: list[Path] = []
        for batch in batches:
            parts.append(Path(folder, f"{len(parts)}.parquet"))
            batch.write_parquet(part := io.BytesIO(), compression="lz4")
            parts[-1].write_bytes(part.getbuffer())
        try:
            pl.scan_parquet(parts, glob=False).sink_parquet(file)
        except pl.exceptions.PolarsError as error:
            raise OSError(errno.EIO, str(error).splitlines()[0]) from None


def write_table(table: pl.DataFrame | Iterable[pl.DataFrame], path: FilePath) -> None:
    """Write a table, or its batches, as the name's ending says: .parquet, .tsv, .gz, or else
    CSV."""
    batches = [table] if isinstance(table, pl.DataFrame) else table
    name = Path(path).name.lower()
    if name.endswith((".xlsx", ".xls", ".ods")):
        raise InputError(f"{path} would be a workbook. Write a .csv, .tsv or .parquet file.")
    with replacing(path) as file:
        separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
        if name.endswith(".parquet"):
            _write_parquet(batches, file)
        elif name.endswith(".gz"):
            with gzip.GzipFile("", "wb", _QUICK_COMPRESSION, file, mtime=0) as packed:
                write_csv(batches, packed, separator)
        else:
            write_csv(batches, file, separator)
