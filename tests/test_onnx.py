"""Exported models, run in onnxruntime."""

from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from sklearn import ensemble

import truewood as tw


def as_input(column):
    """A column as docs/scaling.md says that the file takes it."""
    if column.dtype == pl.String:
        return column.fill_null("").to_numpy()
    if column.dtype in (pl.Date, pl.Datetime):
        return column.dt.epoch("us").cast(float).to_numpy() / 1e6
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds().cast(float).to_numpy() / 1e6
    if column.dtype == pl.Time:
        return column.to_physical().cast(float).to_numpy() / 1e9
    return column.cast(float).to_numpy()


def run_onnx(model, X, path):
    tw.to_onnx(model, path := path / "m.onnx")
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    if isinstance(X, np.ndarray):
        return session.run(None, {"X": X})

    inputs = {own.name: as_input(X[own.name])[:, None] for own in session.get_inputs()}
    return session.run(None, inputs)


def assert_agrees(model, X, path):
    expected = getattr(model, "predict_proba", model.predict)(X)
    np.testing.assert_allclose(run_onnx(model, X, path)[-1], expected, atol=1e-9)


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


def stamps(random, start, step, steps, rows=600):
    """Timestamps that lie a whole number of steps, each of so many microseconds, from a start."""
    return pl.Series(np.datetime64(start, "us") + random.integers(0, steps, rows) * step)


COLUMN_KINDS = {
    "days": lambda random: stamps(random, "1965-03-01", 86_400 * 10**6, 4000).cast(pl.Date),
    "hours": lambda random: stamps(random, "2023-11-15", 3600 * 10**6, 9000),
    "quarter hours": lambda random: stamps(random, "2023-11-15", 900 * 10**6, 35_000),
    "minutes": lambda random: stamps(random, "2023-11-15", 60 * 10**6, 3000),
    "minutes around 1970": lambda random: stamps(random, "1969-12-31", 60 * 10**6, 3000),
    "seconds in 1931": lambda random: stamps(random, "1931-02-28T23:55", 10**6, 900),
    "tenths": lambda random: stamps(random, "2024-12-31T23:59:30", 10**5, 900),
    "tenths in 1955": lambda random: stamps(random, "1955-12-31T23:59:30", 10**5, 900),
    "microseconds": lambda random: stamps(random, "2024-02-29T23:59:59.9995", 1, 900),
    "minutes in 9999": lambda random: stamps(random, "9999-01-01", 60 * 10**6, 3000),
    "UTC": lambda random: stamps(random, "2023-11-15", 6 * 10**8, 900).dt.replace_time_zone("UTC"),
    "durations": lambda random: pl.Series(
        random.integers(-400, 400, 600) * 10**5, dtype=pl.Duration
    ),
    "times of day": lambda random: stamps(random, "2000-01-01", 10**5, 900).dt.time(),
    "float32": lambda random: pl.Series(random.integers(-400, 400, 600) / 10, dtype=pl.Float32),
    "whole numbers": lambda random: pl.Series(random.integers(0, 900, 600)),
    "flags": lambda random: pl.Series(random.random(600) < 0.3),
    "few labels": lambda random: pl.Series(random.choice(list("abcdef"), 600)),
    "many labels": lambda random: pl.Series(random.integers(0, 90, 600).astype(str)) + "x",
}
MODEL_KINDS = [
    tw.DecisionTreeRegressor(),
    tw.DecisionTreeClassifier(max_depth=6),
    tw.RandomForestRegressor(5),
    tw.RandomForestClassifier(9, max_depth=2),
    tw.ExtraTreesRegressor(5),
    tw.GradientBoostingRegressor(n_estimators=10, early_stopping=False, min_samples_leaf=2),
    tw.GradientBoostingClassifier(n_estimators=5, plain=True),
    tw.LinearRegressor(),
    tw.LinearClassifier(),
]


@pytest.mark.parametrize("kind", COLUMN_KINDS)
@pytest.mark.parametrize("model", MODEL_KINDS, ids=lambda model: type(model).__name__)
def test_any_model_agrees_on_any_kind_of_column(random, tmp_path, model, kind):
    """Values on a grid often land halfway between two training values, which is on a threshold."""
    X = pl.DataFrame({"a": COLUMN_KINDS[kind](random).scatter(range(0, 600, 23), None)})
    y = random.integers(0, 3, 150)
    assert_agrees(model.set_params(random_state=0).fit(X[:150], y), X, tmp_path)


