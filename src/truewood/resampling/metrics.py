"""The metrics that have plain names, and the baseline that is hardest to beat on each."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier, DummyRegressor

from truewood.errors import InputError, suggestion
from truewood.kernels.records import Floats

_NUDGE = 1e-4


class Answers(NamedTuple):
    """Some rows' targets and a model's predictions. Classes are given by their numbers."""

    truth: NDArray[Any]
    predicted: NDArray[Any]
    shares: Floats  # (rows, classes) probabilities, or else scores or NaN; no columns for numbers

    def take(self, rows: NDArray[Any]) -> "Answers":
        """The answers for some of the rows."""
        return Answers(self.truth[rows], self.predicted[rows], self.shares[rows])


@dataclass(frozen=True)
class Metric:
    """A score is what `overall` gives, or else the mean of `per_row`. A metric with both rises
    and falls with that mean."""

    name: str
    title: str
    reads: Literal["numbers", "labels", "ranks", "probabilities"]
    higher_is_better: bool
    overall: Callable[[Answers, Floats | None], float] | None = None
    per_row: Callable[[Answers], Floats] | None = None
    bounds: tuple[float, float] = (0.0, math.inf)

    @property
    def for_classes(self) -> bool:
        """Whether it judges a classifier."""
        return self.reads != "numbers"

    @property
    def sign(self) -> int:
        """What turns a rise in the score into an improvement."""
        return 1 if self.higher_is_better else -1

    @property
    def direction(self) -> str:
        """Which way is better, in words."""
        return f"{'higher' if self.higher_is_better else 'lower'} is better"

    @property
    def caption(self) -> str:
        """For an axis."""
        return f"{self.title} ({self.direction})"

    def score(self, answers: Answers, weights: Floats | None = None) -> float:
        """The metric on some rows, or NaN where it is not defined."""
        if self.overall:
            return float(self.overall(answers, weights))
        assert self.per_row
        values = self.per_row(answers)
        return float(values.mean() if weights is None else np.average(values, weights=weights))

    def class_effects(self, answers: Answers) -> Floats:
        """How fast the score moves with each class's share of the rows. For a mean of per-row
        losses, that is the class's mean loss less the overall mean."""
        counts = np.bincount(answers.truth, minlength=answers.shares.shape[1])
        moves: NDArray[Any]
        if self.per_row:
            losses = self.per_row(answers)
            moves = np.bincount(answers.truth, losses - losses.mean(), len(counts))
        elif self.name in ("auc", "balanced_accuracy", "recall") and (
            len(counts) == 2 or self.name != "auc"
        ):
            moves = np.zeros(len(counts))
        else:
            nudged = [
                self.score(answers, 1 + _NUDGE * (answers.truth == c)) for c in range(len(counts))
            ]
            moves = (
                np.nan_to_num(np.array(nudged) - self.score(answers)) * len(answers.truth) / _NUDGE
            )
        return np.asarray(moves / np.maximum(counts, 1))

    def baseline(self, labels: NDArray[Any]) -> Any:
        """The best that can be done on this metric without looking at a row."""
        if not self.for_classes:
            return self.on_own_scale(
                DummyRegressor(strategy="median" if self.name == "mae" else "mean")
            )
        if self.name not in ("precision", "recall", "f1"):
            return DummyClassifier(strategy="prior")
        if len(labels) == 2:
            return DummyClassifier(strategy="constant", constant=labels[1:])
        return DummyClassifier(strategy="stratified")

    def on_own_scale(self, regressor: Any) -> Any:
        """The regressor, made to learn the logarithm of the target if that is what is scored."""
        if self.name != "rmsle":
            return regressor
        return TransformedTargetRegressor(
            regressor, func=np.log1p, inverse_func=np.expm1, check_inverse=False
        )


def _share_of_truth(answers: Answers) -> Floats:
    return answers.shares[np.arange(len(answers.truth)), answers.truth]


def _brier(answers: Answers) -> Floats:
    squares = (answers.shares**2).sum(axis=1) - 2 * _share_of_truth(answers) + 1
    # scikit-learn's convention: halved for two classes, so that it runs from 0 to 1.
    return np.asarray(squares / 2 if answers.shares.shape[1] == 2 else squares)


def _log_loss(answers: Answers) -> Floats:
    return -np.log(np.maximum(_share_of_truth(answers), np.finfo(np.float64).eps))


def _area(is_positive: NDArray[np.bool_], scores: Floats, weights: Floats | None) -> float:
    levels, ranks = np.unique(scores, return_inverse=True)
    negatives, positives = (
        np.bincount(2 * ranks + is_positive, weights, 2 * len(levels)).reshape(-1, 2).T
    )
    beaten = np.cumsum(negatives) - negatives / 2
    return float((positives * beaten).sum() / positives.sum() / negatives.sum())


