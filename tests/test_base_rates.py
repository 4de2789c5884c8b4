"""An explanation in probabilities or predictions starts from the mean prediction."""

import itertools
import math
import tracemalloc

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import truewood as tw
from truewood.explaining import shapley
from truewood.search.expedition import Expedition


@pytest.fixture
def table(random):
    """Effects so strong that the mean prediction is far from that for an average row."""
    X = pl.DataFrame(random.normal(size=(600, 3)), ["a", "b", "c"])
    score = (1.5 * X["a"] + X["b"]).to_numpy()
    return X.with_columns(
        constant=1.0,
        flag=random.random(600) < expit(1.6 + score),
        grade=pl.Series(["x", "y", "z"]).gather(
            np.digitize(score + random.logistic(size=600), [-2, 3])
        ),
        amount=np.exp(4 + score / 2 + random.normal(0, 0.5, 600)),
    )


def assert_starts_from_the_mean(model, X):
    answers = model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)
    found = tw.explain(model, X.head(20), scale="prediction", background=X)
    np.testing.assert_allclose(found.base, answers.mean(axis=0))
    np.testing.assert_allclose(found.values.sum(axis=1) + found.base, answers[:20], atol=1e-6)
    assert not found.values[:, X.columns.index("constant")].any()
    assert all(" usually: " in line for line in found.sentences())


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("flag", {}),
        ("grade", {}),
        ("amount", {"metric": "rmsle"}),
        ("flag", {"budget": 60}),
        ("amount", {"metric": "rmsle", "budget": 60}),
    ],
)
def test_a_saved_model_from_fit_starts_from_its_mean(table, tmp_path, monkeypatch, target, options):
    X = table["a", "b", "c", "constant"]
    explore = Expedition.explore
    # One trial of boosting, however long the budget.
    monkeypatch.setattr(
        Expedition, "explore", lambda own, _, __, *rest: explore(own, ["boosting"], 1, *rest)
    )
    tw.save(tw.fit(X.with_columns(table[target]), target, **options), tmp_path / "m.tw")
    assert_starts_from_the_mean(tw.load(tmp_path / "m.tw"), X)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (tw.LinearClassifier(), "flag"),
        (tw.LinearClassifier(), "grade"),
        (tw.GradientBoostingClassifier(n_estimators=30, class_weight="balanced"), "flag"),
        (tw.GradientBoostingClassifier(n_estimators=30), "grade"),
        (tw.GradientBoostingRegressor(n_estimators=30, loss="poisson"), "amount"),
        (tw.GradientBoostingClassifier(n_estimators=30, early_stopping=True), "flag"),
        (tw.RandomForestClassifier(9, class_weight="balanced"), "flag"),
        (tw.RandomForestClassifier(9, class_weight="balanced_subsample"), "grade"),
        (tw.DecisionTreeClassifier(max_depth=3, class_weight="balanced"), "flag"),
        (tw.NetworkClassifier(n_epochs=5), "flag"),
        (tw.NetworkRegressor(n_epochs=5), "amount"),
        (tw.SeedAverageClassifier(tw.GradientBoostingClassifier(n_estimators=9), 2), "flag"),
    ],
    ids=str,
)
def test_a_saved_estimator_starts_from_its_mean(table, tmp_path, model, target):
    X = table["a", "b", "c", "constant"]
    tw.save(model.set_params(random_state=0).fit(X, table[target]), tmp_path / "m.tw")
    assert_starts_from_the_mean(tw.load(tmp_path / "m.tw"), X)


@pytest.mark.parametrize(
    "model",
    [
        tw.RandomForestRegressor(9),
        tw.GradientBoostingRegressor(n_estimators=9),
        tw.LinearRegressor(),
    ],
    ids=str,
)
def test_weights_do_not_change_what_usual_means(table, model):
    X, y = table["a", "b", "c", "constant"], table["amount"]
    model.set_params(random_state=0).fit(X, y, sample_weight=y)
    assert_starts_from_the_mean(model, X)
    exact = tw.explain(model, X.head(1))
    is_mean = exact.base == pytest.approx(model.predict(X).mean())
    assert (" usually: " in exact.sentences()[0]) == is_mean


def interventional_values(model, X, rows):
    """Shapley values of the last class's probability, by trying every set of known columns."""
    count, values = X.shape[1], np.zeros(rows.shape)
    for known in map(np.array, itertools.product([False, True], repeat=count)):
        mixed = np.where(known, rows[:, None], X).reshape(-1, count)
        means = model.predict_proba(mixed)[:, -1].reshape(len(rows), -1).mean(axis=1)
        weights = [1 / count / math.comb(count - 1, known.sum() - own) for own in known.tolist()]
        values += means[:, None] * np.where(known, 1, -1) * weights
    return values


@pytest.mark.parametrize("cuts", [[4], [0, 4]], ids=["two classes", "three classes"])
@pytest.mark.parametrize(
    "model", [tw.LinearClassifier(), tw.GradientBoostingClassifier(n_estimators=60)], ids=str
)
def test_probabilities_are_explained_much_as_by_interventional_shapley_values(random, model, cuts):
    X = random.normal(size=(1500, 3))
    y = np.digitize(X @ [2.5, 1, 0.5] + random.logistic(size=1500), cuts)
    model.set_params(random_state=0).fit(X, y)
    found = tw.explain(model, X[:40], scale="prediction").values[..., -1]
    expected = interventional_values(model, X, X[:40])
    # Trees have interactions, which their path-dependent values share out in another way.
    tolerance, agreement = (0.2, 0.97) if isinstance(model, tw.LinearClassifier) else (0.3, 0.85)
    assert np.abs(found - expected).mean() < tolerance * np.abs(expected).mean()
    is_clear = np.abs(expected) > 0.01
    assert np.mean(np.sign(found) == np.sign(expected), where=is_clear) > agreement


def test_sampled_values_start_from_the_mean_of_all_the_background(table):
    X = table["a", "b", "c", "constant"]
    assert_starts_from_the_mean(tw.AdaBoostClassifier(n_estimators=9).fit(X, table["flag"]), X)


def test_a_row_whose_values_are_all_zero_still_adds_up(table):
    model, blank = tw.fit(table["a", "b", "flag"], "flag"), table["a", "b"].clear(1)
    found = tw.explain(model, blank, scale="prediction")
    assert model.name == "linear"
    np.testing.assert_allclose(found.values.sum(axis=1) + found.base, model.predict_proba(blank))


def test_a_model_that_holds_no_mean_does_not_call_its_base_usual(table):
    X = table["a", "b"]
    model = tw.LinearClassifier().fit(X, table["flag"])
    del model.fitted.extras["answer_bins"]
    found = tw.explain(model, X.head(1), scale="prediction")
    assert (found.base_is_mean, " as a baseline: " in found.sentences()[0]) == (False, True)
    np.testing.assert_allclose(found.base, model.predict_proba(X.mean())[0], atol=1e-3)


def test_sampled_values_take_a_block_of_memory_whatever_the_columns(random, monkeypatch):
    X = random.normal(size=(32, 150))
    model = tw.AdaBoostRegressor(n_estimators=5, random_state=0).fit(X, X[:, 0] * X[:, 1])
    whole = tw.explain(model, X[:2], background=X).values
    monkeypatch.setattr(shapley, "_CELLS_AT_ONCE", 1 << 16)
    tracemalloc.start()
    in_blocks = tw.explain(model, X[:2], background=X).values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(in_blocks, whole)
    assert peak < 64 * 150 * 150 * 8 / 4
