"""AdaBoost: SAMME for classes (Zhu and others, 2009) and R2 for numbers (Drucker, 1997)."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import field
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.metrics import accuracy_score, r2_score

from truewood.estimators.base import Estimator, Fitted, draw_seed, member_seeds, parameters
from truewood.estimators.composite import Composite, read_data
from truewood.estimators.learners import AnyLearner, TreeLearner, leaf_predictions
from truewood.estimators.settings import check_parameters, one_of
from truewood.estimators.tree import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor
from truewood.kernels.records import Floats
from truewood.resampling.data import Data
from truewood.tables.frames import as_table
from truewood.tables.matrix import Matrix
from truewood.tables.partitioned import by_partition
from truewood.tables.schema import Schema
from truewood.threads import interruptibly, thread_count
from truewood.trees.arrays import voting
from truewood.trees.predictor import find_leaves, sum_predictions

_LIGHTEST = float(np.finfo(np.float64).eps)


@parameters
class AdaBoost(Composite):
    """Each member is fitted with more weight on the rows that those before it got wrong."""

    estimator: Any = field(default=None, kw_only=False)
    n_estimators: int = 50
    learning_rate: float = 1.0

    _tree: ClassVar[type[DecisionTree]]
    _default_depth: ClassVar[int]
    _metric: ClassVar[Any]

    def _templates(self) -> list[Any]:
        return [
            self._tree(max_depth=self._default_depth) if self.estimator is None else self.estimator
        ]

    def _judge(
        self, data: Data, predicted: NDArray[Any], weights: Floats
    ) -> tuple[float, float, Floats]:
        """A member's error, the error of guessing, and how wrong it is about each row, 0 to 1."""
        raise NotImplementedError

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Fit up to `n_estimators` members: fewer if one is perfect, or no better than guessing."""
        check_parameters(self, {"loss": one_of("linear", "square", "exponential")})
        (template,) = self._templates()
        self._check_member(template, "estimator")
        data, outputs = read_data(X, y, sample_weight, groups, time, for_classes=self._for_classes)
        seed = draw_seed(self.random_state)
        members, says, errors = interruptibly(self._boost, template, data, seed)
        self._adopt(
            data.X,
            outputs,
            data.truth,
            members_=members,
            estimator_weights_=says,
            estimator_errors_=errors,
        )
        return self

    def _boost(self, template: Any, data: Data, seed: int) -> tuple[Any, Floats, Floats]:
        """The members, and each one's say and error."""
        learner = (
            TreeLearner(template, data, seed, thread_count(self.n_jobs))
            if type(template) is self._tree
            else AnyLearner(template, data, self.n_jobs)
        )
        weights = (
            np.ones(len(data.truth)) if data.weights is None else data.weights / data.weights.max()
        )
        says, errors, count = np.zeros(self.n_estimators), np.ones(self.n_estimators), 0
        for member_seed in member_seeds(seed, self.n_estimators):
            weights = np.maximum(weights / weights.sum(), _LIGHTEST)
            error, chance, wrong = self._judge(
                data, learner.fit_next(weights, member_seed), weights
            )
            if error <= 0 or error >= chance:
                # Alone, even a poor member is the best answer that there is.
                if error <= 0 or count == 0:
                    says[count], errors[count], count = 1.0, error, count + 1
                break
            say = self.learning_rate * math.log((1 - error) / error * chance / (1 - chance))
            says[count], errors[count], count = say, error, count + 1
            weights = weights * np.exp(say * (wrong - 1))
        return learner.members(count), says, errors

    @property
    def estimator_(self) -> Any:
        """The estimator that the members are copies of."""
        self.require_fitted()
        return self._templates()[0]

    @cached_property
    def estimators_(self) -> list[Any]:
        """The fitted members. They know the classes by their positions in `classes_`."""
        template, members = self.estimator_, self.members_
        if not isinstance(members, Fitted):
            return members
        trees = (members.trees[at : at + 1] for at in range(len(members.trees)))
        seeds = member_seeds(members.seed, len(members.trees))
        return [
            clone(template).set_params(random_state=seed).adopt(members._replace(trees=tree))
            for seed, tree in zip(seeds, trees, strict=True)
        ]

    @property
    def schema(self) -> Schema:
        """The columns that the fitted model expects."""
        self.require_fitted()
        return self.members_.schema if isinstance(self.members_, Fitted) else super().schema

    def _own_members(self) -> list[Estimator]:
        """List none for our own trees, which are kept together and have no filters."""
        return [] if isinstance(self.members_, Fitted) else super()._own_members()

    @property
    def node_count(self) -> int:
        """The number of nodes in the trees of our own members."""
        self.require_fitted()
        if isinstance(self.members_, Fitted):
            return len(self.members_.trees.nodes)
        return super().node_count

    @property
    def _says(self) -> Floats:
        members = self.members_
        return self.estimator_weights_[
            : len(members.trees if isinstance(members, Fitted) else members)
        ]

    @property
    def feature_importances_(self) -> Floats:
        """The members' importances, weighted by their say."""
        shares = [member.feature_importances_ for member in self.estimators_]
        return np.average(shares, axis=0, weights=self._says)

    def _features(self, X: Any) -> Matrix:
        return self.schema.features(as_table(X), type(self).__name__)

    def _opinions(self, X: Any) -> NDArray[Any]:
        """(rows, members) numbers, or class numbers."""
        self.require_fitted()
        if not isinstance(members := self.members_, Fitted):
            X = self._conformed(X)
            return np.column_stack([member.predict(X) for member in members])
        leaves = find_leaves(members.trees, self._features(X), self.n_jobs)
        return leaf_predictions(members.trees, members.outputs)[
            leaves + members.trees.starts[0, :-1]
        ]

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """What `score` would give with the first member, the first two, and so on."""
        return (
            self._metric(y, stage, sample_weight=sample_weight) for stage in self.staged_predict(X)
        )


