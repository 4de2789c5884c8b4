"""The model file."""

import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_series_equal
from sklearn import ensemble, linear_model
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_iris, make_friedman1
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import truewood as tw
from truewood.reading.options import Dialect
from truewood.storage import container, kinds
from truewood.storage.packing import pack_words, unpack_words
from truewood.trees.arrays import RAGGED
from truewood.workflow.batch import predict_file

FIXTURES = Path(__file__).parent / "fixtures"
ROWS = pl.DataFrame([c for path in FIXTURES.glob("*.parquet") for c in pl.read_parquet(path)])


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (tw.DecisionTreeRegressor(), "price"),
        (
            tw.DecisionTreeClassifier(criterion="entropy", class_weight={"yes": np.float32(2)}),
            "dear",
        ),
        (tw.DecisionTreeClassifier(ccp_alpha=1.0), "rooms"),
        (tw.RandomForestRegressor(5, oob_score=True, monotonic_cst={"size": 1}), "price"),
        (tw.RandomForestClassifier(5, oob_score=True, min_samples_leaf=4), "city"),
        (
            tw.ExtraTreesRegressor(3, criterion="absolute_error", max_leaf_nodes=20),
            ["price", "rooms"],
        ),
        (tw.ExtraTreesClassifier(3), "lift"),
        (tw.GradientBoostingRegressor(loss="poisson", monotonic_cst={"size": 1}), "price"),
        (tw.GradientBoostingClassifier(), "dear"),
        (tw.GradientBoostingClassifier(n_estimators=20), "city"),
        (tw.GradientBoostingClassifier(n_estimators=20, plain=True), "city"),
        (tw.LinearClassifier(), "city"),
        (tw.LinearRegressor(), "price"),
    ],
    ids=str,
)
def test_an_estimator_comes_back_bit_for_bit(shop, tmp_path, model, target):
    X = shop.drop(target)
    tw.save(model.fit(X, shop[target]), tmp_path / "m.tw")
    loaded = tw.load(tmp_path / "m.tw")
    assert (type(loaded), loaded.get_params()) == (type(model), model.get_params())
    for name in RAGGED:
        assert np.array_equal(*(getattr(m.fitted.trees, name) for m in (loaded, model)))
    np.testing.assert_equal(
        *({k: v for k, v in vars(m).items() if k.endswith("_")} for m in (loaded, model))
    )
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (tw.AdaBoostClassifier(n_estimators=5), "city"),
        (tw.AdaBoostRegressor(tw.LinearRegressor(), n_estimators=3), "price"),
        (tw.SeedAverageClassifier(tw.GradientBoostingClassifier(n_estimators=5), 2), "dear"),
        (
            tw.StackingClassifier(
                [("a", tw.StackingClassifier([("a", tw.AdaBoostClassifier())])), ("b", "drop")],
                make_pipeline(StandardScaler(), linear_model.LogisticRegression()),
                cv=KFold(3),
                passthrough=True,
            ),
            "city",
        ),
    ],
    ids=str,
)
def test_a_model_made_of_others_comes_back_and_predicts_a_file(shop, tmp_path, model, target):
    X = shop.drop(target)
    tw.save(model.fit(X, shop[target]), tmp_path / "m.tw")
    loaded, method = tw.load(tmp_path / "m.tw"), "predict" if target == "price" else "predict_proba"
    assert np.array_equal(getattr(loaded, method)(X), getattr(model, method)(X))
    shop.write_csv(tmp_path / "rows.csv")
    written = pl.concat(predict_file(tmp_path / "m.tw", tmp_path / "rows.csv", [], Dialect()))
    assert written["prediction"].to_list() == model.predict(X).tolist()
    assert clone(loaded).fit(X, shop[target]).score(X, shop[target]) > 0.2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [name for name in kinds._HOMES if name.startswith("sklearn.")])
def test_each_of_scikit_learns_estimators_that_may_be_stored_comes_back(tmp_path, name):
    X, y = load_iris(return_X_y=True)
    kind = kinds.class_named(name)
    member = linear_model.RidgeClassifier() if name.endswith(("Pipeline", "Binarizer")) else kind()
    if name.endswith("Scaler"):
        member = make_pipeline(member, linear_model.Ridge())
    stack = tw.StackingClassifier if is_classifier(member) else tw.StackingRegressor
    model = stack([("member", member)], cv=KFold(2, shuffle=True, random_state=0))
    tw.save(model.fit(X[::3], 1 + y[::3]), tmp_path / "m.tw")
    assert np.array_equal(tw.load(tmp_path / "m.tw").transform(X), model.transform(X))


def test_any_other_estimator_inside_a_model_is_refused_by_name(tmp_path):
    class Ridge(linear_model.Ridge):
        pass

    for member in KNeighborsRegressor(), Ridge(), make_pipeline(PCA(), linear_model.Ridge()):
        model = tw.SeedAverageRegressor(member, 2).fit(np.eye(9), range(9))
        with pytest.raises(tw.InputError, match=r"holds a (KNeighborsRegressor|Ridge|PCA) \(from"):
            tw.save(model, tmp_path / "m.tw")
    assert not list(tmp_path.iterdir())


