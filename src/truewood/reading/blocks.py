"""Cut the bytes of a delimited file into blocks of whole rows, without parsing their fields."""

from typing import NamedTuple

import numpy as np

from truewood.reading.records import records

_QUOTE, _RETURN, _NEWLINE, _ZERO = b'"\r\n0'
_STRETCH = 1 << 18
"""Bytes that are compared at once; few enough to stay in the cache."""


class Block(NamedTuple):
    """A row of empty fields, which shows polars how many columns there are, and then whole rows."""

    data: bytes
    is_regular: bool
    lines_before: int
    line_count: int
    may_hold_codes: bool


def _has_lone_return(data: bytes) -> bool:
    codes = np.frombuffer(data, np.uint8)
    return b"\r" in data and bool(((codes[:-1] == _RETURN) & (codes[1:] != _NEWLINE)).any())


def last_row_end(data: bytes, start: int, separator: str) -> tuple[int, bool]:
    """Where the last whole row ends, and whether all is regular up to there. A quote is regular if
    it opens a field, closes one, or is doubled."""
    end, is_regular = data.rfind(b"\n") + 1, not _has_lone_return(data)
    if data.find(b'"', start) >= 0 and is_regular:
        codes = np.frombuffer(data, np.uint8, end)
        quotes = np.flatnonzero(codes == _QUOTE)
        is_edge = np.isin(np.arange(256), [ord(separator), _QUOTE, _RETURN, _NEWLINE])
        is_regular = bool(
            is_edge[codes[quotes[::2] - 1]].all() and is_edge[codes[quotes[1::2] + 1]].all()
        )
        while is_regular and (before := np.searchsorted(quotes, end)) % 2:
            end = data.rfind(b"\n", 0, quotes[before - 1]) + 1
    if is_regular:
        return end, True
    lines = data[: max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1].splitlines(keepends=True)
    # The last row may go on in the next block.
    starts = [row.line for row in records(map(bytes.decode, lines), separator, 0, strict=False)]
    return sum(map(len, lines[: starts[-1]])) if starts else 0, False


def line_count(data: bytes, *, is_regular: bool) -> int:
    """Count the lines of a block. In a regular block, only line feeds end them."""
    if is_regular:
        return int(np.count_nonzero(np.frombuffer(data, np.uint8) == _NEWLINE))
    return len(data.splitlines())


def has_leading_zero(data: bytes, separator: str) -> bool:
    """Whether some field starts like 007, and not like 01/02/2024 or 09:30."""
    codes = np.frombuffer(data, np.uint8)
    starts = np.isin(np.arange(256), [ord(separator), _NEWLINE, _QUOTE, ord(" ")])
    goes_on_as_date = np.isin(np.arange(256), list(b"/-.:"))
    for first in range(0, len(codes), _STRETCH):
        part = codes[first : first + _STRETCH + 3]
        is_digit = part - _ZERO < 10
        found = (part[1:-2] == _ZERO) & is_digit[2:-1] & ~is_digit[:-3] & (part[:-3] != ord("."))
        if found.any():
            at = np.flatnonzero(found)
            if (starts[part[at]] & ~goes_on_as_date[part[at + 3]]).any():
                return True
    return False
