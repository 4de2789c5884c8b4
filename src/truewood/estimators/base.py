"""What trees and forests share, and all that scikit-learn's estimator contract asks of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, dataclass_transform

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import NotFittedError

from truewood.estimators.outputs import CLASS_LOSSES, NUMBER_LOSSES, Outputs
from truewood.estimators.settings import BY_CLASS, Allowed, one_of, rules_for
from truewood.estimators.structure import TreeStructure
from truewood.estimators.training import Training
from truewood.kernels.records import Floats, Sampling, Seeds
from truewood.tables.categories import CategoryColumn
from truewood.tables.codes import encode
from truewood.tables.frames import as_table
from truewood.tables.matrix import Matrix
from truewood.tables.schema import Schema
from truewood.trees.arrays import Trees
from truewood.trees.growing import grow
from truewood.trees.predictor import sum_predictions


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


@parameters
class TreeModel(MultiOutputMixin, BaseEstimator):
    """One or more trees whose predictions are averaged."""

    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None
    random_state: Any = None

    _allowed: ClassVar[dict[str, list[Allowed]]]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.sparse = inputs.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in super().__getstate__().items() if not self._is_view(name)
        }

    @classmethod
    def _is_view(cls, name: str) -> bool:
        return isinstance(getattr(cls, name, None), cached_property)

    @property
    def fitted(self) -> Fitted:
        """The schema, the outputs and the trees."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            )
        return self._fitted

    def adopt(self, fitted: Fitted) -> Self:
        """Become the model that `fitted` describes, forgetting any earlier fit."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self._fitted = fitted
        self.n_features_in_, self.n_outputs_ = len(fitted.schema.columns), fitted.outputs.count
        if fitted.schema.named:
            self.feature_names_in_ = np.array(fitted.schema.names, object)
        if classes := fitted.outputs.classes:
            self.classes_ = classes[0] if len(classes) == 1 else classes
            self.n_classes_ = len(classes[0]) if len(classes) == 1 else fitted.outputs.widths
        return self

    @property
    def split_features_(self) -> list[str]:
        """The names that `tree_.feature` numbers: the columns, with dates and text expanded."""
        return self.fitted.schema.feature_names

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the impurity that splits remove, averaged over the trees.

        It flatters columns with many distinct values, even if they are noise.
        """
        schema, _, trees, _ = self.fitted
        by_feature = sum(
            self._structure(at).compute_feature_importances() for at in range(len(trees))
        )
        by_column = np.bincount(schema.sources, by_feature)
        return np.asarray(by_column / (by_column.sum() or 1), np.float64)

    def predict(self, X: Any) -> NDArray[Any]:
        """The mean of the trees' numbers, or the class with the highest mean probability."""
        return self.fitted.outputs.predictions(self.mean_of_trees(X))

    def _features(self, X: Any) -> Matrix:
        return self.fitted.schema.features(as_table(X), type(self).__name__)

    def mean_of_trees(self, X: Any) -> Floats:
        """(rows, channels), which `fitted.outputs` turns into labels, probabilities or numbers."""
        trees = self.fitted.trees
        return sum_predictions(trees, self._features(X), getattr(self, "n_jobs", 1)) / len(trees)

    def _structure(self, at: int) -> TreeStructure:
        schema, outputs, trees, _ = self.fitted
        return TreeStructure(trees[at : at + 1], len(schema.sources), outputs)

    def _grow(
        self,
        training: Training,
        features: tuple[Schema, Matrix],
        sampling: Sampling,
        seeds: Seeds,
        *,
        random_cuts: bool,
        exact: bool = False,
        threads: int = 1,
        progress: Callable[[int], None] = lambda _: None,
    ) -> Trees:
        (schema, matrix), outputs, targets = features, training.outputs, training.targets
        columns = encode(matrix, threads)
        if exact:
            sets = np.array(
                [isinstance(c, CategoryColumn) and c.splits_as_sets for c in schema.columns]
            )
            columns.nominal[:] = sets[schema.sources][columns.features]
        rules = rules_for(
            self, schema, columns, outputs, targets.row_count, targets.unit, random_cuts=random_cuts
        )
        trees = grow(
            columns,
            targets,
            sampling,
            rules,
            seeds,
            exact=exact,
            threads=threads,
            progress=progress,
        )
        # A bootstrap's weights are counts of draws, whatever the scale of the chances.
        weight_unit = 1.0 if sampling.draws and training.units is None else training.weight_unit
        if (weight_unit, targets.unit) == (1, 1):
            return trees
        with np.errstate(over="ignore"):
            losses = outputs.in_units(trees.losses * np.float64(weight_unit), targets.unit)
        return replace(trees, weights=trees.weights * np.float64(weight_unit), losses=losses)


@parameters
class Classifier(ClassifierMixin, TreeModel):
    """The parameters and methods that only classifiers have."""

    criterion: str = "gini"
    class_weight: Any = None

    _allowed: ClassVar = {
        "criterion": one_of(*CLASS_LOSSES),
        "class_weight": one_of("balanced") + BY_CLASS,
    }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def predict_proba(self, X: Any) -> Any:
        """(rows, classes) probabilities, averaged over the trees; a list for several outputs."""
        return self.fitted.outputs.probabilities(self.mean_of_trees(X))

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return (
                [np.log(output) for output in shares]
                if isinstance(shares, list)
                else np.log(shares)
            )


@parameters
class Regressor(RegressorMixin, TreeModel):
    """The parameter that only regressors have."""

    criterion: str = "squared_error"

    _allowed: ClassVar = {"criterion": one_of(*NUMBER_LOSSES)}
