"""Interrupts, kills, forks, threads, full disks and damaged caches."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock
from threadpoolctl import threadpool_info

import truewood as tw
from truewood import forks, threads
from truewood.blas_threads import one_blas_thread
from truewood.kernels import caching
from truewood.trees import growing

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX processes")
SMALLEST_KERNEL = """
    import truewood as tw
    print(tw.split_study([0, 1] * 20, seeds=50).gaps.sum())
"""


def start(script, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(script)],
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def exit_code_in_a_fork(function):
    (child := multiprocessing.get_context("fork").Process(target=function)).start()
    child.join(60)
    child.kill()
    return child.exitcode


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_two_first_runs_at_once_and_then_a_damaged_cache(tmp_path):
    runs = [start(SMALLEST_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    (first, notice), (second, _) = (run.communicate() for run in runs)
    assert (first == second != "", "compiling" in notice) == (True, True)
    assert start(SMALLEST_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)).communicate() == (first, "")

    entries = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for path, data in entries.items():
        path.write_bytes(data[:1000] + bytes(100) + data[1100:-1])
    assert start(SMALLEST_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)).communicate() == (first, notice)
    assert all(path.read_bytes()[1000:1100] != bytes(100) for path in entries)


@posix
def test_a_home_that_cannot_be_written(tmp_path):
    (home := tmp_path / "home").touch()  # Not even root can make a folder in a file.
    run = start(SMALLEST_KERNEL, HOME=str(home), XDG_CACHE_HOME="", NUMBA_CACHE_DIR="")
    _, notice = run.communicate()
    assert (run.returncode, "NUMBA_CACHE_DIR" in notice) == (0, True)


def _fit_and_predict(X, y, days, groups, model, typed):
    members = [
        ("forest", tw.RandomForestRegressor(9, n_jobs=2)),
        ("boosting", tw.GradientBoostingRegressor(n_estimators=9, n_jobs=2)),
    ]
    stack = tw.StackingRegressor(members, random_state=0).fit(X, y, groups=groups, time=days)
    return [stack.predict(X), model.predict(typed), model.predict_proba(typed)[:, 0]]


@posix
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("form", ["to_numpy", "to_pandas", "clone"])
def test_a_fork_after_a_fit(shop, form):
    many = shop.sample(5000, with_replacement=True, seed=0)
    X = getattr(many["size", "rooms"] if form == "to_numpy" else many.drop("price"), form)()
    model = tw.fit(shop.drop("price"), "lift", sample=60)
    job = (X, many["price"], many["day"], many["day"].cast(str), model, many)
    expected = _fit_and_predict(*job)

    def check():
        assert np.allclose(_fit_and_predict(*job), expected, rtol=1e-12)

    assert exit_code_in_a_fork(check) == 0


@posix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_reading_in_a_fork_fails_where_polars_would_hang(run, monkeypatch):
    monkeypatch.setattr(forks, "_PATIENCE_SECONDS", 0.1)
    tw.read_table("train.csv")
    with (
        multiprocessing.get_context("fork").Pool(1) as pool,
        pytest.raises(RuntimeError, match="spawn"),
    ):
        pool.apply_async(tw.read_table, ["train.csv"]).get(20)


def test_predictions_from_many_threads(shop, tmp_path):
    X, y = shop.drop("price"), shop["price"]
    for model in tw.RandomForestRegressor(), tw.GradientBoostingRegressor():
        tw.save(model.fit(X, y), tmp_path / "m.tw")
        parts = [X[: 1 + 13 * at] for at in range(30)]
        with ThreadPoolExecutor(8) as pool:
            found = list(pool.map(tw.load(tmp_path / "m.tw").predict, parts))
        assert all(map(np.array_equal, found, map(model.predict, parts)))


@posix
def test_an_interrupt_reaches_a_tree_that_is_being_grown(random, monkeypatch):
    X, grow_trees, nodes = random.normal(size=(5000, 20)), growing.grow_trees, []
    finished = threading.Event()

    def interrupted_while_growing(*arguments):
        os.kill(os.getpid(), 2)
        wait_until(lambda: threads.halt_flag()[0])
        grow_trees(*arguments)
        nodes.append(arguments[-1].counts[0])
        finished.set()

    monkeypatch.setattr(growing, "grow_trees", interrupted_while_growing)
    with pytest.raises(KeyboardInterrupt):
        (model := tw.RandomForestRegressor(n_jobs=1)).fit(X, X[:, 0])
    assert (finished.wait(60), nodes, hasattr(model, "n_features_in_")) == (True, [1], False)
    monkeypatch.undo()
    assert model.set_params(n_estimators=2).fit(X, X[:, 0]).score(X, X[:, 0]) > 0.9


def test_an_interrupt_reaches_boosting_on_another_thread(random):
    X, started, outcomes = random.normal(size=(500, 5)), threading.Event(), []

    def endless_fit(_):
        started.set()
        try:
            tw.GradientBoostingRegressor(n_estimators=10**8, max_leaf_nodes=2).fit(X, X[:, 0])
        except KeyboardInterrupt:
            outcomes.append("stopped")
        finally:
            started.clear()

    with pytest.raises(KeyboardInterrupt), threads.alongside(endless_fit, [0]):
        started.wait()
        raise KeyboardInterrupt
    wait_until(lambda: not started.is_set())
    assert outcomes == ["stopped"]


@posix
def test_a_kill_or_a_full_disk_leaves_the_earlier_predictions_whole(run):
    run("fit train.csv --target dear --sample 60 -o m.tw")
    for fault, code in (
        ("os.fsync = lambda _: os.kill(os.getpid(), 9)", -9),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))", 2),
    ):
        Path("p.csv").write_text("earlier")
        command = start(f"""
            import os, resource, sys
            from truewood.cli.commands import main
            sys.argv[1:] = "predict m.tw train.csv -o p.csv".split()
            {fault}
            main()
        """)
        _, message = command.communicate()
        assert (command.returncode, Path("p.csv").read_text()) == (code, "earlier")
    assert message.endswith("Error: p.csv: File too large.\n")


def test_a_kernel_is_compiled_anew_when_a_file_that_it_calls_into_changes(tmp_path, monkeypatch):
    shutil.copytree(caching._KERNELS, kernels := tmp_path / "kernels")
    monkeypatch.setattr(caching, "_KERNELS", kernels)
    before = [caching._digest(kernels / name) for name in ("boosting/rounds.py", "twister.py")]
    (kernels / "boosting/histograms.py").write_text("")
    caching._digest.cache_clear()
    after = [caching._digest(kernels / name) for name in ("boosting/rounds.py", "twister.py")]
    assert (before[0] != after[0], before[1] == after[1]) == (True, True)


MISSING_AT_IMPORT = """
    import numba
    from unittest import mock
    with mock.patch.dict(vars(numba.core.caching)):
        del numba.core.caching.NullCache
        import truewood.kernels.caching
