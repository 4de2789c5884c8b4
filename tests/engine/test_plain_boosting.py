"""Plain boosting against brute force and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.ensemble import GradientBoostingRegressor as ExactBoosting
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import truewood as tw
from truewood.trees import booster
from truewood.trees.predictor import sum_predictions


def regressor(**settings):
    return tw.GradientBoostingRegressor(**{"plain": True, "n_estimators": 10, **settings})


def classifier(**settings):
    return tw.GradientBoostingClassifier(**{"plain": True, "n_estimators": 10, **settings})


def table(random, rows=600, levels=40, blanks=0.0):
    """Few enough levels that every library gives each a bin."""
    X = random.integers(0, levels, (rows, 4)) / levels
    y = 3 * X[:, 0] + np.sin(6 * X[:, 1]) + 2 * X[:, 2] * X[:, 3] + random.normal(0, 0.3, rows)
    return np.where(random.random(X.shape) < blanks, np.nan, X), y


def brute_force_steps(X, pulls, masses, *, leaves=31, least=20, l1=0.0, l2=0.0, min_gain=0.0):
    """Each row's step in the best-first Newton tree."""

    def shrunk(rows):
        return np.sign(pulls[rows].sum()) * max(abs(pulls[rows].sum()) - l1, 0)

    def best_split(rows):
        sides = [
            left | (np.isnan(column) & blanks_left)
            for column in X.T
            for left in (column <= level for level in np.unique(column[rows & ~np.isnan(column)]))
            for blanks_left in (False, True)
        ]
        splits = [(rows & left, rows & ~left) for left in sides]
        gains = [
            sum(
                sign * shrunk(r) ** 2 / (masses[r].sum() + l2)
                for sign, r in [(1, a), (1, b), (-1, rows)]
            )
            if min(a.sum(), b.sum()) >= least
            else -1
            for a, b in splits
        ]
        return (max(gains), splits[np.argmax(gains)], rows) if gains else (-1, None, rows)

    grown = [best_split(np.ones(len(X), bool))]
    while len(grown) < leaves and max(gain for gain, *_ in grown) > min_gain:
        _, children, _ = grown.pop(np.argmax([gain for gain, *_ in grown]))
        grown += map(best_split, children)
    return sum(rows * shrunk(rows) / (masses[rows].sum() + l2) for *_, rows in grown)


@given(
    seed=st.integers(0, 10**6),
    leaves=st.integers(2, 9),
    least=st.sampled_from([1, 3, 20]),
    l1=st.sampled_from([0, 2.0]),
    l2=st.sampled_from([0, 7.0]),
    min_gain=st.sampled_from([0, 3.0]),
    weighted=st.booleans(),
)
def test_a_tree_is_the_one_that_brute_force_finds(seed, leaves, least, l1, l2, min_gain, weighted):
    random = np.random.default_rng(seed)
    X, y = table(random, 150, 9, blanks=0.1)
    weights = random.uniform(0.1, 3, len(y)) if weighted else np.ones(len(y))
    weights /= weights.mean()
    model = regressor(
        n_estimators=1,
        learning_rate=1,
        max_leaf_nodes=leaves,
        min_samples_leaf=least,
        l1_regularization=l1,
        l2_regularization=l2,
        min_split_gain=min_gain,
    ).fit(X, y, weights)
    start = np.average(y, weights=weights)
    limits = {"leaves": leaves, "least": least, "l1": l1, "l2": l2, "min_gain": min_gain}
    steps = brute_force_steps(X, weights * (y - start), weights, **limits)
    assert model.predict(X) == pytest.approx(start + steps, abs=1e-5)


def test_a_softmax_round_is_friedmans(random):
    X, y = table(random, 300, 9)
    labels = np.digitize(y, np.quantile(y, [0.2, 0.6]))
    first, second = (
        classifier(n_estimators=2, max_leaf_nodes=4).fit(X, labels).staged_decision_function(X)
    )
    for label, shares in enumerate(softmax(first, axis=1).T):
        steps = brute_force_steps(
            X, (labels == label) - shares, 1.5 * shares * (1 - shares), leaves=4
        )
        assert (second - first)[:, label] == pytest.approx(0.1 * steps, abs=1e-6)


