"""What kernels pass to each other, and the words they use.

feature   One number per row that a split may test. NaN is a blank.
level     One of a feature's distinct values.
code      The position of a row's value among the sorted levels.
column    A feature's codes, with blanks last. A feature with blanks has a *twin* column with
          blanks first, so trying both sides for them needs no special case in the search.
cut       A code: rows with that code or a lower one go left.
channel   One of the numbers to be predicted: an output, or a class's share.
pair      A weight (low 32 bits) and a weighted sum (high 32 bits), in fixed point, in one int64.
          One addition updates both, and sums are exact, so equal splits score exactly alike.
tally     One pair for each row in a stretch of a node. A search needs each tally's left total at
          every cut. There is a tally per channel, or per class present when there are many.
quad      Four columns, which are searched together.
block     Sixteen candidate cuts: four for each column of a quad.

All arrays are flat, and those that vectors touch end in `SLACK` spare elements.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int32]
Longs: TypeAlias = NDArray[np.int64]
Singles: TypeAlias = NDArray[np.float32]
Bytes: TypeAlias = NDArray[np.uint8]
Seeds: TypeAlias = NDArray[np.uint64]
Keys: TypeAlias = NDArray[np.uint64]
Codes: TypeAlias = NDArray[np.unsignedinteger[Any]]
Nodes: TypeAlias = NDArray[np.void]

widen: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""Any integer as an int64. A kernel is compiled again for each width of integer that it is
given."""

SLACK = 64
QUAD = 4
MAX_BINS = 256
PLANE = (MAX_BINS + 16) * QUAD
"""Room for one tally's left totals at every cut of a quad."""
MAX_SET_LEVELS = 64
"""The most categories that a set split can tell apart: it is stored as one 64-bit mask."""
LARGEST = float(np.finfo(np.float64).max)
"""Infinite values are read as ±LARGEST, which leaves ±inf free to stand for blanks."""

SQUARED, LOGARITHMIC, ABSOLUTE = range(3)
"""Kinds of loss. Gini is the squared loss of class indicators, and entropy their Poisson loss."""

NODE = np.dtype([("key", np.uint64), ("test", np.uint32), ("child", np.uint32)])
"""A node of a fitted tree. A row goes to `child` + 1 if its value's key exceeds `key`, else to
`child`. `test` is 2 * (feature + 1), plus 1 if blanks go right, plus SET_SPLIT if `key` is instead
a mask of the categories that go right. A leaf has `test` 0 and is its own child; its `key` is the
bits of its float64 value or, with several channels, the position of its first entry."""
SET_SPLIT = 1 << 31


class Columns(NamedTuple):
    """The training rows as codes."""

    codes: Codes  # row by row
    pitch: int  # codes per row
    feature_count: int  # the first columns are the features; twins follow
    levels: NDArray[np.floating[Any]]
    level_starts: Longs  # per column, where the level of its code 0 is
    blank_codes: Ints  # per column, or -1
    twins: Ints  # per feature, its twin column or -1
    features: Ints  # per column
    nominal: Ints  # per column, 1 if its levels have no order and may be split as a set


class Targets(NamedTuple):
    """What is to be predicted."""

    values: Floats  # plane by plane
    row_count: int
    planes: int
    channels: int
    labelled: bool  # one plane of class numbers stands for the channels
    binary: bool  # every value is 0 or 1
    unit: float  # what a value of 1 stands for


class Sampling(NamedTuple):
    """How each tree draws its rows. A *unit* is a row, or a group of rows drawn together."""

    draws: int  # 0 for every row once
    unit_count: int
    order: Ints  # the rows by class; empty if any order will do
    units: Ints  # per row; empty if each row is its own unit
    chances: Floats  # per unit, cumulative and ending in 1; empty if all are equal
    shortcuts: Ints  # for i up to unit_count, the first unit with a chance above i / unit_count
    weights: Floats  # per row; empty if all are equal
    classes: Ints  # output by output, numbered across outputs; empty unless each draw is balanced
    class_outputs: Ints  # the output of each of those classes