def test_a_file_cannot_name_a_class_of_its_own_choosing(saved):
    with container.open_container(saved) as (description, tensors):
        description["estimator"]["kind"] = "sklearn.RANSACRegressor"
    container.write_container(saved, description, tensors)
    with pytest.raises(ValueError, match="damaged"):
        tw.load(saved)


def test_a_workflow_model_keeps_its_verdict(shop, tmp_path):
    model = tw.fit(shop.cast({"day": pl.String}), "price", metric="rmsle", time="day")
    tw.save(model, tmp_path / "m.tw")
    loaded = tw.load(tmp_path / "m.tw")
    assert (loaded.to_dict(), loaded.formats) == (model.to_dict(), model.formats)
    assert loaded.evaluation.summary.equals(model.evaluation.summary)
    assert np.array_equal(loaded.predict(shop), model.predict(shop))
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(shop), model.predict(shop))


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.tw")), ids=lambda path: path.stem)
def test_files_of_every_released_format_predict_as_they_did(path):
    predicted = pl.Series(path.stem, tw.load(path).predict(ROWS))
    assert_series_equal(predicted, ROWS[path.stem], rel_tol=1e-12)


def test_every_kind_of_model_has_a_file_to_keep_opening():
    kept = {type(tw.load(path)).__name__ for path in FIXTURES.glob("*.tw")}
    assert kept >= {name for name in tw.__all__ if name.endswith(("Classifier", "Regressor"))}


@given(st.lists(st.integers(-(2**63), 2**63 - 1), max_size=400), st.integers(1, 4))
def test_packing_keeps_every_bit(bits, repeats):
    values = np.array(bits * repeats, np.int64).view(np.float64)
    assert unpack_words("v", pack_words("v", values), len(values)).tobytes() == values.tobytes()


def test_a_file_is_eight_times_smaller_than_scikit_learns_pickle(tmp_path):
    X, y = make_friedman1(1000, noise=1, random_state=0)
    tw.save(tw.RandomForestRegressor(random_state=0).fit(X, y), tmp_path / "m.tw")
    assert 8 * (tmp_path / "m.tw").stat().st_size < len(
        pickle.dumps(ensemble.RandomForestRegressor().fit(X, y))
    )


@pytest.fixture
def saved(shop, tmp_path):
    tw.save(
        tw.RandomForestClassifier(3, random_state=0).fit(shop.drop("city"), shop["city"]),
        tmp_path / "m.tw",
    )
    return tmp_path / "m.tw"


def test_a_cut_altered_or_foreign_file_is_refused(saved, random):
    whole = saved.read_bytes()
    altered = [bytearray(whole) for _ in range(60)]
    for data in altered:
        data[random.integers(len(data))] ^= 1
    for data in [b"", whole[:100], whole[:-1], pickle.dumps([1]), *altered]:
        saved.write_bytes(data)
        with pytest.raises(ValueError, match=r"m\.tw"):
            tw.load(saved)


def test_a_newer_file_asks_for_an_upgrade(saved):
    saved.write_bytes(saved.read_bytes().replace(b'"truewood":"4 ', b'"truewood":"9 '))
    with pytest.raises(ValueError, match=r"format 9.*Upgrade"):
        tw.load(saved)


@pytest.mark.parametrize("name", ["counts", "inner", "tests", "steps", "entry_channels"])
@pytest.mark.parametrize("value", [0, 254])
def test_a_wrong_index_never_reaches_a_kernel_even_with_a_right_checksum(saved, name, value):
    with container.open_container(saved) as (description, tensors):
        tensors[name].reshape(-1)[:3] = value
    container.write_container(saved, description, tensors)
    with pytest.raises(ValueError, match="damaged"):
        tw.load(saved)


def test_a_failed_save_leaves_the_earlier_file_whole(saved, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    before, model = saved.read_bytes(), tw.DecisionTreeRegressor().fit([[1]], [1])
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        tw.save(model, saved)
    assert (saved.read_bytes(), list(saved.parent.iterdir())) == (before, [saved])


def test_a_foreign_or_unfitted_estimator_is_refused(tmp_path):
    with pytest.raises(ValueError, match="BaggingRegressor"):
        tw.save(ensemble.BaggingRegressor(), tmp_path / "m.tw")
    with pytest.raises(ValueError, match="not fitted"):
        tw.save(tw.RandomForestRegressor(), tmp_path / "m.tw")


def test_labels_stay_out_of_the_header_whose_size_is_limited(tmp_path):
    X = pl.DataFrame({"text": ["a" * 100_000, "b" * 100_000] * 3})
    tw.save(tw.DecisionTreeRegressor().fit(X, [0, 1] * 3), tmp_path / "m.tw")
    header_bytes = int.from_bytes((tmp_path / "m.tw").read_bytes()[:8], "little")
    assert header_bytes < 5000
    assert tw.load(tmp_path / "m.tw").predict(X).tolist() == [0, 1] * 3
