"""Public functions and commands beside their peers, in many forms and sizes, worst first."""

import argparse
import contextlib
import logging
import pickle
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
from measuring import THREADS, best_times, print_table
from scipy import sparse
from sklearn import ensemble, inspection, linear_model, model_selection, neural_network, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import generated

import truewood as tw
from truewood.workflow.warming import warm_up

TREES = 10
Forest = partial(tw.RandomForestClassifier, TREES, n_jobs=THREADS)
TheirForest = partial(ensemble.RandomForestClassifier, TREES, n_jobs=THREADS)
Booster = partial(tw.GradientBoostingClassifier, n_estimators=20, plain=True, n_jobs=THREADS)
TheirBooster = partial(lightgbm.LGBMClassifier, n_estimators=20, n_jobs=THREADS, verbose=-1)


def fitting(name, ours, theirs, X, y, their_X=None):
    their_X = X if their_X is None else their_X
    yield f"{name}: fit", partial(ours.fit, X, y), partial(theirs.fit, their_X, y)
    yield f"{name}: predict", partial(ours.predict, X), partial(theirs.predict, their_X)


def both_engines(name, X, y, their_X=None):
    yield from fitting(f"forest, {name}", Forest(), TheirForest(), X, y, their_X)
    yield from fitting(f"boosting, {name}", Booster(), TheirBooster(), X, y, their_X)


def forms(rows):
    problem = generated(rows, 20, 2)
    X, y = problem.matrix(), problem.y
    for name, form in {
        "NumPy": X,
        "pandas": problem.frame.to_pandas(),
        "polars": problem.frame,
    }.items():
        yield from both_engines(name, form, y)
    thin = sparse.random(rows, 1000, 0.01, "csr", np.float32, np.random.default_rng(0))
    yield from both_engines("sparse", thin, thin[:, :50].sum(axis=1).A1 > 0.25)


def estimators(rows):
    problem = generated(rows, 20, 0)
    X, y = problem.matrix(), problem.y
    labels, counts, few = y > np.median(y), np.abs(y), {"n_estimators": TREES}
    for name in "gini", "entropy", "squared_error", "poisson", "absolute_error":
        kind, target = (
            ("Classifier", labels) if name in ("gini", "entropy") else ("Regressor", counts)
        )
        for prefix, home, more in [
            ("DecisionTree", tree, {}),
            ("RandomForest", ensemble, {**few, "n_jobs": THREADS}),
            ("ExtraTrees", ensemble, {**few, "n_jobs": THREADS}),
        ]:
            size = rows // 5 if name == "absolute_error" else rows
            pair = (getattr(own, prefix + kind)(criterion=name, **more) for own in (tw, home))
            yield next(fitting(f"{prefix}, {name}", *pair, X[:size], target[:size]))
    for loss, objective in {
        "absolute_error": "l1",
        "huber": "huber",
        "quantile": "quantile",
        "poisson": "poisson",
    }.items():
        ours = tw.GradientBoostingRegressor(loss=loss, n_estimators=50, plain=True, n_jobs=THREADS)
        theirs = lightgbm.LGBMRegressor(
            objective=objective, n_estimators=50, n_jobs=THREADS, verbose=-1
        )
        yield next(fitting(f"boosting, {loss}", ours, theirs, X, counts))
    for kind, target in ("Classifier", labels), ("Regressor", y):
        pair = (getattr(own, f"AdaBoost{kind}")(**few) for own in (tw, ensemble))
        yield from fitting(f"AdaBoost{kind}", *pair, X, target)
    stacks = (
        own.StackingClassifier([("a", kind())])
        for own, kind in [(tw, Forest), (ensemble, TheirForest)]
    )
    yield from fitting("Stacking", *stacks, X, labels)
    yield from fitting(
        "Linear",
        tw.LinearRegressor(),
        make_pipeline(StandardScaler(), linear_model.RidgeCV()),
        X,
        y,
    )
    network = make_pipeline(
        StandardScaler(), neural_network.MLPRegressor(hidden_layer_sizes=(128, 128), max_iter=5)
    )
    yield from fitting("Network", tw.NetworkRegressor(n_epochs=5), network, X, y)


