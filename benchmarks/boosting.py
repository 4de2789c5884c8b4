"""truewood's boosting and AdaBoost against their peers. docs/benchmarks.md has the method."""

from functools import partial
from pathlib import Path

import numpy as np
from default_peers import PEERS, peer_result
from measuring import THREADS, best_times, in_new_process, main, peak_megabytes, versus_fastest_peer
from sklearn import ensemble, metrics
from tables import Problem

import truewood

LIBRARIES = ("truewood", "LightGBM", "XGBoost", "scikit-learn")
BATCH_ROWS, SINGLE_ROWS = 100_000, 50
PREDICTED_TREES = 500
PEER_CACHE = Path(__file__).parent / ".cache"


def suffix(problem: Problem) -> str:
    return "Regressor" if problem.regression else "Classifier"


def plain(library: str, problem: Problem, rounds: int) -> object:
    """31 leaves of at least 20 rows, a rate of 0.1, 255 bins, and no penalty or sampling."""
    common = {"learning_rate": 0.1, "random_state": 0}
    if library == "scikit-learn":
        kind = getattr(ensemble, f"HistGradientBoosting{suffix(problem)}")
        return kind(max_iter=rounds, early_stopping=False, **common)
    common |= {"n_estimators": rounds, "n_jobs": THREADS}
    if library == "LightGBM":
        import lightgbm

        return getattr(lightgbm, f"LGBM{suffix(problem)}")(verbose=-1, **common)
    if library == "XGBoost":
        import xgboost

        # It cannot count rows. Its least hessian of 1 stands in for them in a classifier.
        shape = {"grow_policy": "lossguide", "max_leaves": 31, "max_depth": 0, "reg_lambda": 0}
        least = 20 if problem.regression else 1
        return getattr(xgboost, f"XGB{suffix(problem)}")(min_child_weight=least, **shape, **common)
    kind = getattr(truewood, f"GradientBoosting{suffix(problem)}")
    return kind(plain=True, max_leaf_nodes=31, min_samples_leaf=20, **common)


def answerer(model: object) -> object:
    return getattr(model, "predict_proba", model.predict)


def loss(answers: np.ndarray, problem: Problem) -> float:
    """Held-out RMSE or log loss."""
    y = problem.y[problem.test]
    if problem.regression:
        return metrics.root_mean_squared_error(y, answers)
    return metrics.log_loss(y, answers, labels=np.unique(problem.y[problem.train]))


def fit(_: str, problem: Problem) -> dict[str, dict[str, float]]:
    X = problem.matrix(blank=np.nan)
    data = X[problem.train], problem.y[problem.train]
    plain("truewood", problem, 1).fit(*data)
    models = {library: plain(library, problem, 100) for library in LIBRARIES}
    times = best_times({library: partial(model.fit, *data) for library, model in models.items()})
    ours, theirs = (
        loss(answerer(models[name])(X[problem.test]), problem) for name in LIBRARIES[:2]
    )
    row = {"rows": len(data[1]), "columns": X.shape[1], **versus_fastest_peer(times, "s", 1)}
    return {"Plain fit": {**row, "loss ratio": ours / theirs}}


def _predictors(problem: Problem, X: np.ndarray, y: np.ndarray) -> dict[str, tuple]:
    """For each library, its quickest function for predicting and how it wants its rows."""
    import daal4py
    import ydf

    classes = 1 if problem.regression else len(np.unique(y))
    rounds = PREDICTED_TREES // (classes if classes > 2 else 1)
    models = {library: plain(library, problem, rounds).fit(X, y) for library in LIBRARIES}
    converted = daal4py.mb.convert_model(models["LightGBM"].booster_)
    ydf.verbose(0)

    def by_column(rows: np.ndarray) -> dict[str, np.ndarray]:
        return {f"x{at}": np.ascontiguousarray(column) for at, column in enumerate(rows.T)}

    forest = ydf.GradientBoostedTreesLearner(
        "y",
        task=ydf.Task.REGRESSION if problem.regression else ydf.Task.CLASSIFICATION,
        num_trees=rounds,
        growing_strategy="BEST_FIRST_GLOBAL",
        max_num_nodes=31,
        max_depth=-1,
        min_examples=20,
        validation_ratio=0.0,
        early_stopping="NONE",
        discretize_numerical_columns=True,
        num_threads=THREADS,
    ).train({**by_column(X), "y": y})
    return {
        "truewood": (answerer(models["truewood"]), np.asarray),
        "LightGBM": (models["LightGBM"].booster_.predict, np.asarray),
        "XGBoost": (models["XGBoost"].get_booster().inplace_predict, np.asarray),
        "scikit-learn": (answerer(models["scikit-learn"]), np.asarray),
        "oneDAL": (
            converted.predict if problem.regression else converted.predict_proba,
            np.asarray,
        ),
        "YDF": (partial(forest.predict, num_threads=THREADS), by_column),
    }


