"""Blend trials by their out-of-fold outputs: Caruana's forward selection, with replacement."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from truewood.evaluation.marking import answers_from
from truewood.kernels.records import Floats
from truewood.resampling.data import Data
from truewood.resampling.metrics import METRICS, Metric
from truewood.resampling.scorers import Scorer
from truewood.search.trials import Trial

_STEPS, _CANDIDATES, _MOST_MEMBERS = 20, 10, 8
_LEADERS = {"boosting": 3, "network": 3}
_SMOOTHER = {"accuracy": "brier", "auc": "log_loss", "r2": "rmse", "precision": "brier"}
"""A score that moves in steps is chased into its noise, so a smooth relative stands in for it."""


class _Answered(BaseEstimator):
    """Stands in for a model, when a scorer asks for answers that are already known."""

    def __init__(self, outputs: Floats, classes_: Any) -> None:
        self.outputs, self.classes_ = outputs, classes_


class _AnsweredNumbers(RegressorMixin, _Answered):
    def predict(self, _: Any) -> Any:
        return self.outputs


class _AnsweredClasses(ClassifierMixin, _Answered):
    def predict(self, _: Any) -> Any:
        return self.classes_[self.outputs.argmax(axis=1)]

    def predict_proba(self, _: Any) -> Floats:
        return self.outputs


def score_of(metric: Metric, tested: Data, outputs: Floats) -> float:
    """Of numbers or probabilities for some rows."""
    if not isinstance(metric, Scorer):
        return metric.score(answers_from(tested.truth, outputs))
    model = (_AnsweredClasses if tested.class_count else _AnsweredNumbers)(outputs, tested.classes)
    return metric.score_model(model, tested.X, tested.y)


def loss_of(metric: Metric, tested: Data, outputs: Floats) -> float:
    """What the search makes small."""
    metric = (
        METRICS[_SMOOTHER[metric.name]]
        if metric.name in _SMOOTHER and not isinstance(metric, Scorer)
        else metric
    )
    if metric.name == "log_loss" and not isinstance(metric, Scorer):
        # The commonest case, without the labels that `answers_from` would work out.
        losses = -np.log(outputs[np.arange(len(outputs)), tested.truth] + 1e-15)
        return float(np.average(losses, weights=tested.weights))
    if tested.weights is not None and metric.per_row:
        return -metric.sign * float(
            np.average(metric.per_row(answers_from(tested.truth, outputs)), weights=tested.weights)
        )
    return float(np.nan_to_num(-metric.sign * score_of(metric, tested, outputs), nan=np.inf))


def contenders(trials: Sequence[Trial]) -> list[Trial]:
    """The trials worth trying in a blend, best first. The best few of each family come before any
    others, since a weak model of another kind adds more than a twin does."""
    ranked, rivals = sorted(trials, key=lambda trial: (trial.loss, trial.number)), Counter[str]()
    leaders = []
    for trial in ranked:
        rivals[family := trial.idea.family] += 1
        if rivals[family] <= _LEADERS.get(family, 1):
            leaders.append(trial)
    chosen = list(dict.fromkeys(leaders + ranked))[:_CANDIDATES]
    return [trial for trial in ranked if trial in chosen]


def blend_of(trials: Sequence[Trial], metric: Metric, tested: Data) -> list[tuple[float, Trial]]:
    """Trials and their shares, the largest first."""
    ranked = contenders(trials)
    picks, total, losses = [ranked[0]], ranked[0].outputs, [ranked[0].loss]
    for count in range(2, _STEPS + 1 if len(ranked) > 1 else 0):
        allowed = ranked if len(set(picks)) < _MOST_MEMBERS else list(dict.fromkeys(picks))
        tried = [loss_of(metric, tested, (total + trial.outputs) / count) for trial in allowed]
        picks.append(allowed[int(np.argmin(tried))])
        total = total + picks[-1].outputs
        losses.append(min(tried))
    kept = picks[: 1 + int(np.argmin(losses))]
    return [(count / len(kept), trial) for trial, count in Counter(kept).most_common()]
