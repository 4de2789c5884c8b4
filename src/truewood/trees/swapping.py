"""Trees' sums for rows that take some of their features from other rows."""

from collections.abc import Sequence

import numpy as np

from truewood.kernels.records import Floats, Longs
from truewood.kernels.swapping import FIELDS, Room, Swaps, swap
from truewood.trees.arrays import Trees


def swapped_sums(
    batches: Sequence[tuple[Trees, Longs]], values: Floats, swaps: Swaps
) -> tuple[Floats, Floats]:
    """The (rows, channels) sums, and those after each swap: (rows, groups, donors, channels).

    `values` holds the rows and their donors. Each batch has its bits of the rows to skip, if any.
    """
    shape = swaps.rows, swaps.group_count, swaps.donors, batches[0][0].channels
    cells = swaps.rows * swaps.group_count * swaps.donors
    room = Room(
        np.empty(2 * len(values) * len(swaps.groups), np.uint64),
        np.zeros(swaps.group_count, np.int64),
        np.empty(cells * FIELDS, np.int32),
        np.empty(cells, np.int32),
        np.empty(swaps.rows, np.int32),
    )
    sums, gains, losses = np.zeros((swaps.rows, shape[-1])), np.zeros(shape), np.zeros(shape)
    flat = np.array(values, np.float64, order="C").reshape(-1)
    results = sums.reshape(-1), gains.reshape(-1), losses.reshape(-1)
    for trees, skipped in batches:
        entries = trees.entry_channels, trees.entry_values
        swap(flat, trees.nodes, trees.starts, entries, skipped, swaps, room, results)
    gains -= losses
    gains += sums[:, None, None]
    return sums, gains
