"""How a search shares out its rows, and the time for its last fits."""

import math

import numpy as np

from truewood.errors import InputError
from truewood.kernels.records import Floats
from truewood.resampling.data import Data, Split, some
from truewood.resampling.designs import FOLDS, folded, forward
from truewood.resampling.validation import validation_roles
from truewood.search.families import Size
from truewood.tables.matrix import Positions

LONGEST_TRIAL = 0.3
"""As a share of the budget."""
_HELD_SHARE, _MOST_HELD_ROWS, _FEWEST_ROWS_TO_HOLD_ANY = 0.15, 10_000, 10
_MOST_TESTED_ROWS, _FAIR_ROWS = 150_000, 4000
_TRIALS_PER_FOLD, _MOST_REPEATS = 9, 3
"""More time buys folds as fast as trials. Trials alone would chase the noise of too few rows."""
_EFFORTS_TRIED = 20


def with_every_class(split: Split, data: Data, spare: Positions) -> Split:
    """A class that would be missing from training gives it one of the `spare` rows."""
    if not data.class_count:
        return split
    firsts = spare[np.unique(data.truth[spare], return_index=True)[1]]
    if not len(moved := firsts[~np.isin(data.truth[firsts], data.truth[split.train])]):
        return split
    return Split(np.union1d(split.train, moved), split.test[~np.isin(split.test, moved)])


def held_out(data: Data, seed: int) -> Split:
    """The rows that the search may use, and those that are kept to score it."""
    if (rows := len(data.truth)) < _FEWEST_ROWS_TO_HOLD_ANY:
        return Split(np.arange(rows), np.arange(0))
    least = min(max(_HELD_SHARE, 2 / rows), _MOST_HELD_ROWS / rows)
    for share in np.arange(least, 0.6, 0.1):
        roles = validation_roles(float(share), data.truth, data.groups, data.moments, seed)
        test = np.flatnonzero(roles < 0)
        # An interval needs two groups at least.
        if data.groups is None or len(np.unique(data.groups[test])) > 1:
            break
    # It rests on runs of the test rows, which must be stretches of time or else well mixed.
    keys = (
        np.random.default_rng(seed).random(len(test))
        if data.moments is None
        else data.moments[test]
    )
    return Split(np.flatnonzero(roles > 0), test[keys.argsort(kind="stable")])


def inner_splits(
    data: Data, searched: Positions, budget: float | None, slots: int, seed: int
) -> list[Split]:
    """As many folds of the `searched` rows as leave time for a fair number of trials; and of only
    a sample, if a trial on them all would take too long."""
    rows, folds = searched, FOLDS * min(1, _FAIR_ROWS / len(searched))
    if budget:
        trials = budget / Size.of(data)._replace(rows=len(rows)).boosting_cost
        rows = some(rows, max(int(len(rows) * trials * LONGEST_TRIAL), _FAIR_ROWS), seed)
        folds = min(
            math.sqrt(trials * slots / _TRIALS_PER_FOLD), FOLDS * _MOST_TESTED_ROWS / len(rows)
        )
    sample = data._replace(X=None).take(rows)
    design = (
        folded(sample, seed, repeats=min(math.ceil(folds / FOLDS), _MOST_REPEATS))
        if sample.moments is None
        else forward(sample.moments, sample.groups, FOLDS)
    )
    latest_first = (Split(rows[train], rows[test]) for train, test in design.splits[::-1])
    splits = (with_every_class(split, data, searched) for split in latest_first)
    if not (usable := [split for split in splits if len(split.test)]):
        raise InputError("Every row has a class of its own, which leaves nothing to test on.")
    return usable[: max(1, round(folds))]


def _makespan(seconds: Floats, slots: int) -> float:
    """How long some jobs take, if the longest start first."""
    loads = np.zeros(slots)
    for own in np.sort(seconds)[::-1]:
        loads[loads.argmin()] += own
    return float(loads.max())


def efforts_within(
    seconds: float, slots: int, shares: Floats, costs: Floats, limits: Floats
) -> Floats:
    """For each member of a blend, the multiple of its cost that there is time for, within its
    (least, most) limits. If even the least will not fit, those that give least for it get 0."""
    least, most = limits.T
    most, wanted = np.clip(seconds / costs, least, most), np.ones(len(costs), bool)
    for dropped in np.argsort(shares / costs, kind="stable"):
        for level in np.geomspace(limits.max(), limits.min(), _EFFORTS_TRIED):
            efforts = np.clip(level, least, most) * wanted
            if _makespan(efforts * costs, slots) <= seconds * (1 + 1e-9):
                return efforts
        wanted[dropped] = False
    return np.zeros(len(costs))
