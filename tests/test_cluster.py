"""Studies and forests on a real cluster of worker processes."""

import json
import os
import socket
from pathlib import Path

import dask.dataframe as dd
import joblib
import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster
from sklearn.base import BaseEstimator, RegressorMixin

import truewood as tw

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def cluster():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as running:
        yield running


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2)
        yield connected


def die_once(mark, pid):
    """End a worker's process on the spot, unless one has already been."""
    if os.getpid() != pid and not Path(mark).exists():
        Path(mark).touch()
        os._exit(1)


class Mortal(RegressorMixin, BaseEstimator):
    def __init__(self, mark="", pid=0, random_state=None):
        self.mark, self.pid, self.random_state = mark, pid, random_state

    def fit(self, X, y):
        if self.random_state % 4 == 0:
            die_once(self.mark, self.pid)
        self.forest_ = tw.RandomForestRegressor(3, random_state=self.random_state).fit(X, y)
        return self

    def predict(self, X):
        return self.forest_.predict(X)


def test_every_study_gives_the_scores_of_a_local_run(client, shop, monkeypatch):
    X, y, forest = shop.drop("price", "dear"), shop["price"], tw.RandomForestRegressor(5)
    studies = [
        lambda: tw.compare({"forest": forest, "linear": tw.LinearRegressor()}, X, y).scores,
        lambda: tw.seed_study(forest, X, y, splits=5).scores,
        lambda: tw.tune(forest, X, y, max_trials=6).trials.drop("seconds"),
        lambda: pl.DataFrame(tw.AutoRegressor(max_trials=8, random_state=0).fit(X, y).predict(X)),
    ]
    tables, scatter = [], client.scatter

    def counting(parcel, **settings):
        tables.append(hasattr(parcel.contents, "shape"))
        return scatter(parcel, **settings)

    monkeypatch.setattr(client, "scatter", counting)
    for study in studies:
        with joblib.parallel_config(backend="dask"):
            remote = study()
        assert remote.equals(study())
    assert sum(tables) == len(studies)


def test_a_study_outlives_a_worker(client, shop, tmp_path):
    arguments = Mortal(str(tmp_path / "died"), os.getpid()), shop.drop("price"), shop["price"]
    with joblib.parallel_config(backend="dask"):
        remote = tw.seed_study(*arguments, splits=10)
    assert (tmp_path / "died").exists()
    assert remote.scores.equals(tw.seed_study(*arguments, splits=10).scores)


def test_the_command_takes_a_scheduler_and_names_one_that_does_not_answer(
    cluster, run, monkeypatch
):
    line = "fit train.csv --target dear --json"
    assert json.loads(run(f"{line} --scheduler {cluster.scheduler_address}")[1]) == json.loads(
        run(line)[1]
    )
    monkeypatch.setattr("truewood.resampling.cluster._SECONDS_TO_CONNECT", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        code, _, error = run(f"{line} --scheduler 127.0.0.1:{silent.getsockname()[1]}")
    assert (code, "No Dask scheduler answers" in error) == (2, True)


@pytest.fixture
def folder(shop, tmp_path):
    """Files that are sorted by class, one of them empty."""
    (tmp_path / "parts").mkdir()
    for at, part in enumerate(
        [*shop.drop("price").sort("dear").iter_slices(70), shop.drop("price").clear()]
    ):
        part.write_parquet(tmp_path / "parts" / f"{at}.parquet")
    return tmp_path / "parts"


def test_a_forest_learns_from_sorted_files_and_outlives_a_worker(client, shop, folder, tmp_path):
    forest = tw.RandomForestClassifier(20, max_samples=200, class_weight="balanced", random_state=0)
    tw.save(forest.fit(folder, "dear"), tmp_path / "m.tw")
    expected = tw.load(tmp_path / "m.tw").predict_proba(shop)
    assert forest.score(shop, shop["dear"]) > 0.9
    assert all(0.3 < tree.tree_.value[0, 0, 0] < 0.7 for tree in forest)

    def fatal(part, mark, pid):
        # Not before the trees are being fed: the first two passes have then read it.
        with Path(f"{mark}.{part['size'].sum()}").open("a") as reads:
            if reads.write("x") and reads.tell() > 2:
                die_once(mark, pid)
        return part

    table = dd.read_parquet(folder)
    table = table.map_partitions(fatal, str(tmp_path / "died"), os.getpid(), meta=table)
    forest.fit(table.drop(columns="dear"), table["dear"])
    assert (tmp_path / "died").exists()
    np.testing.assert_array_equal(forest.predict_proba(shop), expected)


def test_a_category_does_not_leak_its_rows_targets(random):
    rows = pl.DataFrame({"key": (keys := random.integers(0, 1500, 9000)).astype(str)})
    rows = rows.with_columns(y=random.normal(size=1500)[keys] + random.normal(0, 2, 9000))
    forest = tw.RandomForestRegressor(20, min_samples_leaf=20, random_state=0)
    local = forest.fit(rows[:6000].drop("y"), rows["y"][:6000]).score(rows[6000:], rows["y"][6000:])
    forest.fit(dd.from_pandas(rows[:6000].to_pandas(), 4), "y")
    assert forest.score(rows[6000:], rows["y"][6000:]) == pytest.approx(local, abs=0.02)


def test_prediction_is_lazy_and_others_refuse_to_collect(client, shop, folder):
    table, model = dd.read_parquet(folder), tw.GradientBoostingClassifier(n_estimators=9)
    for refused in (lambda: model.fit(table, table["dear"])), (lambda: tw.fit(table, "dear")):
        with pytest.raises(tw.InputError, match="Only RandomForest and ExtraTrees"):
            refused()
    model.fit(shop.drop("price", "dear"), shop["dear"])
    labels, chances = model.predict(table), model.predict_proba(table)
    assert (type(labels), labels.npartitions) == (dd.Series, table.npartitions)
    assert labels.compute().tolist() == model.predict(table.compute()).tolist()
    np.testing.assert_array_equal(chances.compute(), model.predict_proba(table.compute()))
