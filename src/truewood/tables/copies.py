"""Telling copies of rows, as oversampling makes, from rows that are equal by nature.

New rows equal training rows about as often as those equal each other by nature. Copies say nothing
of that, and would hide a model's own training rows from it.
"""

from collections.abc import Callable

import numpy as np

from truewood.kernels.hashing import Hashes, count_duplicates

_TARGET_BITS = np.uint64(20)
_FAR_FEWER = 0.25
_FEWEST_EXPECTED_CONFLICTS = 10
_FEWEST_REPEATED_ROWS = 20
"""Fewer distinct rows could all occur an even number of times by chance."""


def _duplicate_share(hashes: Hashes) -> float:
    """Give the share of the hashes that equal another."""
    return count_duplicates(np.sort(hashes))[1] / len(hashes)


def _distinct_pairs(rows: Hashes, targets: Hashes) -> tuple[Hashes, np.ndarray]:
    """Give the row's hash and the count of each distinct pair of a row and a target."""
    keys = (rows << _TARGET_BITS) | (targets >> (np.uint64(64) - _TARGET_BITS))
    pairs, counts = np.unique(keys, return_counts=True)
    return pairs >> _TARGET_BITS, counts


def natural_duplicate_share(
    rows: Hashes, targets: Hashes, shuffled_rows: Callable[[], Hashes]
) -> float:
    """Estimate the share of rows that would equal another, had none been copied.

    Parameters
    ----------
    rows, targets : ndarray of shape (n_rows,)
        The hash of each row's features, and of its target.
    shuffled_rows : callable
        Hashes the table with each column shuffled on its own, so that rows are equal only by
        coincidence.
    """
    distinct, counts = _distinct_pairs(rows, targets)
    repeats = np.gcd.reduce(counts)
    share = _duplicate_share(rows)
    if repeats > 1 and len(counts) >= _FEWEST_REPEATED_ROWS:
        # The whole table was repeated.
        share = _duplicate_share(distinct.repeat(counts // repeats))

    # A conflict is a row that occurs with more than one target, which copying never causes.
    conflicts = _duplicate_share(distinct)
    unrelated, _ = _distinct_pairs(rows, np.random.default_rng(0).permutation(targets))
    expected = _duplicate_share(unrelated)
    if conflicts > _FAR_FEWER * expected or expected * len(unrelated) < _FEWEST_EXPECTED_CONFLICTS:
        return share
    # Equal rows also agree if a few columns with few values decide the target.
    coincidences = _duplicate_share(shuffled_rows())
    if coincidences > _FAR_FEWER * share:
        return share
    # With two classes, about half of the natural duplicates show as conflicts.
    return min(share, coincidences + 2 * conflicts)
