"""A forest on a Dask DataFrame keeps each target with its own row."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import truewood as tw


@pytest.fixture
def folder(random, tmp_path):
    """Files in which y is a, and whose row numbers each start from 0."""
    for at in range(6):
        part = pd.DataFrame(random.normal(size=(100, 6)), columns=[*"abcdef"])
        part.to_parquet(tmp_path / f"X{at}.parquet")
        part.assign(y=part["a"]).to_parquet(tmp_path / f"whole{at}.parquet")
        part.assign(y=part["a"]).to_csv(tmp_path / f"whole{at}.csv", index=False)
    return tmp_path


def assert_learns_a(X, y):
    forest = tw.RandomForestRegressor(4, random_state=0).fit(X, y)
    rows = X.compute()
    assert forest.score(rows, rows["a"]) > 0.95


def emptied_by_turns(part, partition_info=None):
    return part.head(100 * (partition_info["number"] % 2))


CHANGES = {
    "as read": lambda table: table,
    "filtered": lambda table: table[table["b"] > 0],
    "with empty partitions": lambda table: table.map_partitions(emptied_by_turns, meta=table),
    "repartitioned": lambda table: table.repartition(npartitions=2),
    "shuffled": lambda table: table.shuffle("c"),
    "with one index label": lambda table: table.map_partitions(lambda p: p.set_axis([0] * len(p))),
}


@pytest.mark.parametrize("change", CHANGES)
def test_row_numbers_may_repeat(folder, change):
    table = CHANGES[change](dd.read_csv(folder / "whole*.csv"))
    assert_learns_a(table[["a", "b"]], table["y"])


@pytest.mark.parametrize(
    "target_of",
    [
        lambda table: table["y"].persist(),
        lambda table: table[["y"]],
        lambda table: table["y"].to_dask_array(),
        lambda table: table[["y"]].to_dask_array(lengths=True),
        lambda table: table["y"].map_partitions(lambda p: p.set_axis(p.index[::-1])),
    ],
    ids=["persisted", "frame", "array", "array of one column", "another index"],
)
def test_the_target_may_come_apart_from_the_table(folder, target_of):
    table = dd.read_csv(folder / "whole*.csv")
    assert_learns_a(table[["a"]].persist(), target_of(table))


def test_the_target_may_come_from_other_parquet_files(folder):
    y = dd.read_parquet(folder / "whole*.parquet")["y"]
    assert_learns_a(dd.read_parquet(folder / "X*.parquet"), y)


def test_partitions_that_do_not_pair_are_refused(folder):
    table, forest = dd.read_csv(folder / "whole*.csv"), tw.RandomForestRegressor(2)
    for y, message in [
        (table["y"][table["b"] > 0], r"partition of X has 100 rows, but that of y has \d\d\."),
        (table["y"].repartition(npartitions=1), "X has 6 partitions, but y has 1"),
        (table[["y", "b"]], "one column"),
        (np.zeros(600), "a column's name"),
    ]:
        with pytest.raises(tw.InputError, match=message):
            forest.fit(table[["a"]], y)
    with pytest.raises(tw.InputError, match="sample_weight cannot be used"):
        forest.fit(table[["a"]], table["y"], sample_weight=table["b"])


def test_predictions_keep_the_order_and_index_of_their_rows(folder):
    table = dd.read_csv(folder / "whole*.csv")
    table = table[table["b"] > 0]
    forest = tw.RandomForestClassifier(4).fit(table[["a"]], (table["y"] > 0).astype("category"))
    rows, found = table.compute(), table.assign(found=forest.predict(table)).compute()
    assert found.index.equals(rows.index)
    assert found["found"].tolist() == forest.predict(rows).tolist()
    assert np.mean(found["found"] == (rows["a"] > 0)) > 0.95
