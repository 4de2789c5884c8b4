"""AdaBoost, stacks and seed averages, against scikit-learn's where it has them."""

import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn import ensemble
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import (
    load_breast_cancer,
    load_diabetes,
    load_iris,
    make_classification,
    make_friedman1,
    make_multilabel_classification,
)
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    Ridge,
    RidgeClassifier,
    SGDClassifier,
)
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import truewood as tw


@pytest.mark.parametrize("load", [load_breast_cancer, load_iris])
@pytest.mark.parametrize("member", [None, GaussianNB()], ids=str)
def test_samme_is_scikit_learns(load, member, random):
    X, y = load(return_X_y=True)
    weights = random.uniform(0.5, 2, len(y))
    ours, theirs = (
        kind(member, n_estimators=15, learning_rate=0.7, random_state=0).fit(X, y, weights)
        for kind in (tw.AdaBoostClassifier, ensemble.AdaBoostClassifier)
    )
    assert ours.estimator_weights_ == pytest.approx(theirs.estimator_weights_)
    assert ours.estimator_errors_ == pytest.approx(theirs.estimator_errors_)
    for method in "predict", "predict_proba", "decision_function":
        assert getattr(ours, method)(X) == pytest.approx(getattr(theirs, method)(X))
        stages = (np.array(list(getattr(m, f"staged_{method}")(X))) for m in (ours, theirs))
        np.testing.assert_allclose(*stages, atol=1e-9)


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
@pytest.mark.parametrize("member", [None, KNeighborsRegressor()], ids=str)
def test_r2_is_as_accurate_as_scikit_learns(loss, member):
    X, y = make_friedman1(1200, noise=1, random_state=0)
    ours, theirs = (
        kind(member, n_estimators=30, loss=loss, random_state=0).fit(X[:600], y[:600])
        for kind in (tw.AdaBoostRegressor, ensemble.AdaBoostRegressor)
    )
    assert ours.score(X[600:], y[600:]) == pytest.approx(theirs.score(X[600:], y[600:]), abs=0.03)
    assert np.array_equal(list(ours.staged_predict(X))[-1], ours.predict(X))


def test_adaboost_on_a_raw_frame_is_its_members_weighted_vote(shop):
    X, y = shop.drop("price", "dear"), shop["dear"]
    model = tw.AdaBoostClassifier(tw.DecisionTreeClassifier(max_depth=2), random_state=0).fit(X, y)
    votes = model.estimator_weights_ @ [2 * tree.predict(X) - 1 for tree in model.estimators_]
    assert np.array_equal(model.predict(X), np.where(votes > 0, "yes", "no"))
    assert model.estimator_errors_[0] == pytest.approx(
        np.mean(model.estimators_[0].predict(X) != (y == "yes").to_numpy())
    )
    assert X.columns[model.feature_importances_.argmax()] == "size"


def test_adaboost_on_a_large_table_is_as_accurate_as_scikit_learns():
    X, y = make_classification(8000, n_informative=8, random_state=0)
    ours, theirs = (
        kind(random_state=0).fit(X[:4000], y[:4000]).score(X[4000:], y[4000:])
        for kind in (tw.AdaBoostClassifier, ensemble.AdaBoostClassifier)
    )
    assert ours > theirs - 0.01


def test_adaboost_stops_at_a_perfect_member_and_names_one_without_weights():
    assert len(tw.AdaBoostClassifier().fit([[0], [1]], ["a", "b"]).estimators_) == 1
    with pytest.raises(tw.InputError, match="KNeighborsClassifier doesn't support sample_weight"):
        tw.AdaBoostClassifier(KNeighborsClassifier(1)).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("load", [load_breast_cancer, load_iris])
@pytest.mark.parametrize("passthrough", [False, True])
def test_a_stack_of_classifiers_is_scikit_learns(load, passthrough):
    X, y = load(return_X_y=True)
    X, y = StandardScaler().fit_transform(X), np.array(["x", "y", "z"])[y]
    members = [
        ("svm", LinearSVC(random_state=0)),
        ("gone", "drop"),
        ("near", KNeighborsClassifier()),
    ]
    ours, theirs = (
        kind(members, cv=5, passthrough=passthrough).fit(X, y)
        for kind in (tw.StackingClassifier, ensemble.StackingClassifier)
    )
    for method in "transform", "predict_proba", "decision_function":
        assert getattr(ours, method)(X) == pytest.approx(getattr(theirs, method)(X), abs=1e-5)
    assert np.array_equal(ours.predict(X), theirs.predict(X))
    assert np.array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert list(ours.named_estimators_) == list(theirs.named_estimators_)


