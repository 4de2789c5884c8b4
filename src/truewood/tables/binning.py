"""Encode a feature matrix as bins of one byte. `kernels.bins` defines the terms."""

from collections.abc import Iterator

import numpy as np

from truewood.kernels.bins import bin_column, choose_edges
from truewood.kernels.boosting.records import WORD, Bins
from truewood.kernels.records import MAX_BINS, SLACK
from truewood.tables.matrix import Matrix, dense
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
    by_column = np.zeros((features, -(-everyone // WORD) * WORD), np.uint8)
    edges, counts = np.empty((features, MAX_BINS)), np.empty(features, np.int32)
    groups = stretches(features, min(_CELLS_PER_TASK // everyone, -(-features // threads)), threads)
    widest = max(group.stop - group.start for group in groups)

    def work(tasks: Iterator[slice]) -> None:
        values, ends = np.empty((widest, everyone)), np.empty(rows, np.int32)
        for group in tasks:
            start = 0
            for part in parts:
                _transpose(dense(part[:, group]), values[:, start:])
                start += part.shape[0]
            for feature, column in zip(range(group.start, group.stop), values, strict=False):
                counts[feature] = choose_edges(np.sort(column[:rows]), most, ends, edges[feature])
                bin_column(column, edges[feature], by_column[feature])

    share(work, groups, threads)
    # A feature with one level may still be split from its blanks.
    varies = counts > 2
    varies[~varies] = np.ptp(by_column[~varies, :rows], axis=1) > 0
    slots = np.flatnonzero(varies).astype(np.int32)
    # Rows a power of two apart would compete for the same few cache sets.
    pitch = len(slots) + WORD * (len(slots) % (2 * WORD) == 0)
    by_row = np.empty(rows * pitch + SLACK, np.uint8)

    def copy(block: slice) -> None:
        by_row[:-SLACK].reshape(rows, pitch)[block, : len(slots)] = by_column[slots, block].T

    each(copy, stretches(rows, max(WORD, 4 * _CELLS_PER_COPY // features), threads), threads)
    return Bins(
        slots, by_row, pitch, by_column.reshape(-1), by_column.shape[1], counts, edges.reshape(-1)
    )


def _transpose(source: np.ndarray, target: np.ndarray) -> None:
    """In blocks, so that each is read from memory once and not once for every column."""
    for block in stretches(len(source), max(WORD, _CELLS_PER_COPY // source.shape[1] // 8)):
        target[: source.shape[1], block] = source[block].T
