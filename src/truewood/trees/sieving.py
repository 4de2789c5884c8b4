"""Rewrite small trees as the moves of a `Sieve`."""

from typing import TYPE_CHECKING

import numpy as np

from truewood.kernels.keys import values_of
from truewood.kernels.records import LARGEST, MAX_BINS, Floats, Ints, Longs
from truewood.kernels.sieve import Sieve, number_leaves

if TYPE_CHECKING:
    from truewood.trees.arrays import Trees

_THRESHOLDS = MAX_BINS - 2
_MOVES_PER_CYCLE, _CYCLES_PER_CHANNEL, _CYCLES_PER_DESCENT = 64, 0.7, 12
"""Rough costs for one row, by which the faster way to predict is chosen."""


def _columns(features: Longs, thresholds: Floats) -> tuple[Ints, Floats, Longs, Longs]:
    """Each column's feature and edges, and each split's column and cut."""
    order = np.lexsort((thresholds, features))
    features, thresholds = features[order], thresholds[order]
    opens_feature = np.diff(features, prepend=-1) != 0
    is_new = opens_feature | (thresholds != np.roll(thresholds, 1))
    distinct = np.cumsum(is_new) - 1
    places = (distinct - np.maximum.accumulate(distinct * opens_feature)) % _THRESHOLDS
    opens_column = is_new & (places == 0)
    columns = np.cumsum(opens_column) - 1
    edges = np.full((np.count_nonzero(opens_column), MAX_BINS), LARGEST)
    edges[:, 0], edges[columns, places + 1] = -np.inf, thresholds
    back = np.empty_like(order)
    back[order] = np.arange(len(order))
    return (
        features[opens_column].astype(np.int32),
        edges.reshape(-1),
        columns[back],
        places[back] + 1,
    )


def as_sieve(trees: "Trees") -> Sieve | None:
    """The trees as a sieve, unless they are too large for that to be possible or faster."""
    sizes = np.diff(trees.starts[0])
    leaf_counts = (sizes + 1) // 2
    if leaf_counts.max() > MAX_BINS or trees.has_sets:
        return None
    owners = np.repeat(np.arange(len(trees)), sizes)
    leaves, channels, values = trees.leaf_entries()
    passes, pass_of_entry = np.unique(
        owners[leaves] * trees.channels + channels, return_inverse=True
    )
    cycles = leaf_counts.sum() / _MOVES_PER_CYCLE + len(passes) * _CYCLES_PER_CHANNEL
    if cycles > len(trees) * (_CYCLES_PER_DESCENT + len(leaves) / leaf_counts.sum()):
        return None

    numbers = np.zeros(len(trees.nodes), np.uint8)
    number_leaves(trees.nodes, trees.starts[0], numbers)
    widths = leaf_counts[passes // trees.channels]
    tables = np.zeros(widths.sum())
    np.add.at(tables, (np.cumsum(widths) - widths)[pass_of_entry] + numbers[leaves], values)
    inner = np.flatnonzero(trees.nodes["test"])
    tests = trees.nodes["test"][inner].astype(np.int64)
    features, edges, columns, cuts = _columns(tests // 2 - 1, values_of(trees.nodes["key"][inner]))
    return Sieve(
        features=features,
        edges=edges,
        move_starts=np.append(0, np.cumsum(leaf_counts - 1)),
        sources=(2 * columns + tests % 2).astype(np.int32),
        cuts=(cuts - tests % 2).astype(np.uint8),
        parents=numbers[inner],
        channel_starts=np.searchsorted(passes, np.arange(len(trees) + 1) * trees.channels),
        channels=(passes % trees.channels).astype(np.int32),
        values=tables,
    )
