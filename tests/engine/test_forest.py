"""A forest's own methods, checked against its members and against plain Python."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import mean_absolute_error, r2_score

import truewood as tw


def walk(tree, row):
    path = [0]
    while (left := tree.children_left[node := path[-1]]) >= 0:
        value = row[tree.feature[node]]
        goes_left = (
            tree.missing_go_to_left[node] if np.isnan(value) else value <= tree.threshold[node]
        )
        path.append(left if goes_left else tree.children_right[node])
    return path


@pytest.fixture
def data(random):
    X = random.normal(size=(300, 4))
    y = 2 * X[:, 0] + random.normal(0, 0.5, 300)
    X[random.random(X.shape) < 0.1] = np.nan
    return X, y


@pytest.mark.parametrize("kind", [tw.RandomForestClassifier, tw.ExtraTreesClassifier])
@pytest.mark.parametrize("edges", [[0], [-1, 0, 1]])
def test_predictions_paths_and_leaves_follow_the_published_arrays(data, kind, edges):
    X, y = data[0], np.digitize(data[1], edges)
    model = kind(4, min_samples_leaf=3, random_state=0).fit(X, y)
    paths = [[walk(member.tree_, row) for row in X] for member in model.estimators_]
    leaves = np.array([[path[-1] for path in tree] for tree in paths])
    members = np.array(
        [member.tree_.value[own, 0] for member, own in zip(model, leaves, strict=True)]
    )
    assert np.array_equal(model.apply(X), leaves.T)
    np.testing.assert_allclose(model.predict_members(X), members)
    np.testing.assert_allclose(model.estimators_[2].predict_proba(X), members[2])
    np.testing.assert_allclose(model.predict_proba(X), members.mean(axis=0), atol=1e-15)
    indicator, starts = model.decision_path(X)
    assert indicator[7].indices.tolist() == [
        starts[t] + node for t in range(4) for node in paths[t][7]
    ]


def test_stages_are_running_means_that_end_at_the_prediction(data):
    X, y = data
    model = tw.RandomForestRegressor(6, random_state=0).fit(X, y)
    stages = np.array(list(model.staged_predict(X)))
    np.testing.assert_allclose(
        stages, model.predict_members(X).cumsum(axis=0) / np.arange(1, 7)[:, None]
    )
    assert np.array_equal(stages[-1], model.predict(X))
    classifier = tw.RandomForestClassifier(6, random_state=0).fit(X, y > 0)
    assert np.array_equal(list(classifier.staged_predict_proba(X))[-1], classifier.predict_proba(X))
    assert np.array_equal(list(classifier.staged_predict(X))[-1], classifier.predict(X))


@pytest.mark.parametrize("max_samples", [None, 0.2, 40, 1.5])
@pytest.mark.parametrize("trees", [3, 70])
def test_out_of_bag_predictions_use_exactly_the_trees_that_left_a_row_out(
    random, max_samples, trees
):
    X, y = random.normal(size=(200, 2)), random.normal(size=200)
    model = tw.RandomForestRegressor(
        trees, max_samples=max_samples, oob_score=True, random_state=0
    ).fit(X, y)
    # A full tree gives a row its own target if, and only if, it drew that row.
    members = np.ma.masked_array(model.predict_members(X), model.predict_members(X) == y)
    expected = members.mean(axis=0).filled(np.nan)
    np.testing.assert_allclose(model.oob_prediction_, expected)
    scored = ~np.isnan(expected)
    assert model.oob_score_ == pytest.approx(r2_score(y[scored], expected[scored]))


def test_out_of_bag_scores_take_any_metric_and_skip_absent_rows(data):
    X, y = data
    weights = np.arange(300) >= 50
    model = tw.RandomForestRegressor(40, oob_score=mean_absolute_error, random_state=0).fit(
        X, y, weights
    )
    assert np.isnan(model.oob_prediction_[:50]).all()
    assert model.oob_score_ == pytest.approx(np.abs(model.oob_prediction_ - y)[50:].mean())


def test_out_of_bag_accuracy_is_that_of_the_decision_function():
    X, y = load_iris(return_X_y=True)
    model = tw.RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    assert model.oob_score_ == np.mean(model.oob_decision_function_.argmax(axis=1) == y) < 1


@pytest.mark.parametrize("role", ["groups", "time"])
def test_out_of_bag_rows_cannot_lean_on_their_relatives(random, role):
    entity = np.repeat(np.arange(100), 6)
    X, y = random.normal(size=(100, 5))[entity], random.normal(size=100)[entity]
    model = tw.RandomForestRegressor(oob_score=True, random_state=0)
    assert model.fit(X, y).oob_score_ > 0.9
    assert model.fit(X, y, **{role: entity}).oob_score_ < 0.05


def test_a_warm_start_equals_growing_all_at_once(shop):
    X, y = shop.drop("price", "dear"), shop["price"]
    warm = tw.RandomForestRegressor(4, warm_start=True, oob_score=True, random_state=3).fit(X, y)
    assert len(warm.estimators_) == 4
    warm.set_params(n_estimators=9).fit(X, y)
    cold = tw.RandomForestRegressor(9, oob_score=True, random_state=3).fit(X, y)
    assert np.array_equal(warm.predict(X), cold.predict(X))
    assert (len(warm.estimators_), warm.oob_score_) == (9, cold.oob_score_)
    with pytest.raises(ValueError, match="n_estimators=2"):
        warm.set_params(n_estimators=2).fit(X, y)


def test_a_warm_start_on_other_rows_keeps_the_earlier_trees(shop):
    X, y = shop.drop("price", "dear"), shop["price"]
    model = tw.RandomForestRegressor(3, warm_start=True).fit(X[:200], y[:200])
    before = model.predict_members(X)
    assert np.array_equal(
        model.set_params(n_estimators=5).fit(X[200:], y[200:]).predict_members(X)[:3], before
    )


def test_several_outputs(data):
    X, y = data
    numbers = np.column_stack([y, -100 * y])
    assert np.array_equal(tw.ExtraTreesRegressor(1).fit(X, numbers).predict(X), numbers)
    labels = np.column_stack([np.where(y > 0, "up", "down"), np.digitize(y, [-1, 1]).astype(str)])
    model = tw.RandomForestClassifier(40, oob_score=True, random_state=0).fit(X, labels)
    assert [shares.shape for shares in model.predict_proba(X)] == [(300, 2), (300, 3)]
    assert np.mean(model.predict(X) == labels) > 0.99
    assert model.oob_decision_function_.shape == (300, 3, 2)


def test_hundreds_of_classes(random):
    y = np.append(np.arange(1200) % 300, 300)
    X = np.column_stack([y + random.random(1201) / 2, random.random(1201)])
    assert np.array_equal(tw.RandomForestClassifier(3, bootstrap=False).fit(X, y).predict(X), y)


def test_verbose_draws_a_bar_on_standard_error(data, capsys):
    tw.RandomForestRegressor(7, verbose=1).fit(*data)
    printed = capsys.readouterr()
    assert ("7/7" in printed.err, printed.out) == (True, "")


def test_the_rows_that_a_tree_drew_give_its_roots_mean(random):
    X, y = random.normal(size=(50, 2)), random.normal(size=50)
    forest = tw.RandomForestRegressor(3, max_samples=30).fit(X, y)
    for tree, rows in zip(forest, forest.estimators_samples_, strict=True):
        assert (len(rows), tree.tree_.value[0, 0, 0]) == (30, pytest.approx(y[rows].mean()))
        assert np.array_equal(tree.tree_.apply(X), tree.apply(X))
    assert not hasattr(forest.fit(X, y, random.random(50)), "estimators_samples_")
