"""Exact search of one column with too many levels for a histogram: sort it, and try every cut."""

import numpy as np

from truewood.kernels.compiling import inlined, routine
from truewood.kernels.memory import bit_length
from truewood.kernels.records import MAX_BINS, PLANE, QUAD, Node, Search, Sorting
from truewood.kernels.vectors import LANES, splat, store

POSITION_BITS = (1 << 32) - 1
DIGIT_BITS = 11
_INSERTED = 48
_CUTS_AT_ONCE = MAX_BINS * QUAD


@routine
def sort_keys(sorting: Sorting, size: int, highest: int) -> None:
    """Sort `keys`, each a code up to `highest` in the high half and a position in the low."""
    keys, spare, buckets = sorting.keys, sorting.spare_keys, sorting.buckets
    if size <= _INSERTED:
        for at in range(1, size):
            key, to = keys[at], at
            while to and keys[to - 1] > key:
                keys[to] = keys[to - 1]
                to -= 1
            keys[to] = key
        return
    # Least significant digit first, with about as many buckets as keys.
    bits = max(1, bit_length(highest))
    passes = -(-bits // min(DIGIT_BITS, bit_length(size)))
    width = -(-bits // passes)
    digit = (1 << width) - 1
    for shift in range(32, 32 + bits, width):
        for bucket in range(digit + 1):
            buckets[bucket] = 0
        for at in range(size):
            buckets[keys[at] >> shift & digit] += 1
        before = 0
        for bucket in range(digit + 1):
            before, buckets[bucket] = before + buckets[bucket], before
        for at in range(size):
            bucket = keys[at] >> shift & digit
            spare[buckets[bucket]] = keys[at]
            buckets[bucket] += 1
        keys, spare = spare, keys
    if passes % 2:
        for at in range(size):
            spare[at] = keys[at]


@inlined
def sort_column(
    search: Search, sorting: Sorting, size: int, first: int, low: int, high: int
) -> None:
    """Fill `keys` with the node's rows in the order of the codes that start at `quads[first]`."""
    for at in range(size):
        sorting.keys[at] = (np.int64(search.quads[first + at * QUAD]) - low) << 32 | at
    sort_keys(sorting, size, high - low)


@inlined
def pad_block(search: Search, node: Node, count: int) -> int:
    """Round `count` candidates up to whole blocks, with ones that send nothing left."""
    for tally in range(node.tallies + node.counted):
        store(search.lefts, tally * PLANE + count, splat(0, LANES))
    return (count + LANES - 1) // LANES


@inlined
def propose_sorted_cuts(
    search: Search, sorting: Sorting, node: Node, begin: int, low: int
) -> tuple[int, int]:
    """Fill `cuts` and `lefts` from the sorted rows at `begin` onwards, as many as there is room
    for. Return the number of blocks and where to go on."""
    keys, end, count = sorting.keys, min(begin + _CUTS_AT_ONCE, node.size - 1), 0
    for tally in range(node.tallies + node.counted):
        first, last = search.tally_starts[tally], search.tally_ends[tally]
        pairs, running = search.tally_offsets[tally], sorting.running[tally] if begin else 0
        count = 0
        for at in range(begin, end):
            position = keys[at] & POSITION_BITS
            running += search.pairs[pairs + position] * ((first <= position) & (position < last))
            search.lefts[tally * PLANE + count] = running
            search.cuts[count] = (keys[at] >> 32) + low
            count += keys[at] >> 32 != keys[at + 1] >> 32
        sorting.running[tally] = running
    return pad_block(search, node, count), end
