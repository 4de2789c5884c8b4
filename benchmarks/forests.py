"""truewood's random forest against oneDAL's and scikit-learn's. docs/benchmarks.md has the
method."""

import pickle
import tempfile
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
from measuring import THREADS, best_times, in_new_process, main, peak_megabytes, versus_fastest_peer
from tables import Problem

import truewood

LIBRARIES = {
    "truewood": "truewood",
    "oneDAL": "sklearnex.ensemble",
    "scikit-learn": "sklearn.ensemble",
}
BATCH_ROWS = 100_000
SINGLE_ROWS = 20


def forest(library: str, problem: Problem, **settings: object) -> object:
    """Default settings, with fewer trees on large tables to keep the peers' runs bearable."""
    trees = 100 if not problem.large else 20 if problem.train.stop < 1_000_000 else 10
    kind = getattr(
        import_module(LIBRARIES[library]),
        f"RandomForest{'Regressor' if problem.regression else 'Classifier'}",
    )
    return kind(**{"n_estimators": trees, "n_jobs": THREADS, "random_state": 0, **settings})


def answer(model: object, X: object) -> np.ndarray:
    return getattr(model, "predict_proba", model.predict)(X)


def loss(model: object, X: object, problem: Problem) -> float:
    """Held-out RMSE, or the root of the Brier score."""
    predicted, y = answer(model, X[problem.test]), problem.y[problem.test]
    errors = predicted - (y if problem.regression else model.classes_ == y[:, None])
    return float(np.sqrt((errors**2).sum() / len(y)))


def warm_up(model: object, X: np.ndarray, y: np.ndarray) -> None:
    """Compile every kernel that this table needs."""
    trees = model.n_estimators
    answer(model.set_params(n_estimators=2, max_depth=2).fit(X, y), X[:9])
    model.set_params(n_estimators=trees, max_depth=None)


def speed(_: str, problem: Problem) -> dict[str, dict[str, float]]:
    X = problem.matrix()
    data = X[problem.train], problem.y[problem.train]
    models = {library: forest(library, problem) for library in LIBRARIES}
    warm_up(models["truewood"], *data)
    fits = best_times({library: partial(model.fit, *data) for library, model in models.items()})
    losses = {library: loss(model, X, problem) for library, model in models.items()}
    batch = X[problem.test][:BATCH_ROWS]
    if len(batch) < BATCH_ROWS:
        batch = X[np.random.default_rng(0).integers(0, len(X), BATCH_ROWS)]
    batches = best_times(
        {library: partial(answer, model, batch) for library, model in models.items()}
    )
    # scikit-learn answers one row several times faster without its thread pool.
    models["scikit-learn"].set_params(n_jobs=1)
    rows = batch[:SINGLE_ROWS, None]
    singles = best_times(
        {
            library: lambda m=model: [answer(m, row) for row in rows]
            for library, model in models.items()
        }
    )
    with tempfile.TemporaryDirectory() as folder:
        truewood.save(models["truewood"], path := Path(folder) / "model.tw")
        ours, theirs = path.stat().st_size, len(pickle.dumps(models["scikit-learn"]))
    return {
        "Fit": {
            "rows": len(data[1]),
            "columns": X.shape[1],
            **versus_fastest_peer(fits, "s", 1),
            "loss ratio": losses["truewood"] / losses["scikit-learn"],
            "oneDAL's loss ratio": losses["oneDAL"] / losses["scikit-learn"],
        },
        "Predict 100,000 rows": versus_fastest_peer(batches, "ms", 1e3),
        "Predict one row": versus_fastest_peer(singles, "µs", 1e6 / SINGLE_ROWS),
        "Saved size": {
            "truewood MB": ours / 1e6,
            "scikit-learn MB": theirs / 1e6,
            "size ratio": theirs / ours,
        },
    }


def frames(_: str, problem: Problem) -> dict[str, dict[str, float]]:
    if not problem.has_text:
        return {}
    inputs = {"truewood": problem.frame, "scikit-learn": problem.matrix(blank=np.nan)}
    models = {library: forest(library, problem) for library in inputs}
    y = problem.y[problem.train]
    warm_up(models["truewood"], problem.frame[problem.train], y)
    fits = best_times(
        {name: partial(models[name].fit, X[problem.train], y) for name, X in inputs.items()}
    )
    ours, theirs = (loss(models[name], X, problem) for name, X in inputs.items())
    return {
        "Raw frames against ordinal codes": {
            **versus_fastest_peer(fits, "s", 1),
            "loss ratio": ours / theirs,
        }
    }


def threads(_: str, problem: Problem) -> dict[str, dict[str, float]]:
    if not problem.large:
        return {}
    data = problem.matrix()[problem.train], problem.y[problem.train]
    warm_up(forest("truewood", problem), *data)
    one, two = best_times(
        {n: lambda n=n: forest("truewood", problem, n_jobs=n).fit(*data) for n in (1, 2)}
    ).values()
    return {"Two threads against one": {"one s": one, "two s": two, "speed ratio": one / two}}


def _peak_of_fit(library: str, problem: Problem, X: np.ndarray, y: np.ndarray) -> float:
    model = forest(library, problem, n_estimators=100)
    # Loading compiled code is not part of a fit. The first column decides which code is needed.
    warm_up(forest(library, problem), X[:, [np.argmax([len(np.unique(c)) for c in X.T])]], y)
    return peak_megabytes(partial(model.fit, X, y))


def memory(_: str, problem: Problem) -> dict[str, dict[str, float]]:
    # scikit-learn's 100 regression trees on a million rows would take over half an hour.
    if not problem.large or (problem.regression and problem.train.stop >= 1_000_000):
        return {}
    data = problem._replace(frame=None), problem.matrix()[problem.train], problem.y[problem.train]
    ours, theirs = (
        in_new_process(_peak_of_fit, library, *data) for library in ("truewood", "scikit-learn")
    )
    return {
        "Peak memory of fitting 100 trees": {
            "truewood MB": ours,
            "scikit-learn MB": theirs,
            "memory ratio": ours / theirs,
        }
    }


if __name__ == "__main__":
    main([speed, frames, threads, memory], __doc__)
