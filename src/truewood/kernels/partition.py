"""Reorder a node's rows so that those going left come first, keeping their order on each side."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from truewood.kernels.compiling import inlined
from truewood.kernels.records import QUAD, Bag, Node, Search, Split, widen
from truewood.kernels.vectors import (
    LANES,
    Vector,
    convert,
    count_flags,
    lane_numbers,
    largest,
    load,
    maximum,
    minimum,
    shuffler,
    smallest,
    splat,
    store,
    store_flagged,
    total,
    where,
)

_QUADS = LANES * QUAD
_one_column = shuffler(range(0, _QUADS, QUAD))


class Sides(NamedTuple):
    """What a partition saw."""

    left_size: int
    below: int  # the highest code that went left
    above: int  # the lowest that went right
    left_is_heavier: bool
    has_blanks: bool


@inlined
def _sides_of(search: Search, first: int, split: Split, at: int, size: int) -> tuple[Vector, ...]:
    """Sixteen rows' codes, and flags for those that go left and for those that go right."""
    codes = _one_column(load(search.quads, first + at * QUAD, _QUADS))
    inside = lane_numbers() < size - at
    if split.is_set:
        bits = (split.cut >> convert(codes & 63, np.int64)) & 1
        return codes, inside & (bits == 0), inside & (bits != 0)
    return codes, inside & (codes <= split.cut), inside & (codes > split.cut)


@inlined
def _deal(
    array: NDArray[Any],
    spare: NDArray[Any],
    places: tuple[int, int, int],
    sides: tuple[Vector, Vector],
) -> None:
    source, left, right = places
    values = load(array, source, LANES)
    store_flagged(array, left, values, sides[0])
    store_flagged(spare, right, values, sides[1])


@inlined
def partition(
    bag: Bag, search: Search, planes: int, node: Node, split: Split, first: int, blank: int
) -> Sides:
    """Split the node by the codes that start at `quads[first]`."""
    start, size, end = node.start, node.size, node.start + node.size
    # Whole vectors are stored, so the rows just past the node are put back afterwards.
    next_rows, next_weights = load(bag.rows, end, LANES), load(bag.weights, end, LANES)
    next_values = load(bag.values, end, LANES)
    below, above = splat(np.int32(0), LANES), splat(np.int32(2**31 - 1), LANES)
    balance = splat(0.0, LANES)
    left, right, blanks = start, 0, 0
    for at in range(0, size, LANES):
        codes, goes_left, goes_right = _sides_of(search, first, split, at, size)
        below = where(goes_left, maximum(below, codes), below)
        above = where(goes_right, minimum(above, codes), above)
        blanks += count_flags((goes_left | goes_right) & (codes == blank))
        weights = load(bag.weights, start + at, LANES)
        balance += where(goes_left, weights, where(goes_right, 0.0 - weights, 0.0))
        sides = (goes_left, goes_right)
        _deal(bag.rows, bag.spare_rows, (start + at, left, right), sides)
        _deal(bag.weights, bag.spare_weights, (start + at, left, right), sides)
        _deal(bag.values, bag.spare_values, (start + at, left, right), sides)
        left += count_flags(goes_left)
        right += count_flags(goes_right)
    for at in range(0, right, LANES):
        store(bag.rows, left + at, load(bag.spare_rows, at, LANES))
        store(bag.weights, left + at, load(bag.spare_weights, at, LANES))
        store(bag.values, left + at, load(bag.spare_values, at, LANES))
    store(bag.rows, end, next_rows)
    store(bag.weights, end, next_weights)
    store(bag.values, end, next_values)

    for plane in range(bag.pitch, planes * bag.pitch, bag.pitch):
        next_values = load(bag.values, plane + end, LANES)
        left, right = start, 0
        for at in range(0, size, LANES):
            _, goes_left, goes_right = _sides_of(search, first, split, at, size)
            places = (plane + start + at, plane + left, right)
            _deal(bag.values, bag.spare_values, places, (goes_left, goes_right))
            left += count_flags(goes_left)
            right += count_flags(goes_right)
        for at in range(0, right, LANES):
            store(bag.values, plane + left + at, load(bag.spare_values, at, LANES))
        store(bag.values, plane + end, next_values)
    return Sides(
        left - start, widen(largest(below)), widen(smallest(above)), total(balance) > 0, blanks > 0
    )
