"""Send rows down fitted trees.

Rows are first *staged*: copied to a small block in which feature f is at position f + 1, and
position 0, which leaves test, is -inf. If the block has blanks each position is doubled, the first
copy with -inf for a blank and the second with +inf, so that a node's `test` picks the copy that
sends them its way and no step has to branch.
"""

import numpy as np

from truewood.kernels.compiling import inlined, kernel, routine
from truewood.kernels.encode import finite_or_blank
from truewood.kernels.memory import unchecked
from truewood.kernels.records import MAX_SET_LEVELS, SET_SPLIT, Floats, Ints, Longs, Nodes

GROUP = 8
_STEPS = 4


@routine
def _stage(values: Floats, rows: int, features: int, block: Floats) -> tuple[int, int]:
    """Return the block's pitch, and how far to shift a node's test to get its position."""
    blanks = False
    for row in range(rows):
        block[row * (features + 1)] = -np.inf
        for feature in range(features):
            value = finite_or_blank(values[row * features + feature], np.nan)
            block[row * (features + 1) + feature + 1] = value
            blanks |= np.isnan(value)
    if not blanks:
        return features + 1, 1
    for at in range(rows * (features + 1) - 1, -1, -1):
        value = block[at]
        block[2 * at] = -np.inf if np.isnan(value) else value
        block[2 * at + 1] = np.inf if np.isnan(value) else value
    return 2 * (features + 1), 0


@inlined
def _step(nodes: Nodes, at: int, block: Floats, row: int, shift: int) -> int:
    node = nodes[np.uint64(at)]
    value = block[row + (np.int64(node["test"]) >> shift)]
    return int(np.int64(node["child"]) + (value > node["threshold"]))


@inlined
def _walk(nodes: Nodes, block: Floats, row: int, shift: int) -> int:
    """One row's leaf, by the plain method, which also knows splits by sets of categories."""
    at = 0
    while nodes[np.uint64(at)]["test"]:
        test = np.int64(nodes[np.uint64(at)]["test"])
        if test < SET_SPLIT:
            at = _step(nodes, at, block, row, shift)
        else:
            node, code = nodes[at], block[row + ((test - SET_SPLIT) >> shift)]
            mask = np.float64(node["threshold"]).view(np.int64)
            right = mask >> int(code) & 1 if 0 <= code < MAX_SET_LEVELS else test & 1
            at = node["child"] + right
    return at


@inlined
def _descend(
    nodes: Nodes, block: Floats, pitch: int, shift: int, moving: Ints, count: int, leaves: Ints
) -> None:
    while count:
        for at in range(2 * count, 2 * (count + GROUP)):
            moving[at] = 0
        for at in range(0, 2 * count, 2 * GROUP):
            a, b, c, d = moving[at], moving[at + 2], moving[at + 4], moving[at + 6]
            e, f, g, h = moving[at + 8], moving[at + 10], moving[at + 12], moving[at + 14]
            for _ in range(_STEPS):
                a = _step(nodes, a, block, moving[at + 1] * pitch, shift)
                b = _step(nodes, b, block, moving[at + 3] * pitch, shift)
                c = _step(nodes, c, block, moving[at + 5] * pitch, shift)
                d = _step(nodes, d, block, moving[at + 7] * pitch, shift)
                e = _step(nodes, e, block, moving[at + 9] * pitch, shift)
                f = _step(nodes, f, block, moving[at + 11] * pitch, shift)
                g = _step(nodes, g, block, moving[at + 13] * pitch, shift)
                h = _step(nodes, h, block, moving[at + 15] * pitch, shift)
            moving[at], moving[at + 2], moving[at + 4], moving[at + 6] = a, b, c, d
            moving[at + 8], moving[at + 10], moving[at + 12], moving[at + 14] = e, f, g, h
        still = 0
        for at in range(0, 2 * count, 2):
            node, row = moving[at], moving[at + 1]
            leaves[row], moving[2 * still], moving[2 * still + 1] = node, node, row
            still += nodes[np.uint64(node)]["test"] != 0
        count = still


@kernel
def route(
    values: Floats,
    features: int,
    nodes: Nodes,
    starts: Longs,
    entry_channels: Ints,
    entry_values: Floats,
    has_sets: bool,
    skipped: Longs,
    block: Floats,
    scratch: Ints,
    found: Ints,
    sums: Floats,
    leaves: Ints,
) -> None:
    """Add each tree's predictions to `sums` (rows x channels) or, if that is empty, fill `leaves`
    (rows x trees). Unless `skipped` is empty, a row skips tree t if its bit t is set."""
    rows, trees = len(values) // features, starts.shape[1] - 1
    channels = len(sums) // rows
    staged, moving, reached, totals = (
        unchecked(block),
        unchecked(scratch),
        unchecked(found),
        unchecked(sums),
    )
    pitch, shift = _stage(unchecked(values), rows, features, staged)
    for tree in range(trees):
        own = nodes[starts[0, tree] :]
        count = 0
        for row in range(rows):
            moving[2 * count], moving[2 * count + 1], reached[row] = 0, row, -1
            count += not (len(skipped) and skipped[row] >> tree & 1)
        if has_sets or count < GROUP // 2:
            for at in range(count):
                reached[moving[2 * at + 1]] = _walk(own, staged, moving[2 * at + 1] * pitch, shift)
        else:
            _descend(own, staged, pitch, shift, moving, count, reached)
        for row in range(rows):
            if reached[row] < 0:
                continue
            value = own[np.uint64(reached[row])]["threshold"]
            if channels == 1:
                totals[row] += value
            elif channels == 0:
                leaves[row * trees + tree] = reached[row]
            else:
                entry = starts[2, tree] + int(value)
                channel = 0
                while channel >= 0:
                    channel = entry_channels[np.uint64(entry)]
                    totals[row * channels + max(channel, ~channel)] += entry_values[
                        np.uint64(entry)
                    ]
                    entry += 1
