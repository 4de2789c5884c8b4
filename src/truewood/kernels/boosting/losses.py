"""Each row's loss, pull and mass."""

import numpy as np

from truewood.kernels.boosting.records import (
    HUBER,
    HUBER_DELTA,
    LOGISTIC,
    POISSON,
    QUANTILE,
    SOFTMAX,
    Plan,
    Rows,
)
from truewood.kernels.compiling import inlined, routine
from truewood.kernels.functions import clipped, exp, log, log1p, magnitude
from truewood.kernels.records import Floats
from truewood.kernels.vectors import (
    LANES,
    Vector,
    convert,
    load,
    maximum,
    minimum,
    splat,
    store,
    total,
    where,
)


@inlined
def _of_one_score(
    plan: Plan, carried: Floats, targets: Vector, scores: Vector
) -> tuple[Vector, Vector, Vector]:
    """(loss, pull, mass) for rows of weight 1."""
    residuals, ones = targets - scores, splat(np.float32(1), LANES)
    if plan.loss == LOGISTIC:
        signs = convert(targets, np.float32) * 2.0 - 1.0
        margins = convert(scores, np.float32) * signs
        odds = exp(0.0 - magnitude(margins))
        likelier = 1.0 / (1.0 + odds)
        # The chance of the wrong class, which keeps its digits however near to 0 it gets.
        wrong = where(margins > 0.0, odds * likelier, likelier)
        losses = convert(log1p(odds) - minimum(margins, 0.0), np.float64)
        return losses, wrong * signs, odds * likelier * likelier
    if plan.loss == POISSON:
        means = exp(scores)
        gaps = targets - convert(means, np.float64)
        return 0.0 - gaps - targets * scores, convert(gaps, np.float32), means
    if plan.loss == QUANTILE:
        slopes = where(residuals > 0.0, plan.quantile, splat(plan.quantile - 1, LANES))
        return slopes * residuals, convert(where(residuals == 0.0, 0.0, slopes), np.float32), ones
    if plan.loss == HUBER:
        inner = minimum(magnitude(residuals), plan.reported_delta)
        pulls = clipped(residuals, -carried[HUBER_DELTA], carried[HUBER_DELTA])
        return inner * (magnitude(residuals) - inner * 0.5), convert(pulls, np.float32), ones
    return residuals * residuals * 0.5, convert(residuals, np.float32), ones


@inlined
def _softmax(plan: Plan, rows: Rows, at: int, weights: Vector) -> Vector:
    """Store every plane's pulls and masses, and return the losses."""
    labels = convert(load(rows.targets, at, LANES), np.int32)
    highest = own = load(rows.scores, at, LANES)
    for plane in range(1, plan.planes):
        scores = load(rows.scores, plane * rows.pitch + at, LANES)
        highest, own = maximum(highest, scores), where(labels == plane, scores, own)
    right = wrong = splat(np.float32(0), LANES)
    for plane in range(plan.planes):
        odds = exp(load(rows.scores, plane * rows.pitch + at, LANES) - highest)
        store(rows.pulls, plane * rows.pitch + at, odds)
        right, wrong = (
            where(labels == plane, odds, right),
            where(labels == plane, wrong, wrong + odds),
        )
    unit = 1.0 / (right + wrong)
    # Friedman's factor allows for the planes all stepping at once.
    damped = weights * (plan.planes / (plan.planes - 1))
    for plane in range(plan.planes):
        shares = load(rows.pulls, plane * rows.pitch + at, LANES) * unit
        rest = where(labels == plane, wrong * unit, maximum(1.0 - shares, 0.0))
        store(
            rows.pulls,
            plane * rows.pitch + at,
            where(labels == plane, rest, 0.0 - shares) * weights,
        )
        store(rows.masses, plane * rows.pitch + at, shares * rest * damped)
    return log(convert(right, np.float64) + convert(wrong, np.float64)) + highest - own


@routine
def differentiate(
    plan: Plan, rows: Rows, carried: Floats, start: int, end: int
) -> tuple[float, float]:
    """Store some rows' pulls and masses. Return the total loss of the training rows among them,
    and of those held out, less any term that the scores cannot change."""
    trained = held_out = splat(0.0, LANES)
    for at in range(start, end, LANES):
        signed = load(rows.weights, at, LANES)
        weights = maximum(signed, 0.0)
        if plan.loss == SOFTMAX:
            losses = _softmax(plan, rows, at, weights)
        else:
            targets, scores = load(rows.targets, at, LANES), load(rows.scores, at, LANES)
            losses, pulls, masses = _of_one_score(plan, carried, targets, scores)
            store(rows.pulls, at, pulls * weights)
            store(rows.masses, at, masses * weights)
        weighted = losses * convert(signed, np.float64)
        trained = where(signed > 0.0, trained + weighted, trained)
        held_out = where(signed < 0.0, held_out - weighted, held_out)
    return total(trained), total(held_out)
