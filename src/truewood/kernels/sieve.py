"""Send many rows through small trees at once, by comparing bytes.

Each row carries the number of its leaf. A tree is a list of *moves*, each of which sends the rows
of one leaf whose bin is above a cut to a new leaf. Every row meets every move, which beats
following its own path as long as there are few: one instruction serves 64 rows.
"""

from typing import NamedTuple

import numpy as np

from truewood.kernels.bins import fill_bins
from truewood.kernels.compiling import inlined, kernel
from truewood.kernels.memory import registers, unchecked
from truewood.kernels.records import MAX_BINS, Bytes, Codes, Floats, Ints, Longs, Nodes, widen
from truewood.kernels.vectors import load, maximum, shuffler, splat, store, where

BLOCK = 512
"""Rows whose leaves stay in registers for a whole tree."""
TOGETHER = 6
_WORD = 64
_whole_block = shuffler([at % _WORD for at in range(BLOCK)])
_LEAF_NUMBERS = np.repeat(np.arange(MAX_BINS, dtype=np.uint8), _WORD)


class Sieve(NamedTuple):
    """Trees as moves. A *column* is a feature's bins among up to 254 of its thresholds."""

    features: Ints  # per column
    edges: Floats  # MAX_BINS per column
    move_starts: Longs  # per tree
    sources: Ints  # per move: twice its column, plus 1 for the copy of the bins with blanks last
    cuts: Bytes
    parents: Bytes  # the leaf that it divides; the new leaf's number is the move's own plus 1
    channel_starts: Longs  # per tree
    channels: Ints  # those that each tree adds to
    values: Floats  # per tree, channel and leaf


@kernel
def number_leaves(nodes: Nodes, starts: Longs, numbers: Bytes) -> None:
    """Give each node the number that its rows carry. `numbers` starts as zeros."""
    for tree in range(len(starts) - 1):
        moves = 0
        for at in range(starts[tree], starts[tree + 1]):
            if nodes[at]["test"]:
                left, moves = starts[tree] + nodes[at]["child"], moves + 1
                numbers[left], numbers[left + 1] = numbers[at], moves


@inlined
def add_leaf_values(
    sums: Floats,
    first_sum: int,
    values: Floats,
    first_value: int,
    leaves: Codes,
    first_row: int,
    rows: int,
) -> None:
    """Add to each of some rows' sums the value of its leaf. The rows come in fours."""
    for first in range(0, rows, 4):
        for row in range(first, first + 4):
            sums[first_sum + row] += values[first_value + widen(leaves[first_row + row])]


@inlined
def _find_leaves(sieve: Sieve, tree: int, bins: Bytes, leaves: Bytes, to: int) -> None:
    places = splat(np.uint8(0), BLOCK)
    for move in range(sieve.move_starts[tree], sieve.move_starts[tree + 1]):
        # Read as a vector, which is quicker than spreading a number over each register anew.
        new_leaf = _whole_block(
            load(_LEAF_NUMBERS, _WORD * (move - sieve.move_starts[tree] + 1), _WORD)
        )
        codes = load(bins, sieve.sources[move] * BLOCK, BLOCK)
        # Zero for the rows that move. A CPU does several such sums in the time of one comparison.
        reasons_to_stay = (maximum(codes, sieve.cuts[move] + 1) - codes) | (
            places ^ sieve.parents[move]
        )
        places = where(reasons_to_stay == 0, new_leaf, places)
    store(leaves, to, places)


@inlined
def _add_together(sieve: Sieve, tree: int, bins: Bytes, leaves: Bytes, sums: Floats) -> None:
    """Add several trees of one channel in order, reading and writing each sum only once."""
    tables = registers(TOGETHER)
    for at in range(TOGETHER):
        _find_leaves(sieve, tree + at, bins, leaves, at * BLOCK)
        tables[at] = sieve.move_starts[tree + at] + tree + at
    for row in range(BLOCK):
        running = sums[row]
        for at in range(TOGETHER):
            running += sieve.values[tables[at] + widen(leaves[at * BLOCK + row])]
        sums[row] = running


@kernel
def sift(
    given: Sieve,
    values: Floats,
    features: int,
    block: Bytes,
    found: Bytes,
    totals: Floats,
    sums: Floats,
) -> None:
    """Add each tree's predictions for rows of `values` to `sums` (rows x channels)."""
    sieve, cells, out = unchecked(given), unchecked(values), unchecked(sums)
    bins, leaves, running = unchecked(block), unchecked(found), unchecked(totals)
    rows, channels = len(values) // features, len(totals) // BLOCK
    trees = len(given.move_starts) - 1
    grouped = trees - trees % TOGETHER if channels == 1 else 0
    for first in range(0, rows, BLOCK):
        count = min(BLOCK, rows - first)
        for column in range(len(given.features)):
            source, to = (
                (first * features + sieve.features[column], features, count),
                2 * column * BLOCK,
            )
            fill_bins(cells, source, sieve.edges, column * MAX_BINS, bins, to)
            store(bins, to + BLOCK, load(bins, to, BLOCK) - 1)
        for row in range(count):
            for channel in range(channels):
                running[channel * BLOCK + row] = out[(first + row) * channels + channel]
        for tree in range(0, grouped, TOGETHER):
            _add_together(sieve, tree, bins, leaves, running)
        value = sieve.move_starts[grouped] + grouped
        for tree in range(grouped, trees):
            _find_leaves(sieve, tree, bins, leaves, widen(0))
            for at in range(sieve.channel_starts[tree], sieve.channel_starts[tree + 1]):
                add_leaf_values(
                    running, sieve.channels[at] * BLOCK, sieve.values, value, leaves, 0, BLOCK
                )
                value += sieve.move_starts[tree + 1] - sieve.move_starts[tree] + 1
        for row in range(count):
            for channel in range(channels):
                out[(first + row) * channels + channel] = running[channel * BLOCK + row]
