"""Split a node of two rows, as a third of a full regression tree's splits are, without a search.

Every feature on which the rows differ gains the same, so the first one drawn will do.
"""

from truewood.kernels.compiling import inlined
from truewood.kernels.partition import Sides
from truewood.kernels.random import random_below
from truewood.kernels.records import Bag, Columns, Rules, Search, Split, Targets, widen


@inlined
def any_split_will_do(rules: Rules, bootstrapped: bool) -> bool:
    """Whether no rule looks at a split's gain, or at its children's weights or values.

    Without a bootstrap, whole weights must give the very tree that repeated rows would, so a node
    may not use random numbers differently for having only two rows.
    """
    looks_at_gain = rules.max_leaves > 0 or rules.min_gain > 0 or rules.leaf_cost > 0
    looks_at_children = rules.min_leaf_share > 0 or rules.monotonic or rules.positive_leaves
    return bootstrapped and not (looks_at_gain or looks_at_children or rules.random_cuts)


@inlined
def split_two_rows(
    columns: Columns, targets: Targets, bag: Bag, search: Search, start: int, known: int
) -> tuple[Split, Sides]:
    """Do the work of both `find_split` and `partition`."""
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
    left, right = start + (first > second), start + (first < second)
    bag.rows[start], bag.rows[start + 1] = bag.rows[left], bag.rows[right]
    bag.weights[start], bag.weights[start + 1] = bag.weights[left], bag.weights[right]
    for plane in range(0, targets.planes * bag.pitch, bag.pitch):
        pair = bag.values[plane + left], bag.values[plane + right]
        bag.values[plane + start], bag.values[plane + start + 1] = pair
    left_is_heavier = bag.weights[start] > bag.weights[start + 1]
    has_blanks = high == columns.blank_codes[search.drawn[0]]
    return Split(0.0, 0, low, False), Sides(1, low, high, left_is_heavier, has_blanks)
