"""FLAML, AutoGluon and CatBoost on the tables that test the search. Answers go to a folder.

AutoGluon pins older libraries than truewood needs, so run this in an environment of its own:

    pip install 'autogluon.tabular[lightgbm,catboost,xgboost]' 'flaml[automl]' polars pyarrow
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from default_peers import fitted_peer, pandas_frame
from measuring import THREADS
from tables import halves

SECONDS = 20


def flaml(X, y, regression, _):
    from flaml import AutoML

    task, metric = ("regression", "rmse") if regression else ("classification", "log_loss")
    model = AutoML(task=task, metric=metric, n_jobs=THREADS, seed=0, verbose=0)
    model.fit(X, y, time_budget=SECONDS)
    return model.predict if regression else model.predict_proba


def autogluon(X, y, regression, folder):
    from autogluon.tabular import TabularPredictor

    kind = "regression" if regression else "binary" if y.max() == 1 else "multiclass"
    model = TabularPredictor("y", kind, "rmse" if regression else "log_loss", folder, verbosity=0)
    model.fit(
        X.assign(y=y),
        time_limit=SECONDS,
        num_cpus=THREADS,
        excluded_model_types=["NN_TORCH", "FASTAI"],
    )
    return model.predict if regression else model.predict_proba


def catboost(X, y, regression, _):
    model = fitted_peer("CatBoost", X, y, regression)
    return model.predict if regression else model.predict_proba


PEERS = {"FLAML": flaml, "AutoGluon": autogluon, "CatBoost": catboost}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, required=True)
    parser.add_argument("--answers", type=Path, required=True)
    options = parser.parse_args()
    options.answers.mkdir(parents=True, exist_ok=True)
    for name, load in halves(options.tables)[1].items():
        problem = load()
        X = pandas_frame(problem)
        for peer, fit in PEERS.items():
            if not (path := options.answers / f"{peer}-{name}.npz").exists():
                with tempfile.TemporaryDirectory() as folder:
                    start = time.perf_counter()
                    answer = fit(
                        X[problem.train], problem.y[problem.train], problem.regression, folder
                    )
                    seconds = time.perf_counter() - start
                    np.savez(path, seconds=seconds, answers=np.asarray(answer(X[problem.test])))
                print(name, peer, f"{seconds:.0f} s", flush=True)
