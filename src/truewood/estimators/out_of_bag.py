"""Predict each training row with the trees that did not draw it."""

import zlib
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from truewood.kernels.records import Floats, Ints, Longs, Sampling, Seeds
from truewood.kernels.sampling import count_draws
from truewood.tables.matrix import Matrix
from truewood.threads import each, stretches, thread_count
from truewood.trees.arrays import Trees
from truewood.trees.predictor import sum_predictions

_TREES_AT_ONCE = 63

Bags: TypeAlias = list[tuple[slice, Longs]]
"""For each run of trees, a number for each row with a bit set for each tree that drew it."""


def bagging_of(sampling: Sampling) -> Floats:
    """A checksum of all that decides the bags, but for the seeds."""
    units = zlib.crc32(sampling.units.tobytes(), sampling.draws)
    return np.array(float(zlib.crc32(sampling.chances.astype(np.float32).tobytes(), units)))


def rows_drawn(rows: float, draws: float, seed: np.uint64) -> Ints:
    """One tree's even draws from some rows."""
    none, counts = np.empty(0, np.int32), np.empty(int(rows), np.int32)
    sampling = Sampling(
        draws=int(draws),
        unit_count=len(counts),
        **dict.fromkeys(["order", "units", "shortcuts", "classes", "class_outputs"], none),
        chances=np.empty(0),
        weights=np.empty(0),
    )
    count_draws(sampling, np.array([seed]), counts)
    return np.arange(len(counts), dtype=np.int32).repeat(counts)


def bags_of(seeds: Seeds, sampling: Sampling, n_jobs: int | None) -> Bags:
    """The draws are made again from the seeds, so that no tree has to keep them."""

    def is_drawn(seed: np.uint64) -> NDArray[np.bool_]:
        counts = np.empty(sampling.unit_count, np.int32)
        count_draws(sampling, np.array([seed]), counts)
        return counts > 0

    bags = []
    for batch in stretches(len(seeds), _TREES_AT_ONCE):
        drawn = np.zeros(sampling.unit_count, np.int64)
        for bit, flags in enumerate(each(is_drawn, seeds[batch], thread_count(n_jobs))):
            drawn |= np.left_shift(flags, bit, dtype=np.int64)
        bags.append((batch, drawn[sampling.units] if len(sampling.units) else drawn))
    return bags


def voters_of(bags: Bags) -> Floats:
    """How many trees did not draw each row, or NaN for none."""
    drawing = np.sum([np.bitwise_count(drawn) for _, drawn in bags], axis=0, dtype=np.int64)
    return np.where(drawing < bags[-1][0].stop, bags[-1][0].stop - drawing, np.nan)


def out_of_bag_means(trees: Trees, bags: Bags, matrix: Matrix, n_jobs: int | None) -> Floats:
    """(rows, channels), with NaN for a row that every tree drew."""
    sums = sum(sum_predictions(trees[batch], matrix, n_jobs, drawn) for batch, drawn in bags)
    return sums / voters_of(bags)[:, None]
