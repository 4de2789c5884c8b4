"""Trees to tensors and back. Kernels check no index, so every one is checked here on the way in."""

from typing import Any

import numpy as np

from truewood.kernels.records import NODE, SET_SPLIT
from truewood.storage.packing import Tensors, pack_whole, pack_words, unpack_whole, unpack_words
from truewood.trees.arrays import DESCRIBED, ENTRIES, NODES, Trees, starts_from


def require(condition: Any, claim: str) -> None:
    """Refuse a file of which `claim` is not true."""
    if not condition:
        raise ValueError(f"it is not true that {claim}")


def _positions_in_tree(starts: Any) -> Any:
    return np.arange(starts[-1]) - np.repeat(starts[:-1], np.diff(starts))


def pack_trees(trees: Trees) -> Tensors:
    """Everything but the scalar fields."""
    tests, keys = trees.nodes["test"], trees.nodes["key"]
    inner = tests > 0
    steps = (trees.nodes["child"] - _positions_in_tree(trees.starts[NODES]))[inner]
    last = trees.entry_channels < 0
    return {
        "counts": np.diff(trees.starts),
        "inner": np.packbits(inner),
        **pack_whole("tests", tests[inner]),
        **pack_whole("steps", steps),
        **pack_words("keys", keys[inner]),
        **(pack_words("values", keys[~inner]) if trees.channels == 1 else {}),
        **pack_words("weights", trees.weights.astype(np.float64)),
        **pack_whole("sizes", trees.sizes),
        **pack_words("losses", trees.losses.astype(np.float64)),
        **pack_whole(
            "entry_channels", 2 * np.maximum(trees.entry_channels, ~trees.entry_channels) + last
        ),
        **pack_words("entry_values", trees.entry_values),
    }


def _unpack_nodes(tensors: Tensors, starts: Any, features: int) -> Any:
    count, sizes = int(starts[-1]), np.diff(starts)
    require(len(tensors["inner"]) == -(-count // 8), "every node is a leaf or a split")
    inner = np.flatnonzero(np.unpackbits(tensors["inner"], count=count))
    tests, steps = (unpack_whole(name, tensors, len(inner)) for name in ("tests", "steps"))
    tested = tests % SET_SPLIT // 2 - 1
    require(
        ((tests > 0) & (tests < 2 * SET_SPLIT) & (tested >= 0) & (tested < features)).all(),
        "splits test known features",
    )
    children = _positions_in_tree(starts)
    room = np.repeat(sizes, sizes)[inner] - children[inner] - 1
    require(((steps > 0) & (steps < room)).all(), "children follow their parent within its tree")
    reached = np.zeros(count, bool)
    reached[inner + steps] = reached[inner + steps + 1] = reached[starts[:-1]] = True
    require(reached.all() and count == 2 * len(inner) + len(sizes), "every node has one parent")
    children[inner] += steps
    nodes = np.zeros(count, NODE)
    nodes["child"], nodes["test"][inner] = children, tests
    nodes["key"][inner] = unpack_words("keys", tensors, len(inner))
    return nodes


def unpack_trees(
    tensors: Tensors, *, features: int, channels: int, loss: int, describes_all: bool
) -> Trees:
    """The inverse of `pack_trees`."""
    counts = tensors["counts"].astype(np.int64).reshape(3, -1)
    require(
        counts.size and counts.min() >= 0 and counts.max() < 2**31 and counts[NODES].all(),
        "trees have nodes",
    )
    starts = starts_from(counts)
    nodes = _unpack_nodes(tensors, starts[NODES], features)
    leaves = nodes["test"] == 0
    expected = counts[NODES] if describes_all else (counts[NODES] + 1) // 2
    require(np.array_equal(counts[DESCRIBED], expected), "the right nodes are described")
    described, entries = int(starts[DESCRIBED, -1]), int(starts[ENTRIES, -1])
    require(entries <= described * channels, "no node has more entries than there are channels")

    marked = unpack_whole("entry_channels", tensors, entries)
    require(((marked >= 0) & (marked < 2 * channels)).all(), "entries name known channels")
    run_starts = np.append(0, np.flatnonzero(marked % 2) + 1)
    if entries or channels > 1 or describes_all:
        one_each = len(run_starts) == described + 1
        require(
            one_each and np.array_equal(run_starts[starts[DESCRIBED]], starts[ENTRIES]),
            "every described node has entries",
        )
    if channels == 1:
        nodes["key"][leaves] = unpack_words("values", tensors, int(leaves.sum()))
    else:
        firsts = run_starts[:-1] - np.repeat(starts[ENTRIES, :-1], counts[DESCRIBED])
        nodes["key"][leaves] = firsts[leaves] if describes_all else firsts
    return Trees(
        nodes=nodes,
        weights=unpack_words("weights", tensors, described).view(np.float64),
        sizes=unpack_whole("sizes", tensors, described).astype(np.int32),
        losses=unpack_words("losses", tensors, described).view(np.float64),
        entry_channels=np.where(marked % 2, ~(marked // 2), marked // 2).astype(np.int32),
        entry_values=unpack_words("entry_values", tensors, entries).view(np.float64),
        starts=starts,
        channels=channels,
        loss=loss,
        describes_all=describes_all,
    )
