"""Work out what a grown tree's nodes predict, and copy the tree out of the working space."""

import math
from typing import Any

import numpy as np

from truewood.kernels.compiling import inlined, routine
from truewood.kernels.medians import median_and_loss
from truewood.kernels.records import (
    SQUARED,
    Bag,
    Harvest,
    Medians,
    Rules,
    Sapling,
    Sorting,
    Targets,
    widen,
)
from truewood.kernels.tallies import moments


@inlined
def value_and_loss(
    targets: Targets,
    rules: Rules,
    bag: Bag,
    sorting: Any,
    medians: Medians | None,
    plane: int,
    stretch: tuple[int, int],
) -> tuple[float, float, float]:
    """A stretch's weight, its best prediction in one plane, and the loss of that prediction."""
    start, size = stretch
    first = plane * bag.pitch + start
    if size == 1:
        return bag.weights[start], bag.values[first], 0.0
    weight, deviation, square = moments(bag, plane, start, size)
    value, loss = bag.values[first] + deviation / weight, square - deviation * deviation / weight
    if medians is not None:
        value, loss = median_and_loss(targets, bag, sorting, medians, plane, start, size)
    elif rules.loss != SQUARED and square > 0:
        loss = 0.0
        for at in range(size):
            observed = bag.values[first + at]
            if observed > 0:
                loss += bag.weights[start + at] * observed * math.log(observed / value)
    return weight, value, max(loss, 0.0)


@inlined
def _class_entries(
    rules: Rules, bag: Bag, harvest: Harvest, stretch: tuple[int, int], entry: int
) -> tuple[float, float, int]:
    """Write the share of each class in a stretch; return its weight, its loss and the next
    entry."""
    start, size = stretch
    # `spare_weights` holds each class's weight, and is all zeros between calls.
    by_class, first, weight = bag.spare_weights, entry, 0.0
    for at in range(start, start + size):
        label = int(bag.values[at])
        harvest.entry_channels[entry] = label
        entry += by_class[label] == 0
        by_class[label] += bag.weights[at]
        weight += bag.weights[at]
    loss = 0.0
    for at in range(first, entry):
        label = harvest.entry_channels[at]
        share = harvest.entry_values[at] = by_class[label] / weight
        by_class[label] = 0.0
        loss += weight * share * (1 - share if rules.loss == SQUARED else -math.log(share))
    return weight, loss, entry


@routine
def harvest_tree(
    targets: Targets,
    rules: Rules,
    bag: Bag,
    sorting: Sorting | None,
    medians: Medians | None,
    sapling: Sapling,
    count: int,
    harvest: Harvest,
    places: tuple[int, int, int],
) -> tuple[int, int, int]:
    """Append a tree of `count` nodes at `places`; return the places after it."""
    first_node, first_described, first_entry = places
    described, listed = sapling.pending, 0
    for node in range(count):
        source, copy = sapling.nodes[node], harvest.nodes[first_node + node]
        copy["key"] = source["key"]
        copy["test"] = source["test"]
        copy["child"] = source["child"]
        described[listed] = node
        listed += rules.describe_all | (source["test"] == 0)
    for label in range(targets.channels):
        bag.spare_weights[label] = 0.0

    has_entries, entry = targets.channels > 1 or rules.describe_all, first_entry
    for at in range(listed):
        node = described[at]
        stretch = (widen(sapling.starts[node]), widen(sapling.sizes[node]))
        weight = value = loss = 0.0
        position = entry - first_entry
        if targets.labelled:
            weight, loss, entry = _class_entries(rules, bag, harvest, stretch, entry)
        else:
            for plane in range(targets.planes):
                weight, value, part = value_and_loss(
                    targets, rules, bag, sorting, medians, plane, stretch
                )
                if rules.monotonic:
                    value = _clipped(targets, sapling, node, plane, value)
                value, loss = value * targets.unit, loss + part
                if has_entries:
                    harvest.entry_channels[entry], harvest.entry_values[entry] = plane, value
                    entry += 1
        if has_entries:
            harvest.entry_channels[entry - 1] = ~harvest.entry_channels[entry - 1]
        if sapling.nodes[node]["test"] == 0:
            bits = np.float64(value).view(np.int64)
            harvest.nodes[first_node + node]["key"] = position if targets.channels > 1 else bits
        harvest.weights[first_described + at] = weight
        harvest.sizes[first_described + at] = stretch[1]
        harvest.losses[first_described + at] = loss
    return first_node + count, first_described + listed, entry


@inlined
def _clipped(targets: Targets, sapling: Sapling, node: int, plane: int, value: float) -> float:
    """Keep a value within the node's bounds. Of two classes' shares, the second is bounded."""
    floor, ceiling = sapling.floors[node], sapling.ceilings[node]
    if plane < targets.planes - 1:
        floor, ceiling = 1 - ceiling, 1 - floor
    return float(min(max(value, floor), ceiling))
