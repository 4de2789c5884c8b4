"""Extremely randomised trees: one cut per column, drawn evenly over the node's range of values."""

import numpy as np

from truewood.kernels.compiling import inlined
from truewood.kernels.random import random_share
from truewood.kernels.records import QUAD, Columns, Search, widen
from truewood.kernels.sampling import count_not_above
from truewood.kernels.vectors import LANES, Vector, lane, splat, store


@inlined
def _range_of_values(
    search: Search, size: int, first: int, blank: int, bounds: tuple[int, int]
) -> tuple[int, int, int]:
    """The lowest and highest code that is not blank, and the number of blanks."""
    highest, lowest = bounds
    blanks = 0
    for at in range(size):
        code = search.quads[first + at * QUAD]
        blanks += code == blank
        lowest = min(lowest, lowest if code == blank else code)
        highest = max(highest, highest if code == blank else code)
    return lowest, highest, blanks


@inlined
def draw_cut(
    columns: Columns, search: Search, size: int, slot: int, first: int, bounds: tuple[int, int]
) -> int:
    """Draw a cut for the column whose codes start at `quads[first]`, and note its threshold."""
    low, high = bounds
    column = search.drawn[slot]
    blank, levels = columns.blank_codes[column], columns.level_starts[column]
    if low < high and blank in (low, high):
        lowest, highest, blanks = _range_of_values(search, size, first, blank, bounds)
        # Now and then the blanks alone go one way; at most half the time, if there is a choice.
        if lowest == highest or random_share(search.random) < min(0.5, blanks / size):
            search.thresholds[slot] = np.nan
            return low if blank == low else highest
        low, high = lowest, highest
    share = random_share(search.random)
    bottom, top = columns.levels[levels + low], columns.levels[levels + high]
    threshold = bottom * (1 - share) + top * share
    if not bottom <= threshold < top:
        threshold = bottom
    search.thresholds[slot] = threshold
    return low - 1 + count_not_above(columns.levels, levels + low, high - low + 1, threshold)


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
    first, end = slots
    store(search.cuts, 0, splat(np.int32(-1), LANES))
    for at in range(min(QUAD, end - first)):
        codes = (widen(lane(bounds[0], at)), widen(lane(bounds[1], at)))
        search.cuts[at] = draw_cut(columns, search, size, first + at, offset + at, codes)
