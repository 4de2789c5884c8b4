"""Calls that run many fits, made inside a Dask worker."""

import joblib
import numpy as np
import pytest
from distributed import Client

import truewood as tw
from truewood.threads import thread_count

FOREST = tw.RandomForestRegressor(3, random_state=0)
CALLS = {
    "stack": lambda X, y: (
        tw.StackingRegressor([("a", FOREST)], random_state=0).fit(X, y).predict(X)
    ),
    "seeds": lambda X, y: tw.SeedAverageRegressor(FOREST, random_state=0).fit(X, y).predict(X),
    "compare": lambda X, y: tw.compare({"a": FOREST}, X, y).scores["score"],
    "tune": lambda X, y: tw.tune(FOREST, X, y, max_trials=2).trials["score"],
    "auto": lambda X, y: tw.AutoRegressor(max_trials=2, random_state=0).fit(X, y).predict(X),
    "intervals": lambda X, y: (
        tw.LinearRegressor(intervals=True, random_state=0).fit(X, y).predict_interval(X)
    ),
    "fit": lambda X, y: tw.fit(X.with_columns(y), y.name, holdout=50).predict(X),
}

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def client():
    """Of a cluster with one thread, which a task that waits for another would hold for ever."""
    settings = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with Client(n_workers=1, threads_per_worker=1, processes=False, **settings) as connected:
        yield connected


def in_the_worker(client, function, *arguments):
    def task():
        # As joblib sets up each task that it sends to Dask.
        with joblib.parallel_config(backend="dask", n_jobs=-1):
            return function(*arguments)

    return client.submit(task, pure=False).result(timeout=300)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_call_in_a_worker_gives_the_local_result(client, shop, call):
    X, y = shop["size", "rooms"], shop["price"]
    expected = call(X, y)
    assert np.array_equal(in_the_worker(client, call, X, y), expected)


def test_a_task_from_joblib_has_one_thread(client):
    assert in_the_worker(client, thread_count, None) == 1
