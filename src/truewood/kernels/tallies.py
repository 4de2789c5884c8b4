"""Turn a node's weights and targets into the fixed-point pairs that searches add up.

The scale is chosen afresh in every node, from the node's own weight and spread. That keeps thirty
bits of every sum however large the table, and makes splits blind to the target's scale and offset.
"""

import math

import numpy as np

from truewood.kernels.compiling import inlined
from truewood.kernels.records import LOGARITHMIC, SQUARED, Bag, Node, Rules, Search, Targets
from truewood.kernels.vectors import (
    LANES,
    Vector,
    convert,
    lane_numbers,
    load,
    maximum,
    nearest,
    splat,
    store,
    total,
    where,
)

_FULL_SCALE = 2.0**30
_EXPONENT_BITS = 0x7FF << 52
WEIGHT_BITS = (1 << 32) - 1
ONE_ROW = 1 << 32


@inlined
def power_of_two_below(scale: float) -> float:
    """The nearest scale, from below, at which whole weights stay exact."""
    return float(np.int64(np.float64(scale).view(np.int64) & _EXPONENT_BITS).view(np.float64))


@inlined
def moments(bag: Bag, plane: int, start: int, size: int) -> tuple[float, float, float]:
    """A stretch's weight, and the weighted sums of its deviations from its first value and of
    their squares. Both sums are exactly zero if the values are all the same."""
    first = plane * bag.pitch + start
    weight = deviation = square = splat(0.0, LANES)
    for at in range(0, size, LANES):
        weights = where(lane_numbers() < size - at, load(bag.weights, start + at, LANES), 0.0)
        deviations = load(bag.values, first + at, LANES) - bag.values[first]
        weighted = weights * deviations
        weight += weights
        deviation += weighted
        square += weighted * deviations
    return total(weight), total(deviation), total(square)


@inlined
def _fixed(values: Vector) -> Vector:
    return convert(convert(nearest(values), np.int32), np.int64)


@inlined
def _fill_pairs(
    bag: Bag, search: Search, tally: int, stretch: tuple[int, int], scales: tuple[float, ...]
) -> None:
    """Make a tally over the whole node. `scales` is (weight scale, sum scale, shift from the
    first value to the centre, least magnitude of a positive term)."""
    start, size = stretch
    weight_scale, sum_scale, shift, least = scales
    first, offset = tally * bag.pitch + start, tally * (size + LANES)
    sums = splat(0, LANES)
    for at in range(0, size, LANES):
        inside = lane_numbers() < size - at
        weights = load(bag.weights, start + at, LANES)
        terms = (load(bag.values, first + at, LANES) - bag.values[first] - shift) * weights
        terms = where(terms > 0.0, maximum(terms * sum_scale, least), terms * sum_scale)
        pairs = (_fixed(terms) << 32) + _fixed(maximum(weights * weight_scale, 1.0))
        pairs = where(inside, pairs, 0)
        store(search.pairs, offset + at, pairs)
        sums += pairs
    _describe(search, tally, (0, size), offset, total(sums))


@inlined
def _describe(search: Search, tally: int, stretch: tuple[int, int], offset: int, pair: int) -> None:
    search.tally_starts[tally], search.tally_ends[tally] = stretch
    search.tally_offsets[tally] = offset
    search.tally_totals[tally] = pair


@inlined
def _tally_classes(
    bag: Bag, search: Search, start: int, size: int, scale: float
) -> tuple[int, int]:
    """Make a tally of (weight, 1) for each class; rows lie class by class. Return the number of
    tallies and their weight."""
    for at in range(0, size, LANES):
        weights = maximum(load(bag.weights, start + at, LANES) * scale, 1.0)
        store(search.pairs, at, _fixed(weights) + ONE_ROW)
    tallies = running = 0
    for at in range(size):
        running += search.pairs[at]
        search.tally_totals[tallies] = running
        search.tally_ends[tallies] = at + 1
        tallies += (bag.values[start + at] != bag.values[start + at + 1]) | (at + 1 == size)
    begin = before = 0
    for tally in range(tallies):
        end, through = search.tally_ends[tally], search.tally_totals[tally]
        _describe(search, tally, (begin, end), 0, through - before)
        begin, before = end, through
    return tallies, running & WEIGHT_BITS


@inlined
def tally_node(
    targets: Targets,
    rules: Rules,
    bag: Bag,
    search: Search,
    stretch: tuple[int, int],
    limits: tuple[float, float, float],
) -> Node:
    """Prepare a node for searching; it gets no tallies if it is pure. `limits` is (least weight
    of a child, lowest value, highest value)."""
    start, size = stretch
    least_weight, floor, ceiling = limits
    weight = spread = highest_mean = 0.0
    shifts = bag.spare_values
    for plane in range(targets.planes):
        weight, deviation, square = moments(bag, plane, start, size)
        shifts[plane] = deviation / weight
        spread = max(spread, square * (1 + 1e-9) - deviation * shifts[plane])
        highest_mean = max(highest_mean, bag.values[plane * bag.pitch + start] + shifts[plane])
    if spread == 0:
        return Node(start, size, 0, False, False, 0, 0, 0.0, 0.0, 0.0)

    weight_scale = sum_scale = power_of_two_below(_FULL_SCALE / weight)
    counted = False
    if targets.labelled:
        tallies, fixed_weight = _tally_classes(bag, search, start, size, weight_scale)
    else:
        tallies, centred = targets.planes, rules.loss != LOGARITHMIC
        if not targets.binary:
            # The absolute sum of centred terms is at most sqrt(weight * spread), by Cauchy-Schwarz.
            bound = math.sqrt(weight) * math.sqrt(spread) if centred else weight * highest_mean
            sum_scale = _FULL_SCALE / bound
        centre = 0.0
        for plane in range(tallies):
            first, shift = bag.values[plane * bag.pitch + start], shifts[plane]
            if not centred:
                shift = -first
            elif targets.binary:
                shift = (first + shift > 0.5) - first
            centre = first + shift
            scales = (weight_scale, sum_scale, shift, 0.0 if centred else 1.0)
            _fill_pairs(bag, search, plane, stretch, scales)
        fixed_weight = search.tally_totals[0] & WEIGHT_BITS
        if rules.monotonic:
            floor = (floor - centre) * sum_scale / weight_scale
            ceiling = (ceiling - centre) * sum_scale / weight_scale
        counted = rules.min_leaf_rows > 1
        if counted:
            offset = tallies * (size + LANES)
            for at in range(0, size, LANES):
                store(search.pairs, offset + at, splat(ONE_ROW, LANES))
            _describe(search, tallies, (0, size), offset, size * ONE_ROW)
    gain_unit = 1 / sum_scale
    if rules.loss == SQUARED:
        gain_unit *= weight_scale * gain_unit / fixed_weight
    least = max(1, math.ceil(least_weight * weight_scale * (1 - 1e-9)))
    return Node(
        start,
        size,
        tallies,
        counted,
        targets.labelled,
        fixed_weight,
        least,
        floor,
        ceiling,
        gain_unit,
    )
