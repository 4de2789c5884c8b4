"""Tell what a file is from its first bytes, and read the JSON ones."""

import io
import json
import re
from typing import Any

import polars as pl

from truewood.errors import InputError

_OTHER_FORMATS = {
    "an ARFF file": rb"(\xef\xbb\xbf)?(\s*%[^\n]*\n)*\s*(?i:@relation)\s",
    "a Feather file": rb"ARROW1\x00|FEA1",
    "an SQLite database": rb"SQLite format 3\x00",
    "an HDF5 file": rb"\x89HDF",
    "a Stata file": rb"<stata_dta>",
    "an SPSS file": rb"\$FL[23]",
    "a SAS file": rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "an R data file": rb"RDX[23]\n|X\n\x00\x00\x00",
    "a pickle": rb"\x80[\x02-\x05]",
    "a PDF file": rb"%PDF-",
    "an HTML or XML file": rb"(\xef\xbb\xbf)?\s*(?i:<!doctype |<html|<\?xml )",
    "compressed with bzip2": rb"BZh\d1AY",
    "compressed with xz": rb"\xfd7zXZ",
    "compressed with Zstandard": rb"\x28\xb5\x2f\xfd",
}
START_BYTES = 1 << 16
"""Enough to get past the comments with which an ARFF file opens."""
_JSON = re.compile(rb'\s*(\[\s*)?\{\s*(\}|"([^"\\]|\\.)*"\s*:)|\s*\[\s*(\[|\]\s*$)')
_NON_FINITE = {b"NaN": b"null", b"Infinity": b'"inf"', b"-Infinity": b'"-inf"'}
"""Python writes these, though they are not JSON."""
_STRING_OR_NON_FINITE = re.compile(rb'"(?:[^"\\]|\\.)*+"|NaN|-?Infinity')


def refuse_other_formats(start: bytes, source: str) -> None:
    """Name a format that is not read, rather than take it for an odd CSV file."""
    for description, signature in _OTHER_FORMATS.items():
        if re.match(signature, start):
            raise InputError(
                f"{source} is {description}, which truewood does not read. Give it CSV, Parquet, "
                "Excel or JSON, plain or gzipped."
            )


def is_json(start: bytes) -> bool:
    """Whether some UTF-8 text opens as JSON does."""
    return bool(_JSON.match(start))


def _first_syntax_error(data: bytes, *, is_one_document: bool) -> str | None:
    """Where some text stops being JSON, which polars does not say."""
    for before, text in enumerate([data] if is_one_document else data.split(b"\n")):
        try:
            json.loads(text.strip() or b"{}")
        except json.JSONDecodeError as error:
            return f"line {before + error.lineno:,} is not valid ({error.msg})"
    return None


def read_json(data: bytes, source: str) -> pl.DataFrame:
    """A list of objects, or one object on each line, with a row for each."""
    if b"NaN" in data or b"Infinity" in data:
        data = _STRING_OR_NON_FINITE.sub(lambda found: _NON_FINITE.get(found[0], found[0]), data)
    is_one_document = bool(re.match(rb"\s*(\[|\{ *\r?\n)", data))
    read = pl.read_json if is_one_document else pl.read_ndjson
    wanted = "a list of objects, or one object on each line"
    try:
        table = read(io.BytesIO(data), infer_schema_length=None)
    except pl.exceptions.PolarsError as error:
        cause = (
            _first_syntax_error(data, is_one_document=is_one_document) or str(error).splitlines()[0]
        )
        raise InputError(f"{source} cannot be read as JSON with {wanted}: {cause}.") from None
    is_one_nested_object = len(table) == 1 and any(dtype.is_nested() for dtype in table.dtypes)
    if not table.width or (is_one_nested_object and _holds_whole_table(table)):
        raise InputError(f"{source} is JSON, but is not {wanted}.")
    return table


def _holds_whole_table(row: pl.DataFrame) -> bool:
    """Whether one object has whole columns, or a list of rows, where a row would have values."""
    has_rows = any(map(_holds_objects_in_a_list, row.dtypes))
    return has_rows or all(dtype.is_nested() for dtype in row.dtypes)


def _holds_objects_in_a_list(dtype: Any) -> bool:
    """Whether a value is, or has within it, a list of objects or of lists."""
    if isinstance(dtype, pl.Struct):
        return any(_holds_objects_in_a_list(field.dtype) for field in dtype.fields)
    return isinstance(dtype, pl.List) and dtype.inner.is_nested()
