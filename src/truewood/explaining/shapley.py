"""SHAP values: each column's part in moving a row's prediction away from the usual one."""

import math
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import logit

from truewood.errors import InputError
from truewood.estimators.answer_bins import sample_of
from truewood.estimators.averaging import TreeModel
from truewood.estimators.base import TreeBased
from truewood.estimators.linear import LinearModel
from truewood.explaining.links import through_link, through_softmax
from truewood.explaining.probes import ask
from truewood.forks import require_threads
from truewood.kernels.records import Floats
from truewood.resampling.data import some
from truewood.tables.frames import as_frame, as_table, rows_of
from truewood.trees.shapley import shapley_values

PREDICTION, PROBABILITY, LOG_ODDS, LOGARITHM = "prediction", "probability", "log odds", "logarithm"

_FEWEST_BACKGROUND_ROWS, _BACKGROUND_ROWS = 10, 32
_CELLS_AT_ONCE = 1 << 22
_LEAST_CHANCE = 1e-15


class Shares(NamedTuple):
    """(rows, columns, width) values, which with the (width,) base add up to answers on a scale.

    The base is the mean answer if `base_is_mean`. Otherwise it may be a weighted mean, or the
    answer for an average row.
    """

    values: Floats
    base: Floats
    scale: str
    base_is_mean: bool = True


def _rebased(shares: Shares, mean: Floats, parts: Floats) -> Shares:
    """Give the same answers with their `mean` as the base. The columns take up the change in
    `parts` that add up to 1, which are (columns,) or (rows, columns)."""
    return Shares(shares.values + parts[..., None] * (shares.base - mean), mean, shares.scale)


def _scores_for(answers: Floats, scale: str) -> Floats:
    """Give scores on a scale from which the link function makes these answers."""
    if scale == LOGARITHM:
        return np.log(np.maximum(answers, np.finfo(float).tiny))
    chances = answers.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
    return np.asarray(logit(chances) if answers.shape[1] == 1 else np.log(chances))


def _as_answers(shares: Shares, model: Any) -> Shares:
    """Carry one model's values over to its probabilities or predictions, and start from their mean
    if the model holds it."""
    bins, means = map(model.fitted.extras.get, ["answer_bins", "mean_contributions"])
    if not shares.base_is_mean and means is not None:
        # A network's values start from an average row, and do not average 0 as a linear model's do.
        shares = shares._replace(values=shares.values - means, base=shares.base + means.sum(axis=0))
    values, base, scale, _ = shares
    if scale in (PROBABILITY, PREDICTION):
        if shares.base_is_mean or bins is None:
            return shares
        return _rebased(shares, bins.mean(axis=0), model.variance_shares)
    background = base[None] if bins is None else _scores_for(bins, scale)
    if len(base) > 1:
        values = through_softmax(values, base, background, model.variance_shares)
    else:
        values = through_link(values, base, background, model.variance_shares, model.linked)
    scale = PROBABILITY if scale == LOG_ODDS else PREDICTION
    return Shares(values, model.linked(background).mean(axis=0), scale, bins is not None)


def unlogged(shares: Shares, estimator: Any) -> Shares:
    """Carry the values of a model of log(1 + target) over to the target's own units."""
    bins = getattr(estimator, "unlogged_answer_bins_", None)
    background = shares.base[None] if bins is None else np.log1p(bins)
    parts = np.sum([share * model.variance_shares for share, model in estimator.blend], axis=0)
    values = through_link(shares.values, shares.base, background, parts, np.expm1)
    return Shares(values, np.expm1(background).mean(axis=0), PREDICTION, bins is not None)


def _of_scores(model: Any, X: Any) -> Shares:
    """One model's values before any link function."""
    schema, outputs, trees, _, extras = model.fitted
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
    # A forest that was grown on partitions, or comes from an older file, shows only its parameter.
    is_weighted = "weighted" in extras or getattr(model, "class_weight", None) is not None
    return Shares(values, model.scored(base, len(trees)), scale, base_is_mean=not is_weighted)


def _of_model(model: Any, X: Any, *, exact: bool) -> Shares:
    """One model's values, with a channel for each class."""
    outputs = model.fitted.outputs
    outputs.require_one()
    shares = _of_scores(model, X)
    # A network's values are exact on no scale, so its predictions always start from their mean.
    if not exact or (shares.scale == PREDICTION and not isinstance(model, TreeBased)):
        shares = _as_answers(shares, model)
    if outputs.widths[0] > outputs.channels:
        values, base, scale, _ = shares
        other = 1 - base if scale == PROBABILITY else -base
        shares = shares._replace(
            values=np.concatenate([-values, values], axis=2), base=np.append(other, base)
        )
    return shares


def _changes(
    estimator: Any, frame: pl.DataFrame, starts: pl.DataFrame, width: int
) -> tuple[Floats, Floats]:
    """Find how much the answer changes when each column takes the row's value: the (rows, columns,
    width) means and the (rows, columns) variances.

    Each of the `starts` becomes the row a column at a time. That makes rows * starts * columns
    mixed rows in all, which are made and predicted a block at a time.
    """
    (rows, columns), both = frame.shape, pl.concat([starts, frame], how="vertical_relaxed")
    turns = np.random.default_rng(0).random((len(starts), columns)).argsort(axis=1)
    turns[1::2] = columns - 1 - turns[::2]
    column_at_turn, shape = turns.argsort(axis=1), (rows, len(starts), columns + 1)
    sums, squares = np.zeros((2, rows * columns, width))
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
        np.add.at(squares, cells, changes[kept] ** 2)
    means = sums.reshape(rows, columns, width) / len(starts)
    variances = squares.reshape(rows, columns, width) / len(starts) - means**2
    return means, variances.clip(0).sum(axis=2)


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
    values, variances = _changes(estimator, frame, starts, len(base))
    shares = Shares(values, base, scale)
    if len(background) <= _BACKGROUND_ROWS:
        return shares
    # The mean of so few rows can miss a base rate by ten points. The columns whose values vary most
    # among them are the likeliest cause.
    variances += ~variances.any(axis=1, keepdims=True)
    mean = ask(estimator, sample_of(background)).mean(axis=0)
    return _rebased(shares, mean, variances / variances.sum(axis=1, keepdims=True))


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
