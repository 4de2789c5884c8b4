"""Studies and forests on a Dask cluster of one-thread workers on this machine."""

import argparse
import tempfile
import time
from pathlib import Path

import joblib
import polars as pl
from distributed import Client
from measuring import print_table
from sklearn.metrics import log_loss
from tables import generated

import truewood as tw

LIMIT_MEGABYTES, COLUMNS = 1000, 50
FILE_ROWS, TREE_ROWS, TREES = 50_000, 50_000, 24


def workers(count):
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "memory_limit": f"{LIMIT_MEGABYTES}MB",
    }
    return Client(n_workers=count, threads_per_worker=1, **settings)


def study(_):
    problem, forest, seconds = generated(20_000, 20, 0), tw.RandomForestRegressor(50), {}
    for count in 1, 2:
        with workers(count), joblib.parallel_config(backend="dask"):
            tw.seed_study(forest, problem.frame[:200], problem.y[:200], splits=4)
            start = time.perf_counter()
            tw.seed_study(forest, problem.frame, problem.y, splits=50, seeds=6)
            seconds[f"{count} worker s"] = time.perf_counter() - start
    speed = seconds["1 worker s"] / seconds["2 worker s"]
    print_table("A seed study", {"300 forests": {**seconds, "speed-up": speed}})


def peak_megabytes():
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def forests(folder):
    rows = {}
    for multiple in 0.3, 3:
        count = int(multiple * LIMIT_MEGABYTES * 10**6 / 8 / COLUMNS)
        problem = generated(count + 100_000, COLUMNS, 2)
        table = problem.frame.with_columns(y=problem.y)
        # Sorted by class, which would ruin any forest that grew a tree on each file.
        (parts := folder / str(multiple)).mkdir()
        for at, part in enumerate(table[:count].sort("y").iter_slices(FILE_ROWS)):
            part.cast({pl.Float32: pl.Float64}).write_parquet(
                parts / f"{at}.parquet", compression="lz4"
            )
        forest, fresh = (
            tw.RandomForestClassifier(TREES, max_samples=TREE_ROWS, random_state=0),
            table[count:],
        )
        local = log_loss(
            fresh["y"], forest.fit(problem.frame[:count], problem.y[:count]).predict_proba(fresh)
        )
        with workers(2) as client:
            start = time.perf_counter()
            forest.fit(parts, "y")
            seconds, peaks = time.perf_counter() - start, client.run(peak_megabytes)
        rows[f"{multiple} times a worker's limit"] = {
            "rows": count,
            "seconds": seconds,
            "peak MB of a worker": max(peaks.values()),
            "loss against a local forest's": log_loss(fresh["y"], forest.predict_proba(fresh))
            / local,
        }
    print_table(
        f"{TREES} trees of {TREE_ROWS:,} rows, on two workers of {LIMIT_MEGABYTES:,} MB", rows
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (study, forests)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    for name in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
