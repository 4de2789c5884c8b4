"""SHAP values: each column's part in moving a row's prediction away from the usual one."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from truewood.errors import InputError
from truewood.estimators.averaging import TreeModel
from truewood.estimators.base import TreeBased
from truewood.estimators.terms import completed
from truewood.explaining.probes import ask
from truewood.kernels.records import Floats
from truewood.resampling.data import some
from truewood.tables.frames import as_frame, as_table, rows_of
from truewood.threads import stretches
from truewood.trees.shapley import shapley_values

PREDICTION, PROBABILITY, LOG_ODDS, LOGARITHM = "prediction", "probability", "log odds", "logarithm"

_FEWEST_BACKGROUND_ROWS, _BACKGROUND_ROWS = 10, 32
_CELLS_AT_ONCE = 1 << 22
_POINTS, _POINT_WEIGHTS = np.polynomial.legendre.leggauss(12)


class Shares(NamedTuple):
    """(rows, columns, width) values, which with the (width,) base add up to answers on a scale."""

    values: Floats
    base: Floats
    scale: str


def stretched(shares: Shares, link: Callable[[Floats], Floats], scale: str) -> Shares:
    """Through a link that takes each channel alone: every row's values keep their proportions."""
    values, base, _ = shares
    moves = values.sum(axis=1)
    moves = np.where(np.abs(moves) < 1e-7, 1e-7, moves)
    slopes = (link(base + moves) - link(base[None])) / moves
    return Shares(values * slopes[:, None], link(base[None])[0], scale)


def _through_softmax(shares: Shares, softmax: Callable[[Floats], Floats]) -> Shares:
    """Each column's effect on the probabilities, along the straight way from the base."""
    values, base, _ = shares
    moves, effects = values.sum(axis=1), np.zeros(values.shape)
    for point, weight in zip((_POINTS + 1) / 2, _POINT_WEIGHTS / 2, strict=True):
        chances = softmax(base + point * moves)[:, None]
        effects += weight * chances * (values - (values * chances).sum(axis=2, keepdims=True))
    start = softmax(base[None])[0]
    return Shares(completed(effects, softmax(base + moves) - start), start, PROBABILITY)


def _of_model(model: Any, X: Any, *, exact: bool) -> Shares:
    schema, outputs, trees, *_ = model.fitted
    outputs.require_one()
    matrix = schema.features(as_table(X), type(model).__name__)
    if isinstance(model, TreeBased):
        sums, base = shapley_values(trees, matrix, schema.sources, getattr(model, "n_jobs", None))
        values = sums / len(trees) if isinstance(model, TreeModel) else sums
        base = model.scored(base, len(trees))
    else:
        values, base = model.contributions(matrix)
    own_scale = PROBABILITY if outputs.classes else PREDICTION
    is_linked = (outputs.classes or outputs.criterion == "poisson") and not isinstance(
        model, TreeModel
    )
    shares = Shares(
        values, base, (LOG_ODDS if outputs.classes else LOGARITHM) if is_linked else own_scale
    )
    if is_linked and not exact:
        is_softmax = outputs.channels > 1
        shares = (
            _through_softmax(shares, model.linked)
            if is_softmax
            else stretched(shares, model.linked, own_scale)
        )
    if outputs.widths[0] > outputs.channels:
        values, base, scale = shares
        other = (scale == PROBABILITY) - base
        shares = Shares(np.concatenate([-values, values], axis=2), np.append(other, base), scale)
    return shares


def _sampled(estimator: Any, frame: pl.DataFrame, background: pl.DataFrame) -> Shares:
    """Each background row turns into the row explained a column at a time, in an order of its own
    and in the reverse of it."""
    if len(background) < _FEWEST_BACKGROUND_ROWS:
        raise InputError(
            f"A {type(estimator).__name__} is explained against other rows, and needs at least "
            f"{_FEWEST_BACKGROUND_ROWS}. Give more rows, or background=."
        )
    others = rows_of(background, some(np.arange(len(background)), _BACKGROUND_ROWS, 0).repeat(2))
    both, width = pl.concat([others, frame], how="vertical_relaxed"), frame.width
    turns = np.random.default_rng(0).random((len(others), width)).argsort(axis=1)
    turns[1::2] = width - 1 - turns[::2]
    has_turned = turns[:, None] < np.arange(width + 1)[:, None]  # (others, steps, columns)
    walkers, values = np.arange(len(others))[:, None], []
    for block in stretches(len(frame), _CELLS_AT_ONCE // has_turned.size):
        own = len(others) + np.arange(len(frame))[block, None, None, None]
        sources = np.where(has_turned, own, walkers[..., None]).reshape(-1, width)
        mixed = pl.DataFrame([c.gather(rows) for c, rows in zip(both, sources.T, strict=True)])
        steps = np.diff(ask(estimator, mixed).reshape(len(own), len(others), width + 1, -1), axis=2)
        values.append(steps[:, walkers, turns].mean(axis=1))
    scale = PROBABILITY if hasattr(estimator, "classes_") else PREDICTION
    return Shares(np.vstack(values), ask(estimator, others).mean(axis=0), scale)


def shares_of(estimator: Any, X: Any, background: Any, *, exact: bool) -> Shares:
    """If `exact`, one model's values stay on the scale on which they are so. Otherwise, and in a
    blend, they are carried over to the scale of the predictions."""
    if not (blend := estimator.blend):
        return _sampled(estimator, as_frame(X), as_frame(X if background is None else background))
    table, values, base = as_table(X), np.zeros(1), np.zeros(1)
    for share, model in blend:
        own = _of_model(model, table, exact=exact and len(blend) == 1)
        values, base = values + share * own.values, base + share * own.base
    return Shares(values, base, own.scale)
