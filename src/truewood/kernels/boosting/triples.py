"""Turn rows' pulls and masses into the triples that histograms add up.

A triple has few bits, and three things keep the search accurate all the same. Rounding is dithered,
so its errors cancel. A leaf whose best gain could be due to rounding gets scales of its own. And
triples only choose the splits: steps come from sums of floats.
"""

import math
from typing import Any

import numpy as np

from truewood.kernels.boosting.membership import drawn_in_leaf, noted
from truewood.kernels.boosting.records import (
    DOWN,
    HEAVIEST,
    LARGEST_SCALE,
    MASS,
    STRIP_NOTES,
    UP,
    Plan,
    Rows,
)
from truewood.kernels.compiling import inlined, routine
from truewood.kernels.records import Floats
from truewood.kernels.tallies import power_of_two_below
from truewood.kernels.vectors import (
    LANES,
    Vector,
    convert,
    lane_numbers,
    largest,
    load,
    maximum,
    minimum,
    nearest,
    splat,
    store,
    total,
    where,
)

_HEADROOM = 0.9
_GOLDEN, _SILVER = 0x9E3779B9, 0x6A09E667
"""Multiples of these, modulo 2**32, spread evenly over any regular pattern of rows."""


@inlined
def unpack(plan: Plan, triples: Vector) -> tuple[Vector, Vector, Vector]:
    """(pull, mass, count modulo its range), as int32 lanes."""
    return (
        convert(triples >> 32, np.int32) >> (plan.count_bits + plan.sum_bits - 32),
        convert(triples >> plan.count_bits, np.int32) & ((1 << plan.sum_bits) - 1),
        convert(triples, np.int32) & ((1 << plan.count_bits) - 1),
    )


@routine
def measure(rows: Rows, notes: Floats, plane: int, leaf: int, strip: tuple[int, int, int]) -> None:
    """Note the size of a leaf's pulls and masses in a strip."""
    number, start, end = strip
    up = down = mass = heaviest = splat(np.float32(0), LANES)
    for at in range(start, end, LANES):
        inside = drawn_in_leaf(rows, leaf, at)
        pulls = where(inside, load(rows.pulls, plane * rows.pitch + at, LANES), 0.0)
        masses = where(inside, load(rows.masses, plane * rows.pitch + at, LANES), 0.0)
        up, down = up + maximum(pulls, 0.0), down - minimum(pulls, 0.0)
        mass, heaviest = mass + masses, maximum(heaviest, masses)
    first = number * STRIP_NOTES
    notes[first + UP], notes[first + DOWN] = total(up), total(down)
    notes[first + MASS], notes[first + HEAVIEST] = total(mass), largest(heaviest)


@inlined
def choose_scales(plan: Plan, rows: Rows, notes: Floats, leaf: Any) -> None:
    """Give a measured leaf the finest scales at which no sum of its triples overflows."""
    room, heaviest = _HEADROOM * (1 << plan.sum_bits), 0.0
    for strip in range(rows.strips):
        heaviest = max(heaviest, notes[strip * STRIP_NOTES + HEAVIEST])
    widest = max(noted(rows, notes, UP), noted(rows, notes, DOWN))
    leaf["pull_scale"] = min(room / 2 / widest, LARGEST_SCALE)
    leaf["mass_scale"] = power_of_two_below(min(room / noted(rows, notes, MASS), LARGEST_SCALE))
    leaf["ample_mass"] = (plan.min_leaf_rows - 1) * math.ceil(heaviest * leaf["mass_scale"]) + 1
    leaf["is_rescaled"] = True


@inlined
def _dithered(values: Vector, rows: Vector, stride: int) -> Vector:
    nudges = convert(rows * stride, np.float32) * (0.9999 * 2.0**-32)
    return convert(convert(nearest(values + nudges), np.int32), np.int64)


@routine
def quantise(
    plan: Plan, rows: Rows, leaf: Any, job: tuple[int, int, int], start: int, end: int
) -> int:
    """Make the triples of a leaf's drawn rows, and return their total. `job` is the leaf's number,
    the plane, and where the dither starts."""
    number, plane, phase = job
    sums = splat(0, LANES)
    for at in range(start, end, LANES):
        places = lane_numbers() + (at + phase)
        pulls = load(rows.pulls, plane * rows.pitch + at, LANES) * leaf["pull_scale"]
        masses = load(rows.masses, plane * rows.pitch + at, LANES) * leaf["mass_scale"]
        inside = drawn_in_leaf(rows, number, at)
        pulls = _dithered(where(inside, pulls, 0.0), places, _GOLDEN)
        masses = _dithered(where(inside, masses, 0.0), places, _SILVER)
        triples = (((pulls << plan.sum_bits) + masses) << plan.count_bits) + 1
        store(rows.triples, at, where(inside, triples, load(rows.triples, at, LANES)))
        sums += where(inside, triples, 0)
    return total(sums)
