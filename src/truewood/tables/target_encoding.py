"""How the target differs between categories: the statistics by which they are ranked."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from truewood.kernels.records import Floats
from truewood.tables.matrix import Positions

FOLDS = 5
TRUSTED_ROWS = 10
_SIGNIFICANT_DEVIATIONS = 3
_DECIMALS = 9
"""Means are rounded, so that the target's scale cannot decide which of two equal ones is larger."""
_FEW_CHANNELS = 32
_MOST_EXACT_CHANNELS, _MOST_EXACT_CELLS = 256, 1 << 21
_SUBSPACE_WIDTH, _SUBSPACE_ITERATIONS = 8, 16


class Guide(NamedTuple):
    """What categories are ordered by."""

    targets: Floats  # (planes, rows)
    classes: int  # if not 0, the one plane holds class numbers
    weights: Floats
    folds: Positions | None  # None for a single tree, which must see its rows as `predict` does


def _target_sums(codes: Positions, count: int, guide: Guide, *, as_sparse: bool) -> Any:
    """Sum the weighted target into (categories, channels). Only classes can be sparse."""
    if not guide.classes:
        planes = [np.bincount(codes, guide.weights * plane, count) for plane in guide.targets]
        return np.stack(planes, axis=1)
    labels = guide.targets[0].astype(np.intp)
    if as_sparse:
        return sparse.csr_array((guide.weights, (codes, labels)), (count, guide.classes))
    cells = codes * guide.classes + labels
    return np.bincount(cells, guide.weights, count * guide.classes).reshape(count, -1)


def _exact_axes(sums: Floats, sizes: Floats) -> Floats:
    """Find the principal axes of the categories' means, the strongest first."""
    gaps = (sums - sizes * sums.sum(axis=0) / sizes.sum()) / np.sqrt(sizes)
    return np.linalg.eigh(gaps.T @ gaps)[1].T[::-1]


def _approximate_axes(sums: Any, sizes: Floats) -> Floats:
    """Find the first few of `_exact_axes` by subspace iteration, in time that follows the entries
    of `sums`. The start and the number of steps are fixed, so the result is too."""
    overall = sums.sum(axis=0) / sizes.sum()

    def times_covariance(basis: Floats) -> Floats:
        """Multiply by the covariance between categories, without forming it."""
        gaps = sums @ basis / sizes - overall @ basis
        return sums.T @ gaps - np.outer(overall, (sizes * gaps).sum(axis=0))

    basis = np.random.default_rng(0).normal(size=(sums.shape[1], _SUBSPACE_WIDTH))
    for _ in range(_SUBSPACE_ITERATIONS):
        basis = np.linalg.qr(times_covariance(basis))[0]
    rotation = np.linalg.eigh(basis.T @ times_covariance(basis))[1]
    return (basis @ rotation).T[::-1]


def target_scores(codes: Positions, count: int, guide: Guide, most: int) -> list[Floats]:
    """Give each row's target as standardised numbers.

    Several classes or outputs are projected on the directions in which the categories' means differ
    most (Coppersmith, Hong and Hosking, 1999).

    Parameters
    ----------
    codes : ndarray of shape (n_rows,)
        Each row's category, from 0 to `count` - 1. Every category has a row.
    count : int
        The number of categories.
    guide : Guide
        The target and the weights.
    most : int
        The most directions to give.

    Returns
    -------
    list of ndarray of shape (n_rows,)
        One for each direction, with a weighted mean of 0 and no value beyond 1.
    """
    weights, scores = guide.weights, list(guide.targets)
    if guide.classes or len(scores) > 1:
        channels = guide.classes or len(scores)
        is_small = channels <= _MOST_EXACT_CHANNELS and count * channels <= _MOST_EXACT_CELLS
        is_exact = channels <= _FEW_CHANNELS or is_small
        sums = _target_sums(codes, count, guide, as_sparse=not is_exact)
        sizes = np.bincount(codes, weights, count).astype(np.float64)[:, None]
        axes = _exact_axes(sums, sizes) if is_exact else _approximate_axes(sums, sizes)
        axes = axes[: min(most, channels - 1 if guide.classes else channels)]
        axes *= np.sign([[axis[np.abs(axis).round(6).argmax()]] for axis in axes])
        if guide.classes:
            scores = list(axes[:, guide.targets[0].astype(np.intp)])
        else:
            scores = [axis @ guide.targets for axis in axes]
    centred = [score - score[0] - np.average(score - score[0], weights=weights) for score in scores]
    return [score / (np.abs(score).max() or 1) for score in centred]


