"""A regularised linear model for raw tables: the simple rival that trees have to beat."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV

from truewood.estimators.base import Probabilities, parameters
from truewood.estimators.intervals import Intervals
from truewood.estimators.objectives import Objective
from truewood.estimators.terms import TermModel
from truewood.estimators.training import Training
from truewood.kernels.records import Floats

_PENALTIES = np.logspace(-2, 5, 15)
_ROWS_FOR_PENALTY = 5000
_LEAST_LOGISTIC_PENALTY = 1.0


def _ridge_penalty(X: Floats, targets: Floats, weights: Floats | None) -> tuple[float, float]:
    """The penalty that leave-one-out validation prefers, and the variance that it leaves."""
    ridge = RidgeCV(_PENALTIES).fit(X, targets, weights)
    return float(ridge.alpha_), -float(ridge.best_score_)


@parameters
class LinearModel(TermModel):
    """Categories are one-hot, numbers are standardised, and the penalty is chosen from the rows."""

    def _solve(
        self, X: Floats, training: Training, weights: Floats | None, sample: Any
    ) -> tuple[Floats, Floats]:
        """(channels, terms) coefficients, and an intercept for each channel."""
        raise NotImplementedError

    def _learn(self, training: Training, terms: Floats, seed: int) -> dict[str, Any]:
        # A penalty is a belief about the coefficients, so it carries over from a sample.
        sample = np.random.default_rng(seed).permutation(len(terms))[:_ROWS_FOR_PENALTY]
        slopes, intercept = self._solve(terms, training, training.mean_one_weights, sample)
        return {"slopes": slopes, "intercept": intercept}

    @property
    def entry(self) -> Floats:
        """The coefficients."""
        return self.fitted.extras["slopes"].T

    def onward(self, sums: Floats) -> Floats:
        """With the intercept."""
        return sums + self.fitted.extras["intercept"]

    def _slopes(self, sums: Floats) -> Floats:
        return np.eye(sums.shape[1])[None]


@parameters
class LinearClassifier(Probabilities, LinearModel):
    """Logistic regression on a raw table."""

    _criterion: ClassVar = "gini"

    def _solve(
        self, X: Floats, training: Training, weights: Floats | None, sample: Any
    ) -> tuple[Floats, Floats]:
        labels, count = training.numbers[0], training.outputs.widths[0]
        intercept = Objective.for_classes(labels, count, weights).intercept
        slopes, present = np.zeros((len(intercept), X.shape[1])), np.unique(labels).astype(np.intp)
        if len(present) > 1 and X.shape[1]:
            indicators = 1.0 * (labels[sample, None] == present)
            penalty, variance = _ridge_penalty(
                X[sample], indicators, None if weights is None else weights[sample]
            )
            # Logistic slopes are about the least-squares ones over the variance that those leave.
            strength = max(penalty * variance, _LEAST_LOGISTIC_PENALTY)
            # By the weights, since scikit-learn's versions have different names for the penalty.
            scaled = (np.ones(len(X)) if weights is None else weights) / strength
            model = LogisticRegression(max_iter=2000).fit(X, labels, scaled)
            learned = present[1:] - (count == 2) if len(present) == 2 else present
            slopes[learned], intercept[learned] = model.coef_, model.intercept_
            if count > 2 and len(present) == 2:
                intercept[present[0]] = 0
        return slopes, intercept


@parameters
class LinearRegressor(Intervals, RegressorMixin, LinearModel):
    """Ridge regression on a raw table."""

    _criterion: ClassVar = "squared_error"

    def _solve(
        self, X: Floats, training: Training, weights: Floats | None, sample: Any
    ) -> tuple[Floats, Floats]:
        objective = Objective.for_numbers("squared_error", 0.5, training.numbers[0], weights)
        if not X.shape[1]:
            return np.zeros((1, 0)), objective.intercept
        y = objective.scaled(training.numbers[0])
        penalty, _ = _ridge_penalty(
            X[sample], y[sample], None if weights is None else weights[sample]
        )
        model = Ridge(penalty).fit(X, y, weights)
        slopes = model.coef_[None] * objective.unit
        return slopes, model.intercept_ * objective.unit + objective.intercept
