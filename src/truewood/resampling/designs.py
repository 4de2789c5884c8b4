"""Designs: the splits on which every model of a comparison is trained and tested."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

from truewood.errors import InputError
from truewood.resampling.units import renumber, time_blocks
from truewood.tables.matrix import Positions

FOLDS = 5
_MOST_REPEATS = 5
_ROWS_FOR_ONE_REPEAT = 20_000
_TIME_BLOCKS = 10
_HOLDOUT_PARTS = 20


class Split(NamedTuple):
    """Row positions."""

    train: Positions
    test: Positions


@dataclass(frozen=True, eq=False)
class Design:
    """`parts`, for a design of one split, numbers roughly independent parts of its test rows."""

    description: str
    splits: list[Split]
    stratified: bool = False
    parts: Positions | None = None

    @property
    def overlap(self) -> float:
        """Test rows per training row: Nadeau and Bengio's measure of how alike the splits are."""
        return sum(len(split.test) for split in self.splits) / sum(
            len(split.train) for split in self.splits
        )


def _apart(train: Positions, test: Positions, groups: Positions | None) -> Split:
    """The split, without the training rows whose group is also tested."""
    return Split(train if groups is None else train[~np.isin(groups[train], groups[test])], test)


def _all_trainable(splits: list[Split], least: int) -> list[Split]:
    if len(splits := [split for split in splits if len(split.train)]) < least:
        raise InputError(
            "The groups of the later rows all occur in the earlier rows, so keeping groups apart "
            "leaves nothing to train on. Leave out the group, or the time or holdout."
        )
    return splits


def shuffled(
    rows: int, classes: NDArray[Any] | None, groups: Positions | None, seed: int
) -> Design:
    """Five folds, repeated less often as the table grows: by group, or else by class, if given."""
    repeats = min(_MOST_REPEATS, -(-_ROWS_FOR_ONE_REPEAT // rows))
    folds, kind, splitter = FOLDS, "", KFold
    if groups is not None:
        folds, kind, splitter = min(FOLDS, int(groups.max()) + 1), "grouped ", GroupKFold
        if folds < 2:
            raise InputError(
                "Every row is in the same group, so there is no other group to test on."
            )
    elif classes is not None and np.bincount(classes).max() >= FOLDS:
        kind, splitter = "stratified ", StratifiedKFold
    maker = splitter(
        folds, shuffle=True, random_state=np.random.RandomState(np.random.MT19937(seed))
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        splits = [
            Split(*s) for _ in range(repeats) for s in maker.split(np.empty(rows), classes, groups)
        ]
    repeated = f", repeated {repeats} times" * (repeats > 1)
    return Design(
        f"{kind}{folds}-fold cross-validation{repeated}", splits, splitter is StratifiedKFold
    )


def forward(moments: Positions, groups: Positions | None) -> Design:
    """Test on each of ten stretches of time, after training on all that came before it."""
    blocks = time_blocks(moments, _TIME_BLOCKS + 1)
    if blocks.max() < 2:
        raise InputError("The time column must divide the rows into at least three periods.")
    stretches = (
        (np.flatnonzero(blocks < b), np.flatnonzero(blocks == b))
        for b in range(1, blocks.max() + 1)
    )
    splits = _all_trainable([_apart(train, test, groups) for train, test in stretches], least=2)
    return Design(
        f"{len(splits)} tests forward in time, each after training on earlier rows", splits
    )


def last_rows(count: int, moments: Positions, groups: Positions | None) -> Design:
    """Test on the `count` latest rows. Rows of the same moment are taken in the table's order."""
    order = np.argsort(moments, kind="stable")
    (split,) = _all_trainable([_apart(np.sort(order[:-count]), order[-count:], groups)], least=1)
    parts = time_blocks(
        np.arange(count) if groups is None else renumber(groups[split.test]), _HOLDOUT_PARTS
    )
    if parts.max() == 0:
        raise InputError(
            "The held-out rows are all in one group, which gives no interval. Hold out more."
        )
    return Design(f"the last {count:,} rows, after training on the rest", [split], parts=parts)
