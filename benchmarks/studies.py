"""Comparisons, studies and `tw.fit` against scikit-learn. docs/benchmarks.md has the method."""

from functools import partial

import numpy as np
from joblib import Parallel, delayed
from measuring import THREADS, best_times, main, versus_fastest_peer
from sklearn import ensemble
from sklearn.model_selection import cross_val_score, train_test_split
from tables import Problem

import truewood as tw
from truewood.resampling.data import Data
from truewood.resampling.designs import folded

FOREST_SEEDS, SPLIT_SEEDS = 25_000, 200_000
PEER_SHARE = 1 / 25
"""scikit-learn's loops are timed on this share of the seeds, and scaled up."""


def kind(module: object, prefix: str, problem: Problem) -> type:
    return getattr(module, prefix + ("Regressor" if problem.regression else "Classifier"))


def _forest_scores(X: np.ndarray, y: np.ndarray, split: tuple, seeds: np.ndarray) -> list[float]:
    train, test = split
    forests = (ensemble.RandomForestClassifier(50, random_state=seed) for seed in seeds)
    return [
        np.mean(forest.fit(X[train], y[train]).predict(X[test]) == y[test]) for forest in forests
    ]


def _gaps(y: np.ndarray, seeds: np.ndarray) -> list[float]:
    sides = (train_test_split(y, test_size=0.2, random_state=seed) for seed in seeds)
    return [train.mean() - test.mean() for train, test in sides]


def _loop(function: object, seeds: int, *arguments: object) -> None:
    batches = np.array_split(np.arange(round(seeds * PEER_SHARE)), THREADS)
    Parallel(THREADS)(delayed(function)(*arguments, batch) for batch in batches)


def luck(name: str, problem: Problem) -> dict[str, dict[str, float]]:
    if name != "titanic":
        return {}
    X, y = (
        problem._replace(frame=problem.frame["Pclass", "SibSp", "Fare", "Sex"]).matrix(),
        problem.y,
    )
    split = train_test_split(np.arange(len(y)), test_size=0.2, stratify=y, random_state=20200226)
    forest = tw.RandomForestClassifier(50)
    seed_study = partial(tw.seed_study, forest, X, y, cv=[split], metric="accuracy", n_jobs=THREADS)
    split_study = partial(tw.split_study, y, n_jobs=THREADS)
    studies = {
        "25,000 forest seeds": (seed_study, FOREST_SEEDS, _forest_scores, X, y, split),
        "200,000 split seeds": (split_study, SPLIT_SEEDS, _gaps, y),
    }
    rows = {}
    for title, (ours, seeds, theirs, *arguments) in studies.items():
        ours(seeds=2), _loop(theirs, 100, *arguments)
        times = best_times(
            {
                "truewood": partial(ours, seeds=seeds),
                "scikit-learn": partial(_loop, theirs, seeds, *arguments),
            }
        )
        times["scikit-learn"] /= PEER_SHARE
        rows[title] = versus_fastest_peer(times, "s", 1)
    return rows


def compare(_: str, problem: Problem) -> dict[str, dict[str, float]]:
    if len(problem.y) > 16_000 or problem.frame.width > 100:
        return {}
    X, y, rows = problem.frame, problem.y, {}
    splits = folded(Data(X, y, 0 if problem.regression else y.max() + 1), 0).splits
    scoring = "neg_root_mean_squared_error" if problem.regression else "neg_brier_score"
    for prefix, settings in (
        ("DecisionTree", {}),
        ("RandomForest", {}),
        ("GradientBoosting", {"plain": True}),
    ):
        model = kind(tw, prefix, problem)(random_state=0, **settings)
        theirs = partial(cross_val_score, model, X, y, cv=splits, scoring=scoring)
        jobs = {
            "truewood": partial(tw.compare, {"model": model}, X, y, n_jobs=THREADS, verbose=False),
            "cross_val_score": theirs,
            "with n_jobs": partial(theirs, n_jobs=THREADS),
        }
        rows[f"compare, on one {prefix}"] = versus_fastest_peer(
            best_times(jobs, most_runs=2), "s", 1
        )
    return rows


def fit(name: str, problem: Problem) -> dict[str, dict[str, float]]:
    if len(problem.y) < 20_000 or name.startswith("generated"):
        return {}
    table = problem.frame.with_columns(to_predict=problem.y)
    task = "regression" if problem.regression else "classification"
    ours = partial(tw.fit, target="to_predict", task=task, n_jobs=THREADS, verbose=False)
    ours(table[:300])
    # A forest's time is proportional to its trees, so large tables are timed on fewer.
    trees = 10 if problem.large else 100
    forest = kind(ensemble, "RandomForest", problem)(trees, n_jobs=THREADS)
    theirs = partial(cross_val_score, forest, problem.matrix(), problem.y)
    times = best_times({"truewood": partial(ours, table), "scikit-learn": theirs}, most_runs=1)
    times["scikit-learn"] *= 100 / trees
    return {"All of tw.fit against one cross-validated forest": versus_fastest_peer(times, "s", 1)}


if __name__ == "__main__":
    main([luck, compare, fit], __doc__)
