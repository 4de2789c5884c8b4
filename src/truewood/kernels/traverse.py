"""Send rows down fitted trees.

Rows are first *staged*: copied as keys to a small block in which feature f is at position f + 1,
and position 0, which leaves test, is the lowest key. If the block has blanks each position is
doubled, the first copy with the lowest key for a blank and the second with the highest, so that a
node's `test` picks the copy that sends them its way and no step has to branch.
"""

import numpy as np

from truewood.kernels.compiling import inlined, kernel, routine
from truewood.kernels.keys import HIGHEST, LOWEST, finite_or_blank, key_of, value_of
from truewood.kernels.memory import prefetch, registers, unchecked
from truewood.kernels.records import (
    MAX_SET_LEVELS,
    SET_SPLIT,
    Floats,
    Ints,
    Keys,
    Longs,
    Nodes,
    widen,
)

_GROUP = 8
"""Rows that descend together. Each step waits on two loads, so one row alone leaves the CPU
idle."""
_STEPS = 4
_NODES_PER_LINE = 4


@routine
def _stage(values: Floats, rows: int, features: int, block: Keys) -> tuple[int, int]:
    """Return the block's pitch, and how far to shift a node's test to get its position."""
    blanks = False
    for row in range(rows):
        block[row * (features + 1)] = LOWEST
        for feature in range(features):
            value = values[row * features + feature]
            key = LOWEST if np.isnan(value) else key_of(finite_or_blank(value, 0.0))
            block[row * (features + 1) + feature + 1] = key
            blanks |= np.isnan(value)
    if not blanks:
        return features + 1, 1
    for at in range(rows * (features + 1) - 1, -1, -1):
        key = block[at]
        block[2 * at], block[2 * at + 1] = key, HIGHEST if key == LOWEST else key
    return 2 * (features + 1), 0


@inlined
def _step(nodes: Nodes, at: int, block: Keys, row: int, shift: int) -> int:
    node = nodes[np.uint64(at)]
    return widen(node["child"]) + (block[row + (widen(node["test"]) >> shift)] > node["key"])


@inlined
def _walk(nodes: Nodes, block: Keys, row: int, shift: int) -> int:
    """One row's leaf, by the plain method, which also knows splits by sets of categories."""
    at = 0
    while nodes[np.uint64(at)]["test"]:
        node = nodes[np.uint64(at)]
        if node["test"] < SET_SPLIT:
            at = _step(nodes, at, block, row, shift)
        else:
            code = value_of(block[row + ((node["test"] - SET_SPLIT) >> shift)])
            right = (
                widen(node["key"]) >> int(code)
                if 0 <= code < MAX_SET_LEVELS
                else widen(node["test"])
            )
            at = node["child"] + (right & 1)
    return at


@inlined
def _descend(
    nodes: Nodes,
    block: Keys,
    layout: tuple[int, int],
    moving: Ints,
    count: int,
    leaves: Ints,
    steps: int,
) -> int:
    """Fill `leaves` for the `count` (node, row) pairs in `moving`. All take `steps` steps, then a
    few at a time, and those that have arrived drop out. Return how many took more than `steps`."""
    pitch, shift = layout
    places, starts = registers(_GROUP), registers(_GROUP)
    stragglers = -1
    while count:
        for at in range(count, count + _GROUP):
            moving[2 * at], moving[2 * at + 1] = moving[2 * count - 2], moving[2 * count - 1]
        still = 0
        for first in range(0, count, _GROUP):
            for at in range(_GROUP):
                places[at] = np.uint32(moving[2 * (first + at)])
                starts[at] = moving[2 * (first + at) + 1] * pitch
            for _ in range(steps):
                for at in range(_GROUP):
                    places[at] = _step(nodes, places[at], block, starts[at], shift)
            for at in range(_GROUP):
                row = moving[2 * (first + at) + 1]
                leaves[row], moving[2 * still], moving[2 * still + 1] = places[at], places[at], row
                still += nodes[np.uint64(places[at])]["test"] != 0
        # The copies that filled the last group are still moving only if their original is.
        padding = -count % _GROUP
        count = still - padding * (nodes[np.uint64(places[_GROUP - 1])]["test"] != 0)
        stragglers, steps = count if stragglers < 0 else stragglers, _STEPS
    return stragglers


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
    block: Keys,
    scratch: Ints,
    found: Ints,
    sums: Floats,
    leaves: Ints,
) -> None:
    """Add each tree's predictions to `sums` (rows x channels) or, if that is empty, fill `leaves`
    (rows x trees). Unless `skipped` is empty, a row skips tree t if its bit t is set."""
    rows, trees = len(values) // features, starts.shape[1] - 1
    channels, steps = len(sums) // rows, 2 * _STEPS
    staged, moving, reached = unchecked(block), unchecked(scratch), unchecked(found)
    totals, skips = unchecked(sums), len(skipped) > 0
    pitch, shift = _stage(unchecked(values), rows, features, staged)
    for tree in range(trees):
        own, count = nodes[starts[0, tree] : starts[0, tree + 1]], 0
        if len(own) < 4 * _NODES_PER_LINE * rows:
            # Much of the tree will be visited, and memory is read far faster in order.
            for at in range(0, len(own), _NODES_PER_LINE):
                prefetch(own, at)
        for row in range(rows):
            moving[2 * count], moving[2 * count + 1] = 0, row
            count += not (skips and skipped[row] >> tree & 1)
        if has_sets or count < _GROUP // 2:
            for at in range(count):
                reached[moving[2 * at + 1]] = _walk(own, staged, moving[2 * at + 1] * pitch, shift)
        else:
            # A forest's trees are alike, so learn how far most rows go before it pays to look.
            stragglers = _descend(own, staged, (pitch, shift), moving, count, reached, steps)
            steps = steps + 1 if 2 * stragglers > count else max(1, steps - 1)
        for row in range(rows):
            if skips and skipped[row] >> tree & 1:
                continue
            payload = own[np.uint64(reached[row])]["key"]
            if channels == 1:
                totals[row] += np.uint64(payload).view(np.float64)
            elif channels == 0:
                leaves[row * trees + tree] = reached[row]
            else:
                entry, channel = np.uint64(starts[2, tree]) + payload, 0
                while channel >= 0:
                    channel = entry_channels[entry]
                    totals[row * channels + max(channel, ~channel)] += entry_values[entry]
                    entry += np.uint64(1)
