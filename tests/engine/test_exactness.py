"""Single trees against a brute-force search that shares no code with them."""

import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import xlogy

import truewood as tw

CLASS_CRITERIA, NUMBER_CRITERIA = (
    ["gini", "entropy"],
    ["squared_error", "poisson", "absolute_error"],
)


def total_loss(criterion, y, weights):
    if y.ndim == 2:
        return np.mean([total_loss(criterion, output, weights) for output in y.T])
    if criterion in CLASS_CRITERIA:
        shares = np.bincount(y, weights) / weights.sum()
        impurity = (
            1 - shares @ shares if criterion == "gini" else -xlogy(shares, shares).sum() / np.log(2)
        )
        return weights.sum() * impurity
    if criterion == "absolute_error":
        return (np.abs(y[:, None] - y) @ weights).min()
    mean = np.average(y, weights=weights)
    if criterion == "poisson":
        return weights @ xlogy(y, y / mean) if mean else np.inf
    return weights @ (y - mean) ** 2


def partitions(column):
    for value in np.unique(column[~np.isnan(column)]):
        yield column <= value
        if np.isnan(column).any():
            yield (column <= value) | np.isnan(column)


def least_loss(criterion, sides, y, weights, least_rows=1):
    losses = [
        total_loss(criterion, y[left], weights[left])
        + total_loss(criterion, y[~left], weights[~left])
        for left in sides
        if least_rows <= left.sum() <= len(y) - least_rows
    ]
    return min(losses, default=np.inf)


def check_every_split(model, X, y, weights, sides_of):
    tree, paths = model.tree_, model.decision_path(X).toarray().astype(bool)
    for node, rows in enumerate(paths.T):
        own = total_loss(model.criterion, y[rows], weights[rows])
        assert tree.n_node_samples[node] == rows.sum()
        assert tree.impurity[node] * weights[rows].sum() == pytest.approx(own, abs=1e-8)
        best = least_loss(
            model.criterion, sides_of(rows), y[rows], weights[rows], model.min_samples_leaf
        )
        if (left := tree.children_left[node]) >= 0:
            made = least_loss(model.criterion, [paths[rows, left]], y[rows], weights[rows])
            assert made == pytest.approx(best, abs=1e-7 * own + 1e-12)
        elif tree.compute_node_depths()[node] <= (model.max_depth or np.inf):
            assert best == np.inf or own < 1e-9


def make_target(random, criterion, signal, outputs=1, classes=3):
    noisy = signal[:, None] + random.normal(size=(len(signal), outputs))
    if criterion in CLASS_CRITERIA:
        y = np.digitize(noisy, np.quantile(noisy, np.arange(1, classes) / classes))
    else:
        y = random.poisson(np.exp(noisy / 2)) + (outputs > 1) if criterion == "poisson" else noisy
    return y[:, 0] if outputs == 1 else y


def tree_for(criterion, **settings):
    kind = tw.DecisionTreeClassifier if criterion in CLASS_CRITERIA else tw.DecisionTreeRegressor
    return kind(criterion=criterion, random_state=0, **settings)


@pytest.mark.parametrize("criterion", CLASS_CRITERIA + NUMBER_CRITERIA)
@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(8, 70),
    outputs=st.sampled_from([1, 1, 2]),
    classes=st.sampled_from([2, 5]),
    least_rows=st.sampled_from([1, 1, 3]),
    weighted=st.booleans(),
)
def test_full_trees_match_brute_force(
    criterion, seed, rows, outputs, classes, least_rows, weighted
):
    random = np.random.default_rng(seed)
    X = np.round(random.normal(size=(rows, 4)) * [100, 2, 0.5, 5])
    y = make_target(random, criterion, X[:, 1], outputs, classes)
    X[random.random(rows) < 0.2, 3] = np.nan
    weights = random.uniform(0.2, 3, rows) if weighted else np.ones(rows)
    model = tree_for(criterion, min_samples_leaf=least_rows).fit(X, y, weights)
    check_every_split(model, X, y, weights, lambda at: itertools.chain(*map(partitions, X[at].T)))


@pytest.mark.parametrize("criterion", CLASS_CRITERIA + NUMBER_CRITERIA)
@pytest.mark.parametrize("least_rows", [1, 40])
def test_large_nodes_match_brute_force(random, criterion, least_rows):
    rows = 300 if criterion == "absolute_error" else 1500
    X = np.round(random.normal(size=(rows, 5)) * [1, 20, 1, 20, 1e6])
    y = make_target(random, criterion, X[:, 4] / 1e6 + X[:, 1] / 30)
    X[random.random(rows) < 0.1, 4] = np.nan
    weights = random.uniform(0.5, 2, rows)
    model = tree_for(criterion, max_depth=2, min_samples_leaf=least_rows).fit(X, y, weights)
    check_every_split(model, X, y, weights, lambda at: itertools.chain(*map(partitions, X[at].T)))


@pytest.mark.parametrize(
    ("criterion", "classes"), [("squared_error", 0), ("gini", 2), ("gini", 4), ("entropy", 3)]
)
def test_sets_of_categories_match_brute_force(random, criterion, classes):
    kind, side = random.integers(0, 7, 300), random.integers(0, 2, 300)
    y = make_target(
        random, criterion, 4 * side + 2 * random.normal(size=(2, 7))[side, kind], classes=classes
    )
    X = pl.DataFrame({"kind": [None if k == 0 else f"k{k}" for k in kind], "side": side})

    def sides_of(rows):
        yield side[rows] == 0
        for mask in range(1, 2**6):
            yield (mask >> kind[rows]) & 1 == 1

    check_every_split(tree_for(criterion, max_depth=3).fit(X, y), X, y, np.ones(300), sides_of)


@pytest.mark.parametrize(
    "model",
    [
        tw.DecisionTreeRegressor(),
        tw.RandomForestRegressor(1, bootstrap=False, max_features=1),
        tw.ExtraTreesRegressor(1),
    ],
)
@pytest.mark.parametrize("rows", [500, 70_000])
def test_a_full_tree_separates_any_two_rows_that_differ(random, model, rows):
    X = np.column_stack(
        [1 + np.arange(rows) * 2.0**-52, random.integers(0, 2, rows), np.ones(rows)]
    )
    X[:3, 0] = np.nan, -np.inf, np.inf
    y = random.normal(size=rows)
    assert np.array_equal(model.fit(X, y).predict(X), y)


def test_splits_that_gain_nothing_are_still_made():
    X = np.array(list(itertools.product([0, 1], repeat=4)))
    parity = X.sum(axis=1) % 2
    assert np.array_equal(tw.DecisionTreeClassifier().fit(X, parity).predict(X), parity)


def test_nothing_recurses_on_depth():
    X, y = np.arange(3000)[:, None], np.arange(3000) % 2
    model = tw.DecisionTreeClassifier().fit(X, y)
    assert model.get_depth() == 2999
    assert np.array_equal(model.predict(X), y)
    assert model.decision_path(X).sum(axis=1).max() == 3000
