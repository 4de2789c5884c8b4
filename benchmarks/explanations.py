"""Importance, partial dependence and SHAP values, beside the peers' on trees of the same size."""

import lightgbm
import numpy as np
import shap
from measuring import THREADS, best_times, main, versus_fastest_peer
from sklearn import ensemble, inspection

import truewood as tw

TRAINING_ROWS, ROWS, SHAP_ROWS = 10_000, 1000, 256
WIDEST = 100


def forests(problem, trees=100, **settings):
    name = f"RandomForest{'Regressor' if problem.regression else 'Classifier'}"
    X, y = problem.matrix(), problem.y
    rows = X[problem.train][:TRAINING_ROWS], y[problem.train][:TRAINING_ROWS]
    settings |= {"n_jobs": THREADS, "random_state": 0}
    both = [getattr(home, name)(trees, **settings).fit(*rows) for home in (tw, ensemble)]
    return *both, X[problem.test][:ROWS], y[problem.test][:ROWS]


def inspecting(name, problem):
    if problem.frame.width > WIDEST or name.startswith("generated_million"):
        return {}
    ours, theirs, X, y = forests(problem)
    column = int(ours.feature_importances_.argmax())
    grid = np.unique(np.quantile(X[:, column], np.linspace(0.05, 0.95, 30)))
    dependence = {
        "truewood": lambda: tw.partial_dependence(ours, X, column, grid=grid),
        "scikit-learn": lambda: inspection.partial_dependence(
            theirs, X, [column], custom_values={column: grid}, method="brute", kind="both"
        ),
    }
    # It is quickest with the shuffles side by side, and each prediction on one thread.
    theirs.set_params(n_jobs=1)
    importance = {
        "truewood": lambda: tw.importance(ours, X, y, repeats=5),
        "scikit-learn": lambda: inspection.permutation_importance(theirs, X, y, n_jobs=THREADS),
    }
    rows = {"Importance": versus_fastest_peer(best_times(importance, 2), "s", 1)}
    times = [
        best_times(dependence, 1) for threads in (1, THREADS) if theirs.set_params(n_jobs=threads)
    ]
    fastest = {library: min(own[library] for own in times) for library in dependence}
    return {**rows, "Partial dependence": versus_fastest_peer(fastest, "s", 1)}


def shap_values(name, problem):
    if problem.frame.width > WIDEST or name.startswith("generated_million"):
        return {}
    ours, theirs, X, _ = forests(problem, 10, max_leaf_nodes=512)
    X, explainer = X[:SHAP_ROWS], shap.TreeExplainer(theirs)
    of_forests = {
        "truewood": lambda: tw.explain(ours, X),
        "shap": lambda: explainer.shap_values(X, check_additivity=False),
    }
    kind = "Regressor" if problem.regression else "Classifier"
    rows = problem.matrix()[:TRAINING_ROWS], problem.y[:TRAINING_ROWS]
    booster = getattr(tw, f"GradientBoosting{kind}")(plain=True, n_jobs=THREADS).fit(*rows)
    peer = getattr(lightgbm, f"LGBM{kind}")(n_jobs=THREADS, verbose=-1).fit(*rows)
    of_boosting = {
        "truewood": lambda: tw.explain(booster, X),
        "LightGBM": lambda: peer.predict(X, pred_contrib=True),
    }
    return {
        "SHAP, 10 trees of 512 leaves": versus_fastest_peer(best_times(of_forests, 2), "s", 1),
        "SHAP, 100 rounds of 31 leaves": versus_fastest_peer(best_times(of_boosting, 2), "s", 1),
    }


if __name__ == "__main__":
    main([inspecting, shap_values], __doc__)
