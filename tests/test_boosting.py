"""Boosting as users meet it: defaults, early stopping, warm starts and messages."""

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_diabetes, load_digits, make_friedman1
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import KFold, cross_val_score

import truewood as tw
from truewood.resampling.validation import validation_roles

Regressor, Classifier = tw.GradientBoostingRegressor, tw.GradientBoostingClassifier


@pytest.fixture
def friedman():
    return make_friedman1(600, noise=2, random_state=0)


@pytest.mark.parametrize(
    ("load", "ours", "theirs", "scoring"),
    [
        (load_diabetes, Regressor, HistGradientBoostingRegressor, "neg_root_mean_squared_error"),
        (load_digits, Classifier, HistGradientBoostingClassifier, "neg_log_loss"),
    ],
)
def test_the_defaults_beat_scikit_learns(load, ours, theirs, scoring):
    X, y = load(return_X_y=True)
    folds = KFold(3, shuffle=True, random_state=0)
    losses = [
        -cross_val_score(kind(random_state=0), X, y, cv=folds, scoring=scoring).mean()
        for kind in (ours, theirs)
    ]
    assert losses[0] < 0.98 * losses[1]


def test_the_defaults_learn_from_thirty_rows_and_not_from_noise(random):
    x = np.arange(30)[:, None]
    assert Regressor(random_state=0).fit(x, x[:, 0] >= 15).predict([[3], [27]]) == pytest.approx(
        [0, 1], abs=0.05
    )
    X = pl.DataFrame(
        {"a": random.normal(size=3000), "id": random.integers(0, 900, 3000).astype(str)}
    )
    model = Classifier(random_state=0).fit(X[:2000], random.integers(0, 2, 2000))
    assert model.predict_proba(X[2000:])[:, 1].std() < 0.04


def test_a_raw_frame(shop):
    X, y = shop.drop("price", "dear"), shop["price"]
    model = Regressor(random_state=0).fit(X[:300], y[:300])
    assert model.score(X[300:].to_pandas()[X.columns[::-1]], y[300:]) > 0.8
    assert [X.columns[at] for at in np.argsort(-model.feature_importances_)[:2]] == ["size", "city"]
    assert model.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber", "quantile"])
@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (3e200, 0), (7, 1e6)])
def test_the_scale_and_offset_of_the_target_change_nothing(friedman, loss, scale, offset):
    X, y = friedman
    model = Regressor(loss=loss, n_estimators=10, random_state=0)
    expected = model.fit(X, y).predict(X)
    assert (model.fit(X, y * scale + offset).predict(X) - offset) / scale == pytest.approx(
        expected, abs=1e-5
    )


def test_the_scale_of_the_weights_changes_nothing_and_a_zero_is_an_absent_row(friedman, random):
    (X, y), model = friedman, Regressor(random_state=0)
    weights = random.integers(0, 4, len(y))
    expected = model.fit(X[weights > 0], y[weights > 0], weights[weights > 0]).predict(X)
    assert model.fit(X, y, weights * 1e-30).predict(X) == pytest.approx(expected)


def test_class_weights_are_sample_weights(friedman):
    X, y = friedman[0], np.where(friedman[1] > 18, "high", "low")
    weighted = Classifier(random_state=0).fit(X, y, np.where(y == "high", 5, 1))
    by_class = Classifier(random_state=0, class_weight={"high": 5}).fit(X, y)
    assert np.array_equal(weighted.predict_proba(X), by_class.predict_proba(X))


def test_quantiles_cover_what_they_should():
    X, y = make_friedman1(6000, noise=2, random_state=0)
    for alpha in 0.1, 0.9:
        model = Regressor(loss="quantile", alpha=alpha, random_state=0).fit(X[:3000], y[:3000])
        assert np.mean(y[3000:] <= model.predict(X[3000:])) == pytest.approx(alpha, abs=0.03)


@pytest.mark.parametrize("plain", [True, False])
def test_early_stopping_keeps_the_best_round_on_the_rows_given(friedman, plain):
    X, y = friedman
    model = Regressor(plain=plain, n_estimators=5000, n_iter_no_change=20, random_state=0)
    model.fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:])
    stages = list(model.staged_predict(X[400:]))
    assert len(stages) == model.n_estimators_ == model.validation_loss_.argmin() + 1 < 4000
    assert np.mean((stages[-1] - y[400:]) ** 2) == pytest.approx(model.validation_loss_.min())
    assert np.array_equal(stages[-1], model.predict(X[400:]))


def test_a_number_of_rounds_is_run_in_full_unless_early_stopping_is_asked_for(friedman):
    assert Regressor(plain=True).fit(*friedman).n_estimators_ == 100
    assert Regressor(n_estimators=900).fit(*friedman).n_estimators_ == 900
    assert Regressor(n_estimators=30, early_stopping=True).fit(*friedman).n_estimators_ <= 30


