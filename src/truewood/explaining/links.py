"""SHAP values of scores, carried through a link function to probabilities or predictions.

The aim is the interventional Shapley values against the training rows, whose base is the mean
prediction. They are approximated by expected gradients: the row is reached in a straight line from
each of some background scores, and each column is credited with its own part of the way. A
background score's distance from the base is divided among the columns by their shares of the
variance. With one column that matters, the result is exact.

Throughout, `values` are (rows, columns, channels), `base` is (channels,), `background` is (bins,
channels), and `shares` has a number for each column, which add up to 1.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from truewood.estimators.terms import completed
from truewood.kernels.records import Floats
from truewood.threads import stretches

_CELLS_AT_ONCE = 1 << 20
_SHORTEST_WAY = 1e-7
_POINTS, _POINT_WEIGHTS = np.polynomial.legendre.leggauss(8)


def through_link(
    values: Floats,
    base: Floats,
    background: Floats,
    shares: Floats,
    link: Callable[[Floats], Floats],
) -> Floats:
    """Carry values through a function that takes each channel alone."""
    scores = base + values.sum(axis=1)
    slope, offset = np.zeros(scores.shape), np.zeros(scores.shape)
    for start in background:
        ways = np.where(np.abs(scores - start) < _SHORTEST_WAY, _SHORTEST_WAY, scores - start)
        slopes = (link(start + ways) - link(start[None])) / ways
        slope += slopes
        offset += slopes * (start - base)
    return (values * slope[:, None] - shares[:, None] * offset[:, None]) / len(background)


def _softmax_block(values: Floats, base: Floats, background: Floats, shares: Floats) -> Floats:
    """Do `through_softmax` for as many rows as memory allows."""
    scores, offsets = base + values.sum(axis=1), background - base
    effects, ways = np.zeros(values.shape), scores[:, None] - background
    for point, weight in zip((_POINTS + 1) / 2, _POINT_WEIGHTS / 2 / len(background), strict=True):
        # The slope of the softmax at chances p is diag(p) - p p', here summed over the background.
        chances = softmax(background + point * ways, axis=2)
        own = (
            values * chances.sum(axis=1, keepdims=True) - values @ chances.swapaxes(1, 2) @ chances
        )
        offset = chances * (offsets - (chances * offsets).sum(axis=2, keepdims=True))
        effects += weight * (own - shares[:, None] * offset.sum(axis=1, keepdims=True))
    return completed(effects, softmax(scores, axis=1) - softmax(background, axis=1).mean(axis=0))


def through_softmax(values: Floats, base: Floats, background: Floats, shares: Floats) -> Floats:
    """Carry values through the softmax, by which each class's score moves every probability."""
    rows, columns, channels = values.shape
    effects = np.empty(values.shape)
    for block in stretches(
        rows, max(1, _CELLS_AT_ONCE // (len(background) * (columns + channels)))
    ):
        effects[block] = _softmax_block(values[block], base, background, shares)
    return effects
