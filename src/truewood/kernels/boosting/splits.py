"""Find a leaf's best split in its histogram. Sums here are in the fixed point of its triples."""

import math
from typing import Any, NamedTuple

import numpy as np

from truewood.kernels.boosting.records import PITCH, Bins, Plan, Space
from truewood.kernels.boosting.triples import unpack
from truewood.kernels.compiling import inlined, routine
from truewood.kernels.functions import clipped, magnitude
from truewood.kernels.records import MAX_BINS, widen
from truewood.kernels.scoring import Leaders, challenge, no_leaders, squared_gain, winner
from truewood.kernels.vectors import (
    LANES,
    Vector,
    convert,
    gather,
    lane,
    lane_numbers,
    load,
    maximum,
    minimum,
    splat,
)

_LIGHTEST = 0.5
_DOUBT = 16.0
"""Rounding has a variance of at most 1/4 a row, so this is eight standard deviations, squared."""


class Parent(NamedTuple):
    """A leaf's totals, and the plan's limits at the leaf's scales."""

    pull: int
    mass: int
    rows: int
    least_mass: int
    ample_mass: int
    l1: float
    l2: float
    floor: float
    ceiling: float


@inlined
def as_parent(plan: Plan, leaf: Any) -> Parent:
    """Describe a leaf for scoring."""
    pull, mass, _ = unpack(plan, splat(leaf["total"], LANES))
    pull_scale, mass_scale = leaf["pull_scale"], leaf["mass_scale"]
    return Parent(
        widen(lane(pull, 0)),
        widen(lane(mass, 0)),
        leaf["rows"],
        math.ceil(min(plan.min_leaf_mass * mass_scale, 2.0**30)),
        int(min(leaf["ample_mass"], 2.0**30)),
        plan.l1 * pull_scale,
        plan.l2 * mass_scale,
        leaf["floor"] * pull_scale / mass_scale,
        leaf["ceiling"] * pull_scale / mass_scale,
    )


@inlined
def _penalised(parent: Parent, masses: Vector, precision: Any) -> Vector:
    """The masses with the L2 penalty. Rows too light to register still count for something."""
    return maximum(convert(masses, splat(precision, LANES)) + parent.l2, _LIGHTEST)


@inlined
def _best_step(parent: Parent, pulls: Vector, masses: Vector) -> tuple[Vector, Vector]:
    """The best step within the bounds, and twice the fall in penalised loss that it brings."""
    pulls, masses = convert(pulls, np.float64), _penalised(parent, masses, 0.0)
    steps = (pulls - clipped(pulls, -parent.l1, parent.l1)) / masses
    steps = clipped(steps, parent.floor, parent.ceiling)
    return steps, steps * (2.0 * pulls - masses * steps) - 2.0 * parent.l1 * magnitude(steps)


@inlined
def _outcomes(parent: Parent, pulls: Vector, masses: Vector) -> tuple[Vector, Vector, Vector]:
    """The gains of cuts with these left totals, and the steps on their left and right."""
    left, left_fall = _best_step(parent, pulls, masses)
    right, right_fall = _best_step(parent, parent.pull - pulls, parent.mass - masses)
    _, fall = _best_step(
        parent, splat(np.int32(parent.pull), LANES), splat(np.int32(parent.mass), LANES)
    )
    return left_fall + right_fall - fall, left, right


@inlined
def _score(plan: Plan, parent: Parent, lefts: Vector, direction: int) -> tuple[Vector, Vector]:
    """Numbers that rank a block of cuts as their gains do, and which of the cuts are allowed."""
    pulls, masses, counts = unpack(plan, lefts)
    right_masses = parent.mass - masses
    allowed = minimum(masses, right_masses) >= parent.least_mass
    # A side has at least as many rows as its count says, and more if the count overflowed.
    right_counts = (parent.rows - counts) & ((1 << plan.count_bits) - 1)
    allowed &= (counts >= plan.min_leaf_rows) | (masses > parent.ample_mass)
    allowed &= (right_counts >= plan.min_leaf_rows) | (right_masses > parent.ample_mass)
    if plan.monotonic or plan.l1:
        gains, left, right = _outcomes(parent, pulls, masses)
        return convert(gains, np.float32), allowed & ((right - left) * direction >= 0.0)
    # The L2 penalty is extra mass on each side, and changes all of a leaf's gains alike otherwise.
    left_mass = _penalised(parent, masses, np.float32(0))
    right_mass = _penalised(parent, right_masses, np.float32(0))
    return squared_gain(pulls, parent.pull - pulls, left_mass, right_mass), allowed


