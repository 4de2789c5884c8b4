"""The rounds of boosting: grow a tree, find its steps, take them, and keep the tree."""

import numpy as np

from truewood.kernels.boosting import jobs
from truewood.kernels.boosting.grow import grow_tree
from truewood.kernels.boosting.jobs import do_part, share
from truewood.kernels.boosting.membership import noted
from truewood.kernels.boosting.records import (
    HELD_OUT_LOSS,
    HUBER,
    HUBER_DELTA,
    QUANTILE,
    TRAINING_LOSS,
    State,
)
from truewood.kernels.boosting.steps import huber_delta, make_monotonic, newton_step, sums_of
from truewood.kernels.compiling import inlined, kernel
from truewood.kernels.crew import DISMISSED, await_job
from truewood.kernels.memory import unchecked
from truewood.kernels.records import Floats, Harvest, Seeds, widen


@inlined
def _find_steps(state: State, plane: int, planes: int, leaves: int) -> None:
    """Fill `steps`, and leave the leaves' total pulls and masses as those of strip 0."""
    _, plan, rows, space = state
    share(state, widen(jobs.SUM), plane, planes, leaves)
    for strip in range(1, rows.strips):
        first = sums_of(plan, strip, widen(0), leaves)
        for at in range(2 * planes * leaves):
            space.leaf_sums[at] += space.leaf_sums[first + at]
    for at in range(planes * leaves):
        space.steps[at] = newton_step(plan, space.leaf_sums[2 * at], space.leaf_sums[2 * at + 1])
    if plan.loss in (QUANTILE, HUBER):
        share(state, widen(jobs.ROBUST_STEPS), leaves, widen(0), widen(0))
    if plan.monotonic:
        make_monotonic(plan, space, leaves)
    for at in range(planes * leaves):
        space.steps[at] *= plan.rate


@inlined
def _keep(
    state: State, tree: tuple[int, int, int], harvest: Harvest, places: tuple[int, int, int]
) -> tuple[int, int, int]:
    """Append a (first plane, planes, leaves) tree at `places`; return the places after it."""
    _, plan, _, space = state
    plane, planes, leaves = tree
    first_node, described, entry = places
    for leaf in range(leaves):
        space.nodes[space.leaves[leaf]["node"]]["key"] = leaf
    for at in range(2 * leaves - 1):
        harvest.nodes[first_node + at] = space.nodes[at]
        if space.nodes[at]["test"] == 0:
            leaf, mass = widen(space.nodes[at]["key"]), 0.0
            bits = np.float64(space.steps[leaf]).view(np.int64)
            harvest.nodes[first_node + at]["key"] = entry - places[2] if plan.planes > 1 else bits
            for layer in range(planes):
                mass += space.leaf_sums[2 * (layer * leaves + leaf) + 1]
                if plan.planes > 1:
                    channel = plane + layer
                    harvest.entry_channels[entry] = ~channel if layer == planes - 1 else channel
                    harvest.entry_values[entry] = space.steps[layer * leaves + leaf]
                    entry += 1
            harvest.weights[described], harvest.losses[described] = (
                np.float32(max(mass, 1e-30)),
                0.0,
            )
            harvest.sizes[described] = space.leaves[leaf]["rows"]
            described += 1
    return first_node + 2 * leaves - 1, described, entry


@inlined
def _note_losses(state: State, losses: Floats, at: int) -> None:
    losses[2 * at] = noted(state.rows, state.space.notes, TRAINING_LOSS)
    losses[2 * at + 1] = noted(state.rows, state.space.notes, HELD_OUT_LOSS)


@kernel
def boost(given: State, part: int, done: int, seeds: Seeds, out: Harvest, losses: Floats) -> None:
    """As part 0, run a round for each seed after the `done` that came before. `losses` gets the
    training and held-out loss at the start and after each round. Other parts help until dismissed.
    """
    state, harvest = unchecked(given), unchecked(out)
    _, plan, rows, space = state
    while part:
        job = await_job(space.board, part)
        if job == DISMISSED:
            return
        do_part(state, job, part)

    planes = plan.layers
    places, tree = (widen(0), widen(0), widen(0)), 0
    for at in range(len(seeds)):
        if plan.loss == HUBER:
            space.carried[HUBER_DELTA] = huber_delta(plan, rows)
        if at == 0 or plan.loss == HUBER:
            share(state, widen(jobs.DIFFERENTIATE), widen(0), widen(0), widen(0))
            _note_losses(state, losses, at)
        space.random[0] = seeds[at]
        for plane in range(0, plan.planes, planes):
            leaves = grow_tree(state, plane, done + at)
            _find_steps(state, plane, planes, leaves)
            share(state, widen(jobs.STEP), plane, planes, leaves)
            after = _keep(state, (plane, planes, leaves), harvest, places)
            for kind in range(3):
                harvest.counts[3 * tree + kind] = after[kind] - places[kind]
            places, tree = after, tree + 1
        _note_losses(state, losses, at + 1)
