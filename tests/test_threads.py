"""How many threads are used, and what is left of BLAS's afterwards."""

import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import truewood as tw
import truewood.blas_threads
import truewood.pool
from truewood import threads
from truewood.blas_threads import one_blas_thread
from truewood.threads import thread_count


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def on_another_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


@pytest.fixture
def linear():
    """A model, whose import has loaded the BLAS and OpenMP libraries."""
    return tw.LinearRegressor(random_state=0)


@pytest.fixture
def eight_cores(linear, monkeypatch):
    monkeypatch.setattr(threads, "_cores", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with threadpool_limits(8, user_api="openmp"):
        yield


@pytest.mark.parametrize(
    ("text", "expected"),
    [("1", 1), (" 3 ", 3), ("4,2", 4), ("64", 8), ("", 8), ("0", 8), ("-2", 8), ("many", 8)],
)
def test_omp_num_threads_limits_the_default(eight_cores, monkeypatch, text, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", text)
    monkeypatch.setattr(tw, "_OMP_NUM_THREADS_AT_IMPORT", text)
    assert [thread_count(n_jobs) for n_jobs in (None, 5, -1)] == [expected, 5, 8]


def test_the_limit_that_a_local_dask_cluster_leaves_behind_is_ignored(eight_cores, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(tw, "_OMP_NUM_THREADS_AT_IMPORT", "6")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert thread_count(None) == 6


def test_threadpoolctl_limits_the_default_but_our_own_limit_does_not(eight_cores):
    with threadpool_limits(3):
        assert (thread_count(None), thread_count(5)) == (3, 5)
    with one_blas_thread:
        assert thread_count(None) == 8


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"n_jobs": 1}, 1),
        ({"n_jobs": -2}, 7),
        ({"n_jobs": 3, "prefer": "threads"}, 3),
        ({"prefer": "threads"}, 6),
        ({"backend": "threading"}, 6),
    ],
)
def test_joblib_sets_the_default(eight_cores, monkeypatch, config, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", "6")
    with joblib.parallel_config(**config):
        assert (thread_count(None), thread_count(5)) == (expected, 5)


def test_a_joblib_worker_has_one_thread(eight_cores):
    with joblib.parallel_config(backend="threading", n_jobs=2):
        assert joblib.Parallel()(joblib.delayed(thread_count)(None) for _ in range(2)) == [1, 1]


def test_blas_has_its_threads_back_and_the_users_limit_works(linear, random):
    X, before = random.normal(size=(300, 5)), blas_threads()
    models = {"linear": linear, "network": tw.NetworkRegressor(n_epochs=1, width=4)}
    tw.compare(models, X, X[:, 0], n_jobs=2)
    assert blas_threads() == before

    def limited():
        with threadpool_limits(1):
            return blas_threads()

    assert limited() == on_another_thread(limited) == {1}
    assert blas_threads() == before


def overlap(count_threads):
    """What a thread counts while it is in a block, after this thread has left an earlier one."""
    with ThreadPoolExecutor(1) as pool:
        with one_blas_thread:
            pool.submit(one_blas_thread.__enter__).result()
        inside = pool.submit(count_threads).result()
        pool.submit(one_blas_thread.__exit__).result()
        return inside, pool.submit(count_threads).result()


def test_overlapping_calls_inside_the_users_limit(linear):
    before = blas_threads()
    with threadpool_limits(3, user_api="blas"):
        users = blas_threads()
        assert overlap(blas_threads)[0] == {1}
        assert blas_threads() == users
    assert blas_threads() == before


class LimitedByThread:
    """As threadpoolctl controls MKL, or OpenBLAS on OpenMP."""

    def __init__(self):
        self.limits = threading.local()

    def get_num_threads(self):
        return getattr(self.limits, "threads", 4)

    def set_num_threads(self, count):
        self.limits.threads = count

    num_threads = property(get_num_threads)


def test_a_blas_whose_limit_is_for_one_thread(monkeypatch):
    blas, in_helper = LimitedByThread(), []
    monkeypatch.setattr(truewood.blas_threads, "_blas_libraries", lambda: [blas])
    assert overlap(blas.get_num_threads) == (1, 4)
    with one_blas_thread, threads.alongside(lambda _: in_helper.append(blas.num_threads), [0]):
        assert blas.num_threads == 1
    assert (in_helper, blas.num_threads) == ([1], 4)


def test_a_linear_fit_has_the_same_bits_on_any_number_of_blas_threads(linear, random):
    X, y, found = random.normal(size=(10_000, 100)), random.normal(size=10_000), []
    for limit in 1, 2:
        with threadpool_limits(limit, user_api="blas"):
            found.append(on_another_thread(lambda: linear.fit(X, y).predict(X)))
    assert np.array_equal(*found)


def test_work_is_done_where_no_thread_can_be_started(random, monkeypatch):
    X = random.normal(size=(20_000, 10))
    models = [
        tw.RandomForestRegressor(4, n_jobs=2, random_state=0),
        tw.GradientBoostingRegressor(n_estimators=3, n_jobs=2, random_state=0),
    ]
    expected = [model.fit(X, X[:, 0]).predict(X) for model in models]

    def refuse(_):
        raise RuntimeError("can't start new thread")

    truewood.pool._pool.cache_clear()
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert np.array_equal([model.fit(X, X[:, 0]).predict(X) for model in models], expected)
    assert list(threads.ahead(iter("abc"))) == ["a", "b", "c"]
