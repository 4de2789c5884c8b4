"""Grow one tree, always splitting the leaf that gains most. Only the leader runs this."""

from typing import Any

import numpy as np

from truewood.kernels.boosting import jobs
from truewood.kernels.boosting.drawing import search_plane, set_chances
from truewood.kernels.boosting.jobs import BEST_SPLITS, share
from truewood.kernels.boosting.records import Plan, Space, State
from truewood.kernels.boosting.splits import adopt_split, as_parent, middle_step
from truewood.kernels.boosting.triples import choose_scales
from truewood.kernels.compiling import inlined
from truewood.kernels.crew import DESK
from truewood.kernels.keys import key_of
from truewood.kernels.queue import pop, push
from truewood.kernels.random import random_below, random_share
from truewood.kernels.records import MAX_BINS, widen

_SCRATCH = 0
"""The histogram of a leaf that cannot keep one."""


@inlined
def _may_split(plan: Plan, leaf: Any) -> bool:
    return leaf["depth"] < plan.max_depth and leaf["rows"] >= plan.min_split_rows


@inlined
def _take_histogram(space: Space) -> int:
    if space.unused[0] == 0:
        return _SCRATCH
    space.unused[0] -= 1
    return widen(space.unused[space.unused[0] + 1])


@inlined
def _release_histogram(space: Space, leaf: Any) -> None:
    if leaf["histogram"] != _SCRATCH:
        space.unused[0] += 1
        space.unused[space.unused[0]] = leaf["histogram"]
    leaf["histogram"] = _SCRATCH


@inlined
def _draw_features(plan: Plan, space: Space, side: int) -> None:
    count = space.feature_count
    if plan.max_features < count or plan.jitter or plan.few_cuts > 0:
        for slot in range(count):
            space.chances[side * count + slot], space.shuffled[slot] = 0, slot
        for at in range(min(plan.max_features, count)):
            other = at + random_below(space.random, count - at)
            space.chances[side * count + space.shuffled[other]] = 1 - random_share(space.random)
            space.shuffled[other] = space.shuffled[at]


@inlined
def _enqueue(state: State, number: int, side: int, queued: int) -> int:
    """Queue a leaf that has been searched, if it has a split or might have one at finer scales."""
    bins, plan, _, space = state
    leaf, best = space.leaves[number], BEST_SPLITS + 3 * side
    for reply in range(best + DESK, space.feature_parts * DESK, DESK):
        best = reply if space.board[reply] > space.board[best] else best
    if space.board[best] >= 0:
        gain = adopt_split(bins, plan, space, leaf, space.board[best + 1], space.board[best + 2])
    else:
        parent = as_parent(plan, leaf)
        gain, leaf["is_doubtful"] = 0.0, parent.least_mass <= 1 and parent.mass < parent.rows
    if leaf["is_rescaled"] if leaf["is_doubtful"] else gain <= plan.min_gain:
        _release_histogram(space, leaf)
        return queued
    space.gains[number] = gain
    push(space.queue, queued, space.gains, number)
    return queued + 1


@inlined
def _examine(state: State, number: int, sibling: int, queued: int) -> int:
    """Search a leaf, and unless it is -1 the sibling that holds their parent's histogram."""
    _, plan, _, space = state
    may_split = _may_split(plan, space.leaves[number])
    if not may_split and sibling < 0:
        return queued
    space.leaves[number]["histogram"] = _take_histogram(space) if may_split else _SCRATCH
    sides = (widen(not may_split), 1 + widen(sibling >= 0))
    for side in range(*sides):
        _draw_features(plan, space, side)
    share(state, widen(jobs.LIST), number, widen(0), widen(0))
    share(state, widen(jobs.SEARCH), number, sibling, widen(may_split))
    for side in range(*sides):
        queued = _enqueue(state, sibling if side else number, side, queued)
    return queued


@inlined
def _split(state: State, number: int, new: int) -> None:
    """Carry out a leaf's best split. Its right child is the leaf `new`."""
    bins, plan, _, space = state
    left, right, first = space.leaves[number], space.leaves[new], 2 * new - 1
    node = space.nodes[left["node"]]
    node["key"] = key_of(bins.edges[left["feature"] * MAX_BINS + left["cut"]])
    node["test"], node["child"] = 2 * (left["feature"] + 1) + left["blanks_right"], first
    moved = share(state, widen(jobs.MOVE), number, new, widen(0))
    direction = plan.directions[left["feature"]]
    middle = middle_step(plan, left) if direction else 0.0
    left["depth"] += 1
    left["is_rescaled"] = False
    space.leaves[new] = left
    left["node"], right["node"] = first, first + 1
    left["rows"], right["rows"] = left["rows"] - moved, moved
    left["total"], right["total"] = left["left"], left["total"] - left["left"]
    if direction > 0:
        left["ceiling"] = right["floor"] = middle
    elif direction < 0:
        left["floor"] = right["ceiling"] = middle
    for child in range(first, first + 2):
        space.nodes[child]["test"], space.nodes[child]["child"] = 0, child


@inlined
def _plant(state: State, plane: int) -> None:
    """Draw and measure the rows of a tree that is all root."""
    _, plan, rows, space = state
    space.unused[0] = space.histogram_count - 1
    for at in range(1, space.histogram_count):
        space.unused[at] = space.histogram_count - at
    if plan.layers > 1:
        for other in range(plan.planes):
            space.mix[other] = 2 * random_below(space.random, 2) - 1
        # Moving every class alike would change nothing.
        one = random_below(space.random, plan.planes)
        space.mix[one] = -space.mix[(one + 1) % plan.planes]
    if plan.by_influence:
        share(state, widen(jobs.WEIGH), plane, widen(0), widen(0))
        set_chances(plan, rows, space)
    space.nodes[0]["test"] = space.nodes[0]["child"] = 0
    root = space.leaves[0]
    root["node"] = root["depth"] = 0
    root["floor"], root["ceiling"] = -np.inf, np.inf
    root["rows"] = share(
        state, widen(jobs.DRAW), plane, widen(random_below(space.random, 2**31 - 1)), widen(0)
    )


@inlined
def grow_tree(state: State, plane: int, phase: int) -> int:
    """Leave a tree in `space.nodes` and each row in its leaf. Return the number of leaves."""
    _, plan, rows, space = state
    _plant(state, plane)
    count, queued, number, needs_scales = 1, widen(0), widen(0), True
    while space.feature_count:
        leaf = space.leaves[number]
        small, large, sibling = number, widen(-1), widen(-1)
        if needs_scales:
            choose_scales(plan, rows, space.notes, leaf)
            leaf["total"] = share(
                state, widen(jobs.QUANTISE), number, search_plane(plan, plane), phase
            )
        else:
            _split(state, number, count)
            is_left_smaller = leaf["rows"] <= space.leaves[count]["rows"]
            small, large = (number, count) if is_left_smaller else (count, number)
            count += 1
            if count == plan.max_leaves:
                break
            # The larger child's histogram is its parent's less the smaller's, if that was kept.
            if not _may_split(plan, space.leaves[large]):
                _release_histogram(space, space.leaves[large])
            elif space.leaves[large]["histogram"] != _SCRATCH:
                sibling, large = large, widen(-1)
        for child in (small, large):
            if child >= 0:
                queued = _examine(state, child, sibling, queued)
        if queued == 0:
            break
        number = widen(pop(space.queue, queued, space.gains))
        queued -= 1
        needs_scales = space.leaves[number]["is_doubtful"] != 0
        if needs_scales:
            _release_histogram(space, space.leaves[number])
            share(state, widen(jobs.MEASURE), plane, number, widen(0))
    return count
