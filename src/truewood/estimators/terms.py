"""What models share that take a raw table as terms: complete, bounded and of about one size."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from truewood.blas_threads import one_blas_thread
from truewood.estimators.answer_bins import sample_of
from truewood.estimators.base import Fitted, TableModel, draw_seed, parameters
from truewood.estimators.intervals import calibrate, wants_intervals
from truewood.estimators.objectives import inverse_link
from truewood.estimators.outputs import warn_of_column_vector
from truewood.estimators.settings import check_parameters
from truewood.estimators.training import Balance, Training
from truewood.kernels.records import Floats
from truewood.tables.frames import as_table
from truewood.tables.matrix import Matrix, Positions
from truewood.tables.schema import Schema
from truewood.tables.terms import FEATURE, expand, learn_terms
from truewood.threads import each, interruptibly, stretches, thread_count
from truewood.trees.arrays import no_trees

_CELLS_AT_ONCE, _FEWEST_ROWS_AT_ONCE = 1 << 19, 4096
_MOST_ROWS_FOR_SHARES, _FEWEST_ROWS_FOR_SHARES = 512, 32


def encode_terms(training: Training, seed: int) -> tuple[Fitted, Floats]:
    """How to turn a table into terms, and the terms of the training rows."""
    schema, matrix = training.features(seed)
    return _as_terms(training, schema, matrix, seed)


def _as_terms(
    training: Training, schema: Schema, matrix: Matrix, seed: int
) -> tuple[Fitted, Floats]:
    """`encode_terms`, from the training rows' features."""
    terms, outputs = learn_terms(schema, matrix), training.outputs
    fitted = Fitted(schema, outputs, no_trees(outputs.channels), seed, {"terms": terms})
    return fitted, expand(terms, matrix)


def terms_of(encoder: Fitted, X: Any, owner: str = "the model") -> Floats:
    """The terms of new rows, by what `encode_terms` learned."""
    return expand(encoder.extras["terms"], encoder.schema.features(as_table(X), owner))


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
class TermModel(TableModel):
    """A model whose first step is a weighted sum of its terms."""

    _criterion: ClassVar[str]
    _allowed: ClassVar = {}

    @abstractmethod
    def _learn(self, training: Training, terms: Floats, seed: int) -> dict[str, Any]:
        """The model's own arrays."""

    @property
    @abstractmethod
    def entry(self) -> Floats:
        """(terms, width): the weights of the first step."""

    @abstractmethod
    def onward(self, sums: Floats) -> Floats:
        """Scores, from the (..., width) sums of the first step."""

    @abstractmethod
    def _slopes(self, sums: Floats) -> Floats:
        """(rows, width, channels): the mean slope of `onward`, on the way from 0 to the sums."""

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Fit the weights."""
        check_parameters(self, self._allowed)
        training = Training.read(X, y, sample_weight, groups, time, self._criterion, Balance())
        warn_of_column_vector(y)
        training.outputs.require_one()
        training.outputs.require_room(training.targets.row_count)
        seed = draw_seed(self.random_state)
        schema, matrix = training.features(seed)
        fitted, terms = _as_terms(training, schema, matrix, seed)
        # The last bits of a sum differ with BLAS's threads, and training would magnify them.
        with one_blas_thread:
            learned = interruptibly(self._learn, training, terms, fitted.seed)
        self.adopt(fitted._replace(extras={**fitted.extras, **learned}))
        self._keep_answers(matrix)
        self._summarise_contributions(matrix)
        if wants_intervals(self):
            calibrate(self, training)
        return self

    def _summarise_contributions(self, matrix: Matrix) -> None:
        """Store each column's mean contribution to the scores, and its share of their variance."""
        rows = _CELLS_AT_ONCE // (len(self.schema.columns) * self.fitted.outputs.channels)
        rows = min(max(rows, _FEWEST_ROWS_FOR_SHARES), _MOST_ROWS_FOR_SHARES)
        with one_blas_thread:
            parts, _ = self.contributions(sample_of(matrix, rows))
        # Scaled first, so that no sum or product overflows.
        size = np.abs(parts).max() or 1
        means = (parts / size).mean(axis=0)
        parts = parts / size - means
        covariances = np.einsum("rcs,rs->c", parts, parts.sum(axis=1))
        self._add_extras(
            mean_contributions=means * size, variance_shares=covariances / (covariances.sum() or 1)
        )

    @property
    def variance_shares(self) -> Floats:
        """Each column's covariance with the scores, over their variance. Older files give zeros."""
        return self.fitted.extras.get("variance_shares", np.zeros(len(self.schema.columns)))

    @property
    def term_sources(self) -> Positions:
        """Each term's column."""
        return self.schema.sources[self.fitted.extras["terms"][:, FEATURE].astype(int)]

    def inputs(self, matrix: Matrix) -> Floats:
        """(rows, terms), which are about 0 for an average row."""
        return expand(self.fitted.extras["terms"], matrix)

    def scores(self, matrix: Matrix) -> Floats:
        """(rows, channels)."""
        blocks = stretches(
            matrix.shape[0],
            max(_FEWEST_ROWS_AT_ONCE, _CELLS_AT_ONCE // (1 + sum(self.entry.shape))),
        )
        with one_blas_thread:
            parts = each(
                lambda rows: self.onward(self.inputs(matrix[rows]) @ self.entry),
                blocks,
                thread_count(None),
            )
        return np.vstack(parts or [np.empty((0, self.fitted.outputs.channels))])

    def linked(self, scores: Floats) -> Floats:
        """Scores as numbers or probabilities."""
        return inverse_link(self.fitted.outputs, scores)

    def contributions(self, matrix: Matrix) -> tuple[Floats, Floats]:
        """(rows, columns, channels): what each column adds to the usual scores; and those."""
        inputs, entry, sources = self.inputs(matrix), self.entry, self.term_sources
        slopes, base = self._slopes(sums := inputs @ entry), self.onward(0 * entry.sum(axis=0))
        owned = (sources == column for column in range(len(self.schema.columns)))
        parts = np.hstack([(inputs[:, own] @ entry[own])[:, None] @ slopes for own in owned])
        return completed(parts, self.onward(sums) - base), base


def completed(parts: Floats, totals: Floats) -> Floats:
    """(rows, parts, channels), with what they lack of their totals shared out by their sizes."""
    sizes = np.abs(parts).sum(axis=1, dtype=np.float64)
    return (
        parts
        + np.abs(parts)
        * ((totals - parts.sum(axis=1, dtype=np.float64)) / np.where(sizes, sizes, 1))[:, None]
    )
