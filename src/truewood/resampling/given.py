"""The splits that a `cv` argument stands for."""

import itertools
from numbers import Integral
from typing import Any

import numpy as np

from truewood.errors import InputError
from truewood.resampling.data import Data, Split
from truewood.resampling.designs import FOLDS, TIME_BLOCKS, Design, apart, folded, forward, single
from truewood.tables.matrix import Positions


def _from_splitter(splitter: Any, data: Data) -> list[Split]:
    order = (
        np.arange(len(data.truth))
        if data.moments is None
        else np.argsort(data.moments, kind="stable")
    )
    ordered = data if data.moments is None else data.take(order)
    try:
        return [
            Split(order[a], order[b])
            for a, b in splitter.split(ordered.X, ordered.y, ordered.groups)
        ]
    except ValueError as error:
        raise InputError(f"cv cannot split these rows: {error}") from None


def _from_pairs(pairs: Any, rows: int, kept: Positions | None) -> list[Split]:
    try:
        splits = [Split(np.asarray(train), np.asarray(test)) for train, test in pairs]
    except (TypeError, ValueError):
        raise InputError(
            "cv must be a number of folds, a splitter or a list of (train, test) positions. Got "
            f"{pairs!r:.60}."
        ) from None
    for side in itertools.chain(*splits):
        are_positions = side.ndim == 1 and side.dtype.kind in "iu" and side.min(initial=0) >= 0
        if side.size and not (are_positions and (kept is not None or side.max() < rows)):
            raise InputError(f"cv must list positions of rows, from 0 to {rows - 1:,}.")
    if kept is None:
        return splits
    return [Split(*(np.flatnonzero(np.isin(kept, side)) for side in split)) for split in splits]


def _respecting(splits: list[Split], data: Data) -> list[Split]:
    """The splits, without training rows that share a group with a test row or come after one."""
    mended = [apart(train, test, data.groups) for train, test in splits]
    if (moments := data.moments) is not None:
        mended = [Split(a[moments[a] <= moments[b].min()], b) for a, b in mended]
    if 2 * sum(len(split.train) for split in mended) < sum(len(split.train) for split in splits):
        raise InputError(
            "Most of cv's training rows share a group with its test rows, or come later in time. "
            "Leave cv out, or give one that respects them."
        )
    return [split for split in mended if len(split.train)]


def folds_from(cv: Any, data: Data, kept: Positions | None = None) -> list[Split]:
    """From a number of unshuffled folds, a splitter or a list of index pairs. None is five shuffled
    folds, always the same, since unshuffled ones go badly wrong on a sorted table.

    A splitter sees the rows in order of time. `kept` says which of the rows that a list of pairs
    speaks of are in `data`, if not all are.
    """
    if cv is None or isinstance(cv, Integral):
        count = int(cv or FOLDS)
        timed = data.moments
        return (
            folded(data, None if cv else 0, count, 1)
            if timed is None
            else forward(timed, data.groups, count)
        ).splits
    is_splitter = hasattr(cv, "split") and not isinstance(cv, str)
    splits = _from_splitter(cv, data) if is_splitter else _from_pairs(cv, len(data.truth), kept)
    if not (splits := [split for split in splits if len(split.train) and len(split.test)]):
        raise InputError("cv gives no split that has both training and test rows.")
    if any(np.isin(split.test, split.train, kind="table").any() for split in splits):
        raise InputError("cv gives a split that tests on some of its own training rows.")
    return _respecting(splits, data)


def enough_folds(data: Data, rows: int) -> list[Split]:
    """The last of the default folds, as many as it takes to test some rows."""
    splits = folds_from(None, data)[::-1]
    return splits[: 1 + np.searchsorted(np.cumsum([len(split.test) for split in splits]), rows)]


def _is_stratified(splits: list[Split], data: Data) -> bool:
    """Whether every test set has each class's share of the rows, to within a row."""
    shares = np.bincount(data.truth) / len(data.truth)
    counts = (np.bincount(data.truth[test], minlength=len(shares)) for _, test in splits)
    return all(np.abs(own - shares * own.sum()).max() < 1.5 for own in counts)


def design_from(cv: Any, data: Data, seed: int, count: int | None = None) -> Design:
    """The design that `cv` stands for; without it the default one, or `count` splits of its
    kind."""
    if isinstance(cv, Integral) and int(cv) < 2:
        raise InputError(f"cv must be at least 2 folds. Got {cv!r}.")
    if cv is None or isinstance(cv, Integral):
        if data.moments is not None:
            design = forward(data.moments, data.groups, int(cv or max(2, count or TIME_BLOCKS)))
        else:
            design = folded(data, seed, int(cv or FOLDS), 1 if cv else count and -(-count // FOLDS))
        return design.only(range(count)) if count and not cv else design
    splits = folds_from(cv, data)
    if len(splits) == 1 and not count:
        return single("the one split given", splits[0], data.groups)
    description = f"the {len(splits)} splits given" if len(splits) > 1 else "the one split given"
    return Design(description, splits, bool(data.class_count) and _is_stratified(splits, data))
