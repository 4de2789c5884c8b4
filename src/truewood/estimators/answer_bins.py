"""A summary of a model's answers for its training rows, against which it is explained."""

from typing import Any

import numpy as np

from truewood.kernels.records import Floats
from truewood.limits import MIN_FREQUENCY
from truewood.resampling.data import some

_MOST_ROWS, _MOST_BINS = 10_000, 32


def sample_of(rows: Any, most: int = _MOST_ROWS) -> Any:
    """Take enough rows of a matrix or a polars frame to summarise a model's answers."""
    if rows.shape[0] <= most:
        return rows
    return rows[some(np.arange(rows.shape[0]), most, 0)]


def answer_bins(answers: Floats) -> Floats:
    """Give the mean answer in each of some bins of equal size, from the lowest to the highest.

    Parameters
    ----------
    answers : ndarray of shape (n_rows, n_channels)
        Predictions or probabilities. Those of several classes are sorted by the likeliest class,
        and then by its probability.

    Returns
    -------
    ndarray of shape (n_bins, n_channels)
        Their mean is that of the answers, since a row on an edge is shared between two bins.
    """
    rows, channels = answers.shape
    keys = answers[:, 0] if channels == 1 else answers.argmax(axis=1) + answers.max(axis=1)
    count = max(1, min(_MOST_BINS, rows // MIN_FREQUENCY))
    # Divided first, so that no sum overflows.
    parts = answers[np.argsort(keys, kind="stable")] * (count / rows)
    firsts, remainders = np.divmod(np.arange(count) * rows, count)
    bins = np.add.reduceat(parts, firsts)
    earlier = parts[firsts[1:]] * (remainders[1:, None] / count)
    bins[:-1] += earlier
    bins[1:] -= earlier
    return bins
