"""Infrequent, missing and ordered categories, and columns with very many classes."""

import pickle

import numpy as np
import onnxruntime
import polars as pl
import pytest
from sklearn.base import clone

import truewood as tw
from truewood.tables import target_encoding
from truewood.tables.categories import CategoryColumn

SIMPLE = [
    tw.DecisionTreeRegressor(),
    tw.RandomForestRegressor(10),
    tw.ExtraTreesRegressor(10),
    tw.GradientBoostingRegressor(n_estimators=80, learning_rate=0.2, min_samples_leaf=1),
    tw.LinearRegressor(),
]
OTHERS = [
    tw.LinearRegressor(intervals=True),
    tw.NetworkRegressor(n_epochs=2),
    tw.AdaBoostRegressor(n_estimators=3),
    tw.AdaBoostRegressor(tw.RandomForestRegressor(2), n_estimators=4),
    tw.SeedAverageRegressor(tw.DecisionTreeRegressor(), 2),
    tw.StackingRegressor([("tree", tw.DecisionTreeRegressor())], passthrough=True),
    tw.AutoRegressor(max_trials=2),
]
GRADES = ["none", "poor", "fair", "good", "very good", "excellent"]


def fitted(model, X, y, **arguments):
    return clone(model).set_params(random_state=0).fit(X, y, **arguments)


def column(values, dtype=pl.String):
    return pl.DataFrame({"c": pl.Series(values, dtype=dtype)})


@pytest.fixture
def payroll(random):
    """People with one, two or four rows. Only those with four have 'often' in their address."""
    counts = random.choice([1, 2, 4], 150)
    emails = [f"{n}.{'often' if rows > 2 else 'seldom'}@example" for n, rows in enumerate(counts)]
    pay = random.lognormal(11, 0.4, 150)
    return column(np.repeat(emails, counts)), np.repeat(pay, counts)


@pytest.mark.parametrize("model", SIMPLE + OTHERS, ids=lambda model: type(model).__name__)
def test_an_infrequent_category_is_not_stored_and_predicts_as_an_unseen_one(
    payroll, model, tmp_path
):
    model = fitted(model, *payroll)
    tw.save(model, tmp_path / "m.tw")
    for contents in (tmp_path / "m.tw").read_bytes(), pickle.dumps(model):
        assert b"often" in contents
        assert b"seldom" not in contents
    asked = [*payroll[0].filter(pl.col("c").str.contains("seldom"))["c"], "nobody"]
    predicted = tw.load(tmp_path / "m.tw").predict(column(asked))
    np.testing.assert_allclose(predicted, predicted[-1], rtol=1e-6)


def test_an_enum_of_names_is_read_as_text_is(payroll):
    X, y = payroll
    as_enum = X.cast(pl.Enum(X["c"].unique(maintain_order=True)))
    assert fitted(SIMPLE[1], as_enum, y).schema == fitted(SIMPLE[1], X, y).schema