@pytest.mark.parametrize(
    "settings",
    [{}, {"l2_regularization": 5.0, "max_depth": 3}, {"min_samples_leaf": 50}],
    ids=str,
)
def test_predictions_are_scikit_learns(random, settings):
    X, y = table(random, blanks=0.05)
    theirs = HistGradientBoostingRegressor(max_iter=10, **settings).fit(X, y)
    assert regressor(**settings).fit(X, y).predict(X) == pytest.approx(theirs.predict(X), abs=1e-5)
    # Weights break the ties between splits that two classes leave in the first round.
    labels, weights = y > np.median(y), random.uniform(0.5, 1.5, len(y))
    weights /= weights.mean()
    theirs = HistGradientBoostingClassifier(max_iter=10, max_leaf_nodes=5, **settings)
    ours = classifier(max_leaf_nodes=5, **settings).fit(X, labels, weights)
    assert ours.predict_proba(X) == pytest.approx(
        theirs.fit(X, labels, weights).predict_proba(X), abs=1e-5
    )


@pytest.mark.parametrize("loss", ["absolute_error", "quantile", "huber"])
def test_robust_losses_learn_as_well_as_scikit_learns(random, loss):
    X, y = table(random, 3000)
    y += random.standard_cauchy(len(y)) / 4
    shared = {"loss": loss, "n_estimators": 60, "max_depth": 3, "min_samples_leaf": 20}
    ours, theirs = (
        m.fit(X[:2000], y[:2000]).predict(X[2000:])
        for m in (regressor(**shared), ExactBoosting(**shared))
    )
    alpha = 0.9 if loss == "quantile" else 0.5
    ours, theirs = (metrics.mean_pinball_loss(y[2000:], p, alpha=alpha) for p in (ours, theirs))
    assert ours < 1.01 * theirs


@given(seed=st.integers(0, 10**6), alpha=st.sampled_from([0.1, 0.5, 0.77]), weighted=st.booleans())
def test_a_quantile_leaf_minimises_the_pinball_loss(seed, alpha, weighted):
    random = np.random.default_rng(seed)
    X, y = table(random, 200)
    y, weights = y.round(1), random.integers(1, 1 + 4**weighted, len(y))
    model = regressor(loss="quantile", alpha=alpha, n_estimators=1, learning_rate=1).fit(
        X, y, weights
    )
    leaves, predicted = model.apply(X)[:, 0], model.predict(X)
    for rows in (leaves == leaf for leaf in set(leaves)):
        gaps = y[rows] - np.append(predicted[rows][0], y[rows])[:, None]
        losses = np.maximum(alpha * gaps, (alpha - 1) * gaps) @ weights[rows]
        assert losses[0] == pytest.approx(losses.min())


def test_poisson_learns_as_well_as_scikit_learns_and_survives_a_rare_huge_count(random):
    X, rate = table(random, 6000)
    y = random.poisson(np.exp(rate - 2))
    models = (
        regressor(loss="poisson", n_estimators=100),
        HistGradientBoostingRegressor(loss="poisson"),
    )
    ours, theirs = (
        metrics.mean_poisson_deviance(y[4000:], m.fit(X[:4000], y[:4000]).predict(X[4000:]))
        for m in models
    )
    assert ours < 1.01 * theirs
    X[:20, 0], y[:20] = 5, 10**7
    assert models[0].set_params(n_estimators=300).fit(X, y).predict(X[:20]) == pytest.approx(
        1e7, rel=0.01
    )


