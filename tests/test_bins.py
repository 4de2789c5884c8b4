"""The edges of boosting's bins."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from truewood.kernels.bins import choose_edges
from truewood.kernels.records import LARGEST, MAX_BINS


def inner_edges(values, max_bins):
    edges = np.empty(MAX_BINS)
    count = choose_edges(np.sort(values), max_bins, np.empty(len(values), np.int32), edges)
    assert edges[0] == -np.inf
    assert (edges[count - 1 :] == LARGEST).all()
    return edges[1 : count - 1]


@given(
    seed=st.integers(0, 2**32),
    rows=st.sampled_from([1, 20, 300, 3000]),
    decimals=st.sampled_from([0, 2, 9]),
    outliers=st.integers(0, 14),
    blanks=st.integers(0, 5),
)
def test_every_max_bins_ends_and_is_kept_to(seed, rows, decimals, outliers, blanks):
    random = np.random.default_rng(seed)
    far = random.choice([-1, 1], outliers) * 10.0 ** random.integers(1, 308, outliers)
    values = np.append(random.normal(size=rows).round(decimals), far.repeat(2))
    levels = np.unique(values)
    for max_bins in range(2, MAX_BINS):
        edges = inner_edges(np.append(values, np.full(blanks, np.nan)), max_bins)
        filled = len(np.unique(np.searchsorted(edges, levels)))
        assert filled == len(edges) + 1 <= max_bins
        if len(levels) <= max_bins:
            assert filled == len(levels)


@pytest.mark.parametrize("max_bins", range(2, 9))
def test_outliers_that_need_too_many_bins_leave_them_to_the_other_rows(random, max_bins):
    values = np.append(random.random(5000), 10.0 ** np.arange(1, 13).repeat(2))
    edges = inner_edges(values, max_bins)
    assert len(edges) >= max_bins // 2
    assert edges[0] < 1


def test_outliers_have_their_own_bins_where_there_are_enough(random):
    values = np.append(random.random(5000), [100, 1000, 10_000])
    assert inner_edges(values, 4) == pytest.approx([50.5, 550, 5500], abs=0.01)