@pytest.mark.parametrize("told", ["groups", "time"])
def test_early_stopping_is_not_fooled_by_relatives(random, told):
    owners = np.repeat(np.arange(100), 20)
    X, y = random.normal(size=(100, 5))[owners], random.normal(size=100)[owners]
    fooled = Regressor(random_state=0).fit(X, y)
    honest = Regressor(random_state=0).fit(X, y, **{told: owners})
    assert fooled.validation_loss_.min() < 0.05 < 0.4 < honest.validation_loss_.min()
    assert honest.n_estimators_ < fooled.n_estimators_ / 3


def test_the_held_out_rows(random):
    labels = np.repeat([0, 1, 2], [800, 199, 1])
    groups, moments = random.integers(0, 50, 1000), random.integers(0, 300, 1000)
    held, other = (validation_roles(0.2, labels, None, None, 0, fold) < 0 for fold in (0, 1))
    assert np.bincount(labels[held], minlength=3).tolist() == [160, 40, 0]
    assert not (held & other).any()
    held = validation_roles(0.2, labels, groups, None, 0) < 0
    assert not set(groups[held]) & set(groups[~held])
    assert held.mean() == pytest.approx(0.2, abs=0.02)
    roles = validation_roles(0.2, labels, (groups := (moments + groups) // 10), moments, 0)
    assert moments[roles > 0].max() < moments[roles < 0].min()
    assert not set(groups[roles > 0]) & set(groups[roles < 0])


@pytest.mark.parametrize("plain", [True, False])
@pytest.mark.parametrize("kind", [Regressor, Classifier])
def test_a_warm_start_ends_where_one_fit_would(friedman, kind, plain):
    X, y = friedman[0], np.digitize(friedman[1], [12, 17])
    settings = {"plain": plain, "subsample": 0.8, "random_state": 0}
    warm = kind(n_estimators=7, warm_start=True, **settings).fit(X, y)
    warm.set_params(n_estimators=20).fit(X, y)
    cold = kind(n_estimators=20, **settings).fit(X, y)
    assert warm.answers(X) == pytest.approx(cold.answers(X))
    assert warm.train_loss_ == pytest.approx(cold.train_loss_)
    with pytest.raises(ValueError, match="must be larger or equal"):
        warm.set_params(n_estimators=5).fit(X, y)


@pytest.mark.parametrize("labels", [[0] * 40, [0] * 39 + [1], [0] * 20 + [1] + [2] * 19], ids=str)
def test_one_class_or_a_class_of_one_row_breaks_nothing(labels):
    X = np.arange(40)[:, None]
    model = Classifier(random_state=0).fit(X, labels)
    assert model.predict_proba(X).shape == (40, len(set(labels)))
    assert model.predict_proba(X).sum(axis=1) == pytest.approx(1)
    assert np.mean(model.predict(X) == labels) > 0.9


def test_progress_goes_to_standard_error(friedman, capsys):
    Regressor(n_estimators=12, verbose=1).fit(*friedman)
    printed = capsys.readouterr()
    assert (printed.out, "12/12" in printed.err) == ("", True)


@pytest.mark.parametrize(
    "settings",
    [
        {"loss": "log_loss"},
        {"n_estimators": 0},
        {"learning_rate": 0},
        {"learning_rate": "fast"},
        {"subsample": 1.5},
        {"alpha": 1.0},
        {"max_bins": 256},
        {"max_leaf_nodes": 10**6},
        {"l1_regularization": -1},
        {"l2_regularization": np.inf},
        {"early_stopping": 10},
        {"validation_fraction": 1.0},
        {"plain": "yes"},
        {"monotonic_cst": [1]},
        {"learning_rate": 50.0, "n_estimators": 500},
    ],
    ids=str,
)
def test_a_wrong_setting_is_named(friedman, settings):
    with pytest.raises(tw.InputError, match=next(iter(settings))):
        Regressor(**settings).fit(*friedman)


def test_wrong_validation_rows_are_named(friedman):
    X, y = friedman[0], friedman[1] > 14
    for arguments, message in [
        ({"X_val": X}, "both X_val and y_val"),
        ({"X_val": X[:, :3], "y_val": y}, "X_val.*3 features"),
        ({"X_val": X, "y_val": y + 1}, "y_val has 2"),
    ]:
        with pytest.raises(tw.InputError, match=message):
            Classifier().fit(X, y, **arguments)
    with pytest.raises(tw.InputError, match="no rows to hold out"):
        Classifier(early_stopping=True).fit(X, y, groups=np.zeros(len(y)))
