"""Draw the rows on which one tree is grown."""

import numpy as np

from truewood.kernels.boosting.membership import noted
from truewood.kernels.boosting.records import (
    CHANCE_PER_MASS,
    CHANCE_PER_PULL,
    LARGEST_SCALE,
    MASS,
    STRIP_NOTES,
    UP,
    WORD,
    Plan,
    Rows,
    Space,
)
from truewood.kernels.compiling import inlined, routine
from truewood.kernels.functions import magnitude
from truewood.kernels.memory import bit_count
from truewood.kernels.random import random_shares
from truewood.kernels.vectors import (
    LANES,
    flag_bits,
    lane_numbers,
    load,
    minimum,
    splat,
    store,
    total,
    where,
)


@inlined
def search_plane(plan: Plan, plane: int) -> int:
    """Where the pulls and masses that decide a tree's splits are."""
    return plan.planes if plan.by_influence else plane


@routine
def weigh(plan: Plan, rows: Rows, space: Space, plane: int, strip: tuple[int, int, int]) -> None:
    """Fill the search plane for a (number, start, end) strip, and note its totals."""
    number, start, end = strip
    out, all_pull = plan.planes * rows.pitch, splat(np.float32(0), LANES)
    all_mass = all_pull
    for at in range(start, end, LANES):
        pulls = masses = splat(np.float32(0), LANES)
        for layer in range(plan.layers):
            first = (plane + layer) * rows.pitch + at
            pulls += load(rows.pulls, first, LANES) * space.mix[layer]
            masses += load(rows.masses, first, LANES) * (space.mix[layer] * space.mix[layer])
        store(rows.pulls, out + at, pulls)
        store(rows.masses, out + at, masses)
        all_pull, all_mass = all_pull + magnitude(pulls), all_mass + masses
    space.notes[number * STRIP_NOTES + UP] = total(all_pull)
    space.notes[number * STRIP_NOTES + MASS] = total(all_mass)


@inlined
def set_chances(plan: Plan, rows: Rows, space: Space) -> None:
    """Let the rows' pulls, and their masses, each account for half of the expected draws."""
    draws = plan.row_share * rows.trained / 2
    space.carried[CHANCE_PER_PULL] = min(draws / noted(rows, space.notes, UP), LARGEST_SCALE)
    space.carried[CHANCE_PER_MASS] = min(draws / noted(rows, space.notes, MASS), LARGEST_SCALE)


@routine
def draw(plan: Plan, rows: Rows, space: Space, plane: int, seed: int, start: int, end: int) -> int:
    """Draw from a stretch of rows, and return how many were drawn.

    A row drawn by influence stands for those like it that were not, so that sums stay unbiased.
    """
    first, count = search_plane(plan, plane) * rows.pitch, 0
    per_pull, per_mass = space.carried[CHANCE_PER_PULL], space.carried[CHANCE_PER_MASS]
    for word in range(start, end, WORD):
        bits = 0
        for at in range(word, word + WORD, LANES):
            kept = load(rows.weights, at, LANES) > 0.0
            if plan.row_share < 1:
                pulls, masses = (
                    load(rows.pulls, first + at, LANES),
                    load(rows.masses, first + at, LANES),
                )
                chances = splat(np.float32(plan.row_share), LANES)
                if plan.by_influence:
                    chances = minimum(magnitude(pulls) * per_pull + masses * per_mass, 1.0)
                    pulls, masses = pulls / chances, masses / chances
                kept &= random_shares(seed, lane_numbers() + at) < chances
                store(rows.pulls, first + at, where(kept, pulls, 0.0))
                store(rows.masses, first + at, where(kept, masses, 0.0))
            bits |= flag_bits(kept) << (at - word)
        rows.drawn[word >> 6] = bits
        count += bit_count(bits)
    return count
