"""Raw frames: text, categories, dates and blanks, from any library."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import truewood as tw

CITY = ["Bern"] * 40 + ["Oslo"] * 120 + ["Rome"] * 40
PRICE = np.repeat([0.0, 10, 50], [40, 120, 40])


def forest(X, y, **settings):
    return tw.RandomForestRegressor(20, random_state=0, **settings).fit(X, y)


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.to_pandas,
        pl.DataFrame.to_arrow,
        lambda X: X.to_pandas(use_pyarrow_extension_array=True),
        lambda X: X.to_pandas().convert_dtypes(),
        lambda X: X.to_pandas().astype(object),
        lambda X: X.to_pandas().astype({"city": "category"}),
        lambda X: X.cast({"city": pl.Categorical, "day": pl.Datetime("ns"), "rooms": pl.Float32}),
        lambda X: X.rows(),
    ],
)
def test_every_library_gives_the_same_model(shop, convert):
    X, y = shop.drop("price", "dear"), shop["price"]
    reference = forest(X, y)
    assert np.array_equal(forest(convert(X), y).predict(convert(X)), reference.predict(X))
    assert np.array_equal(reference.predict(convert(X)), reference.predict(X))


def test_columns_are_matched_by_name(shop):
    model = forest(shop.drop("price", "dear"), shop["price"])
    assert np.array_equal(model.predict(shop.select(reversed(shop.columns))), model.predict(shop))
    with pytest.raises(ValueError, match=r"lacks the column 'size'.*Did you mean 'Size'\?"):
        model.predict(shop.rename({"size": "Size"}))


def test_importances_are_by_source_column(shop):
    model = forest(shop.drop("price", "dear"), shop["price"])
    assert model.feature_names_in_[np.argsort(-model.feature_importances_)[:2]].tolist() == [
        "size",
        "city",
    ]
    assert model.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "kind", [tw.DecisionTreeRegressor, tw.RandomForestRegressor, tw.ExtraTreesRegressor]
)
def test_an_unseen_or_blank_category_gets_a_middle_answer_whatever_its_spelling(kind):
    model = kind(random_state=0).fit(pl.DataFrame({"city": CITY}), PRICE)
    predicted = model.predict(pl.DataFrame({"city": ["Aarau", "Zug", None, "Rome"]}))
    assert predicted.tolist() == [10, 10, 10, 50]


def test_a_blank_category_has_its_own_answer_which_an_unseen_one_does_not_share():
    model = forest(pl.DataFrame({"city": CITY[:160] + [None] * 40}), PRICE)
    assert model.predict(pl.DataFrame({"city": [None, "Lima"]})).tolist() == [50, 10]
    assert model.predict(pd.DataFrame({"city": [np.nan]})).tolist() == [50]


def test_categories_are_matched_by_value():
    model = forest(
        pd.DataFrame({"code": pd.Categorical(np.repeat([7, 3, 5], [40, 120, 40]))}), PRICE
    )
    for codes in [5.0, 7.0], pd.Categorical([5.0, 7.0], [7.0, 1.5, 5.0]), ["5", "7.0"]:
        assert model.predict(pd.DataFrame({"code": codes})).tolist() == [50, 0]
    model = forest(
        pl.DataFrame({"width": np.repeat(["1.50", "wide", "2.0"], [40, 120, 40])}), PRICE
    )
    assert model.predict(pl.DataFrame({"width": [2.0, 1.5]})).tolist() == [50, 0]


@pytest.mark.parametrize("kind", [tw.DecisionTreeRegressor, tw.RandomForestRegressor])
def test_one_split_finds_any_set_of_categories(random, kind):
    codes, dear = random.integers(0, 40, 3000), random.random(40) < 0.5
    X = pl.DataFrame({"product": codes.astype(str)})
    assert np.array_equal(kind(max_depth=1).fit(X, dear[codes]).predict(X), dear[codes])


def many_levels(random, effect, levels, rows=6000):
    codes, x = random.integers(0, levels, rows), random.normal(size=rows)
    y = x + effect * random.normal(size=levels)[codes] + random.normal(size=rows)
    return pl.DataFrame({"x": x, "shop": codes.astype(str)}), codes, y


def held_out_error(X, y):
    return np.std(forest(X[:4000], y[:4000], min_samples_leaf=5).predict(X[4000:]) - y[4000:])


def test_thousands_of_meaningless_categories_do_no_harm(random):
    X, codes, y = many_levels(random, 0, 2000)
    assert held_out_error(X, y) < 1.01 * held_out_error(X.with_columns(shop=codes), y)
    out_of_bag = (
        tw.RandomForestRegressor(oob_score=True, random_state=0).fit(X[["shop"]], y).oob_score_
    )
    assert out_of_bag < 0


@pytest.mark.parametrize(
    ("rows", "levels", "effect"), [(2000, 36, 0), (2000, 36, 0.25), (300, 8, 0)]
)
def test_categories_do_not_leak_the_target_into_the_out_of_bag_score(random, rows, levels, effect):
    codes = random.integers(0, levels, (3 * rows, 20))
    y = effect * sum(random.normal(size=levels)[column] for column in codes.T) + random.normal(
        size=3 * rows
    )
    X = pl.DataFrame(codes).cast(pl.String)
    model = tw.RandomForestRegressor(max_features=0.3, oob_score=True, random_state=0).fit(
        X[:rows], y[:rows]
    )
    assert model.oob_score_ < model.score(X[rows:], y[rows:]) + 0.05


def test_columns_that_are_not_used_may_hold_anything():
    X = pd.DataFrame({"^city$": CITY, "tags": [[1], [2]] * 100})
    assert np.array_equal(forest(X[["^city$"]], PRICE).predict(X), PRICE)
    with pytest.raises(ValueError, match="'tags' holds"):
        forest(X, PRICE)


def test_thousands_of_meaningful_categories_are_learned(random):
    X, codes, y = many_levels(random, 2, 1000)
    assert held_out_error(X, y) < 0.75 * held_out_error(X.with_columns(shop=codes), y)


def test_many_categories_predict_many_classes(random):
    codes = random.integers(0, 600, 6000)
    X, y = (
        pl.DataFrame({"code": codes.astype(str)}).hstack(pl.DataFrame(random.random((6000, 4)))),
        codes * 7 % 5,
    )
    assert (
        tw.RandomForestClassifier(30, random_state=0)
        .fit(X[:4000], y[:4000])
        .score(X[4000:], y[4000:])
        > 0.97
    )


def test_a_single_tree_fits_its_rows_exactly_however_many_categories(random):
    codes = random.permutation(np.arange(6000) % 900)
    X, y = pl.DataFrame({"shop": codes.astype(str)}), random.normal(size=900)[codes]
    assert np.array_equal(tw.DecisionTreeRegressor().fit(X, y).predict(X), y)


def test_the_targets_scale_does_not_change_how_categories_are_read(shop):
    X, y = shop.drop("price", "dear"), shop["price"].to_numpy()
    np.testing.assert_allclose(
        forest(X, y * 1e-7 + 3).predict(X), forest(X, y).predict(X) * 1e-7 + 3, rtol=1e-14
    )


def test_the_parts_of_a_date_carry_on_into_the_future():
    moments = pd.date_range("2023-01-01", periods=4000, freq="5h")
    y = 10 * (moments.day_of_week >= 5) + (moments.hour >= 12)
    X = pd.DataFrame({"when": moments})
    np.testing.assert_allclose(forest(X[:3000], y[:3000]).predict(X[3000:]), y[3000:], atol=1e-9)


def test_a_date_means_the_same_in_any_unit_zone_or_spelling():
    moments = pd.Series(pd.date_range("2024-03-01", periods=200, freq="7h", tz="Europe/Oslo"))
    model = tw.DecisionTreeRegressor().fit(pd.DataFrame({"when": moments}), moments.dt.hour)
    for same in (
        moments.dt.as_unit("s"),
        moments.dt.as_unit("ns"),
        moments.dt.tz_convert("Asia/Tokyo"),
        moments.dt.tz_localize(None),
        moments.astype(str),
    ):
        assert np.array_equal(model.predict(pd.DataFrame({"when": same})), moments.dt.hour)


@pytest.mark.parametrize(
    "value",
    [
        lambda n: datetime.timedelta(seconds=n),
        lambda n: datetime.time(n // 60, n % 60),
        lambda n: datetime.date(2020, 1, 1) + datetime.timedelta(n),
        lambda n: decimal.Decimal(n) / 100,
        lambda n: 2**60 + n,
    ],
)
@pytest.mark.parametrize("library", [pl, pd])
def test_other_ordered_kinds_keep_their_order(library, value):
    X = library.DataFrame({"v": [value(n) for n in range(200)], "other": np.zeros(200)})
    assert np.array_equal(tw.DecisionTreeRegressor(max_depth=2).fit(X, PRICE).predict(X), PRICE)


@pytest.mark.parametrize(
    "labels",
    [
        [1, 5],
        ["no", "yes"],
        [False, True],
        [2.0, 7.0],
        pd.Categorical(["b", "a"]),
        pl.Series(["x", "y"]),
    ],
)
def test_labels_come_back_as_given(labels):
    predicted = tw.DecisionTreeClassifier().fit([[0], [1]], labels).predict([[0], [1]]).tolist()
    assert [(label, type(label)) for label in predicted] == [
        (label, type(label)) for label in labels
    ]


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1], [2]], [1.0, np.nan], "NaN"),
        ([[1], [2]], ["a", None], "blank"),
        ([[1], [2]], [0.5, 1.5], "continuous"),
        ([[1], [2]], [0, 1, 1], "2 rows"),
        ([1, 2], [0, 1], "Reshape"),
        (pl.DataFrame({"tags": [[1], [2]]}), [0, 1], "'tags' holds List"),
        (pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]), [0, 1], "named 'a'"),
        (pl.LazyFrame({"a": [1, 2]}), [0, 1], "lazy"),
    ],
)
def test_bad_input_is_refused_with_its_cause(X, y, message):
    with pytest.raises(ValueError, match=message):
        tw.RandomForestClassifier(2).fit(X, y)


def test_a_column_that_changed_its_kind_is_named(shop):
    model = forest(shop.drop("price", "dear"), shop["price"])
    with pytest.raises(ValueError, match="'size' held numbers in training, but has 'large'"):
        model.predict(shop.with_columns(size=pl.lit("large")))
    with pytest.raises(ValueError, match="'day' held dates"):
        model.predict(shop.with_columns(day=5))
