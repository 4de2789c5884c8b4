"""Predict each training row with the trees that did not draw it."""

import numpy as np
from numpy.typing import NDArray

from truewood.kernels.records import Floats, Sampling, Seeds
from truewood.kernels.sampling import count_draws
from truewood.tables.matrix import Matrix
from truewood.threads import each, stretches, thread_count
from truewood.trees.arrays import Trees
from truewood.trees.predictor import sum_predictions

_TREES_AT_ONCE = 63


def out_of_bag_means(
    trees: Trees, seeds: Seeds, sampling: Sampling, matrix: Matrix, n_jobs: int | None
) -> Floats:
    """(rows, channels), with NaN for a row that every tree drew. The draws are made again from the
    seeds, so that no tree has to keep them."""
    rows = matrix.shape[0]
    sums, voters = np.zeros((rows, trees.channels)), np.zeros(rows, np.int64)

    def is_drawn(seed: np.uint64) -> NDArray[np.bool_]:
        counts = np.empty(sampling.unit_count, np.int32)
        count_draws(sampling, np.array([seed]), counts)
        return counts > 0

    for batch in stretches(len(trees), _TREES_AT_ONCE):
        drawn = np.zeros(sampling.unit_count, np.int64)
        for bit, flags in enumerate(each(is_drawn, seeds[batch], thread_count(n_jobs))):
            drawn |= np.left_shift(flags, bit, dtype=np.int64)
        drawn = drawn[sampling.units] if len(sampling.units) else drawn
        sums += sum_predictions(trees[batch], matrix, n_jobs, drawn)
        voters += batch.stop - batch.start - np.bitwise_count(drawn)
    return sums / np.where(voters, voters, np.nan)[:, None]