def functions(rows):
    problem = generated(rows, 20, 2)
    X, y = problem.matrix(), problem.y
    ours, theirs, new = Forest().fit(X, y), TheirForest().fit(X, y), slice(min(rows - 1, 5000))
    folds, grid = model_selection.KFold(3), {"min_samples_leaf": [3, 30]}
    scores = partial(model_selection.cross_val_score, TheirForest(), X, y, cv=folds)
    yield "compare", partial(tw.compare, [Forest()], X, y, cv=folds), scores
    yield (
        "seed_study",
        partial(tw.seed_study, Forest(), X, y, cv=folds),
        lambda: (scores(), scores()),
    )
    search = model_selection.GridSearchCV(TheirForest(), grid, cv=folds)
    yield "tune", partial(tw.tune, Forest(), X, y, grid, cv=folds), partial(search.fit, X, y)
    yield (
        "importance",
        partial(tw.importance, ours, X[new], y[new]),
        partial(inspection.permutation_importance, theirs, X[new], y[new]),
    )
    yield (
        "partial_dependence",
        partial(tw.partial_dependence, ours, X[:2000], 0),
        partial(inspection.partial_dependence, theirs, X[:2000], [0], grid_resolution=30),
    )
    for name in "apply", "decision_path":
        yield name, partial(getattr(ours, name), X), partial(getattr(theirs, name), X)
    yield (
        "feature_importances_",
        lambda: ours.feature_importances_,
        lambda: theirs.feature_importances_,
    )
    yield (
        "out-of-bag fit",
        partial(Forest(oob_score=True).fit, X, y),
        partial(TheirForest(oob_score=True).fit, X, y),
    )
    yield (
        "save",
        partial(tw.save, ours, "m.tw"),
        lambda: Path("m.pickle").write_bytes(pickle.dumps(theirs)),
    )
    yield "load", partial(tw.load, "m.tw"), lambda: pickle.loads(Path("m.pickle").read_bytes())
    problem.frame.with_columns(y=y).write_csv("t.csv")
    yield (
        "read_table",
        partial(tw.read_table, "t.csv"),
        partial(pl.read_csv, "t.csv", try_parse_dates=True),
    )
    yield (
        "fit, against one validation of their forest",
        partial(tw.fit, "t.csv", "y"),
        lambda: model_selection.cross_val_score(
            ensemble.RandomForestClassifier(n_jobs=THREADS),
            pd.read_csv("t.csv").drop(columns="y"),
            y,
        ),
    )
    python = partial(subprocess.run, check=True, capture_output=True)
    script = (
        "import pickle, pandas as p; m = pickle.load(open('m.pickle', 'rb')); "
        "p.DataFrame(m.predict_proba(p.read_csv('t.csv').values[:, :-1])).to_csv('o.csv')"
    )
    tw.save(Forest().fit(problem.frame, y), "m.tw")
    yield (
        "the predict command",
        partial(
            python, [sys.executable, "-m", "truewood", "predict", "m.tw", "t.csv", "-o", "o.csv"]
        ),
        partial(python, [sys.executable, "-c", script]),
    )


def extremes(_):
    wide, classes = generated(2000, 5000, 2), generated(20_000, 20, 100)
    yield from both_engines("5,000 columns", wide.matrix(), wide.y)
    yield from both_engines("5,000 columns in polars", wide.frame, wide.y)
    yield from both_engines("100 classes", classes.matrix(), classes.y)
    problem, keys = (
        generated(300_000, 8, 2),
        np.random.default_rng(0).integers(100_000, size=300_000),
    )
    frame = problem.frame.to_pandas().assign(key=pd.Categorical(keys.astype(str)))
    yield from fitting("boosting, 100,000 categories", Booster(), TheirBooster(), frame, problem.y)
    yield from fitting(
        "forest, 100,000 categories",
        Forest(),
        TheirForest(),
        frame,
        problem.y,
        frame.assign(key=keys),
    )


def huge(rows):
    problem = generated(rows, 10, 2)
    X, y = problem.matrix(), problem.y
    yield from fitting("boosting", Booster(), TheirBooster(), X, y)
    small = {"n_estimators": 2, "max_samples": 0.1}
    yield from fitting(
        "forest", Forest().set_params(**small), TheirForest().set_params(**small), X, y
    )


SIZES = {
    forms: [500, 50_000],
    estimators: [500, 50_000],
    functions: [500, 50_000],
    extremes: [0],
    huge: [10_000_000],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=[part.__name__ for part in SIZES])
    wanted, found = parser.parse_args().parts, {}
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    warm_up()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for part, rows in (
            (p, r)
            for p, sizes in SIZES.items()
            for r in sizes
            if not wanted or p.__name__ in wanted
        ):
            for name, ours, theirs in part(rows):
                times = best_times({"truewood": ours, "peer": theirs}, 3, enough=0.5)
                found[name + f", {rows:,} rows" * bool(rows)] = {
                    **{f"{library} ms": 1000 * seconds for library, seconds in times.items()},
                    "speed ratio": times["peer"] / times["truewood"],
                }
    print_table("Corners", dict(sorted(found.items(), key=lambda item: item[1]["speed ratio"])))
