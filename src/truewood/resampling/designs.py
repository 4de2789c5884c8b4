"""Designs: the splits on which every model of a comparison is trained and tested."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

from truewood.errors import InputError
from truewood.resampling.data import Data, Split
from truewood.resampling.units import renumber, time_blocks
from truewood.tables.matrix import Positions

FOLDS = 5
_MOST_REPEATS = 5
_ROWS_FOR_ONE_REPEAT = 20_000
TIME_BLOCKS = 10
_HOLDOUT_PARTS = 20
_GROUP_CAUTION = 1.3
"""With few groups the plain correction names slightly too many false winners."""
_ALLOWANCE, _ALLOWANCE_IN_TIME = 1.2, 1.2
"""How much more a mean score varies than if its test rows were independent, by simulation."""


@dataclass(frozen=True, eq=False)
class Design:
    """`parts`, for a design of one split, numbers roughly independent parts of its test rows."""

    description: str
    splits: list[Split]
    stratified: bool = False
    parts: Positions | None = None
    spread_factor: float = math.inf  # a mean score's variance over that of the splits' scores
    grouped: bool = False

    @property
    def overlap(self) -> float:
        """Test rows per training row: Nadeau and Bengio's measure of how alike the splits are."""
        tested, trained = (sum(len(split[side]) for split in self.splits) for side in (1, 0))
        return (
            0.0
            if self.parts is not None
            else tested / trained * (_GROUP_CAUTION if self.grouped else 1)
        )

    @property
    def score_overlap(self) -> float:
        """The same for one model's own score, where less allowance is needed than for a verdict."""
        return min(self.overlap, self.spread_factor - 1 / len(self.splits))

    def only(self, kept: Sequence[int]) -> "Design":
        """Some of the splits."""
        if len(kept) >= len(self.splits):
            return self
        description = f"{len(kept)} split{'s' * (len(kept) > 1)} of {self.description}"
        return Design(
            description, [self.splits[at] for at in kept], self.stratified, grouped=self.grouped
        )


def apart(train: Positions, test: Positions, groups: Positions | None) -> Split:
    """The split, without the training rows whose group is also tested."""
    return Split(train if groups is None else train[~np.isin(groups[train], groups[test])], test)


def _all_trainable(splits: list[Split], least: int) -> list[Split]:
    if len(splits := [split for split in splits if len(split.train)]) < least:
        raise InputError(
            "The groups of the later rows all occur in the earlier rows, so keeping groups apart "
            "leaves nothing to train on. Leave out the group, or the time or holdout."
        )
    return splits


def folded(data: Data, seed: int | None, folds: int = FOLDS, repeats: int | None = None) -> Design:
    """Folds by group, or else by class; repeated less often as the table grows, unless told.
    Without a seed the rows are not shuffled."""
    rows, kind, splitter = len(data.truth), "", KFold
    repeats = repeats or min(_MOST_REPEATS, -(-_ROWS_FOR_ONE_REPEAT // rows))
    if (units := rows if data.groups is None else len(np.unique(data.groups))) < 2:
        raise InputError(
            "There is only 1 sample, which leaves nothing to test on."
            if data.groups is None
            else "Every row is in the same group, so there is no other group to test on."
        )
    if data.groups is not None:
        kind, splitter = "grouped ", GroupKFold
    elif data.class_count and np.bincount(data.truth).max() >= folds:
        kind, splitter = "stratified ", StratifiedKFold
    folds = min(folds, units)
    order = {"shuffle": True, "random_state": np.random.RandomState(np.random.MT19937(seed))}
    maker = splitter(folds, **order if seed is not None else {})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        splits = [
            Split(*s)
            for _ in range(repeats)
            for s in maker.split(data.truth, data.truth, data.groups)
        ]
    # Repeats that test every row once tell how far the score would move on a new sample.
    factor = (
        _ALLOWANCE * (len(splits) - 1) / (folds - 1) / len(splits)
        if len(splits) < _MOST_REPEATS * FOLDS
        else math.inf
    )
    repeated = f", repeated {repeats} times" * (repeats > 1)
    return Design(
        f"{kind}{folds}-fold cross-validation{repeated}",
        splits,
        splitter is StratifiedKFold,
        None,
        factor,
        splitter is GroupKFold,
    )


def forward(moments: Positions, groups: Positions | None, tests: int = TIME_BLOCKS) -> Design:
    """Test on each of some stretches of time, after training on all that came before it."""
    blocks = time_blocks(moments, tests + 1)
    if blocks.max() < 2:
        raise InputError("The time column must divide the rows into at least three periods.")
    stretches = (
        (np.flatnonzero(blocks < b), np.flatnonzero(blocks == b))
        for b in range(1, blocks.max() + 1)
    )
    splits = _all_trainable([apart(train, test, groups) for train, test in stretches], least=2)
    return Design(
        f"{len(splits)} tests forward in time, each after training on earlier rows",
        splits,
        spread_factor=_ALLOWANCE_IN_TIME / len(splits),
    )


def last_rows(count: int, moments: Positions, groups: Positions | None) -> Design:
    """Test on the `count` latest rows. Rows of the same moment are taken in the table's order."""
    order = np.argsort(moments, kind="stable")
    (split,) = _all_trainable([apart(np.sort(order[:-count]), order[-count:], groups)], least=1)
    return single(f"the last {count:,} rows, after training on the rest", split, groups)


def single(description: str, split: Split, groups: Positions | None) -> Design:
    """A design of one split. Its parts are whole groups, or neighbours among the test rows."""
    units = np.arange(len(split.test)) if groups is None else renumber(groups[split.test])
    if (parts := time_blocks(units, _HOLDOUT_PARTS)).max() == 0:
        raise InputError(
            "The held-out rows are all in one group, which gives no interval. Hold out more."
        )
    return Design(description, [split], parts=parts)
