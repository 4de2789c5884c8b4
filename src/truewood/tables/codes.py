"""Encode a feature matrix as exact rank codes. `kernels.records` defines the terms."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from truewood.kernels.encode import assign_codes, read_in_order, tag_with_rows
from truewood.kernels.records import SLACK, Columns, Longs
from truewood.tables.matrix import Matrix, dense, narrowed
from truewood.threads import each, share, stretches

_CELLS_PER_TASK = 1 << 15
_ROWS_PER_COPY = 1 << 13
_SHORT_CODES = 1 << 16


class _Ranked(NamedTuple):
    """Some neighbouring features."""

    codes: NDArray[Any]  # (features, rows)
    levels: NDArray[Any]
    counts: Longs


def _rank(by_column: Matrix, groups: list[slice], threads: int) -> list[_Ranked]:
    rows, ranked = by_column.shape[0], {}
    cells = rows * max(group.stop - group.start for group in groups)

    def work(tasks: Iterator[slice]) -> None:
        # Skipped codes add less than a tenth to a column's levels.
        space = (np.empty(cells), np.empty(cells, np.uint64), np.empty(cells))
        levels = np.empty(2 * cells + SLACK)
        for group in tasks:
            counts = np.empty(group.stop - group.start, np.int64)
            values, order, ascending = (array[: rows * len(counts)] for array in space)
            values.reshape(-1, rows)[:] = dense(by_column[:, group]).T
            tag_with_rows(values, rows, order)
            order.reshape(-1, rows).sort()
            if not read_in_order(values, rows, order, ascending):
                # Nearly in order already, which is the best case of NumPy's stable sort.
                moves = ascending.reshape(-1, rows).argsort(kind="stable")
                order, ascending = (
                    np.take_along_axis(a.reshape(-1, rows), moves, 1).reshape(-1)
                    for a in (order, ascending)
                )
            codes = values.view(np.int32)[: len(values)]
            assign_codes(ascending, rows, order, codes, levels, counts)
            narrow = codes.astype(np.min_scalar_type(counts.max())).reshape(-1, rows)
            ranked[group.start] = _Ranked(narrow, narrowed(levels[: (counts + 1).sum()]), counts)

    share(work, groups, threads)
    return [ranked[group.start] for group in groups]


def _joined_levels(ranked: list[_Ranked], *, large: bool) -> NDArray[Any]:
    """All the levels, taken out of `ranked` one group at a time so that none is held twice."""
    # Only a large table saves enough by float32 to be worth compiling the grower again.
    dtype = np.result_type(*{group.levels.dtype for group in ranked}) if large else np.float64
    levels = np.empty(end := sum(len(group.levels) for group in ranked), dtype)
    while ranked:
        own = ranked.pop().levels
        levels[end - len(own) : end] = own
        end -= len(own)
    return levels


def encode(matrix: Matrix, threads: int) -> Columns:
    """Replace every value by its code. No two different values share one."""
    rows, features = matrix.shape
    groups = stretches(features, _CELLS_PER_TASK // rows, threads)
    ranked = _rank(matrix if isinstance(matrix, np.ndarray) else matrix.tocsc(), groups, threads)
    counts = np.concatenate([group.counts for group in ranked])
    starts = np.cumsum(counts + 1) - counts
    has_blanks = (
        np.concatenate([group.levels[np.cumsum(group.counts + 1) - 1] for group in ranked])
        == np.inf
    )
    twinned = np.flatnonzero(has_blanks & (counts > 2))
    twins = np.full(features, -1, np.int32)
    twins[twinned] = features + np.arange(len(twinned))

    pitch, large = features + len(twinned), bool(counts.max() >= _SHORT_CODES)
    codes = np.empty(rows * pitch + SLACK, np.uint32 if large else np.uint16)
    by_row, twin_counts = codes[:-SLACK].reshape(rows, pitch), counts[twinned].astype(codes.dtype)

    def transpose(block: slice) -> None:
        for columns, group in zip(groups, ranked, strict=True):
            by_row[block, columns] = group.codes[:, block].T
        following = by_row[block, twinned] + 1
        by_row[block, features:] = following * (following != twin_counts)

    each(transpose, stretches(rows, _ROWS_PER_COPY, threads), threads)
    return Columns(
        codes=codes,
        pitch=pitch,
        feature_count=features,
        levels=_joined_levels(ranked, large=large),
        level_starts=np.concatenate([starts, starts[twinned] - 1]),
        blank_codes=np.concatenate(
            [np.where(has_blanks, counts - 1, -1), 0 * twinned], dtype=np.int32
        ),
        twins=twins,
        features=np.concatenate([np.arange(features), twinned], dtype=np.int32),
        nominal=np.zeros(pitch, np.int32),
    )
