"""Gradient boosting."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin

from truewood.errors import InputError
from truewood.estimators import settings
from truewood.estimators.base import Fitted, Probabilities, TreeBased, draw_seed, parameters
from truewood.estimators.course import Course
from truewood.estimators.intervals import Intervals, calibrate, wants_intervals
from truewood.estimators.objectives import NUMBER_LOSSES, Objective, inverse_link
from truewood.estimators.outputs import Outputs, warn_of_column_vector
from truewood.estimators.recipes import BOOSTING_PARAMETERS, Recipe, plan_for, recipes_for
from truewood.estimators.schedule import follow, held_out_folds
from truewood.estimators.structure import TreeStructure
from truewood.estimators.training import Balance, Training
from truewood.estimators.validation import Validation
from truewood.estimators.warm_start import check_continuation
from truewood.kernels.records import Floats
from truewood.threads import allowing, thread_count
from truewood.trees.arrays import join
from truewood.trees.predictor import sum_predictions


def _continued(earlier: Fitted, added: Fitted) -> Fitted:
    """The model of a warm start, from the earlier one and the rounds that it added."""
    done, extras = len(earlier.extras["train_loss_"]), dict(added.extras)
    for name in "train_loss_", "validation_loss_":
        extras[name] = np.append(earlier.extras[name][:done], extras[name])
    return added._replace(trees=join([earlier.trees, added.trees]), extras=extras)


@parameters
class GradientBoosting(TreeBased):
    """Small trees, each of which takes a Newton step on the loss that those before it leave."""

    n_estimators: int | str = "auto"
    learning_rate: float | str = "auto"
    max_depth: int | str | None = "auto"
    max_leaf_nodes: int | str | None = "auto"
    min_samples_leaf: float | str = "auto"
    min_samples_split: float = 2
    subsample: float | str = "auto"
    max_features: float | str | None = "auto"
    l2_regularization: float | str = "auto"
    l1_regularization: float = 0.0
    min_split_gain: float = 0.0
    max_bins: int | str = "auto"
    monotonic_cst: Any = None
    early_stopping: bool | str = "auto"
    validation_fraction: float = 0.2
    n_iter_no_change: int | str = "auto"
    plain: bool = False
    warm_start: bool = False
    n_jobs: int | None = None
    verbose: int = 0

    def _objective(self, training: Training) -> Objective:
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Grow the trees.

        Early stopping watches `X_val` and `y_val` if they are given. Otherwise it holds out some
        of the rows: the latest by `time`, or whole `groups`.
        """
        settings.check_parameters(self, {**BOOSTING_PARAMETERS, **self._allowed})
        balance = Balance(getattr(self, "class_weight", None))
        training = Training.read(X, y, sample_weight, groups, time, self._criterion, balance)
        warn_of_column_vector(y)
        training.outputs.require_one()
        training.outputs.require_room(training.targets.row_count)
        earlier = self.fitted if self.warm_start and self.__sklearn_is_fitted__() else None
        seed = earlier.seed if earlier else draw_seed(self.random_state)
        schema, matrix = training.encode(seed, earlier and earlier.schema)
        validation = Validation.read(X_val, y_val, sample_weight_val, schema, training, balance)
        objective, rows = self._objective(training), matrix.shape[0]
        recipes = recipes_for(self, objective, rows, is_validated=validation is not None)
        if not (rounds := self._rounds_to_add(recipes[0], earlier, training)):
            return self
        directions = settings.directions_of(self.monotonic_cst, schema, training.outputs)
        with allowing(thread_count(self.n_jobs)):
            course = Course.lay_out(
                training, matrix, validation, objective, earlier, recipes[0].max_bins, seed
            )
            folds = (
                []
                if validation
                else held_out_folds(course, training, recipes[0], self.validation_fraction)
            )
            if recipes[0].early_stopping and not (validation or folds):
                recipes = self._recipes_without_stopping(objective, rows)
                rounds = min(rounds, recipes[0].n_estimators)
            plans = [plan_for(recipe, objective, directions, rows) for recipe in recipes]
            plan, outcome = follow(
                course, recipes[0], plans, rounds, folds, shown=bool(self.verbose)
            )
        extras = {
            "intercept_": (earlier.extras["intercept_"] if earlier else objective.intercept)
            + outcome.shift,
            "learning_rate_": np.array(plan.rate),
            "train_loss_": outcome.train_loss,
            "validation_loss_": outcome.validation_loss,
        }
        node_count = len(outcome.trees.nodes) + (len(earlier.trees.nodes) if earlier else 0)
        schema = training.recorded(schema, matrix, node_count, earlier and earlier.schema)
        fitted = Fitted(schema, training.outputs, outcome.trees, seed, extras)
        self.adopt(_continued(earlier, fitted) if earlier else fitted)
        if training.weights is not None:
            self._add_extras(weighted=np.array(1.0))
        if self._criterion != "squared_error" or training.weights is not None:
            scores = None if outcome.moves is None else outcome.moves + extras["intercept_"]
            self._keep_answers(matrix, None if earlier else scores)
        if wants_intervals(self):
            calibrate(self, training)
        return self

    def _rounds_to_add(self, recipe: Recipe, earlier: Fitted | None, training: Training) -> int:
        if not earlier:
            return recipe.n_estimators
        done = self.n_estimators_
        if (len(earlier.trees) > done) != (earlier.trees.channels > 1 and not recipe.joint_trees):
            raise InputError(
                "With over two classes, a warm start cannot change the plain parameter."
            )
        is_open = self.n_estimators == "auto" and recipe.early_stopping
        check_continuation(earlier, done, recipe.n_estimators + done * is_open, training)
        return recipe.n_estimators - done * (not is_open)

    def _recipes_without_stopping(self, objective: Objective, rows: int) -> list[Recipe]:
        if self.early_stopping != "auto":
            raise InputError(
                "Early stopping finds no rows to hold out: there are too few, or all share one "
                "group or time. Give X_val and y_val, or set early_stopping=False."
            )
        return recipes_for(
            copy(self).set_params(early_stopping=False), objective, rows, is_validated=False
        )

    @property
    def n_estimators_(self) -> int:
        """How many rounds the model has."""
        return len(self.fitted.extras["train_loss_"])

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the loss that splits remove.

        It flatters columns with many distinct values, even if they are noise.
        """
        schema, _, trees, *_ = self.fitted
        # A Newton step is the mean of a leaf's rows' own steps, weighted by their masses.
        steps, gains = Outputs("squared_error", trees.channels, []), np.zeros(len(schema.sources))
        largest = np.abs(trees.leaf_entries()[2]).max() or 1.0
        trees = replace(trees.times(1 / largest), loss=steps.loss)
        for at in range(len(trees)):
            tree = TreeStructure(trees[at : at + 1], len(gains), steps)
            gains += tree.compute_feature_importances(False) * tree.weighted_n_node_samples[0]
        return self._column_shares(gains)

    def scored(self, sums: Floats, count: Any) -> Floats:
        """The intercept and the sum of the trees."""
        return sums + self.fitted.extras["intercept_"]

    def linked(self, scores: Floats) -> Floats:
        """Scores as numbers or probabilities."""
        return inverse_link(self.fitted.outputs, scores)

    def _staged_scores(self, X: Any) -> Iterator[Floats]:
        (_, _, trees, _, extras), matrix, sums = self.fitted, self._features(X), np.zeros(1)
        step = len(trees) // self.n_estimators_
        for first in range(0, len(trees), step):
            sums = sums + sum_predictions(trees[first : first + step], matrix, self.n_jobs)
            yield sums + extras["intercept_"]

    def stages(self, X: Any) -> Iterator[Floats]:
        """The answers after each round."""
        return map(self.linked, self._staged_scores(X))

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """What `predict` would give after the first round, the first two, and so on."""
        return map(self.fitted.outputs.predictions, self.stages(X))


def _as_decision(scores: Floats) -> Floats:
    return scores[:, 0] if scores.shape[1] == 1 else scores


@parameters
class GradientBoostingClassifier(Probabilities, GradientBoosting):
    """Boosted trees for classes, with defaults that follow the table.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = GradientBoostingClassifier(random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    loss: str = "log_loss"
    class_weight: Any = None

    _allowed: ClassVar = {
        "loss": settings.one_of("log_loss"),
        "class_weight": settings.one_of("balanced") + settings.BY_CLASS,
    }

    @property
    def _criterion(self) -> str:
        """Gini has the channels that the log loss has planes: one for two classes, else one
        each."""
        return "gini"

    def _objective(self, training: Training) -> Objective:
        return Objective.for_classes(
            training.numbers[0], training.outputs.widths[0], training.weights
        )

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the second of two classes, or else each class's score in the softmax."""
        return _as_decision(self.scores(self._features(X)))

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """What `decision_function` would give after each round."""
        return map(_as_decision, self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """What `predict_proba` would give after each round."""
        return map(self.fitted.outputs.probabilities, self.stages(X))


@parameters
class GradientBoostingRegressor(Intervals, RegressorMixin, GradientBoosting):
    """Boosted trees for numbers, with defaults that follow the table.

    `alpha` is the quantile to predict under the "quantile" loss, and under "huber" the share of
    residuals that are squared.
    """

    loss: str = "squared_error"
    alpha: float = 0.9

    _allowed: ClassVar = {"loss": settings.one_of(*NUMBER_LOSSES)}

    @property
    def _criterion(self) -> str:
        return "poisson" if self.loss == "poisson" else "squared_error"

    def _objective(self, training: Training) -> Objective:
        return Objective.for_numbers(self.loss, self.alpha, training.numbers[0], training.weights)
