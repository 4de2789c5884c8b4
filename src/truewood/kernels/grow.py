"""The grower: split nodes until a rule says stop. Every tree in the library comes from here."""

import numpy as np

from truewood.kernels.compiling import inlined, kernel, routine
from truewood.kernels.crew import read_shared
from truewood.kernels.encode import midway
from truewood.kernels.harvest import harvest_tree, value_and_loss
from truewood.kernels.keys import key_of
from truewood.kernels.memory import unchecked
from truewood.kernels.partition import Sides, partition
from truewood.kernels.pruning import drop_unreachable, make_leaf, prune
from truewood.kernels.queue import pop, push
from truewood.kernels.records import (
    LARGEST,
    SET_SPLIT,
    Bag,
    Columns,
    Harvest,
    Medians,
    Rules,
    Sampling,
    Sapling,
    Search,
    Seeds,
    Sorting,
    Split,
    Targets,
    widen,
)
from truewood.kernels.sampling import fill_bag
from truewood.kernels.search import find_split
from truewood.kernels.tallies import tally_node
from truewood.kernels.two_rows import any_split_will_do, split_two_rows

Problem = tuple[Columns, Targets, Rules]


@inlined
def _threshold(columns: Columns, rules: Rules, search: Search, split: Split, sides: Sides) -> float:
    """The real value at which a split divides: midway between the node's neighbouring values."""
    if rules.random_cuts:
        return float(search.thresholds[split.slot])
    levels = columns.level_starts[search.drawn[split.slot]]
    below = np.float64(columns.levels[levels + sides.below])
    above = np.float64(columns.levels[levels + sides.above])
    return LARGEST if above == np.inf else midway(below, above)


@inlined
def _record_split(
    problem: Problem, search: Search, sapling: Sapling, at: int, split: Split, sides: Sides
) -> None:
    columns, _, rules = problem
    column = search.drawn[split.slot]
    feature = columns.features[column]
    # Where the node had no blanks to learn from, they follow most of its rows.
    blanks_right = column == feature if sides.has_blanks else not sides.left_is_heavier
    node = sapling.nodes[at]
    node["test"] = 2 * (feature + 1) + blanks_right + SET_SPLIT * split.is_set
    node["key"] = (
        np.uint64(split.cut)
        if split.is_set
        else key_of(_threshold(columns, rules, search, split, sides))
    )
    sapling.gains[at] = split.gain


@inlined
def _add_node(sapling: Sapling, node: int, start: int, size: int, depth: int, known: int) -> None:
    make_leaf(sapling, node)
    sapling.starts[node], sapling.sizes[node] = start, size
    sapling.depths[node], sapling.constants[node] = depth, known


@routine
def _bound_children(
    problem: Problem,
    bag: Bag,
    sorting: Sorting | None,
    medians: Medians | None,
    sapling: Sapling,
    parent: int,
    direction: int,
) -> None:
    """Keep everything below one child on its side of the value midway between the two."""
    _, targets, rules = problem
    left = sapling.nodes[parent]["child"]
    floor = sapling.floors[parent]
    ceiling = sapling.ceilings[parent]
    middle, plane = 0.0, targets.planes - 1
    for child in range(left, left + 2):
        sapling.floors[child], sapling.ceilings[child] = floor, ceiling
        stretch = (widen(sapling.starts[child]), widen(sapling.sizes[child]))
        _, value, _ = value_and_loss(targets, rules, bag, sorting, medians, plane, stretch)
        middle += min(max(value, floor), ceiling) / 2
    if direction:
        lower, upper = (left, left + 1) if direction > 0 else (left + 1, left)
        sapling.ceilings[lower] = sapling.floors[upper] = middle


