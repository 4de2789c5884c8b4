"""A model recognises its training rows, and is never judged on them."""

import json
import pickle
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import truewood as tw
from truewood.explaining.overlap import find_overlap
from truewood.tables.frames import as_table
from truewood.tables.hashing import hashable_table

FOREST = tw.RandomForestClassifier(20)
MODELS = [
    FOREST,
    tw.DecisionTreeClassifier(),
    tw.ExtraTreesClassifier(5),
    tw.GradientBoostingClassifier(n_estimators=5),
    tw.LinearClassifier(),
    tw.NetworkClassifier(n_epochs=1),
    tw.AdaBoostClassifier(n_estimators=3),
    tw.AdaBoostClassifier(tw.LinearClassifier(), n_estimators=2),
    tw.SeedAverageClassifier(tw.DecisionTreeClassifier(), 2),
    tw.StackingClassifier([("tree", tw.DecisionTreeClassifier())], passthrough=True),
    tw.AutoClassifier(max_trials=2),
]


def fitted(model, X, y, **arguments):
    return clone(model).set_params(random_state=0).fit(X, y, **arguments)


def overlap(model, X, y):
    return find_overlap(model, as_table(X), np.asarray(y))


@pytest.fixture
def noise(random):
    """A table whose target is noise. Models are fitted on the first 600 of its 1,200 rows."""
    X = pl.DataFrame(random.normal(size=(1200, 3)), ["a", "b", "c"])
    return X, random.integers(0, 2, 1200)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_every_model_knows_a_part_of_its_rows_after_saving(shop, model, random, tmp_path):
    X, y = shop.drop("price", "dear"), (shop["dear"] == "yes").cast(int).to_numpy()
    model = fitted(model, X[:250], y[:250])
    tw.save(model, tmp_path / "m.tw")
    part = random.permutation(250)[:30]
    for copy in model, tw.load(tmp_path / "m.tw"), pickle.loads(pickle.dumps(model)):
        assert len(overlap(copy, X[part], y[part]).new_rows) == 0
        assert overlap(copy, X[250:], y[250:]) is None
        new_rows = overlap(copy, X, y).new_rows
        assert new_rows.min() >= 250
        assert 90 < len(new_rows) < 135
    assert (tmp_path / "m.tw").read_bytes().count(b"row_filters.0.bits") == 1


def test_rows_of_infrequent_categories_are_known_too(random):
    X = pl.DataFrame(
        {
            "pooled": [f"key {n}" for n in random.integers(0, 150, 300)],
            "merged": ["a"] * 150 + ["b"] * 149 + ["c"],
            "ordered": pl.Series(["l"] * 150 + ["m"] + ["h"] * 149, dtype=pl.Enum(["l", "m", "h"])),
            "x": random.integers(0, 9, 300),
        }
    )
    y = random.integers(0, 2, 300)
    model = fitted(FOREST, X, y)
    (row_filter,) = model.row_filters
    hashes = hashable_table(model.schema, as_table(X)).hashes()
    assert not row_filter.surely_new(hashes).any()
    assert overlap(model, X, y).in_order


def test_other_libraries_estimators_are_covered_by_the_model_that_holds_them(random):
    X = pl.DataFrame(random.integers(0, 30, (400, 3))).cast(pl.String).to_pandas()
    y = random.integers(0, 2, 400)
    member = make_pipeline(OneHotEncoder(handle_unknown="ignore"), KNeighborsClassifier(1))
    model = tw.SeedAverageClassifier(member, 2).fit(X[:300], y[:300])
    assert tw.diagnose(model, X[:200], y[:200]).error > 0.35
    assert overlap(model, X[300:], y[300:]) is None


@pytest.mark.parametrize(
    "rows", [np.arange(599), np.arange(600)[::-1], np.arange(0, 600, 3), np.arange(1200)], ids=len
)
def test_noise_is_not_learned_whichever_training_rows_are_given(noise, rows, caplog):
    X, y = noise
    forest = fitted(FOREST, X[:600], y[:600])
    assert tw.importance(forest, X[rows], y[rows])["importance"].max() < 0.03
    assert tw.diagnose(forest, X[rows], y[rows]).error > 0.4
    assert "training rows" in caplog.text
    name, score = tw.score_by_trees(forest, X[rows], y[rows]).scores.row(-1, named=True).popitem()
    assert (name, score > 0.24) == (("held out", True) if len(rows) > 600 else ("training", False))


def test_a_few_training_rows_are_refused(noise):
    X, y = noise
    with pytest.raises(tw.InputError, match="600 training rows, and are too few"):
        tw.diagnose(fitted(FOREST, X[:600], y[:600]), X[:12], y[:12])


