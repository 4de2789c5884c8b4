"""The metrics that have plain names, and the baseline that is hardest to beat on each."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier, DummyRegressor

from truewood.errors import InputError, suggestion
from truewood.kernels.records import Floats

_NUDGE = 1e-4


class Answers(NamedTuple):
    """Some rows' targets and a model's predictions. Classes are given by their numbers."""

    truth: NDArray[Any]
    predicted: NDArray[Any]
    shares: Floats  # (rows, classes) probabilities; no columns for a target of numbers

    def take(self, rows: NDArray[Any]) -> "Answers":
        """The answers for some of the rows."""
        return Answers(self.truth[rows], self.predicted[rows], self.shares[rows])


@dataclass(frozen=True)
class Metric:
    """A score is the mean of `per_row` if there is one, and otherwise what `overall` gives."""

    name: str
    title: str
    for_classes: bool
    higher_is_better: bool
    overall: Callable[[Answers, Floats | None], float] | None = None
    per_row: Callable[[Answers], Floats] | None = None
    bounds: tuple[float, float] = (0.0, math.inf)

    def score(self, answers: Answers, weights: Floats | None = None) -> float:
        """The metric on some rows, or NaN where it is not defined."""
        if self.per_row:
            return float(np.average(self.per_row(answers), weights=weights))
        assert self.overall
        return float(self.overall(answers, weights))

    def class_effects(self, answers: Answers) -> Floats:
        """How fast the score moves with each class's share of the rows. For a mean of per-row
        losses, that is the class's mean loss less the overall mean."""
        counts = np.bincount(answers.truth, minlength=answers.shares.shape[1])
        if self.per_row:
            losses = self.per_row(answers)
            moves = np.bincount(answers.truth, losses - losses.mean(), len(counts))
        else:
            nudged = [
                self.score(answers, 1 + _NUDGE * (answers.truth == c)) for c in range(len(counts))
            ]
            moves = (
                np.nan_to_num(np.array(nudged) - self.score(answers)) * len(answers.truth) / _NUDGE
            )
        return np.asarray(moves / np.maximum(counts, 1))

    def baseline(self, class_count: int) -> Any:
        """The best that can be done on this metric without looking at a row."""
        if not self.for_classes:
            return self.on_own_scale(
                DummyRegressor(strategy="median" if self.name == "mae" else "mean")
            )
        if self.name not in ("precision", "recall", "f1"):
            return DummyClassifier(strategy="prior")
        if class_count == 2:
            return DummyClassifier(strategy="constant", constant=1)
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


def _auc(answers: Answers, weights: Floats | None) -> float:
    """One class against the rest, averaged over the classes that these rows have."""
    present = np.unique(answers.truth)
    if len(present) < 2:
        return math.nan
    chosen = present[1:] if answers.shares.shape[1] == 2 else present
    areas = [
        metrics.roc_auc_score(answers.truth == c, answers.shares[:, c], sample_weight=weights)
        for c in chosen
    ]
    return float(np.mean(areas))


def _on_labels(function: Callable[..., float]) -> Callable[[Answers, Floats | None], float]:
    """Of two classes, the second in sorted order is the positive one; more are averaged evenly."""

    def score(answers: Answers, weights: Floats | None) -> float:
        average = "binary" if answers.shares.shape[1] == 2 else "macro"
        return function(
            answers.truth,
            answers.predicted,
            average=average,
            sample_weight=weights,
            zero_division=0,
        )

    return score


def _balanced_accuracy(answers: Answers, weights: Floats | None) -> float:
    if len(present := np.unique(answers.truth)) < 2:
        return math.nan
    options = {"labels": present, "average": "macro", "sample_weight": weights}
    return float(metrics.recall_score(answers.truth, answers.predicted, **options))


def _on_numbers(function: Callable[..., float]) -> Callable[[Answers, Floats | None], float]:
    return lambda answers, weights: function(
        answers.truth, answers.predicted, sample_weight=weights
    )


def _r2(answers: Answers, _: Floats | None) -> float:
    return (
        float(metrics.r2_score(answers.truth, answers.predicted))
        if np.ptp(answers.truth)
        else math.nan
    )


_UNIT = (0.0, 1.0)
_EPSILON = float(np.finfo(np.float64).eps)
METRICS = {
    metric.name: metric
    for metric in [
        Metric(
            "accuracy",
            "accuracy",
            True,
            True,
            per_row=lambda a: 1.0 * (a.truth == a.predicted),
            bounds=_UNIT,
        ),
        Metric(
            "balanced_accuracy", "balanced accuracy", True, True, _balanced_accuracy, bounds=_UNIT
        ),
        Metric(
            "precision", "precision", True, True, _on_labels(metrics.precision_score), bounds=_UNIT
        ),
        Metric("recall", "recall", True, True, _on_labels(metrics.recall_score), bounds=_UNIT),
        Metric("f1", "F1", True, True, _on_labels(metrics.f1_score), bounds=_UNIT),
        Metric("auc", "AUC", True, True, _auc, bounds=_UNIT),
        Metric(
            "log_loss",
            "log loss",
            True,
            False,
            per_row=lambda a: -np.log(np.maximum(_share_of_truth(a), _EPSILON)),
        ),
        Metric("brier", "Brier score", True, False, per_row=_brier),
        Metric("r2", "R²", False, True, _r2, bounds=(-math.inf, 1.0)),
        Metric("rmse", "RMSE", False, False, _on_numbers(metrics.root_mean_squared_error)),
        Metric("rmsle", "RMSLE", False, False, _on_numbers(metrics.root_mean_squared_log_error)),
        Metric("mae", "MAE", False, False, _on_numbers(metrics.mean_absolute_error)),
    ]
}


def metric_named(name: str) -> Metric:
    """Look a metric up by its plain name."""
    if not isinstance(name, str) or name.lower() not in METRICS:
        raise InputError(f"There is no metric {name!r}. {suggestion(str(name), list(METRICS))}")
    return METRICS[name.lower()]
