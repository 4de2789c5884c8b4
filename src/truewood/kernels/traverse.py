"""Send rows down fitted trees.

Rows are first *staged*: copied as keys to a small block in which feature f is at position f + 1,
and position 0, which leaves test, is the lowest key. If the block has blanks each position is
doubled, the first copy with the lowest key for a blank and the second with the highest, so that a
node's `test` picks the copy that sends them its way and no step has to branch.
"""

from typing import NamedTuple

import numpy as np

from truewood.kernels.compiling import inlined, kernel, routine
from truewood.kernels.keys import HIGHEST, LOWEST, finite_or_blank, key_of, value_of
from truewood.kernels.memory import prefetch, registers, unchecked
from truewood.kernels.records import (
    MAX_SET_LEVELS,
    SET_SPLIT,
    Columns,
    Floats,
    Ints,
    Keys,
    Longs,
    Nodes,
    widen,
)

_GROUP = 16
"""Rows that descend together. Each step waits on two loads, so one row alone leaves the CPU
idle."""
_STEPS = 4
_NODES_PER_LINE, _KEYS_PER_LINE = 4, 8
_FEW_ROWS = 16
_ROWS_AT_ONCE = 512
"""A block is gone through in stretches that stay in the cache for all their steps."""
_CACHED_KEYS = 1 << 16
_MOSTLY_READ_PITCH = 64


class Answers(NamedTuple):
    """Where `route` puts what it finds."""

    sums: Floats
    leaves: Ints
    channels: int
    trees: int


@routine
def stage(values: Floats, rows: int, features: int, block: Keys) -> tuple[int, int]:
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
def any_step(nodes: Nodes, at: int, block: Keys, row: int, shift: int) -> int:
    """`_step`, for a node that may split by a set of categories."""
    node = nodes[np.uint64(at)]
    if node["test"] < SET_SPLIT:
        return _step(nodes, at, block, row, shift)
    code = value_of(block[row + ((node["test"] - SET_SPLIT) >> shift)])
    known = 0 <= code < MAX_SET_LEVELS
    return widen(node["child"]) + (
        (widen(node["key"]) >> int(code) if known else widen(node["test"])) & 1
    )


@inlined
def _descend_trees(
    nodes: Nodes,
    starts: Longs,
    block: Keys,
    row: tuple[int, int],
    moving: Ints,
    count: int,
    leaves: Ints,
    is_cached: bool,
) -> None:
    """Fill `leaves` for one row and the `count` (node, tree) pairs in `moving`. The trees take
    turns at a step each, so that their waits for memory overlap; or at a few, if none will wait."""
    while count:
        still = 0
        for at in range(count):
            place, tree = moving[2 * at], moving[2 * at + 1]
            if is_cached:
                for _ in range(_STEPS):
                    place = _step(nodes, starts[tree] + place, block, row[0], row[1])
                is_moving = nodes[np.uint64(starts[tree] + place)]["test"] != 0
            else:
                following = any_step(nodes, starts[tree] + place, block, row[0], row[1])
                prefetch(nodes, starts[tree] + following)
                place, is_moving = following, following != place
            leaves[tree], moving[2 * still], moving[2 * still + 1] = place, place, tree
            still += is_moving
        count = still


@inlined
def _descend_rows(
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


@inlined
def deliver(
    leaf: int,
    payload: np.uint64,
    entries: tuple[Ints, Floats, int],
    out: Answers,
    row: int,
    tree: int,
) -> None:
    """Add a leaf's predictions to a row of the answers, or note the leaf itself."""
    if out.channels == 1:
        out.sums[row] += np.uint64(payload).view(np.float64)
    elif out.channels == 0:
        out.leaves[row * out.trees + tree] = leaf
    else:
        entry_channels, entry_values, first = entries
        entry, channel = first + widen(payload), 0
        while channel >= 0:
            channel = entry_channels[entry]
            out.sums[row * out.channels + max(channel, ~channel)] += entry_values[entry]
            entry += 1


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
    rows, trees, skips = len(values) // features, starts.shape[1] - 1, len(skipped) > 0
    staged, moving, reached = unchecked(block), unchecked(scratch), unchecked(found)
    out = unchecked(Answers(sums, leaves, len(sums) // rows, trees))
    channels = unchecked(entry_channels)
    shares = unchecked(entry_values)
    node_starts = unchecked(starts[0])
    pitch, shift = stage(unchecked(values), rows, features, staged)
    if has_sets or rows < _FEW_ROWS:
        is_cached = len(nodes) < _CACHED_KEYS and not has_sets
        for row in range(rows):
            count = 0
            for tree in range(trees):
                moving[2 * count], moving[2 * count + 1], reached[tree] = 0, tree, -1
                count += not (skips and skipped[row] >> tree & 1)
            _descend_trees(
                nodes, node_starts, staged, (row * pitch, shift), moving, count, reached, is_cached
            )
            for tree in range(trees):
                if reached[tree] >= 0:
                    payload = nodes[node_starts[tree] + reached[tree]]["key"]
                    deliver(
                        reached[tree], payload, (channels, shares, starts[2, tree]), out, row, tree
                    )
        return

    steps = 2 * _STEPS
    for tree in range(trees):
        own = nodes[node_starts[tree] : node_starts[tree + 1]]
        entries = (channels, shares, starts[2, tree])
        if len(own) < 4 * _NODES_PER_LINE * rows:
            # Much of the tree will be visited, and memory is read far faster in order.
            for at in range(0, len(own), _NODES_PER_LINE):
                prefetch(own, at)
        for first in range(0, rows, _ROWS_AT_ONCE):
            end, count = min(first + _ROWS_AT_ONCE, rows), 0
            if pitch * rows > _CACHED_KEYS and pitch < _MOSTLY_READ_PITCH:
                for at in range(first * pitch, end * pitch, _KEYS_PER_LINE):
                    prefetch(staged, at)
            for row in range(first, end):
                moving[2 * count], moving[2 * count + 1], reached[row] = 0, row, -1
                count += not (skips and skipped[row] >> tree & 1)
            # A forest's trees are alike, so learn how far most rows go before it pays to look.
            stragglers = _descend_rows(own, staged, (pitch, shift), moving, count, reached, steps)
            steps = steps + 1 if 2 * stragglers > count else max(1, steps - 1)
            for row in range(first, end):
                if reached[row] >= 0:
                    deliver(
                        reached[row], own[np.uint64(reached[row])]["key"], entries, out, row, tree
                    )


@kernel
def route_codes(given: Columns, nodes: Nodes, found: Ints) -> None:
    """Find the training rows' leaves in one tree without sets, reading only the codes that it
    tests. For a shallow tree that is far less work than staging the rows. `found` starts as 0."""
    columns, places, moved = unchecked(given), unchecked(found), nodes[0]["test"] != 0
    while moved:
        moved = False
        for row in range(len(found)):
            node = nodes[np.uint64(places[row])]
            feature = max(0, (widen(node["test"]) >> 1) - 1)
            code = columns.codes[row * columns.pitch + feature]
            key = key_of(np.float64(columns.levels[columns.level_starts[feature] + code]))
            right = node["test"] & 1 if code == columns.blank_codes[feature] else key > node["key"]
            places[row] = widen(node["child"]) + (widen(right) & (node["test"] != 0))
            moved |= nodes[np.uint64(places[row])]["test"] != 0
