"""Importance, dependence, SHAP values and errors, through the public functions."""

import json
import re
from datetime import date

import numpy as np
import polars as pl
import pytest
import shap
from scipy import sparse
from scipy.special import logit
from sklearn import inspection, metrics
from sklearn.datasets import make_friedman1

import truewood as tw
from truewood.workflow.insights import _without_infrequent

REGRESSORS = [
    tw.RandomForestRegressor(30),
    tw.ExtraTreesRegressor(20),
    tw.GradientBoostingRegressor(n_estimators=50),
    tw.LinearRegressor(),
    tw.StackingRegressor([("a", tw.RandomForestRegressor(5)), ("b", tw.LinearRegressor())]),
]


@pytest.fixture(scope="module")
def friedman():
    X, y = make_friedman1(1500, 7, noise=1, random_state=0)
    return tw.RandomForestRegressor(20, random_state=0).fit(X[:500], y[:500]), X[500:], y[500:]


def test_importance_agrees_with_scikit_learns(friedman):
    found = tw.importance(*friedman, repeats=20).sort("column")
    theirs = inspection.permutation_importance(
        *friedman, scoring="neg_root_mean_squared_error", n_repeats=20, random_state=0
    )
    assert found.columns == ["column", "importance", "low", "high"]
    np.testing.assert_allclose(found["importance"], theirs.importances_mean, atol=0.06)


def test_importance_intervals_cover_the_value_on_many_more_rows(friedman):
    X, y = make_friedman1(12_000, 7, noise=1, random_state=1)
    truth = tw.importance(friedman[0], X, y).sort("column")["importance"]
    samples = (tw.importance(friedman[0], X[at::40], y[at::40]).sort("column") for at in range(40))
    assert 0.89 < np.mean([(s["low"] <= truth) & (truth <= s["high"]) for s in samples]) < 0.99


@pytest.mark.parametrize("model", REGRESSORS, ids=lambda model: type(model).__name__)
def test_noise_has_no_importance_on_the_training_rows(shop, random, model):
    X = shop.drop("price", "dear").with_columns(noise=random.normal(size=len(shop)))
    found = tw.importance(model.set_params(random_state=0).fit(X, shop["price"]), X, shop["price"])
    assert found["column"][:2].to_list() == ["size", "city"]
    assert found["importance"][2:].abs().max() < 0.05 * found["importance"][0]


def test_twins_cover_for_each_other_unless_shuffled_together(random):
    X = pl.DataFrame({"a": (a := random.normal(size=600)), "b": a, "c": random.normal(size=600)})
    forest = tw.RandomForestRegressor(30, max_features=1, random_state=0).fit(X, a)
    alone = tw.importance(forest, X, a)["importance"][0]
    joint = tw.importance(forest, X, a, together=[["a", "b"]])
    assert (joint["column"].to_list(), joint["importance"][0] > 1.5 * alone) == (
        ["a + b", "c"],
        True,
    )
    with pytest.raises(tw.InputError, match="two groups"):
        tw.importance(forest, X, a, together=[["a", "b"], ["b", "c"]])


def test_out_of_bag_rows_are_never_guessed_from_the_wrong_bags(random):
    X, groups = random.normal(size=(200, 2)), np.arange(200) // 5
    forest = tw.RandomForestRegressor(20, random_state=0).fit(X, X[:, 0], groups=groups)
    assert tw.importance(forest, X, X[:, 0], groups=groups)["column"][0] == "x0"
    with pytest.raises(tw.InputError, match="same groups"):
        tw.importance(forest, X, X[:, 0])


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_importance_scales_with_the_target(friedman, scale):
    _, X, y = friedman
    forests = [tw.RandomForestRegressor(9, random_state=0).fit(X, y * s) for s in (1, scale)]
    plain, scaled = tw.importance(forests[0], X, y), tw.importance(forests[1], X, y * scale)
    np.testing.assert_allclose(scaled["high"] / scale, plain["high"], rtol=1e-6)


def test_dependence_agrees_with_scikit_learns_brute_force(friedman):
    forest, X, _ = friedman
    theirs = inspection.partial_dependence(forest, X, [2], kind="both", method="brute")
    found = tw.partial_dependence(forest, X, 2, grid=theirs["grid_values"][0])
    np.testing.assert_allclose(found.individual, theirs["individual"][0])
    np.testing.assert_allclose(found.average, theirs["average"][0])


def test_dependence_speaks_in_categories_and_dates(shop):
    model = tw.fit(shop.drop("dear").to_pandas(), "price", metric="rmsle")
    by_city = dict(tw.partial_dependence(model, shop, "City").table.rows())
    assert by_city["Oslo"] - by_city["Київ"] == pytest.approx(40, abs=6)
    assert set(tw.partial_dependence(model, shop, "day").grid.cast(pl.Date)) <= set(shop["day"])