"""
MISSING_AT_USE = """
    import numba
    del numba.core.compiler.CompileResult._reduce
"""


@pytest.mark.parametrize("change", [MISSING_AT_IMPORT, MISSING_AT_USE], ids=["import", "use"])
def test_kernels_run_without_the_cache_if_numba_has_changed(tmp_path, change):
    script = change + SMALLEST_KERNEL
    printed, notice = start(script, NUMBA_CACHE_DIR=str(tmp_path)).communicate()
    assert float(printed) == tw.split_study([0, 1] * 20, seeds=50).gaps.sum()
    assert notice.count("cannot cache its engine") == 1
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_thread_that_outlives_the_main_one_and_an_exit_handler(run):
    printed, errors = start("""
        import atexit, threading
        import truewood as tw

        forest = tw.RandomForestRegressor(8, n_jobs=2, random_state=0)

        def work():
            table = tw.read_table("train.csv")
            X, y = table.drop("rooms"), table["rooms"]
            tw.tune(forest, X, y, max_trials=1, budget=600, n_jobs=2)
            print(forest.fit(X, y).predict(X).sum())

        def work_after_main():
            threading.main_thread().join()
            work()

        atexit.register(work)
        threading.Thread(target=work_after_main).start()
    """).communicate(timeout=300)
    table = tw.read_table("train.csv")
    X, y = table.drop("rooms"), table["rooms"]
    expected = tw.RandomForestRegressor(8, random_state=0).fit(X, y).predict(X).sum()
    assert printed.split() == [str(expected)] * 2, errors


@posix
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("lock", [global_compiler_lock, one_blas_thread.lock])
def test_a_fork_waits_for_a_lock_that_the_child_needs(lock):
    held, forking = threading.Event(), threading.Event()

    def hold():
        with lock:
            held.set()
            forking.wait()

    def take():
        with lock:
            sys.exit(7)

    # The last to be registered runs first, so the lock is let go only once the fork has begun.
    os.register_at_fork(before=forking.set)
    threading.Thread(target=hold).start()
    held.wait()
    assert exit_code_in_a_fork(take) == 7


@posix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_while_another_thread_is_in_the_middle_of_a_call(random):
    X = random.normal(size=(50, 2))
    model, before = tw.LinearRegressor().fit(X, X[:, 0]), threadpool_info()
    inside, finished = threading.Event(), threading.Event()

    class Stalling(list):
        def __iter__(self):
            inside.set()
            finished.wait()
            return super().__iter__()

    def stall():
        with one_blas_thread:
            return replace(model.schema, columns=Stalling(model.schema.columns)).names

    def check():
        assert threadpool_info() == before
        assert tw.LinearRegressor().fit(X, X[:, 0]).schema.names == model.schema.names

    threading.Thread(target=stall, daemon=True).start()
    assert inside.wait(60)
    try:
        assert exit_code_in_a_fork(check) == 0
    finally:
        finished.set()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of an earlier fork")
@pytest.mark.parametrize("use", ["Series([2, 1]).rank()", "read_parquet_schema('t.parquet')"])
def test_a_fork_from_before_truewood_was_imported(run, shop, use):
    shop.write_parquet("t.parquet")
    _, errors = start(f"""
        import os, signal
        import polars as pl

        pl.{use}
        if os.fork():
            os.wait()
        else:
            signal.alarm(60)
            import truewood as tw
            from truewood import forks

            forks._PATIENCE_SECONDS = 0.1
            tw.read_table("train.csv")
    """).communicate()
    assert "RuntimeError: polars cannot work in a process that was forked" in errors


def test_first_use_in_an_exit_handler():
    script = "import atexit, truewood; atexit.register(lambda: print(truewood.LinearRegressor()))"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "LinearRegressor()\n", done.stderr
