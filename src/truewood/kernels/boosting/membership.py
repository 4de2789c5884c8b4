"""Which rows are in which strip, and in which leaf."""

import numpy as np

from truewood.kernels.boosting.records import STRIP_NOTES, WORD, Bins, Rows
from truewood.kernels.compiling import inlined, routine
from truewood.kernels.memory import bit_count, lowest_bit
from truewood.kernels.records import Floats, Ints
from truewood.kernels.vectors import (
    LANES,
    Vector,
    bit_flags,
    compresses_bytes,
    convert,
    flag_bits,
    flagged_lanes,
    load,
    shuffler,
    store,
    where,
)

_LISTED_AT_ONCE = 4
_first_lanes = shuffler(range(LANES))


@inlined
def strips_of(rows: Rows, part: int, parts: int) -> tuple[int, int]:
    """A part's first strip, and the one after its last."""
    return rows.strips * part // parts, rows.strips * (part + 1) // parts


@inlined
def strip_start(rows: Rows, strip: int) -> int:
    """A strip's first row."""
    return rows.pitch // WORD * strip // rows.strips * WORD


@inlined
def noted(rows: Rows, notes: Floats, kind: int) -> float:
    """The total of one note over all the strips."""
    result = 0.0
    for strip in range(rows.strips):
        result += notes[strip * STRIP_NOTES + kind]
    return result


@inlined
def drawn_in_leaf(rows: Rows, leaf: int, at: int) -> Vector:
    """Flags for sixteen rows."""
    return (load(rows.leaves, at, LANES) == leaf) & bit_flags(rows.drawn[at >> 6] >> (at & 63))


@routine
def move_right(
    bins: Bins,
    rows: Rows,
    split: tuple[int, int, int],
    leaves: tuple[int, int],
    start: int,
    end: int,
) -> int:
    """Move the rows that a (feature, cut, blanks_right) split sends right from one leaf to another.
    Return how many of them were drawn."""
    feature, cut, blanks_right = split
    column, moved = feature * bins.column_pitch, 0
    for at in range(start, end, WORD):
        places = load(rows.leaves, at, WORD)
        # Taking 1 from the blanks' bin wraps it round to the highest.
        codes = load(bins.by_column, column + at, WORD) - blanks_right
        goes = (places == leaves[0]) & (codes > cut - blanks_right)
        store(rows.leaves, at, where(goes, leaves[1], places))
        moved += bit_count(flag_bits(goes) & rows.drawn[at >> 6])
    return moved


@inlined
def _list_word(listed: Ints, place: int, first_row: int, bits: int) -> None:
    """Writing a few rows too many costs less than a loop whose length the CPU cannot foresee."""
    if compresses_bytes():
        lanes = flagged_lanes(bits)
        store(listed, place, convert(_first_lanes(lanes), np.int32) + first_row)
        if bit_count(bits) > LANES:
            store(listed, place, convert(lanes, np.int32) + first_row)
        return
    while True:
        for step in range(_LISTED_AT_ONCE):
            listed[place + step] = first_row + lowest_bit(bits)
            bits &= bits - 1
        place += _LISTED_AT_ONCE
        if bits == 0:
            return


@routine
def list_rows(rows: Rows, leaf: int, start: int, end: int, first: int) -> int:
    """List a leaf's drawn rows from `listed[first]` on, and return where the list ends."""
    listed = first
    for at in range(start, end, WORD):
        bits = flag_bits(load(rows.leaves, at, WORD) == leaf) & rows.drawn[at >> 6]
        _list_word(rows.listed, listed, at, bits)
        listed += bit_count(bits)
    return listed