@routine
def _grow_tree(
    problem: Problem,
    bag: Bag,
    search: Search,
    sorting: Sorting | None,
    medians: Medians | None,
    sapling: Sapling,
    row_count: int,
    unconstrained: bool,
) -> int:
    """Grow one tree on the bag's rows, and return its number of nodes."""
    columns, targets, rules = problem
    for feature in range(columns.feature_count):
        search.features[feature] = feature
    root_weight = 0.0
    for at in range(row_count):
        root_weight += bag.weights[at]
    least_rows = max(rules.min_split_rows, 2 * rules.min_leaf_rows)
    _add_node(sapling, 0, 0, row_count, 0, 0)
    sapling.floors[0], sapling.ceilings[0] = -np.inf, np.inf
    sapling.pending[0] = 0
    count, pending, queued, leaves = 1, int(row_count >= least_rows), 0, 1
    while not read_shared(search.halt, 0):
        if pending == 0:
            # Under a limit on leaves, a split waits in the queue until it is the best on offer.
            if queued == 0 or leaves == rules.max_leaves:
                break
            left = sapling.nodes[pop(sapling.queue, queued, sapling.gains)]["child"]
            queued, leaves = queued - 1, leaves + 1
            if leaves < rules.max_leaves:
                pending = _schedule(rules, sapling, left, least_rows, pending)
            continue
        pending -= 1
        at = widen(sapling.pending[pending])
        start, size = widen(sapling.starts[at]), widen(sapling.sizes[at])
        known = widen(sapling.constants[at])
        if size == 2 and unconstrained:
            split, sides = split_two_rows(columns, targets, bag, search, start, known)
            if split.gain < 0:
                continue
        else:
            limits = (rules.min_leaf_share * root_weight, -np.inf, np.inf)
            if rules.monotonic:
                limits = (limits[0], sapling.floors[at], sapling.ceilings[at])
            node = tally_node(targets, rules, bag, search, (start, size), limits)
            if node.tallies == 0:
                continue
            split, first, known = find_split(
                problem, bag, search, sorting, medians, node, limits, known
            )
            if split.gain < rules.min_gain * root_weight:
                continue
            blank = columns.blank_codes[search.drawn[split.slot]]
            sides = partition(bag, search, targets.planes, node, split, first, blank)

        _record_split(problem, search, sapling, at, split, sides)
        # The list of constant features is only valid while one subtree is finished before the next.
        known, depth = 0 if rules.max_leaves else known, sapling.depths[at] + 1
        _add_node(sapling, count, start, sides.left_size, depth, known)
        _add_node(sapling, count + 1, start + sides.left_size, size - sides.left_size, depth, known)
        sapling.nodes[at]["child"] = count
        if rules.monotonic:
            direction = rules.directions[search.drawn[split.slot]]
            _bound_children(problem, bag, sorting, medians, sapling, at, direction)
        if rules.max_leaves:
            push(sapling.queue, queued, sapling.gains, at)
            queued += 1
        else:
            pending = _schedule(rules, sapling, count, least_rows, pending)
        count += 2

    for waiting in range(queued):
        make_leaf(sapling, sapling.queue[waiting])
    if rules.leaf_cost > 0:
        prune(sapling, count, rules.leaf_cost * root_weight)
    return drop_unreachable(sapling, count) if queued or rules.leaf_cost > 0 else count


@inlined
def _schedule(rules: Rules, sapling: Sapling, left: int, least_rows: int, pending: int) -> int:
    """Add two siblings to the pending nodes, unless their size or depth makes them leaves."""
    shallow = sapling.depths[left] < rules.max_depth
    sapling.pending[pending] = left + 1
    pending += shallow & (sapling.sizes[left + 1] >= least_rows)
    sapling.pending[pending] = left
    return int(pending + (shallow & (sapling.sizes[left] >= least_rows)))


@kernel
def grow_trees(
    columns: Columns,
    targets: Targets,
    sampling: Sampling,
    rules: Rules,
    bag: Bag,
    search: Search,
    sorting: Sorting | None,
    medians: Medians | None,
    sapling: Sapling,
    seeds: Seeds,
    harvest: Harvest,
) -> None:
    """Grow a tree from each seed into `harvest`. A tree depends on its seed and on nothing else."""
    problem = (unchecked(columns), unchecked(targets), unchecked(rules))
    rows, space, growing = unchecked(bag), unchecked(search), unchecked(sapling)
    sorter, ranker = unchecked(sorting), unchecked(medians)
    places, unconstrained = (0, 0, 0), any_split_will_do(problem[2], sampling.draws > 0)
    for tree in range(len(seeds)):
        space.random[0] = seeds[tree]
        size = fill_bag(sampling, problem[1], search.random, rows, search.quads)
        count = _grow_tree(problem, rows, space, sorter, ranker, growing, size, unconstrained)
        after = harvest_tree(
            problem[1], problem[2], rows, sorter, ranker, growing, count, unchecked(harvest), places
        )
        for kind in range(3):
            harvest.counts[3 * tree + kind] = after[kind] - places[kind]
        places = after