@inlined
def histogram_of(space: Space, leaf: Any, slot: int) -> int:
    """Where a leaf's histogram of a slot begins."""
    return (leaf["histogram"] * space.feature_count + slot) * PITCH


@inlined
def _try_slot(
    bins: Bins,
    plan: Plan,
    space: Space,
    parent: Parent,
    found: tuple[int, int, float],
    leaders: Leaders,
) -> Leaders:
    """Try a (slot, histogram, chance)'s cuts with blanks on the left, then any on the right."""
    slot, first, chance = found
    feature, slots = bins.features[slot], splat(np.int32(slot), LANES)
    count, direction, blanks = (
        bins.counts[feature],
        plan.directions[feature],
        space.histograms[first],
    )
    # One random number serves for three: its leading, middle and trailing bits.
    factor = chance if plan.jitter else 1.0
    stride = (count + LANES - 1) // LANES if (chance * 256) % 1 < plan.few_cuts else 1
    for blanks_right in range(1 + (blanks != 0)):
        for at in range(0, count, LANES * stride):
            if stride > 1:
                cuts = minimum(lane_numbers() * stride + int(chance * 2**22) % stride, count - 1)
                lefts = gather(space.histograms, cuts + first)
            else:
                cuts, lefts = lane_numbers() + at, load(space.histograms, first + at, LANES)
            gains, allowed = _score(plan, parent, lefts - blanks * blanks_right, direction)
            leaders = challenge(
                leaders, gains * factor, allowed, cuts + MAX_BINS * blanks_right, slots
            )
    return leaders


@routine
def search_slots(
    bins: Bins, plan: Plan, space: Space, sides: tuple[int, int], slots: tuple[int, int], reply: int
) -> None:
    """Improve on the (gain's bits, slot, cut) at `board[reply]` for a (leaf, side)."""
    leaf, leaders = space.leaves[sides[0]], no_leaders(np.float32(0))
    parent = as_parent(plan, leaf)
    for slot in range(*slots):
        chance = space.chances[sides[1] * space.feature_count + slot]
        if chance:
            found = (slot, histogram_of(space, leaf, slot), np.float64(chance))
            leaders = _try_slot(bins, plan, space, parent, found, leaders)
    best = winner(leaders, 1.0)
    # Floats that are not negative sort as their bits do.
    bits = np.float64(best.gain).view(np.int64)
    if best.gain >= 0 and bits > space.board[reply]:
        space.board[reply], space.board[reply + 1], space.board[reply + 2] = (
            bits,
            best.slot,
            best.cut,
        )


@routine
def adopt_split(
    bins: Bins, plan: Plan, space: Space, leaf: Any, slot: int, marked_cut: int
) -> float:
    """Make a cut the leaf's best split, and return its gain."""
    first, feature = histogram_of(space, leaf, slot), bins.features[slot]
    blanks_right, cut = divmod(marked_cut, MAX_BINS)
    last, totals = bins.counts[feature] - 1, space.histograms
    left = totals[first + cut] - totals[first] * blanks_right
    parent = as_parent(plan, leaf)
    pulls, masses, _ = unpack(plan, splat(left, LANES))
    # Of the cuts that divide the leaf's rows alike, the middle one treats new rows most evenly.
    lowest = highest = cut
    while lowest > 0 and totals[first + lowest - 1] == totals[first + cut]:
        lowest -= 1
    while highest < last and totals[first + highest + 1] == totals[first + cut]:
        highest += 1
    cut = 0 if lowest == 0 else last if highest == last else (lowest + highest) // 2
    if totals[first] == 0:
        # There were no blanks to learn from, so they follow the heavier side.
        blanks_right = 2 * lane(masses, 0) <= parent.mass
    leaf["feature"], leaf["cut"], leaf["blanks_right"], leaf["left"] = (
        feature,
        cut,
        blanks_right,
        left,
    )
    gain = lane(_outcomes(parent, pulls, masses)[0], 0)
    mass = max(parent.mass + parent.l2, _LIGHTEST)
    leaf["is_doubtful"] = abs(gain) < _DOUBT * (1 + (parent.pull / mass) ** 2) * parent.rows / mass
    return gain * leaf["mass_scale"] / leaf["pull_scale"] ** 2


@inlined
def middle_step(plan: Plan, leaf: Any) -> float:
    """The step midway between those on the two sides of a leaf's best split."""
    pulls, masses, _ = unpack(plan, splat(leaf["left"], LANES))
    _, left, right = _outcomes(as_parent(plan, leaf), pulls, masses)
    return lane(left + right, 0) / 2 * leaf["mass_scale"] / leaf["pull_scale"]
