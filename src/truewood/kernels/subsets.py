"""Exact search of one column of categories: which set of them should go left?"""

from truewood.kernels.compiling import inlined, routine
from truewood.kernels.records import MAX_SET_LEVELS, PLANE, QUAD, Node, Search, Sorting
from truewood.kernels.sorting import pad_block
from truewood.kernels.tallies import WEIGHT_BITS

_ENUMERATED_LEVELS = 11
"""Up to this many categories, every set fits in one plane: 2**10 of them."""


@routine
def total_categories(search: Search, sorting: Sorting, node: Node, first: int) -> tuple[int, int]:
    """Total each tally by category, and list in `keys` the categories that the node has.
    Return how many there are, and in how many rounds their sets will be proposed."""
    present = 0
    for tally in range(node.tallies + node.counted):
        totals, pairs = tally * MAX_SET_LEVELS, search.tally_offsets[tally]
        for code in range(MAX_SET_LEVELS):
            sorting.level_pairs[totals + code] = 0
        for at in range(search.tally_starts[tally], search.tally_ends[tally]):
            code = search.quads[first + at * QUAD]
            sorting.level_pairs[totals + code] += search.pairs[pairs + at]
            present |= 1 << code
    count = 0
    for code in range(MAX_SET_LEVELS):
        sorting.keys[count] = code
        count += present >> code & 1
    return count, 1 if count <= _ENUMERATED_LEVELS else node.tallies


@inlined
def category_weight(sorting: Sorting, node: Node, code: int) -> int:
    """The weight of the node's rows in one category."""
    weight = 0
    for tally in range(node.tallies if node.labelled else 1):
        weight += sorting.level_pairs[tally * MAX_SET_LEVELS + code] & WEIGHT_BITS
    return weight


@inlined
def _mean(sorting: Sorting, node: Node, tally: int, code: int) -> float:
    pair = sorting.level_pairs[tally * MAX_SET_LEVELS + code]
    whole = pair & WEIGHT_BITS if node.labelled else pair >> 32
    return float(whole / category_weight(sorting, node, code))


@inlined
def _extend(search: Search, sorting: Sorting, node: Node, new: int, old: int, code: int) -> None:
    """Make candidate `new` from candidate `old` and one more category."""
    sorting.subsets[new] = sorting.subsets[old] | 1 << code
    search.cuts[new] = new
    for tally in range(node.tallies + node.counted):
        added = sorting.level_pairs[tally * MAX_SET_LEVELS + code]
        search.lefts[tally * PLANE + new] = search.lefts[tally * PLANE + old] + added


@routine
def propose_subsets(search: Search, sorting: Sorting, node: Node, count: int, tally: int) -> int:
    """Fill `subsets` and `lefts`, and `cuts` with their positions; return the number of blocks.

    With one channel and no limit on leaves, the best set is a run of categories in the order of
    their means (Fisher, 1958). Otherwise every set is tried if there are few, and if there are
    many, the runs in the order of each channel.
    """
    codes = sorting.keys
    pad_block(search, node, 0)
    sorting.subsets[0] = 0
    if count <= _ENUMERATED_LEVELS and (node.tallies > 1 or node.counted or node.least_weight > 1):
        for bit in range(count - 1):
            for old in range(1 << bit):
                _extend(search, sorting, node, old + (1 << bit), old, codes[bit])
        return pad_block(search, node, 1 << (count - 1))
    for at in range(1, count):
        code, to = codes[at], at
        mean = _mean(sorting, node, tally, code)
        while to and _mean(sorting, node, tally, codes[to - 1]) > mean:
            codes[to] = codes[to - 1]
            to -= 1
        codes[to] = code
    for at in range(count - 1):
        _extend(search, sorting, node, at + 1, at, codes[at])
    return pad_block(search, node, count)


@routine
def rightward_mask(sorting: Sorting, node: Node, leftward: int) -> int:
    """The categories that go right. Those that the node lacks follow the heavier side."""
    present = left_weight = 0
    for code in range(MAX_SET_LEVELS):
        weight = category_weight(sorting, node, code)
        present |= int(weight > 0) << code
        left_weight += weight * (leftward >> code & 1)
    return present & ~leftward if 2 * left_weight > node.weight else ~leftward
