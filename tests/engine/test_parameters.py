"""Each parameter means what it means in scikit-learn, whose trees are the oracle."""

import numpy as np
import pytest
from sklearn import ensemble, tree
from sklearn.datasets import load_digits, make_friedman1

import truewood as tw


@pytest.fixture
def curve(random):
    X = random.uniform(-2, 2, (600, 4)).astype(np.float32)
    return X, np.exp(np.sin(2 * X[:, 0]) + X[:, 1] / 2 + random.normal(0, 0.3, 600))


LIMITS = [
    {"max_depth": 4},
    {"min_samples_split": 60},
    {"min_samples_split": 0.2},
    {"min_samples_leaf": 25},
    {"min_samples_leaf": 0.07},
    {"min_weight_fraction_leaf": 0.05},
    {"max_leaf_nodes": 13},
    {"max_leaf_nodes": 9, "max_depth": 3},
    {"min_impurity_decrease": 0.008},
    {"ccp_alpha": 0.008},
]


def assert_same_tree(ours, theirs, X):
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    # Nodes are numbered differently, so pair them up through the rows that reach them.
    mine, others = (
        sorted((tuple(rows), node) for node, rows in enumerate(model.decision_path(X).T.toarray()))
        for model in (ours, theirs)
    )
    assert [rows for rows, _ in mine] == [rows for rows, _ in others]
    for name in "value", "impurity", "n_node_samples", "weighted_n_node_samples":
        np.testing.assert_allclose(
            getattr(ours.tree_, name)[[node for _, node in mine]],
            getattr(theirs.tree_, name)[[node for _, node in others]],
            atol=1e-9,
        )


@pytest.mark.parametrize(
    "limit", [*LIMITS, {"monotonic_cst": [1, 1, 0, -1], "min_samples_leaf": 9}], ids=str
)
@pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
def test_regression_trees_equal_scikit_learns(curve, random, criterion, limit):
    data = *curve, random.uniform(0.5, 2, 600)
    ours = tw.DecisionTreeRegressor(criterion=criterion, random_state=0, **limit).fit(*data)
    assert_same_tree(
        ours,
        tree.DecisionTreeRegressor(criterion=criterion, random_state=0, **limit).fit(*data),
        curve[0],
    )