@pytest.mark.parametrize(
    "zone", ["Etc/GMT-9", "Asia/Kolkata", "Europe/Berlin", "America/St_Johns", "Pacific/Apia"]
)
def test_a_date_keeps_the_clock_of_its_zone(random, tmp_path, zone):
    utc = pl.concat(
        [
            stamps(random, "1750-01-01", 900 * 10**6, 15_000_000, 1000),
            stamps(random, "2011-01-01", 900 * 10**6, 35_000, 1000),
            # Berlin's clocks went forward at the middle one of these seconds.
            stamps(random, "2024-03-31T00:59:59", 10**6, 3, 30),
        ]
    )
    X = utc.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).scatter(0, None).to_frame("at")
    y = (X["at"].dt.hour() + 24.0 * X["at"].dt.weekday()).fill_null(0)
    for model in tw.DecisionTreeRegressor(), tw.LinearRegressor():
        assert_agrees(model.fit(X[::2], y[::2]), X, tmp_path)


def test_an_array_of_float32_agrees_once_it_is_widened(random, tmp_path):
    X = (random.integers(0, 900, (600, 2)) / 10).astype(np.float32)
    for model in MODEL_KINDS:
        model.set_params(random_state=0).fit(X[:150], random.integers(0, 3, 150))
        expected = getattr(model, "predict_proba", model.predict)(X)
        found = run_onnx(model, X.astype(np.float64), tmp_path)[-1]
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_an_array_of_durations_agrees_as_seconds(random, tmp_path):
    X = (random.integers(0, 900, (600, 2)) * 100).astype("m8[ms]")
    model = tw.RandomForestRegressor(5, random_state=0).fit(X[:150], random.normal(size=150))
    found = run_onnx(model, X / np.timedelta64(1, "s"), tmp_path)[-1]
    np.testing.assert_allclose(found, model.predict(X))


def test_seconds_that_are_off_in_their_last_bit_mean_the_same_moment(random, tmp_path):
    X = stamps(random, "2023-11-15", 3600 * 10**6, 900).to_frame("at")
    model = tw.RandomForestRegressor(5, random_state=0).fit(X[:150], random.normal(size=150))
    for direction in -np.inf, np.inf:
        seconds = pl.DataFrame({"at": np.nextafter(as_input(X["at"]), direction)})
        np.testing.assert_allclose(run_onnx(model, seconds, tmp_path)[-1], model.predict(X))


def test_no_root_has_two_children_with_one_id(random, tmp_path):
    """onnxruntime 1.21 to 1.23 would take such a root for a leaf."""
    X = random.normal(size=(40, 2))
    for seed in range(30):
        forest = tw.RandomForestRegressor(3, max_leaf_nodes=3 + seed % 3, random_state=seed)
        assert_agrees(forest.fit(X, random.normal(size=40)), X, tmp_path)
        nodes = onnx.load(tmp_path / "m.onnx").graph.node
        (trees,) = [node for node in nodes if node.op_type == "TreeEnsemble"]
        ids = {attribute.name: attribute.ints for attribute in trees.attribute}
        for root in ids["tree_roots"]:
            assert ids["nodes_truenodeids"][root] != ids["nodes_falsenodeids"][root]


def test_empty_text_is_a_blank(tmp_path):
    X = pl.DataFrame({"note": ["a", "", "b", None] * 9})
    assert_agrees(tw.DecisionTreeRegressor().fit(X, [1, 2, 3, 4] * 9), X, tmp_path)


def test_an_older_model_that_tells_empty_text_from_a_blank_is_refused(tmp_path):
    X = pl.DataFrame({"note": ["a", "b", None] * 5})
    model = tw.DecisionTreeRegressor().fit(X, [1, 2, 3] * 5)
    (column,) = model.schema.columns
    older = replace(model.schema, columns=[replace(column, labels=["", "b", None])])
    with pytest.raises(tw.InputError, match=r"'note'.*empty text"):
        tw.to_onnx(model.adopt(model.fitted._replace(schema=older)), tmp_path / "m.onnx")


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
