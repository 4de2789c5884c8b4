"""Exact SHAP values of trees, for a block of rows at once.

On the way to a leaf of value v, let z be the share of training weight that follows a player's
splits, and o be 1 if the row follows them all, or else 0. With f(t) = z + t (o - z), the leaf gives

    player i:  v ∫ (o_i - z_i) / f_i(t) · Π f_j(t) dt,  for t from 0 to 1.

The integrand is a polynomial, so a few Gauss-Legendre points give it exactly. The products are
carried down the tree, and their sums over leaves back up, so each edge is met once. An edge is
credited with its own quotient less that of its player's edge above it (Yu and others, 2022).
"""

from typing import NamedTuple

from truewood.kernels.compiling import inlined, kernel
from truewood.kernels.memory import unchecked
from truewood.kernels.records import SET_SPLIT, Floats, Ints, Keys, Longs, Nodes, widen
from truewood.kernels.traverse import any_step, stage
from truewood.kernels.vectors import LANES, bit_flags, load, splat, store, where

BLOCK = 64
"""Rows at once: a bit for each in an int64."""


class Game(NamedTuple):
    """Trees whose nodes are numbered as one, and what they are asked."""

    roots: Longs
    players: Ints  # per feature
    covers: Floats  # per node, its training weight
    values: Floats  # per node: a leaf's value, or else any number but 0 if a leaf below has one
    points: Floats
    point_weights: Floats


class Trail(NamedTuple):
    """Working space. `shares` and `followers` are each player's z and its bits of o."""

    block: Keys
    shares: Floats
    followers: Longs
    places: Longs  # from here on, per depth
    sides: Longs
    rightwards: Longs
    earlier_shares: Floats
    earlier_followers: Longs
    products: Floats  # per depth, point and row
    totals: Floats


@inlined
def _player_at(nodes: Nodes, place: int, game: Game) -> int:
    return widen(game.players[((widen(nodes[place]["test"]) & SET_SPLIT - 1) >> 1) - 1])


@inlined
def _carry_down(game: Game, trail: Trail, depth: int, player: int, size: tuple[int, int]) -> None:
    (rows, points), share, earlier = size, trail.shares[player], trail.earlier_shares[depth]
    followers, before = trail.followers[player], trail.earlier_followers[depth]
    if_gone = share / earlier if earlier > 0 else 0.0
    for point in range(points):
        t, at = game.points[point], (depth * points + point) * BLOCK
        undone = 1 / (earlier + t * (1 - earlier))
        if_following, if_leaving = (share + t * (1 - share)) * undone, share * (1 - t) * undone
        for row in range(0, rows, LANES):
            factors = where(bit_flags(before >> row), splat(if_leaving, LANES), if_gone)
            factors = where(bit_flags(followers >> row), if_following, factors)
            below = at + points * BLOCK + row
            store(trail.products, below, load(trail.products, at + row, LANES) * factors)
            store(trail.totals, below, splat(0.0, LANES))


@inlined
def _carry_up(
    game: Game, trail: Trail, depth: int, player: int, size: tuple[int, int], payouts: Floats
) -> None:
    (rows, points), share, earlier = size, trail.shares[player], trail.earlier_shares[depth]
    followers, before = trail.followers[player], trail.earlier_followers[depth]
    child = trail.places[depth + 1]
    sums = trail.products if trail.sides[depth + 1] < 0 else trail.totals
    scale = game.values[child] if trail.sides[depth + 1] < 0 else 1.0
    for point in range(points):
        t, at = game.points[point], (depth * points + point) * BLOCK
        weight, above = game.point_weights[point], (1 - earlier) / (earlier + t * (1 - earlier))
        if_following = weight * ((1 - share) / (share + t * (1 - share)) - above)
        if_leaving = weight * (-1 / (1 - t) - above)
        for row in range(0, rows, LANES):
            factors = where(bit_flags(before >> row), splat(if_leaving, LANES), 0.0)
            factors = where(bit_flags(followers >> row), if_following, factors)
            below, own = load(sums, at + points * BLOCK + row, LANES) * scale, player * BLOCK + row
            store(trail.totals, at + row, load(trail.totals, at + row, LANES) + below)
            store(payouts, own, load(payouts, own, LANES) + below * factors)


@kernel
def credit_players(
    values: Floats, nodes: Nodes, given: Game, space: Trail, results: Floats
) -> None:
    """Add the SHAP values of up to BLOCK rows to `results`, (players x BLOCK). The trail's shares
    and its first products start as 1, and its followers with every bit set."""
    game, trail, payouts = unchecked(given), unchecked(space), unchecked(results)
    rows = len(values) // len(given.players)
    size = rows, len(given.points)
    pitch, shift = stage(unchecked(values), rows, len(given.players), trail.block)
    for root in given.roots:
        depth, trail.places[0], trail.sides[0] = 0, root, 0
        while depth or trail.sides[0] < 2:
            place, side = trail.places[depth], trail.sides[depth]
            if not 0 <= side < 2:
                depth -= 1
                player = _player_at(nodes, trail.places[depth], game)
                _carry_up(game, trail, depth, player, size, payouts)
                trail.shares[player] = trail.earlier_shares[depth]
                trail.followers[player] = trail.earlier_followers[depth]
                continue
            left, trail.sides[depth] = widen(nodes[place]["child"]), side + 1
            if side == 0:
                rightwards = 0
                for row in range(rows):
                    rightwards |= (
                        any_step(nodes, place, trail.block, row * pitch, shift) - left << row
                    )
                trail.rightwards[depth] = rightwards
            if game.values[left + side]:
                player, cover = _player_at(nodes, place, game), game.covers[place]
                trail.earlier_shares[depth] = trail.shares[player]
                trail.earlier_followers[depth] = trail.followers[player]
                trail.shares[player] *= game.covers[left + side] / cover
                trail.followers[player] &= trail.rightwards[depth] ^ side - 1
                _carry_down(game, trail, depth, player, size)
                depth += 1
                trail.places[depth] = left + side
                trail.sides[depth] = 0 if nodes[left + side]["test"] else -1