class Rules(NamedTuple):
    """When and how nodes are split. Losses are totals over rows, not means."""

    loss: int
    positive_leaves: bool  # a Poisson leaf may not predict zero
    random_cuts: bool
    max_features: int
    max_depth: int
    max_leaves: int  # 0 for no limit
    min_split_rows: int
    min_leaf_rows: int
    min_leaf_share: float  # of the root's weight
    min_gain: float  # per unit of the root's weight
    leaf_cost: float  # likewise; what a leaf must save to survive pruning
    monotonic: bool
    directions: Ints  # per column: 1 rising, -1 falling, 0 free
    describe_all: bool  # inner nodes cannot be worked out from their leaves, so record them too


class Bag(NamedTuple):
    """One tree's rows. Each node owns a stretch of them, which its split reorders."""

    rows: Ints
    weights: Floats
    values: Floats  # plane by plane
    pitch: int
    spare_rows: Ints
    spare_weights: Floats
    spare_values: Floats


class Search(NamedTuple):
    """Working space for finding one node's split."""

    random: Seeds
    halt: Longs  # not 0 once the fit has been interrupted
    precision: Any  # a zero of the type in which gains are computed
    features: Ints  # a permutation; those known to be constant in the node come first
    drawn: Ints  # the columns being searched; a *slot* is a position in this list
    varies: Ints  # per column
    thresholds: Floats  # per slot, when cuts are drawn at random
    quads: Ints  # the node's codes: four per row, quad after quad
    quad_capacity: int
    pairs: Longs
    tally_starts: Longs  # per tally, the stretch of the node that it covers,
    tally_ends: Longs
    tally_offsets: Longs  # where in `pairs` the node's first row is,
    tally_totals: Longs  # and the sum of its pairs
    cuts: Ints
    lefts: Longs  # a PLANE per tally


class Sorting(NamedTuple):
    """Further working space for exact searches, which sort."""

    keys: Longs
    spare_keys: Longs
    buckets: Longs
    running: Longs  # per tally
    level_pairs: Longs  # per tally and category
    subsets: Longs


class Medians(NamedTuple):
    """Further working space for the absolute loss."""

    target_ranks: Ints  # laid out like `Targets.values`
    ranks: Ints  # per row of the node
    order: Ints
    values: Floats  # by rank
    tree_weights: Floats  # a Fenwick tree over ranks
    tree_sums: Floats
    losses: Floats  # per cut
    left_medians: Floats
    right_medians: Floats


class Sapling(NamedTuple):
    """A tree while it grows: one entry per node, and the nodes still to be visited."""

    nodes: Nodes
    starts: Ints
    sizes: Ints
    depths: Ints
    constants: Ints  # how many features are known to be constant
    gains: Floats
    floors: Floats  # bounds on the node's value, under monotonic constraints
    ceilings: Floats
    pending: Ints
    queue: Ints


class Node(NamedTuple):
    """The node being split. Weights and sums here are in the fixed point of its pairs."""

    start: int
    size: int
    tallies: int  # those that carry a channel
    counted: bool  # one more tally follows, of plain row counts
    labelled: bool  # each tally covers one class; otherwise each covers every row
    weight: int
    least_weight: int
    floor: float  # bounds on sum / weight in the last channel
    ceiling: float
    gain_unit: float  # what a gain of 1 is as a fall in loss


class Split(NamedTuple):
    """A way to split a node."""

    gain: float  # negative if there is none
    slot: int
    cut: int  # or, for a set, the mask of the codes that go right
    is_set: bool


class Harvest(NamedTuple):
    """Finished trees, back to back. `trees.Trees` explains the arrays."""

    nodes: Nodes
    weights: Floats
    sizes: Ints
    losses: Floats
    entry_channels: Ints
    entry_values: Floats
    counts: Longs  # per tree: nodes, described nodes, entries