def test_precision_does_not_change_a_row(noise):
    X, y = noise[0].to_numpy(), noise[1]
    for trained, given in (X, X.astype(np.float32)), (X.astype(np.float32), X):
        assert len(overlap(fitted(FOREST, trained, y), given[:100], y[:100]).new_rows) == 0


def test_rows_of_weight_zero_are_new_and_a_warm_start_adds_its_rows(noise):
    X, y = noise
    forest = fitted(FOREST, X, y, sample_weight=np.arange(1200) < 600)
    assert overlap(forest, X[600:], y[600:]) is None
    forest.set_params(warm_start=True, n_estimators=21).fit(X[600:900], y[600:900])
    forest.set_params(n_estimators=22).fit(X[600:900], y[600:900])
    assert len(forest.row_filters) == 2
    assert overlap(forest, X, y).new_rows.min() >= 900


def test_a_stack_knows_the_rows_of_its_prefit_members(noise):
    X, y = noise
    member = fitted(FOREST, X[:600], y[:600])
    stack = tw.StackingClassifier([("f", member)], cv="prefit").fit(X[600:900], y[600:900])
    assert overlap(stack, X, y).new_rows.min() >= 900
    with pytest.raises(tw.InputError, match=r"training rows.*prefit"):
        tw.importance(stack, X[:500], y[:500])


def test_a_forest_on_dask_knows_its_rows(noise):
    X, y = noise
    table = dd.from_pandas(X[:600].with_columns(y=y[:600]).to_pandas(), npartitions=3)
    assert overlap(fitted(FOREST, table, "y"), X, y).new_rows.min() >= 600


@pytest.mark.parametrize("levels", [2, 5, 10, 20])
def test_new_rows_that_equal_training_rows_by_nature_are_new(random, levels):
    X, y = random.integers(0, levels, (21, 1500, 3)), random.integers(0, 2, (21, 1500))
    tree = tw.DecisionTreeClassifier().fit(X[0], y[0])
    assert not any(overlap(tree, *table) for table in zip(X[1:], y[1:], strict=True))
    assert overlap(tree, X[0, ::-1], y[0, ::-1]) is not None
    if levels >= 10:
        assert overlap(tree, X[0, :1000], y[0, :1000]) is not None


def test_a_repeated_design_with_new_targets_is_new(random):
    X, y = np.arange(400)[:, None] % 4, random.integers(0, 2, (2, 400))
    assert overlap(fitted(FOREST, X, y[0]), X, y[1]) is None


@pytest.mark.parametrize("infrequent", [0, 2, 100])
def test_rows_of_a_new_category_are_new(random, infrequent):
    def months_of(cities):
        return pl.DataFrame({"city": np.repeat(cities, 100), "month": np.tile(range(100), 5)})

    villages = months_of(list("vwxyz"))[:infrequent].with_columns(
        city=pl.format("village {}", "month")
    )
    X, new = pl.concat([months_of(list("abcde")), villages]), months_of(list("fghij"))
    y = random.integers(0, 2, len(X))
    model = fitted(FOREST, X, y)
    assert overlap(model, new, y[:500]) is None
    assert len(overlap(model, X[::-1], y[::-1]).new_rows) == 0


def test_rows_of_a_declared_category_without_training_rows_are_new(random):
    wave = pl.Series(np.repeat(list("abc"), 200), dtype=pl.Enum(list("abc")))
    X = pl.DataFrame({"wave": wave, "unit": np.tile(range(200), 3)})
    y = random.integers(0, 2, 600)
    assert overlap(fitted(FOREST, X[:400], y[:400]), X[400:], y[400:]) is None


@pytest.mark.parametrize("first", [1997, 20240104, np.datetime64("2024-01-04T10:00:00", "ms")])
@pytest.mark.parametrize("width", [2, 300])
def test_the_next_wave_of_a_panel_is_new(random, first, width):
    units, y = pl.DataFrame(random.normal(size=(200, width))), random.integers(0, 2, (2, 200))
    step = np.timedelta64(1, "s") if isinstance(first, np.datetime64) else 1
    waves = [units.with_columns(wave=np.full(200, own)) for own in (first, first + step)]
    assert overlap(fitted(FOREST, waves[0], y[0]), waves[1], y[1]) is None


@pytest.mark.parametrize("copying", ["twice", "bootstrap", "one class"])
def test_copies_of_training_rows_do_not_hide_them(noise, random, copying):
    X, y = noise
    rows = {
        "twice": np.tile(np.arange(600), 2),
        "bootstrap": random.integers(0, 600, 1800),
        "one class": np.arange(600).repeat(1 + 4 * y[:600]),
    }[copying]
    forest = fitted(FOREST, X[rows], y[rows])
    assert not np.isin(overlap(forest, X[:600], y[:600]).new_rows, rows).any()
    assert len(overlap(forest, X, y).new_rows) > 400
    assert overlap(forest, X[600:], y[600:]) is None


