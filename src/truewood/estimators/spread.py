"""How far a model's errors reach above and below each prediction. docs/intervals.md has the method.

A spread is a `Fitted` whose last column is the prediction. Its first trees give the reach below,
and the rest the reach above. `errors` are held-out errors as multiples of those reaches, in order.
"""

from typing import Any

import numpy as np
from scipy import sparse

from truewood.estimators.base import Fitted
from truewood.estimators.course import Course, Patience
from truewood.estimators.objectives import Objective
from truewood.estimators.recipes import Recipe, plan_for
from truewood.estimators.training import Balance, Training
from truewood.kernels.records import Floats
from truewood.resampling.data import Data
from truewood.resampling.units import time_blocks
from truewood.tables.frames import as_table
from truewood.tables.matrix import Matrix, Positions
from truewood.tables.numbers import NumberColumn
from truewood.tables.schema import Schema
from truewood.threads import each, thread_count
from truewood.trees.arrays import Trees, join
from truewood.trees.booster import per_row
from truewood.trees.predictor import sum_predictions

_TAILS = (0.05, 0.95)
_FOLDS = 4
MOST_ROWS, _MOST_ERRORS_KEPT = 30_000, 1999
_RECIPE = Recipe(
    early_stopping=True,
    min_samples_leaf=30,
    n_estimators=200,
    learning_rate=0.1,
    max_leaf_nodes=12,
    max_bins=64,
)
_SHARE_OF_OWN_WIDTH, _SHARE_OF_USUAL_WIDTH = 0.2, 0.05
"""The least that a reach can be, so that no error is an enormous multiple of it."""
_SHARE_OF_OWN_WIDTH_IN_TIME = 0.7
"""Errors that have leant one way for a while may well lean the other way next."""
_SHARE_AT_A_CAP = 0.01


def _beside(matrix: Matrix, predicted: Floats) -> Matrix:
    if sparse.issparse(matrix):
        return sparse.hstack([matrix, predicted[:, None]], format="csr")
    return np.column_stack([matrix, predicted])


def _reaches(tails: Floats, share: float, least: float) -> Floats:
    """From (rows, 2) tails of the error, how far it reaches down and up. Both are above 0."""
    floor = share * np.abs(np.diff(tails)) + least
    return np.maximum(tails * [-1, 1], floor)


def _bounds(y: Floats) -> Floats:
    """What the target will not pass: a value at which it piles up, or 0 if it never has."""
    low, high = (
        end if np.count_nonzero(y == end) > max(4, _SHARE_AT_A_CAP * len(y)) else beyond
        for end, beyond in [(y.min(), 0.0 if y.min() >= 0 else -np.inf), (y.max(), np.inf)]
    )
    return np.array([low, high])


def _folds(training: Training, seed: int) -> Positions:
    if training.groups is None and training.moments is not None:
        return time_blocks(training.moments, _FOLDS)
    folds = np.random.default_rng(seed).permutation(training.unit_count) % _FOLDS
    return folds if training.units is None else folds[training.units]


def _boost_tail(
    training: Training, matrix: Matrix, level: float, folds: Positions, seed: int
) -> tuple[Trees, float, Floats]:
    """A model of one tail, its intercept, and each row's tail from a model that never saw it."""
    errors, rows = training.numbers[0], len(folds)
    objective = Objective.for_numbers("quantile", level, errors, training.weights)
    course = Course.lay_out(training, matrix, None, objective, None, _RECIPE.max_bins, seed)
    plan = plan_for(_RECIPE, objective, np.zeros(matrix.shape[1], np.int32), rows)
    held_out, models = [folds == fold for fold in np.unique(folds)], []
    for held in held_out:
        weights = course.weights * per_row(course.bins, np.int8, 1 - 2 * held * (not held.all()))
        models.append(
            course.run(plan, _RECIPE.n_estimators, lambda _: None, Patience(10), [weights]).trees
        )
    # A stretch of time has errors of its own, so go only as far as helps every stretch.
    rounds = round((np.mean if training.moments is None else np.min)([len(m) for m in models]))
    tails = np.full(rows, objective.intercept)
    for held, trees in zip(held_out, models, strict=True):
        tails[held] += sum_predictions(trees[:rounds], matrix[held], 1)[:, 0]
    return course.run(plan, rounds, lambda _: None).trees, objective.intercept[0], tails


def _in_order(values: Floats, weights: Floats | None) -> Floats:
    """The values sorted, or as many of their quantiles as are kept."""
    count = min(len(values), _MOST_ERRORS_KEPT)
    levels = np.arange(1, count + 1) / (count + 1)
    return np.quantile(values, levels, weights=weights, method="inverted_cdf")


def learn_spread(data: Data, tested_rows: Positions, predicted: Floats, seed: int) -> Fitted:
    """Learn from what a model `predicted` for some rows of the data, which it had not seen."""
    # With a holdout or a time the earliest rows are never tested, yet they too show what can occur.
    bounds, tested = _bounds(data.truth), data.take(tested_rows)
    if len(predicted) > MOST_ROWS:
        rows = np.sort(np.random.default_rng(seed).permutation(len(predicted))[:MOST_ROWS])
        tested, predicted = tested.take(rows), predicted[rows]
    errors = tested.truth - predicted
    sizes, signed = (
        Training.read(tested.X, y, *tested[3:6], "squared_error", Balance())
        for y in (np.abs(errors), errors)
    )
    schema, matrix = sizes.features(seed)
    matrix, folds = _beside(matrix, predicted), _folds(signed, seed)
    trees, intercepts, tails = zip(
        *each(lambda p: _boost_tail(signed, matrix, p, folds, seed), _TAILS, thread_count(None)),
        strict=True,
    )
    least = _SHARE_OF_USUAL_WIDTH * np.abs(errors).mean() or np.finfo(float).tiny
    share = _SHARE_OF_OWN_WIDTH if tested.moments is None else _SHARE_OF_OWN_WIDTH_IN_TIME
    below, above = _reaches(np.column_stack(tails), share, least).T
    extras = {
        "tails": np.array([len(trees[0]), *intercepts, share, least]),
        "errors": _in_order(errors / np.where(errors < 0, below, above), signed.weights),
        "bounds": bounds,
    }
    schema = Schema([*schema.columns, NumberColumn("prediction")], schema.named)
    return Fitted(schema, signed.outputs, join(trees), seed, extras)


def is_sound(spread: Fitted) -> bool:
    """Whether a spread from a file can be used."""
    tails, errors, bounds = (spread.extras[name] for name in ("tails", "errors", "bounds"))
    has_shapes = (tails.shape, errors.ndim, bounds.shape) == ((5,), 1, (2,))
    return has_shapes and 1 <= tails[0] < len(spread.trees) and spread.trees.channels == 1


def offset_by(spread: Fitted, X: Any, predicted: Floats, multiples: Floats) -> Floats:
    """(rows, multiples): each prediction, moved by so many of its reaches down or up, and then
    kept within the target's bounds, even where the prediction itself lies beyond them."""
    schema, _, trees, _, extras = spread
    matrix = _beside(Schema(schema.columns[:-1], schema.named).features(as_table(X)), predicted)
    count, *intercepts, share, least = extras["tails"]
    sides = trees[: int(count)], trees[int(count) :]
    tails = np.hstack([sum_predictions(side, matrix, None) for side in sides]) + intercepts
    reaches, centre = _reaches(tails, share, least)[:, 1 * (multiples > 0)], predicted[:, None]
    return np.clip(centre + multiples * reaches, *extras["bounds"])
