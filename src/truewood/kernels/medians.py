"""The absolute loss, which has no sums to add up: medians are tracked in a Fenwick tree."""

import numpy as np

from truewood.kernels.compiling import inlined, routine
from truewood.kernels.memory import bit_length
from truewood.kernels.records import Bag, Medians, Rules, Sorting, Targets
from truewood.kernels.sorting import POSITION_BITS, sort_keys

_ROUNDING = 1e-9
"""Relative differences under this are ties: the absolute loss has many, and the target's scale
must not decide them."""


@routine
def _rank_values(
    targets: Targets,
    bag: Bag,
    sorting: Sorting,
    medians: Medians,
    plane: int,
    start: int,
    size: int,
) -> None:
    """Fill `ranks` with each row's rank by value, and `values` with the sorted values."""
    for at in range(size):
        rank = medians.target_ranks[plane * targets.row_count + bag.rows[start + at]]
        sorting.keys[at] = np.int64(rank) << 32 | at
    sort_keys(sorting, size, targets.row_count)
    for rank in range(size):
        at = sorting.keys[rank] & POSITION_BITS
        medians.ranks[at] = rank
        medians.values[rank] = bag.values[plane * bag.pitch + start + at]


@routine
def median_and_loss(
    targets: Targets,
    bag: Bag,
    sorting: Sorting,
    medians: Medians,
    plane: int,
    start: int,
    size: int,
) -> tuple[float, float]:
    """A stretch's weighted median, midway between two values that tie for it, and its loss."""
    _rank_values(targets, bag, sorting, medians, plane, start, size)
    half = 0.0
    for at in range(start, start + size):
        half += bag.weights[at] / 2
    rank, below = -1, 0.0
    while below < half * (1 - _ROUNDING):
        rank += 1
        below += bag.weights[start + (sorting.keys[rank] & POSITION_BITS)]
    median = medians.values[rank]
    if below <= half * (1 + _ROUNDING):
        median = (median + medians.values[rank + 1]) / 2
    loss = 0.0
    for at in range(start, start + size):
        loss += bag.weights[at] * abs(bag.values[plane * bag.pitch + at] - median)
    return median, loss


@inlined
def _lower_half(medians: Medians, size: int, half: float) -> tuple[int, float, float]:
    """The median's rank, and the weight and the sum of the rows below it."""
    rank, weight, whole = 0, 0.0, 0.0
    step = 1 << (bit_length(size) - 1)
    while step:
        if rank + step < size and weight + medians.tree_weights[rank + step] < half:
            rank += step
            weight += medians.tree_weights[rank]
            whole += medians.tree_sums[rank]
        step >>= 1
    return rank, weight, whole


@routine
def _add_side(bag: Bag, medians: Medians, start: int, size: int, is_left: bool) -> float:
    """Add to `losses` what one side of every cut costs; return the loss of the whole stretch."""
    for rank in range(size + 1):
        medians.tree_weights[rank] = medians.tree_sums[rank] = 0.0
    side_medians = medians.left_medians if is_left else medians.right_medians
    centre = medians.values[size // 2]
    weight = whole = loss = 0.0
    for taken in range(size):
        at = medians.order[taken if is_left else size - 1 - taken]
        row_weight = bag.weights[start + at]
        term = row_weight * (medians.values[medians.ranks[at]] - centre)
        weight, whole = weight + row_weight, whole + term
        branch = medians.ranks[at] + 1
        while branch <= size:
            medians.tree_weights[branch] += row_weight
            medians.tree_sums[branch] += term
            branch += branch & -branch
        rank, lower_weight, lower_sum = _lower_half(medians, size, weight / 2 * (1 - _ROUNDING))
        loss = (medians.values[rank] - centre) * (2 * lower_weight - weight) + whole - 2 * lower_sum
        left_rows = taken + 1 if is_left else size - 1 - taken
        medians.losses[left_rows] += loss
        side_medians[left_rows] = medians.values[rank]
    return loss


@routine
def best_median_cut(
    targets: Targets,
    rules: Rules,
    bag: Bag,
    sorting: Sorting,
    medians: Medians,
    stretch: tuple[int, int],
    limits: tuple[float, float, float],
    demands: tuple[int, int, float],
) -> tuple[float, int]:
    """Search the column that `keys` holds sorted. `demands` is (its monotonic direction, the only
    number of rows that may go left or 0 for any, the gain to beat). Return a better gain and the
    position in the node of the last row to go left, or -1 for the position."""
    start, size = stretch
    least_weight, floor, ceiling = limits
    direction, only, best_gain = demands
    weight = 0.0
    for at in range(size):
        medians.order[at] = sorting.keys[at] & POSITION_BITS
        tied = at > 0 and sorting.keys[at] >> 32 == sorting.keys[at - 1] >> 32
        medians.losses[at] = np.inf if tied else 0.0
        weight += bag.weights[start + at]
    node_loss = 0.0
    for plane in range(targets.planes):
        _rank_values(targets, bag, sorting, medians, plane, start, size)
        for is_left in (True, False):
            whole = _add_side(bag, medians, start, size, is_left)
        node_loss += whole

    best, left_weight = -1, 0.0
    for left_rows in range(1, size):
        left_weight += bag.weights[start + medians.order[left_rows - 1]]
        left, right = medians.left_medians[left_rows], medians.right_medians[left_rows]
        gain = max(0.0, node_loss - medians.losses[left_rows])
        if (
            medians.losses[left_rows] < np.inf
            and gain > best_gain + node_loss * _ROUNDING * (best_gain >= 0)
            and (only == 0 or only == left_rows)
            and min(left_rows, size - left_rows) >= rules.min_leaf_rows
            and min(left_weight, weight - left_weight) >= least_weight * (1 - _ROUNDING)
            and (right - left) * direction >= 0
            and (direction == 0 or (floor <= min(left, right) and max(left, right) <= ceiling))
        ):
            best, best_gain = medians.order[left_rows - 1], gain
    return best_gain, best
