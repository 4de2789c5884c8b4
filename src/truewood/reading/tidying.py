"""Rows among or below the data that are not data: empty ones, the names again, totals, notes."""

import re

import polars as pl

from truewood.errors import listing
from truewood.reading.heading import is_value
from truewood.text import numbers
from truewood.text.blanks import values_of

_TOTAL = re.compile(
    r"(?i)((grand )?totals?|totale|totaal|sum|summe|summa|suma|gesamt|razem|итого|всего|合计|合計)"
    r"\s*:?"
)
_KEY = re.compile(r"[A-Za-z]*[-_]?\d[\w-]*")
_MOST_CLOSING_ROWS, _MOST_TITLE_ROWS = 20, 6
_FEWEST_UNLABELLED_TERMS = 10
_ROUNDING = 1e-3


def _is_empty(column: pl.Series) -> pl.Series:
    return (
        (column.str.strip_chars() == "").fill_null(True)
        if column.dtype == pl.String
        else column.is_null()
    )


def empty_rows(cells: pl.DataFrame) -> pl.Series:
    """Which rows hold nothing but spaces."""
    # Most tables are cleared by one column, and soonest by one that is not text.
    empty = pl.repeat(True, len(cells), eager=True)
    for column in sorted(cells, key=lambda column: column.dtype == pl.String):
        if not (empty := empty & _is_empty(column)).any():
            break
    return empty


def _repeats_of(names: list[str], cells: pl.DataFrame) -> pl.Series:
    """Which rows say the names again."""
    is_text = all(dtype == pl.String for dtype in cells.dtypes)
    is_repeat = pl.repeat(is_text and any(names), len(cells), eager=True)
    for column, name in zip(cells, names, strict=True):
        if not is_repeat.any():
            break
        is_repeat &= column.str.strip_chars().fill_null("") == name
    return is_repeat


def _is_title(fields: tuple[str | None, ...]) -> bool:
    """Whether a row has nothing, or only words in its first cell."""
    first, *others = [(field or "").strip() for field in fields]
    return not (any(others) or is_value(first))


def _without_section_headings(
    cells: pl.DataFrame, names: list[str]
) -> tuple[pl.DataFrame, int, list[str]]:
    """The rows without any repeat of the names, nor the titles and empty rows just above one;
    how many repeats there were; and those titles."""
    repeats = _repeats_of(names, cells).arg_true().to_list()
    if not repeats:
        return cells, 0, []
    dropped, titles = set(repeats), []
    for repeat in repeats:
        for row in range(repeat - 1, max(-1, repeat - 1 - _MOST_TITLE_ROWS), -1):
            if not _is_title(cells.row(row)):
                break
            dropped.add(row)
            if title := (cells[row, 0] or "").strip():
                titles.append(title)
    is_kept = pl.repeat(True, len(cells), eager=True).scatter(sorted(dropped), False)
    return cells.filter(is_kept), len(repeats), titles


def _counted(count: int, thing: str) -> str:
    """`1 empty row`, or `2 empty rows`."""
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"


class RowCleaner:
    """Takes what is not data out of a table's batches, and keeps count for a notice.

    With `keeps_empty_rows`, an empty row stays in its place, so that each later row is where the
    user has it. A run of them at the very end is a spreadsheet's padding, and still goes.
    """

    def __init__(self, names: list[str], *, keeps_empty_rows: bool) -> None:
        self._names, self._keeps_empty_rows = names, keeps_empty_rows
        self._is_first = True
        self._empty_kept = self._empty_dropped = self._repeats = 0
        self._empty_held_back = 0
        self._titles: list[str] = []
        self._closing: list[str] = []

    def apply(self, cells: pl.DataFrame, *, is_last: bool) -> pl.DataFrame:
        """The rows of data in the next batch."""
        is_whole, self._is_first = self._is_first, False
        if is_last and all(dtype == pl.String for dtype in cells.dtypes):
            data, self._closing = _without_closing(cells, is_whole=is_whole)
            if self._closing or cells.width < 2:
                cells = data
        if cells.width < 2:
            return cells  # in which an empty row is a missing value
        cells, repeats, titles = _without_section_headings(cells, self._names)
        self._repeats += repeats
        self._titles += titles
        is_empty = empty_rows(cells)
        if self._keeps_empty_rows:
            return self._without_padding(cells, is_empty, is_last=is_last)
        self._empty_dropped += int(is_empty.sum())
        return cells.filter(~is_empty) if is_empty.any() else cells

    def _without_padding(
        self, cells: pl.DataFrame, is_empty: pl.Series, *, is_last: bool
    ) -> pl.DataFrame:
        """Hold back the empty rows that end a batch, until a later one shows what they are."""
        filled = (~is_empty).arg_true()
        if len(filled):
            # The rows that were held back have data after them, and so were not padding.
            held, end = self._empty_held_back, filled[-1] + 1
            kept = pl.concat([cells.clear(held), cells[:end]]) if held else cells[:end]
            self._empty_held_back = len(cells) - end
        else:
            kept = cells.clear()
            self._empty_held_back += len(cells)
        if is_last and self._empty_held_back == 1:
            kept = pl.concat([kept, cells.clear(1)])
        elif is_last:
            self._empty_dropped += self._empty_held_back
        self._empty_kept += len(kept) - len(filled)
        return kept

    def notes(self, source: str, empty_lines: int) -> list[str]:
        """What was set aside, once all the batches have passed."""
        notes = []
        if empty := self._empty_dropped + empty_lines:
            notes.append(f"Set aside {_counted(empty, 'empty row')} in {source}.")
        if self._empty_kept:
            notes.append(
                f"Kept {_counted(self._empty_kept, 'empty row')} of {source}, so that the results "
                "line up with its rows."
            )
        if self._repeats:
            repeats = f"{_counted(self._repeats, 'repeat')} of the names"
            if self._titles:
                repeats += f", under {listing(title[:60] for title in self._titles)},"
            notes.append(f"Set aside {repeats} in {source}.")
        notes += [f"Set aside a row below the table in {source}: {row}." for row in self._closing]
        return notes


