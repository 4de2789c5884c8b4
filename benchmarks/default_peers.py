"""Other boosters with their own defaults, on raw frames. Runs are capped, and cached on disk."""

import multiprocessing
import time
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from measuring import THREADS
from tables import Problem

PEERS = ("CatBoost", "ChimeraBoost", "LightGBM")
MOST_SECONDS = 300


def pandas_frame(problem: Problem) -> pd.DataFrame:
    """The peers take no dates and no blank text, so those become numbers and a category."""
    columns = [
        column.to_physical().cast(float)
        if column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype == pl.Boolean
        else column.cast(str).fill_null("(blank)").cast(pl.Categorical)
        for column in problem.frame
    ]
    return pl.DataFrame({f"x{at}": column for at, column in enumerate(columns)}).to_pandas()


def fitted_peer(
    peer: str, X: pd.DataFrame, y: np.ndarray, regression: bool, **settings: int
) -> object:
    prefix = "LGBM" if peer == "LightGBM" else peer
    kind = getattr(import_module(peer.lower()), prefix + ("Classifier", "Regressor")[regression])
    if peer == "LightGBM":
        return kind(n_jobs=THREADS, verbose=-1, random_state=0, **settings).fit(X, y)
    if peer == "CatBoost":
        settings |= {"verbose": 0, "allow_writing_files": False}
    categories = [at for at, dtype in enumerate(X.dtypes) if dtype == "category"]
    model = kind(thread_count=THREADS, random_state=0, **settings)
    return model.fit(X, y, cat_features=categories or None)


def _run(peer: str, problem: Problem, path: Path) -> None:
    X, train = pandas_frame(problem), problem.train
    # A short fit first, so that compiling and loading are not timed.
    warm = slice(min(3000, train.stop))
    fitted_peer(peer, X[warm], problem.y[warm], problem.regression, n_estimators=5)
    start = time.perf_counter()
    model = fitted_peer(peer, X[train], problem.y[train], problem.regression)
    seconds = time.perf_counter() - start
    answer = model.predict if problem.regression else model.predict_proba
    np.savez(path, seconds=seconds, answers=answer(X[problem.test]))


def peer_result(peer: str, name: str, problem: Problem, cache: Path) -> dict | None:
    """A peer's `seconds` and held-out `answers`, or None if it failed or ran past the cap."""
    cache.mkdir(parents=True, exist_ok=True)
    path = cache / f"{peer}-{version(peer.lower())}-{name}.npz"
    if not path.exists():
        run = multiprocessing.get_context("spawn").Process(target=_run, args=(peer, problem, path))
        run.start()
        run.join(MOST_SECONDS)
        run.kill()
        if not path.exists():
            np.savez(path)
    return dict(np.load(path)) or None
