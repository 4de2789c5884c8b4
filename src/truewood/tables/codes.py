"""Encode a feature matrix as exact rank codes. `kernels.records` defines the terms."""

import itertools
from collections.abc import Iterator

import numpy as np

from truewood.kernels.encode import distinct_levels, write_codes
from truewood.kernels.records import MAX_BINS, SLACK, Columns, Floats
from truewood.tables.matrix import Matrix, dense, kernel_rows
from truewood.threads import each, share, stretches

_CELLS_PER_TASK = 1 << 16
_MOST_ALIGNED_GAPS = 8
_LARGE_GAP = 0.05
"""A gap between neighbouring levels is large if it is this share of the range of the middle 90%."""


def _align_gaps(levels: Floats) -> Floats:
    """Repeat levels so that the code after each large gap starts a bin.

    A bin at the root spans some power of two of codes, and every finer bin divides it. So no bin
    merges a rare cluster, a far tail or the blanks with their neighbours.
    """
    count = len(levels)
    if count <= MAX_BINS:
        return levels
    with np.errstate(over="ignore"):
        gaps = np.diff(levels[1:])
        large = np.flatnonzero(gaps > _LARGE_GAP * (levels[-count // 20] - levels[count // 20]))
    if not len(large):
        return levels
    before_gaps = np.sort(large[np.argsort(-gaps[large], kind="stable")[:_MOST_ALIGNED_GAPS]])
    width = 1 << (count // (MAX_BINS - _MOST_ALIGNED_GAPS)).bit_length()
    runs = np.split(levels[1:], before_gaps + 1)
    padding = [np.full(-len(run) % width, run[-1]) for run in runs[:-1]]
    return np.concatenate(
        [levels[:1], *(p for pair in zip(runs, padding, strict=False) for p in pair), runs[-1]]
    )


def _levels(columns: Matrix) -> list[Floats]:
    """Each column's levels, led by -inf, with +inf last if there are blanks."""
    ascending = np.array(dense(columns).T, order="C")
    ascending.sort()
    count, rows = ascending.shape
    levels, counts = np.empty(count * (rows + 1) + 1), np.empty(count, np.int64)
    distinct_levels(ascending.astype(np.float64, copy=False), levels, counts)
    ends = np.cumsum(counts).tolist()
    levels = levels[: ends[-1]].copy()
    return [_align_gaps(levels[start:end]) for start, end in itertools.pairwise([0, *ends])]


def encode(matrix: Matrix, threads: int) -> Columns:
    """Replace every value by its code. No two different values share one."""
    rows, features = matrix.shape
    by_column = matrix if isinstance(matrix, np.ndarray) else matrix.tocsc()
    groups = stretches(features, _CELLS_PER_TASK // rows, threads)
    levels = [
        one for group in each(lambda g: _levels(by_column[:, g]), groups, threads) for one in group
    ]
    counts = np.array([len(one) - 1 for one in levels])
    starts = np.cumsum(counts + 1) - counts
    all_levels = np.empty(starts[-1] + counts[-1])
    # One at a time, so that the levels of a large table are never held twice.
    for start, count in zip(starts[::-1].tolist(), counts[::-1].tolist(), strict=True):
        all_levels[start - 1 : start + count] = levels.pop()

    has_blanks = all_levels[starts + counts - 1] == np.inf
    twinned = np.flatnonzero(has_blanks & (counts > 2))
    twins = np.full(features, -1, np.int32)
    twins[twinned] = features + np.arange(len(twinned))
    pitch = features + len(twinned)
    columns = Columns(
        codes=np.empty(rows * pitch + SLACK, np.uint16 if counts.max() < 1 << 16 else np.uint32),
        pitch=pitch,
        feature_count=features,
        levels=all_levels,
        level_starts=np.concatenate([starts, starts[twinned] - 1]),
        blank_codes=np.concatenate(
            [np.where(has_blanks, counts - 1, -1), 0 * twinned], dtype=np.int32
        ),
        twins=twins,
        features=np.concatenate([np.arange(features), twinned], dtype=np.int32),
        nominal=np.zeros(pitch, np.int32),
    )

    def write(tasks: Iterator[slice]) -> None:
        wanted, found = np.empty(SLACK), np.empty(SLACK, np.int64)
        for task in tasks:
            write_codes(kernel_rows(matrix, task), task.start, columns, counts, wanted, found)

    share(write, stretches(rows, max(SLACK, _CELLS_PER_TASK // features), threads), threads)
    return columns
