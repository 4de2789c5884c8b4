"""What trees would predict if some of a row's features came from another row.

Most swaps change nothing in most trees. So a row goes down a tree once, and a swap is followed only
from the first node on that path at which the donor's value goes the other way.
"""

from typing import NamedTuple

import numpy as np

from truewood.kernels.compiling import inlined, kernel
from truewood.kernels.memory import lowest_bit, unchecked
from truewood.kernels.records import SET_SPLIT, Floats, Ints, Keys, Longs, Nodes, widen
from truewood.kernels.traverse import Answers, any_step, deliver, stage

MOST_DONORS = 63
PLACE, ROW, DONOR, GROUP, CELL, FIELDS = range(6)
"""What is kept of each swap that has left its row's path."""
_STEPS = 3


class Swaps(NamedTuple):
    """Each of the first `rows` rows takes each group of features from each of `donors` rows."""

    rows: int
    donors: int
    first_donor: int
    stride: int  # how far the donors move on with each row
    group_count: int
    groups: Ints  # -1, and then each feature's group or -1


class Room(NamedTuple):
    """Working space."""

    block: Keys
    departed: Longs  # per group, a bit for each donor that has left the path
    strays: Ints  # FIELDS numbers for each swap
    moving: Ints
    leaves: Ints  # per row


@inlined
def _group_at(nodes: Nodes, place: int, swaps: Swaps) -> int:
    return widen(swaps.groups[(widen(nodes[np.uint64(place)]["test"]) & SET_SPLIT - 1) >> 1])


@inlined
def _follow_row(
    nodes: Nodes, row: int, layout: tuple[int, int], swaps: Swaps, room: Room, count: int
) -> int:
    """Find a row's leaf, and add the swaps that stray from its path to the `count` known."""
    (pitch, shift), donor, place, first = layout, swaps.first_donor + row * swaps.stride, 0, count
    while nodes[np.uint64(place)]["test"]:
        own = any_step(nodes, place, room.block, row * pitch, shift)
        group = _group_at(nodes, place, swaps)
        if group >= 0:
            others = 0
            for at in range(swaps.donors):
                theirs = any_step(nodes, place, room.block, (donor + at) * pitch, shift)
                others |= (theirs != own) << at
            others &= ~room.departed[group]
            room.departed[group] |= others
            while others:
                at, stray = lowest_bit(others), count * FIELDS
                room.strays[stray + PLACE] = 2 * widen(nodes[np.uint64(place)]["child"]) + 1 - own
                room.strays[stray + ROW], room.strays[stray + DONOR] = row, donor + at
                room.strays[stray + GROUP] = group
                room.strays[stray + CELL] = (row * swaps.group_count + group) * swaps.donors + at
                room.moving[count] = stray
                others, count = others & others - 1, count + 1
        place = own
    for at in range(first, count):
        room.departed[room.strays[at * FIELDS + GROUP]] = 0
    room.leaves[row] = place
    return count


@inlined
def _follow_strays(
    nodes: Nodes, layout: tuple[int, int], swaps: Swaps, room: Room, count: int
) -> None:
    """They take turns at a few steps each, so that their waits for memory overlap."""
    (pitch, shift), strays = layout, room.strays
    while count:
        still = 0
        for at in range(count):
            stray = room.moving[at]
            place, group = widen(strays[stray + PLACE]), strays[stray + GROUP]
            own, gap = strays[stray + ROW], strays[stray + DONOR] - strays[stray + ROW]
            for _ in range(_STEPS):
                source = own + (gap & -widen(_group_at(nodes, place, swaps) == group))
                place = any_step(nodes, place, room.block, source * pitch, shift)
            strays[stray + PLACE], room.moving[still] = place, stray
            still += nodes[np.uint64(place)]["test"] != 0
        count = still


@kernel
def swap(
    values: Floats,
    nodes: Nodes,
    starts: Longs,
    entries: tuple[Ints, Floats],
    skipped: Longs,
    wanted: Swaps,
    space: Room,
    results: tuple[Floats, Floats, Floats],
) -> None:
    """Add the trees' predictions to the first of `results`, (rows x channels). The others are
    (rows x groups x donors x channels): what each swap gains, and loses. `route` explains the
    rest."""
    swaps, room, features = unchecked(wanted), unchecked(space), len(wanted.groups) - 1
    channels, trees = len(results[0]) // swaps.rows, starts.shape[1] - 1
    sums = unchecked(Answers(results[0], space.leaves, channels, trees))
    gains = unchecked(Answers(results[1], space.leaves, channels, trees))
    losses = unchecked(Answers(results[2], space.leaves, channels, trees))
    layout = stage(unchecked(values), len(values) // features, features, room.block)
    for tree in range(trees):
        own, count = nodes[starts[0, tree] : starts[0, tree + 1]], 0
        run = (unchecked(entries[0]), unchecked(entries[1]), starts[2, tree])
        for row in range(swaps.rows):
            if not (len(skipped) and skipped[row] >> tree & 1):
                count = _follow_row(own, row, layout, swaps, room, widen(count))
                deliver(0, own[np.uint64(room.leaves[row])]["key"], run, sums, row, tree)
        _follow_strays(own, layout, swaps, room, count)
        for stray in range(0, count * FIELDS, FIELDS):
            cell, left = widen(room.strays[stray + CELL]), room.leaves[room.strays[stray + ROW]]
            deliver(0, own[np.uint64(room.strays[stray + PLACE])]["key"], run, gains, cell, tree)
            deliver(0, own[np.uint64(left)]["key"], run, losses, cell, tree)
