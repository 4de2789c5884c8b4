"""Work out each leaf's step from its rows' own floats."""

import math

import numpy as np

from truewood.kernels.boosting.membership import list_rows
from truewood.kernels.boosting.records import (
    BANKS,
    HUBER,
    HUBER_DELTA,
    POISSON,
    QUANTILE,
    Plan,
    Rows,
    Space,
)
from truewood.kernels.compiling import inlined, routine
from truewood.kernels.records import SLACK, widen
from truewood.kernels.vectors import assemble, convert, load, splat, store

_ROWS_FOR_DELTA = 1 << 14
_BANKED_SUMS = 2 * BANKS


@inlined
def sums_of(plan: Plan, strip: int, layer: int, leaves: int) -> int:
    """Where a strip's sums begin for the `layer`th of the planes in which a tree steps."""
    return 2 * leaves * (strip * plan.layers + layer)


@routine
def sum_leaves(
    rows: Rows, space: Space, plane: int, leaves: int, places: tuple[int, int], start: int, end: int
) -> None:
    """Add up each leaf's pull and mass in a stretch. `places` are in `banks` and `leaf_sums`."""
    banks, out = places
    for at in range(leaves):
        store(space.banks, banks + 2 * BANKS * at, splat(0.0, _BANKED_SUMS))
    for first in range(start, end, BANKS):
        for bank in range(BANKS):
            row = plane * rows.pitch + first + bank
            place = banks + 2 * (BANKS * widen(rows.leaves[first + bank]) + bank)
            terms = convert(assemble((rows.pulls[row], rows.masses[row])), np.float64)
            store(space.banks, place, load(space.banks, place, 2) + terms)
    for at in range(leaves):
        both = splat(0.0, 2)
        for bank in range(BANKS):
            both += load(space.banks, banks + 2 * (BANKS * at + bank), 2)
        store(space.leaf_sums, out + 2 * at, both)


@inlined
def newton_step(plan: Plan, pull: float, mass: float) -> float:
    """The penalised Newton step, kept from overshooting where the loss is far from quadratic."""
    if mass + plan.l2 <= 0:
        return 0.0
    step = (pull - min(max(pull, -plan.l1), plan.l1)) / (mass + plan.l2)
    if plan.loss == POISSON and step > 0:
        # The exact minimum. Newton's step grows with the ratio of the counts, not its logarithm.
        step = math.log1p(step)
    return min(max(step, -plan.max_step), plan.max_step)


@inlined
def _gather_below(rows: Rows, start: int, end: int, limit: float) -> tuple[int, float]:
    """Bring the residuals below a limit to the front; return where they end, and their weight."""
    values, weights, front, weight = rows.residuals, rows.residual_weights, start, 0.0
    for at in range(start, end):
        value, own = values[at], weights[at]
        values[at], weights[at] = values[front], weights[front]
        values[front], weights[front] = value, own
        front += value < limit
        weight += own * (value < limit)
    return front, weight


@routine
def _quantile(rows: Rows, start: int, end: int, level: float) -> float:
    """A weighted quantile of a stretch of residuals, by quickselect. If every value between two
    residuals is one, their midpoint is given."""
    wanted, above, pick = 0.0, np.nan, 0
    for at in range(start, end):
        wanted += rows.residual_weights[at]
    wanted *= level
    while True:
        pick = (pick * 48271 + 12345) % 2147483647
        pivot = rows.residuals[start + pick % (end - start)]
        equal, lighter = _gather_below(rows, start, end, pivot)
        if equal > start and wanted <= lighter:
            end, above = equal, pivot
            continue
        start, level_weight = _gather_below(rows, equal, end, np.nextafter(pivot, np.inf))
        wanted -= lighter + level_weight
        if wanted == 0:
            for at in range(start, end):
                above = above if above < rows.residuals[at] else rows.residuals[at]
            return pivot if np.isnan(above) else pivot / 2 + above / 2
        if wanted < 0 or start in (equal, end):
            return pivot


@routine
def find_robust_steps(
    plan: Plan, rows: Rows, space: Space, leaves: int, part: int, parts: int
) -> None:
    """Give a part's leaves their residuals' quantile or, under the Huber loss, their median moved
    by the mean of the clipped distances from it (Friedman, 2001)."""
    start = 0
    for leaf in range(leaves):
        end = start + space.leaves[leaf]["rows"]
        if leaf % parts == part and end > start:
            list_rows(rows, leaf, widen(0), rows.pitch, start)
            for at in range(start, end):
                row = rows.listed[at]
                rows.residuals[at] = rows.targets[row] - rows.scores[row]
                rows.residual_weights[at] = rows.weights[row]
            step = _quantile(rows, start, end, plan.quantile if plan.loss == QUANTILE else 0.5)
            if plan.loss == HUBER:
                delta, pull, weight = space.carried[HUBER_DELTA], 0.0, 0.0
                for at in range(start, end):
                    pull += rows.residual_weights[at] * min(
                        max(rows.residuals[at] - step, -delta), delta
                    )
                    weight += rows.residual_weights[at]
                step += pull / weight
            space.steps[leaf] = step
        start = end + SLACK


@routine
def huber_delta(plan: Plan, rows: Rows) -> float:
    """The plan's quantile of the training rows' absolute residuals; of a sample, if there are many.
    Residuals of 0 do not count, or a target that is mostly one value would never be learned."""
    for stride in (1 + 2 * (rows.pitch // (2 * _ROWS_FOR_DELTA)), 1):
        count = 0
        for row in range(0, rows.pitch, stride):
            rows.residuals[count] = abs(rows.targets[row] - rows.scores[row])
            rows.residual_weights[count] = rows.weights[row]
            count += rows.weights[row] > 0 and rows.residuals[count] > 0
        if count:
            return _quantile(rows, widen(0), count, plan.quantile)
    return 0.0


@routine
def make_monotonic(plan: Plan, space: Space, leaves: int) -> None:
    """Clip the steps so that all of those on one side of a constrained split stay on their side of
    the value midway between the two sides' means."""
    # Four numbers for each node: mass, mass times step, floor and ceiling.
    sums, nodes = space.node_sums, space.nodes
    for leaf in range(leaves):
        at, mass = 4 * space.leaves[leaf]["node"], max(space.leaf_sums[2 * leaf + 1], 1e-100)
        sums[at], sums[at + 1] = mass, mass * space.steps[leaf]
    for node in range(2 * leaves - 2, -1, -1):
        if nodes[node]["test"]:
            left = 4 * widen(nodes[node]["child"])
            for kind in range(2):
                sums[4 * node + kind] = sums[left + kind] + sums[left + 4 + kind]
    sums[2], sums[3] = -np.inf, np.inf
    for node in range(2 * leaves - 1):
        if nodes[node]["test"]:
            left, floor, ceiling = (
                4 * widen(nodes[node]["child"]),
                sums[4 * node + 2],
                sums[4 * node + 3],
            )
            middle = 0.0
            for child in (left, left + 4):
                middle += min(max(sums[child + 1] / sums[child], floor), ceiling) / 2
                sums[child + 2], sums[child + 3] = floor, ceiling
            direction = plan.directions[(widen(nodes[node]["test"]) >> 1) - 1]
            if direction:
                lower, upper = (left, left + 4) if direction > 0 else (left + 4, left)
                sums[lower + 3] = sums[upper + 2] = middle
    for leaf in range(leaves):
        at = 4 * space.leaves[leaf]["node"]
        space.steps[leaf] = min(max(space.steps[leaf], sums[at + 2]), sums[at + 3])
