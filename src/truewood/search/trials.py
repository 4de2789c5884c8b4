"""One idea, tried on the inner folds; and its last fit, on all the rows."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from truewood.clock import Deadline, OutOfTimeError, now
from truewood.errors import InputError
from truewood.estimators.training import encoded
from truewood.kernels.records import Floats
from truewood.resampling.data import Data, Split
from truewood.resampling.metrics import Metric
from truewood.resampling.runner import fit_arguments, outputs_of
from truewood.search.families import Idea, Size

_TREES, _MOST_ROUNDS, _PATIENCE = 64, 1500, 20
_FURTHER_ON_ALL_ROWS = 1.2
FINEST, COARSEST = 3.0, 0.6
"""The most and the least work in a last fit, as multiples of what its trial's settings would do."""


class Attempt(NamedTuple):
    """A model from one fold, its outputs for the fold's test rows, and the seconds that took."""

    model: Any
    outputs: Floats
    seconds: float
    reading_seconds: float  # for encoding the fold, which the first attempt on it had to do


def _fitted(estimator: Any, data: Data, **more: Any) -> Any:
    return estimator.fit(data.X, data.truth, **fit_arguments(estimator, data), **more)


@dataclass
class Bench:
    """Tries ideas on folds, each of which is encoded once in each process."""

    splits: list[Split]
    metric: Metric
    seed: int
    _folds: dict[int, tuple[Data, Data, float]] = field(default_factory=dict)
    _whole: Data | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Bench, (self.splits, self.metric, self.seed)

    def _fold(self, data: Data, at: int) -> tuple[Data, Data, float]:
        if at not in self._folds:
            start = now()
            trained = encoded(data.take(self.splits[at].train), self.seed)
            tested, schema = data.take(self.splits[at].test), trained.X.encoded[0]
            table = replace(tested.X, encoded=(schema, schema.features(tested.X)))
            self._folds.setdefault(at, (trained, tested._replace(X=table), now() - start))
        return self._folds[at]

    def _fit(self, idea: Idea, seed: int, trained: Data, tested: Data, seconds: float) -> Any:
        estimator = idea.estimator(self.metric, random_state=seed)
        if idea.family != "boosting":
            return _fitted(
                estimator.set_params(
                    **{"n_estimators": _TREES} if hasattr(estimator, "bootstrap") else {}
                ),
                trained,
            )
        size = Size.of(trained)
        # Long strides find out cheaply how far to go, and longer ones if time is short.
        rate = (
            0.1
            * math.sqrt(max(1, size.channels / 2))
            * min(max(1, 2 * size.boosting_cost / seconds), 2)
        )
        estimator.set_params(
            learning_rate=round(min(rate, 0.4), 2),
            n_estimators=_MOST_ROUNDS,
            n_iter_no_change=_PATIENCE,
        )
        with Deadline(seconds).advised():
            return _fitted(
                estimator,
                trained,
                X_val=tested.X,
                y_val=tested.truth,
                sample_weight_val=tested.weights,
            )

    def attempt(
        self, deadline: Deadline, seconds: float, data: Data, job: tuple[int, Idea, int]
    ) -> Attempt | Exception:
        """Fit idea number so-and-so on a fold: in about `seconds` at most, and by the deadline."""
        number, idea, fold = job
        try:
            with deadline.enforced():
                (trained, tested, reading), start = self._fold(data, fold), now()
                allowed = max(1e-3, min(seconds, 0.8 * deadline.left))
                if idea.family != "boosting" and Size.of(trained).cost(idea) > 1.5 * allowed:
                    raise OutOfTimeError
                model = self._fit(idea, self.seed + number, trained, tested, allowed)
                outputs = outputs_of(model, tested.X, data.method, data.class_count)
                if not np.isfinite(outputs).all():
                    raise InputError("Its answers are not all finite.")
        except (OutOfTimeError, ValueError) as error:
            return error
        return Attempt(model, outputs, now() - start, reading)

    def refit(self, deadline: Deadline, data: Data, estimator: Any) -> Any:
        """The estimator fitted on all the rows, or None if there was no time."""
        try:
            with deadline.enforced():
                self._whole = self._whole or encoded(data, self.seed)
                return _fitted(estimator, self._whole)
        except OutOfTimeError:
            return None


@dataclass(frozen=True, eq=False)
class Trial:
    """An idea that was tried on every fold."""

    number: int
    idea: Idea
    attempts: list[Attempt]
    outputs: Floats  # for the test rows of one fold after another
    loss: float

    @property
    def is_boosting(self) -> bool:
        """Whether it found its own number of rounds."""
        return self.idea.family == "boosting"

    def refit_seconds(self, growth: float) -> float:
        """On one thread, for `growth` times as many rows as a fold trains on."""
        seconds = np.array([attempt.seconds for attempt in self.attempts])
        if self.is_boosting:
            models = [attempt.model for attempt in self.attempts]
            useful = [(m.n_estimators_ + 5) / (len(m.validation_loss_) + 5) for m in models]
            seconds = seconds * useful * _FURTHER_ON_ALL_ROWS
        return float(seconds.mean()) * growth

    @property
    def efforts(self) -> tuple[float, float]:
        """The least and the most that its last fit can usefully do."""
        return (
            (1.0, 1.0)
            if self.idea.family == "linear"
            else (COARSEST, 1.0 if self.idea.family == "network" else FINEST)
        )

    def final(self, effort: float) -> Any:
        """Unfitted, for all the rows. More `effort` means more trees, with shorter steps."""
        first = clone(self.attempts[0].model)
        if self.is_boosting:
            rounds = np.mean([attempt.model.n_estimators_ for attempt in self.attempts])
            return first.set_params(
                n_estimators=math.ceil(rounds * _FURTHER_ON_ALL_ROWS * effort),
                learning_rate=float(f"{first.learning_rate / effort:.3g}"),
                n_iter_no_change="auto",
            )
        amounts = first.get_params().keys() & {"n_estimators", "n_epochs"}
        return first.set_params(
            **{name: math.ceil(getattr(first, name) * effort) for name in amounts}
        )
