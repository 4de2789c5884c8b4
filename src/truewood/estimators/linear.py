"""A regularised linear model for raw tables: the simple rival that trees have to beat."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV

from truewood.estimators.base import Fitted, Probabilities, TableModel, draw_seed, parameters
from truewood.estimators.intervals import Intervals, calibrate, wants_intervals
from truewood.estimators.objectives import Objective, inverse_link
from truewood.estimators.outputs import warn_of_column_vector
from truewood.estimators.settings import check_parameters
from truewood.estimators.training import Balance, Training
from truewood.kernels.records import Floats
from truewood.tables.frames import as_table
from truewood.tables.matrix import Matrix
from truewood.tables.terms import FEATURE, expand, learn_terms
from truewood.threads import interruptibly
from truewood.trees.arrays import no_trees

_PENALTIES = np.logspace(-2, 5, 15)
_ROWS_FOR_PENALTY = 5000
_LEAST_LOGISTIC_PENALTY = 1.0


def encode_terms(training: Training, seed: int) -> tuple[Fitted, Floats]:
    """How to turn a table into terms, and the terms of the training rows."""
    schema, matrix = training.features(seed)
    terms, outputs = learn_terms(schema, matrix), training.outputs
    fitted = Fitted(schema, outputs, no_trees(outputs.channels), seed, {"terms": terms})
    return fitted, expand(terms, matrix)


def terms_of(encoder: Fitted, X: Any, owner: str = "the model") -> Floats:
    """The terms of new rows, by what `encode_terms` learned."""
    return expand(encoder.extras["terms"], encoder.schema.features(as_table(X), owner))


def _ridge_penalty(X: Floats, targets: Floats, weights: Floats | None) -> tuple[float, float]:
    """The penalty that leave-one-out validation prefers, and the variance that it leaves."""
    ridge = RidgeCV(_PENALTIES).fit(X, targets, weights)
    return float(ridge.alpha_), -float(ridge.best_score_)


@parameters
class TermEncoder(TransformerMixin, BaseEstimator):
    """A raw table as the terms of a linear model, for estimators that take only numbers."""

    for_classes: bool = False
    random_state: Any = None

    def fit_transform(self, X: Any, y: Any) -> Floats:
        """Learn the terms. A training row's mean targets come from other rows."""
        criterion = "gini" if self.for_classes else "squared_error"
        training = Training.read(X, y, None, None, None, criterion, Balance())
        self.encoder_, terms = encode_terms(training, draw_seed(self.random_state))
        return terms

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the terms."""
        self.fit_transform(X, y)
        return self

    def transform(self, X: Any) -> Floats:
        """The terms of new rows."""
        return terms_of(self.encoder_, X)


@parameters
class LinearModel(TableModel):
    """Categories are one-hot, numbers are standardised, and the penalty is chosen from the rows."""

    _criterion: ClassVar[str]

    def _solve(
        self, X: Floats, training: Training, weights: Floats | None, sample: Any
    ) -> tuple[Floats, Floats]:
        """(channels, terms) coefficients, and an intercept for each channel."""
        raise NotImplementedError

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Fit the coefficients."""
        check_parameters(self, {})
        training = Training.read(X, y, sample_weight, groups, time, self._criterion, Balance())
        warn_of_column_vector(y)
        training.outputs.require_one()
        training.outputs.require_room(training.targets.row_count)
        fitted, terms = encode_terms(training, draw_seed(self.random_state))
        # A penalty is a belief about the coefficients, so it carries over from a sample.
        sample = np.random.default_rng(fitted.seed).permutation(len(terms))[:_ROWS_FOR_PENALTY]
        slopes, intercept = interruptibly(
            self._solve, terms, training, training.mean_one_weights, sample
        )
        extras = {**fitted.extras, "slopes": slopes, "intercept": intercept}
        self.adopt(fitted._replace(extras=extras))
        if wants_intervals(self):
            calibrate(self, training)
        return self

    def scores(self, matrix: Matrix) -> Floats:
        """The intercept and the weighted terms."""
        extras = self.fitted.extras
        return expand(extras["terms"], matrix) @ extras["slopes"].T + extras["intercept"]

    def linked(self, scores: Floats) -> Floats:
        """Scores as numbers or probabilities."""
        return inverse_link(self.fitted.outputs, scores)

    def contributions(self, matrix: Matrix) -> Floats:
        """(rows, columns, channels): what each column adds to the scores of an average row."""
        terms, slopes = self.fitted.extras["terms"], self.fitted.extras["slopes"]
        sources, values = self.schema.sources[terms[:, FEATURE].astype(int)], expand(terms, matrix)
        parts = np.zeros((len(self.schema.columns), len(values), len(slopes)))
        for source, term, slope in zip(sources, values.T, slopes.T, strict=True):
            parts[source] += term[:, None] * slope
        return parts.swapaxes(0, 1)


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
            model = LogisticRegression(C=1 / strength, max_iter=2000).fit(X, labels, weights)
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
