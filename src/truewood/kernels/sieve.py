"""Send many rows through small trees at once, by comparing bytes.

Each row carries the number of its leaf. A tree is a list of *moves*, each of which sends the rows
of one leaf whose bin is above a cut to a new leaf. Every row meets every move, which beats
following its own path as long as there are few: one instruction serves 64 rows.
"""

from typing import NamedTuple

import numpy as np

from truewood.kernels.bins import fill_bins
from truewood.kernels.compiling import inlined, kernel
from truewood.kernels.memory import unchecked
from truewood.kernels.records import MAX_BINS, Bytes, Codes, Floats, Ints, Longs, Nodes, widen
from truewood.kernels.vectors import load, splat, store, where

BLOCK = 512
_WIDTH = 256
"""Rows whose leaves stay in registers for a whole tree."""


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
def _find_leaves(sieve: Sieve, tree: int, bins: Bytes, leaves: Bytes) -> None:
    first = sieve.move_starts[tree]
    for row in range(0, BLOCK, _WIDTH):
        places = splat(np.uint8(0), _WIDTH)
        for move in range(first, sieve.move_starts[tree + 1]):
            above = load(bins, sieve.sources[move] * BLOCK + row, _WIDTH) > sieve.cuts[move]
            places = where((places == sieve.parents[move]) & above, move - first + 1, places)
        store(leaves, row, places)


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
    for first in range(0, rows, BLOCK):
        count = min(BLOCK, rows - first)
        for column in range(len(given.features)):
            source, to = (
                (first * features + sieve.features[column], features, count),
                2 * column * BLOCK,
            )
            fill_bins(cells, source, sieve.edges, column * MAX_BINS, bins, to)
            for row in range(0, BLOCK, _WIDTH):
                store(bins, to + BLOCK + row, load(bins, to + row, _WIDTH) - 1)
        for row in range(count):
            for channel in range(channels):
                running[channel * BLOCK + row] = out[(first + row) * channels + channel]
        value = 0
        for tree in range(len(given.move_starts) - 1):
            _find_leaves(sieve, tree, bins, leaves)
            for at in range(sieve.channel_starts[tree], sieve.channel_starts[tree + 1]):
                add_leaf_values(
                    running, sieve.channels[at] * BLOCK, sieve.values, value, leaves, 0, BLOCK
                )
                value += sieve.move_starts[tree + 1] - sieve.move_starts[tree] + 1
        for row in range(count):
            for channel in range(channels):
                out[(first + row) * channels + channel] = running[channel * BLOCK + row]