def _auc(answers: Answers, weights: Floats | None) -> float:
    """One class against the rest, averaged over the classes that these rows have."""
    present = np.flatnonzero(np.bincount(answers.truth))
    if len(present) < 2 or np.isnan(answers.shares[0, 0]):
        return math.nan
    chosen = present[1:] if answers.shares.shape[1] == 2 else present
    return float(
        np.mean([_area(answers.truth == c, answers.shares[:, c], weights) for c in chosen])
    )


def _tallies(answers: Answers, weights: Floats | None) -> tuple[NDArray[Any], ...]:
    """For each class, the weight that is rightly given it, that has it, and that is given it."""
    truth, predicted, count = answers.truth, answers.predicted, answers.shares.shape[1]
    right = (truth == predicted) * (1.0 if weights is None else weights)
    return (
        np.bincount(truth, right, count),
        np.bincount(truth, weights, count),
        np.bincount(predicted, weights, count),
    )


def _hit_rate(of_actual: float) -> Callable[[Answers, Floats | None], float]:
    """Hits over a blend of the rows that have a class and those that are given it. Of two classes,
    the second in sorted order is the positive one; more are averaged evenly."""

    def score(answers: Answers, weights: Floats | None) -> float:
        hits, actual, given = _tallies(answers, weights)
        chances = of_actual * actual + (1 - of_actual) * given
        rates = np.divide(hits, chances, out=np.zeros(len(hits)), where=chances > 0)
        return float(rates[1] if len(rates) == 2 else rates[actual + given > 0].mean())

    return score


def _balanced_accuracy(answers: Answers, weights: Floats | None) -> float:
    hits, actual, _ = _tallies(answers, weights)
    present = actual > 0
    return float((hits[present] / actual[present]).mean()) if present.sum() > 1 else math.nan


def _errors(answers: Answers) -> Floats:
    return np.abs(answers.predicted - answers.truth)


def _log_errors(answers: Answers) -> Floats:
    return np.abs(np.log1p(np.maximum(answers.predicted, 0)) - np.log1p(answers.truth))


def _root_mean_square(values: Floats) -> float:
    # Scaled first, so that no square overflows or vanishes.
    size = np.abs(values).max() or 1.0
    return float(size * np.sqrt(((values / size) ** 2).mean()))


def _r2(answers: Answers, _: Floats | None) -> float:
    if not np.ptp(answers.truth):
        return math.nan
    spread = _root_mean_square(answers.truth - answers.truth.mean())
    return 1 - (_root_mean_square(_errors(answers)) / spread) ** 2


def _squared_errors(answers: Answers) -> Floats:
    with np.errstate(over="ignore"):
        return _errors(answers) ** 2


_UNIT = (0.0, 1.0)
METRICS = {
    metric.name: metric
    for metric in [
        Metric(
            "accuracy",
            "accuracy",
            "labels",
            True,
            None,
            lambda a: 1.0 * (a.truth == a.predicted),
            _UNIT,
        ),
        Metric(
            "balanced_accuracy",
            "balanced accuracy",
            "labels",
            True,
            _balanced_accuracy,
            bounds=_UNIT,
        ),
        Metric("precision", "precision", "labels", True, _hit_rate(0), bounds=_UNIT),
        Metric("recall", "recall", "labels", True, _hit_rate(1), bounds=_UNIT),
        Metric("f1", "F1", "labels", True, _hit_rate(0.5), bounds=_UNIT),
        Metric("auc", "AUC", "ranks", True, _auc, bounds=_UNIT),
        Metric("log_loss", "log loss", "probabilities", False, per_row=_log_loss),
        Metric("brier", "Brier score", "probabilities", False, per_row=_brier, bounds=(0.0, 2.0)),
        Metric("r2", "R²", "numbers", True, _r2, lambda a: -_squared_errors(a), (-math.inf, 1.0)),
        Metric(
            "rmse",
            "RMSE",
            "numbers",
            False,
            lambda a, _: _root_mean_square(_errors(a)),
            _squared_errors,
        ),
        Metric(
            "rmsle",
            "RMSLE",
            "numbers",
            False,
            lambda a, _: _root_mean_square(_log_errors(a)),
            lambda a: _log_errors(a) ** 2,
        ),
        Metric("mae", "MAE", "numbers", False, per_row=_errors),
    ]
}
LOGGED_RMSE = replace(METRICS["rmse"], title="RMSLE")
"""The RMSLE, for a target and predictions that are logarithms already."""


def metric_named(name: str) -> Metric:
    """Look a metric up by its plain name."""
    if not isinstance(name, str) or name.lower() not in METRICS:
        raise InputError(f"There is no metric {name!r}. {suggestion(str(name), list(METRICS))}")
    return METRICS[name.lower()]