def test_shap_values_match_the_shap_package(friedman):
    forest, X, _ = friedman
    X = X[:100].astype(np.float32)
    trees = [
        {
            "children_left": tree.children_left,
            "children_right": tree.children_right,
            "children_default": tree.children_left,
            "features": tree.feature,
            "thresholds": tree.threshold,
            "values": tree.value[:, 0] / len(forest),
            "node_sample_weight": tree.weighted_n_node_samples,
        }
        for tree in (member.tree_ for member in forest)
    ]
    theirs, found = shap.TreeExplainer({"trees": trees}), tw.explain(forest, X)
    np.testing.assert_allclose(found.values, theirs.shap_values(X), atol=1e-9)
    np.testing.assert_allclose(found.base, theirs.expected_value)
    np.testing.assert_array_equal(tw.explain(forest, sparse.csr_array(X)).values, found.values)


@pytest.mark.parametrize("model", REGRESSORS, ids=lambda model: type(model).__name__)
def test_a_regressors_values_add_up_to_its_prediction(shop, model):
    X = shop.drop("price", "dear")
    found = tw.explain(model.fit(X, shop["price"]), shop.head(20))
    np.testing.assert_allclose(found.values.sum(axis=1) + found.base, model.predict(X.head(20)))
    assert found.reasons(1)["column_1"].is_in(["size", "city"]).mean() > 0.7


@pytest.mark.parametrize("target", ["dear", "city"])
@pytest.mark.parametrize(
    "model",
    [
        tw.RandomForestClassifier(10),
        tw.GradientBoostingClassifier(n_estimators=30),
        tw.GradientBoostingClassifier(n_estimators=10, plain=True),
        tw.LinearClassifier(),
        tw.SeedAverageClassifier(tw.GradientBoostingClassifier(n_estimators=10), 2),
        tw.AdaBoostClassifier(n_estimators=5),
    ],
    ids=str,
)
def test_a_classifiers_values_add_up_to_its_probabilities(shop, model, target):
    X = shop.drop(target)
    chances = model.fit(X, shop[target]).predict_proba(X.head(20))
    found = tw.explain(model, X.head(20), scale="prediction")
    np.testing.assert_allclose(found.values.sum(axis=1) + found.base, chances, atol=1e-7)
    if (exact := tw.explain(model, X.head(20))).scale == "log odds" and target == "dear":
        np.testing.assert_allclose(exact.values.sum(axis=1) + exact.base, logit(chances), atol=1e-6)


def test_a_forests_growth_ends_at_its_own_scores(friedman):
    _, X, y = friedman
    forest = tw.RandomForestRegressor(70, oob_score=True, random_state=0).fit(X[:300], y[:300])
    last = tw.score_by_trees(forest, X[:300], y[:300], X[300:], y[300:], metric="r2").scores[-1]
    assert last.columns == ["trees", "out of bag", "held out"]
    assert last.row(0) == pytest.approx((70, forest.oob_score_, forest.score(X[300:], y[300:])))


def test_a_diagnosis_counts_as_scikit_learn_does_and_finds_the_noisy_rows(shop, random):
    X, y = shop.drop("city"), shop["city"]
    forest = tw.RandomForestClassifier(10, random_state=0).fit(X[:200], y[:200])
    expected = metrics.confusion_matrix(y[200:], forest.predict(X[200:]))
    assert tw.diagnose(forest, X[200:], y[200:]).confusion == expected.tolist()
    noisy = random.normal(size=len(shop)) * np.where(y == "Rome", 10, 1)
    found = tw.diagnose(tw.LinearRegressor().fit(shop, noisy), shop, noisy)
    assert found.segments[0]["where"] == "city is Rome"


def test_a_tree_is_told_in_the_tables_own_words(shop):
    X = shop.select("city", "day")
    y = 10 * (X["city"] == "Київ").cast(int) + (X["day"] > date(2023, 1, 15)).cast(int)
    lines = tw.tree_text(tw.DecisionTreeRegressor().fit(X, y)).splitlines()
    assert lines[0].startswith("400 rows, value ")
    assert lines[0].endswith("city is not Київ?")
    assert "day ≤ 2023-01-1" in lines[1]
    assert lines[2].endswith("value 0, MSE 0")


def test_the_command_gives_each_rows_reasons(run):
    run("fit train.csv --target dear -o model.tw")
    code, out, _ = run("explain model.tw new.csv --keep agent --top 2")
    assert (code, len(out.splitlines())) == (0, 7)
    assert all(
        re.match(r"agent \d+: (yes|no), \d+% against \d+% usually: \w+ = ", line)
        for line in out.splitlines()
    )
    reasons = json.loads(run("explain model.tw new.csv --json")[1])
    for own, row in zip(
        reasons, json.loads(run("predict model.tw new.csv --json")[1]), strict=True
    ):
        assert own["class"] == row["prediction"]
        assert own["total"] == pytest.approx(row[f"probability_{own['class']}"])
    assert tw.importance(tw.load("model.tw"))["column"][0] == "size"
    assert tw.importance(tw.load("model.tw"), "train.csv", together=["size", "city"])["low"][0] > 0


def test_a_report_counts_the_empty_string_and_the_blank_as_one_category():
    column = pl.Series("c", ["a", "a", "a", "b", "b", "", "", None])
    assert _without_infrequent(column).to_list() == ["a"] * 3 + [None] * 3
