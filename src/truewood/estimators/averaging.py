"""What single trees and forests share: how they are grown, and that their trees are averaged."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from truewood.estimators.answer_bins import sample_of
from truewood.estimators.base import Probabilities, TreeBased, parameters
from truewood.estimators.outputs import CLASS_LOSSES, NUMBER_LOSSES
from truewood.estimators.settings import BY_CLASS, one_of, rules_for
from truewood.estimators.structure import TreeStructure
from truewood.estimators.training import Training
from truewood.kernels.records import Floats, Sampling, Seeds
from truewood.tables.categories import CategoryColumn
from truewood.tables.codes import encode
from truewood.tables.matrix import Matrix
from truewood.tables.schema import Schema
from truewood.trees.arrays import Trees
from truewood.trees.growing import grow


@parameters
class TreeModel(MultiOutputMixin, TreeBased):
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

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the impurity that splits remove, averaged over the trees.

        It flatters columns with many distinct values, even if they are noise.
        """
        structures = map(self._structure, range(len(self.fitted.trees)))
        return self._column_shares(np.sum([s.compute_feature_importances() for s in structures], 0))

    def scored(self, sums: Floats, count: Any) -> Floats:
        """The mean of the trees' predictions."""
        return sums / count

    def _keep_answers_if_weighted(self, matrix: Matrix, *, is_weighted: bool) -> None:
        """Store the training rows' mean answer if the trees' own mean is a weighted one."""
        if is_weighted and self.fitted.outputs.count == 1:
            # With no link function, one bin is enough.
            mean = self.scores(sample_of(matrix)).mean(axis=0, keepdims=True)
            self._add_extras(weighted=np.array(1.0), answer_bins=mean)

    def _structure(self, at: int) -> TreeStructure:
        schema, outputs, trees, *_ = self.fitted
        return TreeStructure(trees[at : at + 1], len(schema.sources), outputs)

    def grow(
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
        """A tree for each seed, by this estimator's parameters."""
        (schema, matrix), outputs, targets = features, training.outputs, training.targets
        # On a partitioned table, the schema comes from a sample of the rows.
        schema.merge_unseen(matrix)
        columns = encode(matrix, threads)
        if exact:
            sets = np.array(
                [isinstance(c, CategoryColumn) and c.splits_as_sets for c in schema.columns]
            )
            is_first = np.diff(schema.sources, prepend=-1) > 0
            columns.nominal[:] = (sets[schema.sources] & is_first)[columns.features]
        rules = rules_for(
            self, schema, columns, outputs, targets.row_count, targets.unit, random_cuts=random_cuts
        )
        if training.weights is None and not sampling.draws:
            # A share of equal weights is a number of rows, which fixed point would round.
            least = math.ceil(self.min_weight_fraction_leaf * targets.row_count)
            rules = rules._replace(min_leaf_rows=max(rules.min_leaf_rows, least))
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
class Classifier(Probabilities, TreeModel):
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


@parameters
class Regressor(RegressorMixin, TreeModel):
    """The parameter that only regressors have."""

    criterion: str = "squared_error"

    _allowed: ClassVar = {"criterion": one_of(*NUMBER_LOSSES)}

    def __post_init__(self) -> None:
        if isinstance(self.criterion, str) and self.criterion == "friedman_mse":
            message = "scikit-learn is retiring 'friedman_mse'. 'squared_error' is the same."
            warnings.warn(message, FutureWarning, stacklevel=3)
