"""The rows that early stopping holds out."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truewood.tables.matrix import Positions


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
