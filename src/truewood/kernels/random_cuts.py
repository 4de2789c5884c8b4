"""Extra trees: one cut per column, at a threshold drawn evenly over the node's range of values."""

import numpy as np

from truewood.kernels.compiling import inlined, routine
from truewood.kernels.memory import bit_length
from truewood.kernels.random import random_share
from truewood.kernels.records import LARGEST, QUAD, Columns, Ints, Search, widen
from truewood.kernels.vectors import (
    LANES,
    Vector,
    convert,
    gather,
    lane,
    largest,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)

_SCANNED_ROWS = 48
"""Up to here it is quicker to read a node's rows than to bisect its levels."""


@routine
def _range_of_values(quads: Ints, size: int, first: int, blank: int) -> tuple[int, int, int]:
    """The lowest and highest code that is not blank, and the number of blanks."""
    lowest, highest, blanks = 2**31, 0, 0
    for at in range(size):
        code = quads[first + at * QUAD]
        blanks += code == blank
        lowest = min(lowest, lowest if code == blank else code)
        highest = max(highest, highest if code == blank else code)
    return lowest, highest, blanks


@inlined
def draw_threshold(
    columns: Columns, search: Search, size: int, slot: int, first: int, bounds: tuple[int, int]
) -> None:
    """Fill `thresholds[slot]`, for the column whose codes start at `quads[first]`."""
    low, high = bounds
    column = search.drawn[slot]
    blank, levels = columns.blank_codes[column], columns.level_starts[column]
    if low < high and blank in (low, high):
        low, high, blanks = _range_of_values(search.quads, size, first, widen(blank))
        # Now and then the blanks alone go one way; at most half the time, if there is a choice.
        if low == high or random_share(search.random) < min(0.5, blanks / size):
            search.thresholds[slot] = -np.inf if blank < low else LARGEST
            return
    share = random_share(search.random)
    bottom, top = columns.levels[levels + low], columns.levels[levels + high]
    threshold = bottom * (1 - share) + top * share
    search.thresholds[slot] = threshold if bottom <= threshold < top else bottom


@inlined
def _is_left(columns: Columns, starts: Vector, codes: Vector, thresholds: Vector) -> Vector:
    return (
        convert(gather(columns.levels, starts + convert(codes, starts)), np.float64) <= thresholds
    )


@inlined
def draw_cuts(
    columns: Columns,
    search: Search,
    size: int,
    slots: tuple[int, int],
    offset: int,
    bounds: tuple[Vector, Vector],
) -> None:
    """Make one block with a cut for each slot from `slots[0]` up to `slots[1]`, at most four."""
    (first, end), (cuts, high) = slots, bounds
    store(search.thresholds, first, splat(np.inf, QUAD))
    for at in range(min(QUAD, end - first)):
        codes = (widen(lane(cuts, at)), widen(lane(high, at)))
        draw_threshold(columns, search, size, first + at, offset + at, codes)
    starts = gather(columns.level_starts, load(search.drawn, first, QUAD))
    thresholds = load(search.thresholds, first, QUAD)
    if size <= _SCANNED_ROWS:
        for at in range(size):
            quad = load(search.quads, offset + at * QUAD, QUAD)
            cuts = maximum(cuts, where(_is_left(columns, starts, quad, thresholds), quad, 0))
    else:
        for bit in range(bit_length(widen(largest(high - cuts))) - 1, -1, -1):
            tried = minimum(cuts + (1 << bit), high)
            cuts = where(_is_left(columns, starts, tried, thresholds), tried, cuts)
    store(search.cuts, 0, splat(np.int32(-1), LANES))
    store(search.cuts, 0, cuts)