def predict(_: str, problem: Problem) -> dict[str, dict[str, float]]:
    X = problem.matrix(blank=np.nan)
    # The trees' size decides the time, so they may as well be trained on few cells.
    trained = slice(min(problem.train.stop, 20_000, 1_000_000 // X.shape[1]))
    predictors = _predictors(problem, X[trained], problem.y[trained])
    batch = X[np.random.default_rng(0).integers(0, len(X), BATCH_ROWS)]
    batches = best_times(
        {name: partial(run, form(batch)) for name, (run, form) in predictors.items()}
    )

    def one_by_one(run: object, rows: list) -> None:
        for row in rows:
            run(row)

    singles = best_times(
        {
            name: partial(one_by_one, run, [form(row) for row in batch[:SINGLE_ROWS, None]])
            for name, (run, form) in predictors.items()
        }
    )
    return {
        "Predict 100,000 rows": versus_fastest_peer(batches, "ms", 1e3),
        "Predict one row": versus_fastest_peer(singles, "µs", 1e6 / SINGLE_ROWS),
    }


def defaults(name: str, problem: Problem) -> dict[str, dict[str, float]]:
    if name.startswith("generated"):
        return {}
    data = problem.frame[problem.train], problem.y[problem.train]
    model = getattr(truewood, f"GradientBoosting{suffix(problem)}")
    answerer(model(n_estimators=16).fit(*data))(data[0])
    model = model(n_jobs=THREADS, random_state=0)
    (seconds,) = best_times({"truewood": partial(model.fit, *data)}, most_runs=1).values()
    ours = loss(answerer(model)(problem.frame[problem.test]), problem)
    row = {"truewood s": seconds}
    for peer in PEERS:
        result = peer_result(peer, name, problem, PEER_CACHE)
        row[f"{peer} time ratio"] = seconds / result["seconds"] if result else np.nan
        row[f"{peer} loss ratio"] = ours / loss(result["answers"], problem) if result else np.nan
    return {"Defaults on raw frames": row}


def _peak_of_fit(library: str, problem: Problem, X: np.ndarray, y: np.ndarray) -> float:
    # Loading compiled code is not part of a fit.
    plain(library, problem, 1).fit(X[:1000], y[:1000])
    return peak_megabytes(partial(plain(library, problem, 100).fit, X, y))


def memory(_: str, problem: Problem) -> dict[str, dict[str, float]]:
    if problem.train.stop < 500_000:
        return {}
    data = (
        problem._replace(frame=None),
        problem.matrix(blank=np.nan)[problem.train],
        problem.y[problem.train],
    )
    ours, theirs = (in_new_process(_peak_of_fit, library, *data) for library in LIBRARIES[:2])
    return {
        "Peak memory of a plain fit": {
            "truewood MB": ours,
            "LightGBM MB": theirs,
            "memory ratio": ours / theirs,
        }
    }


def adaboost(_: str, problem: Problem) -> dict[str, dict[str, float]]:
    # scikit-learn would take minutes on each of the million-row tables.
    if problem.train.stop >= 1_000_000:
        return {}
    X, y, name = problem.matrix(), problem.y, f"AdaBoost{suffix(problem)}"
    data = X[problem.train], y[problem.train]
    getattr(truewood, name)(n_estimators=1).fit(*data)
    models = {
        "truewood": getattr(truewood, name)(n_jobs=THREADS, random_state=0),
        "scikit-learn": getattr(ensemble, name)(random_state=0),
    }
    times = best_times({library: partial(model.fit, *data) for library, model in models.items()})
    error = metrics.root_mean_squared_error if problem.regression else metrics.zero_one_loss
    ours, theirs = (error(y[problem.test], m.predict(X[problem.test])) for m in models.values())
    return {"AdaBoost fit": {**versus_fastest_peer(times, "s", 1), "error ratio": ours / theirs}}


if __name__ == "__main__":
    main([fit, predict, defaults, memory, adaboost], __doc__)
