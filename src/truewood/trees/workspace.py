"""The arrays in which one thread grows trees. Pages that a tree never reaches cost no memory."""

from typing import Any, NamedTuple

import numpy as np

from truewood.kernels.records import (
    ABSOLUTE,
    MAX_SET_LEVELS,
    NODE,
    PLANE,
    QUAD,
    SLACK,
    Bag,
    Columns,
    Harvest,
    Ints,
    Medians,
    Rules,
    Sapling,
    Search,
    Sorting,
    Targets,
)
from truewood.kernels.sorting import DIGIT_BITS
from truewood.threads import halt_flag

_SPARE_QUAD_CODES = 1 << 16


class Workspace(NamedTuple):
    """The middle arguments of `grow_trees`."""

    bag: Bag
    search: Search
    sorting: Sorting | None
    medians: Medians | None
    sapling: Sapling


def _zeros(count: int, dtype: Any = np.float64) -> Any:
    # Vectors read past a node's end and multiply by zero, so there must be no NaN to find there.
    return np.zeros(count + SLACK, dtype)


def _search(columns: Columns, targets: Targets, rows: int, *, exact: bool) -> Search:
    tallies = targets.channels + 1
    quad_capacity = max(QUAD * (rows + SLACK), targets.row_count) + _SPARE_QUAD_CODES
    return Search(
        random=np.zeros(1, np.uint64),
        halt=halt_flag(),
        precision=np.float64(0) if exact else np.float32(0),
        features=_zeros(columns.pitch, np.int32),
        drawn=_zeros(columns.pitch, np.int32),
        varies=_zeros(columns.pitch, np.int32),
        thresholds=_zeros(columns.pitch),
        quads=np.empty(quad_capacity + SLACK, np.int32),
        quad_capacity=quad_capacity,
        pairs=np.empty((targets.planes + 1) * (rows + SLACK), np.int64),
        tally_starts=_zeros(tallies, np.int64),
        tally_ends=_zeros(tallies, np.int64),
        tally_offsets=_zeros(tallies, np.int64),
        tally_totals=_zeros(tallies, np.int64),
        cuts=_zeros(PLANE, np.int32),
        lefts=np.empty(tallies * PLANE, np.int64),
    )


def _sorting(targets: Targets, rows: int) -> Sorting:
    return Sorting(
        keys=_zeros(rows, np.int64),
        spare_keys=_zeros(rows, np.int64),
        buckets=_zeros(1 << DIGIT_BITS, np.int64),
        running=_zeros(targets.channels + 1, np.int64),
        level_pairs=_zeros((targets.channels + 1) * MAX_SET_LEVELS, np.int64),
        subsets=_zeros(PLANE, np.int64),
    )


def new_workspace(
    columns: Columns, targets: Targets, rules: Rules, rows: int, target_ranks: Ints, *, exact: bool
) -> Workspace:
    """Room to grow a tree on up to `rows` rows."""
    pitch, nodes = rows + SLACK, 2 * rows
    spare = pitch + 2 * targets.channels
    bag = Bag(
        rows=_zeros(rows, np.int32),
        weights=_zeros(rows),
        values=_zeros(targets.planes * pitch),
        pitch=pitch,
        spare_rows=_zeros(rows, np.int32),
        spare_weights=_zeros(spare),
        spare_values=_zeros(spare),
    )
    integers = (np.empty(nodes, np.int32) for _ in range(4))
    reals = (np.empty(nodes) for _ in range(3))
    lists = (np.empty(nodes + 1, np.int32) for _ in range(2))
    sapling = Sapling(np.empty(nodes, NODE), *integers, *reals, *lists)  # type: ignore[arg-type]
    medians = None
    if rules.loss == ABSOLUTE:
        positions = (_zeros(rows, np.int32) for _ in range(2))
        medians, exact = Medians(target_ranks, *positions, *(_zeros(rows) for _ in range(6))), True
    sorting = _sorting(targets, rows) if exact else None
    return Workspace(bag, _search(columns, targets, rows, exact=exact), sorting, medians, sapling)


def new_harvest(targets: Targets, rules: Rules, rows: int, trees: int) -> Harvest:
    """Room for `trees` finished trees of up to `rows` leaves."""
    described = trees * rows * (1 + rules.describe_all)
    return empty_harvest(trees, trees * rows, described, described * targets.planes + 1)


def empty_harvest(trees: int, leaves: int, described: int, entries: int) -> Harvest:
    """Room for so many of each, in all."""
    return Harvest(
        nodes=np.empty(2 * leaves, NODE),
        weights=np.empty(described),
        sizes=np.empty(described, np.int32),
        losses=np.empty(described),
        entry_channels=np.empty(entries, np.int32),
        entry_values=np.empty(entries),
        counts=np.empty(3 * trees, np.int64),
    )
