"""Single decision trees."""

from functools import cached_property
from typing import Any, Self

from sklearn.base import clone
from sklearn.utils import Bunch

from truewood.estimators.averaging import Classifier, Regressor, TreeModel
from truewood.estimators.base import Fitted, draw_seed, parameters, tree_seeds
from truewood.estimators.settings import check_parameters, feature_count
from truewood.estimators.structure import TreeStructure
from truewood.estimators.training import Balance, Training
from truewood.kernels.records import Longs
from truewood.tables.schema import Schema


@parameters
class DecisionTree(TreeModel):
    """One tree, which tries every cut in every node."""

    splitter: str = "best"

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Grow the tree. It makes no internal split, so `groups` and `time` change nothing."""
        check_parameters(self, self._allowed)
        training = self._read(X, y, sample_weight, groups, time)
        seed = draw_seed(self.random_state)
        features = Schema.learn(training.table, lambda: training.guide(seed, cross_fitted=False))
        sampling = training.sampling(bootstrap=False, max_samples=None, balanced=False)
        random_cuts = self.splitter == "random"
        trees = self.grow(
            training,
            features,
            sampling,
            tree_seeds(seed, 1),
            random_cuts=random_cuts,
            exact=not random_cuts,
        )
        schema = training.recorded(*features, len(trees.nodes))
        self.adopt(Fitted(schema, training.outputs, trees, seed))
        self._keep_answers_if_weighted(features[1], is_weighted=training.weights is not None)
        return self

    def _read(self, X: Any, y: Any, sample_weight: Any, groups: Any, time: Any) -> Training:
        balance = Balance(getattr(self, "class_weight", None), by_rows=True)
        return Training.read(X, y, sample_weight, groups, time, self.criterion, balance)

    @cached_property
    def tree_(self) -> TreeStructure:
        """The nodes, as arrays with scikit-learn's names."""
        return self._structure(0)

    @property
    def max_features_(self) -> int:
        """How many features each split drew."""
        return feature_count(self.max_features, len(self.split_features_))

    def get_depth(self) -> int:
        """The most splits on the way to a leaf."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self.tree_.n_leaves

    def apply(self, X: Any) -> Longs:
        """The leaf that each row reaches."""
        return super().apply(X)[:, 0]

    def decision_path(self, X: Any) -> Any:
        """A sparse (rows, nodes) matrix with a 1 for each node that a row passes through."""
        return self.tree_.decision_path(self._features(X))

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """The values of `ccp_alpha` at which the tree shrinks, and its leaves' impurity at each."""
        unpruned = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = unpruned.tree_.pruning_path()
        return Bunch(ccp_alphas=alphas, impurities=impurities)


@parameters
class DecisionTreeClassifier(Classifier, DecisionTree):
    """An exact classification tree, with scikit-learn's parameters, that takes raw tables.

    >>> import polars as pl
    >>> X = pl.DataFrame({"city": ["Bern", "Oslo", "Rome"] * 3})
    >>> DecisionTreeClassifier().fit(X, ["no", "yes", "no"] * 3).predict(X[:3]).tolist()
    ['no', 'yes', 'no']
    """


@parameters
class DecisionTreeRegressor(Regressor, DecisionTree):
    """An exact regression tree, with scikit-learn's parameters, that takes raw tables.

    >>> DecisionTreeRegressor().fit([[1], [2], [None]], [10, 20, 99]).predict([[2], [None]])
    array([20., 99.])
    """