@pytest.mark.parametrize(
    ("model", "metric"),
    [
        (regressor(), metrics.mean_squared_error),
        (regressor(loss="absolute_error"), metrics.mean_absolute_error),
        (regressor(loss="quantile", alpha=0.5), metrics.mean_pinball_loss),
        (regressor(loss="poisson"), metrics.mean_poisson_deviance),
        (classifier(), metrics.log_loss),
    ],
)
@pytest.mark.parametrize("cuts", [[2], [1.5, 2.5]], ids=str)
def test_the_loss_curves_are_scikit_learns_metrics(random, model, metric, cuts):
    X, y = table(random)
    y, weights = np.digitize(y, cuts), random.uniform(0.5, 2, len(y))
    held = {"X_val": X[400:], "y_val": y[400:], "sample_weight_val": weights[400:]}
    model.set_params(early_stopping=False).fit(X[:400], y[:400], weights[:400], **held)
    staged = getattr(model, "staged_predict_proba", model.staged_predict)
    for curve, rows in (model.train_loss_, slice(400)), (model.validation_loss_, slice(400, None)):
        expected = [
            metric(y[rows], stage, sample_weight=weights[rows]) for stage in staged(X[rows])
        ]
        assert curve == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("least", [2, 20, 3000])
def test_no_leaf_has_too_few_rows_even_when_counts_overflow(random, least):
    X, y = table(random, 20_000, 200)
    model = classifier(n_estimators=15, learning_rate=0.7, min_samples_leaf=least)
    leaves = model.fit(X, y + 3 * X[:, 0] > 4).apply(X)
    sizes = np.concatenate([np.unique(tree, return_counts=True)[1] for tree in leaves.T])
    assert least <= sizes.min() < 1.2 * least
    assert np.array_equal(sizes, model.fitted.trees.sizes)


@pytest.mark.parametrize(
    "loss", ["squared_error", "absolute_error", "quantile", "huber", "poisson"]
)
@pytest.mark.parametrize("plain", [True, False])
def test_monotonic_constraints_hold_under_every_loss(random, loss, plain):
    X, y = table(random)
    model = regressor(
        loss=loss,
        plain=plain,
        n_estimators=40,
        subsample=0.7,
        monotonic_cst=[-1, 1, 0, 0],
        random_state=0,
    )
    model.fit(X, y - y.min())
    for feature, direction in (0, -1), (1, 1):
        grid = np.repeat(X[:30, None], 41, axis=1)
        grid[:, :, feature] = np.linspace(0, 1, 41)
        assert (direction * np.diff(model.predict(grid.reshape(-1, 4)).reshape(30, 41))).min() >= 0


def test_true_constraints_help_as_much_as_they_help_scikit_learn(random):
    X, y = table(random, 4000)
    models = regressor(n_estimators=100), HistGradientBoostingRegressor()
    ours, theirs = (
        m.set_params(monotonic_cst=[1, 0, 1, 1]).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
        for m in models
    )
    assert ours == pytest.approx(theirs, abs=0.003)


def test_steps_stay_exact_on_many_rows_with_a_heavy_tail(random):
    X = random.integers(0, 4, (1_000_000, 2), np.uint8)
    y = (1 + X[:, 0] + 4.0 * X[:, 1]) * random.pareto(1.05, len(X))
    model = regressor(n_estimators=1, learning_rate=1).fit(X, y)
    cells = X[:, 0] + 4 * X[:, 1]
    means = np.bincount(cells, y) / np.bincount(cells)
    assert np.allclose(model.predict(X), means[cells], rtol=1e-6)


def test_light_rows_are_fitted_beside_rows_a_trillion_times_heavier(random):
    X = random.integers(0, 2, (4000, 3))
    heavy = X[:, 0] == 1
    y = np.where(heavy, 0, 1 + X[:, 1] + 2.0 * X[:, 2])
    model = regressor(n_estimators=1, learning_rate=1).fit(X, y, np.where(heavy, 1e12, 1))
    assert model.predict(X) == pytest.approx(y, abs=1e-5)


