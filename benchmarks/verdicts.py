"""How often verdicts and intervals are wrong, by simulation. docs/verdicts.md has the method."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from measuring import THREADS, print_table
from scipy.signal import lfilter
from sklearn.base import BaseEstimator

import truewood as tw
from truewood.evaluation.marking import answers_from
from truewood.resampling.metrics import METRICS

ROWS = {
    "binary": 200,
    "rare class": 400,
    "multiclass": 200,
    "regression": 200,
    "heavy-tailed": 300,
    "log-normal": 300,
    "grouped": 300,
    "time-ordered": 550,
    "large": 10_000,
}
GROUP_ROWS, MEMORY = 5, 0.9
FRESH_ROWS, FRESH_FITS = 20_000, 60
FIRST, SECOND, BOTH = slice(3), slice(3, 6), slice(6)


class Sample(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    told: dict[str, np.ndarray]


def draw(setting: str, rows: int, seed: object, strength: float = 1.0) -> Sample:
    """Six features and a noise. The first three features and the last three act alike."""
    random, told = np.random.default_rng(seed), {}
    values = random.standard_normal((rows, 7))
    if setting == "grouped":
        told["groups"] = np.arange(rows) // GROUP_ROWS
        values = (values + 2 * random.standard_normal((rows, 7))[told["groups"]]) / np.sqrt(5)
    elif setting == "time-ordered":
        told["time"] = np.arange(rows)
        start = MEMORY * random.standard_normal((1, 7))
        values, _ = lfilter([np.sqrt(1 - MEMORY**2)], [1, -MEMORY], values, axis=0, zi=start)
    X, noise = values[:, :6], values[:, 6]
    signal = strength * sum(
        0.7 * a + 0.5 * np.sign(b) + 0.3 * b * c for a, b, c in (X.T[:3], X.T[3:])
    )
    if setting in ("heavy-tailed", "log-normal"):
        y = (
            signal + random.standard_t(3, rows)
            if setting == "heavy-tailed"
            else np.exp((signal + noise) / 2)
        )
    elif setting in ("regression", "time-ordered"):
        y = signal + noise
    else:
        cuts = {"rare class": [1.4], "multiclass": [-0.7, 0, 0.7]}.get(setting, [0])
        y = np.digitize((signal + noise) / np.sqrt(1 + 1.7 * strength**2), cuts)
    return Sample(X, y, told)


class OnColumns(BaseEstimator):
    """One of our learners, shown only some of the features."""

    def __init__(
        self, learner: str, for_classes: bool, columns: slice, random_state: int | None = None
    ) -> None:
        self.learner, self.for_classes, self.columns, self.random_state = (
            learner,
            for_classes,
            columns,
            random_state,
        )

    def fit(self, X: np.ndarray, y: np.ndarray) -> "OnColumns":
        kind = getattr(tw, self.learner + ("Classifier" if self.for_classes else "Regressor"))
        self.model_ = kind(n_estimators=30, n_jobs=1, random_state=self.random_state).fit(
            X[:, self.columns], y
        )
        self.classes_ = getattr(self.model_, "classes_", None)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict(X[:, self.columns])

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict_proba(X[:, self.columns])


def metrics_for(y: np.ndarray) -> list[str]:
    return ["brier", "accuracy"] if y.dtype.kind == "i" else ["rmse", "mae"]


def true_scores(setting: str, learner: str, seed: int) -> list[float]:
    """The scores on fresh rows, after training on as many rows as a split does."""
    share = (1 + seed % 10) / 11 if setting == "time-ordered" else 0.8
    X, y, _ = draw(setting, round(share * ROWS[setting]), (1, seed))
    fresh = draw(setting, FRESH_ROWS, (2, seed))
    model = OnColumns(learner, y.dtype.kind == "i", FIRST, seed).fit(X, y)
    answers = answers_from(
        fresh.y, (model.predict_proba if model.for_classes else model.predict)(fresh.X)
    )
    return [METRICS[name].score(answers) for name in metrics_for(y)]


def comparison(setting: str, learner: str, seed: int) -> tw.Comparison:
    X, y, told = draw(setting, ROWS[setting], (0, seed))
    views = {"first": FIRST, "second": SECOND, "both": BOTH}
    models = {
        name: OnColumns(learner, y.dtype.kind == "i", columns) for name, columns in views.items()
    }
    return tw.compare(
        models, X, y, metric=metrics_for(y), n_jobs=1, random_state=seed, verbose=False, **told
    )


def outcome(whole: tw.Comparison, first: str, second: str) -> str:
    """The verdict had only these two been entered, when the correction for many pairs helps
    least."""
    records = {name: whole.records[name] for name in (first, second, "baseline")}
    return replace(whole, records=records).verdict(first, second).outcome


def rates(runs: list[tw.Comparison], truth: float) -> dict[str, float]:
    scores = np.array([run.score(name) for run in runs for name in ("first", "second")])
    _, lows, highs = scores[~np.isnan(scores[:, 1])].T
    return {
        "false winner %": 100
        * np.mean([outcome(run, "first", "second") != "undecided" for run in runs]),
        "power %": 100 * np.mean([outcome(run, "both", "first") == "better" for run in runs]),
        "covered %": 100 * np.mean((lows <= truth) & (truth <= highs)),
        "no interval %": 100 * (1 - len(lows) / len(scores)),
    }


def headline_on_noise(setting: str, seed: int) -> tuple[bool, float]:
    """Whether `tw.fit` claims to beat guessing, and its score as a multiple of guessing's."""
    X, y, told = draw(setting, ROWS[setting], (3, seed), strength=0)
    options = {name.removesuffix("s"): name for name in told}
    table = pl.DataFrame(X).with_columns(y=y, **told)
    result = tw.fit(table, "y", n_jobs=1, random_state=seed, verbose=False, **options).to_dict()
    return result["outcome"] == "better", result["score"] / result["baseline"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="for each setting and learner")
    parser.add_argument(
        "--parts", nargs="+", choices=["compare", "fit"], default=["compare", "fit"]
    )
    options = parser.parse_args()
    compared, fitted = {}, {}
    with ProcessPoolExecutor(THREADS) as pool:
        for setting in ROWS:
            seeds = range(options.runs // (4 if setting == "large" else 1))
            for learner in ("RandomForest", "GradientBoosting") * ("compare" in options.parts):
                truths = np.mean(
                    list(pool.map(partial(true_scores, setting, learner), range(FRESH_FITS))),
                    axis=0,
                )
                runs = list(pool.map(partial(comparison, setting, learner), seeds))
                for name, truth in zip([runs[0].metric, *runs[0].others], truths, strict=True):
                    compared[f"{setting}, {learner}, {name}"] = rates(
                        [run.by(name) for run in runs], truth
                    )
            if "fit" in options.parts and setting != "large":
                claims, ratios = np.array(
                    list(pool.map(partial(headline_on_noise, setting), seeds))
                ).T
                fitted[setting] = {
                    "better %": 100 * claims.mean(),
                    "score over guessing's": ratios.mean(),
                }
    print_table("Comparisons", compared)
    print_table("tw.fit on pure noise", fitted)


if __name__ == "__main__":
    main()