@pytest.mark.parametrize("cv", [10, KFold(3, shuffle=True, random_state=0), "prefit"], ids=str)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_stack_of_regressors_is_scikit_learns(random, cv, form):
    X, y = load_diabetes(return_X_y=True)
    X, weights = form(X), random.uniform(0.5, 2, len(y))
    members = [("loose", Ridge(0.01).fit(X, y)), ("tight", Ridge(10).fit(X, y))]
    ours, theirs = (
        kind(members, Ridge(), cv=cv, passthrough=True).fit(X, y, sample_weight=weights)
        for kind in (tw.StackingRegressor, ensemble.StackingRegressor)
    )
    assert ours.predict(X) == pytest.approx(theirs.predict(X))


class Witness(RegressorMixin, BaseEstimator):
    """Predicts 1 for a row whose first column it met in training, and 2 if it met a later one."""

    def fit(self, X, y):
        self.met_ = X[:, 0]
        return self

    def predict(self, X):
        return np.isin(X[:, 0], self.met_) + 2.0 * (X[:, 0] < self.met_.max())


def seen_by_the_final(X, cv=None, **told):
    stack = tw.StackingRegressor([("witness", Witness())], Witness(), cv=cv)
    return stack.fit(X, np.zeros(len(X)), **told).final_estimator_.met_


def test_folds_keep_groups_apart_and_never_look_ahead(random):
    X = random.integers(0, 60, (300, 1))
    assert (seen_by_the_final(X) % 2).any()
    assert not (seen_by_the_final(X, groups=X[:, 0]) % 2).any()
    assert seen_by_the_final(X, time=X[:, 0]).tolist() == pytest.approx(
        [0] * len(seen_by_the_final(X, time=X[:, 0]))
    )
    X = random.permutation(300)[:, None]
    assert seen_by_the_final(X, TimeSeriesSplit(5), time=X[:, 0]).tolist() == [0] * 250


@pytest.mark.parametrize("member", [tw.RandomForestClassifier(10), LinearSVC()], ids=str)
def test_a_class_may_be_missing_from_folds(member):
    x = np.arange(120)
    X, y = np.c_[x % 2, x % 3] * 1.0, np.where(x < 30, 0, 2 * (x % 2))
    y[70] = 1
    for told in {}, {"time": x}:
        stack = tw.StackingClassifier([("member", member)], random_state=0).fit(X, y, **told)
        assert stack.predict_proba(X).shape == (120, 3)
        assert np.array_equal(stack.predict(X[30:]), 2 * (x[30:] % 2))


def test_stacks_of_stacks_pass_a_raw_frame_through(shop):
    X, y = shop.drop("price", "dear").to_pandas(), shop["dear"].to_numpy()
    inner = tw.StackingClassifier([("tree", tw.DecisionTreeClassifier(max_depth=3))], cv=3)
    members = [("inner", inner), ("boosting", tw.GradientBoostingClassifier(n_estimators=20))]
    final = tw.StackingClassifier([("linear", LogisticRegression(max_iter=500))], cv=3)
    stack = tw.StackingClassifier(members, final, cv=3, passthrough=True, random_state=0)
    one, two = (
        stack.set_params(n_jobs=jobs).fit(X[:300], y[:300]).predict_proba(X) for jobs in (1, 2)
    )
    assert np.array_equal(one, two)
    assert stack.score(X[300:][X.columns[::-1]], y[300:]) > 0.8
    assert len(stack.get_feature_names_out()) == stack.transform(X).shape[1]


def test_a_search_reaches_a_stacks_members():
    X, y = load_diabetes(return_X_y=True)
    stack = tw.StackingRegressor([("a", Ridge())], LinearRegression())
    grid = [{"a__alpha": [0.1]}, {"a": [KNeighborsRegressor(1)]}]
    assert GridSearchCV(stack, grid).fit(X, y).best_estimator_.named_estimators_.a.alpha == 0.1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"estimators": []}, "list of .name, estimator. pairs"),
        ({"estimators": [Ridge()]}, "list of .name, estimator. pairs"),
        ({"estimators": [("a", Ridge()), ("a", Ridge())]}, "Rename 'a'"),
        ({"estimators": [("a", Ridge)]}, "'a' must be a scikit-learn estimator"),
        ({"estimators": [("a", LinearSVC())]}, "should be a regressor"),
        ({"cv": 1}, "'cv' parameter"),
        ({"cv": [([0, 1], [1, 2])]}, "its own training rows"),
        ({"cv": [([0, 1], [99])]}, "from 0 to 9"),
    ],
    ids=str,
)
def test_a_wrong_stack_is_named(settings, message):
    with pytest.raises(tw.InputError, match=message):
        tw.StackingRegressor(**{"estimators": [("a", Ridge())], **settings}).fit(
            np.eye(10), range(10)
        )


