"""Split a node of two rows, as a third of a full regression tree's splits are, without a search.

Every feature on which the rows differ gains the same, so the first one drawn will do.
"""

from truewood.kernels.compiling import inlined
from truewood.kernels.partition import Sides
from truewood.kernels.random import random_below
from truewood.kernels.random_cuts import draw_cut
from truewood.kernels.records import QUAD, Bag, Columns, Rules, Search, Split, Targets, widen


@inlined
def any_split_will_do(rules: Rules) -> bool:
    """Whether no rule looks at a split's gain, or at its children's weights or values."""
    looks_at_gain = rules.max_leaves > 0 or rules.min_gain > 0 or rules.leaf_cost > 0
    return not (
        looks_at_gain or rules.min_leaf_share > 0 or rules.monotonic or rules.positive_leaves
    )


@inlined
def split_two_rows(
    problem: tuple[Columns, Targets, Rules], bag: Bag, search: Search, start: int, known: int
) -> tuple[Split, Sides]:
    """Do the work of both `find_split` and `partition`."""
    columns, targets, rules = problem
    differ, features = False, search.features
    for plane in range(targets.planes):
        differ |= bag.values[plane * bag.pitch + start] != bag.values[plane * bag.pitch + start + 1]
    first = second = 0
    while differ and first == second and known < columns.feature_count:
        pick = known + random_below(search.random, columns.feature_count - known)
        feature = search.drawn[0] = features[pick]
        features[pick], features[known] = features[known], feature
        known += 1
        first = widen(columns.codes[bag.rows[start] * columns.pitch + feature])
        second = widen(columns.codes[bag.rows[start + 1] * columns.pitch + feature])
    if first == second:
        return Split(-1.0, 0, 0, False), Sides(0, 0, 0, False, False)

    low, high = min(first, second), max(first, second)
    if rules.random_cuts:
        search.quads[0], search.quads[QUAD] = first, second
        draw_cut(columns, search, 2, 0, 0, (low, high))
    left, right = start + (first > second), start + (first < second)
    bag.rows[start], bag.rows[start + 1] = bag.rows[left], bag.rows[right]
    bag.weights[start], bag.weights[start + 1] = bag.weights[left], bag.weights[right]
    for plane in range(0, targets.planes * bag.pitch, bag.pitch):
        pair = bag.values[plane + left], bag.values[plane + right]
        bag.values[plane + start], bag.values[plane + start + 1] = pair
    left_is_heavier = bag.weights[start] > bag.weights[start + 1]
    has_blanks = high == columns.blank_codes[search.drawn[0]]
    return Split(0.0, 0, low, False), Sides(1, low, high, left_is_heavier, has_blanks)