@pytest.mark.parametrize("model", SIMPLE, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("rare", [["x"], ["x", "x"], ["x", "y"], [None]], ids=str)
@pytest.mark.parametrize("dtype", [pl.String, pl.Enum(["a", "x", "y", "b"])], ids=["text", "enum"])
def test_one_or_two_infrequent_rows_cannot_be_split_off(model, rare, dtype):
    X, y = column(["a"] * 60 + ["b"] * 40 + rare, dtype), [0] * 60 + [10] * 40 + [1000] * len(rare)
    assert fitted(model, X, y).predict(column([*rare, "unseen"])).max() < 100


def test_a_warm_start_cannot_split_off_one_new_row():
    X, y = column(["a"] * 60 + ["b"] * 40 + ["x"]), [0] * 60 + [10] * 40 + [1000]
    forest = tw.ExtraTreesRegressor(1, warm_start=True).fit(X[:100], y[:100])
    assert forest.set_params(n_estimators=5).fit(X, y).predict(X).max() < 100


def test_rows_are_counted_and_not_weights():
    X = column(["heavy"] + ["light"] * 3 + ["zeroed"] * 3 + ["usual"] * 5)
    weights = [100] + [0.01] * 3 + [1, 1, 0] + [1] * 5
    model = tw.DecisionTreeRegressor().fit(X, np.arange(12), weights)
    assert model.schema.columns[0].labels == ["light", "usual"]


@pytest.mark.parametrize("model", SIMPLE, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("rows", [2, 9])
def test_a_column_without_a_frequent_category_is_constant(model, rows):
    X = column(list("abcdefghi")[:rows])
    assert np.ptp(fitted(model, X, np.arange(rows)).predict(X)) == 0


def test_a_report_and_its_model_name_no_infrequent_category(random, tmp_path):
    teams = ["often a", "often b"] * 100 + [f"seldom {n}" for n in range(8)]
    y = np.append(np.tile([0, 10], 100), np.full(8, 30)) + random.normal(size=208)
    model = tw.fit(column(teams).with_columns(y=y), "y", shuffle=True)
    tw.save(model, tmp_path / "m.tw")
    model.report(tmp_path / "report.html")
    assert model.insights.dependence[0]["grid"] == ["often a", "often b"]
    for path in tmp_path.iterdir():
        assert b"often a" in path.read_bytes()
        assert b"seldom" not in path.read_bytes()


def test_a_tree_names_the_pool_and_not_its_members():
    X, y = column([*"aaabbb", "x", "y", "z"]), [0] * 6 + [9] * 3
    assert "c is not (infrequent)?" in tw.tree_text(tw.DecisionTreeRegressor().fit(X, y))


def test_the_empty_string_is_missing():
    X, y = column(["a"] * 9 + ["", "", None]), [0] * 9 + [5] * 3
    model = tw.DecisionTreeRegressor().fit(X, y)
    assert model.schema.columns[0].labels == ["a", None]
    for repeats in 1, 300:
        assert model.predict(column(["", None, "a"] * repeats)).tolist() == [5, 5, 0] * repeats


def test_an_earlier_model_keeps_the_empty_string_apart():
    earlier = CategoryColumn("c", ["", "a", None], [[0, 1, 2, None]])
    assert earlier.codes(pl.Series(["", None, "b"])).tolist() == [0, 2, 3]


@pytest.mark.parametrize("model", SIMPLE, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("rows", [0, 2])
@pytest.mark.parametrize("means", [[0, 10, 20, 30, 40, 50], [0, 60, 10, 30, 40, 50]], ids=str)
def test_an_ordered_level_with_too_few_rows_predicts_between_its_neighbours(model, rows, means):
    codes = np.repeat(np.arange(6), [150, 60, 30, 30, rows, 30])
    X = column(np.take(GRADES, codes), pl.Enum(GRADES))
    low, middle, high = fitted(model, X, np.take(means, codes)).predict(column(GRADES[3:]))
    assert 29 < low <= middle <= high < 51
    if isinstance(model, tw.LinearRegressor):
        assert low + 1 < middle


def test_the_order_of_many_levels_is_kept_only_if_the_target_follows_it(random):
    levels = [f"level {n}" for n in range(40)]
    codes = random.choice(np.delete(np.arange(40), 30), 1000)
    X = column(np.take(levels, codes), pl.Enum(levels))
    forest = fitted(SIMPLE[1], X, codes)
    assert forest.split_features_[-1] == "c (order)"
    assert 29 <= forest.predict(column(["level 30"]))[0] <= 31
    shuffled = random.permutation(40)[codes]
    as_text = fitted(SIMPLE[1], X.cast(pl.String), shuffled)
    assert fitted(SIMPLE[1], X, shuffled).schema == as_text.schema


@pytest.mark.parametrize("model", SIMPLE, ids=lambda model: type(model).__name__)
def test_onnx_agrees_on_pooled_and_ordered_categories(model, payroll, random, tmp_path):
    X, y = payroll
    grades = pl.Series(random.choice([*GRADES[:4], GRADES[5], ""], len(y))).replace("", None)
    X = X.with_columns(grade=grades.cast(pl.Enum(GRADES)), key=pl.int_range(len(y)).cast(pl.String))
    model = fitted(model, X, y + 1e4 * X["grade"].to_physical().fill_null(9).to_numpy())
    tw.to_onnx(model, tmp_path / "m.onnx")
    later = X.with_columns(grade=random.choice([*GRADES, "", "unseen"], len(y)))
    inputs = {own.name: own.to_numpy()[:, None] for own in later}
    found = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, inputs)[0]
    np.testing.assert_allclose(found.ravel(), model.predict(later), rtol=1e-9)


def test_many_classes_give_the_directions_that_the_exact_method_does(random, monkeypatch):
    codes = random.integers(0, 50, 6000)
    labels = np.where(codes < 10, codes % 2 * (codes < 7) + 2 * (codes >= 7), codes * 7 % 300)
    labels = np.where(codes < 10, labels, labels + random.integers(0, 40, 6000)) % 300
    guide = target_encoding.Guide(labels[None].astype(float), 300, np.ones(6000), None)
    approximate = target_encoding.target_scores(codes, 50, guide, 3)
    monkeypatch.setattr(target_encoding, "_FEW_CHANNELS", 300)
    exact = target_encoding.target_scores(codes, 50, guide, 3)
    np.testing.assert_allclose(approximate, exact, atol=0.02)


def test_categories_times_classes_need_not_fit_in_memory():
    codes = np.arange(300_000) // 3
    guide = target_encoding.Guide(codes[None] % 10_000.0, 10_000, np.ones(300_000), None)
    first, again = (target_encoding.target_scores(codes, 100_000, guide, 3) for _ in range(2))
    assert np.array_equal(first, again)
    assert np.shape(first) == (3, 300_000)