def test_a_repeated_table_keeps_the_share_of_its_natural_duplicates(random):
    X, y = random.integers(0, 12, (400, 3)), random.integers(0, 2, 400)
    once, twice = (fitted(FOREST, np.tile(X, (n, 1)), np.tile(y, n)) for n in (1, 2))
    assert once.row_filters[0].duplicate_share == twice.row_filters[0].duplicate_share


def test_natural_duplicates_are_not_taken_for_copies(random):
    # Equal rows agree, but no more rows are equal than by coincidence.
    X = random.integers(0, 10, (2, 1500, 3))
    y = X.sum(axis=2) % 2
    assert overlap(fitted(FOREST, X[0], y[0]), X[1], y[1]) is None
    # Far more rows are equal than by coincidence, but their targets differ.
    X = random.normal(size=(150, 3))[random.integers(0, 150, (2, 1500))]
    y = random.random((2, 1500)) < 0.03
    assert overlap(fitted(FOREST, X[0], y[0]), X[1], y[1]) is None


def test_a_row_is_the_same_in_a_sparse_matrix(noise):
    X, y = noise[0].to_numpy().clip(0), noise[1]
    for trained, given in (X, sparse.csr_matrix(X)), (sparse.csc_matrix(X), X):
        assert len(overlap(fitted(FOREST, trained, y), given[:300], y[:300]).new_rows) == 0


def test_the_filter_confirms_no_row_and_owes_nothing_to_the_target(noise, random):
    X, y = noise[0].with_columns(smokes=random.random(1200) < 0.5), noise[1]
    model, other = (fitted(tw.LinearClassifier(), X[:600], own) for own in (y[:600], y[600:]))
    (row_filter,) = model.row_filters
    assert np.array_equal(row_filter.bits, other.row_filters[0].bits)
    hashes = hashable_table(model.schema, as_table(X[600:])).hashes()
    assert 0.68 < row_filter.surely_new(hashes).mean() < 0.82


def test_a_small_model_of_a_long_table_keeps_a_sample_of_its_rows(random):
    X, y = random.normal(size=(210_000, 2)), random.normal(size=210_000)
    model = tw.LinearRegressor().fit(X[:200_000], y[:200_000])
    assert model.row_filters[0].bits.nbytes < 15_000
    assert overlap(model, X[199_000:201_000], y[199_000:201_000]).new_rows.min() >= 1000
    assert overlap(model, X[200_000:], y[200_000:]) is None


def test_the_hash_is_that_of_released_files():
    X = np.array([[1.5, np.nan], [-0.0, 1e300]])
    schema = tw.DecisionTreeRegressor().fit(X, [0, 1]).schema
    assert hashable_table(schema, as_table(X)).hashes().tolist() == [
        1636461521858444348,
        15687435079249088852,
    ]


def test_an_ordered_column_is_judged_out_of_bag_when_it_comes_back_as_text(random):
    codes = random.integers(0, 4, 200)
    X = pl.DataFrame({"c": np.take(list("dcab"), codes), "x": random.normal(size=200)})
    y = codes + random.normal(size=200)
    forest = tw.RandomForestRegressor(40, oob_score=True, random_state=0)
    forest.fit(X.cast({"c": pl.Enum(list("dcab"))}), y)
    scores = tw.score_by_trees(forest, X, y, metric="r2").scores
    assert scores["out of bag"][-1] == pytest.approx(forest.oob_score_)


def test_a_model_with_only_the_checksum_of_format_3_knows_its_whole_table(noise):
    forest = fitted(FOREST, *noise)
    forest.drop_row_filters()
    assert overlap(forest, *noise).in_order


def test_score_refuses_training_rows_and_leaves_them_out_of_a_mixed_file(run, noise):
    table = noise[0].cast({"a": pl.Float32}).with_columns(y=noise[1])
    tw.save(fitted(FOREST, table[:600].drop("y"), table["y"][:600]), "m.tw")
    table[:600].write_parquet("whole.parquet")
    table[100:300].reverse().write_csv("part.csv")
    for name in "whole.parquet", "part.csv":
        code, _, error = run(f"score m.tw {name} --target y")
        assert (code, "training rows" in error) == (2, True)
    table.write_csv("mixed.csv")
    result = json.loads(run("score m.tw mixed.csv --target y --json")[1])
    assert result["outcome"] != "better"
    assert 400 < result["rows"] < 500
    assert result["findings"][0]["kind"] == "training_rows"


def test_a_model_from_fit_knows_its_file(run):
    run("fit train.csv --target dear -o m.tw")
    assert run("score m.tw train.csv")[0] == 2
    Path("part.csv").write_text("\n".join(Path("train.csv").read_text().splitlines()[:200]))
    model = tw.load("m.tw")
    assert tw.importance(model, "part.csv").equals(tw.importance(model))
