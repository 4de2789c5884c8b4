"""Fitted trees as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truewood.errors import InputError
from truewood.kernels.records import SET_SPLIT, Floats, Ints, Longs, Nodes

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