@pytest.mark.parametrize(
    "limit",
    [
        *LIMITS,
        {"max_depth": 3, "class_weight": "balanced"},
        {"max_depth": 3, "class_weight": {0: 3}},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("criterion", "edges"), [("gini", [1]), ("gini", [0.7, 2]), ("log_loss", [1])]
)
def test_classification_trees_equal_scikit_learns(curve, random, criterion, edges, limit):
    # Weights whose sums are exact: rounding makes scikit-learn split nodes that are pure.
    data = curve[0], np.digitize(curve[1], edges), random.integers(512, 2048, 600) / 1024
    ours = tw.DecisionTreeClassifier(criterion=criterion, random_state=0, **limit).fit(*data)
    assert_same_tree(
        ours,
        tree.DecisionTreeClassifier(criterion=criterion, random_state=0, **limit).fit(*data),
        curve[0],
    )


def test_thresholds_importances_and_pruning_path_equal_scikit_learns(curve):
    ours, theirs = (m.DecisionTreeRegressor(min_samples_leaf=20).fit(*curve) for m in (tw, tree))
    np.testing.assert_allclose(np.sort(ours.tree_.threshold), np.sort(theirs.tree_.threshold))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    for key in "ccp_alphas", "impurities":
        np.testing.assert_allclose(
            *(m.cost_complexity_pruning_path(*curve)[key] for m in (ours, theirs))
        )


@pytest.mark.parametrize("kind", [tw.RandomForestRegressor, tw.ExtraTreesRegressor])
@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_monotonic_constraints_hold_everywhere(curve, random, kind, criterion):
    model = kind(5, criterion=criterion, monotonic_cst=[1, 0, -1, 0], random_state=0).fit(*curve)
    X = random.uniform(-2, 2, (2000, 4))
    assert (model.predict(X + np.array([0.3, 0, -0.3, 0])) >= model.predict(X)).all()
    assert model.score(*curve) > 0.4


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_monotonic_constraints_apply_to_the_second_class(curve, random, criterion):
    model = tw.RandomForestClassifier(
        5, criterion=criterion, monotonic_cst={"x0": 1}, random_state=0
    )
    model.fit(curve[0], curve[1] > 1)
    X = random.uniform(-2, 2, (2000, 4))
    before, after = model.predict_proba(X), model.predict_proba(X + np.array([0.3, 0, 0, 0]))
    assert (after[:, 1] >= before[:, 1]).all()
    assert (after[:, 1] > before[:, 1]).any()
    np.testing.assert_allclose(before.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("RandomForestRegressor", {}),
        ("RandomForestRegressor", {"max_features": 0.3, "min_samples_leaf": 4}),
        ("RandomForestRegressor", {"max_samples": 0.2, "criterion": "absolute_error"}),
        ("RandomForestRegressor", {"max_leaf_nodes": 40, "criterion": "poisson"}),
        ("ExtraTreesRegressor", {}),
        ("ExtraTreesRegressor", {"max_features": "log2", "max_depth": 6}),
        (
            "ExtraTreesRegressor",
            {"criterion": "absolute_error", "bootstrap": True, "max_samples": 150},
        ),
        ("RandomForestClassifier", {}),
        ("RandomForestClassifier", {"criterion": "entropy", "class_weight": "balanced"}),
        ("ExtraTreesClassifier", {"min_samples_leaf": 3}),
    ],
    ids=str,
)
def test_forests_match_scikit_learns_in_size_and_loss(name, settings):
    regression = name.endswith("Regressor")
    X, y = (
        make_friedman1(1800, noise=0.3, random_state=0)
        if regression
        else load_digits(return_X_y=True)
    )
    measures = []
    for library in tw, ensemble:
        model = getattr(library, name)(60, random_state=0, **settings).fit(X[::2], y[::2])
        errors = model.predict(X) - y if regression else model.predict_proba(X) - np.eye(10)[y]
        measures.append(
            [np.sqrt(np.mean(errors[1::2] ** 2)), np.mean([t.get_n_leaves() for t in model])]
        )
    np.testing.assert_allclose(*measures, rtol=0.05)


def test_a_bootstrap_draws_rows_in_proportion_to_their_weights():
    X, y = np.zeros((400, 1)), np.arange(400) % 2
    model = tw.RandomForestRegressor(50, random_state=0).fit(X, y, np.where(y, 0.003, 0.001))
    assert model.predict(X[:1]) == pytest.approx(0.75, abs=0.01)
    assert {member.tree_.weighted_n_node_samples[0] for member in model} == {400}


def test_balanced_subsample_evens_out_every_tree():
    X, y = np.zeros((300, 1)), np.digitize(np.arange(300), [30, 90])
    model = tw.RandomForestClassifier(5, class_weight="balanced_subsample", random_state=0)
    np.testing.assert_allclose(model.fit(X, y).predict_members(X[:1]), 1 / 3)


@pytest.mark.parametrize(
    "setting",
    [
        {"n_estimators": 0},
        {"criterion": "squared_error"},
        {"max_depth": 0},
        {"max_depth": 2.5},
        {"min_samples_split": 1},
        {"min_samples_leaf": 1.0},
        {"max_features": "auto"},
        {"max_features": 1.5},
        {"max_leaf_nodes": 1},
        {"ccp_alpha": -1},
        {"n_jobs": 0},
        {"class_weight": "even"},
        {"class_weight": {"no such class": 2}},
        {"monotonic_cst": [1]},
        {"monotonic_cst": [2, 0, 0, 0]},
        {"max_samples": 0.5, "bootstrap": False},
        {"oob_score": True, "bootstrap": False},
    ],
    ids=str,
)
def test_a_bad_setting_is_refused_by_name(curve, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        tw.RandomForestClassifier(**setting).fit(curve[0], curve[1] > 1)