def variance_analysis(codes: Positions, score: Floats, guide: Guide) -> tuple[float, float]:
    """Compare the differences between categories with those within them.

    Returns
    -------
    noise : float
        The share of the differences between categories that is noise.
    prior_weight : float
        The weight of rows that the overall mean is worth in estimating a category's. It is infinite
        if chance explains the differences.
    """
    weights = guide.weights
    sizes, sums = np.bincount(codes, weights), np.bincount(codes, weights * score)
    rows, spare_rows = sizes.sum(), len(codes) - len(sizes)
    explained = (sums**2 / sizes).sum()
    if spare_rows < TRUSTED_ROWS or len(sizes) < 2 or explained == 0:
        return 1.0, np.inf
    # Not a dot product, which would leave BLAS threads spinning while the trees are grown.
    within = max((weights * score**2).sum() - explained, 0) / spare_rows
    # Choosing the best of several directions finds more in noise, as its largest eigenvalue does.
    directions = guide.classes - 1 if guide.classes else len(guide.targets)
    freedom = (np.sqrt(len(sizes) - 1) + np.sqrt(directions) - 1) ** 2
    excess = explained - freedom * within
    if excess <= _SIGNIFICANT_DEVIATIONS * np.sqrt(2 * freedom) * within:
        return 1.0, np.inf
    return freedom * within / explained, within * (rows - (sizes**2).sum() / rows) / excess


def follows_order(codes: Positions, count: int, guide: Guide) -> bool:
    """Tell whether the target has a trend over the codes, or is alike in neighbouring ones, by more
    than chance explains."""
    score = target_scores(codes, count, guide, 1)[0]
    # On this scale a small category is no noisier than a large one.
    effects = np.bincount(codes, guide.weights * score) / np.sqrt(np.bincount(codes, guide.weights))
    effects -= effects.mean()
    total = (effects**2).sum()
    if total == 0:
        return False
    places = np.arange(count) - (count - 1) / 2
    trend = abs((places * effects).sum()) / np.sqrt(total * (places**2).sum())
    autocorrelation = 1 - (np.diff(effects) ** 2).sum() / (2 * total)
    return bool(max(trend, autocorrelation) * np.sqrt(count) > _SIGNIFICANT_DEVIATIONS)


def shrunk_means(sums: NDArray[Any], sizes: NDArray[Any], prior_weight: float) -> NDArray[Any]:
    """Give means that are shrunk towards 0, as if by `prior_weight` more rows."""
    means = np.divide(sums, sizes + prior_weight, out=np.zeros(sums.shape), where=sizes > 0)
    return np.round(means, _DECIMALS)


def out_of_fold_means(codes: Positions, score: Floats, guide: Guide, prior_weight: float) -> Floats:
    """Give each row its category's shrunk mean over the other folds."""
    assert guide.folds is not None
    cells, shape = codes * FOLDS + guide.folds, (codes.max() + 1, FOLDS)
    sums, sizes = (
        np.bincount(cells, terms, shape[0] * FOLDS).reshape(shape) @ (1 - np.eye(FOLDS))
        for terms in (guide.weights * score, guide.weights)
    )
    return shrunk_means(sums, sizes, prior_weight).reshape(-1)[cells]
