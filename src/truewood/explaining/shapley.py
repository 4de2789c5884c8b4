"""SHAP values: each column's part in moving a row's prediction away from the usual one."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from truewood.errors import InputError
from truewood.estimators.averaging import TreeModel
from truewood.estimators.base import TreeBased, sample_for_mean
from truewood.estimators.linear import LinearModel
from truewood.estimators.terms import completed
from truewood.explaining.probes import ask
from truewood.forks import require_threads
from truewood.kernels.records import Floats
from truewood.resampling.data import some
from truewood.tables.frames import as_frame, as_table, rows_of
from truewood.trees.shapley import shapley_values

PREDICTION, PROBABILITY, LOG_ODDS, LOGARITHM = "prediction", "probability", "log odds", "logarithm"

_FEWEST_BACKGROUND_ROWS, _BACKGROUND_ROWS = 10, 32
_CELLS_AT_ONCE = 1 << 22
_POINTS, _POINT_WEIGHTS = np.polynomial.legendre.leggauss(12)


class Shares(NamedTuple):
    """(rows, columns, width) values, which with the (width,) base add up to answers on a scale.

    The base is the mean answer if `base_is_mean`. Otherwise it is the answer for an average row,
    which differs from that once a link function lies between.
    """

    values: Floats
    base: Floats
    scale: str
    base_is_mean: bool = True


def stretched(shares: Shares, link: Callable[[Floats], Floats], scale: str) -> Shares:
    """Through a link that takes each channel alone: every row's values keep their proportions."""
    values, base, *_ = shares
    moves = values.sum(axis=1)
    moves = np.where(np.abs(moves) < 1e-7, 1e-7, moves)
    slopes = (link(base + moves) - link(base[None])) / moves
    return Shares(values * slopes[:, None], link(base[None])[0], scale, base_is_mean=False)


def rebased(shares: Shares, mean: Floats | None) -> Shares:
    """The same answers with their `mean` as the base, if it is known.

    The columns take up the change of base in proportion to the sizes of their values, so one that
    the model ignores stays at 0. In a row whose values are all 0 they take equal parts.
    """
    if mean is None:
        return shares
    values, base, scale, _ = shares
    sizes = np.abs(values)
    sizes += ~sizes.any(axis=1, keepdims=True)
    return Shares(values + (base - mean) * sizes / sizes.sum(axis=1, keepdims=True), mean, scale)


def _through_softmax(shares: Shares, softmax: Callable[[Floats], Floats]) -> Shares:
    """Each column's effect on the probabilities, along the straight way from the base."""
    values, base, *_ = shares
    moves, effects = values.sum(axis=1), np.zeros(values.shape)
    for point, weight in zip((_POINTS + 1) / 2, _POINT_WEIGHTS / 2, strict=True):
        chances = softmax(base + point * moves)[:, None]
        effects += weight * chances * (values - (values * chances).sum(axis=2, keepdims=True))
    start = softmax(base[None])[0]
    effects = completed(effects, softmax(base + moves) - start)
    return Shares(effects, start, PROBABILITY, base_is_mean=False)


def _of_scores(model: Any, X: Any) -> Shares:
    """One model's values before any link function."""
    schema, outputs, trees, *_ = model.fitted
    matrix = schema.features(as_table(X), type(model).__name__)
    if isinstance(model, TreeModel):
        scale = PROBABILITY if outputs.classes else PREDICTION
    elif outputs.classes:
        scale = LOG_ODDS
    else:
        scale = LOGARITHM if outputs.criterion == "poisson" else PREDICTION
    if not isinstance(model, TreeBased):
        values, base = model.contributions(matrix)
        # A network's base is its score for an average row.
        return Shares(values, base, scale, base_is_mean=isinstance(model, LinearModel))
    sums, base = shapley_values(trees, matrix, schema.sources, getattr(model, "n_jobs", None))
    values = sums / len(trees) if isinstance(model, TreeModel) else sums
    return Shares(values, model.scored(base, len(trees)), scale)


def _from_mean_answer(shares: Shares, estimator: Any) -> Shares:
    """Probabilities or predictions, with the mean that an estimator keeps from `fit` as base."""
    if shares.base_is_mean or shares.scale not in (PROBABILITY, PREDICTION):
        return shares
    return rebased(shares, getattr(estimator, "mean_answer_", None))


