"""Designs: the splits on which every model of a comparison is trained and tested."""

import itertools
import math
import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

from truewood.errors import InputError
from truewood.resampling.data import Data, Split
from truewood.resampling.units import renumber, time_blocks
from truewood.tables.matrix import Positions

FOLDS = 5
_MOST_REPEATS = 5
_ROWS_FOR_ONE_REPEAT = 20_000
_TIME_BLOCKS = 10
_HOLDOUT_PARTS = 20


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


def forward(moments: Positions, groups: Positions | None, tests: int = _TIME_BLOCKS) -> Design:
    """Test on each of some stretches of time, after training on all that came before it."""
    blocks = time_blocks(moments, tests + 1)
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


def _counted_folds(count: int, data: Data) -> list[Split]:
    """Unshuffled, as in scikit-learn."""
    if data.moments is not None:
        return forward(data.moments, data.groups, count).splits
    units = len(data.truth) if data.groups is None else len(np.unique(data.groups))
    if units < 2:
        kind = "sample" if data.groups is None else "group"
        raise InputError(f"There is only 1 {kind}, which leaves nothing to test a fold on.")
    stratified = data.class_count and np.bincount(data.truth).max() >= count
    splitter = GroupKFold if data.groups is not None else StratifiedKFold if stratified else KFold
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return [
            Split(*s)
            for s in splitter(min(count, units)).split(data.truth, data.truth, data.groups)
        ]


def folds_from(cv: Any, data: Data, kept: Positions | None = None) -> list[Split]:
    """The splits that `cv` stands for: a number of folds, a splitter or a list of index pairs.

    A splitter sees the rows in order of time. `kept` says which of the rows that a list of pairs
    speaks of are in `data`, if not all are.
    """
    if cv is None or isinstance(cv, Integral):
        return _counted_folds(int(cv or FOLDS), data)
    rows = len(data.truth)
    if hasattr(cv, "split"):
        order = np.arange(rows) if data.moments is None else np.argsort(data.moments, kind="stable")
        ordered = data if data.moments is None else data.take(order)
        pairs = [
            (order[a], order[b]) for a, b in cv.split(ordered.X, ordered.truth, ordered.groups)
        ]
    else:
        known = np.arange(rows) if kept is None else kept
        pairs = [tuple(np.asarray(side) for side in pair) for pair in cv]
        for side in itertools.chain(*pairs):
            if side.dtype.kind not in "iu" or (kept is None and not np.isin(side, known).all()):
                raise InputError(f"cv must list positions of rows, from 0 to {rows - 1:,}.")
        pairs = [tuple(np.flatnonzero(np.isin(known, side)) for side in pair) for pair in pairs]
    if not (splits := [Split(train, test) for train, test in pairs if len(train) and len(test)]):
        raise InputError("cv gives no split that has both training and test rows.")
    if any(np.isin(split.test, split.train).any() for split in splits):
        raise InputError("cv gives a split that tests on some of its own training rows.")
    return splits


def validation_roles(
    share: float,
    strata: NDArray[Any],
    groups: Positions | None,
    moments: Positions | None,
    seed: int,
    fold: int = 0,
) -> NDArray[np.int8]:
    """For each row: 1 to train on it, -1 to validate on it, and 0 for neither.

    About `share` of the rows validate: the latest, or whole groups, or else a sample that is even
    over the order of `strata`. There may be none, if all rows share a group or a moment.
    Unless the rows are timed, each `fold` holds out others.
    """
    rows, random = len(strata), np.random.default_rng(seed)
    if moments is None and groups is None:
        order = random.permutation(rows)
        order = order[np.argsort(strata[order], kind="stable")]
        roles = np.ones(rows, np.int8)
        places = (np.arange(round(share * rows)) + 0.5) / share + fold
        roles[order[places.astype(np.intp) % rows]] = -1
        return roles
    if moments is None:
        assert groups is not None
        # Groups in a random order, the last of which are held out just as late moments would be.
        order = random.permutation(groups.max() + 1)
        moments = (order[groups] + math.ceil(share * len(order)) * fold) % len(order)
    earlier = np.cumsum(np.bincount(moments))[:-1]
    if not len(earlier):
        return np.ones(rows, np.int8)
    held = moments > np.abs(earlier - (1 - share) * rows).argmin()
    apart = ~held if groups is None else ~np.isin(groups, groups[held])
    # If hardly any group ends before the latest rows, time is all that can be honoured.
    trained = apart if 2 * np.count_nonzero(apart) >= np.count_nonzero(~held) else ~held
    return trained.astype(np.int8) - held
