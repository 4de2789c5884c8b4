"""Bins: codes of one byte, for trees that split every node on the same few thresholds.

A feature's *edges* are MAX_BINS ascending values that start with -inf and are padded with LARGEST.
A value's bin is the number of edges below it, which makes bin 0 the blanks' own.
"""

import numpy as np

from truewood.kernels.compiling import inlined, kernel, routine
from truewood.kernels.encode import gap_to_beat, midway
from truewood.kernels.keys import finite_or_blank
from truewood.kernels.memory import unchecked
from truewood.kernels.records import LARGEST, MAX_BINS, Bytes, Floats, Ints
from truewood.kernels.vectors import LANES, count_flags, gather, lane_numbers, load

_TAIL_ROWS, _TAIL_SHARE = 16, 1 / 4
"""The bins at each end of a range double in size, from the larger of these."""


@inlined
def _collapse(values: Floats, rows: int, ends: Ints) -> int:
    """Reduce sorted values to their levels, note where each one's rows end, and count them."""
    count, previous = 0, np.nan
    for at in range(rows):
        if np.isnan(values[at]):
            break
        value = finite_or_blank(values[at], 0.0)
        count += value != previous
        values[count - 1] = previous = value
        ends[count - 1] = at + 1
    return count


@routine
def _walk(levels: Floats, ends: Ints, count: int, size: float, large: float, edges: Floats) -> int:
    """Close a bin when it has `size` rows, at a large gap, and before a level that fills one.
    Return how many bins that takes, even if they do not all fit in `edges`."""
    bins, opened, rows = 1, 0, ends[count - 1]
    for level in range(1, count):
        done = ends[level - 1]
        # The ends of a range are where a few rows most often differ from all the rest.
        room = min(size, max(_TAIL_ROWS, size * _TAIL_SHARE, min(opened, rows - done)))
        is_full = max(done - opened, ends[level] - done) >= room
        if is_full or levels[level] - levels[level - 1] > large:
            edges[min(bins, MAX_BINS - 1)] = midway(levels[level - 1], levels[level])
            bins, opened = bins + 1, done
    return bins


@kernel
def choose_edges(ascending: Floats, most: int, ends: Ints, edges: Floats) -> int:
    """Give a sorted column up to `most` bins of nearly equal size, or one for each level if that
    is enough. Return their number, with the blanks' bin. `ascending` is overwritten."""
    levels, through, out = unchecked(ascending), unchecked(ends), unchecked(edges)
    count, bins = _collapse(levels, len(ascending), through), 1
    if count:
        large, rows = gap_to_beat(levels, 0, count), through[count - 1]
        size = 0.0 if count <= most else rows / most
        bins = _walk(levels, through, count, size, large, out)
        # Common values use up rows but few bins, so what they leave is shared among the rest.
        while size > 1 and bins < 0.85 * most:
            size *= 0.95 * bins / most
            bins = _walk(levels, through, count, size, large, out)
        while bins > most:
            if size * _TAIL_SHARE > rows:
                # No bin can fill, so the large gaps alone need too many. Do without them.
                size, large = rows / most, np.inf
            else:
                size = 1.02 * max(size, 1) * bins / most
            bins = _walk(levels, through, count, size, large, out)
    out[0] = -np.inf
    for at in range(bins, MAX_BINS):
        out[at] = LARGEST
    return bins + 1


@inlined
def fill_bins(
    values: Floats, source: tuple[int, int, int], edges: Floats, first: int, bins: Bytes, to: int
) -> None:
    """Bin the (start, step, count) `source` of `values`, by the edges that begin at `first`."""
    start, step, count = source
    landmarks = gather(edges, lane_numbers() * LANES + (first + LANES - 1))
    is_short = edges[first + LANES - 1] == LARGEST
    for at in range(count):
        value = values[start + at * step]
        value = -LARGEST if value < -LARGEST else LARGEST if value > LARGEST else value
        near = 0 if is_short else LANES * count_flags(landmarks < value)
        bins[to + at] = near + count_flags(load(edges, first + near, LANES) < value)


@kernel
def bin_column(values: Floats, edges: Floats, bins: Bytes) -> None:
    """`fill_bins` for a whole column."""
    fill_bins(unchecked(values), (0, 1, len(values)), unchecked(edges), 0, unchecked(bins), 0)