def test_a_few_enormous_targets_do_not_drown_the_rest(random):
    X, y = table(random, 20_000)
    X[:30, 3], y[:30] = 9, 1e10
    models = (
        regressor(n_estimators=60, learning_rate=0.5),
        HistGradientBoostingRegressor(max_iter=60, learning_rate=0.5, early_stopping=False),
    )
    ours, theirs = (np.std(m.fit(X, y).predict(X[30:]) - y[30:]) for m in models)
    assert ours < 1.05 * theirs


@pytest.mark.parametrize(
    "model",
    [
        regressor(subsample=0.5, max_features=0.5),
        regressor(loss="huber"),
        regressor(plain=False, early_stopping=True),
        classifier(),
        classifier(plain=False),
    ],
    ids=str,
)
def test_any_number_of_threads_gives_the_same_bits(random, model):
    X = random.normal(size=(17_000, 21))
    y = np.digitize(X[:, 0] * X[:, 20] + random.normal(size=len(X)), [-1, 1])
    fits = [model.set_params(n_jobs=jobs, random_state=0).fit(X, y).fitted for jobs in (1, 2, 5)]
    assert len({(f.trees.nodes.tobytes(), f.trees.entry_values.tobytes()) for f in fits}) == 1


@pytest.mark.parametrize("histograms", [0, 3])
def test_running_out_of_room_for_histograms_changes_nothing(random, monkeypatch, histograms):
    X, y = table(random)
    expected = regressor().fit(X, y).predict(X)
    monkeypatch.setattr(booster, "_HISTOGRAM_BYTES", histograms * 4 * 8 * booster.PITCH)
    assert np.array_equal(regressor().fit(X, y).predict(X), expected)


def test_a_tree_may_have_more_leaves_than_a_byte_can_number(random):
    X, y = np.indices((25, 25)).reshape(2, -1).T, random.normal(size=625)
    model = regressor(n_estimators=1, learning_rate=1, max_leaf_nodes=None, min_samples_leaf=1)
    assert model.fit(X, y).predict(X) == pytest.approx(y, abs=1e-2)


@pytest.mark.parametrize(
    "model",
    [
        regressor(n_estimators=40),
        classifier(),
        classifier(plain=False, n_estimators=20),
        tw.ExtraTreesRegressor(200, max_depth=4, monotonic_cst=[1, 0, 0, 0]),
        tw.RandomForestClassifier(20, max_leaf_nodes=100),
    ],
    ids=str,
)
def test_the_sieve_gives_the_bits_that_descending_each_tree_gives(random, model):
    X, y = table(random, 1500, 2000, blanks=0.1)
    trees = model.set_params(random_state=0).fit(X, np.digitize(y, [1.5, 2.5])).fitted.trees
    thresholds = np.repeat(trees.sieve.edges[:, None], 4, axis=1)
    odd = random.choice([np.nan, np.inf, -np.inf, -0.0, 0.5], (100, 4))
    rows = np.vstack([X, thresholds, odd])
    by_descent = np.vstack([sum_predictions(trees, part, 1) for part in np.array_split(rows, 100)])
    assert np.array_equal(sum_predictions(trees, rows, 2), by_descent)


def test_bins_keep_a_rare_cluster_and_a_far_tail_apart(random):
    x = np.concatenate(
        [
            random.normal(size=50_000),
            random.normal(50, 0.1, 25),
            random.normal(100, 1, 50_000),
            [1e6] * 25,
        ]
    )
    y = 1.0 * ((np.abs(x - 50) < 5) | (x > 1e5))
    model = regressor(n_estimators=1, learning_rate=1).fit(x[:, None], y)
    assert model.predict(x[:, None]) == pytest.approx(y, abs=1e-6)


def test_two_classes_scores_are_log_odds(random):
    X, y = table(random)
    model = classifier().fit(X, np.where(y > 2, "b", "a"))
    assert np.array_equal(expit(model.decision_function(X)), model.predict_proba(X)[:, 1])
