"""Changes to the input that must not change the model, and values that have broken other trees."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import truewood as tw

REGRESSORS = [tw.DecisionTreeRegressor, tw.RandomForestRegressor, tw.ExtraTreesRegressor]
STEP = (np.arange(100) >= 50) * 1.0


def small(kind, **settings):
    trees = {} if kind.__name__.startswith("Decision") else {"n_estimators": 8}
    return kind(random_state=0, **trees, **settings)


def noisy(seed, rows=300):
    random = np.random.default_rng(seed)
    X = random.normal(size=(2 * rows, 5))
    X[random.random(X.shape) < 0.05] = np.nan
    return X[:rows], np.nan_to_num(X[:rows, 0]) + random.normal(size=rows), X[rows:]


@pytest.mark.parametrize("kind", REGRESSORS)
@given(
    seed=st.integers(0, 1000),
    scale=st.sampled_from([1e-200, 1e-9, 3.7, 1e12, 1e200]),
    offset=st.sampled_from([0, -41.5, 1e4]),
    whole=st.booleans(),
)
def test_any_scale_or_offset_of_the_target_gives_the_same_model(kind, seed, scale, offset, whole):
    X, y, new = noisy(seed)
    y = np.round(y) if whole else y
    moved = small(kind).fit(X, (y + offset) * scale).predict(new)
    np.testing.assert_allclose(
        moved / scale - offset, small(kind).fit(X, y).predict(new), atol=1e-9
    )


@pytest.mark.parametrize("kind", REGRESSORS)
@pytest.mark.parametrize("scale", [1e-30, 0.01, 7e20])
@pytest.mark.parametrize("whole", [False, True])
def test_any_scale_of_the_weights_gives_the_same_model(random, kind, scale, whole):
    X, y, new = noisy(1)
    weights = random.integers(1, 5, len(y)) if whole else random.uniform(0.1, 5, len(y))
    first, second = (small(kind).fit(X, y, w).predict(new) for w in (weights, weights * scale))
    np.testing.assert_allclose(first, second, atol=1e-12)


@pytest.mark.parametrize("kind", REGRESSORS)
def test_a_zero_weight_is_an_absent_row(random, kind):
    X, y, new = noisy(2)
    kept = random.random(len(y)) < 0.6
    weighted = small(kind, min_samples_leaf=0.02).fit(X, np.where(kept, y, 1e9), kept)
    assert np.array_equal(
        weighted.predict(new), small(kind, min_samples_leaf=0.02).fit(X[kept], y[kept]).predict(new)
    )


def test_weights_of_wildly_different_sizes_still_separate_every_row(random):
    X, y = random.normal(size=(200, 2)), random.normal(size=200)
    model = tw.DecisionTreeRegressor().fit(X, y, 10.0 ** random.integers(-40, 40, 200))
    assert np.array_equal(model.predict(X), y)


@pytest.mark.parametrize(
    "kind", [tw.RandomForestRegressor, tw.RandomForestClassifier, tw.ExtraTreesClassifier]
)
@pytest.mark.parametrize("rows", [200, 9000])
def test_a_seed_gives_the_same_bits_on_any_number_of_threads(kind, rows):
    X, y, new = noisy(3, rows)
    y = y if kind is tw.RandomForestRegressor else np.digitize(y, [-1, 0, 1])
    models = [kind(13, n_jobs=jobs, random_state=5).fit(X, y) for jobs in (1, 2, 5)]
    assert len({model.fitted.trees.nodes.tobytes() for model in models}) == 1
    assert len({model.answers(new).tobytes() for model in models}) == 1


def test_neighbouring_seeds_share_no_tree():
    X, y, new = noisy(4)
    first, second = (
        tw.RandomForestRegressor(5, random_state=s).fit(X, y).predict_members(new) for s in (0, 1)
    )
    assert len(np.unique(np.concatenate([first, second]), axis=0)) == 10


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        sparse.csr_array,
        sparse.coo_matrix,
        np.float32,
        np.int8,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: np.broadcast_to(X, X.shape),
        lambda X: X.astype(object),
    ],
)
def test_every_form_of_a_matrix_gives_the_same_model(random, form):
    X, y = random.integers(-3, 4, (150, 6)).astype(float), random.normal(size=150)
    expected = small(tw.RandomForestRegressor).fit(X, y).predict(X)
    assert np.array_equal(
        small(tw.RandomForestRegressor).fit(form(X), y).predict(form(X)), expected
    )


@pytest.mark.parametrize("rows", [1, 3, 15, 16, 17, 513, 1000])
def test_a_row_gets_the_same_answer_in_any_batch(rows):
    X, y, new = noisy(5, 1000)
    model = small(tw.RandomForestRegressor).fit(X, y)
    assert np.array_equal(model.predict(new[:rows]), model.predict(new)[:rows])


@pytest.mark.parametrize("kind", REGRESSORS)
@pytest.mark.parametrize(
    "values",
    [
        1_699_999_950.0 + np.arange(100),
        5_000_000_000 + np.arange(100),
        2**62 + np.arange(100),
        np.uint64(2**64 - 200) + np.arange(100, dtype=np.uint64),
        np.arange(100) * 1e-300,
        np.where(STEP, np.inf, np.arange(100)),
        np.where(STEP, np.arange(100), -np.inf),
        np.where(STEP, np.nan, 7),
        np.where(STEP, np.nan, np.inf),
        np.where(STEP, np.nan, -np.inf),
    ],
)
def test_awkward_values_keep_their_order(kind, values):
    predicted = small(kind).fit(values[:, None], STEP).predict(values[[10, 90], None])
    np.testing.assert_allclose(predicted, [0, 1], atol=1e-12)


@pytest.mark.parametrize("odd_value", [1000.0, -1000.0, np.nan])
def test_a_forest_stump_isolates_a_rare_cluster(random, odd_value):
    X = random.normal(size=(50_000, 1))
    X[:25, 0] += odd_value
    model = tw.RandomForestRegressor(3, max_depth=1, random_state=0).fit(X, np.arange(50_000) < 25)
    assert model.predict([[odd_value], [3.5], [-3.5]]).tolist() == [1, 0, 0]


@pytest.mark.parametrize("kind", REGRESSORS)
def test_a_blank_first_seen_at_prediction_follows_most_rows(kind):
    ages = np.arange(200.0)[:, None]
    model = small(kind).fit(ages, 10.0 * ((ages < 30) | (ages >= 170))[:, 0])
    assert model.predict([[np.nan]]) < 3


@pytest.mark.parametrize("side", [-1, 1])
def test_blanks_join_the_side_that_they_resemble(random, side):
    x = random.normal(size=2000)
    y = x * side > 1
    x[y & (random.random(2000) < 0.3)] = np.nan
    for model in tw.DecisionTreeRegressor(max_depth=1), tw.RandomForestRegressor(5, max_depth=1):
        predicted = model.fit(x[:, None], y).predict([[np.nan], [2 * side], [0]])
        np.testing.assert_allclose(predicted, [1, 1, 0], atol=0.03)
