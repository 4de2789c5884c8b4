"""Exported models, run in onnxruntime."""

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from sklearn import ensemble

import truewood as tw


def run_onnx(model, X, path):
    tw.to_onnx(model, path := path / "m.onnx")
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    if isinstance(X, np.ndarray):
        return session.run(None, {"X": X})

    def fed(column):
        if column.dtype == pl.String:
            return column.fill_null("").to_numpy()
        return (
            (column.dt.epoch("us") / 1e6 if column.dtype.is_temporal() else column)
            .cast(float)
            .to_numpy()
        )

    return session.run(None, {own.name: fed(X[own.name])[:, None] for own in session.get_inputs()})


MODELS = [
    (tw.DecisionTreeRegressor(), "price"),
    (tw.DecisionTreeClassifier(), "rooms"),
    (tw.DecisionTreeClassifier(ccp_alpha=1), "rooms"),
    (tw.RandomForestClassifier(9), "dear"),
    (tw.RandomForestClassifier(9, criterion="entropy"), "lift"),
    (tw.ExtraTreesRegressor(5, criterion="absolute_error"), ["price", "rooms"]),
    (tw.GradientBoostingRegressor(loss="poisson"), "price"),
    (tw.GradientBoostingClassifier(), "dear"),
    (tw.GradientBoostingClassifier(n_estimators=20), "rooms"),
    (tw.GradientBoostingClassifier(n_estimators=20, plain=True), "rooms"),
    (tw.LinearClassifier(), "rooms"),
    (tw.SeedAverageRegressor(tw.LinearRegressor(), 2), "price"),
]


@pytest.mark.parametrize(("model", "target"), MODELS, ids=str)
def test_frames_with_blanks_categories_and_dates(shop, random, tmp_path, model, target):
    few = pl.Series(random.choice(list("abcdefghijkl"), len(shop))).scatter(range(0, 400, 9), None)
    shop = shop.with_columns(
        few=few, price=pl.col("price") + 20 * few.is_in(["b", "k"]).fill_null(False).cast(int)
    )
    X = shop.drop(target)
    model.set_params(random_state=0).fit(X[:300], shop[target][:300])
    odd = X.head(40).with_columns(city=pl.lit("new"), few=pl.lit("new"), day=pl.lit(None, pl.Date))
    X = pl.concat([X, odd, odd.with_columns(city=pl.lit(None, pl.String), size=pl.lit(-np.inf))])
    *labels, answers = run_onnx(model, X, tmp_path)
    np.testing.assert_allclose(
        answers, getattr(model, "predict_proba", model.predict)(X), atol=1e-9
    )
    if labels:
        assert np.mean(labels[0] == model.predict(X)) > 0.97  # ties may fall either way


def test_values_on_a_threshold_and_next_to_it(random, tmp_path):
    X = random.normal(size=(300, 1)) + 1.7e9
    model = tw.DecisionTreeRegressor().fit(X, random.normal(size=300))
    edges = model.tree_.threshold[model.tree_.feature == 0]
    X = np.concatenate([edges, np.nextafter(edges, np.inf), [np.nan, np.inf, -np.inf]])[:, None]
    np.testing.assert_array_equal(run_onnx(model, X, tmp_path)[-1], model.predict(X))


@pytest.mark.parametrize("part", ["month", "day", "weekday", "ordinal_day", "hour"])
def test_the_calendar(random, tmp_path, part):
    moments = pl.Series(
        "at", np.datetime64("1890-01-01", "us") + random.integers(0, 7 * 10**9, 4000) * 10**6
    )
    X, y = moments.to_frame(), getattr(moments.dt, part)()
    model = tw.DecisionTreeRegressor().fit(X, y)
    np.testing.assert_array_equal(run_onnx(model, X, tmp_path)[-1], y)


def test_the_command_exports_what_fit_saved(run, shop, tmp_path):
    run("fit train.csv --target size --metric rmsle -o m.tw")
    assert (run("export m.tw -o other.onnx")[0], (tmp_path / "other.onnx").exists()) == (0, True)
    model = tw.load("m.tw")
    np.testing.assert_allclose(run_onnx(model, shop, tmp_path)[-1], model.predict(shop))


@pytest.mark.parametrize(
    ("model", "X", "name"),
    [
        (tw.AdaBoostRegressor(), np.eye(9), "AdaBoostRegressor"),
        (ensemble.BaggingRegressor(), np.eye(9), "BaggingRegressor"),
        (tw.DecisionTreeRegressor(), pl.DataFrame({"key": np.arange(9) + 2**60}), "'key'"),
    ],
)
def test_what_cannot_be_exported_is_named(tmp_path, model, X, name):
    with pytest.raises(tw.InputError, match=name):
        tw.to_onnx(model.fit(X, np.arange(9)), tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())
