"""What all our estimators share, and all that scikit-learn's contract asks of them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, dataclass_transform

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from truewood.estimators.answer_bins import answer_bins, sample_of
from truewood.estimators.outputs import Outputs
from truewood.estimators.settings import Allowed
from truewood.kernels.records import Floats, Longs, Seeds
from truewood.tables.frames import as_table
from truewood.tables.matrix import Matrix
from truewood.tables.partitioned import by_partition
from truewood.tables.row_filter import RowFilter
from truewood.tables.schema import Schema
from truewood.trees.arrays import Trees
from truewood.trees.predictor import find_leaves, sum_predictions


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters(cls: type) -> Any:
    """Write `__init__` from the annotated attributes, so each parameter is declared only once."""
    return dataclass(cls, kw_only=True, eq=False, repr=False)


class Fitted(NamedTuple):
    """All that fitting leaves behind."""

    schema: Schema
    outputs: Outputs
    trees: Trees
    seed: int
    extras: Mapping[str, Floats] = {}  # other arrays; those named like attributes become them

    def without_row_filters(self) -> "Fitted":
        """Leave out what recognises training rows."""
        return self._replace(schema=replace(self.schema, row_filters=()))


def draw_seed(random_state: Any) -> int:
    """The one number from which all of a fit's randomness comes."""
    if random_state is None:
        # NumPy's global state, so that `np.random.seed` works as it does in scikit-learn.
        return int(np.random.randint(2**31))
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4), "little")
    return int(random_state)


def tree_seeds(seed: int, count: int) -> Seeds:
    """Hashed, so that neighbouring seeds share no tree; a longer list starts with a shorter one."""
    return np.asarray(np.random.SeedSequence(seed).generate_state(count, np.uint64), np.uint64)


def member_seeds(seed: int, count: int) -> list[int]:
    """`tree_seeds`, cut down to what any estimator takes as its `random_state`."""
    return (tree_seeds(seed, count) % 2**32).tolist()


