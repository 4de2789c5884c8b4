"""What boosting's kernels pass to each other, and the words they use beyond `kernels.records`.

score     The sum of the trees so far, on the scale of the loss's link.
plane     One score for every row. A softmax has a plane per class; other losses have one.
pull      The negative gradient of a row's weighted loss.
mass      Its second derivative. A leaf's Newton step is its rows' pull over their mass.
triple    A pull (high bits), a mass, and a count of rows (low bits), in fixed point in one int64.
          The count may overflow into the mass, so it is only known modulo its range.
histogram For each feature, the total of the triples up to and including each bin.
word      Sixty-four neighbouring rows, or a bit for each of them.
strip     A run of words. Floats are added strip by strip, and the strips depend on nothing but the
          number of rows, so the number of threads cannot change a sum.

Rows never move. Each carries the number of its leaf, which a split changes for 64 rows at a time:
the left child keeps the parent's number, and the right child takes the next that is free.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from truewood.kernels.records import (
    MAX_BINS,
    Bytes,
    Codes,
    Floats,
    Ints,
    Longs,
    Nodes,
    Seeds,
    Singles,
)

WORD = 64
PITCH = MAX_BINS + 8
"""Room for one feature's bins. A power of two would put the commonest bins in one cache set."""
TILE = 16
"""The most features that one pass over some rows fills."""
BANKS = 4
"""Copies of a running sum, so that neighbouring rows of one leaf do not wait for each other."""
STRIP_NOTES = 8
UP, DOWN, MASS, HEAVIEST, TRAINING_LOSS, HELD_OUT_LOSS = range(6)
"""A strip's notes: its totals of upward and downward pull and of mass, its largest mass, and its
total losses."""
LARGEST_SCALE = 2.0**100
"""Any float32 pull or mass may be multiplied by a scale that its sum calls for, up to this."""

SQUARED, QUANTILE, HUBER, POISSON, LOGISTIC, SOFTMAX = range(6)

CHANCE_PER_PULL, CHANCE_PER_MASS, HUBER_DELTA = range(3)
"""Positions in `Space.carried`."""

LEAF = np.dtype(
    [
        *((name, np.int64) for name in ("node", "depth", "rows", "total", "histogram")),
        # What 1 of pull and of mass are in its triples, and a mass that proves enough rows.
        *((name, np.float64) for name in ("pull_scale", "mass_scale", "ample_mass")),
        ("is_rescaled", np.int64),  # the scales were chosen for this very leaf
        *((name, np.float64) for name in ("floor", "ceiling")),
        # Its best split.
        *((name, np.int64) for name in ("feature", "cut", "blanks_right", "left")),
        ("is_doubtful", np.int64),  # rounding alone could have produced that gain
    ]
)


class Bins(NamedTuple):
    """The rows as bins. Histograms read them row by row, and splits column by column."""

    features: Ints  # those that are not constant; a *slot* is a position in this list
    by_row: Bytes  # slots only
    row_pitch: int
    by_column: Bytes
    column_pitch: int  # the number of rows, rounded up to whole words
    counts: Ints  # per feature
    edges: Floats  # MAX_BINS per feature


class Plan(NamedTuple):
    """What is minimised, and how trees grow. Sums and steps are on the scale of `Rows`."""

    loss: int
    quantile: float  # to predict, or the share of residuals that the Huber loss squares
    reported_delta: float  # the Huber loss is reported at one delta, so that rounds compare
    planes: int
    layers: int  # in how many planes each tree steps: one, or all
    rate: float
    max_step: float
    max_leaves: int
    max_depth: int
    min_split_rows: int
    min_leaf_rows: int
    min_leaf_mass: float
    min_gain: float
    l1: float
    l2: float
    row_share: float
    by_influence: bool  # rows are drawn by their pull and mass, and only for finding splits
    max_features: int
    jitter: bool  # each node scales each feature's gains by a random number up to 1
    few_cuts: float  # the chance of trying only 16 evenly spaced cuts, from a random start
    monotonic: bool
    directions: Ints  # per feature
    count_bits: int
    sum_bits: int  # for each of the pull and the mass


class Rows(NamedTuple):
    """What is known of each row."""

    targets: Floats
    weights: Singles  # negated for a row that is held out, and 0 for padding
    scores: Floats  # plane by plane
    pulls: Singles  # likewise, and then a plane for searching, if that needs its own
    masses: Singles
    triples: Longs
    drawn: Longs  # a word of bits
    leaves: Codes
    listed: Ints  # each part's rows in the leaf being searched
    residuals: Floats  # leaf by leaf, for the losses whose steps are quantiles
    residual_weights: Singles
    pitch: int  # how many rows there are, padding included
    trained: int  # how many have a positive weight
    strips: int


class Space(NamedTuple):
    """Working space for growing one tree."""

    feature_count: int  # of `Bins.features`
    shuffled: Ints
    chances: Singles  # per side and slot: 0 if it was not drawn, else a number up to 1
    mix: Singles  # per layer, its part in the pull that the tree is grown on
    histograms: Longs  # the first is never kept
    histogram_count: int
    unused: Ints  # how many histograms are free, then which
    counters: Longs  # per part, the bins that it fills
    leaves: NDArray[Any]
    gains: Floats  # per leaf
    queue: Ints
    nodes: Nodes
    node_sums: Floats
    banks: Floats  # per part
    leaf_sums: Floats  # per strip, plane and leaf: pull and mass
    steps: Floats  # per plane and leaf
    notes: Floats  # STRIP_NOTES per strip
    carried: Floats
    random: Seeds
    board: Longs
    row_parts: int
    feature_parts: int


class State(NamedTuple):
    """Everything that a job may need."""

    bins: Bins
    plan: Plan
    rows: Rows
    space: Space
