"""Score blocks of candidate cuts from their left totals, and keep the best in each lane."""

from typing import Any, TypeAlias

import numpy as np

from truewood.kernels.compiling import inlined
from truewood.kernels.functions import log
from truewood.kernels.quads import repeat_quad
from truewood.kernels.records import PLANE, SQUARED, Node, Rules, Search, Split, widen
from truewood.kernels.vectors import (
    LANES,
    Vector,
    convert,
    gather,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    splat,
    where,
)

Leaders: TypeAlias = tuple[Vector, Vector, Vector]
"""In each lane, the best gain so far, its cut and its slot."""


@inlined
def no_leaders(precision: Any) -> Leaders:
    """Leaders that any allowed cut beats, even one that gains nothing. `precision` is a zero of
    the type in which gains are computed."""
    nothing = splat(np.int32(0), LANES)
    return splat(precision, LANES) - 1, nothing, nothing


@inlined
def winner(leaders: Leaders, gain_unit: float) -> Split:
    """The best of the leaders. A tie goes to the column drawn first, then to the lowest cut."""
    gains, cuts, slots = leaders
    gain = largest(gains)
    slot = smallest(where(gains == gain, slots, 2**31 - 1))
    cut = smallest(where((gains == gain) & (slots == slot), cuts, 2**31 - 1))
    return Split(gain * gain_unit if gain >= 0 else -1.0, widen(slot), widen(cut), False)


@inlined
def challenge(
    leaders: Leaders, gains: Vector, allowed: Vector, cuts: Vector, slots: Vector
) -> Leaders:
    """The leaders, once a block's allowed cuts have had their chance."""
    best_gains, best_cuts, best_slots = leaders
    wins = allowed & (gains > best_gains)
    return (
        where(wins, gains, best_gains),
        where(wins, cuts, best_cuts),
        where(wins, slots, best_slots),
    )


@inlined
def _unpack(pairs: Vector) -> tuple[Vector, Vector]:
    return convert(pairs, np.int32), convert(pairs >> 32, np.int32)


@inlined
def _contrast(left: Vector, right: Vector, left_weight: Vector, right_weight: Vector) -> Vector:
    """Both weights times the difference of the two means. Swapping the sides changes only its
    sign, to the last bit, so rounding never decides between a split and its mirror image."""
    return convert(left, left_weight) * right_weight - convert(right, left_weight) * left_weight


@inlined
def squared_gain(left: Vector, right: Vector, left_mass: Vector, right_mass: Vector) -> Vector:
    """The fall in one channel's squared loss, times the mass of both sides together."""
    contrast = _contrast(left, right, left_mass, right_mass)
    return contrast * contrast / (left_mass * right_mass)


@inlined
def _surprise(sums: Vector, weights: Vector, node_mean: float) -> Vector:
    """sums * log(their mean / the node's mean), and 0 for a sum of 0."""
    expected = convert(maximum(weights, 1), np.float64) * node_mean
    return convert(sums, np.float64) * log(convert(maximum(sums, 1), np.float64) / expected)


@inlined
def _respects_direction(
    node: Node, directions: Vector, sums: tuple[Vector, Vector], weights: tuple[Vector, Vector]
) -> Vector:
    left = convert(sums[0], np.float64) / convert(weights[0], np.float64)
    right = convert(sums[1], np.float64) / convert(weights[1], np.float64)
    ordered = (right - left) * convert(directions, np.float64) >= 0.0
    margin = 1e-6 * maximum(maximum(left, right), 0.0 - minimum(left, right))
    inside = (minimum(left, right) + margin >= node.floor) & (
        maximum(left, right) - margin <= node.ceiling
    )
    return (directions == 0) | (ordered & inside)


@inlined
def _score_block(
    rules: Rules, search: Search, node: Node, at: int, directions: Vector
) -> tuple[Vector, Vector]:
    """The gains of one block under any loss and constraints, and which of its cuts are allowed."""
    pairs = load(search.lefts, at, LANES)
    if node.labelled:
        for tally in range(1, node.tallies):
            pairs += load(search.lefts, tally * PLANE + at, LANES)
    left_weight, left_rows = _unpack(pairs)
    right_weight = node.weight - left_weight
    allowed = minimum(left_weight, right_weight) >= node.least_weight
    if node.counted:
        left_rows = _unpack(load(search.lefts, node.tallies * PLANE + at, LANES))[1]
    if rules.min_leaf_rows > 1:
        allowed &= minimum(left_rows, node.size - left_rows) >= rules.min_leaf_rows

    gains = splat(search.precision, LANES)
    left_mass, right_mass = convert(left_weight, gains), convert(right_weight, gains)
    left = right = left_weight
    shift = 0 if node.labelled else 32
    for tally in range(node.tallies):
        whole = np.int32(search.tally_totals[tally] >> shift)
        left = convert(load(search.lefts, tally * PLANE + at, LANES) >> shift, np.int32)
        right = whole - left
        if rules.loss == SQUARED:
            contrast = _contrast(left, right, left_mass, right_mass)
            gains += contrast * contrast
        elif whole > 0:
            mean = whole / node.weight
            both = _surprise(left, left_weight, mean) + _surprise(right, right_weight, mean)
            gains += convert(both, gains)
            if rules.positive_leaves:
                allowed &= minimum(left, right) > 0
    gains = gains / (left_mass * right_mass) if rules.loss == SQUARED else maximum(gains, 0)
    if rules.monotonic:
        allowed &= _respects_direction(node, directions, (left, right), (left_weight, right_weight))
    return gains, allowed


@inlined
def score_cuts(
    rules: Rules, search: Search, node: Node, blocks: int, slots: Vector, leaders: Leaders
) -> Leaders:
    """Let the first `blocks` blocks of `cuts` challenge the leaders. `slots` is a quad."""
    all_slots = repeat_quad(slots)
    if node.tallies == 1 and rules.loss == SQUARED and not (node.counted or rules.monotonic):
        # What default forests run: `_score_block` with nothing left to loop over or to check.
        whole = search.tally_totals[0] >> 32
        for at in range(0, blocks * LANES, LANES):
            left_weight, left = _unpack(load(search.lefts, at, LANES))
            right_weight = node.weight - left_weight
            left_mass = convert(left_weight, leaders[0])
            right_mass = convert(right_weight, leaders[0])
            gains = squared_gain(left, whole - left, left_mass, right_mass)
            allowed = minimum(left_weight, right_weight) >= node.least_weight
            leaders = challenge(leaders, gains, allowed, load(search.cuts, at, LANES), all_slots)
        return leaders

    directions = splat(np.int32(0), LANES)
    if rules.monotonic:
        directions = repeat_quad(gather(rules.directions, gather(search.drawn, slots)))
    for at in range(0, blocks * LANES, LANES):
        gains, allowed = _score_block(rules, search, node, at, directions)
        leaders = challenge(leaders, gains, allowed, load(search.cuts, at, LANES), all_slots)
    return leaders