def _adds_up(column: pl.Series, fewest: int, *, is_whole: bool) -> bool:
    """Whether the last value is the sum of the others, and of any in earlier batches."""
    for values in numbers.readings(values_of(column)).values():
        terms, total = values[:-1].cast(pl.Float64), values[-1]
        if total and (terms != 0).sum() >= fewest:
            share = float(terms.sum()) / total
            if share < 1 + _ROUNDING and (share > 1 - _ROUNDING or (share > 0 and not is_whole)):
                return True
    return False


def _ends_in_totals(cells: pl.DataFrame, last: list[str], *, is_whole: bool) -> bool:
    filled = [column for column, field in zip(cells, last, strict=True) if field]
    if any(map(_TOTAL.fullmatch, last)):
        return any(_adds_up(column, 1, is_whole=is_whole) for column in filled)
    return (
        is_whole
        and len(filled) < len(last)
        and all(_adds_up(column, _FEWEST_UNLABELLED_TERMS, is_whole=True) for column in filled)
    )


def _ends_in_note(cells: pl.DataFrame, last: list[str]) -> bool:
    """Whether the last row has only words, in its first cell, where those cannot be a label."""
    first = next(column for column, field in zip(cells, last, strict=True) if field)
    if cells.width < 2 or len(list(filter(None, last))) > 1 or not last[0]:
        return False
    if numbers.readings(values_of(first.tail(1))) or _KEY.fullmatch(last[0]):
        return False
    rows = cells.tail(_MOST_CLOSING_ROWS)
    is_set_apart = False
    for fields in reversed(rows.rows()):
        if any(field and field.strip() for field in fields[1:]):
            break
        is_set_apart |= not (fields[0] or "").strip()
    earlier = values_of(first.head(max(1, len(first) - _MOST_CLOSING_ROWS))).drop_nulls()
    is_among_numbers = len(earlier) > 0 and bool(numbers.readings(earlier))
    is_marked = re.match(r"(?i)[#*`(]|(source|notes?|exported|generated)\b", last[0])
    return (is_set_apart and " " in last[0]) or is_among_numbers or bool(is_marked)


def may_end_in_closing(cells: pl.DataFrame) -> bool:
    """Whether the last row has a gap or says "total", as every kind of closing row does."""
    last = cells.row(-1) if len(cells) else [None]
    words = [field.strip() for field in last if isinstance(field, str)]
    return None in last or not all(words) or any(map(_TOTAL.fullmatch, words))


def _without_closing(cells: pl.DataFrame, *, is_whole: bool) -> tuple[pl.DataFrame, list[str]]:
    """A table's last batch, all of it text, without its closing rows; and what those held."""
    held = []
    is_filled = ~empty_rows(cells)
    for _ in range(_MOST_CLOSING_ROWS):
        cells = cells[: (is_filled[: len(cells)].arg_true().last() or 0) + is_filled.any()]  # type: ignore[operator]
        if len(cells) < 2:
            break
        last = [(field or "").strip() for field in cells.row(-1)]
        if len(cells) > 2 and _ends_in_totals(cells, last, is_whole=is_whole):
            held.append("totals")
        elif _ends_in_note(cells, last):
            held.append(f"the note {last[0][:60]!r}")
        else:
            break
        cells = cells[:-1]
    return cells, held[::-1]
