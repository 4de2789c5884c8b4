"""Predict with fitted trees, a block of rows at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from truewood.kernels.records import SLACK, Floats, Ints, Longs
from truewood.kernels.rollup import fill_depths, fill_paths
from truewood.kernels.sieve import BLOCK, TOGETHER, Sieve, sift
from truewood.kernels.traverse import route
from truewood.tables.matrix import Matrix, dense
from truewood.threads import each, share, stretches, thread_count
from truewood.trees.arrays import NODES, Trees, as_one

_FEWEST_BLOCK_CELLS, _MOST_BLOCK_CELLS = 40_000, 1_000_000
_CELLS_PER_NODE = 32
_FEWEST_BLOCK_ROWS = 128
_ROUTES_WORTH_A_THREAD, _SIFTS_WORTH_A_THREAD = 1 << 14, 1 << 19
_ROWS_WORTH_A_SIEVE, _TREES_WORTH_A_SIEVE = 200, 16
_NO_SUMS = np.empty((0, 1))
_NO_LEAVES = np.empty((0, 1), np.int32)
_NONE_SKIPPED = np.empty(0, np.int64)


def _route_blocks(
    trees: Trees, blocks: Iterable[tuple[Matrix, Floats, Ints, Longs]], longest: int, features: int
) -> None:
    staged, most = np.empty(2 * longest * (features + 1), np.uint64), max(longest, len(trees))
    moving, found = np.empty(2 * most + SLACK, np.int32), np.empty(most, np.int32)
    for rows, sums, leaves, skipped in blocks:
        route(
            np.array(dense(rows), np.float64, order="C").ravel(),
            features,
            trees.nodes,
            trees.starts,
            trees.entry_channels,
            trees.entry_values,
            trees.has_sets,
            skipped,
            staged,
            moving,
            found,
            sums.ravel(),
            leaves.ravel(),
        )


def _route(
    trees: Trees, matrix: Matrix, n_jobs: int | None, sums: Floats, leaves: Ints, skipped: Longs
) -> None:
    (rows, features), count = matrix.shape, len(trees)
    if rows == 1:
        # Planning blocks and threads would take as long as the row itself.
        _route_blocks(trees, [(matrix, sums, leaves, skipped)], 1, features)
        return
    threads = thread_count(n_jobs) if rows * count > _ROUTES_WORTH_A_THREAD else 1
    # A tree is fetched from memory once for each block, so larger trees want larger blocks.
    cells = _CELLS_PER_NODE * len(trees.nodes) // count
    cells = min(max(cells, _FEWEST_BLOCK_CELLS), _MOST_BLOCK_CELLS)
    longest = min(max(_FEWEST_BLOCK_ROWS, cells // features), -(-rows // threads))

    def work(blocks: Iterator[slice]) -> None:
        parts = ((matrix[b], sums[b], leaves[b], skipped[b]) for b in blocks)
        _route_blocks(trees, parts, longest, features)

    share(work, stretches(rows, longest, threads), threads)


def _sift(sieve: Sieve, matrix: Matrix, n_jobs: int | None, sums: Floats) -> None:
    (rows, features), trees = matrix.shape, len(sieve.move_starts)
    threads = thread_count(n_jobs) if rows * trees > _SIFTS_WORTH_A_THREAD else 1
    longest = BLOCK * max(
        1, min(_MOST_BLOCK_CELLS // features, -(-rows // threads), 16 * BLOCK) // BLOCK
    )
    dtype = np.float32 if matrix.dtype == np.float32 else np.float64

    def work(starts: Iterator[int]) -> None:
        bins = np.zeros(2 * BLOCK * len(sieve.features), np.uint8)
        leaves = np.empty(TOGETHER * BLOCK, np.uint8)
        totals = np.zeros(BLOCK * sums.shape[1])
        for start in starts:
            block = slice(start, start + longest)
            values = np.require(dense(matrix[block]), dtype, ["C", "W", "E"]).reshape(-1)
            sift(sieve, values, features, bins, leaves, totals, sums[block].reshape(-1))

    share(work, range(0, rows, longest), threads)


def sum_predictions(
    trees: Trees, matrix: Matrix, n_jobs: int | None, skipped: Longs = _NONE_SKIPPED
) -> Floats:
    """The trees' predictions, added up in order: (rows, channels).

    With `skipped`, for up to 64 trees, a row leaves out each tree whose bit is set in its number.
    """
    sums = np.zeros((matrix.shape[0], trees.channels))
    is_large = len(sums) >= _ROWS_WORTH_A_SIEVE and len(trees) >= _TREES_WORTH_A_SIEVE
    if is_large and not len(skipped) and trees.sieve is not None:
        _sift(trees.sieve, matrix, n_jobs, sums)
    else:
        _route(trees, matrix, n_jobs, sums, _NO_LEAVES, skipped)
    return sums


def find_leaves(trees: Trees, matrix: Matrix, n_jobs: int | None) -> Ints:
    """The leaf that each row reaches in each tree: (rows, trees)."""
    leaves = np.empty((matrix.shape[0], len(trees)), np.int32)
    _route(trees, matrix, n_jobs, _NO_SUMS, leaves, _NONE_SKIPPED)
    return leaves


def find_paths(trees: Trees, matrix: Matrix, n_jobs: int | None) -> Any:
    """A sparse (rows, nodes) matrix with a 1 for each node that a row passes, tree after tree."""
    nodes, leaves = as_one(trees), find_leaves(trees, matrix, n_jobs) + trees.starts[NODES, :-1]
    parents, depths = np.full(len(nodes), -1), np.ones(len(nodes), np.int64)
    inner = np.flatnonzero(nodes["test"])
    parents[nodes["child"][inner]] = parents[nodes["child"][inner] + 1] = inner
    fill_depths(nodes, depths)
    ends = np.cumsum(np.append(0, depths[leaves]))
    visited, threads = np.empty(ends[-1], np.int64), thread_count(n_jobs)
    parts = stretches(leaves.size, _ROUTES_WORTH_A_THREAD)
    each(
        lambda own: fill_paths(parents, leaves.reshape(-1)[own], ends[1:][own], visited),
        parts,
        threads,
    )
    return sparse.csr_matrix(
        (np.ones_like(visited), visited, ends[:: len(trees)]), (len(leaves), len(nodes))
    )
