"""SHAP values of trees: the game laid out for its kernel, and rows shared among threads."""

from collections.abc import Iterator

import numpy as np

from truewood.kernels.records import Floats, Nodes
from truewood.kernels.rollup import fill_depths
from truewood.kernels.shapley import BLOCK, Game, Trail, credit_players
from truewood.tables.matrix import Matrix, Positions, dense
from truewood.threads import share, stretches, thread_count
from truewood.trees.arrays import NODES, Trees, as_one, rolled_up

_MOST_POINTS = 32
"""Exact for 64 columns on one path, and beyond that to within rounding."""
_NODES_PER_CALL = 1 << 19
_LEAST_COVER = 1e-300


def _trail(players: int, features: int, depth: int, points: int) -> Trail:
    places, sides, rightwards, earlier_followers = np.zeros((4, depth), np.int64)
    return Trail(
        np.empty(2 * BLOCK * (features + 1), np.uint64),
        np.ones(players),
        np.full(players, -1),
        places,
        sides,
        rightwards,
        np.ones(depth),
        earlier_followers,
        np.ones(depth * points * BLOCK),
        np.zeros(depth * points * BLOCK),
    )


def _play(
    nodes: Nodes, game: Game, depth: int, matrix: Matrix, payouts: Floats, threads: int
) -> None:
    rows, players = payouts.shape
    trees_per_call = _NODES_PER_CALL * len(game.roots) // len(nodes)

    def work(blocks: Iterator[slice]) -> None:
        trail = _trail(players, len(game.players), depth, len(game.points))
        for block in blocks:
            values = np.array(dense(matrix[block]), np.float64, order="C")
            own = np.zeros((players, BLOCK))
            for trees in stretches(len(game.roots), trees_per_call):
                some = game._replace(roots=game.roots[trees])
                credit_players(values.reshape(-1), nodes, some, trail, own.reshape(-1))
            payouts[block] = own[:, : len(values)].T

    share(work, [slice(first, first + BLOCK) for first in range(0, rows, BLOCK)], threads)


def shapley_values(
    trees: Trees, matrix: Matrix, players: Positions, n_jobs: int | None
) -> tuple[Floats, Floats]:
    """For the sum of the trees: (rows, players, channels) values, and each channel's base.

    Features with the same number in `players` are known or unknown together. An unknown feature
    sends a row both ways, in the proportions of the training weight.
    """
    roots, sizes = trees.starts[NODES, :-1], np.diff(trees.starts[NODES])
    nodes, depths = as_one(trees), np.ones(len(trees.nodes), np.int64)
    fill_depths(nodes, depths)
    is_leaf, depth, count = nodes["test"] == 0, int(depths.max()), int(players.max()) + 1
    weights = trees.weights[is_leaf] if trees.describes_all else trees.weights
    covers = rolled_up(nodes, np.flatnonzero(is_leaf), np.fmax(weights.astype(float), _LEAST_COVER))
    chances = covers / np.repeat(covers[roots], sizes)
    points, point_weights = np.polynomial.legendre.leggauss(
        min((min(depth, count) + 1) // 2, _MOST_POINTS)
    )
    leaves, channels, values = trees.leaf_entries()
    payouts = np.zeros((matrix.shape[0], count, trees.channels))
    for channel in np.unique(channels):
        own = channels == channel
        by_node = rolled_up(nodes, leaves[own], np.abs(values[own]))
        by_node[leaves[own]] = values[own]
        live = roots[(by_node[roots] != 0) & ~is_leaf[roots]]
        game = Game(
            live, players.astype(np.int32), covers, by_node, (points + 1) / 2, point_weights / 2
        )
        _play(nodes, game, depth, matrix, payouts[..., channel], thread_count(n_jobs))
    return payouts, np.bincount(channels, chances[leaves] * values, trees.channels).astype(float)