@parameters
class Estimator(BaseEstimator, ABC):
    """Attributes that end in an underscore belong to a fit. Cached ones are views of the rest."""

    random_state: Any = None

    @property
    @abstractmethod
    def schema(self) -> Schema:
        """The columns that the fitted model expects."""

    @property
    def blend(self) -> "list[tuple[float, TableModel]]":
        """If the model's answers are a weighted mean of those of some `TableModel`s, each one's
        share and itself. Otherwise nothing."""
        return []

    @property
    @abstractmethod
    def row_filters(self) -> tuple[RowFilter, ...]:
        """What the fitted model recognises its training rows by."""

    @abstractmethod
    def drop_row_filters(self) -> None:
        """Stop recognising training rows, because a larger model that holds this one does."""

    @property
    @abstractmethod
    def node_count(self) -> int:
        """The number of nodes in all the fitted model's trees."""

    def separately_fitted(self) -> "list[Estimator]":
        """List the model, and any of its members that were fitted on rows of their own."""
        return [self]

    @classmethod
    def _is_view(cls, name: str) -> bool:
        return isinstance(getattr(cls, name, None), cached_property)

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in super().__getstate__().items() if not self._is_view(name)
        }

    def require_fitted(self) -> None:
        """Raise scikit-learn's error if `fit` has not been called."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' with "
                "appropriate arguments before using this estimator."
            )

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_") or self._is_view(name)]:
            delattr(self, name)


@parameters
class TableModel(Estimator):
    """A model that turns a raw table into features itself."""

    _allowed: ClassVar[dict[str, list[Allowed]]]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.sparse = inputs.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    @property
    def fitted(self) -> Fitted:
        """The schema, the outputs and the trees."""
        self.require_fitted()
        return self._fitted

    @property
    def schema(self) -> Schema:
        """The columns that the fitted model expects."""
        return self.fitted.schema

    @property
    def blend(self) -> "list[tuple[float, TableModel]]":
        """Itself alone."""
        return [(1.0, self)]

    @property
    def row_filters(self) -> tuple[RowFilter, ...]:
        """What the fitted model recognises its training rows by."""
        return self.schema.row_filters

    def drop_row_filters(self) -> None:
        """Stop recognising training rows, because a larger model that holds this one does."""
        self._fitted: Fitted = self.fitted.without_row_filters()

    @property
    def node_count(self) -> int:
        """The number of nodes in all the fitted model's trees."""
        return len(self.fitted.trees.nodes)

    def adopt(self, fitted: Fitted) -> Self:
        """Become the model that `fitted` describes, forgetting any earlier fit."""
        self._forget()
        self._fitted = fitted
        self.n_features_in_, self.n_outputs_ = len(fitted.schema.columns), fitted.outputs.count
        if fitted.schema.named:
            self.feature_names_in_ = np.array(fitted.schema.names, object)
        if classes := fitted.outputs.classes:
            self.classes_ = classes[0] if len(classes) == 1 else classes
            self.n_classes_ = len(classes[0]) if len(classes) == 1 else fitted.outputs.widths
        for name, array in fitted.extras.items():
            if name.endswith("_"):
                setattr(self, name, array if array.ndim else array.item())
        return self

    def _keep_answers(self, matrix: Matrix, scores: Floats | None = None) -> None:
        """Store a summary of the answers for the training rows, from which explanations start.

        Behind a link function or with weights, it cannot be worked out from the model. `scores` are
        those of a sample of the rows, if the fit has left them behind.
        """
        if scores is None:
            scores = self.scores(sample_of(matrix))
        self._add_extras(answer_bins=answer_bins(self.linked(scores)))

    def _add_extras(self, **arrays: Floats) -> None:
        """Store more arrays with the fitted model."""
        self._fitted = self.fitted._replace(extras={**self.fitted.extras, **arrays})

    @property
    @abstractmethod
    def variance_shares(self) -> Floats:
        """Each column's share of the variance of the training rows' scores."""

    @abstractmethod
    def scores(self, matrix: Matrix) -> Floats:
        """(rows, channels), on the scale on which the model's parts add up."""

    def linked(self, scores: Floats) -> Floats:
        """Scores as answers."""
        return scores

    def answers(self, X: Any) -> Floats:
        """(rows, channels), which `fitted.outputs` turns into labels, probabilities or numbers."""
        return self.linked(self.scores(self._features(X)))

    @by_partition
    def predict(self, X: Any) -> NDArray[Any]:
        """A number, or the likeliest class, for each row."""
        return self.fitted.outputs.predictions(self.answers(X))

    def _features(self, X: Any) -> Matrix:
        return self.fitted.schema.features(as_table(X), type(self).__name__)


@parameters
class TreeBased(TableModel):
    """A model whose `fitted.trees` do the predicting."""

    @abstractmethod
    def scored(self, sums: Floats, count: Any) -> Floats:
        """Scores, from the sums of `count` trees."""

    def scores(self, matrix: Matrix) -> Floats:
        """From all the trees."""
        trees = self.fitted.trees
        return self.scored(sum_predictions(trees, matrix, getattr(self, "n_jobs", 1)), len(trees))

    @property
    @abstractmethod
    def feature_importances_(self) -> Floats:
        """Each column's share of the loss that splits remove."""

    @cached_property
    def variance_shares(self) -> Floats:
        """The importances, since a split removes as much loss as it adds variance to the scores."""
        return self.feature_importances_

    @property
    def split_features_(self) -> list[str]:
        """The names that `tree_.feature` numbers: the columns, with dates and text expanded."""
        return self.fitted.schema.feature_names

    def apply(self, X: Any) -> Longs:
        """(rows, trees): the leaf that each row reaches in each tree."""
        threads = getattr(self, "n_jobs", 1)
        return find_leaves(self.fitted.trees, self._features(X), threads).astype(np.int64)

    def _column_shares(self, by_feature: Floats) -> Floats:
        by_column = np.bincount(self.fitted.schema.sources, by_feature)
        return np.asarray(by_column / (by_column.sum() or 1), np.float64)


class Probabilities(ClassifierMixin):
    """The methods of a classifier whose `answers` are probabilities."""

    @by_partition
    def predict_proba(self, X: Any) -> Any:
        """(rows, classes) probabilities; a list for several outputs."""
        return self.fitted.outputs.probabilities(self.answers(X))

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return (
                [np.log(output) for output in shares]
                if isinstance(shares, list)
                else np.log(shares)
            )
