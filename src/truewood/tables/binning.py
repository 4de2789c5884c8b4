"""Encode a feature matrix as bins of one byte. `kernels.bins` defines the terms."""

from collections.abc import Iterator

import numpy as np

from truewood.kernels.bins import bin_column, choose_edges
from truewood.kernels.boosting.records import WORD, Bins
from truewood.kernels.records import MAX_BINS, SLACK
from truewood.tables.matrix import Matrix, aligned_zeros, dense
from truewood.threads import each, share, stretches

_CELLS_PER_TASK = 1 << 21
_CELLS_PER_COPY = 1 << 16
_CELLS_WORTH_A_THREAD = 1 << 15


def encode_bins(matrices: list[Matrix], most: int, threads: int) -> Bins:
    """Give each feature up to `most` bins. The matrices' rows follow one another, and only those
    of the first have a say in the edges."""
    rows, features = matrices[0].shape
    parts = [m if isinstance(m, np.ndarray) else m.tocsc() for m in matrices]
    everyone = sum(part.shape[0] for part in parts)
    threads = threads if everyone * features > _CELLS_WORTH_A_THREAD else 1
    by_column = aligned_zeros(features * -(-everyone // WORD) * WORD, np.uint8)[:-SLACK].reshape(
        features, -1
    )
    edges, counts = np.empty((features, MAX_BINS)), np.empty(features, np.int32)
    groups = stretches(features, min(_CELLS_PER_TASK // everyone, -(-features // threads)), threads)
    widest = max(group.stop - group.start for group in groups)

    # Made here, because what a helper thread frees is not there for this one to use again.
    spaces = [(np.empty((widest + 1, everyone)), np.empty(rows, np.int32)) for _ in range(threads)]

    def work(tasks: Iterator[slice]) -> None:
        values, ends = spaces.pop()
        ascending = values[-1, :rows]
        for group in tasks:
            start = 0
            for part in parts:
                _transpose(dense(part[:, group]), values[:, start:])
                start += part.shape[0]
            for feature, column in zip(range(group.start, group.stop), values, strict=False):
                ascending[:] = column[:rows]
                ascending.sort()
                counts[feature] = choose_edges(ascending, most, ends, edges[feature])
                bin_column(column, edges[feature], by_column[feature])

    share(work, groups, threads)
    # A feature with one level may still be split from its blanks.
    varies = counts > 2
    varies[~varies] = np.ptp(by_column[~varies, :rows], axis=1) > 0
    slots = np.flatnonzero(varies).astype(np.int32)
    pitch = _row_pitch(len(slots))
    by_row = aligned_zeros(rows * pitch, np.uint8)

    def copy(block: slice) -> None:
        by_row[:-SLACK].reshape(rows, pitch)[block, : len(slots)] = by_column[slots, block].T

    each(copy, stretches(rows, max(WORD, 4 * _CELLS_PER_COPY // features), threads), threads)
    return Bins(
        slots, by_row, pitch, by_column.reshape(-1), by_column.shape[1], counts, edges.reshape(-1)
    )


def _row_pitch(slots: int) -> int:
    """Short rows are padded a little so that none straddles two cache lines; long ones, so that
    they do not all compete for the same few cache sets."""
    rounded = 1 << (slots - 1).bit_length()
    if slots <= WORD:
        return rounded if 4 * rounded <= 5 * slots else slots
    return slots + WORD * (slots % (2 * WORD) == 0)


def _transpose(source: np.ndarray, target: np.ndarray) -> None:
    """In blocks, so that each is read from memory once and not once for every column."""
    for block in stretches(len(source), max(WORD, _CELLS_PER_COPY // source.shape[1] // 8)):
        target[: source.shape[1], block] = source[block].T
