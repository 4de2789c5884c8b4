"""SHAP values and swapped predictions, against their definitions."""

import itertools
import math

import numpy as np
import polars as pl
import pytest

import truewood as tw
from truewood.explaining.probes import Swapping, probe_of
from truewood.tables.frames import as_table


@pytest.fixture
def rows(shop):
    return shop.head(150).select("city", "size", "day", "agent", "lift"), shop.head(150)


def expected_value(tree, row, known, node=0):
    """The tree's mean prediction, if only the `known` features of a row are."""
    left, feature = tree.children_left[node], tree.feature[node]
    if left < 0:
        return tree.value[node, 0]
    if feature not in known:
        weights = tree.weighted_n_node_samples
        sides = (weights[c] * expected_value(tree, row, known, c) for c in (left, left + 1))
        return sum(sides) / weights[node]
    if np.isnan(row[feature]):
        goes_right = not tree.missing_go_to_left[node]
    elif node in tree.right_sets:
        goes_right = row[feature] in tree.right_sets[node]
    else:
        goes_right = row[feature] > tree.threshold[node]
    return expected_value(tree, row, known, left + goes_right)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (tw.DecisionTreeRegressor(max_depth=7), "price"),
        (tw.RandomForestRegressor(2, monotonic_cst={"size": 1}, max_depth=5), "price"),
        (tw.RandomForestClassifier(2, min_samples_leaf=3), "rooms"),
        (tw.ExtraTreesClassifier(2, max_depth=6), "dear"),
    ],
    ids=str,
)
def test_shap_values_are_the_mean_over_every_order_of_the_columns(rows, model, target):
    X, whole = rows
    model.set_params(random_state=0).fit(X, whole[target])
    found, schema, count = tw.explain(model, X).values, model.schema, X.width
    trees = [tree.tree_ for tree in getattr(model, "estimators_", [model])]
    matrix = schema.features(as_table(X))
    for at in [0, 70, 149, X["size"].is_null().arg_max()]:
        expected = np.zeros((count, trees[0].max_n_classes))
        for flags in itertools.product([0, 1], repeat=count):
            known, size = set(np.flatnonzero(np.array(flags)[schema.sources])), sum(flags)
            worth = np.mean([expected_value(tree, matrix[at], known) for tree in trees], axis=0)
            for column, flag in enumerate(flags):
                expected[column] += (
                    (2 * flag - 1) * worth / count / math.comb(count - 1, size - flag)
                )
        np.testing.assert_allclose(found[at].reshape(expected.shape), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (tw.DecisionTreeRegressor(), "price"),
        (tw.RandomForestClassifier(5), "rooms"),
        (tw.RandomForestClassifier(5), "dear"),
        (tw.LinearClassifier(), "rooms"),
        (tw.GradientBoostingRegressor(loss="poisson", n_estimators=20), "price"),
        (tw.SeedAverageRegressor(tw.RandomForestRegressor(2), 2), "price"),
        (tw.AdaBoostRegressor(n_estimators=3), "price"),
    ],
    ids=str,
)
@pytest.mark.parametrize("stride", [0, 1])
def test_a_swap_gives_what_predicting_the_changed_row_gives(rows, random, model, target, stride):
    X, whole = rows
    model.set_params(random_state=0).fit(X, whole[target])
    swapping = Swapping(
        np.arange(40), random.permutation(150), 7, stride, np.array([0, 1, 2, 0, -1])
    )
    _, varied = probe_of(model, X).swapped(swapping)
    predict = getattr(model, "predict_proba", model.predict)
    for (group, columns), at in itertools.product(enumerate(swapping.members), range(7)):
        donors = X[swapping.donors[swapping.places[:, at]]]
        expected = predict(X.head(40).with_columns(donors.select(pl.nth(columns.tolist()))))
        np.testing.assert_allclose(varied[:, group, at], expected.reshape(40, -1), atol=1e-9)
