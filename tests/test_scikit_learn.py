"""The estimators inside scikit-learn's own tools."""

import inspect
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import matplotlib as mpl
import numpy as np
import pytest
import sklearn
from sklearn import ensemble, tree
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer
from sklearn.inspection import PartialDependenceDisplay, permutation_importance
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import truewood as tw
from truewood.threads import thread_count

NAMES = [
    p + s
    for p in ("DecisionTree", "RandomForest", "ExtraTrees")
    for s in ("Classifier", "Regressor")
]
SMALL = [getattr(tw, name)(*[] if "Decision" in name else [10]) for name in NAMES]
for kind, linear in ("Classifier", LogisticRegression), ("Regressor", Ridge):
    one_tree = getattr(tw, f"DecisionTree{kind}")(max_depth=3)
    SMALL += [
        getattr(tw, f"GradientBoosting{kind}")(n_estimators=30),
        getattr(tw, f"GradientBoosting{kind}")(),
        getattr(tw, f"AdaBoost{kind}")(n_estimators=5),
        getattr(tw, f"Linear{kind}")(),
        getattr(tw, f"Network{kind}")(width=16, n_epochs=20, learning_rate=0.03),
        getattr(tw, f"Auto{kind}")(max_trials=1),
        getattr(tw, f"SeedAverage{kind}")(one_tree, 2),
        getattr(tw, f"Stacking{kind}")([("tree", one_tree), ("linear", linear())], cv=2),
    ]


def expected_failures(estimator):
    reason = "a sample or a fold of weighted rows differs from one of repeated rows"
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    is_exact = type(estimator).__name__.startswith(("DecisionTree", "ExtraTrees", "SeedAverage"))
    return {} if is_exact else dict.fromkeys(names, reason)


@parametrize_with_checks(SMALL, expected_failed_checks=expected_failures)
def test_the_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "name",
    [*NAMES, "AdaBoostClassifier", "AdaBoostRegressor", "StackingClassifier", "StackingRegressor"],
)
def test_parameters_and_defaults_are_scikit_learns(name):
    theirs = getattr(tree if "Decision" in name else ensemble, name)
    ours, theirs = (
        {p.name: (p.default, p.kind) for p in inspect.signature(kind).parameters.values()}
        for kind in (getattr(tw, name), theirs)
    )
    # New in scikit-learn 1.10. Here a column's own type says whether it holds categories.
    theirs.pop("categorical_features", None)
    ours.pop("intervals", None)
    # All our ensembles take both of these.
    assert (
        ours == {name: ours.get(name) for name in ours.keys() & {"n_jobs", "random_state"}} | theirs
    )


def test_pipelines_searches_and_cross_validation():
    X, y = load_breast_cancer(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), tw.RandomForestClassifier(20, random_state=0))
    search = GridSearchCV(pipeline, {"randomforestclassifier__min_samples_leaf": [1, 200]}).fit(
        X, y
    )
    assert search.best_params_ == {"randomforestclassifier__min_samples_leaf": 1}
    assert cross_val_score(pipeline, X, y, scoring="roc_auc").mean() > 0.98


def test_cross_validation_of_a_raw_frame(shop):
    X, y = shop.drop("price", "dear").to_pandas(), shop["price"].to_numpy()
    assert cross_val_score(tw.RandomForestRegressor(20, random_state=0), X, y).mean() > 0.7


def test_clones_forget_and_pickles_remember(shop):
    X, y = shop.drop("price", "dear"), shop["dear"]
    model = tw.RandomForestClassifier(5).fit(X, y)
    size = len(pickle.dumps(model))
    assert model.estimators_[0].tree_.node_count > 1
    assert not hasattr(clone(model), "estimators_")
    assert np.array_equal(
        pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X)
    )
    assert len(pickle.dumps(model)) < 1.01 * size


def test_a_model_keeps_no_training_rows(random):
    X, y = random.normal(size=(20_000, 5)), random.normal(size=20_000)
    assert (
        len(pickle.dumps(tw.RandomForestRegressor(3, max_depth=3).fit(X, y, random.random(20_000))))
        < 5000
    )


@pytest.mark.parametrize("kind", [tw.GradientBoostingRegressor, tw.AdaBoostRegressor])
def test_nor_does_a_boosted_one(random, kind):
    X, y = random.normal(size=(20_000, 5)), random.normal(size=20_000)
    assert len(pickle.dumps(kind(n_estimators=3).fit(X, y, random.random(20_000)))) < 15_000


def test_one_thread_is_the_default_inside_a_parallel_worker():
    inside = joblib.Parallel(2, backend="threading")(
        joblib.delayed(thread_count)(None) for _ in range(2)
    )
    assert (inside, thread_count(None)) == ([1, 1], joblib.cpu_count())


def fit_and_predict(_=None):
    X, y = load_breast_cancer(return_X_y=True)
    kinds = tw.RandomForestClassifier, tw.GradientBoostingClassifier
    models = [kind(n_estimators=40, n_jobs=2, random_state=0).fit(X, y) for kind in kinds]
    return b"".join(model.predict_proba(X).tobytes() for model in models)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forked_children_get_the_same_result():
    expected = fit_and_predict()
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(fit_and_predict, range(8))) == {expected}
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fit_and_predict).get(60) == expected


@pytest.mark.parametrize(
    "model",
    [
        tw.RandomForestClassifier(10, random_state=0),
        tw.GradientBoostingClassifier(n_estimators=20, random_state=0),
        tw.AdaBoostClassifier(n_estimators=10, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_routing_calibration_and_inspection(model, random):
    mpl.use("agg")
    X, y = load_breast_cancer(return_X_y=True)
    given = {"sample_weight": random.uniform(1, 9, len(y)), "groups": np.arange(len(y)) // 3}
    with sklearn.config_context(enable_metadata_routing=True):
        routed = clone(model).set_fit_request(sample_weight=True, groups=True)
        routed.set_score_request(sample_weight=False)
        found = cross_validate(
            routed, X, y, params=given, cv=GroupKFold(2), return_estimator=True, return_indices=True
        )
    rows = found["indices"]["train"][0]
    direct = clone(model).fit(X[rows], y[rows], **{name: own[rows] for name, own in given.items()})
    np.testing.assert_array_equal(found["estimator"][0].predict_proba(X), direct.predict_proba(X))
    assert CalibratedClassifierCV(model, cv=2).fit(X, y).score(X, y) > 0.9
    assert permutation_importance(direct, X, y, n_repeats=1).importances_mean.max() > 0
    shown = PartialDependenceDisplay.from_estimator(direct, X[:50], [20], grid_resolution=5)
    ours = tw.partial_dependence(direct, X[:50], 20, grid=shown.pd_results[0]["grid_values"][0])
    np.testing.assert_allclose(shown.pd_results[0]["average"][0], ours.average[:, 1])
