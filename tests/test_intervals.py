"""Prediction intervals hold their level."""

import json
import pickle

import numpy as np
import polars as pl
import pytest

import truewood as tw

KINDS = [
    tw.RandomForestRegressor,
    tw.ExtraTreesRegressor,
    tw.GradientBoostingRegressor,
    tw.LinearRegressor,
]


def skewed(random, rows):
    X = random.uniform(0, 1, (rows, 3))
    return X, (1 + 9 * X[:, 0]) * random.lognormal(0, 0.5, rows)


def covered(ends, y):
    return np.mean((ends[:, 0] <= y) & (y <= ends[:, 1]))


@pytest.mark.parametrize("kind", KINDS)
def test_intervals_and_quantiles_hold_in_quiet_and_noisy_rows(random, kind):
    model = kind(intervals=True, random_state=0).fit(*skewed(random, 3000))
    X, y = skewed(random, 10_000)
    for level in 0.5, 0.9, 0.99:
        assert covered(model.predict_interval(X, level), y) == pytest.approx(
            level, abs=0.07 * np.sqrt(level * (1 - level))
        )
    ends, predicted = model.predict_interval(X), model.predict(X).clip(0)
    assert ((ends[:, 0] <= predicted) & (predicted <= ends[:, 1])).all()
    for part in X[:, 0] < 0.2, X[:, 0] > 0.8:
        assert covered(ends[part], y[part]) == pytest.approx(0.9, abs=0.055)
    quantiles = model.predict_quantiles(X, [0.1, 0.5, 0.9])
    assert (np.diff(quantiles) >= 0).all()
    assert (y[:, None] <= quantiles).mean(axis=0) == pytest.approx([0.1, 0.5, 0.9], abs=0.025)


@pytest.mark.parametrize("kind", KINDS[::2])
def test_intervals_hold_for_new_groups(random, kind):
    def families(count):
        X = np.repeat(random.normal(size=(count, 3)), 8, axis=0)
        return X, X[:, 0] + np.repeat(random.normal(size=count), 8)

    model = kind(intervals=True, random_state=0).fit(*families(400), groups=np.arange(3200) // 8)
    X, y = families(2000)
    assert covered(model.predict_interval(X), y) == pytest.approx(0.9, abs=0.045)


def test_intervals_allow_for_drift_in_time(random):
    time, shares = np.arange(1100), []
    for _ in range(12):
        X, y = time[:, None], random.normal(size=1100).cumsum()
        forest = tw.RandomForestRegressor(5, intervals=True).set_params(random_state=0)
        ends = forest.fit(X[:1000], y[:1000], time=time[:1000]).predict_interval(X[1000:])
        shares.append(covered(ends, y[1000:]))
    assert np.mean(shares) > 0.75


def test_intervals_are_saved_scale_with_the_target_and_hold_no_rows(random, tmp_path):
    X, y = skewed(random, 300)
    model = tw.GradientBoostingRegressor(intervals=True, random_state=0).fit(X, y)
    tw.save(model, tmp_path / "m.tw")
    np.testing.assert_array_equal(
        tw.load(tmp_path / "m.tw").predict_interval(X), ends := model.predict_interval(X)
    )
    assert sum(row.tobytes() in pickle.dumps(model) for row in X[:20]) == 0
    np.testing.assert_allclose(model.fit(X, y * 2.0**-600).predict_interval(X) * 2.0**600, ends)
    assert not hasattr(model.set_params(intervals=False).fit(X, y), "spread_")


def capped(random, rows, low, high):
    """A steep line that piles up at a floor and at a cap, so that a fitted line passes both."""
    X = random.normal(size=(rows, 2))
    return X, np.clip((low + high) / 2 + high * (X[:, 0] + random.normal(0, 0.3, rows)), low, high)


@pytest.mark.parametrize(
    "model",
    [
        tw.LinearRegressor(),
        tw.NetworkRegressor(n_epochs=5),
        tw.GradientBoostingRegressor(n_estimators=30, learning_rate=0.5),
        tw.AutoRegressor(max_trials=1, families="linear"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_intervals_keep_within_bounds_that_predictions_pass(random, model):
    model.set_params(intervals=True, random_state=0).fit(*capped(random, 1000, 0, 100))
    X, y = capped(random, 3000, 0, 100)
    predicted, ends = model.predict(X), model.predict_interval(X)
    assert predicted.min() < 0 < 100 < predicted.max()
    for values in ends, model.predict_quantiles(X, [0.02, 0.5, 0.98]):
        assert (values.min(), values.max()) == (0, 100)
        assert (np.diff(values) >= 0).all()
    within = predicted.clip(0, 100)
    assert ((ends[:, 0] <= within) & (within <= ends[:, 1])).all()
    assert covered(ends, y) > 0.87


@pytest.mark.parametrize(("metric", "low", "high"), [("rmse", 0, 100), ("rmsle", 2, 99)])
def test_the_command_keeps_intervals_exactly_within_bounds(run, random, metric, low, high):
    for name in "train.csv", "new.csv":
        X, y = capped(random, 600, low, high)
        pl.DataFrame(X, ["a", "b"]).with_columns(y=y).write_csv(name)
    run(f"fit train.csv --target y --metric {metric} --use a -o model.tw")
    found = json.loads(run("predict model.tw new.csv --interval 0.9 --json")[1])
    ends = tw.load("model.tw").predict_interval("new.csv")
    np.testing.assert_allclose([[row["low"], row["high"]] for row in found], ends)
    assert (ends.min(), ends.max()) == (low, high)
    assert covered(ends, y) > 0.86


def test_bounds_come_from_rows_that_are_never_tested_too(random):
    day, x = np.arange(600), random.normal(size=600)
    table = pl.DataFrame({"launch": day < 40, "x": x})
    profit = np.where(day < 40, -9, 20) + x + random.normal(size=600)
    bare = tw.LinearRegressor(intervals=True, random_state=0).fit(table, profit, time=day)
    whole = tw.fit(table.with_columns(profit=profit), "profit", holdout=150, use=["launch"])
    for model in bare, whole:
        assert (model.predict_interval(table[:40])[:, 0] < 0).all()


def test_what_cannot_be_given_is_refused(random):
    X, y = skewed(random, 30)
    with pytest.raises(tw.InputError, match="intervals=True"):
        tw.RandomForestRegressor(3).fit(X, y).predict_interval(X)
    model = tw.RandomForestRegressor(intervals=True).fit(X, y)
    with pytest.raises(tw.InputError, match="between 0 and 1"):
        model.predict_interval(X, 90)
    with pytest.raises(tw.InputError, match=r"levels up to 0\.9677"):
        model.predict_interval(X, 0.99)


@pytest.mark.parametrize("metric", ["rmse", "rmsle"])
def test_the_command_gives_intervals_and_marks_rows_out_of_range(run, random, metric):
    for name, rows in ("train.csv", 1500), ("new.csv", 4000):
        X, y = skewed(random, rows)
        X[0, 0], X[1, 1] = (5, 5) if name == "new.csv" else (0, 0)
        pl.DataFrame(X, ["a", "b", "c"]).with_columns(y=y).write_csv(name)
    run(f"fit train.csv --target y --metric {metric} -o model.tw")
    _, out, _ = run("predict model.tw new.csv --interval 0.9 --json")
    found = pl.DataFrame(json.loads(out))
    assert found.columns == ["prediction", "low", "high", "outside"]
    assert covered(found["low", "high"].to_numpy(), y) == pytest.approx(0.9, abs=0.03)
    assert found["outside"][:3].to_list() == ["a", None, None]
