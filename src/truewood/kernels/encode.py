"""Replace feature values by codes, around one NumPy sort of plain integers per column."""

import numpy as np

from truewood.kernels.compiling import inlined, kernel, routine
from truewood.kernels.keys import finite_or_blank, key_of
from truewood.kernels.memory import bit_length, registers, unchecked
from truewood.kernels.records import MAX_BINS, Floats, Ints, Keys, Longs, widen

_MOST_ALIGNED_GAPS = 8
_GAPS_TRACKED = _MOST_ALIGNED_GAPS + 1
_LARGE_GAP = 0.05
"""A gap between neighbouring levels is large if it is this share of the range of the middle 90%."""


@inlined
def _row_bits(rows: int) -> np.uint64:
    return np.uint64((1 << bit_length(rows)) - 1)


@kernel
def tag_with_rows(values: Floats, rows: int, tagged: Keys) -> None:
    """Give each value's key its row number in place of its lowest bits. Sorting those is several
    times faster than an argsort. `values`, column after column, get +inf for a blank."""
    cells, keys, leading_bits = unchecked(values), unchecked(tagged), ~_row_bits(rows)
    for first in range(0, len(values), rows):
        for row in range(rows):
            cells[first + row] = finite_or_blank(cells[first + row], np.inf) + 0.0
            keys[first + row] = key_of(cells[first + row]) & leading_bits | np.uint64(row)


@kernel
def read_in_order(values: Floats, rows: int, tagged: Keys, ascending: Floats) -> bool:
    """Reduce sorted tags to row numbers, and copy `values` in that order. Return whether it is
    wholly right: values that differ only in the bits given up may be out of order."""
    cells = unchecked(values)
    keys = unchecked(tagged)
    ordered = unchecked(ascending)
    row_bits = _row_bits(rows)
    is_sorted = True
    for first in range(0, len(values), rows):
        previous = -np.inf
        for at in range(first, first + rows):
            keys[at] &= row_bits
            value = ordered[at] = cells[first + widen(keys[at])]
            is_sorted &= previous <= value
            previous = value
    return is_sorted


@inlined
def midway(below: float, above: float) -> float:
    """The threshold between two levels. It is the lower one if no float64 lies between them."""
    middle = below / 2 + above / 2
    return middle if below <= middle < above else below


@routine
def gap_to_beat(levels: Floats, first: int, count: int) -> float:
    """What a gap must exceed to be large, and to be among the few largest."""
    if count <= MAX_BINS:
        return np.inf
    bar = _LARGE_GAP * (levels[first + count - count // 20] - levels[first + count // 20])
    # Positive floats sort as their bits do. The smallest of the largest is kept first.
    largest = registers(_GAPS_TRACKED)
    for at in range(_GAPS_TRACKED):
        largest[at] = np.float64(bar).view(np.int64)
    for level in range(first + 1, first + count):
        gap, at = np.float64(levels[level] - levels[level - 1]).view(np.int64), 0
        if gap > largest[0]:
            while at < _MOST_ALIGNED_GAPS and largest[at + 1] < gap:
                largest[at] = largest[at + 1]
                at += 1
            largest[at] = gap
    return np.int64(largest[0]).view(np.float64)


@kernel
def assign_codes(
    ascending: Floats, rows: int, order: Keys, codes: Ints, levels: Floats, counts: Longs
) -> None:
    """Write each column's codes, and its levels led by -inf; `counts` gets its number of codes.

    Codes skip ahead at large gaps, to a multiple of the width of a bin at the root, which every
    finer bin divides. So no bin merges a rare cluster, a far tail or the blanks with their
    neighbours. The codes skipped repeat the level before them.
    """
    values = unchecked(ascending)
    places = unchecked(order)
    coded = unchecked(codes)
    out = unchecked(levels)
    start = 1
    for column in range(len(counts)):
        first, count = column * rows, 0
        out[start - 1] = previous = -np.inf
        for at in range(first, first + rows):
            out[start + count] = values[at]
            count += values[at] != previous
            previous = values[at]
        large = gap_to_beat(out, start, count)
        width = 1 << bit_length(count // (MAX_BINS - _MOST_ALIGNED_GAPS))
        code, previous = 0, values[first]
        for at in range(first, first + rows):
            if values[at] - previous > large:
                while (code + 1) % width:
                    code += 1
                    out[start + code] = previous
            code += values[at] != previous
            out[start + code] = previous = values[at]
            coded[first + widen(places[at])] = code
        counts[column] = code + 1
        start += code + 2
