"""Trees as ONNX's TreeEnsemble.

Its leaves each give a number to one channel. So a tree is written once for each of its channels,
without the branches that give that channel nothing.
"""

import numpy as np

from truewood.exporting.graph import ML, Value
from truewood.kernels.keys import values_of
from truewood.kernels.records import MAX_SET_LEVELS, SET_SPLIT
from truewood.tables.matrix import Positions
from truewood.trees.arrays import NODES, Trees, as_one, rolled_up

_AT_MOST, _MEMBER, _SUM = 0, 6, 1


def _renumber_root_leaves(children: Positions, roots: Positions, leaf_count: int) -> Positions:
    """Point each root whose two children have one id at a new copy of its leaf, and return the
    leaves to copy. `children` is (2, splits), with leaves inverted, and is changed in place.

    Splits and leaves are numbered apart, so a split and a leaf can share an id. onnxruntime 1.21
    to 1.23 then take their parent, if it is a root, for a leaf.
    """
    clashing = roots[children[0, roots] == ~children[1, roots]]
    side = children[:, clashing].argmin(axis=0)
    copied = ~children[side, clashing]
    children[side, clashing] = ~(leaf_count + np.arange(len(clashing)))
    return copied


def sums_of(features: Value, trees: Trees) -> Value:
    """(rows, channels)."""
    nodes, roots = as_one(trees), trees.starts[NODES, :-1]
    (leaves, channels, values), is_split = trees.leaf_entries(), nodes["test"] > 0
    is_lone = np.isin(leaves, roots)
    constant = np.bincount(channels[is_lone], values[is_lone], trees.channels).astype(np.float64)
    splits, sides, starts, count = [], [], [], 0
    for channel in range(trees.channels):
        own = (channels == channel) & ~is_lone & (values != 0)
        is_live = (rolled_up(nodes, leaves[own], np.ones(own.sum())) > 0) & is_split
        # A split is known by its place among those written, and a leaf by its entry's, inverted.
        numbers = np.full(len(nodes), ~len(values))
        numbers[is_live], numbers[leaves[own]] = (
            count + np.arange(is_live.sum()),
            ~np.flatnonzero(own),
        )
        splits.append(nodes[is_live])
        sides.append(numbers[splits[-1]["child"] + np.array([[0], [1]])])
        starts.append(numbers[roots[is_live[roots]]])
        count += len(splits[-1])
    if not count:
        blank = features.then("IsNaN").as_double().then("ReduceSum", np.array([1]))
        return blank * 0 + constant
    written, children, tree_roots = np.concatenate(splits), np.hstack(sides), np.concatenate(starts)
    # The branches that give a channel nothing all end in one last leaf.
    leaf_channels, leaf_values = np.append(channels, 0), np.append(values, 0.0)
    copied = _renumber_root_leaves(children, tree_roots, len(leaf_values))
    left, right = children
    tests, is_set = written["test"].astype(np.int64), written["test"] >= SET_SPLIT
    # The true branch is the left, except that a set holds the categories that go right.
    true, false = np.where(is_set, [right, left], [left, right])
    members = [
        number
        for mask in written["key"][is_set].tolist()
        for number in [*(level for level in range(MAX_SET_LEVELS) if mask >> level & 1), np.nan]
    ]
    sums = features.then(
        "TreeEnsemble",
        domain=ML,
        n_targets=trees.channels,
        aggregate_function=_SUM,
        tree_roots=tree_roots.tolist(),
        nodes_featureids=(tests % SET_SPLIT // 2 - 1).tolist(),
        nodes_modes=np.where(is_set, _MEMBER, _AT_MOST).astype(np.uint8),
        nodes_splits=np.where(is_set, 0.0, values_of(written["key"])),
        nodes_missing_value_tracks_true=(1 * (tests % 2 == is_set)).tolist(),
        nodes_truenodeids=np.maximum(true, ~true).tolist(),
        nodes_trueleafs=(1 * (true < 0)).tolist(),
        nodes_falsenodeids=np.maximum(false, ~false).tolist(),
        nodes_falseleafs=(1 * (false < 0)).tolist(),
        leaf_targetids=np.append(leaf_channels, leaf_channels[copied]).tolist(),
        leaf_weights=np.append(leaf_values, leaf_values[copied]),
        **({"membership_values": np.array(members, np.float64)} if members else {}),
    )
    return sums + constant