def _of_model(model: Any, X: Any, *, exact: bool) -> Shares:
    """One model's values, with a channel for each class."""
    outputs = model.fitted.outputs
    outputs.require_one()
    shares = _of_scores(model, X)
    if shares.scale in (LOG_ODDS, LOGARITHM) and not exact:
        if outputs.channels > 1:
            shares = _through_softmax(shares, model.linked)
        else:
            shares = stretched(shares, model.linked, PROBABILITY if outputs.classes else PREDICTION)
    if outputs.widths[0] > outputs.channels:
        values, base, scale, _ = shares
        other = 1 - base if scale == PROBABILITY else -base
        shares = shares._replace(
            values=np.concatenate([-values, values], axis=2), base=np.append(other, base)
        )
    return _from_mean_answer(shares, model)


def mean_answer(estimator: Any, frame: pl.DataFrame, *, is_logged: bool = False) -> Floats:
    """An estimator's mean probabilities or prediction, over a sample of many rows.

    If it `is_logged`, it predicts log(1 + target), and the mean is in the target's own units.
    """
    answers = ask(estimator, sample_for_mean(frame))
    return (np.expm1(answers) if is_logged else answers).mean(axis=0)


def _mean_changes(estimator: Any, frame: pl.DataFrame, starts: pl.DataFrame, width: int) -> Floats:
    """(rows, columns, width): how much the answer changes when each column takes the row's value.

    Each of the `starts` becomes the row a column at a time. That makes rows * starts * columns
    mixed rows in all, which are made and predicted a block at a time.
    """
    (rows, columns), both = frame.shape, pl.concat([starts, frame], how="vertical_relaxed")
    turns = np.random.default_rng(0).random((len(starts), columns)).argsort(axis=1)
    turns[1::2] = columns - 1 - turns[::2]
    column_at_turn, shape = turns.argsort(axis=1), (rows, len(starts), columns + 1)
    sums = np.zeros((rows * columns, width))
    count, block = math.prod(shape), max(1, _CELLS_AT_ONCE // (columns + width))
    for first in range(0, count - 1, block):
        # Blocks overlap by one mixed row, so that every change lies within a block.
        row, start, step = np.unravel_index(np.arange(first, min(first + block + 1, count)), shape)
        own = len(starts) + row
        mixed = [
            column.gather(np.where(turns[start, at] < step, own, start))
            for at, column in enumerate(both)
        ]
        changes = np.diff(ask(estimator, pl.DataFrame(mixed)), axis=0)
        kept = np.flatnonzero(step[:-1] < columns)
        cells = row[kept] * columns + column_at_turn[start[kept], step[kept]]
        np.add.at(sums, cells, changes[kept])
    return sums.reshape(rows, columns, width) / len(starts)


def _sampled(estimator: Any, frame: pl.DataFrame, background: pl.DataFrame) -> Shares:
    """Some background rows each turn into the row explained, in an order of columns of their own
    and in the reverse of it."""
    if len(background) < _FEWEST_BACKGROUND_ROWS:
        raise InputError(
            f"A {type(estimator).__name__} is explained against other rows, and needs at least "
            f"{_FEWEST_BACKGROUND_ROWS}. Give more rows, or background=."
        )
    require_threads()
    starts = rows_of(background, some(np.arange(len(background)), _BACKGROUND_ROWS, 0).repeat(2))
    base = ask(estimator, starts).mean(axis=0)
    scale = PROBABILITY if hasattr(estimator, "classes_") else PREDICTION
    shares = Shares(_mean_changes(estimator, frame, starts, len(base)), base, scale)
    if len(background) <= _BACKGROUND_ROWS:
        return shares
    # The mean of so few rows can miss a base rate by ten points.
    return rebased(shares, mean_answer(estimator, background))


def shares_of(estimator: Any, X: Any, background: Any, *, exact: bool) -> Shares:
    """If `exact`, one model's values stay on the scale on which they are so. Otherwise, and in a
    blend, they are carried over to the scale of the predictions."""
    if not (blend := estimator.blend):
        return _sampled(estimator, as_frame(X), as_frame(X if background is None else background))
    table, values, base, base_is_mean = as_table(X), np.zeros(1), np.zeros(1), True
    for share, model in blend:
        own = _of_model(model, table, exact=exact and len(blend) == 1)
        values, base = values + share * own.values, base + share * own.base
        base_is_mean &= own.base_is_mean
    return Shares(values, base, own.scale, base_is_mean)
