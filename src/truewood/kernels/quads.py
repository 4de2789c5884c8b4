"""Propose cuts for four columns at once, and total each tally to the left of every cut.

Few cuts are totalled by *sweeping*: each row is compared with a whole block of them and added
where it falls left. That costs rows x cuts, but has no branch, no sort and no scattered write, so
it wins in the small nodes that make up most of a deep tree and on columns with few levels. Many
cuts are totalled with a histogram, whose bins span only the codes that the node has.
"""

import numpy as np

from truewood.kernels.compiling import inlined
from truewood.kernels.memory import bit_length, prefetch
from truewood.kernels.records import MAX_BINS, PLANE, QUAD, Bag, Columns, Node, Search
from truewood.kernels.vectors import (
    LANES,
    Vector,
    assemble,
    convert,
    lane,
    lane_numbers,
    largest,
    load,
    maximum,
    minimum,
    shuffler,
    splat,
    store,
    where,
)

SWEPT_ROWS = 32
"""In a node of up to this many rows, every row's own code is tried as a cut."""
_SWEPT_SPAN = 8
_ROWS_AHEAD = 48
_CACHED_ROWS = 8192

repeat_quad = shuffler([0, 1, 2, 3] * 4)


@inlined
def gather_quad(
    columns: Columns, bag: Bag, search: Search, node: Node, slot: int, offset: int
) -> tuple[Vector, Vector]:
    """Copy the node's codes in four drawn columns to `quads`; return their lowest and highest."""
    codes, drawn = columns.codes, search.drawn
    first, second, third, fourth = drawn[slot], drawn[slot + 1], drawn[slot + 2], drawn[slot + 3]
    low, high = splat(np.int32(2**31 - 1), QUAD), splat(np.int32(0), QUAD)
    for at in range(node.size):
        if node.size > _CACHED_ROWS:
            ahead = bag.rows[node.start + at + _ROWS_AHEAD] * columns.pitch
            prefetch(codes, ahead + first)
            prefetch(codes, ahead + second)
            prefetch(codes, ahead + third)
            prefetch(codes, ahead + fourth)
        row = bag.rows[node.start + at] * columns.pitch
        four = codes[row + first], codes[row + second], codes[row + third], codes[row + fourth]
        quad = convert(assemble(four), np.int32)
        store(search.quads, offset + at * QUAD, quad)
        low, high = minimum(low, quad), maximum(high, quad)
    # Reads past the last row find cuts that send nothing right, never leftovers of another node.
    store(search.quads, offset + node.size * QUAD, repeat_quad(high))
    return low, high


@inlined
def sweep(search: Search, node: Node, offset: int, blocks: int) -> None:
    """Fill `lefts` for the first `blocks` blocks of `cuts`, two at a time."""
    for tally in range(node.tallies + node.counted):
        pairs = search.tally_offsets[tally]
        for block in range(0, blocks * LANES, 2 * LANES):
            first_cuts = load(search.cuts, block, LANES)
            second_cuts = load(search.cuts, block + LANES, LANES)
            first = second = splat(0, LANES)
            for at in range(search.tally_starts[tally], search.tally_ends[tally]):
                codes = repeat_quad(load(search.quads, offset + at * QUAD, QUAD))
                pair = search.pairs[pairs + at]
                first = where(codes <= first_cuts, first + pair, first)
                second = where(codes <= second_cuts, second + pair, second)
            store(search.lefts, tally * PLANE + block, first)
            store(search.lefts, tally * PLANE + block + LANES, second)


@inlined
def _histogram(search: Search, node: Node, offset: int, bins: tuple[Vector, Vector, int]) -> None:
    """Fill `lefts` for bins that start at `lowest` and are 2**`shifts` codes wide."""
    lowest, shifts, blocks = bins
    quads, lefts = search.quads, search.lefts
    for tally in range(node.tallies + node.counted):
        plane, pairs = tally * PLANE, search.tally_offsets[tally]
        for block in range(blocks + 1):
            store(lefts, plane + block * LANES, splat(0, LANES))
        for at in range(search.tally_starts[tally], search.tally_ends[tally]):
            pair = search.pairs[pairs + at]
            for column in range(QUAD):
                position = quads[offset + at * QUAD + column] >> lane(shifts, column)
                lefts[plane + (position - lane(lowest, column)) * QUAD + column] += pair
        running = splat(0, QUAD)
        for at in range(plane, plane + blocks * LANES, QUAD):
            running += load(lefts, at, QUAD)
            store(lefts, at, running)


@inlined
def needs_merged_bins(size: int, low: Vector, high: Vector) -> bool:
    """Whether `propose_cuts` cannot try every distinct code."""
    return bool(size > SWEPT_ROWS and largest(high - low) >= MAX_BINS)


@inlined
def _shift(span: int, bits: int) -> np.int32:
    return np.int32(max(0, bit_length(span) - bits))


@inlined
def propose_cuts(
    search: Search, node: Node, offset: int, bounds: tuple[Vector, Vector], most_bins: int
) -> tuple[int, bool]:
    """Fill `cuts`. Return the number of blocks, and whether they are still to be swept."""
    low, high = bounds
    spans = high - low
    widest = largest(spans)
    if node.size <= SWEPT_ROWS and node.size <= widest:
        blocks = (node.size + QUAD - 1) // QUAD
        for at in range(0, blocks * LANES, LANES):
            store(search.cuts, at, load(search.quads, offset + at, LANES))
        return blocks, True

    swept = widest <= _SWEPT_SPAN or node.size <= SWEPT_ROWS
    bits = bit_length(MAX_BINS - 1 if swept else most_bins - 1)
    shifts = assemble(
        (
            _shift(lane(spans, 0), bits),
            _shift(lane(spans, 1), bits),
            _shift(lane(spans, 2), bits),
            _shift(lane(spans, 3), bits),
        )
    )
    # Bins are aligned on multiples of their width, because the encoder aligns large gaps there.
    lowest = low >> shifts
    blocks = (largest((high >> shifts) - lowest) + QUAD - 1) // QUAD
    ends = repeat_quad(lowest) + (lane_numbers() >> 2) + 1
    for block in range(blocks):
        store(search.cuts, block * LANES, ((ends + block * QUAD) << repeat_quad(shifts)) - 1)
    if not swept:
        _histogram(search, node, offset, (lowest, shifts, blocks))
    return blocks, swept
