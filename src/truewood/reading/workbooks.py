"""A sheet of an Excel workbook, as the text that a CSV file of it would hold."""

import io
import re
import zipfile
from typing import Any

import polars as pl

from truewood.errors import InputError, listing, suggestion
from truewood.limits import MOST_SHEET_CELLS, MOST_WORKBOOK_BYTES, check_limit
from truewood.reading.names import namesakes

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+)(\d+)"')
_LESSER = 10
"""A sheet with this many times fewer cells than another is taken for notes."""


def _check_size(data: bytes, source: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts, advice = archive.infolist(), "Save the sheet as CSV."
        if not any(part.filename.startswith(("xl/", "content.xml")) for part in parts):
            raise InputError(f"{source} is a zip archive, but not a workbook. Unpack it first.")
        unpacked = sum(part.file_size for part in parts)
        check_limit(unpacked, MOST_WORKBOOK_BYTES, source, "bytes when unpacked", advice)
        for part in parts:
            # A sheet is laid out whole, from A1 to its furthest cell.
            with archive.open(part) as xml:
                extent = _EXTENT.search(xml.read(4096))
            if extent:
                width = sum((code - 64) * 26**at for at, code in enumerate(extent[1][::-1]))
                things = f"cells, up to {extent[1].decode()}{extent[2].decode()}"
                check_limit(width * int(extent[2]), MOST_SHEET_CELLS, source, things, advice)


def _loaded(workbook: Any, name: str, dtype: str) -> Any:
    return workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


def _named_sheet(names: list[str], asked: str | int, source: str) -> str:
    if found := namesakes([str(asked)], names):
        return found[str(asked)]
    if str(asked).isdecimal() and 1 <= int(asked) <= len(names):
        return names[int(asked) - 1]
    raise InputError(f"{source} has no sheet {asked!r}. {suggestion(str(asked), names)}")


def _main_sheet(workbook: Any, source: str) -> Any:
    sheets = [_loaded(workbook, name, "string") for name in workbook.sheet_names]
    sheets = [sheet for sheet in sheets if sheet.visible == "visible"] or sheets
    sheets = [sheet for sheet in sheets if sheet.width > 1] or sheets
    most = max(sheet.width * sheet.height for sheet in sheets)
    tables = [sheet for sheet in sheets if _LESSER * sheet.width * sheet.height >= most]
    if len(tables) > 1 and most:
        raise InputError(
            f"{source} has tables on the sheets {listing(sheet.name for sheet in tables)}. "
            "Choose one with --sheet (sheet=)."
        )
    return tables[0]


def _as_written(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel's text rounds numbers to nine places, and adds a day to times and a time to
    days."""
    is_rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    exact = numbers.cast(pl.String).zip_with(is_rounded, text).alias(text.name)
    return exact.str.replace(r"^1899-12-3[01] |^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")


def _holds_durations(text: pl.Series) -> bool:
    """Excel keeps a duration as a date just after 1900, when its calendar starts. A column of
    such dates, of which some are past the first day and none from a later decade, is durations."""
    years = text.str.extract(r"^(\d{4})-\d\d-\d\d \d\d:").drop_nulls().unique().sort()
    return len(years) > 0 and years[0] <= "1900" <= years[-1] < "1910"


def _with_durations(text: pl.Series, durations: pl.Series) -> pl.Series:
    """The column with its durations as Excel shows them: `30:00:00` for a day and a quarter."""
    total = pl.first().dt.total_milliseconds()
    size = total.abs()
    written = pl.format(
        "{}{}:{}:{}.{}",
        pl.when(total < 0).then(pl.lit("-")).otherwise(pl.lit("")),
        size // 3_600_000,
        (size // 60_000 % 60).cast(pl.String).str.zfill(2),
        (size // 1000 % 60).cast(pl.String).str.zfill(2),
        (size % 1000).cast(pl.String).str.zfill(3),
    )
    shown = durations.to_frame().select(written.str.strip_suffix(".000")).to_series()
    return shown.fill_null(text).alias(text.name)


def _with_fractions(text: pl.Series) -> pl.Series:
    """A cell that shows 12.5% holds 0.125. Among such, this reads the text 15% as 0.15."""
    is_percent = text.str.contains(r"^\d+(\.\d+)? ?%$").fill_null(False)
    if not is_percent.any():
        return text
    numbers = text.cast(pl.Float64, strict=False).drop_nulls()
    if not (numbers != 0).any() or (numbers.abs() > 1).any():
        return text
    return text.str.replace(" ?%$", "e-2").zip_with(is_percent, text)


def _cells_of(workbook: Any, sheet: Any) -> pl.DataFrame:
    """Every cell of a sheet as text."""
    texts, numbers = sheet.to_polars(), _loaded(workbook, sheet.name, "float").to_polars()
    cells = pl.DataFrame([_with_fractions(own) for own in map(_as_written, texts, numbers)])
    if names := [text.name for text in texts if _holds_durations(text)]:
        durations = _loaded(workbook, sheet.name, "duration").to_polars()
        cells = cells.with_columns(_with_durations(cells[name], durations[name]) for name in names)
    return cells


def read_sheet(data: bytes, asked: str | int | None, source: str, notes: list[str]) -> pl.DataFrame:
    """Every cell as text, from the sheet's first row on."""
    # Imported here, because only a workbook needs it.
    import fastexcel

    try:
        if data.startswith(SIGNATURES[0]):
            _check_size(data, source)
        workbook = fastexcel.read_excel(data)
        if asked is None:
            sheet = _main_sheet(workbook, source)
            if others := [name for name in workbook.sheet_names if name != sheet.name]:
                notes.append(f"Read the sheet {sheet.name!r} of {source}, not {listing(others)}.")
        else:
            sheet = _loaded(workbook, _named_sheet(workbook.sheet_names, asked, source), "string")
        if not sheet.height:
            raise InputError(f"The sheet {sheet.name!r} of {source} is empty.")
        return _cells_of(workbook, sheet)
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        NotImplementedError,
        RuntimeError,
    ) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{source} cannot be read as a workbook: {cause}.") from None
