"""Rows among or below the data that are not data: empty ones, the names again, totals, notes."""

import re

import polars as pl

from truewood.text import numbers
from truewood.text.blanks import values_of

_TOTAL = re.compile(
    r"(?i)((grand )?totals?|totale|totaal|sum|summe|summa|suma|gesamt|razem|итого|всего|合计|合計)"
    r"\s*:?"
)
_MOST_CLOSING_ROWS = 20
_FEWEST_UNLABELLED_TERMS = 10
_ROUNDING = 1e-3


def _is_empty(column: pl.Series) -> pl.Series:
    return (
        (column.str.strip_chars() == "").fill_null(True)
        if column.dtype == pl.String
        else column.is_null()
    )


def _empty_rows(cells: pl.DataFrame) -> pl.Series:
    # Most tables are cleared by one column, and soonest by one that is not text.
    empty = pl.repeat(True, len(cells), eager=True)
    for column in sorted(cells, key=lambda column: column.dtype == pl.String):
        if not (empty := empty & _is_empty(column)).any():
            break
    return empty


def without_fillers(cells: pl.DataFrame, names: list[str]) -> tuple[pl.DataFrame, int, int]:
    """The rows of data; and how many others were empty, and how many said `names` again. With one
    column, an empty row is a blank value."""
    if cells.width < 2:
        return cells, 0, 0
    empty = _empty_rows(cells)
    again = pl.repeat(all(dtype == pl.String for dtype in cells.dtypes), len(cells), eager=True)
    for column, name in zip(cells, names, strict=True):
        if not again.any():
            break
        again &= column.str.strip_chars().fill_null("") == name
    is_filler = empty | again
    kept = cells.filter(~is_filler) if is_filler.any() else cells
    return kept, int(empty.sum()), int((again & ~empty).sum())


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
    if numbers.readings(values_of(first.tail(1))):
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
    return is_set_apart or is_among_numbers or bool(is_marked)


def may_end_in_closing(cells: pl.DataFrame) -> bool:
    """Whether the last row has a gap or says "total", as every kind of closing row does."""
    last = cells.row(-1) if len(cells) else [None]
    words = [field.strip() for field in last if isinstance(field, str)]
    return None in last or not all(words) or any(map(_TOTAL.fullmatch, words))


def without_closing(cells: pl.DataFrame, *, is_whole: bool) -> tuple[pl.DataFrame, list[str]]:
    """A table's last batch, all of it text, without its closing rows; and what those held."""
    held = []
    is_filled = ~_empty_rows(cells)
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
