"""Searches of one column at a time, for single trees and for the absolute loss."""

import numpy as np

from truewood.kernels.compiling import inlined, routine
from truewood.kernels.medians import best_median_cut
from truewood.kernels.quads import needs_merged_bins
from truewood.kernels.random_cuts import draw_threshold
from truewood.kernels.records import (
    QUAD,
    Bag,
    Columns,
    Medians,
    Node,
    Rules,
    Search,
    Sorting,
    Split,
    Targets,
    widen,
)
from truewood.kernels.scoring import no_leaders, score_cuts, winner
from truewood.kernels.sorting import propose_sorted_cuts, sort_column
from truewood.kernels.subsets import propose_subsets, rightward_mask, total_categories
from truewood.kernels.vectors import Vector, lane, splat

Place = tuple[int, int, int, int]
"""A drawn column: its slot, where its codes start in `quads`, and the lowest and highest of
them."""


@routine
def _best_of(rules: Rules, search: Search, node: Node, blocks: int, slot: int) -> Split:
    slots = splat(np.int32(slot), QUAD)
    return winner(
        score_cuts(rules, search, node, blocks, slots, no_leaders(search.precision)), node.gain_unit
    )


@routine
def _try_sorted(
    rules: Rules, search: Search, sorting: Sorting, node: Node, place: Place, best: Split
) -> Split:
    """The better of `best` and the column's best cut."""
    slot, first, low, high = place
    sort_column(search, sorting, node.size, first, low, high)
    begin = 0
    while begin < node.size - 1:
        blocks, begin = propose_sorted_cuts(search, sorting, node, begin, low)
        found = _best_of(rules, search, node, blocks, slot)
        if found.gain > best.gain:
            best = found
    return best


@routine
def _try_subsets(
    rules: Rules, search: Search, sorting: Sorting, node: Node, place: Place, best: Split
) -> Split:
    """The better of `best` and the column's best set of categories."""
    slot, first, _, _ = place
    count, rounds = total_categories(search, sorting, node, first)
    for tally in range(rounds if count > 2 else 0):
        found = _best_of(
            rules, search, node, propose_subsets(search, sorting, node, count, tally), slot
        )
        if found.gain >= 0 and found.gain > best.gain:
            mask = rightward_mask(sorting, node, sorting.subsets[found.cut])
            best = Split(found.gain, slot, mask, True)
    return best


@routine
def _try_medians(
    problem: tuple[Columns, Targets, Rules],
    space: tuple[Bag, Search, Sorting, Medians],
    node: Node,
    limits: tuple[float, float, float],
    place: Place,
    best: Split,
) -> Split:
    """The better of `best` and the column's best, or random, cut under the absolute loss."""
    columns, targets, rules = problem
    bag, search, sorting, medians = space
    slot, first, low, high = place
    only = 0
    if rules.random_cuts:
        draw_threshold(columns, search, node.size, slot, first, (low, high))
        levels = columns.level_starts[search.drawn[slot]]
        for at in range(node.size):
            level = columns.levels[levels + search.quads[first + at * QUAD]]
            only += level <= search.thresholds[slot]
    sort_column(search, sorting, node.size, first, low, high)
    demands = (widen(rules.directions[search.drawn[slot]]), only, best.gain)
    stretch = (node.start, node.size)
    gain, last = best_median_cut(targets, rules, bag, sorting, medians, stretch, limits, demands)
    if last < 0:
        return best
    return Split(gain, slot, widen(search.quads[first + last * QUAD]), False)


@inlined
def search_exactly(
    problem: tuple[Columns, Targets, Rules],
    space: tuple[Bag, Search, Sorting],
    medians: Medians | None,
    node: Node,
    limits: tuple[float, float, float],
    quad: tuple[int, int, int],
    bounds: tuple[Vector, Vector],
    best: Split,
) -> tuple[Split, bool]:
    """Try what the search by blocks would miss in a quad, given as (its first slot, the number of
    slots drawn, its offset in `quads`). Return the best split, and whether that is all."""
    (columns, _, rules), (bag, search, sorting) = problem, space
    slot, count, offset = quad
    sorts = needs_merged_bins(node.size, bounds[0], bounds[1])
    for at in range(min(QUAD, count - slot)):
        low, high = widen(lane(bounds[0], at)), widen(lane(bounds[1], at))
        place = (slot + at, offset + at, low, high)
        if low == high:
            continue
        if medians is not None:
            best = _try_medians(problem, (bag, search, sorting, medians), node, limits, place, best)
            continue
        if sorts:
            best = _try_sorted(rules, search, sorting, node, place, best)
        if columns.nominal[search.drawn[slot + at]]:
            best = _try_subsets(rules, search, sorting, node, place, best)
    return best, sorts or medians is not None
