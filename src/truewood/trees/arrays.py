"""Fitted trees as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truewood.errors import InputError
from truewood.kernels.records import NODE, SET_SPLIT, SQUARED, Floats, Harvest, Ints, Longs, Nodes
from truewood.kernels.rollup import add_up_from_leaves
from truewood.kernels.sieve import Sieve
from truewood.trees.sieving import as_sieve

NODES, DESCRIBED, ENTRIES = range(3)
RAGGED = {
    "nodes": NODES,
    "weights": DESCRIBED,
    "sizes": DESCRIBED,
    "losses": DESCRIBED,
    "entry_channels": ENTRIES,
    "entry_values": ENTRIES,
}
"""Each array that holds one tree after another, and the row of `Trees.starts` that divides it."""


@dataclass(frozen=True, eq=False)
class Trees:
    """Any number of trees, back to back. Positions inside a tree count from that tree's start.

    Only leaves are *described* by a weight, a number of rows and a total loss, since inner nodes
    follow from them; `describes_all` is for the losses and constraints under which they do not.
    With several channels, or with `describes_all`, each described node also has a run of
    *entries*: a channel and its value. The last entry of a run has its channel's bits inverted.
    """

    nodes: Nodes
    weights: NDArray[np.floating[Any]]  # float32 where that loses nothing, as for losses
    sizes: Ints
    losses: NDArray[np.floating[Any]]
    entry_channels: Ints
    entry_values: Floats
    starts: Longs  # (3, trees + 1)
    channels: int
    loss: int
    describes_all: bool

    def __len__(self) -> int:
        return int(self.starts.shape[1]) - 1

    def __getitem__(self, trees: slice) -> "Trees":
        """A run of the trees, sharing their memory."""
        first, end, _ = trees.indices(len(self))
        starts = self.starts[:, first : end + 1]
        parts: dict[str, Any] = {
            name: getattr(self, name)[starts[kind, 0] : starts[kind, -1]]
            for name, kind in RAGGED.items()
        }
        return replace(self, **parts, starts=starts - starts[:, :1])

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def has_sets(self) -> bool:
        """Whether any node splits by a set of categories."""
        return bool(self.nodes["test"].max() >= SET_SPLIT)

    @cached_property
    def sieve(self) -> Sieve | None:
        """The trees in the form that predicts many rows fastest, if they are small enough."""
        return as_sieve(self)

    def times(self, factor: float) -> "Trees":
        """The trees, with every prediction multiplied."""
        nodes = self.nodes.copy()
        if self.channels == 1:
            values = nodes["key"].view(np.float64)
            np.multiply(values, factor, out=values, where=nodes["test"] == 0)
        return replace(self, nodes=nodes, entry_values=self.entry_values * factor)

    def leaf_entries(self) -> tuple[Longs, Longs, Floats]:
        """Each number that a leaf predicts: the leaf's position in `nodes`, a channel, a value."""
        is_leaf = self.nodes["test"] == 0
        if self.channels == 1:
            leaves = np.flatnonzero(is_leaf)
            return leaves, np.zeros_like(leaves), self.nodes["key"][leaves].view(np.float64)
        is_last = self.entry_channels < 0
        owners = np.flatnonzero(is_leaf | self.describes_all)[np.cumsum(is_last) - is_last]
        channels = np.maximum(self.entry_channels, ~self.entry_channels).astype(np.int64)
        own = is_leaf[owners]
        return owners[own], channels[own], self.entry_values[own]


def no_trees(channels: int) -> Trees:
    """What a model that is not made of trees has."""
    reals, integers = np.empty(0), np.empty(0, np.int32)
    starts = np.zeros((3, 1), np.int64)
    return Trees(
        np.empty(0, NODE), reals, integers, reals, integers, reals, starts, channels, SQUARED, False
    )


def _restore(*values: Any) -> Trees:
    # joblib hands workers read-only arrays, for which every kernel would compile a second time.
    own: list[Any] = [
        np.require(v, None, ["C", "W", "E"]) if isinstance(v, np.ndarray) else v for v in values
    ]
    return Trees(*own)


def starts_from(counts: NDArray[np.integer[Any]]) -> Longs:
    """`Trees.starts` from each tree's three counts, shaped (3, trees)."""
    starts = np.zeros((3, counts.shape[1] + 1), np.int64)
    np.cumsum(counts, axis=1, out=starts[:, 1:])
    return starts


def join(parts: Sequence[Trees]) -> Trees:
    """The trees of all the parts, in order."""
    if len(parts) == 1:
        return parts[0]
    if len({part.describes_all for part in parts}) > 1:
        raise InputError("Trees grown with and without monotonic constraints cannot be joined.")
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(p, name) for p in parts]) for name in RAGGED
    }
    counts = np.concatenate([np.diff(part.starts) for part in parts], axis=1)
    return replace(parts[0], **arrays, starts=starts_from(counts))


def voting(trees: Trees, choices: NDArray[Any], says: Floats, channels: int) -> Trees:
    """The same splits, with each leaf giving its tree's say to the channel that its node chose."""
    nodes, leaf_counts = trees.nodes.copy(), (np.diff(trees.starts[NODES]) + 1) // 2
    leaves, values = np.flatnonzero(nodes["test"] == 0), np.repeat(says, leaf_counts)
    starts = starts_from(np.array([2 * leaf_counts - 1, leaf_counts, leaf_counts]))
    positions = np.arange(len(leaves)) - np.repeat(starts[ENTRIES, :-1], leaf_counts)
    nodes["key"][leaves] = positions if channels > 1 else values.view(np.uint64)
    unknown = np.zeros(len(leaves), np.int32)
    entries = (~choices[leaves].astype(np.int32), values)
    return Trees(nodes, values, unknown, 0 * values, *entries, starts, channels, SQUARED, False)


def gathered(harvests: Sequence[Harvest], channels: int, loss: int, describes_all: bool) -> Trees:
    """A copy of the trees in some harvests, every one of whose `counts` has been filled."""
    counts = [harvest.counts.reshape(-1, 3) for harvest in harvests]
    filled = list(zip(harvests, (own.sum(axis=0).tolist() for own in counts), strict=True))
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(harvest, name)[: ends[kind]] for harvest, ends in filled])
        for name, kind in RAGGED.items()
    }
    starts = starts_from(np.concatenate(counts).T)
    return Trees(**arrays, starts=starts, channels=channels, loss=loss, describes_all=describes_all)


def as_one(trees: Trees) -> Nodes:
    """The nodes, with children numbered from the first tree's root and not from their own."""
    nodes, starts = trees.nodes.copy(), trees.starts[NODES]
    nodes["child"] += np.repeat(starts[:-1], np.diff(starts)).astype(np.uint32)
    return nodes


def rolled_up(nodes: Nodes, leaves: Longs, numbers: Floats) -> Floats:
    """For each of those nodes, the sum of the numbers that some leaves below it have."""
    totals = np.bincount(leaves, numbers, len(nodes)).astype(np.float64)
    add_up_from_leaves(nodes, totals[:, None])
    return totals