def test_averaging_seeds_shrinks_their_luck():
    X, y = make_friedman1(200, random_state=0)
    forest = tw.RandomForestRegressor(2, random_state=5)
    spreads = [
        np.std(
            [
                tw.SeedAverageRegressor(forest, n, random_state=s).fit(X, y).predict(X)
                for s in range(20)
            ],
            axis=0,
        ).mean()
        for n in (1, 16)
    ]
    assert spreads[0] / spreads[1] == pytest.approx(4, rel=0.2)


@pytest.mark.parametrize("loss", ["log_loss", "hinge"])
def test_a_seed_average_finds_nested_seeds_and_keeps_labels(loss):
    X, y = load_iris(return_X_y=True)
    y = np.array(["x", "y", "z"])[y]
    pipeline = make_pipeline(StandardScaler(), SGDClassifier(loss, class_weight={"x": 2}))
    model = tw.SeedAverageClassifier(pipeline, 4, random_state=0).fit(X, y)
    assert len({member[-1].random_state for member in model.estimators_}) == 4
    method = "predict_proba" if loss == "log_loss" else "decision_function"
    mean = np.mean([getattr(member, method)(X) for member in model.estimators_], axis=0)
    assert getattr(model, method)(X) == pytest.approx(mean)
    assert model.score(X, y) > 0.9


def test_scikit_learns_voting_and_bagging_take_our_estimators(shop):
    raw, numbers = shop.drop("price", "dear").to_pandas(), shop["size", "rooms"].to_numpy()
    for kind, y in ("Classifier", shop["dear"].to_numpy()), ("Regressor", shop["price"].to_numpy()):
        members = [
            (name, getattr(tw, name + kind)(n_estimators=20, random_state=0))
            for name in ("RandomForest", "GradientBoosting", "AdaBoost")
        ]
        soft = {"voting": "soft"} if kind == "Classifier" else {}
        voting = getattr(ensemble, "Voting" + kind)(members, **soft).fit(raw, y)
        method = "predict_proba" if soft else "predict"
        answers = [getattr(member.fit(raw, y), method)(raw) for _, member in members]
        assert getattr(voting, method)(raw) == pytest.approx(np.mean(answers, axis=0))
        for _, member in members:
            bagging = getattr(ensemble, "Bagging" + kind)(member, 5, random_state=0)
            assert bagging.fit(numbers, y).score(numbers, y) > 0.5


def test_adaboosts_staged_score_ends_at_its_score(shop):
    X, y = shop.drop("dear"), shop["dear"]
    model = tw.AdaBoostClassifier(n_estimators=4).fit(X.drop("price"), y)
    assert list(model.staged_score(X, y))[-1] == model.score(X, y)


def test_a_stack_of_several_flags_matches_scikit_learns():
    X, flags = make_multilabel_classification(200, n_classes=3, random_state=0)
    members = [("near", KNeighborsClassifier()), ("ridge", RidgeClassifier())]
    ours, theirs = (
        home.StackingClassifier(members, KNeighborsClassifier(), cv=3).fit(X, flags)
        for home in (tw, ensemble)
    )
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X))
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


def test_a_stack_routes_weights_only_to_the_members_that_ask(random):
    X, y, weights = random.normal(size=(60, 2)), random.normal(size=60), random.integers(0, 9, 60)
    with sklearn.config_context(enable_metadata_routing=True):
        members = [
            (str(asks), Ridge().set_fit_request(sample_weight=asks)) for asks in (True, False)
        ]
        weighted, plain = tw.StackingRegressor(members).fit(X, y, weights).estimators_
    np.testing.assert_allclose(weighted.coef_, Ridge().fit(X, y, weights).coef_)
    np.testing.assert_allclose(plain.coef_, Ridge().fit(X[weights > 0], y[weights > 0]).coef_)
