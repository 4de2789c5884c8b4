"""90% prediction intervals, against a constant width and against quantile-forest."""

import numpy as np
from measuring import THREADS, main
from quantile_forest import RandomForestQuantileRegressor

import truewood as tw

LEVEL = 0.9
MOST_ROWS, ROWS_WORTH_FOLDS = 60_000, 10_000
KINDS = {"Forest": tw.RandomForestRegressor, "Boosting": tw.GradientBoostingRegressor}


def percent_covered(ends, y):
    return 100 * np.mean((ends[:, 0] <= y) & (y <= ends[:, 1]))


def interval_score(ends, y):
    """Winkler's: the width, and for a miss its distance times 2 / (1 - LEVEL)."""
    miss = np.maximum(ends[:, 0] - y, 0) + np.maximum(y - ends[:, 1], 0)
    return np.mean(ends[:, 1] - ends[:, 0] + 2 / (1 - LEVEL) * miss)


def intervals(name, problem):
    if not problem.regression or name.startswith("generated_million"):
        return {}
    frame, X, y = problem.frame[:MOST_ROWS], problem.matrix()[:MOST_ROWS], problem.y[:MOST_ROWS]
    folds = np.arange(len(y)) % 5
    tests = [folds == fold for fold in range(5 if len(y) < ROWS_WORTH_FOLDS else 1)]
    truth, tails = np.concatenate([y[test] for test in tests]), [(1 - LEVEL) / 2, (1 + LEVEL) / 2]
    peer = RandomForestQuantileRegressor(n_jobs=THREADS, random_state=0)
    theirs = np.vstack([peer.fit(X[~t], y[~t]).predict(X[t], tails) for t in tests])
    rows = {}
    for title, kind in KINDS.items():
        models = [kind(intervals=True, random_state=0).fit(frame.filter(~t), y[~t]) for t in tests]
        pairs = [(model, frame.filter(test)) for model, test in zip(models, tests, strict=True)]
        ends = np.vstack([model.predict_interval(new, LEVEL) for model, new in pairs])
        predicted = np.concatenate([model.predict(new) for model, new in pairs])
        # The constant is chosen on the test rows themselves, which can only help it.
        constant = predicted[:, None] + np.quantile(np.abs(truth - predicted), LEVEL) * np.array(
            [-1, 1]
        )
        score = interval_score(ends, truth)
        rows[title] = {
            "rows tested": len(truth),
            "covered %": percent_covered(ends, truth),
            "constant width ratio": score / interval_score(constant, truth),
            "quantile-forest ratio": score / interval_score(theirs, truth),
        }
    return rows


def later_rows(name, problem):
    times = [column for column in problem.frame if column.dtype.is_temporal()]
    if not (problem.regression and times):
        return {}
    frame, y, time = problem.frame[:MOST_ROWS], problem.y[:MOST_ROWS], times[0][:MOST_ROWS]
    earlier, later = np.split(time.arg_sort().to_numpy(), [len(y) * 9 // 10])
    row = {}
    for title, kind in KINDS.items():
        model = kind(intervals=True, random_state=0)
        ends = model.fit(frame[earlier], y[earlier], time=time[earlier]).predict_interval(
            frame[later]
        )
        row[f"{title} covers %"] = percent_covered(ends, y[later])
    return {"The latest tenth, after a fit with time=": row}


if __name__ == "__main__":
    main([intervals, later_rows], __doc__)
