"""Odd values, and changes that should make no difference, for every kind of estimator."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import truewood as tw
from truewood import limits
from truewood.tables import levels

ROWS = np.arange(100)
STEP = 1.0 * (ROWS >= 50)


def make(name, task="Regressor", **given):
    kind = getattr(tw, name + task)
    if name == "Stacking":
        given["estimators"] = [
            ("a", make("ExtraTrees", task)),
            ("b", make("GradientBoosting", task)),
        ]
    elif name == "SeedAverage":
        given |= {"estimator": make("ExtraTrees", task), "n_seeds": 2}
    elif name in ("RandomForest", "ExtraTrees"):
        given["n_estimators"] = 20
    return kind(random_state=0, **given)


MADE_OF_TREES = [
    "DecisionTree",
    "RandomForest",
    "ExtraTrees",
    "GradientBoosting",
    "AdaBoost",
    "Stacking",
    "SeedAverage",
]
every_kind = pytest.mark.parametrize("name", [*MADE_OF_TREES, "Linear", "Network"])
few_seeds = settings(max_examples=4)


def mixed(seed, rows=120):
    random = np.random.default_rng(seed)
    city, size = random.choice(["Bern", "Oslo", "Rome"], rows), random.normal(size=rows)
    X = pl.DataFrame(
        {
            "city": city,
            "size": pl.Series(size).scatter(random.integers(0, rows, 9), None),
            "day": np.datetime64("2022-01-01") + random.integers(0, 700, rows),
        }
    )
    return X, 2 * size + 3 * (city == "Oslo") + random.normal(size=rows)


@every_kind
@pytest.mark.parametrize(
    "feature",
    [1_699_999_950.0 + ROWS, 2**60 + ROWS, ROWS * 1e-12, np.datetime64("2024-01-01", "s") + ROWS],
    ids=["epoch", "id", "tiny", "seconds"],
)
def test_a_feature_means_the_same_at_any_scale_or_offset(name, feature):
    plain, odd = (make(name).fit(x[:, None], STEP).predict(x[:, None]) for x in (ROWS, feature))
    assert odd[[10, 90]] == pytest.approx(plain[[10, 90]], abs=0.02)


def test_sparse_whole_numbers_beyond_float64_stay_apart():
    X = sparse.csr_array(2**60 + ROWS[:, None])
    assert np.array_equal(tw.DecisionTreeRegressor().fit(X, ROWS).predict(X), ROWS)


@every_kind
@few_seeds
@given(st.integers(0, 99), st.sampled_from([1e-9, 3.0, 1e12]), st.sampled_from([0, 1e5]))
def test_the_target_and_the_weights_may_have_any_scale(name, seed, scale, offset):
    (X, y), weights = mixed(seed), np.random.default_rng(seed).integers(1, 4, 120)
    expected = make(name).fit(X, y, weights).predict(X)
    found = make(name).fit(X, (y + offset) * scale, weights * scale).predict(X) / scale - offset
    # Rounding may break a tie between two splits the other way.
    assert np.median(np.abs(found - expected)) < 0.02 * y.std()


@every_kind
@few_seeds
@given(
    st.integers(0, 99),
    st.permutations(["city", "size", "day"]),
    st.sampled_from(["Regressor", "Classifier"]),
)
def test_library_column_order_threads_and_saving_change_no_bit(
    tmp_path_factory, name, seed, order, task
):
    X, y = mixed(seed)
    y, method = (y, "predict") if task == "Regressor" else (np.digitize(y, [0, 2]), "predict_proba")
    threads = [{"n_jobs": n} if "n_jobs" in make(name).get_params() else {} for n in (1, 3)]
    expected = getattr(make(name, task, **threads[0]).fit(X, y), method)(X)
    path = tmp_path_factory.getbasetemp() / "invariant.tw"
    tw.save(make(name, task, **threads[1]).fit(X.to_pandas(), pd.Series(y)), path)
    assert np.array_equal(getattr(tw.load(path), method)(X[order].to_arrow()), expected)


@every_kind
def test_a_zero_weight_is_an_absent_row(name):
    X, y = mixed(0)
    padded = make(name).fit(X, np.append(y[:80], [1e6] * 40), np.arange(120) < 80)
    assert padded.predict(X) == pytest.approx(make(name).fit(X[:80], y[:80]).predict(X))


@every_kind
def test_sorted_categories_are_learned_and_a_new_one_gets_a_middle_answer(name):
    X = pd.DataFrame({"city": np.repeat(["Bern", "Oslo", "Rome"], [40, 120, 40])})
    model = make(name).fit(X, np.repeat([0.0, 10, 50], [40, 120, 40]))
    found = model.predict(pd.DataFrame({"city": ["Rome", "Bern", "Aarau", "Zug", None]}))
    assert found[:2] == pytest.approx([50, 0], abs=1)
    assert found[2:] == pytest.approx([13] * 3, abs=4)


@every_kind
def test_a_blank_first_seen_at_prediction_gets_no_extreme_answer(name):
    x = np.arange(200.0)[:, None]
    assert make(name).fit(x, 10.0 * (np.abs(x[:, 0] - 99.5) > 70)).predict([[np.nan]]) < 3.5


@pytest.mark.parametrize("name", MADE_OF_TREES)
@pytest.mark.parametrize("high", [np.inf, np.nan])
def test_infinity_and_blanks_can_be_the_signal(name, high):
    X = np.where(STEP, high, 7.0)[:, None]
    assert make(name).fit(X, STEP).predict(X)[[10, 90]] == pytest.approx([0, 1], abs=0.05)


@every_kind
def test_a_class_of_one_row_breaks_nothing(name):
    y = np.where(STEP, "high", "low").astype(object)
    y[50] = "middle"
    model = make(name, "Classifier").fit(ROWS[:, None], y)
    assert model.predict([[10], [90]]).tolist() == ["low", "high"]
    assert model.predict_proba([[10]]).shape == (1, 3)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_a_verdict_holds_at_any_scale(scale):
    X, y = mixed(0, 60)
    plain, odd = (tw.fit(X.with_columns(y=y * s), "y", shuffle=True).to_dict() for s in (1, scale))
    assert (odd["outcome"], odd["score"] / scale) == ("better", pytest.approx(plain["score"], 0.05))


def test_a_code_is_not_the_number_that_it_spells():
    X = pl.DataFrame({"code": ["7"] * 10 + ["x"] * 30})
    model = tw.DecisionTreeRegressor().fit(X, [1] * 10 + [0] * 30)
    assert model.predict(pl.DataFrame({"code": ["7.0", "007"]})).tolist() == [1, 0]


@every_kind
def test_a_target_with_too_many_classes_gets_an_explanation(name):
    labels = [f"order {number}" for number in range(50_000)]
    with pytest.raises(ValueError, match=r"50,000 different values.*regressor"):
        make(name, "Classifier").fit(np.zeros((50_000, 1)), labels)


def test_other_limits_are_refused_by_name(monkeypatch):
    with pytest.raises(ValueError, match="rows times classes"):
        tw.GradientBoostingClassifier().fit(np.zeros((100_000, 1)), np.arange(100_000) % 6000)
    with pytest.raises(ValueError, match="columns; the limit"):
        tw.RandomForestRegressor().fit(sparse.csr_array((2, limits.MOST_COLUMNS + 1)), [1, 2])
    monkeypatch.setattr(levels, "MOST_CATEGORIES", 2)
    with pytest.raises(ValueError, match="'city' has 3 categories"):
        tw.RandomForestRegressor().fit(*mixed(0))


@pytest.mark.parametrize("scale", [0, 1])
def test_decimal_labels_come_back_as_the_same_numbers(scale):
    labels = (pl.Series([1, 3] * 20) / (1 + scale)).cast(pl.Decimal(5, scale))
    table = pl.DataFrame({"x": [0.0, 1.0] * 20, "y": labels})
    assert tw.fit(table, "y").predict(table).tolist() == labels.to_list()