@parameters
class AdaBoostClassifier(ClassifierMixin, AdaBoost):
    """SAMME with scikit-learn's parameters, on stumps or on any classifier that takes weights."""

    _for_classes: ClassVar = True
    _tree: ClassVar = DecisionTreeClassifier
    _default_depth: ClassVar = 1
    _metric: ClassVar = staticmethod(accuracy_score)

    def _judge(
        self, data: Data, predicted: NDArray[Any], weights: Floats
    ) -> tuple[float, float, Floats]:
        wrong = (predicted != data.truth).astype(np.float64)
        return float((weights * wrong).sum() / weights.sum()), 1 - 1 / data.class_count, wrong

    @property
    def n_classes_(self) -> int:
        """How many classes there are."""
        return len(self.classes_)

    def _staged_votes(self, X: Any) -> Iterator[Floats]:
        opinions = self._opinions(X)
        votes, rows = np.zeros((len(opinions), self.n_classes_)), np.arange(len(opinions))
        for opinion, say, said in zip(opinions.T, self._says, self._says.cumsum(), strict=True):
            votes[rows, opinion] += say
            yield votes / said

    def _votes(self, X: Any) -> Floats:
        """(rows, classes) shares of the members' say."""
        self.require_fitted()
        if isinstance(self.members_, Fitted):
            trees, outputs = self.members_.trees, self.members_.outputs
            ballots = voting(trees, leaf_predictions(trees, outputs), self._says, self.n_classes_)
            votes = sum_predictions(ballots, self._features(X), self.n_jobs)
            return votes / self._says.cumsum()[-1]
        return deque(self._staged_votes(X), maxlen=1)[0]

    def _decision(self, votes: Floats) -> Floats:
        if (count := self.n_classes_) > 2:
            return (count * votes - 1) / (count - 1)
        return 2 * (votes[:, -1] - votes[:, 0])

    def _probabilities(self, votes: Floats) -> Floats:
        return softmax(votes * self.n_classes_ / max(1, self.n_classes_ - 1) ** 2, axis=1)

    @by_partition
    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the most say behind it."""
        votes = self._votes(X)
        return self.classes_[votes.argmax(axis=1)]

    def decision_function(self, X: Any) -> Floats:
        """A score for each class, or for the second of two."""
        return self._decision(self._votes(X))

    @by_partition
    def predict_proba(self, X: Any) -> Floats:
        """scikit-learn's probabilities. They rank rows well, but lie far too near to even odds."""
        return self._probabilities(self._votes(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """What `predict` would give with the first member, the first two, and so on."""
        return (self.classes_[votes.argmax(axis=1)] for votes in self._staged_votes(X))

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """Likewise for `decision_function`."""
        return map(self._decision, self._staged_votes(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """Likewise for `predict_proba`."""
        return map(self._probabilities, self._staged_votes(X))


@parameters
class AdaBoostRegressor(RegressorMixin, AdaBoost):
    """AdaBoost.R2 with scikit-learn's parameters, on trees of depth 3 or on any regressor."""

    loss: str = "linear"

    _for_classes: ClassVar = False
    _tree: ClassVar = DecisionTreeRegressor
    _default_depth: ClassVar = 3
    _metric: ClassVar = staticmethod(r2_score)

    def _judge(
        self, data: Data, predicted: NDArray[Any], weights: Floats
    ) -> tuple[float, float, Floats]:
        wrong = np.abs(predicted - data.truth)
        wrong /= wrong.max() or 1
        wrong = (
            wrong**2
            if self.loss == "square"
            else -np.expm1(-wrong)
            if self.loss == "exponential"
            else wrong
        )
        return float((weights * wrong).sum()), 0.5, wrong

    def _median(self, opinions: Floats) -> Floats:
        order, says = opinions.argsort(axis=1), self._says[: opinions.shape[1]]
        middle = (says[order].cumsum(axis=1) < says.sum() / 2).sum(axis=1)
        rows = np.arange(len(opinions))
        return opinions[rows, order[rows, middle]]

    @by_partition
    def predict(self, X: Any) -> Floats:
        """The median of the members' predictions, weighted by their say."""
        return self._median(self._opinions(X))

    def staged_predict(self, X: Any) -> Iterator[Floats]:
        """What `predict` would give with the first member, the first two, and so on."""
        opinions = self._opinions(X)
        return (self._median(opinions[:, :count]) for count in range(1, opinions.shape[1] + 1))
