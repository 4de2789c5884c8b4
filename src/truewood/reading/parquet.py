"""A Parquet file in batches, with the types that pandas writes made ordinary."""

import base64
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import polars as pl

from truewood.tables.arrow import with_ordinary_types

_PART_OF_AN_HOUR = re.compile(rb"[-+]\d\d:(15|30|45)")
_ALLOWS_OFFSETS = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"


@contextmanager
def _allowing_offsets(file: IO[bytes]) -> Iterator[None]:
    """polars panics at a time zone such as +05:30, unless its environment says not to."""
    schema = base64.b64decode(pl.read_parquet_metadata(file).get("ARROW:schema", ""))
    # polars has moved the file behind its buffer's back, which only a seek to the end makes good.
    file.seek(0, os.SEEK_END)
    file.seek(0)
    if _ALLOWS_OFFSETS in os.environ or not _PART_OF_AN_HOUR.search(schema):
        yield
        return
    os.environ[_ALLOWS_OFFSETS] = "1"
    try:
        yield
    finally:
        os.environ.pop(_ALLOWS_OFFSETS, None)


def read_batches(file: IO[bytes], most_cells: int | None) -> Iterator[pl.DataFrame]:
    """At least one batch, of up to `most_cells`; or the whole table, if that is None."""
    with _allowing_offsets(file):
        table = pl.scan_parquet(file)
        if most_cells is None:
            yield with_ordinary_types(table.collect())
            return
        empty = table.clear().collect()
        rows = max(1, most_cells // max(1, empty.width))
        batches = iter(table.collect_batches(chunk_size=rows))
        yield with_ordinary_types(next(batches, empty))
        yield from map(with_ordinary_types, batches)
