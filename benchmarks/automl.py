"""The automatic search: against its peers, against the clock, and against fresh data."""

import argparse
import time
from pathlib import Path

import numpy as np
from boosting import loss
from measuring import THREADS, print_table
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from tables import halves

import truewood as tw

PEERS = ("FLAML", "AutoGluon", "CatBoost")
BUDGETS = (5, 20)


def answers_of(model, problem):
    model.set_params(n_jobs=THREADS, random_state=0)
    start = time.perf_counter()
    model.fit(problem.frame[problem.train], problem.y[problem.train])
    seconds, answer = time.perf_counter() - start, getattr(model, "predict_proba", model.predict)
    return answer(problem.frame[problem.test]), seconds


def peers(options):
    rows, more = {}, {}
    for name, load in halves(options.tables)[1].items():
        problem = load()
        kind = "Regressor" if problem.regression else "Classifier"
        metric = "rmse" if problem.regression else "log_loss"
        searches = [getattr(tw, f"Auto{kind}")(budget=own, metric=metric) for own in BUDGETS]
        models = [*searches, getattr(tw, f"GradientBoosting{kind}")()]
        answers, seconds = zip(*(answers_of(model, problem) for model in models), strict=True)
        short, long, boosting = (loss(own, problem) for own in answers)
        theirs = {
            p: loss(np.load(options.answers / f"{p}-{name}.npz")["answers"], problem) for p in PEERS
        }
        rows[name] = {f"{peer} ratio": short / own for peer, own in theirs.items()}
        rows[name]["best on the table ratio"] = short / min(theirs.values())
        more[name + " (large)" * problem.large] = {
            "20 s to 5 s ratio": long / short,
            "20 s to default boosting ratio": long / boosting,
            **{f"share of {b} s used ratio": s / b for b, s in zip(BUDGETS, seconds, strict=False)},
        }
    print_table("Loss at 5 s, as a multiple of the peers' at 20 s", rows)
    print_table("Loss at 20 s, and the time taken", more)


def breast_cancer(_):
    X, y = load_breast_cancer(return_X_y=True)
    scores = []
    for seed in range(100):
        X_old, X_new, y_old, y_new = train_test_split(X, y, test_size=0.25, random_state=seed)
        search = tw.AutoClassifier(budget=1, metric="accuracy", n_jobs=THREADS, random_state=seed)
        scores.append([search.fit(X_old, y_old).score(X_new, y_new), search.score_])
    (fresh, reported), spread = 100 * np.mean(scores, axis=0), 100 * np.std(scores, axis=0)[0]
    print(
        f"\nBreast cancer: {fresh:.2f}% on fresh rows (SD {spread:.2f}); {reported:.2f}% reported"
    )


def honesty(options):
    """Each run searches 600 rows, and is then scored on 5,000 others."""
    random, gaps = np.random.default_rng(0), {}
    problems = [load() for load in halves(options.tables)[1].values()]
    real = [
        (p.frame[:50_000], p.y[:50_000])
        for p in problems
        if not p.regression and p.frame.width < 100
    ]
    noise = [(random.normal(size=(50_000, 10)), random.integers(0, 2, 50_000))]
    for kind, tables in ("noise", noise), ("real tables", real):
        for run in range(options.runs):
            X, y = tables[run % len(tables)]
            old, new, _ = np.split(random.permutation(len(y)), [600, 5600])
            auto = tw.AutoClassifier(max_trials=8, metric="accuracy", random_state=run).fit(
                X[old], y[old]
            )
            forest = tw.RandomForestClassifier(10)
            tuned = tw.tune(
                forest, X[old], y[old], max_trials=30, metric="accuracy", random_state=run
            )
            fresh = auto.score(X[new], y[new]), tuned.model.score(X[new], y[new])
            for label, gap in {
                "Auto": auto.score_ - fresh[0],
                "tune": tuned.score - fresh[1],
                "tune's best trial": tuned.best_score - fresh[1],
            }.items():
                gaps.setdefault(f"{label}, {kind}", []).append(100 * gap)
    rows = {
        k: {"mean": np.mean(v), "standard error": np.std(v) / len(v) ** 0.5}
        for k, v in gaps.items()
    }
    print_table("Reported accuracy less that on fresh rows, in points", rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peers, breast_cancer, honesty)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, required=True)
    parser.add_argument("--answers", type=Path, help="what automl_peers.py wrote")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)
